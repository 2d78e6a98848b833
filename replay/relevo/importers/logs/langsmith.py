"""LangSmith's runs, as its SDK, its API and its exports write them."""

from collections.abc import Iterator, Set
from typing import Generic, TypeVar

from relevo.importers.calls import (
    Json,
    LeftOut,
    LoggedCall,
    Origin,
    Reason,
    fields_of,
    first,
    items_of,
    timestamp,
)
from relevo.importers.calls.values import parsed

Place = TypeVar("Place")


def matches(names: Set[str]) -> bool:
    is_update = {"id", "endtime", "outputs"} <= names or {"dottedorder", "endtime"} <= names
    return is_update or ("runtype" in names and not names.isdisjoint(("inputs", "starttime")))


class Halves(Generic[Place]):
    """Joins the two entries in which the SDK uploads a run: its start, and later its update."""

    def __init__(self) -> None:
        self.waiting: dict[str, tuple[Place, Json]] = {}

    def joined(self, place: Place, run: Json) -> Json | None:
        """Return a run once it is whole, or None while it waits for its other half."""
        # A run's `dotted_order` ends in its id, which JavaScript's updates do not repeat.
        run_id = str(run.get("id") or str(run.get("dotted_order", "")).rpartition("Z")[2])
        if not run_id:
            return run
        _, other = self.waiting.pop(run_id, (place, {}))
        run = _merged(*((run, other) if "end_time" in other else (other, run))) if other else run
        has_ended = run.get("end_time") or run.get("outputs") or run.get("error")
        if has_ended and run.get("inputs") is not None and first(run, "run_type", "runType"):
            return run
        self.waiting[run_id] = place, run
        return None


def _merged(start: Json, update: Json) -> Json:
    merged = start | {name: value for name, value in update.items() if value not in (None, {})}
    for name in ("extra", "metadata"):
        if isinstance(start.get(name), dict) and isinstance(update.get(name), dict):
            merged[name] = _merged(start[name], update[name])
    return merged


def require_tools_logged(name: str | None) -> None:
    """Leave out a call of the Claude Agent SDK, whose tools and system prompt are never logged."""
    if name == "claude.assistant.turn":
        raise LeftOut(Reason.TOOLS_LOST)


def _repair_tool_names(joined_stream: Json, tools: object) -> None:
    """Undo the SDK's joining of a tool's name that a provider repeats in each chunk of a stream."""
    defined = {fields_of(fields_of(tool).get("function")).get("name") for tool in items_of(tools)}
    for choice in joined_stream.get("choices") or ():
        for call in fields_of(choice.get("message")).get("toolcalls", ()):
            name = fields_of(call.get("function")).get("name", "")
            # These are the names that give this one if they are written once or several times.
            units = {
                name[:n] for n in range(1, len(name) + 1) if name[:n] * (len(name) // n) == name
            }
            if len(units) > 1:
                if len(units & defined) != 1:
                    raise LeftOut(Reason.TOOL_NAME)
                (call["function"]["name"],) = units & defined


def read(run: Json) -> Iterator[LoggedCall]:
    if str(first(run, "run_type", "runType")).lower() not in ("llm", "chat_model"):
        raise LeftOut(Reason.NOT_A_CALL)
    require_tools_logged(run.get("name"))
    if run.get("error") or run.get("status") == "error":
        raise LeftOut(Reason.FAILED)
    extra = parsed(run.get("extra")) or {}
    metadata = extra.get("metadata") or run.get("metadata") or {}
    invocation = (metadata.get("ls_invocation_params") or {}) | (
        extra.get("invocation_params") or {}
    )
    standard = {name: metadata.get(f"ls_{name}") for name in ("temperature", "max_tokens", "stop")}
    output = parsed(run.get("outputs"))
    usage = metadata.get("usage_metadata") or run.get("token_usage")
    usage = usage or {
        name: count for name, count in run.items() if name.endswith(("_tokens", "_token_details"))
    }
    if isinstance(output, dict):
        usage = output.get("usage_metadata") or usage
        # A traced function's result is put under one key, unless it is a mapping.
        match [name for name in output if name != "usage_metadata"]:
            case ["output" | "outputs" as name]:
                output = output[name]
    if isinstance(output, dict) and output.get("object") == "chat.completion.chunk":
        _repair_tool_names(output, fields_of(run.get("inputs")).get("tools"))
    conversation = first(metadata, "thread_id", "session_id", "conversation_id")
    yield LoggedCall(
        inputs=[run.get("inputs")],
        outputs=[output],
        model=metadata.get("ls_model_name") or first(invocation, "model", "model_name"),
        parameters=standard | invocation,
        usage=usage,
        has_all_settings=bool(invocation),
        origin=Origin(
            start=timestamp(run.get("start_time")),
            end=timestamp(run.get("end_time")),
            provider=metadata.get("ls_provider"),
            conversation=str(conversation) if conversation else None,
            trace=run.get("trace_id"),
            span=run.get("id"),
            parent_span=run.get("parent_run_id"),
        ),
    )
