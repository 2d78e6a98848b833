"""Messages replies."""

from collections.abc import Sequence
from typing import Any

import msgspec
from msgspec import Struct, structs

from relevo_proxy.dialects.bodies import events, to_json
from relevo_proxy.dialects.failures import read_error
from relevo_proxy.dialects.framing import AWS_OR_SERVER_SENT
from relevo_proxy.dialects.neutral import (
    DecodeError,
    Finish,
    Opaque,
    Part,
    Reasoning,
    Reply,
    Text,
    Tokens,
    ToolCall,
    Usage,
)
from relevo_proxy.dialects.parts import joined, stop_or_calls

_FINISHES: dict[str | None, Finish] = {
    "max_tokens": "length",
    "model_context_window_exceeded": "length",
    "pause_turn": "length",
    "refusal": "refusal",
    "schema_enforcement_failed": "error",
    "server_timeout": "cut",
}


class _Details(Struct):
    ephemeral_1h_input_tokens: int | None = None
    thinking_tokens: int | None = None
    web_search_requests: int | None = None


class _Counts(Struct):
    type: str | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None
    cache_read_input_tokens: int | None = None
    cache_creation_input_tokens: int | None = None
    cache_creation: _Details | None = None
    output_tokens_details: _Details | None = None
    server_tool_use: _Details | None = None
    service_tier: str | None = None
    speed: str | None = None
    inference_geo: str | None = None
    iterations: "list[_Counts] | None" = None


class _Block(Struct, gc=False):
    """A content block, or a delta to one or to the message."""

    type: str = ""
    text: str | None = None
    thinking: str | None = None
    partial_json: str | None = None
    id: str | None = None
    name: str | None = None
    input: Any = None
    stop_reason: str | None = None


class _Message(Struct):
    id: str | None = None
    model: str | None = None
    content: list[_Block] | None = None
    stop_reason: str | None = None
    usage: _Counts | None = None
    error: Any = None


class _Event(Struct, gc=False):
    type: str = ""
    index: int = 0
    delta: _Block | None = None
    content_block: _Block | None = None
    message: _Message | None = None
    usage: _Counts | None = None
    error: Any = None


_MESSAGE = msgspec.json.Decoder(_Message, strict=False)
_EVENT = msgspec.json.Decoder(_Event, strict=False)


def decode_body(body: bytes) -> Reply:
    message = _MESSAGE.decode(body)
    if message.content is None and not message.error:
        raise DecodeError("the reply has no content")
    return _reply(message, [_part(block) for block in message.content or ()], ended=True)


def decode_stream(body: bytes) -> Reply:
    message = _Message()
    blocks: dict[int, tuple[_Block, list[str]]] = {}
    ended = False
    for event in events(body, _EVENT, AWS_OR_SERVER_SENT):
        if event.type == "content_block_delta" and (delta := event.delta):
            if event.index not in blocks:
                blocks[event.index] = (_Block("thinking" if delta.thinking else "text"), [])
            blocks[event.index][1].append(delta.text or delta.partial_json or delta.thinking or "")
        elif event.content_block:
            blocks[event.index] = (event.content_block, [])
        elif event.message:
            message = event.message
        elif event.type == "message_delta":
            message.stop_reason = event.delta.stop_reason if event.delta else None
            message.usage = _updated(message.usage, event.usage)
            ended = message.stop_reason is not None
        elif event.type == "message_stop":
            ended = True
        elif event.error:
            message.error = event.error
    parts = [_part(block) for block in message.content or ()]
    parts += (_part(block, "".join(pieces)) for block, pieces in blocks.values())
    return _reply(message, parts, ended)


def _updated(old: _Counts | None, new: _Counts | None) -> _Counts | None:
    """Replace the earlier counts with a delta's, which are cumulative."""
    if old is None or new is None:
        return old or new
    return structs.replace(old, **{k: v for k, v in structs.asdict(new).items() if v is not None})


def _part(block: _Block, streamed: str = "") -> Part:
    if block.type == "text":
        return Text((block.text or "") + streamed)
    if block.type == "tool_use":
        return ToolCall(block.id or "", block.name or "", streamed or to_json(block.input or {}))
    if block.type in ("thinking", "redacted_thinking"):
        return Reasoning((block.thinking or "") + streamed)
    return Opaque(block.type)


def _reply(message: _Message, parts: Sequence[Part], ended: bool) -> Reply:
    finish = (_FINISHES.get(message.stop_reason) or stop_or_calls(parts)) if ended else "cut"
    return Reply(
        parts=joined(parts),
        finish="error" if message.error else finish,
        raw_finish=message.stop_reason,
        id=message.id,
        model=message.model,
        usage=_usage(message.usage) if message.usage else None,
        error=read_error(message.error) if message.error else None,
    )


def _usage(counts: _Counts) -> Usage | None:
    if counts.input_tokens is None and counts.output_tokens is None:
        return None
    # The top level leaves out what compaction and an advisor used, though both are billed.
    extra = (i for i in counts.iterations or () if i.type in ("compaction", "advisor_message"))
    fresh = read = written = long = output = 0
    for one in (counts, *extra):
        fresh += one.input_tokens or 0
        read += one.cache_read_input_tokens or 0
        written += one.cache_creation_input_tokens or 0
        long += (one.cache_creation and one.cache_creation.ephemeral_1h_input_tokens) or 0
        output += one.output_tokens or 0
    details, tools = counts.output_tokens_details, counts.server_tool_use
    return Usage(
        Tokens(fresh, read, written, output, (details and details.thinking_tokens) or 0),
        cache_write_long=long,
        service_tier=counts.service_tier,
        speed=counts.speed,
        inference_geo="us" if counts.inference_geo == "us" else None,
        web_searches=(tools and tools.web_search_requests) or 0,
    )
