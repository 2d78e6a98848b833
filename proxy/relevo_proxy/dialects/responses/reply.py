"""Responses replies. A stream's last event repeats the whole response."""

from collections.abc import Sequence
from typing import Any

from msgspec import Struct

from relevo_proxy.dialects.bodies import Json, check_depth, events, is_json, parse_as, shaped
from relevo_proxy.dialects.body_editor import without
from relevo_proxy.dialects.failures import read_error
from relevo_proxy.dialects.neutral import DecodeError, Finish, Opaque, Part, Reply, ToolCall
from relevo_proxy.dialects.openai import Counts, read_usage
from relevo_proxy.dialects.parts import RequestBuilder, joined, stop_or_calls
from relevo_proxy.dialects.responses.request import Item, call_in, read_content, reasoning_in

_LAST_EVENTS = ("response.completed", "response.incomplete", "response.failed", "response.done")
_FINISHES: dict[str | None, Finish] = {
    "content_filter": "content_filter",
    "failed": "error",
    "queued": "cut",
    "in_progress": "cut",
    "cancelled": "cut",
}


class _Incomplete(Struct, gc=False):
    reason: str | None = None


class _Response(Struct, gc=False):
    id: str | None = None
    model: str | None = None
    status: str | None = None
    output: list[Json] | None = None
    incomplete_details: _Incomplete | None = None
    usage: Counts | None = None
    service_tier: str | None = None
    error: Any = None


class _Event(Struct, gc=False):
    type: str = ""
    response: _Response | None = None
    output_index: int = 0
    item: Json | None = None
    delta: Any = None
    error: Any = None
    code: Any = None
    message: Any = None
    param: Any = None


def output_items(body: bytes) -> list[Json]:
    """Return the output items as the provider wrote them, which are also valid as input."""
    items = _response(body).output or []
    check_depth(items)
    return items


def history_items(body: bytes, reply: Reply) -> list[Json]:
    """Return the output items, except reasoning that is only an id: a replay stores nothing."""
    items = output_items(body)
    kept = [
        item
        for item in items
        if item.get("type") != "reasoning" or item.get("encrypted_content") or item.get("content")
    ]
    if len(kept) == len(items):
        return items
    # Remove each call's item id too, or OpenAI would ask for the reasoning item that went with it.
    return [without(item, ["id"]) if "call_id" in item else item for item in kept]


def _response(body: bytes) -> _Response:
    if not is_json(body):
        return _last_event(body) or _assemble(events(body, _Event))
    response = parse_as(body, _Response)
    if response.output is None and not response.error:
        raise DecodeError("the reply has no output")
    return response


def _last_event(body: bytes) -> _Response | None:
    """Read the whole response from the stream's last event, or return None if it is not there."""
    try:
        event = parse_as(body[body.rfind(b"\ndata:") + len(b"\ndata:") :], _Event)
    except ValueError:
        return None
    whole = event.type in _LAST_EVENTS and event.response and event.response.output
    return event.response if whole else None


def _assemble(stream: Sequence[_Event]) -> _Response:
    """Rebuild the response from a stream that was cut, failed, or ended without its output."""
    response = _Response()
    items: dict[int, Json] = {}
    deltas: dict[int, list[str]] = {}
    ended, error = False, None
    for event in stream:
        if event.response:
            response = event.response
            ended = event.type in _LAST_EVENTS
        elif event.item is not None:
            items[event.output_index] = event.item
            deltas.pop(event.output_index, None)
        elif isinstance(event.delta, str):
            deltas.setdefault(event.output_index, []).append(event.delta)
        elif event.type == "error" or event.error:
            flat = {"code": event.code, "message": event.message, "param": event.param}
            error = event.error or flat
    for index, pieces in deltas.items():
        item, text = items.setdefault(index, {"type": "message"}), "".join(pieces)
        item |= {"arguments": text} if "call_id" in item else {"content": [{"text": text}]}
    response.output = response.output or list(items.values())
    response.error = response.error or error
    if not ended:
        response.status = "in_progress"
    return response


def decode(body: bytes) -> Reply:
    response = _response(body)
    parts: list[Part] = []
    refused, has_logprobs, searches = False, False, 0
    for raw in response.output or ():
        item = shaped(raw, Item)
        if item.type == "message":
            parts += read_content(item.content, RequestBuilder())
            for content in item.content if isinstance(item.content, list) else ():
                refused |= bool(content.refusal)
                has_logprobs |= bool(content.logprobs)
        elif call := call_in(item):
            parts.append(ToolCall(item.call_id or item.id or "", *call))
        else:
            parts.append(
                reasoning_in(item) if item.type == "reasoning" else Opaque(item.type or "")
            )
            # Opening or reading a page that was found is not billed as a search.
            action = item.action.get("type") if isinstance(item.action, dict) else "search"
            searches += item.type == "web_search_call" and action == "search"
    reason = (response.incomplete_details and response.incomplete_details.reason) or response.status
    finish: Finish = "refusal" if refused else stop_or_calls(parts)
    finish = _FINISHES.get(reason, "length" if response.status == "incomplete" else finish)
    error = read_error(response.error or {}) if response.error or finish == "error" else None
    return Reply(
        parts=joined(parts),
        finish="error" if error else finish,
        raw_finish=reason,
        id=response.id,
        model=response.model,
        usage=read_usage(response.usage, response.service_tier, searches),
        error=error,
        has_logprobs=has_logprobs,
    )
