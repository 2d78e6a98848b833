"""generateContent replies: one object, or a stream of them as events or as a JSON array."""

import re
from collections.abc import Sequence
from typing import Any, TypeVar

from msgspec import Struct

from relevo_proxy.dialects import google
from relevo_proxy.dialects.bodies import MAX_DEPTH, Json, events, is_json, parse_as
from relevo_proxy.dialects.body_editor import value_at
from relevo_proxy.dialects.failures import read_error
from relevo_proxy.dialects.gemini.request import Content, PartialArgument, Piece, read_piece
from relevo_proxy.dialects.neutral import DecodeError, Finish, Reply, Usage
from relevo_proxy.dialects.parts import RequestBuilder, arguments_of, joined, objects, stop_or_calls

# Any other reason is one of Google's many filters, such as SAFETY or RECITATION.
_FINISHES: dict[str, Finish] = {
    "MAX_TOKENS": "length",
    "CONTINUATION": "length",
    "MALFORMED_FUNCTION_CALL": "error",
    "MALFORMED_RESPONSE": "error",
    "UNEXPECTED_TOOL_CALL": "error",
    "TOO_MANY_TOOL_CALLS": "error",
}
T = TypeVar("T")
_STOPS = ("STOP", "NO_IMAGE", "IMAGE_OTHER", "FINISH_REASON_UNSPECIFIED")


class _Grounding(Struct, rename="camel", gc=False):
    web_search_queries: list[str] | None = None


class _Candidate(Struct, rename="camel", gc=False):
    index: int | None = None
    content: Content | None = None
    finish_reason: str | int | None = None
    finish_message: str | None = None
    grounding_metadata: _Grounding | None = None
    logprobs_result: Any = None


class _Counts(Struct, rename="camel", gc=False):
    prompt_token_count: int | None = None
    cached_content_token_count: int | None = None
    tool_use_prompt_token_count: int | None = None
    candidates_token_count: int | None = None
    thoughts_token_count: int | None = None
    service_tier: str | int | None = None
    traffic_type: str | int | None = None


class _Feedback(Struct, rename="camel", gc=False):
    block_reason: str | int | None = None


class _Chunk(Struct, rename="camel", gc=False):
    candidates: list[_Candidate] | None = None
    usage_metadata: _Counts | None = None
    prompt_feedback: _Feedback | None = None
    model_version: str | None = None
    response_id: str | None = None
    error: Any = None


def _chunks(body: bytes, shape: type[T]) -> tuple[list[T], bool]:
    """Parse one object, a JSON array or events into chunks, and say whether it was a stream."""
    if is_json(body):
        if body.lstrip()[:1] == b"[":
            return parse_as(body, list[shape]), True  # type: ignore[valid-type]
        return [parse_as(body, shape)], False
    chunks = events(body, shape)
    # After a stream has begun, an error can follow as bare JSON, outside any event.
    if (start := body.rfind(b"\n{")) >= 0 and body.rstrip().endswith(b"}"):
        chunks.append(parse_as(body[start:], shape))
    return chunks, True


def decode(body: bytes) -> Reply:
    chunks, streamed = _chunks(body, _Chunk)
    if not streamed and chunks[0] == _Chunk():
        raise DecodeError("the reply has no candidates")
    pieces: list[Piece] = []
    reply_id = model = counts = error = reason = blocked = logprobs = None
    searches = 0
    for chunk in chunks:
        reply_id = reply_id or chunk.response_id
        model = chunk.model_version or model
        error = chunk.error or error
        blocked = (chunk.prompt_feedback and chunk.prompt_feedback.block_reason) or blocked
        if chunk.usage_metadata and chunk.usage_metadata.prompt_token_count is not None:
            counts = chunk.usage_metadata
        for candidate in chunk.candidates or ():
            if not candidate.index:
                pieces += (candidate.content and candidate.content.parts) or ()
                reason = _reason(candidate) or reason
                logprobs = logprobs or candidate.logprobs_result
                if grounding := candidate.grounding_metadata:
                    searches = len(grounding.web_search_queries or ()) or searches
    builder = RequestBuilder()
    parts = joined([read_piece(piece, builder) for piece in _with_whole_calls(pieces)])
    finish: Finish
    if reason == "MISSING_THOUGHT_SIGNATURE":
        error = {"code": 400, "message": "a tool call in the history has no thought signature"}
    if reason == "PUP_LIMITED_DISABLED":
        error = {"code": 401, "message": "Google has limited or disabled the account"}
    if blocked:
        finish = "content_filter"
    elif reason in _STOPS or not (reason or streamed):
        finish = stop_or_calls(parts)
    else:
        finish = _FINISHES.get(reason, "content_filter") if reason else "cut"
    return Reply(
        parts=parts,
        finish="error" if error else finish,
        raw_finish=reason or (str(blocked) if blocked else None),
        id=reply_id,
        model=model,
        usage=_usage(counts, searches) if counts else None,
        error=read_error(error) if error else None,
        has_logprobs=bool(logprobs),
    )


def history_items(body: bytes, reply: Reply) -> list[Json]:
    """Write a reply as a history item. Parts are not merged, as each may have its own signature."""
    candidates = (c for chunk in _chunks(body, dict)[0] for c in objects(chunk.get("candidates")))
    contents = (candidate.get("content") for candidate in candidates if not candidate.get("index"))
    whole_calls = iter(reply.tool_calls)
    parts = []
    for part in (part for content in contents for part in objects(value_at(content, ["parts"]))):
        call = part.get("functionCall")
        if not isinstance(call, dict):
            if any(part.values()):
                parts.append(part)
        elif call.get("name") and (whole := next(whole_calls, None)):
            # Vertex AI can stream the arguments, in later parts that have no name.
            named = {key: call[key] for key in ("id", "name") if key in call}
            parts.append({**part, "functionCall": {**named, "args": arguments_of(whole)}})
    return [{"role": "model", "parts": parts}]


def _reason(candidate: _Candidate) -> str | None:
    """Name the finish reason. Older SDKs get a number, whose meaning above 4 varies by API."""
    given = candidate.finish_reason
    if not isinstance(given, int):
        return given
    if "malformed function call" in (candidate.finish_message or "").lower():
        return "MALFORMED_FUNCTION_CALL"
    return {0: None, 1: "STOP", 2: "MAX_TOKENS", 3: "SAFETY", 4: "RECITATION"}.get(given, "OTHER")


def _usage(counts: _Counts, searches: int) -> Usage:
    tokens = google.tokens_of(
        prompt=counts.prompt_token_count or 0,
        cached=counts.cached_content_token_count or 0,
        tool_prompt=counts.tool_use_prompt_token_count or 0,
        answer=counts.candidates_token_count or 0,
        thoughts=counts.thoughts_token_count or 0,
    )
    # Vertex AI writes the tier as ON_DEMAND_PRIORITY or ON_DEMAND_FLEX.
    named = counts.service_tier if isinstance(counts.service_tier, str) else None
    tier = named or str(counts.traffic_type).partition("ON_DEMAND_")[2]
    return Usage(tokens, service_tier=tier.lower() or None, web_searches=searches)


def _with_whole_calls(pieces: Sequence[Piece]) -> list[Piece]:
    """Merge into each tool call the arguments that Vertex AI streams in later, nameless parts."""
    whole: list[Piece] = []
    fragments: list[tuple[Json, list[PartialArgument]]] = []
    for piece in pieces:
        call = piece.function_call
        if call is None or call.name:
            whole.append(piece)
        if call and call.name:
            call.args = call.args or {}
            fragments.append((call.args, []))
        if call and fragments:
            fragments[-1][1].extend(call.partial_args or ())
    for arguments, partials in fragments:
        values: dict[str, list[Any]] = {}
        for partial in partials:
            given = (partial.string_value, partial.number_value, partial.bool_value)
            values.setdefault(partial.json_path, []).extend(v for v in given if v is not None)
        for path, found in values.items():
            is_text = found and all(isinstance(value, str) for value in found)
            _put(arguments, path, "".join(found) if is_text else next(iter(found), None))
    return whole


def _put(holder: Any, json_path: str, value: object) -> None:
    """Set a value at a path such as `$.items[0].name`, making the lists and objects on the way."""
    found = re.findall(r"\[(\d{1,9})\]|\.([^.\[]+)|\['([^']*)'\]", json_path)[:MAX_DEPTH]
    steps = [int(index) if index else name or quoted for index, name, quoted in found]
    for at, step in enumerate(steps, 1):
        fresh = value if at == len(steps) else [] if isinstance(steps[at], int) else {}
        if isinstance(holder, list) and isinstance(step, int):
            if step >= len(holder):
                holder.append(fresh)
            holder = holder[min(step, len(holder) - 1)]
        elif isinstance(holder, dict):
            holder = holder.setdefault(str(step), fresh)
