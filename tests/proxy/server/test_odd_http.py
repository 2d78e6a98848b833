"""Unusual HTTP that works between an app and its provider, and so has to work through the proxy."""

import gzip
import socket
import threading
import time

import pytest

from relevo_proxy.dialects import read_reply
from support.recording import ANSWER, ASK, CHAT, Provider, eventually, recording, stored

LENGTH = b"%d" % len(ANSWER)
OK = b"HTTP/1.1 200 OK\r\n"


@pytest.fixture(scope="module")
def both(tmp_path_factory):
    with Provider() as provider:
        providers = {"up": provider.url}
        with recording(tmp_path_factory.mktemp("proxy"), providers) as proxy:
            yield proxy, provider


@pytest.fixture
def pair(both):
    both[1].reset()
    return both


def answering(raw, byte_by_byte=False):
    def script(call):
        call.read()
        for piece in (bytes([byte]) for byte in raw) if byte_by_byte else [raw]:
            call.wfile.write(piece)
            time.sleep(0.001)

    return script


def send_raw(proxy, path=f"/up{CHAT}", version="1.1", half_close=False):
    app = socket.create_connection(("127.0.0.1", proxy.port), timeout=20)
    head = f"POST {path} HTTP/{version}\r\nHost: a\r\nContent-Length: {len(ASK)}\r\n"
    app.sendall(head.encode() + (b"\r\n" if half_close else b"Connection: close\r\n\r\n") + ASK)
    if half_close:
        app.shutdown(socket.SHUT_WR)
    return app


def read_all(app):
    with app, app.makefile("rb") as stream:
        return stream.read()


@pytest.mark.parametrize("byte_by_byte", [False, True])
@pytest.mark.parametrize(
    "raw",
    [
        OK
        + b"Content-Length: %b\r\nA: b\r\ncontent-length: %b\r\n\r\n%b" % (LENGTH, LENGTH, ANSWER),
        OK + b"Content-Length: %b, %b\r\n\r\n%b" % (LENGTH, LENGTH, ANSWER),
        b"HTTP/1.1 200 OK\nContent-Length: %b\n\n%b" % (LENGTH, ANSWER),
        b"HTTP/1.1 200 OK\nTransfer-Encoding: chunked\n\n%x\r\n%b\r\n0\r\n\r\n"
        % (len(ANSWER), ANSWER),
        OK + b"Transfer-Encoding: chunked\r\n\r\n%x \r\n%b\r\n0 \r\n\r\n" % (len(ANSWER), ANSWER),
    ],
    ids=["two lengths", "a list of lengths", "bare LF", "bare LF, chunked", "space after a size"],
)
def test_a_sloppy_response_arrives_well_formed(pair, raw, byte_by_byte):
    proxy, provider = pair
    provider.script = answering(raw, byte_by_byte)
    response = proxy.call()
    assert (response.status, response.body) == (200, ANSWER)
    assert response.headers.get_all("Content-Length") in (None, [LENGTH.decode()])
    assert proxy.recorded(response).ending == "complete"


@pytest.mark.parametrize(
    "framing",
    [
        b"Content-Length: 1\r\nContent-Length: 2",
        b"Content-Length: 1\r\nContent-Length: 1\r\nTransfer-Encoding: chunked",
    ],
)
def test_a_response_whose_length_is_ambiguous_is_refused(pair, framing):
    proxy, provider = pair
    provider.script = answering(OK + framing + b"\r\n\r\n0\r\n\r\n")
    assert proxy.call().status == 502


@pytest.mark.parametrize(
    ("version", "label"),
    [("1.1", b"Transfer-Encoding: gzip, chunked\r\n"), ("1.0", b"Content-Encoding: gzip\r\n")],
)
def test_a_compressing_transfer_coding_keeps_its_label(pair, version, label):
    proxy, provider = pair
    body = gzip.compress(ANSWER)
    provider.script = lambda call: call.stream(body, headers={"Transfer-Encoding": "gzip, chunked"})
    answer = read_all(send_raw(proxy, version=version))
    assert label in answer and body in answer
    wanted = answer.partition(b"x-relevo-id: ")[2][:24].decode()
    (record,) = eventually(lambda: [r for r in stored(proxy.store) if r.id == wanted])
    assert read_reply(record).text == "Buenas"


@pytest.mark.parametrize("waits", [False, True])
@pytest.mark.parametrize("fails", [False, True])
def test_an_app_that_closes_its_sending_side_gets_its_answer(pair, waits, fails):
    proxy, provider = pair
    go_on = threading.Event()
    provider.script = lambda call: (
        (call.read(), go_on.wait(20), call.hang_up() if fails else call.reply())
    )
    app = send_raw(proxy, half_close=True)
    start = app.recv(9) if waits else b""
    go_on.set()
    head, _, body = (start + read_all(app)).partition(b"\r\n\r\n")
    assert head.startswith(b"HTTP/1.1 502 " if fails else OK)
    assert b"broke off" in body if fails else body == ANSWER


def test_an_app_that_closes_its_sending_side_gets_a_refusal_too(pair):
    assert read_all(send_raw(pair[0], "/nobody", half_close=True)).startswith(b"HTTP/1.1 404")


@pytest.mark.parametrize(
    ("name", "path", "forwarded"),
    [
        ("anthropic", "/messages", "/v1/messages"),
        ("anthropic", "/v1/messages", "/v1/messages"),
        ("gemini", "/models/g:generateContent", "/v1beta/models/g:generateContent"),
        ("up", "/messages", "/messages"),
    ],
)
def test_a_client_that_expects_the_version_in_the_base_url_works(pair, name, path, forwarded):
    proxy, provider = pair
    response = proxy.call(path, provider=name)
    assert provider.seen[0].path == forwarded
    assert name == "up" or proxy.recorded(response).path == forwarded
