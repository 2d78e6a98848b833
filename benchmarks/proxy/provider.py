"""A provider that costs almost nothing: a 1 KB reply or a stream. Takes PORT CHUNKS PACE [PEM]."""

import asyncio
import json
import random
import ssl
import sys

import httptools
import uvloop

from benchmarks.proxy.load import prose


def reply(text: str) -> bytes:
    message = {"role": "assistant", "content": text}
    body = json.dumps(
        {
            "id": "chatcmpl-1",
            "object": "chat.completion",
            "created": 1,
            "model": "gpt-4o-mini",
            "choices": [{"index": 0, "message": message, "finish_reason": "stop"}],
            "usage": {"prompt_tokens": 500, "completion_tokens": 200, "total_tokens": 700},
        }
    ).encode()
    head = b"HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n"
    return head % len(body) + body


def event(text: str, finish: str | None = None) -> bytes:
    choice = {"index": 0, "delta": {"content": text}, "finish_reason": finish}
    fields = {"id": "chatcmpl-1", "object": "chat.completion.chunk", "created": 1}
    data = f"data: {json.dumps({**fields, 'model': 'gpt-4o-mini', 'choices': [choice]})}\n\n"
    data += "data: [DONE]\n\n" if finish else ""
    return b"%x\r\n%b\r\n" % (len(data), data.encode())


class Provider(asyncio.Protocol):
    def __init__(self, replies: list[bytes], events: list[bytes], pace_s: float) -> None:
        self.replies, self.events, self.pace_s = replies, events, pace_s
        self.parser = httptools.HttpRequestParser(self)
        self.body = b""

    def connection_made(self, transport):
        self.transport = transport

    def data_received(self, data):
        self.parser.feed_data(data)

    def on_body(self, data):
        self.body += data

    def on_message_complete(self):
        body, self.body = self.body, b""
        if b'"stream":true' in body or b'"stream": true' in body:
            self.transport.write(
                b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\n"
                b"Transfer-Encoding: chunked\r\n\r\n"
            )
            self.stream(0)
        else:
            self.transport.write(random.choice(self.replies))

    def stream(self, index):
        if self.transport.is_closing():
            return
        self.transport.write(self.events[index])
        if index + 1 < len(self.events):
            asyncio.get_running_loop().call_later(self.pace_s, self.stream, index + 1)


async def serve(port: int, chunks: int, pace_s: float, pem: str | None = None) -> None:
    tls = None
    if pem:
        tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        tls.load_cert_chain(pem)
    replies = [reply(prose(750, seed)) for seed in range(2000)]
    events = [event(prose(6, seed)) for seed in range(chunks - 1)]
    events.append(event("", "stop") + b"0\r\n\r\n")
    server = await asyncio.get_running_loop().create_server(
        lambda: Provider(replies, events, pace_s), "127.0.0.1", port, backlog=4096, ssl=tls
    )
    await server.serve_forever()


if __name__ == "__main__":
    port, chunks, pace_s, *pem = sys.argv[1:]
    uvloop.run(serve(int(port), int(chunks), float(pace_s), *pem))
