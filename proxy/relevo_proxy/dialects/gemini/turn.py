"""A generateContent reply as a content of the history, with its thought signatures."""

from collections.abc import Sequence

import msgspec
from msgspec import Struct

from relevo_proxy.dialects.bodies import Json, events, is_json
from relevo_proxy.dialects.neutral import Reply
from relevo_proxy.dialects.parts import arguments_of, objects


class _Content(Struct):
    parts: list[Json] | None = None


class _Candidate(Struct):
    index: int | None = None
    content: _Content | None = None


class _Chunk(Struct):
    candidates: list[_Candidate] | None = None


_CHUNK = msgspec.json.Decoder(_Chunk, strict=False)
_BODY: msgspec.json.Decoder[_Chunk | list[_Chunk]] = msgspec.json.Decoder(
    _Chunk | list[_Chunk], strict=False
)


def reply_items(body: bytes, reply: Reply) -> list[Json]:
    """Keep each part as it came, since a signature belongs to the part that carried it."""
    whole_calls = iter(reply.tool_calls)
    parts = []
    for part in _parts(body):
        call = part.get("functionCall")
        if not isinstance(call, dict):
            if any(part.values()):
                parts.append(part)
        elif call.get("name") and (whole := next(whole_calls, None)):
            # Vertex AI can stream the arguments, in later parts that have no name.
            named = {key: call[key] for key in ("id", "name") if key in call}
            parts.append({**part, "functionCall": {**named, "args": arguments_of(whole)}})
    return [{"role": "model", "parts": parts}]


def match_results(own_items: Sequence[Json], results: list[Json]) -> None:
    """Give each response its call's id, where the provider gave the call one."""
    parts = (part for item in own_items for part in objects(item.get("parts")))
    calls = [part["functionCall"] for part in parts if "functionCall" in part]
    for call, part in zip(calls, results[0]["parts"], strict=False):
        if "id" in call:
            part["functionResponse"]["id"] = call["id"]


def _parts(body: bytes) -> list[Json]:
    found = _BODY.decode(body) if is_json(body) else events(body, _CHUNK)
    return [
        part
        for chunk in (found if isinstance(found, list) else [found])
        for candidate in chunk.candidates or ()
        if candidate.content and not candidate.index
        for part in candidate.content.parts or ()
    ]
