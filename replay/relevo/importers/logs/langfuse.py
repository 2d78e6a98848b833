"""Langfuse's observations: from its API, its page, its blob storage, or its SDK's spans."""

from collections.abc import Iterator
from typing import Any

from msgspec.structs import replace

from relevo.importers.calls import (
    Json,
    LeftOut,
    LoggedCall,
    Origin,
    Reason,
    any_spelling,
    embedded,
    first,
    timestamp,
)
from relevo.importers.logs.attributes import flattened, is_model_call, read_attributes, under
from relevo.importers.logs.langsmith import require_tools_logged

_SPAN_PREFIX = "langfuse.observation"
# The parts of a request that Langfuse's integrations keep in the metadata.
_IN_METADATA = ("response_format", "tools")


def matches(entry: Json) -> bool:
    return {"type", "traceid", "starttime"} <= any_spelling(entry).keys()


def observations_of(entry: Json) -> list[Json]:
    """Return the observations of a whole trace, each with the trace's session."""
    listed = entry.get("observations")
    if not isinstance(listed, list):
        return []
    trace = entry["trace"] if isinstance(entry.get("trace"), dict) else entry
    inherited = {"sessionId": trace.get("sessionId"), "traceId": trace.get("id")}
    return [inherited | each for each in listed if isinstance(each, dict)]


def is_own_span(attributes: Json) -> bool:
    return f"{_SPAN_PREFIX}.type" in attributes


def read_span(attributes: Json, origin: Origin) -> LoggedCall:
    """Read a span of Langfuse's SDK, whose attributes are an observation's fields."""
    own = under(attributes, _SPAN_PREFIX)
    # The SDK writes each value of the metadata as JSON, so a text is in quotes.
    metadata = {key: str(value).strip('"') for key, value in under(own, "metadata").items()}
    fields = any_spelling({key.replace(".", ""): value for key, value in own.items()})
    fields["metadata"] = _mapping(own.get("metadata")) | metadata
    return _read(fields, replace(origin, conversation=attributes.get("session.id")))


def read(entry: Json) -> Iterator[LoggedCall]:
    fields = any_spelling(entry)
    origin = Origin(
        start=timestamp(fields["starttime"]),
        end=timestamp(fields.get("endtime")),
        conversation=fields.get("sessionid") or None,
        trace=fields.get("traceid"),
        span=fields.get("id"),
        parent_span=fields.get("parentobservationid"),
    )
    yield _read(fields, origin)


def _read(fields: Json, origin: Origin) -> LoggedCall:
    if fields["type"].strip().lower() != "generation":
        raise LeftOut(Reason.NOT_A_CALL)
    require_tools_logged(fields.get("name"))
    if fields.get("level") == "ERROR":
        raise LeftOut(Reason.FAILED)
    metadata = _mapping(fields.get("metadata"))
    # An observation that came from another instrumentation keeps that span's attributes.
    attributes = flattened(_mapping(metadata.get("attributes")))
    attributes |= flattened(under(metadata, "attributes"))
    if "ai.operationId" in attributes and not is_model_call(attributes):
        raise LeftOut(Reason.DUPLICATE)
    span = read_attributes(attributes, replace(origin, provider=metadata.get("ls_provider")))

    parameters = dict(_mapping(fields.get("modelparameters")))
    if attributes and parameters.get("system") == attributes.get("gen_ai.system"):
        parameters.pop("system", None)  # Here it names the provider, and is no system prompt.
    parameters |= {name: metadata[name] for name in _IN_METADATA if name in metadata}
    # Langfuse also lists the tools that it found, each under its name.
    listed = _mapping(fields.get("tooldefinitions")).items()
    parameters.setdefault("tools", [{"name": name, **_mapping(tool)} for name, tool in listed])
    usage = _mapping(fields.get("usagedetails")) or _mapping(fields.get("usage"))
    given = embedded(fields.get("input"))
    is_plain_text = isinstance(given, str)
    return replace(
        span,
        inputs=[*span.inputs, given] if is_plain_text else [given, *span.inputs],
        outputs=[fields.get("output"), *span.outputs],
        model=span.model or first(fields, "providedmodelname", "model", "modelname") or None,
        parameters=parameters | {key: value for key, value in span.parameters.items() if value},
        usage=span.usage or usage,
        # Langfuse's own kinds of usage do not overlap. A provider's, passed through, may.
        usage_is_disjoint=not span.usage
        and bool(usage.keys() & {"input", "cache_read_input_tokens"}),
        finish=span.finish or first(metadata, "finish_reason", "status"),
    )


def _mapping(value: Any) -> Json:
    parsed = embedded(value)
    return parsed if isinstance(parsed, dict) else {}
