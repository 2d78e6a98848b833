"""Messages replies, plain and streamed."""

from typing import Any, Generic, TypeVar

from msgspec import Struct, structs

from relevo_proxy.dialects.bodies import (
    Json,
    check_depth,
    events,
    is_json,
    parse_as,
    parse_object,
    shaped,
    to_json,
)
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


class _Details(Struct, gc=False):
    ephemeral_1h_input_tokens: int | None = None
    thinking_tokens: int | None = None
    web_search_requests: int | None = None


class _Counts(Struct, gc=False):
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
    """A content block, or a delta that adds to a block or to the message."""

    type: str = ""
    text: str | None = None
    thinking: str | None = None
    signature: Any = None
    partial_json: str | None = None
    id: str | None = None
    name: str | None = None
    input: Any = None
    stop_reason: str | None = None


# The type of a content block: `_Block` in `decode`, and dict in `history_items`, to lose no field.
B = TypeVar("B")


class _Message(Struct, Generic[B], gc=False):
    id: str | None = None
    model: str | None = None
    content: list[B] | None = None
    stop_reason: str | None = None
    usage: _Counts | None = None
    error: Any = None


class _Event(Struct, Generic[B], gc=False):
    type: str = ""
    index: int = 0
    delta: _Block | None = None
    content_block: B | None = None
    message: _Message[B] | None = None
    usage: _Counts | None = None
    error: Any = None


def decode(body: bytes) -> Reply:
    message, blocks, ended = _read(body, _Block)
    parts = [_part(block, _text_of(deltas) if deltas else "") for block, deltas in blocks]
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


def history_items(body: bytes, reply: Reply) -> list[Json]:
    """Write a reply as an assistant message, keeping its thinking blocks and their signatures."""
    blocks = [_with_deltas(block, deltas) for block, deltas in _read(body, dict)[1]]
    check_depth(blocks)
    # Anthropic can write a text block of only white space, but refuses to read one.
    kept = [b for b in blocks if b.get("type") != "text" or str(b.get("text") or "").strip()]
    return [{"role": "assistant", "content": kept}]


def _read(body: bytes, shape: Any) -> tuple[_Message[Any], list[tuple[Any, list[_Block]]], bool]:
    """Return the message, its blocks (as `shape`) with their deltas, and whether it is complete."""
    if is_json(body):
        message = parse_as(body, _Message[shape])
        if message.content is None and not message.error:
            raise DecodeError("the reply has no content")
        return message, [(block, []) for block in message.content or ()], True
    message, ended = _Message(), False
    blocks: dict[int, tuple[Any, list[_Block]]] = {}
    for event in events(body, _Event[shape], AWS_OR_SERVER_SENT):
        if event.type == "content_block_delta" and (delta := event.delta):
            if event.index not in blocks:
                start = {"type": "thinking" if delta.thinking else "text"}
                blocks[event.index] = (shaped(start, shape), [])
            blocks[event.index][1].append(delta)
        elif event.content_block is not None:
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
    return message, [*((block, []) for block in message.content or ()), *blocks.values()], ended


def _text_of(deltas: list[_Block]) -> str:
    return "".join([delta.text or delta.partial_json or delta.thinking or "" for delta in deltas])


def _with_deltas(block: Json, deltas: list[_Block]) -> Json:
    kind, text = block.get("type"), _text_of(deltas)
    if kind in ("text", "thinking"):
        block[kind] = str(block.get(kind) or "") + text
    elif text.strip():
        block["input"] = parse_object(text.encode())
    if signature := "".join(str(delta.signature or "") for delta in deltas):
        block["signature"] = str(block.get("signature") or "") + signature
    return block


def _updated(old: _Counts | None, new: _Counts | None) -> _Counts | None:
    """Replace the earlier counts with a delta's, which are cumulative."""
    if old is None or new is None:
        return old or new
    return structs.replace(old, **{k: v for k, v in structs.asdict(new).items() if v is not None})


def _part(block: _Block, streamed: str) -> Part:
    if block.type == "text":
        return Text((block.text or "") + streamed)
    if block.type == "tool_use":
        return ToolCall(block.id or "", block.name or "", streamed or to_json(block.input or {}))
    if block.type in ("thinking", "redacted_thinking"):
        return Reasoning((block.thinking or "") + streamed)
    return Opaque(block.type)


def _usage(counts: _Counts) -> Usage | None:
    if counts.input_tokens is None and counts.output_tokens is None:
        return None
    # The top-level counts omit compaction and advisor tokens, which are billed too.
    extra = [i for i in counts.iterations or () if i.type in ("compaction", "advisor_message")]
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
