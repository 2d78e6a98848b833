"""HTTPS and outbound proxies. `models.invalid` is reached only through a tunnel on loopback."""

import asyncio
import socket
import ssl
from contextlib import suppress
from urllib.parse import urlsplit

import pytest
import trustme

import relevo

FAR = '[providers.far]\nurl = "https://models.invalid/v1"\nkey_env = "FAR_KEY"\n'
TRUSTED = '[record]\nca_file = "ca.pem"\n'


async def copy(reader, writer):
    with suppress(OSError):
        while data := await reader.read(65536):
            writer.write(data)
    writer.close()


class Tunnel:
    """An outbound proxy that also plays the far end's TLS, in front of the lab's provider."""

    def __init__(self, lab):
        authority = trustme.CA()
        authority.cert_pem.write_to_path(lab.root / "ca.pem")
        self.tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        authority.issue_cert("models.invalid").configure_cert(self.tls)
        self.provider_port = urlsplit(lab.provider.url).port
        self.heads = []

    async def handle(self, reader, writer):
        self.heads.append((await reader.readuntil(b"\r\n\r\n")).decode())
        writer.write(b"HTTP/1.1 200 OK\r\n\r\n")
        with suppress(OSError):
            await writer.start_tls(self.tls)
            back, onward = await asyncio.open_connection("127.0.0.1", self.provider_port)
            await asyncio.gather(copy(reader, onward), copy(back, writer))


@pytest.fixture
async def tunnel(lab, monkeypatch):
    for name in ("https_proxy", "all_proxy", "no_proxy"):
        monkeypatch.delenv(name, raising=False)
        monkeypatch.delenv(name.upper(), raising=False)
    monkeypatch.setenv("FAR_KEY", "secret")
    lab.cases(3)
    tunnel = Tunnel(lab)
    async with await asyncio.start_server(tunnel.handle, "127.0.0.1", 0) as server:
        tunnel.address = f"127.0.0.1:{server.sockets[0].getsockname()[1]}"
        yield tunnel


def far():
    return relevo.replay_async("far:new", baseline="far:old", max_calls=6, retry_for=0.3)


@pytest.mark.parametrize(
    ("variable", "prefix"),
    [("HTTPS_PROXY", "http://me:p%40ss@"), ("https_proxy", ""), ("ALL_PROXY", "http://")],
)
async def test_the_key_and_the_proxys_login_each_reach_only_their_own(
    lab, tunnel, monkeypatch, variable, prefix
):
    lab.configure(FAR + TRUSTED)
    monkeypatch.setenv(variable, prefix + tunnel.address)
    assert (await far()).complete
    assert {call.headers["authorization"] for call in lab.calls()} == {"Bearer secret"}
    assert not any("proxy-authorization" in call.headers for call in lab.calls())
    assert not any("secret" in head for head in tunnel.heads)
    assert {"Basic bWU6cEBzcw==" in head for head in tunnel.heads} == {"@" in prefix}


async def test_an_untrusted_certificate_gets_no_key(lab, tunnel, monkeypatch):
    lab.configure(FAR)
    monkeypatch.setenv("HTTPS_PROXY", tunnel.address)
    with pytest.raises(relevo.Incomplete, match=r"is not trusted.*SSL_CERT_FILE"):
        await far()
    assert not lab.calls()


async def test_a_proxy_that_cannot_work_is_named_without_its_login(lab, tunnel, monkeypatch):
    lab.configure(FAR)
    monkeypatch.setenv("HTTPS_PROXY", f"socks5://{tunnel.address}")
    with pytest.raises(relevo.UserError, match="SOCKS"):
        await far()
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        monkeypatch.setenv("HTTPS_PROXY", f"http://me:pw@127.0.0.1:{closed.getsockname()[1]}")
        with pytest.raises(relevo.Incomplete, match=r"proxy http://127.*Correct HTTPS_PROXY"):
            await far()
