"""For both listeners: the token, the user's outbound proxy, and stopping."""

import base64
import http.client
import select
import socket
import ssl
import threading
from contextlib import suppress
from urllib.parse import urlsplit

import pytest

from support.recording import ANSWER, ASK, CHAT, Provider, eventually, recording, server_tls, stored

TOKEN = "0123456789abcdef"


def basic(pair):
    return f"Basic {base64.b64encode(pair.encode()).decode()}"


def act_as_outbound_proxy(call):
    if call.headers["Proxy-Authorization"] != basic("ana:p@ss"):
        call.reply(b"", 407)
    elif call.command != "CONNECT":
        call.reply(b"from the outbound proxy")
    else:
        with socket.create_connection(("127.0.0.1", urlsplit(f"//{call.path}").port)) as far:
            call.start(200)
            other = {far: call.connection, call.connection: far}
            with suppress(OSError):
                while data := (side := select.select(other, [], [])[0][0]).recv(2**16):
                    other[side].sendall(data)
        call.hang_up()


def through(proxy, url, trust, headers=None):
    """GET `url` with the listener as HTTPS_PROXY."""
    connection = http.client.HTTPSConnection("127.0.0.1", proxy.port, timeout=30, context=trust)
    connection.set_tunnel("127.0.0.1", urlsplit(url).port, headers)
    connection.request("GET", "/")
    return connection.getresponse().read()


@pytest.fixture
def secure(authority):
    with Provider(server_tls(authority)) as provider:
        yield provider


@pytest.fixture
def stranger(authority):
    """A host that is no provider, and a context that trusts only its real certificate."""
    trust = ssl.create_default_context()
    authority.configure_trust(trust)
    with Provider(server_tls(authority)) as host:
        yield host.url, trust


@pytest.mark.parametrize("outbound_tls", [False, True])
def test_the_outbound_proxy_is_honoured(
    listener, secure, stranger, authority, trusting, tmp_path, outbound_tls
):
    with (
        Provider(server_tls(authority) if outbound_tls else None) as outbound,
        Provider() as plain,
        Provider() as exempt,
    ):
        outbound.script = act_as_outbound_proxy
        address = outbound.url.replace("//", "//ana:p%40ss@")
        no_proxy = exempt.url.removeprefix("http://")
        env = {"HTTPS_PROXY": address, "http_proxy": address, "NO_PROXY": no_proxy}
        providers = {"up": secure.url, "plain": plain.url, "exempt": exempt.url}
        with recording(tmp_path, providers, *listener, record=trusting, env=env) as proxy:
            assert proxy.call().body == proxy.call(provider="exempt").body == ANSWER
            assert proxy.call(provider="plain").body == b"from the outbound proxy"
            assert [call.path for call in outbound.seen] == [
                secure.url.removeprefix("https://"),
                plain.url + CHAT,
            ]
            assert "Proxy-Authorization" not in secure.seen[0].headers
            if listener:
                assert through(proxy, *stranger) == ANSWER and len(outbound.seen) == 3
            # Tunnels are kept: at most a spare is opened.
            tunnels = len(outbound.seen)
            assert all(proxy.call().body == ANSWER for _ in range(5))
            assert len(outbound.seen) <= tunnels + 1


def test_an_outbound_proxys_refusal_is_explained(listener, secure, trusting, tmp_path):
    with Provider() as outbound:
        outbound.script = act_as_outbound_proxy
        env = {"HTTPS_PROXY": outbound.url.replace("//", "//ana:wrong@")}
        with recording(tmp_path, {"up": secure.url}, *listener, record=trusting, env=env) as proxy:
            response = proxy.call()
    assert response.status == 502 and b"answered 407" in response.body
    assert b"wrong" not in response.body and not secure.seen


def test_the_token_guards_all_but_health(listener, stranger, tmp_path):
    env = {"RELEVO_TOKEN": TOKEN}
    with Provider() as plain, recording(tmp_path, {"up": plain.url}, *listener, env=env) as proxy:
        assert proxy.call().status == (407 if listener else 401)
        for path in ("/_relevo/metrics", "/_relevo/feedback", f"/_token/{TOKEN[1:]}/up{CHAT}"):
            assert proxy.own(path).status == 401
        assert proxy.health()["status"] == "ok" and not plain.seen

        assert proxy.own(f"/_token/{TOKEN}/_relevo/metrics").status == 200
        response = proxy.own(f"/_token/{TOKEN}/up{CHAT}", ASK)
        assert proxy.recorded(response).path == CHAT
        admitted = {"Proxy-Authorization": basic(f"relevo:{TOKEN}")}
        assert (
            proxy.call(headers=admitted if listener else {"x-relevo-token": TOKEN}).body == ANSWER
        )
        if listener:
            with pytest.raises(OSError, match="407"):
                through(proxy, *stranger)
            assert through(proxy, *stranger, admitted) == ANSWER
        assert all(
            set(call.headers) == {"Host", "Accept-Encoding", "Content-Length"}
            for call in plain.seen
        )
        assert TOKEN not in proxy.log


def test_sigterm_drains_a_stream(listener, secure, trusting, tmp_path):
    go_on, rest = threading.Event(), bytes(5_000_000)
    secure.script = lambda call: (
        call.stream(b"one", end=False),
        go_on.wait(20),
        call.chunk(rest),
        call.chunk(b""),
    )
    with recording(tmp_path, {"up": secure.url}, *listener, record=trusting) as proxy:
        response = proxy.send()
        proxy.process.terminate()
        eventually(lambda: "calls in flight" in proxy.log)
        go_on.set()
        assert response.read() == b"one" + rest
        assert proxy.process.wait(30) == 0
    assert [record.ending for record in stored(proxy.store)] == ["complete"]
