"""Batch files of OpenAI, Anthropic and Gemini, and plain lines of `request` and `response`."""

from collections.abc import Iterator
from typing import Any

from relevo.importers.logged import Json, Logged, PassedOver, from_bodies, moment

_REQUESTS = ("body", "params", "request")
_RESULTS = ("response", "result", "error")


def matches(entry: Json) -> bool:
    return any(key in entry for key in _REQUESTS) and any(key in entry for key in _RESULTS)


def half_of(entry: Any) -> str | None:
    """The id that pairs a line of a batch's input file with a line of its results."""
    if not isinstance(entry, dict) or matches(entry):
        return None
    name = entry.get("custom_id", entry.get("key"))
    return str(name) if name and any(key in entry for key in _REQUESTS + _RESULTS) else None


def read(entry: Json) -> Iterator[Logged]:
    request = next(entry[key] for key in _REQUESTS if key in entry)
    match entry:
        case {"response": {"body": dict(response), "status_code": int(status)}}:
            pass
        case {"result": {"message": dict(response)}} | {"response": dict(response)}:
            status = 200
        case _:
            raise PassedOver("it failed, and the log has no response")
    at = moment(response.get("created") or response.get("created_at") or entry.get("timestamp"))
    yield from_bodies(request, response, status=status, at=at)
