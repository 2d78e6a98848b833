"""Chat Completions replies. A plain reply is read as a stream of one chunk."""

from collections.abc import Sequence
from typing import Any

from msgspec import Struct

from relevo_proxy.dialects.bodies import Json, events, is_json, parse_as, parse_object, to_json
from relevo_proxy.dialects.body_editor import value_at
from relevo_proxy.dialects.chat import request
from relevo_proxy.dialects.chat.request import Call, Turn
from relevo_proxy.dialects.failures import failed
from relevo_proxy.dialects.neutral import (
    DecodeError,
    Finish,
    Media,
    Part,
    Reasoning,
    Reply,
    Text,
    ToolCall,
)
from relevo_proxy.dialects.openai import Counts, read_usage
from relevo_proxy.dialects.parts import RequestBuilder, numbered_id, objects, stop_or_calls

_FINISHES: dict[str | None, Finish] = {
    "length": "length",
    "model_length": "length",  # Mistral
    "max_tokens": "length",
    "refusal": "refusal",  # Anthropic's compatible endpoint
    "content_filter": "content_filter",
    "function_call_filter": "error",  # Gemini's compatible endpoint
    "sensitive": "content_filter",  # Z.ai
    "insufficient_system_resource": "cut",  # DeepSeek
}
# The fields of a block of reasoning that a stream sends in pieces.
_STREAMED_FIELDS = ("text", "summary", "thinking", "signature", "data")


class _Choice(Struct, gc=False):
    index: int | None = None
    delta: Turn | None = None
    message: Turn | None = None
    finish_reason: str | None = None
    logprobs: Any = None
    error: Any = None
    usage: Counts | None = None  # Moonshot


class _Groq(Struct, gc=False):
    usage: Counts | None = None


class _Chunk(Struct, gc=False):
    id: str | None = None
    model: str | None = None
    choices: list[_Choice] | None = None
    usage: Counts | None = None
    x_groq: _Groq | None = None
    service_tier: str | None = None
    error: Any = None


def decode(body: bytes) -> Reply:
    if not is_json(body):
        return _merge(events(body, _Chunk), ended=body[-32:].rstrip().endswith(b"[DONE]"))
    chunk = parse_as(body, _Chunk)
    if not chunk.choices and not chunk.error:
        raise DecodeError("the reply has no choices")
    for choice in chunk.choices or ():
        choice.delta = choice.message  # Perplexity also sends an empty `delta`; ignore it.
        # Each call of a plain reply is whole. Separate indexes keep them from being merged.
        for index, call in enumerate((choice.message and choice.message.tool_calls) or ()):
            call.index = index
    return _merge([chunk], ended=True)


def _merge(chunks: Sequence[_Chunk], ended: bool) -> Reply:
    turns = []
    reply_id = model = tier = counts = error = reason = logprobs = None
    for chunk in chunks:
        reply_id = reply_id or chunk.id
        model = chunk.model or model
        tier = chunk.service_tier or tier
        counts = chunk.usage or (chunk.x_groq and chunk.x_groq.usage) or counts
        error = chunk.error or error
        for choice in chunk.choices or ():
            if not choice.index:
                # Prefer the delta: Perplexity's chunks also hold the whole message so far.
                if turn := choice.delta or choice.message:
                    turns.append(turn)
                reason = choice.finish_reason or reason
                error = choice.error or error
                counts = counts or choice.usage
                if choice.logprobs and not logprobs:
                    logprobs = value_at(choice.logprobs, ["content"])
    parts, refused = _parts(turns)
    # Gemini adds its own reason, as in `content_filter: RECITATION`.
    named = _FINISHES.get(reason and reason.partition(":")[0].lower())
    finish = named or ("refusal" if refused else stop_or_calls(parts))
    if error or reason == "error":
        end = failed(error or "the provider stopped the answer with an error")
        finish, reason, error = end.finish, end.raw_finish or reason, end.error
    elif not (reason or ended):
        finish = "cut"
    return Reply(
        parts=parts,
        finish=finish,
        raw_finish=reason,
        id=reply_id or None,
        model=model,
        usage=read_usage(counts, tier),
        error=error,
        has_logprobs=bool(logprobs),
    )


def _parts(turns: Sequence[Turn]) -> tuple[tuple[Part, ...], bool]:
    """Return the reply's parts, and whether the model refused."""
    texts: list[str] = []
    thoughts: list[str] = []
    calls: list[Call] = []
    refused = spoke = drew = False
    for turn in turns:
        if isinstance(turn.content, str):
            texts.append(turn.content)
        elif turn.content:
            for part in request.read_content(turn.content, RequestBuilder()):
                if isinstance(part, (Text, Reasoning)):
                    (texts if isinstance(part, Text) else thoughts).append(part.text)
        if (thought := turn.reasoning_content or turn.reasoning) and isinstance(thought, str):
            thoughts.append(thought)
        if turn.refusal:
            texts.append(turn.refusal)
            refused = True
        if turn.audio:
            texts.append(str(turn.audio.get("transcript") or ""))
            spoke = True
        if turn.images:
            drew = True
        if turn.tool_calls or turn.function_call:
            calls += request.calls_in(turn)
    parts: list[Part] = []
    if reasoning := "".join(thoughts):
        parts.append(Reasoning(reasoning))
    if text := "".join(texts):
        parts.append(Text(text))
    if spoke:
        parts.append(Media("audio"))
    if drew:
        parts.append(Media("image"))
    if calls:
        parts += _tool_calls(calls)
    return tuple(parts), refused


class _OpenCall(Struct, gc=False):
    """A tool call whose fragments are still arriving."""

    id: str | None = None
    name: str = ""
    is_custom: bool = False
    pieces: list[str] = []

    @property
    def arguments(self) -> str:
        text = "".join(self.pieces)
        # A custom tool takes free text. Several hosts send nothing for a tool with no arguments.
        return to_json({"input": text}) if self.is_custom else text or "{}"

    def ends_before(self, next_id: str | None, arguments: str) -> bool:
        """Tell whether a fragment with this id and these arguments starts another call."""
        if next_id and self.id:
            return next_id != self.id
        return bool(self.pieces) and self.pieces[-1].endswith("}") and arguments.startswith("{")


def _tool_calls(fragments: Sequence[Call]) -> list[ToolCall]:
    """Merge streamed fragments into tool calls, by their index.

    Some hosts give every call the same index, or none. So a name that comes with a new id, or after
    complete arguments, starts another call.
    """
    calls: list[_OpenCall] = []
    open_at: dict[int | None, _OpenCall] = {}
    for fragment in fragments:
        name, arguments = request.name_and_arguments(fragment)
        if custom := (None if fragment.function else fragment.custom):
            arguments = custom.input or ""
        if not (name or arguments or fragment.id):
            continue  # Snowflake sends an empty call beside every answer.
        call = open_at.get(fragment.index)
        if call is None or (name and call.name and call.ends_before(fragment.id, arguments)):
            call = open_at[fragment.index] = _OpenCall(is_custom=bool(custom))
            calls.append(call)
        call.id, call.name = call.id or fragment.id, call.name or name
        if arguments:
            call.pieces.append(arguments)
    return [
        ToolCall(call.id or numbered_id(index), call.name, call.arguments)
        for index, call in enumerate(calls)
    ]


def history_items(body: bytes, reply: Reply) -> list[Json]:
    """Write a reply as an assistant message, keeping each host's reasoning and signatures."""
    calls = list(map(request.write_call, reply.tool_calls))
    message: Json = {"role": "assistant", "content": reply.text or None, "tool_calls": calls}
    by_id = {call["id"]: call for call in calls}
    current = calls[0] if calls else {}
    for piece in _raw_turns(body):
        if (thought := piece.get("reasoning_content")) is not None:
            message["reasoning_content"] = message.get("reasoning_content", "") + thought
        for field in ("reasoning_details", "thinking_blocks"):
            if blocks := objects(piece.get(field)):
                _add_blocks(message.setdefault(field, []), blocks)
        if piece.get("extra_content"):
            message["extra_content"] = piece["extra_content"]
        for call in objects(piece.get("tool_calls")):
            current = by_id.get(call.get("id"), current)
            if call.get("extra_content"):
                current["extra_content"] = call["extra_content"]
            if call.get("custom") and not call.get("function") and "function" in current:
                function = current.pop("function")
                custom = {"name": function["name"], **parse_object(function["arguments"].encode())}
                current.update(type="custom", custom=custom)
    return [message]


def _raw_turns(body: bytes) -> list[Json]:
    """Return the first choice's message, or its deltas, with the fields that `Turn` leaves out."""
    streamed = not is_json(body)
    chunks = events(body, dict) if streamed else [parse_as(body, dict)]
    choices = [c for chunk in chunks for c in objects(chunk.get("choices")) if not c.get("index")]
    return objects([(streamed and c.get("delta")) or c.get("message") for c in choices])


def _add_blocks(blocks: list[Json], new: list[Json]) -> None:
    """Append streamed reasoning blocks, merging the pieces of one block as they come."""
    for block in new:
        last = blocks[-1] if blocks else None
        closed = last is None or last.get("signature") or last.get("data")
        if last is None or closed or any(last.get(k) != block.get(k) for k in ("type", "index")):
            blocks.append(dict(block))
            continue
        for field in _STREAMED_FIELDS:
            if isinstance(block.get(field), str):
                last[field] = str(last.get(field) or "") + block[field]
