"""The ways in which a stream separates its events. Each dialect lists those that it uses."""

import binascii
import re
import struct
from collections.abc import Callable, Iterator, Sequence

import msgspec
from msgspec import Struct

from relevo_proxy.dialects.neutral import DecodeError


class Framing(Struct, frozen=True):
    media_type: str
    start: re.Pattern[bytes]
    """Matches such a stream's first bytes. `Content-Type` is often wrong, so it is not used."""
    split: Callable[[bytes], list[bytes]]
    """Returns the JSON text of each event. A cut stream's last event may be incomplete."""


def framing_of(body: bytes, framings: Sequence[Framing]) -> Framing | None:
    for framing in framings:
        if framing.start.match(body):
            return framing
    return None


def is_stream(content_type: str) -> bool:
    """Tell whether a `Content-Type` announces a stream of events."""
    return any(framing.media_type in content_type for framing in _ALL)


# The groups are an event's first line of data, and its further lines, which are rare.
_EVENT = re.compile(rb"\ndata:(.*+)((?:\ndata:.*+)*+)")


def _split_server_sent_events(body: bytes) -> list[bytes]:
    """Join the `data:` lines of each event, and leave out the `[DONE]` that ends some streams."""
    if b"\r" in body:
        body = b"\n".join(body.splitlines())
    events = [
        first + further.replace(b"\ndata:", b"\n") if further else first
        for first, further in _EVENT.findall(b"\n" + body)
    ]
    while events:
        if last := events.pop().rstrip().removesuffix(b"[DONE]").rstrip():
            return [*events, last]
    return events


# An AWS frame is: its length, its headers' length, a checksum, headers, payload, and a checksum.
_PRELUDE = struct.Struct(">II4x")
_CHECKSUM_BYTES = 4
# The size of a header's value, by type code. Types 6 and 7 (bytes, string) start with a length.
_VALUE_BYTES = {0: 0, 1: 0, 2: 1, 3: 2, 4: 4, 5: 8, 8: 8, 9: 16}
_DAMAGED = "a frame of the AWS event stream is damaged"


class _Payload(Struct):
    bytes: str = ""
    message: str = ""
    Message: str = ""


_PAYLOAD = msgspec.json.Decoder(_Payload)


def _split_aws_event_stream(body: bytes) -> list[bytes]:
    """Return each event as JSON: `{TYPE: payload}`, an error, or InvokeModel's decoded `chunk`."""
    events = []
    parsed: dict[bytes, dict[bytes, bytes]] = {}  # Most frames have the same headers.
    for raw_headers, payload in _aws_frames(body):
        if raw_headers not in parsed:
            parsed[raw_headers] = _aws_headers(raw_headers)
        headers = parsed[raw_headers]
        kind = headers.get(b":event-type", b"")
        if headers.get(b":message-type", b"event") != b"event":
            events.append(_aws_error(headers, payload))
        elif kind == b"chunk":
            events.append(binascii.a2b_base64(_PAYLOAD.decode(payload).bytes))
        elif kind.isalpha():
            events.append(b'{"%b":%b}' % (kind, payload or b"{}"))
    return events


def _aws_frames(body: bytes) -> Iterator[tuple[bytes, bytes]]:
    """Yield each complete frame's headers and payload. TLS makes checking the CRCs needless."""
    start = 0
    while start + _PRELUDE.size <= len(body):
        length, headers_length = _PRELUDE.unpack_from(body, start)
        payload_start = start + _PRELUDE.size + headers_length
        payload_end = start + length - _CHECKSUM_BYTES
        if payload_end < payload_start:
            raise DecodeError(_DAMAGED)
        if start + length > len(body):
            return
        yield body[start + _PRELUDE.size : payload_start], body[payload_start:payload_end]
        start += length


def _aws_headers(data: bytes) -> dict[bytes, bytes]:
    headers = {}
    at = 0
    while at < len(data):
        name_end = at + 1 + data[at]
        if name_end >= len(data):
            raise DecodeError(_DAMAGED)
        name, size = data[at + 1 : name_end], _VALUE_BYTES.get(data[name_end])
        at = name_end + 1
        if size is None:
            size, at = int.from_bytes(data[at : at + 2]), at + 2
        headers[name] = data[at : at + size]
        at += size
    return headers


def _aws_error(headers: dict[bytes, bytes], payload: bytes) -> bytes:
    kind = headers.get(b":exception-type") or headers.get(b":error-code", b"")
    message = headers.get(b":error-message", b"").decode(errors="replace")
    if payload:
        fields = _PAYLOAD.decode(payload)
        message = fields.message or fields.Message
    error = {"type": kind.decode(errors="replace"), "message": message}
    return msgspec.json.encode({"type": "error", "error": error})


SERVER_SENT_EVENTS = Framing(
    "text/event-stream", re.compile(rb"(?s).{0,4096}?data:"), _split_server_sent_events
)
JSON_LINES = Framing("application/x-ndjson", re.compile(rb"\s*\{"), bytes.splitlines)
# A frame is under 32 MiB, so its first byte is 0 or 1, which no text begins with.
AWS_EVENT_STREAM = Framing(
    "application/vnd.amazon.eventstream", re.compile(rb"[\0\1]"), _split_aws_event_stream
)
_ALL = (SERVER_SENT_EVENTS, JSON_LINES, AWS_EVENT_STREAM)

AWS_OR_SERVER_SENT = (AWS_EVENT_STREAM, SERVER_SENT_EVENTS)
"""Bedrock sends AWS frames. A recording that had a secret removed is stored as SSE instead."""
