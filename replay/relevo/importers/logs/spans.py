"""Spans as files hold them: OTLP JSON, the Python SDK's JSON, and Phoenix's and Jaeger's."""

import base64
from collections.abc import Iterator
from typing import Any

from relevo.importers.calls import (
    Json,
    LeftOut,
    LoggedCall,
    Origin,
    Reason,
    any_spelling,
    embedded,
    first,
    is_block,
    timestamp,
)
from relevo.importers.logs import langfuse
from relevo.importers.logs.attributes import flattened, is_model_call, read_attributes, under
from relevo_proxy.dialects.parts import objects

_ERROR_CODES = (2, "STATUS_CODE_ERROR", "ERROR")


def matches(entry: Json) -> bool:
    if "operationName" in entry:
        return "spanID" in entry
    has_time = entry.keys() & {"startTimeUnixNano", "start_time_unix_nano", "start_time"}
    return bool(has_time and entry.keys() & {"spanId", "span_id", "context", "context.span_id"})


def read(entry: Json) -> Iterator[LoggedCall]:
    # A table has a column for every attribute of any span, and leaves the others empty.
    entry = {name: value for name, value in entry.items() if value not in ("", None)}
    span = any_spelling(_from_jaeger(entry) if "operationName" in entry else entry)
    # A row of Phoenix's table has a column for each attribute.
    attributes = flattened(_attributes(span) | under(entry, "attributes"))
    if "spankind" in span:
        attributes.setdefault("openinference.span.kind", span["spankind"])
    ids = any_spelling((span.get("context") or {}) | under(entry, "context")) | span
    origin = Origin(
        start=timestamp(first(span, "starttimeunixnano", "starttime")),
        end=timestamp(first(span, "endtimeunixnano", "endtime")),
        trace=ids.get("traceid"),
        span=ids.get("spanid"),
        parent_span=first(span, "parentspanid", "parentid"),
    )
    if langfuse.is_own_span(attributes) and not is_model_call(attributes):
        yield langfuse.read_span(attributes, origin)
        return
    if not is_model_call(attributes):
        raise LeftOut(Reason.NOT_A_CALL)
    status = any_spelling(span["status"]) if isinstance(span.get("status"), dict) else span
    if first(status, "code", "statuscode") in _ERROR_CODES:
        raise LeftOut(Reason.FAILED)
    attributes = _from_events(objects(embedded(span.get("events")))) | attributes
    yield read_attributes(attributes, origin, some_dropped=bool(span.get("droppedattributescount")))


def _from_jaeger(span: Json) -> Json:
    tags = {tag["key"]: tag["value"] for tag in span.get("tags") or ()}
    return {
        **span,
        "attributes": tags,
        "endTime": span["startTime"] + span["duration"],
        "parentId": next((parent["spanID"] for parent in span.get("references") or ()), None),
        "statusCode": tags.get("otel.status_code"),
    }


def _from_events(events: list[Json]) -> Json:
    """Return the attributes of a span's events. An event for each message is the older way."""
    found: Json = {}
    messages = []
    for event in events:
        attributes = _attributes(event)
        match str(event.get("name")).split("."):
            case ["gen_ai", role, "message"]:
                messages.append(_message(role, attributes, attributes.get("content")))
            case ["gen_ai", "choice"]:
                answer = _message("assistant", attributes, attributes.get("message"))
                messages.append({"event.name": "gen_ai.choice", **answer})
            case _:
                found |= attributes
    return {"events": messages, **found}


def _message(role: str, attributes: Json, content: Any) -> Json:
    blocks = embedded(content)
    has_blocks = isinstance(blocks, list) and all(map(is_block, blocks))
    return {"role": role, **attributes, "content": blocks if has_blocks else content}


def _attributes(holder: Json) -> Json:
    given = embedded(holder.get("attributes")) or {}
    return given if isinstance(given, dict) else _pairs(given)


def _pairs(pairs: list[Json]) -> Json:
    return {pair["key"]: _untyped(pair.get("value", {})) for pair in pairs}


def _untyped(value: Json) -> Any:
    """Unwrap one of OTLP's values, such as `{"intValue": "7"}`."""
    match any_spelling(value):
        case {"arrayvalue": array}:
            return [_untyped(item) for item in array.get("values", ())]
        case {"kvlistvalue": pairs}:
            return _pairs(pairs.get("values", ()))
        case {"intvalue": number}:
            return int(number)
        case {"bytesvalue": encoded}:
            return base64.b64decode(encoded).decode(errors="replace")
        case fields:
            return next(iter(fields.values()), None)
