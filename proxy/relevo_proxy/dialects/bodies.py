"""Turns a body's bytes into values: decompression, JSON and stream events, each within a limit."""

import gc
import io
import re
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cache, partial
from typing import Any, TypeVar

import msgspec

from relevo_proxy.dialects.framing import SERVER_SENT_EVENTS, Framing, framing_of
from relevo_proxy.dialects.neutral import DecodeError

MAX_BYTES = 128 * 2**20
"""The size limit for a body. It is above the largest documented request size, Gemini's 100 MB."""
MAX_CONTAINERS = 2_000_000
MAX_VALUES = 8_000_000
MAX_DEPTH = 100

Json = dict[str, Any]
T = TypeVar("T")

_JSON_START = re.compile(rb"\s*[\[{]")
_STRING = rb'(?s)"(?:[^"\\]++|\\.?)*+"?'
# Group 1 matches what must be kept: an escaped backslash, or a complete surrogate pair.
_LONE_SURROGATE = rb"(?i)(\\\\|\\ud[89ab]..\\ud[c-f]..)|\\ud[89a-f][0-9a-f]{2}"
_STEP = 2**20
_TOO_DEEP = f"the body is nested more than {MAX_DEPTH} levels deep"


def decompress(body: bytes, encoding: str = "", limit: int = MAX_BYTES) -> bytes:
    """Undo a `Content-Encoding`. A body that was cut short gives what had arrived."""
    if not encoding and len(body) <= MAX_BYTES:
        return body
    _check_length(len(body))
    for coding in reversed(encoding.lower().split(",")) if body else ():
        if (name := coding.strip()) == "identity":
            continue
        if name not in _CODINGS:
            raise DecodeError("the body's content encoding is not gzip, deflate, br or zstd")
        plain = io.BytesIO()
        for piece in _CODINGS[name](body):
            _check_length(plain.tell() + len(piece), limit)
            plain.write(piece)
        body = plain.getvalue()
    return body


def _inflate(body: bytes) -> Iterator[bytes]:
    # The 32 makes zlib accept both its own header and gzip's.
    stream = zlib.decompressobj(32 + zlib.MAX_WBITS)
    try:
        for start in range(0, len(body), _STEP):
            data = body[start : start + _STEP]
            while not stream.eof and (piece := stream.decompress(data, _STEP)):
                yield piece
                data = stream.unconsumed_tail
    except zlib.error:
        raise DecodeError("the body is not valid gzip or deflate") from None


def _unbrotli(body: bytes) -> Iterator[bytes]:
    import brotli

    stream = brotli.Decompressor()
    try:
        yield stream.process(body, output_buffer_limit=_STEP)
        while piece := stream.process(b"", output_buffer_limit=_STEP):
            yield piece
    except brotli.error:
        raise DecodeError("the body is not valid brotli") from None


def _unzstd(body: bytes) -> Iterator[bytes]:
    import zstandard

    stream = zstandard.ZstdDecompressor().stream_reader(body, read_across_frames=True)
    try:
        while piece := stream.read(_STEP):
            yield piece
    except zstandard.ZstdError:
        raise DecodeError("the body is not valid zstd") from None


_CODINGS: Mapping[str, Callable[[bytes], Iterator[bytes]]] = {
    "gzip": _inflate,
    "x-gzip": _inflate,
    "deflate": _inflate,
    "br": _unbrotli,
    "zstd": _unzstd,
}


def _check_length(length: int, limit: int = MAX_BYTES) -> None:
    if length > limit:
        raise DecodeError(f"the body is larger than {limit // 2**20} MiB")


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
        # `get_referents` returns the items of all these dicts and lists, which are the next level.
        # A loop in Python would take longer than parsing the body did.
        level = gc.get_referents(*level)
        if not level:
            return
    raise DecodeError(_TOO_DEEP)


def is_json(body: bytes) -> bool:
    """Tell whether a body begins as JSON does, and not as a stream of events."""
    return body[:1] == b"{" or _JSON_START.match(body) is not None


def is_cut_short(body: bytes) -> bool:
    """Tell whether JSON text ends before it has closed all of its objects and arrays."""
    structure = re.sub(_STRING, b"", body)
    opened, closed = (sum(map(structure.count, marks)) for marks in (b"{[", b"}]"))
    return is_json(body) and opened > closed and opened - closed <= MAX_DEPTH


def without_lone_surrogates(body: bytes) -> bytes:
    """Replace unpaired UTF-16 surrogate escapes, which strict JSON parsers refuse, with U+FFFD."""
    return re.sub(_LONE_SURROGATE, lambda match: match[1] or rb"\ufffd", body)


def parse_object(body: bytes) -> Json:
    """Parse a JSON object, allowing the lone surrogates left where JavaScript cut an emoji."""
    check_size(body)
    try:
        try:
            value = msgspec.json.decode(body)
        except msgspec.DecodeError:
            value = msgspec.json.decode(without_lone_surrogates(body))
    except RecursionError:
        raise DecodeError(_TOO_DEEP) from None
    except ValueError:
        raise DecodeError("the body is not valid JSON") from None
    if not isinstance(value, dict):
        raise DecodeError("the body is not a JSON object")
    check_depth(value)
    return value


def shaped(value: object, shape: type[T]) -> T:
    """Convert parsed JSON to a type. Raises `DecodeError`, which quotes no value."""
    try:
        return msgspec.convert(value, shape, strict=False)
    except msgspec.ValidationError as error:
        raise DecodeError(f"the body does not fit its dialect: {error}") from None


def to_json(value: object) -> str:
    return msgspec.json.encode(value).decode()


# Decoders are cached, as making one takes about as long as parsing a small reply.
_decoder: Callable[[type], msgspec.json.Decoder[Any]] = cache(
    partial(msgspec.json.Decoder, strict=False)
)


def parse_as(body: bytes, shape: type[T]) -> T:
    """Parse JSON into a type, ignoring unknown fields. Raises `ValueError`."""
    value: T = _decoder(shape).decode(body)
    return value


def events(
    body: bytes, shape: type[T], framings: Sequence[Framing] = (SERVER_SENT_EVENTS,)
) -> list[T]:
    """Decode a stream's events, skipping a truncated last one. Other damage raises ValueError."""
    decoder = _decoder(shape)
    texts = (framing_of(body, framings) or framings[-1]).split(body)
    try:
        return decoder.decode_lines(b"\n".join(texts))
    except ValueError:
        # Some gateways send keep-alives, such as `data: ping`.
        texts = [text.strip() for text in texts if text.lstrip()[:1] == b"{"]
    joined = b"\n".join(texts)
    try:
        return decoder.decode_lines(joined)
    except msgspec.ValidationError:
        raise
    except ValueError:
        # Drop the truncated end. Try only its last line first: some hosts put no blank line between
        # events, so the last "event" may hold several.
        with suppress(ValueError):
            return decoder.decode_lines(joined.rpartition(b"\n")[0])
        return decoder.decode_lines(b"\n".join(texts[:-1]))
