"""Spans and log records, as OTLP, the SDKs and the tracing backends write them in JSON."""

import base64
from collections.abc import Iterator, Set
from typing import Any

from msgspec.structs import replace

from relevo.importers.calls import (
    Json,
    LeftOut,
    LoggedCall,
    Note,
    Origin,
    Reason,
    fields_of,
    first,
    items_of,
    plain,
    timestamp,
)
from relevo.importers.calls.values import parsed
from relevo.importers.logs import langfuse
from relevo.importers.logs.attributes import Attributes, read_call, read_note
from relevo.importers.logs.bodies import with_request_body
from relevo.importers.logs.records import read_record

_IDS = frozenset({"spanid", "context", "spancontext", "traceid", "parentspanid"})
_STARTS = ("starttimeunixnano", "starttime", "timestamp")
_ATTRIBUTES = ("attributes", "spanattributes", "tags")
_OPENINFERENCE_KINDS = ("LLM", "CHAIN", "AGENT", "TOOL", "EMBEDDING")
_CONVENTIONS = frozenset({"genai", "openinference"})


def matches(names: Set[str]) -> bool:
    # An object with `name` and `attributes` is a span. If it also has a `version`, it is an OTLP
    # instrumentation scope instead.
    if names & _CONVENTIONS or names & {"name", "attributes", "version"} == {"name", "attributes"}:
        return True
    has_time = bool(names & {*_STARTS, "timeunixnano"})
    has_span_id = bool(names & {"spanid", "context", "spancontext"})
    return bool(names & _IDS) and has_time + has_span_id + bool(names & {*_ATTRIBUTES}) > 1


def read(entry: Json) -> Iterator[LoggedCall | Note]:
    # A table has a column for every attribute of any span, and leaves the others empty.
    if "" in entry.values():
        entry = {name: value for name, value in entry.items() if value != ""}
    span = fields_of(entry)
    origin = _origin(span)
    events = _events(span)
    given = _untyped_pairs(first(span, *_ATTRIBUTES))
    # Some backends write the attributes among the span's own fields.
    given = given or {key: _untyped(value) for key, value in entry.items() if key != "events"}
    for event in events:
        if not str(event["event.name"]).endswith((".message", ".choice")):
            given = event | given
    if (kind := span.get("spankind")) and str(kind).upper() in _OPENINFERENCE_KINDS:
        given = {"openinference.span.kind": kind} | given
    attributes = Attributes(given)
    if "body" in span and not origin.start:
        written = timestamp(int(span.get("timeunixnano", 0)) or span.get("observedtimeunixnano"))
        yield read_record(
            _event(span), parsed(_untyped(span["body"])), replace(origin, start=written)
        )
    elif attributes.is_call:
        code = first(fields_of(span.get("status")) or span, "code", "statuscode", "status")
        if code == 2 or "error" in str(code or attributes.facts.get("status")).lower():
            raise LeftOut(Reason.FAILED)
        call = read_call(attributes, origin, events, bool(span.get("droppedattributescount")))
        yield with_request_body(call, attributes)
    elif attributes.get("langfuse.observation.type") == "generation":
        yield with_request_body(langfuse.read_span(attributes, origin), attributes)
    else:
        yield read_note(attributes, origin)


def _origin(span: Json) -> Origin:
    ids = fields_of(context) | span if (context := first(span, "context", "spancontext")) else span
    parent = first(span, "parentspanid", "parentid", "parent", "parentspancontext", "references")
    if parent and not isinstance(parent, str | int):
        parent = next((fields_of(each).get("spanid") for each in items_of(parent)), None)
    start, end = first(span, *_STARTS), first(span, "endtimeunixnano", "endtime")
    if not end and isinstance(start, int) and isinstance(span.get("duration"), int):
        end = start + span["duration"]
    trace, own = ids.get("traceid"), first(ids, "spanid", "id")
    return Origin(
        start=timestamp(start),
        end=timestamp(end),
        trace=str(trace) if trace else None,
        span=str(own) if own else None,
        parent_span=str(parent) if parent else None,
        span_name=span.get("name"),
    )


def _events(span: Json) -> list[Json]:
    if not (listed := first(span, "events", "logs")) and "eventsname" not in span:
        return []
    # ClickHouse has a column for each field of the events.
    columns = fields_of(listed) or {
        "name": span.get("eventsname"),
        "attributes": span.get("eventsattributes"),
    }
    if isinstance(names := parsed(columns.get("name")), list):
        rows = zip(names, items_of(columns.get("attributes")), strict=False)
        listed = [{"name": name, "attributes": attributes} for name, attributes in rows]
    return [_event(fields_of(event)) for event in items_of(listed)]


def _event(event: Json) -> Json:
    attributes = _untyped_pairs(first(event, "attributes", "fields"))
    return {"event.name": first(event, "name", "eventname") or attributes.get("event")} | attributes


def _untyped_pairs(given: Any) -> Json:
    """Read attributes from an object, or from a list of `{"key": ..., "value": ...}` pairs."""
    if not isinstance(given, list) and isinstance(given := parsed(given), dict):
        return {key: _untyped(value) for key, value in given.items()}
    return {
        pair["key"]: _untyped(pair["value"])
        for pair in (given if isinstance(given, list) else ())
        if isinstance(pair, dict) and "value" in pair and isinstance(pair.get("key"), str)
    }


def _untyped(value: Any) -> Any:
    """Unwrap one of OTLP's values, such as `{"intValue": "7"}`."""
    if not isinstance(value, dict) or len(value) != 1:
        return value
    if (text := value.get("stringValue")) is not None:
        return text
    ((kind, inner),) = value.items()
    match plain(kind) if inner is not None else None:
        case "stringvalue" | "doublevalue" | "boolvalue":
            return inner
        case "intvalue":
            return int(inner)
        case "arrayvalue":
            return _untyped(inner) or []
        case "values" if isinstance(inner, list):
            return list(map(_untyped, inner))
        case "kvlistvalue":
            return _untyped_pairs(inner.get("values"))
        case "bytesvalue":
            return base64.b64decode(inner).decode(errors="replace")
    return value
