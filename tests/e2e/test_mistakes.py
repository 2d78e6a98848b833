"""A new user's usual mistakes: each gives one message with the fix, and no traceback."""

import socket

import pytest

from support.processes import free_port
from support.provider import Refused, serve


@pytest.fixture
def case(project):
    path = project.evals / "support" / "cases" / "window.yaml"
    path.parent.mkdir(parents=True)
    path.write_text("input: How long do I have?\nexpect:\n  - contains: 14 days\n")
    return path


def message(done):
    assert done.stdout == ""
    assert done.stderr.count("Error: ") == 1
    return done.stderr.partition("Error: ")[2]


def compare(replay, provider, status=2):
    return message(
        replay("--baseline", f"{provider}:a", "--against", f"{provider}:b", status=status)
    )


def test_a_missing_key(project, case, replay):
    with serve() as provider:
        (project.root / "replay.toml").write_text(provider.table(key_env="LOCAL_API_KEY"))
        assert "LOCAL_API_KEY" in compare(replay, "local")
    assert provider.calls == []


def test_an_unknown_provider(case, replay):
    assert "replay.toml" in compare(replay, "nowhere")


def test_an_unknown_model(project, case, replay):
    with serve(lambda call: Refused(404, "The model does not exist.")) as provider:
        (project.root / "replay.toml").write_text(provider.table())
        assert "name" in compare(replay, "local")


def test_a_dead_upstream(project, case, replay):
    url = f"http://127.0.0.1:{free_port()}/v1"
    (project.root / "replay.toml").write_text(f'[providers.local]\nurl = "{url}"\n')
    assert "127.0.0.1" in compare(replay, "local", status=3)


def test_a_busy_port(project, replay):
    with socket.create_server(("127.0.0.1", 0)) as busy:
        assert "--port" in message(replay("record", "--port", busy.getsockname()[1], status=2))


@pytest.mark.parametrize("command", ["harvest", "traffic"])
def test_an_empty_store(project, replay, command):
    assert "replay record" in message(replay(command, status=2))


def test_a_malformed_case(case, replay):
    case.write_text("input: Marta asks\nexpct: []\n")
    said = compare(replay, "local")
    assert "window.yaml:2" in said
    assert "`expect`" in said
    assert "Marta" not in said


def test_a_malformed_config(project, replay):
    (project.root / "replay.toml").write_text('[providers.local]\nulr = "x"\n')
    assert "replay.toml" in message(replay("traffic", status=2))
