import http.client
import shutil
import ssl
import subprocess
import sys

import pytest

from support.recording import ANSWER, ASK, CHAT, Provider, eventually, recording, server_tls, stored

pytest.importorskip("mitmproxy")

PYTHON_APP = f"""
import sys, urllib.request
sys.stdout.buffer.write(urllib.request.urlopen(sys.argv[1], {ASK!r}).read())
"""
NODE_APP = """
const response = await fetch(process.argv[1], {method: "POST", body: "{}"});
process.stdout.write(await response.text());
"""


@pytest.fixture(scope="module")
def hosts(authority, trusting, tmp_path_factory):
    with (
        Provider(server_tls(authority)) as provider,
        Provider(server_tls(authority)) as stranger,
        recording(
            tmp_path_factory.mktemp("proxy"), {"up": provider.url}, "--intercept", record=trusting
        ) as proxy,
    ):
        yield proxy, provider, stranger


def node_takes_proxy_variables():
    node = shutil.which("node")
    return node and b"--use-env-proxy" in subprocess.check_output([node, "--help"])


@pytest.mark.parametrize("app", ["python", "node"])
def test_the_printed_variables_are_all_that_an_app_needs(hosts, app):
    proxy, provider, _ = hosts
    if app == "node" and not node_takes_proxy_variables():
        pytest.skip("needs Node 22.21 or later")
    command = {
        "python": [sys.executable, "-c", PYTHON_APP],
        "node": [shutil.which("node"), "--input-type=module", "-e", NODE_APP],
    }[app]
    before = len(stored(proxy.store))
    assert subprocess.check_output([*command, provider.url + CHAT], env=proxy.printed) == ANSWER
    eventually(lambda: len(stored(proxy.store)) == before + 1)


def test_other_hosts_are_not_decrypted(hosts, authority):
    proxy, _, stranger = hosts
    only_the_real_authority = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    authority.configure_trust(only_the_real_authority)
    connection = http.client.HTTPSConnection(
        "127.0.0.1", proxy.port, context=only_the_real_authority
    )
    connection.set_tunnel("127.0.0.1", stranger.server_port)
    connection.request("POST", CHAT, ASK)
    response = connection.getresponse()
    assert response.read() == ANSWER and "x-relevo-id" not in response.headers


def test_the_authoritys_key_is_private_and_outside_the_store(hosts):
    proxy, _, _ = hosts
    (secret,) = proxy.root.rglob("mitmproxy-ca.pem")
    assert secret.stat().st_mode & 0o077 == 0 and ".relevo" not in secret.parts
