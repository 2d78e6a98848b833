"""Converse replies, plain and streamed."""

from typing import Any

from msgspec import Struct, structs

from relevo_proxy.dialects.bedrock.request import ToolUse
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
from relevo_proxy.dialects.body_editor import value_at
from relevo_proxy.dialects.failures import failed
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
from relevo_proxy.dialects.parts import joined, objects, stop_or_calls

_FINISHES: dict[str | None, Finish] = {
    "max_tokens": "length",
    "model_context_window_exceeded": "length",
    "guardrail_intervened": "content_filter",
    "content_filtered": "content_filter",
    "refusal": "refusal",
    "malformed_model_output": "error",
    "malformed_tool_use": "error",
}


class _CacheWrite(Struct, rename="camel", gc=False):
    ttl: str = ""
    input_tokens: int = 0


class _Counts(Struct, rename="camel", gc=False):
    input_tokens: int | None = None
    output_tokens: int | None = None
    cache_read_input_tokens: int | None = None
    cache_write_input_tokens: int | None = None
    cache_details: list[_CacheWrite] | None = None


class _Summary(Struct, rename="camel", gc=False):
    """A plain reply, or a stream's `messageStop` or `metadata` event."""

    output: Json | None = None
    stop_reason: str | None = None
    usage: _Counts | None = None
    service_tier: Any = None
    trace: Any = None


class _Reasoning(Struct, rename="camel", gc=False):
    text: str = ""
    signature: str = ""
    redacted_content: str = ""


class _Piece(Struct, rename="camel", gc=False):
    """The start of a streamed content block, or a delta that adds to one."""

    text: str | None = None
    tool_use: ToolUse | None = None
    reasoning_content: _Reasoning | None = None
    tool_result: Any = None
    image: Any = None


class _BlockEvent(Struct, rename="camel", gc=False):
    content_block_index: int = 0
    start: _Piece | None = None
    delta: _Piece | None = None


class _Event(Struct, rename="camel", gc=False):
    content_block_start: _BlockEvent | None = None
    content_block_delta: _BlockEvent | None = None
    message_stop: _Summary | None = None
    metadata: _Summary | None = None
    error: Any = None


def decode(body: bytes) -> Reply:
    blocks, summary, error = _read(body)
    parts = joined([_part(block, streamed=summary.output is None) for block in blocks])
    if error:
        return structs.replace(failed(error), parts=parts)
    reason = summary.stop_reason
    routed_to = value_at(summary.trace, ("promptRouter", "invokedModelId"))
    return Reply(
        parts=parts,
        finish=(_FINISHES.get(reason) or stop_or_calls(parts)) if reason else "cut",
        raw_finish=reason,
        model=routed_to.rpartition("/")[2] if isinstance(routed_to, str) else None,
        usage=_usage(summary),
    )


def history_items(body: bytes, reply: Reply) -> list[Json]:
    """Write a reply as a message of the history, with its signed reasoning."""
    blocks = _read(body)[0]
    if not is_json(body):
        for call in (block["toolUse"] for block in blocks if "toolUse" in block):
            call["input"] = parse_object(call["input"].strip().encode() or b"{}")
    # Bedrock can write a blank text block, but refuses to read one.
    kept = [block for block in blocks if "text" not in block or str(block["text"]).strip()]
    return [{"role": "assistant", "content": kept}]


def _read(body: bytes) -> tuple[list[Json], _Summary, Any]:
    """Return a reply's content blocks, its stop reason and usage, and any error in its stream."""
    if is_json(body):
        summary = parse_as(body, _Summary)
        if summary.output is None:
            raise DecodeError("the reply has no output")
        check_depth(summary.output)
        summary.stop_reason = summary.stop_reason or "end_turn"
        return objects(value_at(summary.output, ("message", "content"))), summary, None
    stream = events(body, _Event, AWS_OR_SERVER_SENT)
    summary, reason, error = _Summary(), None, None
    for event in stream:
        if event.message_stop:
            reason = event.message_stop.stop_reason or "end_turn"
        summary, error = event.metadata or summary, error or event.error
    return _assemble(stream), structs.replace(summary, output=None, stop_reason=reason), error


def _assemble(stream: list[_Event]) -> list[Json]:
    """Join a stream's pieces into content blocks. A tool's input stays JSON text."""
    pieces: dict[tuple[int, str], list[_Piece]] = {}
    for event in stream:
        block = event.content_block_delta or event.content_block_start
        if block and (piece := block.delta or block.start):
            # Some models give their reasoning and their answer the same index.
            kind = next((name for name in _Piece.__struct_fields__ if getattr(piece, name)), None)
            if kind:
                pieces.setdefault((block.content_block_index, kind), []).append(piece)
    return [_block(kind, found) for (_, kind), found in pieces.items()]


def _block(kind: str, pieces: list[_Piece]) -> Json:
    if kind == "text":
        return {"text": "".join(piece.text or "" for piece in pieces)}
    if calls := [piece.tool_use for piece in pieces if piece.tool_use]:
        arguments = "".join(call.input for call in calls if isinstance(call.input, str))
        call = {"toolUseId": calls[0].tool_use_id or "", "name": calls[0].name, "input": arguments}
        return {"toolUse": {**call, "type": calls[0].type} if calls[0].type else call}
    if thoughts := [piece.reasoning_content for piece in pieces if piece.reasoning_content]:
        if redacted := "".join(thought.redacted_content for thought in thoughts):
            return {"reasoningContent": {"redactedContent": redacted}}
        reasoning = {"text": "".join(thought.text for thought in thoughts)}
        if signature := "".join(thought.signature for thought in thoughts):
            reasoning["signature"] = signature
        return {"reasoningContent": {"reasoningText": reasoning}}
    return {"image" if kind == "image" else "toolResult": {}}


def _part(block: Json, streamed: bool) -> Part:
    if "text" in block:
        return Text(shaped(block["text"], str))
    if "toolUse" in block:
        call = shaped(block["toolUse"], ToolUse)
        if call.type == "server_tool_use":
            return Opaque(call.type)
        arguments = (call.input or "{}") if streamed else to_json(call.input or {})
        return ToolCall(call.tool_use_id or "", call.name, arguments)
    if "reasoningContent" in block:
        text = value_at(block, ("reasoningContent", "reasoningText", "text"))
        return Reasoning(shaped(text or "", str))
    if "citationsContent" in block:
        cited = objects(value_at(block, ("citationsContent", "content")))
        return Text("".join(shaped(piece.get("text") or "", str) for piece in cited))
    return Opaque(next(iter(block), "empty block"))


def _usage(summary: _Summary) -> Usage | None:
    counts = summary.usage
    if counts is None or (counts.input_tokens is None and counts.output_tokens is None):
        return None
    tier = value_at(summary.service_tier, ("type",))
    return Usage(
        Tokens(
            input=counts.input_tokens or 0,
            cache_read=counts.cache_read_input_tokens or 0,
            cache_write=counts.cache_write_input_tokens or 0,
            output=counts.output_tokens or 0,
        ),
        cache_write_long=sum(w.input_tokens for w in counts.cache_details or () if w.ttl == "1h"),
        service_tier=tier if isinstance(tier, str) else None,
    )
