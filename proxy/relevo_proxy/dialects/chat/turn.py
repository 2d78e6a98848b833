"""A Chat Completions reply as a message of the history, with its reasoning."""

from typing import Any

import msgspec
from msgspec import Struct

from relevo_proxy.dialects.bodies import Json, events, is_json
from relevo_proxy.dialects.neutral import Reply

# The fields of a block of reasoning that a stream sends in pieces.
_STREAMED_FIELDS = ("text", "summary", "thinking", "signature", "data")


class _Call(Struct):
    id: str | None = None
    extra_content: Any = None


class _Message(Struct):
    reasoning_content: str | None = None
    reasoning_details: list[Json] | None = None
    thinking_blocks: list[Json] | None = None
    extra_content: Any = None
    tool_calls: list[_Call] | None = None


class _Choice(Struct):
    index: int | None = None
    delta: _Message | None = None
    message: _Message | None = None


class _Chunk(Struct):
    choices: list[_Choice] | None = None


_CHUNK = msgspec.json.Decoder(_Chunk, strict=False)


def reply_items(body: bytes, reply: Reply) -> list[Json]:
    """Keep DeepSeek's reasoning text, and the signed forms of OpenRouter, LiteLLM and Gemini."""
    calls: list[Json] = [
        {"id": c.id, "type": "function", "function": {"name": c.name, "arguments": c.arguments}}
        for c in reply.tool_calls
    ]
    message: Json = {"role": "assistant", "content": reply.text or None, "tool_calls": calls}
    by_id = {call["id"]: call for call in calls}
    current = calls[0] if calls else {}
    for piece in _pieces(body):
        if piece.reasoning_content is not None:
            so_far = message.get("reasoning_content", "")
            message["reasoning_content"] = so_far + piece.reasoning_content
        if piece.reasoning_details:
            _add_blocks(message.setdefault("reasoning_details", []), piece.reasoning_details)
        if piece.thinking_blocks:
            _add_blocks(message.setdefault("thinking_blocks", []), piece.thinking_blocks)
        if piece.extra_content:
            message["extra_content"] = piece.extra_content
        for call in piece.tool_calls or ():
            current = by_id.get(call.id, current)
            if call.extra_content:
                current["extra_content"] = call.extra_content
    return [message]


def _pieces(body: bytes) -> list[_Message]:
    if is_json(body):
        found = [c.message for c in _CHUNK.decode(body).choices or () if not c.index]
    else:
        choices = (choice for chunk in events(body, _CHUNK) for choice in chunk.choices or ())
        found = [choice.delta or choice.message for choice in choices if not choice.index]
    return [piece for piece in found if piece]


def _add_blocks(blocks: list[Json], new: list[Json]) -> None:
    """Add blocks of reasoning. One that continues the last block is joined to it."""
    for block in new:
        last = blocks[-1] if blocks else None
        closed = last is None or last.get("signature") or last.get("data")
        if last is None or closed or any(last.get(k) != block.get(k) for k in ("type", "index")):
            blocks.append(dict(block))
            continue
        for field in _STREAMED_FIELDS:
            if isinstance(block.get(field), str):
                last[field] = str(last.get(field) or "") + block[field]
