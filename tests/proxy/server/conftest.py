from importlib.util import find_spec

import pytest
import trustme

from support.processes import free_port
from support.recording import Provider, recording, server_tls

needs_mitmproxy = pytest.mark.skipif(not find_spec("mitmproxy"), reason="needs the intercept extra")


@pytest.fixture(scope="session")
def authority():
    return trustme.CA()


@pytest.fixture(scope="session")
def trusting(authority, tmp_path_factory):
    """The line of `[record]` that makes the proxy trust `authority`."""
    path = tmp_path_factory.mktemp("authority") / "ca.pem"
    authority.cert_pem.write_to_path(path)
    return f'ca_file = "{path}"'


@pytest.fixture(
    scope="module",
    params=[
        pytest.param((), id="base-url"),
        pytest.param(("--intercept",), id="intercept", marks=needs_mitmproxy),
    ],
)
def listener(request):
    """The flags that choose each listener."""
    return request.param


@pytest.fixture(scope="module", params=["http", "https"])
def provider(request, authority):
    with Provider(server_tls(authority) if request.param == "https" else None) as provider:
        yield provider


@pytest.fixture(scope="module")
def running(listener, provider, authority, trusting, tmp_path_factory):
    with (
        Provider(server_tls(trustme.CA())) as untrusted,
        Provider(server_tls(authority, "other.example")) as misnamed,
    ):
        providers = {
            "up": provider.url,
            "dead": f"{provider.url.rpartition(':')[0]}:{free_port()}",
            "untrusted": untrusted.url,
            "misnamed": misnamed.url,
        }
        root = tmp_path_factory.mktemp("proxy")
        with recording(root, providers, *listener, record=trusting) as proxy:
            yield proxy
        assert not untrusted.seen and not misnamed.seen


@pytest.fixture
def proxy(running, provider):
    provider.reset()
    return running
