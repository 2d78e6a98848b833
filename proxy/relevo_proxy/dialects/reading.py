"""Reads recorded bytes into the neutral form."""

import re

import msgspec
from msgspec import structs

from relevo_proxy.dialects.bodies import check_size, decompress, is_cut_short, is_json, parse_object
from relevo_proxy.dialects.failures import failed
from relevo_proxy.dialects.framing import framing_of, is_stream
from relevo_proxy.dialects.neutral import DecodeError, Reply, ReplyError, Request, WireRequest
from relevo_proxy.dialects.table import dialect_named, dialect_of, route
from relevo_proxy.dialects.thinking import separate_reasoning
from relevo_proxy.providers import DialectName
from relevo_proxy.records import Exchange

# This matches `"max_output_tokens": 100`. A search is several times faster from a rare letter.
_OUTPUT_LIMIT = re.compile(rb'x_output_tokens":(?<="max_output_tokens":)\s*(\d{1,9})')
_MAX_COUNT = 2**31 - 1


def is_chat_call(exchange: Exchange) -> bool:
    """Return False for a Bedrock InvokeModel call that is not for Claude, and True otherwise."""
    if "/invoke" not in exchange.path or dialect_of(exchange.path) != "anthropic":
        return True
    is_compressed = "content-encoding" in exchange.request_headers
    return is_compressed or b'"anthropic_version"' in exchange.request


def read_request(exchange: Exchange) -> WireRequest:
    """Parse an exchange's request. Raises `DecodeError`."""
    found = route(exchange.path)
    if found is None or exchange.method != "POST":
        raise DecodeError("the call is in no known dialect")
    name, model, stream = found
    dialect = dialect_named(name)
    headers = exchange.request_headers
    body = parse_object(decompress(exchange.request, headers.get("content-encoding", "")))
    # Azure ignores the body's model when the path names a deployment.
    model = model or body.get("model") or body.get("agent") or ""
    if not isinstance(model, str):
        raise DecodeError("the request's model is not a string")
    asked = body.get("stream")
    return WireRequest(
        dialect=dialect.name,
        model=model.removeprefix("models/") if dialect.name.startswith("gemini") else model,
        stream=stream or (dialect.streams_by_default if asked is None else asked is True),
        headers={name: headers[name] for name in dialect.headers if name in headers},
        body=body,
    )


def decode_request(wire: WireRequest) -> Request:
    """Convert a request to the neutral form. Raises `DecodeError`."""
    return dialect_named(wire.dialect).decode_request(wire)


def response_body(exchange: Exchange) -> bytes:
    return decompress(exchange.response, exchange.response_headers.get("content-encoding", ""))


def read_reply(exchange: Exchange) -> Reply:
    """Read an exchange's reply. What cannot be read becomes a reply with an error."""
    dialect = dialect_of(exchange.path)
    if dialect is None:
        return _outage("the call is in no known dialect")
    if not exchange.status:
        return Reply(finish="cut") if exchange.ending == "client_left" else _outage("no reply came")
    try:
        body = response_body(exchange)
    except DecodeError as error:
        if exchange.status < 300:
            return _outage(str(error))
        body = b""
    content_type = exchange.response_headers.get("content-type", "")
    reply = decode_reply(dialect, body, content_type, exchange.status)
    if reply.id is None and (request_id := exchange.response_headers.get("x-amzn-requestid")):
        reply = structs.replace(reply, id=request_id)
    if reply.raw_finish == "completed" and (limit := _OUTPUT_LIMIT.search(exchange.request)):
        return against_limit(reply, int(limit[1]))
    return reply


def against_limit(reply: Reply, limit: int | None) -> Reply:
    """Set `finish` to `length` if a reply used its whole token limit. llama.cpp does not."""
    if reply.raw_finish == "completed" and reply.usage and reply.usage.tokens.output == limit:
        return structs.replace(reply, finish="length")
    return reply


def decode_reply(dialect: DialectName, body: bytes, content_type: str, status: int = 200) -> Reply:
    """Decode a plain or streamed reply. What cannot be read becomes a reply with an error."""
    if status >= 300:
        return _http_error(body, status)
    codec = dialect_named(dialect)
    body = body.removeprefix(b"\xef\xbb\xbf")
    try:
        check_size(body)
        # `Content-Type` is often wrong, so each dialect tells JSON from a stream by the bytes.
        if is_json(body) or framing_of(body, codec.framings) or is_stream(content_type) or not body:
            return _cleaned(codec.decode_reply(body))
        return _outage("the reply is neither JSON nor a stream of events")
    except (DecodeError, msgspec.ValidationError) as error:
        return _outage(f"the reply cannot be read: {error}")
    except (ValueError, OverflowError, RecursionError):
        if is_cut_short(body):
            return Reply(finish="cut")
        return _outage("the reply is not valid JSON, or is nested too deeply")


def _cleaned(reply: Reply) -> Reply:
    """Separate reasoning from the text, and discard counts that cannot be true, such as -1."""
    if usage := reply.usage:
        for count in (*structs.astuple(usage.tokens), usage.cache_write_long, usage.web_searches):
            if count < 0 or count > _MAX_COUNT:
                reply = structs.replace(reply, usage=None)
    return separate_reasoning(reply)


def _outage(message: str) -> Reply:
    return Reply(finish="error", error=ReplyError("outage", message))


def _http_error(body: bytes, status: int) -> Reply:
    try:
        check_size(body)
        return failed(msgspec.json.decode(body), status)
    except (ValueError, RecursionError):
        return failed(body[:500].decode(errors="replace").strip(), status)


def has_output(dialect: DialectName, chunk: bytes) -> bool:
    """Tell whether a piece of a stream holds generated text, reasoning or a tool call."""
    return dialect_named(dialect).output.search(chunk) is not None
