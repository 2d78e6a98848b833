"""A load generator that sends an exact number of requests, and checks every answer."""

import asyncio
import json
import random
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache
from itertools import cycle, islice

import httptools
import uvloop

# As many as the OpenAI SDK sends, since a proxy pays for each.
HEADERS = {
    "Accept": "application/json",
    "Accept-Encoding": "gzip, deflate",
    "Connection": "keep-alive",
    "Content-Type": "application/json",
    "User-Agent": "OpenAI/Python 3.77.0",
    "Authorization": "Bearer sk-benchmark-0123456789",
    "X-Stainless-Lang": "python",
    "X-Stainless-Package-Version": "3.77.0",
    "X-Stainless-OS": "Linux",
    "X-Stainless-Arch": "x64",
    "X-Stainless-Runtime": "CPython",
    "X-Stainless-Runtime-Version": "3.11.7",
    "X-Stainless-Async": "false",
    "X-Stainless-Retry-Count": "0",
    "X-Stainless-Read-Timeout": "600",
}


@cache
def _words() -> list[str]:
    draw = random.Random(0)
    return ["".join(draw.choices("etaoinshrdlucm", k=draw.randint(2, 9))) for _ in range(3000)]


def prose(length: int, seed: int) -> str:
    """Text that differs from call to call, so that compressing it is real work."""
    return " ".join(random.Random(seed).choices(_words(), k=length // 3))[:length]


def requests(port: int, prefix: str, stream: bool, headers: dict[str, str]) -> list[bytes]:
    """Chat requests of 2 KB: half a shared system prompt, and half their own."""
    made = []
    for seed in range(1, 2000):
        messages = [
            {"role": "system", "content": prose(950, 0)},
            {"role": "user", "content": prose(950, seed + 10_000)},
        ]
        body = json.dumps({"model": "gpt-4o-mini", "stream": stream, "messages": messages})
        every = {"Host": f"127.0.0.1:{port}", **HEADERS, **headers, "Content-Length": len(body)}
        head = "".join(f"{name}: {value}\r\n" for name, value in every.items())
        made.append(f"POST {prefix}/v1/chat/completions HTTP/1.1\r\n{head}\r\n{body}".encode())
    return made


@dataclass
class Outcome:
    latencies_s: list[float] = field(default_factory=list)
    failed: int = 0
    wall_s: float = 0


class _Client(asyncio.Protocol):
    def __init__(self, work: Iterator[bytes], outcome: Outcome) -> None:
        self.work, self.outcome = work, outcome
        self.parser = httptools.HttpResponseParser(self)
        self.finished = asyncio.get_running_loop().create_future()

    def connection_made(self, transport):
        self.transport = transport
        self.send()

    def send(self):
        self.tail, self.sent_at = b"", time.perf_counter()
        if request := next(self.work, None):
            self.transport.write(request)
        else:
            self.finished.set_result(None)
            self.transport.close()

    def data_received(self, data):
        self.parser.feed_data(data)

    def on_body(self, data):
        self.tail = (self.tail + data)[-2000:]

    def on_message_complete(self):
        if self.parser.get_status_code() == 200 and b'"stop"' in self.tail:
            self.outcome.latencies_s.append(time.perf_counter() - self.sent_at)
        else:
            self.outcome.failed += 1
        self.send()

    def connection_lost(self, _):
        if not self.finished.done():
            self.outcome.failed += 1
            self.finished.set_result(None)


def send(port: int, made: list[bytes], count: int, connections: int) -> Outcome:
    outcome, work = Outcome(), islice(cycle(made), count)

    async def client():
        loop = asyncio.get_running_loop()
        _, protocol = await loop.create_connection(
            lambda: _Client(work, outcome), "127.0.0.1", port
        )
        await protocol.finished

    async def clients():
        async with asyncio.timeout(900):
            await asyncio.gather(*(client() for _ in range(connections)))

    start = time.perf_counter()
    uvloop.run(clients())
    outcome.wall_s = time.perf_counter() - start
    return outcome
