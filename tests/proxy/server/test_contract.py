"""What both listeners promise, to providers with and without TLS."""

import gzip
import http.client
import json
import random
import threading
import time

import brotli
import pytest
import zstandard

from relevo_proxy.records import Feedback
from support.recording import ANSWER, ASK, CHAT, eventually, stored

EVENT = b'data: {"choices":[{"delta":{"content":"Hola"}}]}\n\n'
LAST_EVENTS = b'data: {"choices":[{"delta":{},"finish_reason":"stop"}]}\n\ndata: [DONE]\n\n'


def test_a_call_is_relayed_and_recorded(proxy, provider):
    before = time.time()
    response = proxy.call(f"{CHAT}?api-version=1", headers={"Content-Type": "application/json"})
    (seen,) = provider.seen
    assert (seen.path, seen.body) == (f"{CHAT}?api-version=1", ASK)
    assert (response.status, response.body) == (200, ANSWER)
    record = proxy.recorded(response)
    assert (record.provider, record.path, record.status) == ("up", seen.path, 200)
    assert (record.request, record.response, record.ending) == (ASK, ANSWER, "complete")
    assert record.request_headers == {"content-type": "application/json"}
    assert before <= record.at and 0 < record.first_byte_s <= record.latency_s


def test_headers_pass_both_ways_and_none_is_invented(proxy, provider):
    def script(call):
        call.read()
        call.wfile.write(
            b"HTTP/1.1 429 Slow Down\r\nSet-Cookie: a=1\r\nSet-Cookie: b=2\r\nRetry-After: 7\r\n"
            b"Content-Length: 0\r\n\r\n"
        )

    provider.script = script
    sent = {"Authorization": "Bearer k", "X-Odd-CASE": "caf\xe9", "Accept-Encoding": "br"}
    ours = {"x-relevo-category": "devolución".encode(), "X-Relevo-Conversation": "año-17"}
    ours["x-relevo-site"] = "triage"
    for _ in range(2):
        response = proxy.call(headers=sent | ours)
        host = provider.url.partition("//")[2]
        assert (
            dict(provider.seen[-1].headers)
            == {"Host": host, "Content-Length": str(len(ASK))} | sent
        )
    assert (response.status, response.reason) == (429, "Slow Down")
    assert response.getheaders()[:-1] == [
        ("Set-Cookie", "a=1"),
        ("Set-Cookie", "b=2"),
        ("Retry-After", "7"),
        ("Content-Length", "0"),
    ]
    record = proxy.recorded(response)
    assert (record.category, record.conversation, record.site) == ("devolución", "año-17", "triage")
    assert record.response_headers == {"retry-after": "7"}


def test_the_path_is_not_normalized(proxy, provider):
    path = "/v1/a%2Fb//../c:d?x=%20+y&x=2"
    proxy.call(path, None, method="GET")
    assert provider.seen[0].path == path


def test_a_redirect_is_the_clients_to_follow(proxy, provider):
    provider.script = lambda call: call.reply(b"", 307, {"Location": f"{provider.url}/elsewhere"})
    assert proxy.call().status == 307
    assert len(provider.seen) == 1


def test_a_stream_is_not_buffered(proxy, provider):
    """Each side waits for the other, so any buffering would stop the test."""
    received = threading.Semaphore(0)

    def script(call):
        call.stream(end=False)
        for _ in range(3):
            assert received.acquire(timeout=20)
            call.chunk(EVENT)
        call.chunk(b"")

    provider.script = script
    response = proxy.send()
    for _ in range(3):
        received.release()
        assert response.read(len(EVENT)) == EVENT
    assert response.read() == b""
    assert proxy.recorded(response).response == EVENT * 3


def test_an_upload_is_not_buffered(proxy, provider):
    arrived = threading.Event()

    def script(call):
        first = call.read_chunk()
        arrived.set()
        call.reply(first + call.read())

    def body():
        yield ASK[:9]
        assert arrived.wait(20)
        yield ASK[9:]

    provider.script = script
    response = proxy.call(body=body())
    assert response.body == proxy.recorded(response).request == ASK


def test_comments_and_characters_split_across_chunks_survive(proxy, provider):
    body = ': OPENROUTER PROCESSING\r\n\r\ndata: {"text":"año 日本 🙂"}\r\n\r\n'.encode()
    provider.script = lambda call: call.stream(*(bytes([byte]) for byte in body))
    response = proxy.call()
    assert response.body == proxy.recorded(response).response == body


@pytest.mark.parametrize(
    ("encoding", "compress"),
    [("gzip", gzip.compress), ("br", brotli.compress), ("zstd", zstandard.compress)],
)
def test_compressed_bodies_are_untouched(proxy, provider, encoding, compress):
    ask, answer = compress(ASK), compress(ANSWER)
    headers = {"Content-Encoding": encoding}
    provider.script = lambda call: call.reply(answer, headers=headers)
    response = proxy.call(body=ask, headers=headers | {"api-key": "0123456789abcdef"})
    assert (provider.seen[0].body, provider.seen[0].headers["Content-Encoding"]) == (ask, encoding)
    assert (response.body, response.headers["Content-Encoding"]) == (answer, encoding)
    assert response.headers["Content-Length"] == str(len(answer))
    record = proxy.recorded(response)
    assert (record.request, record.response) == (ask, answer)
    assert record.response_headers["content-encoding"] == encoding


def test_a_long_stream_is_recorded_whole(proxy, provider):
    events = [b"data: %d %b\n\n" % (number, b"x" * 300) for number in range(1000)]
    provider.script = lambda call: call.stream(*events)
    response = proxy.call()
    assert response.body == proxy.recorded(response).response == b"".join(events)


def test_a_body_that_ends_with_its_connection_is_complete(proxy, provider):
    def script(call):
        call.read()
        call.wfile.write(b"HTTP/1.0 200 OK\r\n\r\n" + ANSWER)
        call.hang_up()

    provider.script = script
    response = proxy.call()
    assert (response.body, proxy.recorded(response).ending) == (ANSWER, "complete")


def test_one_connection_serves_responses_of_every_framing(proxy, provider):
    connection, prefix = proxy.connect()
    for method, script, status, body in [
        ("HEAD", lambda call: call.start(200, {"Content-Length": 50}), 200, b""),
        ("DELETE", lambda call: call.start(204), 204, b""),
        ("GET", lambda call: call.start(304, {"Content-Length": 50}), 304, b""),
        ("GET", lambda call: (call.start(103), call.reply()), 200, ANSWER),
        ("GET", lambda call: call.stream(EVENT), 200, EVENT),
        ("GET", lambda call: call.reply(), 200, ANSWER),
    ]:
        provider.script = script
        connection.request(method, f"{prefix}/v1/files/1")
        response = connection.getresponse()
        assert (response.status, response.read(), response.will_close) == (status, body, False)


@pytest.mark.parametrize(
    "headers",
    [
        {"Expect": "100-continue"},
        {"Connection": "Upgrade, HTTP2-Settings", "Upgrade": "h2c", "HTTP2-Settings": "AAEAAEAA"},
    ],
    ids=["curl", "java"],
)
def test_other_clients_habits_are_met(proxy, provider, headers):
    response = proxy.call(headers=headers)
    assert (provider.seen[0].body, response.body) == (ASK, ANSWER)
    assert not set(headers) & set(provider.seen[0].headers)


@pytest.mark.parametrize("framing", ["chunked", "sized", "reset"])
def test_an_upstream_break_is_not_shown_as_success(proxy, provider, framing):
    received = threading.Event()

    def script(call):
        call.read()
        if framing == "chunked":
            call.stream(EVENT, end=False)
        else:
            call.start(
                200, {"Content-Length": 999} if framing == "sized" else {"Connection": "close"}
            )
            call.wfile.write(EVENT)
        if framing == "reset":
            received.wait(20)
            call.reset()
        call.hang_up()

    provider.script = script
    response = proxy.send()
    assert response.read(len(EVENT)) == EVENT
    received.set()
    with pytest.raises((http.client.IncompleteRead, ConnectionError)):
        response.read()
    record = proxy.recorded(response)
    assert (record.ending, record.status, record.response) == ("upstream_broke", 200, EVENT)


@pytest.mark.parametrize("sent", [b"", b"not HTTP\r\n\r\n"])
def test_a_break_before_any_answer_is_a_502_and_is_not_sent_again(proxy, provider, sent):
    proxy.call()
    provider.reset()
    provider.script = lambda call: (call.read(), call.wfile.write(sent), call.hang_up())
    response = proxy.call()
    assert (response.status, len(provider.seen)) == (502, 1)
    assert (proxy.recorded(response).ending, proxy.recorded(response).status) == (
        "upstream_broke",
        0,
    )


def test_a_client_that_leaves_a_stream_cancels_it_and_is_recorded(proxy, provider):
    provider.script = lambda call: (call.stream(EVENT, end=False), call.wait_for_hang_up())
    response = proxy.send()
    response.read(len(EVENT))
    response.close()
    response.connection.close()
    assert provider.abandoned.wait(20)
    record = proxy.recorded(response)
    assert (record.ending, record.response) == ("client_left", EVENT)


def test_a_client_that_leaves_before_any_answer_cancels_the_call(proxy, provider):
    provider.script = lambda call: call.wait_for_hang_up()
    connection, prefix = proxy.connect()
    connection.request("POST", prefix + CHAT, ASK, {"x-relevo-category": "impatient"})
    eventually(lambda: provider.seen)
    connection.close()
    assert provider.abandoned.wait(20)
    (record,) = eventually(
        lambda: [r for r in stored(proxy.store) if getattr(r, "category", "") == "impatient"]
    )
    assert (record.ending, record.status, record.request) == ("client_left", 0, ASK)


def test_leaving_after_the_last_event_is_a_complete_call(proxy, provider):
    provider.script = lambda call: (
        call.stream(EVENT, LAST_EVENTS, end=False),
        call.wait_for_hang_up(),
    )
    response = proxy.send()
    response.read(len(EVENT + LAST_EVENTS))
    response.close()
    response.connection.close()
    assert proxy.recorded(response).ending == "complete"


@pytest.mark.parametrize(
    ("path", "shape"),
    [
        (CHAT, lambda body: body["error"]["type"]),
        ("/v1/messages", lambda body: body["type"] == "error"),
        (
            "/v1/models/m:generateContent?key=AIza-secret-1",
            lambda body: body["error"]["code"] == 502,
        ),
    ],
)
def test_a_dead_upstream_is_an_error_in_the_providers_shape(proxy, path, shape):
    response = proxy.call(path, provider="dead")
    body = json.loads(response.body)
    assert response.status == 502 and shape(body)
    assert "Cannot reach dead" in body["error"]["message"]
    assert "replay.toml" in body["error"]["message"]
    assert proxy.recorded(response).ending == "upstream_unreachable"
    eventually(lambda: "Cannot reach dead" in proxy.log)
    assert "AIza" not in proxy.log


@pytest.mark.parametrize("name", ["untrusted", "misnamed"])
def test_the_providers_certificate_is_verified(proxy, name):
    response = proxy.call(provider=name)
    assert response.status == 502 and b"certificate is not trusted" in response.body


def test_other_paths_and_skipped_calls_are_relayed_and_only_counted(proxy, provider):
    names = [f'unrecorded_total{{kind="{kind}"}}' for kind in ("other_path", "skip_header")]
    before = [proxy.metric(name) for name in names]
    for response in (proxy.call("/v1/embeddings"), proxy.call(headers={"x-relevo-skip": "1"})):
        assert response.body == ANSWER and "x-relevo-id" not in response.headers
    assert "x-relevo-skip" not in provider.seen[1].headers
    assert [proxy.metric(name) for name in names] == [count + 1 for count in before]


def test_a_websocket_is_relayed_as_bytes_and_counted(proxy, provider):
    """These are not even frames: nothing may parse them."""
    greeting, message = b"\xffhello", random.Random(1).randbytes(4_000_000)

    def script(call):
        call.start(
            101, {"Connection": "Upgrade", "Upgrade": "websocket", "Sec-WebSocket-Accept": "x"}
        )
        call.wfile.write(greeting)
        call.wfile.write(call.rfile.read(len(message))[::-1])
        call.wait_for_hang_up()

    provider.script = script
    before = proxy.metric('unrecorded_total{kind="websocket"}')
    upgrade = {"Connection": "Upgrade", "Upgrade": "websocket", "Sec-WebSocket-Version": "13"}
    connection, prefix = proxy.connect()
    connection.request("GET", f"{prefix}/v1/realtime?model=m", headers=upgrade)
    with connection.sock.makefile("rb") as stream:
        head = b"".join(iter(stream.readline, b"\r\n"))
        assert head.startswith(b"HTTP/1.1 101") and b"Sec-WebSocket-Accept: x" in head
        assert stream.read(len(greeting)) == greeting
        connection.sock.sendall(message)
        assert stream.read(len(message)) == message[::-1]
    connection.close()
    assert provider.abandoned.wait(20)
    assert provider.seen[0].headers["Upgrade"] == "websocket"
    assert proxy.metric('unrecorded_total{kind="websocket"}') == before + 1


def test_a_slow_client_holds_the_provider_back(proxy, provider):
    piece, pieces, sent = bytes(2**20), 200, []

    def script(call):
        call.stream(end=False)
        for _ in range(pieces):
            call.chunk(piece)
            sent.append(1)
        call.chunk(b"")

    provider.script = script
    response = proxy.send("/v1/files/1/content", None, method="GET")
    count = -1
    while count != len(sent):
        count = len(sent)
        time.sleep(0.2)
    assert count < pieces / 2
    assert sum(map(len, iter(lambda: response.read(2**20), b""))) == pieces * len(piece)


def test_feedback_is_stored(proxy):
    id = proxy.call().headers["x-relevo-id"]
    posted = {"id": id, "ok": False, "note": "mal", "expected": {"días": 14}}
    assert proxy.own("/_relevo/feedback", json.dumps(posted)).status == 200
    (feedback,) = eventually(lambda: [r for r in stored(proxy.store) if isinstance(r, Feedback)])
    assert (feedback.id, feedback.ok, feedback.note) == (id, False, "mal")
    assert json.loads(feedback.expected) == {"días": 14}


def test_no_credential_is_stored_and_nothing_is_readable(proxy, provider):
    secrets = ["sk-header-0123456789", "AIza-query-0123456789", "mcp-token-0123456789"]
    tool = {"type": "mcp", "server_url": "https://mcp.example/sse", "authorization": secrets[2]}
    body = json.dumps({"model": "m", "input": "Soy Lucía Ferrándiz", "tools": [tool]}).encode()
    echo = gzip.compress(json.dumps({"error": {"message": " ".join(secrets)}}).encode())
    provider.script = lambda call: call.reply(echo, 401, {"Content-Encoding": "gzip"})
    response = proxy.call(f"/v1/responses?key={secrets[1]}", body, {"x-api-key": secrets[0]})
    assert (provider.seen[0].body, response.body) == (body, echo)
    record = proxy.recorded(response)
    assert json.loads(record.response) == {"error": {"message": "[removed] [removed] [removed]"}}
    assert json.loads(record.request)["input"] == "Soy Lucía Ferrándiz"
    assert not any(secret in repr(record) for secret in secrets)
    written = b"".join(path.read_bytes() for path in proxy.root.rglob("*") if path.is_file())
    assert not any(word.encode() in written for word in [*secrets, "Soy Luc"])


def test_a_body_of_100_mb_goes_both_ways_and_is_recorded(proxy, provider):
    body = b'{"input": "%b"}' % (b"0123456789" * 10 * 2**20)
    provider.script = lambda call: call.reply(call.read())
    response = proxy.call("/v1/responses", body)
    record = proxy.recorded(response)
    assert all(copy == body for copy in (response.body, record.request, record.response))
    for segment in proxy.store.iterdir():
        segment.unlink()
