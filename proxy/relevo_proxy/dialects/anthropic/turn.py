"""A Messages reply as a message of the history, with its signed thinking."""

import msgspec
from msgspec import Struct

from relevo_proxy.dialects.bodies import Json, events, is_json, parse_object
from relevo_proxy.dialects.framing import AWS_OR_SERVER_SENT
from relevo_proxy.dialects.neutral import Reply
from relevo_proxy.dialects.parts import objects

_STREAMED_FIELDS = ("text", "thinking", "signature", "partial_json")


class _Event(Struct):
    type: str = ""
    index: int = 0
    content_block: Json | None = None
    delta: Json | None = None


_EVENT = msgspec.json.Decoder(_Event, strict=False)


def reply_items(body: bytes, reply: Reply) -> list[Json]:
    blocks = objects(parse_object(body).get("content")) if is_json(body) else _assemble(body)
    # Anthropic can write a text block of only white space, but refuses to read one.
    kept = [b for b in blocks if b.get("type") != "text" or str(b.get("text") or "").strip()]
    return [{"role": "assistant", "content": kept}]


def _assemble(body: bytes) -> list[Json]:
    blocks: dict[int, Json] = {}
    pieces: dict[tuple[int, str], list[str]] = {}
    for event in events(body, _EVENT, AWS_OR_SERVER_SENT):
        if event.content_block is not None:
            blocks[event.index] = event.content_block
        elif event.type == "content_block_delta" and event.delta:
            kind = "thinking" if "thinking" in event.delta else "text"
            blocks.setdefault(event.index, {"type": kind})
            for field in _STREAMED_FIELDS:
                if isinstance(piece := event.delta.get(field), str):
                    pieces.setdefault((event.index, field), []).append(piece)
    for (index, field), texts in pieces.items():
        block, text = blocks[index], "".join(texts)
        if field == "partial_json":
            block["input"] = parse_object(text.encode()) if text.strip() else {}
        else:
            block[field] = str(block.get(field) or "") + text
    return list(blocks.values())
