"""LangSmith's runs, as its SDK, its API and its exports write them."""

from collections.abc import Iterator

from relevo.importers.calls import (
    Json,
    LeftOut,
    LoggedCall,
    Origin,
    Reason,
    embedded,
    first,
    timestamp,
)


def matches(entry: Json) -> bool:
    return "run_type" in entry and ("inputs" in entry or "start_time" in entry)


def with_descendants(run: Json) -> list[Json]:
    """List a run after all the runs inside it."""
    children = run.get("child_runs") or ()
    inside = [each for child in children for each in with_descendants(child)]
    return [*inside, {**run, "child_runs": None}]


def require_tools_logged(name: str | None) -> None:
    """Leave out a turn of the Claude Agent SDK, which shows no tracer its tools or its prompt."""
    if name == "claude.assistant.turn":
        raise LeftOut(Reason.TOOLS_LOST)


def read(run: Json) -> Iterator[LoggedCall]:
    if run["run_type"] != "llm":
        raise LeftOut(Reason.NOT_A_CALL)
    require_tools_logged(run.get("name"))
    if run.get("error"):
        raise LeftOut(Reason.FAILED)
    extra = embedded(run.get("extra")) or {}
    metadata = extra.get("metadata") or run.get("metadata") or {}
    invocation = (metadata.get("ls_invocation_params") or {}) | (
        extra.get("invocation_params") or {}
    )
    standard = {name: metadata.get(f"ls_{name}") for name in ("temperature", "max_tokens", "stop")}
    output = embedded(run.get("outputs"))
    usage = metadata.get("usage_metadata") or {
        name: count for name, count in run.items() if name.endswith(("_tokens", "_token_details"))
    }
    if isinstance(output, dict):
        usage = output.get("usage_metadata") or usage
        # A traced function's result is put under one key, unless it is a mapping.
        match [name for name in output if name != "usage_metadata"]:
            case ["output" | "outputs" as name]:
                output = output[name]
    conversation = first(metadata, "thread_id", "session_id", "conversation_id")
    yield LoggedCall(
        inputs=[run.get("inputs")],
        outputs=[output],
        model=metadata.get("ls_model_name") or first(invocation, "model", "model_name"),
        parameters=standard | invocation,
        usage=usage,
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
