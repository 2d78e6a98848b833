"""What a listener feeds: `begin`, `feed`, `close`. It does no I/O and parses no body.

Closed calls wait in a queue for the writer's thread. One budget of bytes covers the queue and the
calls in flight, and a call that does not fit is dropped rather than waited for.
"""

import random
import time
from collections import deque
from collections.abc import Sequence
from functools import lru_cache

import zstandard

from relevo_proxy.dialects import dialect_of
from relevo_proxy.log import Log
from relevo_proxy.recording.credentials import header_matters
from relevo_proxy.recording.metrics import CELL, TROUBLES
from relevo_proxy.records import Ending, Exchange, Feedback

RawHeaders = Sequence[tuple[bytes, bytes]]

# A call's headers and bookkeeping, roughly.
_OVERHEAD_BYTES = 4096
# Event streams shrink about tenfold, which is what lets thousands of long ones be held at once.
_PACK_BYTES = 8 * 1024


class Recorder:
    def __init__(self, budget_bytes: int, counters: memoryview, log: Log) -> None:
        self.queue: deque[tuple[Call | Feedback, int]] = deque()
        """Each item with the bytes that its taker must add to `written`."""
        self.written = 0
        self.full_at = -float("inf")
        self.zstd = zstandard.ZstdCompressor(level=1)
        self._held = 0
        self._budget = budget_bytes
        self._counters = counters
        self._log = log
        self._ids = random.Random()

    @property
    def queue_bytes(self) -> int:
        return self._held - self.written

    def begin(
        self, provider: str, method: str, path: str, headers: RawHeaders, skip: bool
    ) -> "Call | None":
        """None for a request that is only relayed."""
        if method != "POST" or not _is_model_call(path.partition("?")[0]):
            self._counters[CELL["unrecorded", "other_path"]] += 1
            return None
        if skip:
            self._counters[CELL["unrecorded", "skip_header"]] += 1
            return None
        return Call(self, f"{self._ids.getrandbits(96):024x}", provider, path, headers)

    def add_feedback(self, feedback: Feedback) -> bool:
        size = _OVERHEAD_BYTES + len(feedback.note or "") + len(feedback.expected or "")
        if fits := self.hold(size):
            self.queue.append((feedback, size))
        return fits

    def hold(self, size: int, already: int = 0) -> bool:
        """Take more of the budget. If it is spent, give back `already` and count a drop."""
        if self._held - self.written + size <= self._budget:
            self._held += size
            return True
        self._held -= already
        self._counters[CELL["dropped", "queue_full"]] += 1
        self.full_at = time.monotonic()
        self._log.note(f"Dropped a record, as {TROUBLES['queue_full']}.")
        return False


class Call:
    __slots__ = (
        "_at",
        "_dropped",
        "_ending",
        "_first_byte_s",
        "_held",
        "_latency_s",
        "_packed",
        "_path",
        "_provider",
        "_recorder",
        "_request",
        "_request_headers",
        "_response",
        "_response_headers",
        "_started",
        "_status",
        "id",
    )

    def __init__(
        self, recorder: Recorder, id: str, provider: str, path: str, headers: RawHeaders
    ) -> None:
        self.id = id
        self._recorder = recorder
        self._provider = provider
        self._path = path
        self._request_headers = headers
        self._at = time.time()
        self._started = time.perf_counter()
        self._request: list[bytes] = []
        self._status = 0
        self._response_headers: RawHeaders = ()
        self._packed: list[bytes] = []
        self._response = bytearray()
        self._first_byte_s: float | None = None
        self._held = 0
        self._dropped = False

    def feed_request(self, chunk: bytes) -> None:
        if self._hold(len(chunk)):
            self._request.append(chunk)

    def respond(self, status: int, headers: RawHeaders) -> None:
        self._status = status
        self._response_headers = headers

    def feed(self, chunk: bytes) -> None:
        self._response += chunk
        if self._first_byte_s is None:
            # Most plain answers come in one read, and are not worth packing.
            self._first_byte_s = time.perf_counter() - self._started
        elif len(self._response) >= _PACK_BYTES:
            if not self._dropped:
                packed = self._recorder.zstd.compress(self._response)
                if self._hold(len(packed)):
                    # The compressor's result keeps the allocation for its worst case.
                    self._packed.append(bytes(memoryview(packed)))
            self._response = bytearray()

    def close(self, ending: Ending) -> None:
        self._latency_s = time.perf_counter() - self._started
        self._ending = ending
        if self._hold(len(self._response) + _OVERHEAD_BYTES):
            self._recorder.queue.append((self, self._held))

    def exchange(self, zstd: zstandard.ZstdDecompressor, sample_rate: float) -> Exchange:
        """The closed call, still with its credentials. This is the writer thread's work."""
        headers = _by_name(self._request_headers)
        return Exchange(
            id=self.id,
            at=self._at,
            provider=self._provider,
            path=self._path,
            request_headers=headers,
            request=b"".join(self._request),
            status=self._status,
            response_headers=_by_name(self._response_headers),
            response=b"".join([*map(zstd.decompress, self._packed), self._response]),
            ending=self._ending,
            latency_s=self._latency_s,
            first_byte_s=self._first_byte_s,
            category=headers.get("x-relevo-category") or None,
            conversation=headers.get("x-relevo-conversation") or None,
            site=headers.get("x-relevo-site") or None,
            sample_rate=sample_rate,
        )

    def _hold(self, size: int) -> bool:
        if self._dropped:
            return False
        if self._recorder.hold(size, self._held):
            self._held += size
            return True
        self._dropped = True
        self._request.clear()
        self._packed.clear()
        return False


@lru_cache(maxsize=256)
def _is_model_call(path: str) -> bool:
    return dialect_of(path) is not None


def _by_name(headers: RawHeaders) -> dict[str, str]:
    named: dict[str, str] = {}
    for raw_name, raw_value in headers:
        if name := _name_if_wanted(raw_name):
            try:
                value = raw_value.decode()
            except UnicodeDecodeError:
                # Which is how `requests` and Node send a category such as "devolución".
                value = raw_value.decode("latin-1")
            named[name] = f"{named[name]}, {value}" if name in named else value
    return named


@lru_cache(maxsize=512)
def _name_if_wanted(raw_name: bytes) -> str | None:
    name = raw_name.decode("latin-1").lower()
    return name if header_matters(name) or name.startswith("x-relevo-") else None
