"""Interactions replies."""

from collections.abc import Sequence
from typing import Any

from msgspec import Struct

from relevo_proxy.dialects import google
from relevo_proxy.dialects.bodies import (
    Json,
    check_depth,
    events,
    is_json,
    parse_as,
    parse_object,
    shaped,
)
from relevo_proxy.dialects.failures import read_error
from relevo_proxy.dialects.interactions.request import CONTENT_TYPES, Step, read_step
from relevo_proxy.dialects.neutral import DecodeError, Finish, Reply, Usage
from relevo_proxy.dialects.parts import RequestBuilder, joined, objects, stop_or_calls

_FINISHES: dict[str | None, Finish] = {
    "incomplete": "length",
    "budget_exceeded": "length",
    "requires_continuation": "length",
    "failed": "error",
    "cancelled": "cut",
    "queued": "cut",
    "in_progress": "cut",
}
_INPUTS = ("user_input", "system_input", "function_result")


class _Grounding(Struct, gc=False):
    type: str | None = None
    count: int | None = None


class _Counts(Struct, gc=False):
    total_input_tokens: int | None = None
    total_cached_tokens: int | None = None
    total_tool_use_tokens: int | None = None
    total_output_tokens: int | None = None
    total_thought_tokens: int | None = None
    grounding_tool_count: list[_Grounding] | None = None


class _Interaction(Struct, gc=False):
    id: str | None = None
    model: str | None = None
    status: str | None = None
    steps: list[Json] | None = None
    usage: _Counts | None = None
    service_tier: str | None = None
    errors: list[Any] | None = None
    error: Any = None


class _Metadata(Struct, gc=False):
    total_usage: _Counts | None = None


class _Event(Struct, gc=False):
    interaction: _Interaction | None = None
    index: int = 0
    step: Json | None = None
    delta: Json | None = None
    status: str | None = None
    usage: _Counts | None = None
    metadata: _Metadata | None = None
    error: Any = None


def _interaction(body: bytes) -> _Interaction:
    if not is_json(body):
        return _assemble(events(body, _Event))
    interaction = parse_as(body, _Interaction)
    if not interaction.status and not interaction.error:
        raise DecodeError("the reply has no status")
    return interaction


def history_items(body: bytes, reply: Reply | None = None) -> list[Json]:
    """Return the steps that the model added, which are also valid as input."""
    steps = _outputs(_interaction(body))
    for step in steps:
        if isinstance(step.get("arguments"), str):
            step["arguments"] = parse_object(step["arguments"].encode())
    check_depth(steps)
    return steps


def _outputs(interaction: _Interaction) -> list[Json]:
    """Return the steps after the last input, since a stored interaction also lists its input."""
    steps = interaction.steps or []
    start = max((at for at, s in enumerate(steps, 1) if s.get("type") in _INPUTS), default=0)
    return steps[start:]


def _assemble(stream: Sequence[_Event]) -> _Interaction:
    whole = _Interaction(status="in_progress")
    steps: dict[int, tuple[Json, list[Json]]] = {}
    for event in stream:
        if event.step is not None:
            steps[event.index] = (event.step, [])
        elif event.delta is not None:
            steps.setdefault(event.index, ({"type": "model_output"}, []))[1].append(event.delta)
        elif event.interaction:
            for field in event.interaction.__struct_fields__:
                setattr(whole, field, getattr(event.interaction, field) or getattr(whole, field))
        whole.status = event.status or whole.status
        whole.usage = event.usage or (event.metadata and event.metadata.total_usage) or whole.usage
        whole.error = event.error or whole.error
    whole.steps = whole.steps or [_with_deltas(step, deltas) for step, deltas in steps.values()]
    return whole


def _with_deltas(step: Json, deltas: list[Json]) -> Json:
    def pieces(kind: str, field: str) -> list[Any]:
        return [d[field] for d in deltas if d.get("type") == kind and d.get(field)]

    if arguments := shaped(pieces("arguments_delta", "arguments"), list[str]):
        step["arguments"] = "".join(arguments)
    if summary := pieces("thought_summary", "content"):
        step["summary"] = [*objects(step.get("summary")), *summary]
    if signature := shaped(pieces("thought_signature", "signature"), list[str]):
        step["signature"] = "".join(signature)
    text = "".join(shaped(pieces("text", "text"), list[str]))
    added = [{"type": "text", "text": text}] if text else []
    if added := added + [delta for delta in deltas if delta.get("type") in CONTENT_TYPES[1:]]:
        step["content"] = [*objects(step.get("content")), *added]
    return step


def decode(body: bytes) -> Reply:
    interaction = _interaction(body)
    builder = RequestBuilder()
    steps = shaped(_outputs(interaction), list[Step])
    parts = joined([part for step in steps for part in read_step(step, builder)[1]])
    finish = _FINISHES.get(interaction.status) or stop_or_calls(parts)
    failure = interaction.error or (finish == "error" and (interaction.errors or [{}]))
    return Reply(
        parts=parts,
        finish="error" if failure else finish,
        raw_finish=interaction.status,
        id=interaction.id,
        model=interaction.model,
        usage=_usage(interaction.usage, interaction.service_tier),
        error=read_error(failure) if failure else None,
    )


def _usage(counts: _Counts | None, tier: str | None) -> Usage | None:
    if counts is None or counts.total_input_tokens is None:
        return None
    tokens = google.tokens_of(
        prompt=counts.total_input_tokens,
        cached=counts.total_cached_tokens or 0,
        tool_prompt=counts.total_tool_use_tokens or 0,
        answer=counts.total_output_tokens or 0,
        thoughts=counts.total_thought_tokens or 0,
    )
    tools = counts.grounding_tool_count or ()
    searches = sum(tool.count or 0 for tool in tools if tool.type == "google_search")
    return Usage(tokens, service_tier=tier, web_searches=searches)
