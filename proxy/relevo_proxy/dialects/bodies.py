"""Bytes to values: decompression, JSON and server-sent events, each within its limit."""

import gc
import re
import zlib
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

import msgspec

from relevo_proxy.dialects.neutral import DecodeError

MAX_BYTES = 128 * 2**20
"""Above the largest request that a provider documents, which is Gemini's 100 MB."""
MAX_CONTAINERS = 2_000_000
MAX_VALUES = 8_000_000
MAX_DEPTH = 100

Json = dict[str, Any]
T = TypeVar("T")

_JSON_START = re.compile(rb"\s*[\[{]")
_STEP = 2**20
_TOO_DEEP = f"the body is nested more than {MAX_DEPTH} levels deep"


def decompress(body: bytes, encoding: str = "") -> bytes:
    """Undo a `Content-Encoding`. A body that was cut short gives what had arrived."""
    _check_length(len(body))
    for coding in reversed(encoding.lower().split(",")) if encoding and body else ():
        if (name := coding.strip()) == "identity":
            continue
        if name not in _CODINGS:
            raise DecodeError("the body's content encoding is not gzip, deflate, br or zstd")
        body = _CODINGS[name](body)
        _check_length(len(body))
    return body


def _inflate(body: bytes) -> bytes:
    try:
        # The 32 makes zlib accept both its own header and gzip's.
        return zlib.decompressobj(32 + zlib.MAX_WBITS).decompress(body, MAX_BYTES + 1)
    except zlib.error:
        raise DecodeError("the body is not valid gzip or deflate") from None


def _unbrotli(body: bytes) -> bytes:
    import brotli

    stream = brotli.Decompressor()
    try:
        first = stream.process(body, output_buffer_limit=_STEP)
        return _gather(first, lambda: stream.process(b"", output_buffer_limit=_STEP))
    except brotli.error:
        raise DecodeError("the body is not valid brotli") from None


def _unzstd(body: bytes) -> bytes:
    import zstandard

    stream = zstandard.ZstdDecompressor().stream_reader(body, read_across_frames=True)
    try:
        return _gather(b"", lambda: stream.read(_STEP))
    except zstandard.ZstdError:
        raise DecodeError("the body is not valid zstd") from None


def _gather(first: bytes, more: Callable[[], bytes]) -> bytes:
    pieces, length = [first], len(first)
    while piece := more():
        length += len(piece)
        _check_length(length)
        pieces.append(piece)
    return b"".join(pieces)


_CODINGS: Mapping[str, Callable[[bytes], bytes]] = {
    "gzip": _inflate,
    "x-gzip": _inflate,
    "deflate": _inflate,
    "br": _unbrotli,
    "zstd": _unzstd,
}


def _check_length(length: int) -> None:
    if length > MAX_BYTES:
        raise DecodeError(f"the body is larger than {MAX_BYTES // 2**20} MiB")


def check_size(body: bytes) -> None:
    """Refuse JSON whose many tiny values would take far more memory than its bytes."""
    if len(body) > MAX_CONTAINERS:
        _check_length(len(body))
        containers, values = (sum(map(body.count, marks)) for marks in (b"{[", b",\n\r"))
        if containers > MAX_CONTAINERS or values > MAX_VALUES:
            raise DecodeError(
                f"the body holds over {MAX_CONTAINERS:,} objects and arrays, "
                f"or {MAX_VALUES:,} values and lines"
            )


def check_depth(value: object) -> None:
    """Refuse nesting that would overflow the stack of code that walks the value."""
    level = [value]
    for _ in range(MAX_DEPTH + 1):
        # This lists the values of every dict and list in a level, without a loop in Python.
        level = gc.get_referents(*level)
        if not level:
            return
    raise DecodeError(_TOO_DEEP)


def is_json(body: bytes) -> bool:
    """Whether a body begins as JSON does, and not as a stream of events."""
    return _JSON_START.match(body) is not None


def parse_object(body: bytes) -> Json:
    check_size(body)
    try:
        value = msgspec.json.decode(body)
    except RecursionError:
        raise DecodeError(_TOO_DEEP) from None
    except ValueError:
        raise DecodeError("the body is not valid JSON") from None
    if not isinstance(value, dict):
        raise DecodeError("the body is not a JSON object")
    check_depth(value)
    return value


def shaped(value: object, shape: type[T]) -> T:
    """A checked view of part of a body. msgspec's message names types and places, not values."""
    try:
        return msgspec.convert(value, shape, strict=False)
    except msgspec.ValidationError as error:
        raise DecodeError(f"the body does not fit its dialect: {error}") from None


def to_json(value: object) -> str:
    return msgspec.json.encode(value).decode()


def event_data(body: bytes) -> list[bytes]:
    """The `data:` lines of a stream of server-sent events, without the `[DONE]` that ends some."""
    lines = [line[5:] for line in body.splitlines() if line[:5] == b"data:"]
    if lines and lines[-1].strip() == b"[DONE]":
        lines.pop()
    return lines


def events(body: bytes, decoder: msgspec.json.Decoder[T]) -> list[T]:
    """A stream's events. A cut may damage the last; damage elsewhere raises `ValueError`."""
    lines = event_data(body)
    try:
        return decoder.decode_lines(b"\n".join(lines))
    except ValueError:
        # Some gateways send keep-alives, such as `data: ping`.
        lines = [line for line in lines if line.lstrip()[:1] == b"{"]
    try:
        return decoder.decode_lines(b"\n".join(lines))
    except msgspec.ValidationError:
        raise
    except ValueError:
        return decoder.decode_lines(b"\n".join(lines[:-1]))
