import os
import signal
import subprocess
import sys
from contextlib import ExitStack
from functools import cache, partial
from pathlib import Path

import pytest
from hypothesis import settings
from hypothesis.internal.conjecture import providers

from relevo.project import Project
from relevo_proxy.keys import Key
from support.processes import answers, free_port, serving

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")
# Hypothesis also draws from the constants of whichever of our modules are loaded, and has no
# setting for that. A test's examples would then depend on the tests that ran before it.
providers.is_local_module_file = lambda path: False

# A shell starts a background job with Ctrl-C ignored, which the tested commands would inherit.
signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_collection_modifyitems(items):
    # The first use of a chat model installs llama.cpp and converts the weights.
    for item in items:
        if "llama" in item.fixturenames:
            item.add_marker(pytest.mark.timeout(1800))


@pytest.fixture(autouse=True)
def private_home(tmp_path_factory, monkeypatch):
    """No test sees the developer's key, API keys or outbound proxy."""
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path_factory.mktemp("config")))
    for name in list(os.environ):
        if name.endswith(("_API_KEY", "_BASE_URL")) or name in ("RELEVO_KEY", "RELEVO_PUBLIC_KEY"):
            monkeypatch.delenv(name)
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    for name in ("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE", "BOTO_CONFIG"):
        monkeypatch.setenv(name, os.devnull)
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")


@pytest.fixture
def fixed_key(private_home, monkeypatch):
    """The same key on every run, for a test that needs its values' surrogates not to clash.

    Under a random key, two values at times share a surrogate, or one's surrogate is the other.
    """
    monkeypatch.setenv("RELEVO_KEY", Key(bytes(32)).export())


@pytest.fixture(scope="session")
def shared():
    """The folder of other people's data sets, which are not part of this project."""
    folder = os.environ.get("RELEVO_SHARED")
    if not folder:
        pytest.skip("RELEVO_SHARED is not set")
    return Path(folder).resolve()


@pytest.fixture(scope="session")
def llama(shared):
    """`llama("135M")` is the base URL of a real chat model, `smol-135M`, served by llama.cpp."""
    with ExitStack() as servers:

        @cache
        def start(size, tools=False):
            port = free_port()
            command = [shared / "local-models" / "serve", size, str(port)]
            url = f"http://127.0.0.1:{port}"
            template = Path(__file__).parent / "support" / "tool_template.jinja"
            env = os.environ | ({"LLAMA_ARG_CHAT_TEMPLATE_FILE": str(template)} if tools else {})
            ready = partial(answers, f"{url}/health")
            servers.enter_context(serving(command, ready, wait_s=900, env=env))
            return url

        yield start


@pytest.fixture
def project(tmp_path, monkeypatch):
    """An empty project, which is also the current folder."""
    root = tmp_path / "project"
    root.mkdir()
    (root / "replay.toml").touch()
    monkeypatch.chdir(root)
    return Project.find()


@pytest.fixture
def replay():
    """Runs the real command in its own process, and checks its exit status."""

    def run(*arguments, status=0, stdin=""):
        done = subprocess.run(
            [sys.executable, "-m", "relevo", *map(str, arguments)],
            input=stdin,
            capture_output=True,
            text=True,
        )
        assert "Traceback" not in done.stderr, done.stderr
        assert status is None or done.returncode == status, done.stdout + done.stderr
        return done

    return run
