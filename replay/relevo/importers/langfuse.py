"""Langfuse observations: from the UI's export or the API (camelCase), or blob storage."""

from collections.abc import Iterator
from typing import Any

import msgspec

from relevo.importers.logged import (
    Json,
    Logged,
    PassedOver,
    chat_reply,
    embedded,
    from_bodies,
    timing,
)
from relevo.importers.otel import chat_messages
from relevo_proxy.dialects.neutral import Tokens

_PARAMETERS = (
    "temperature",
    "top_p",
    "max_tokens",
    "max_completion_tokens",
    "stop",
    "seed",
    "response_format",
    "reasoning_effort",
    "tool_choice",
)
_USAGE = (
    ("cache_creation", "cache_write"),
    ("cache_write", "cache_write"),
    ("cache", "cache_read"),
    ("reasoning", "reasoning"),
    ("input", "input"),
    ("prompt", "input"),
    ("output", "output"),
    ("completion", "output"),
)


def matches(entry: Json) -> bool:
    spellings = ({"type", "traceId", "startTime"}, {"type", "trace_id", "start_time"})
    return any(fields <= entry.keys() for fields in spellings)


def read(entry: Json) -> Iterator[Logged]:
    fields = {key.replace("_", "").lower(): value for key, value in entry.items()}
    if fields["type"].lower() != "generation":
        raise PassedOver("it is not a call to a model")
    if not fields.get("input") or fields.get("output") in (None, ""):
        raise PassedOver("it was logged without its messages")
    given = embedded(fields.get("modelparameters")) or {}
    # The SDK writes an absent token limit as infinity.
    request = {
        k: embedded(given[k])
        for k in _PARAMETERS
        if given.get(k) not in (None, "", "inf", "Infinity")
    }
    request |= _request(embedded(fields["input"]))
    request["model"] = fields.get("providedmodelname") or fields.get("model")
    tokens = _tokens(embedded(fields.get("usagedetails")) or {})
    yield from_bodies(
        request,
        chat_reply(_answer(fields["output"]), tokens=tokens),
        conversation=fields.get("sessionid") or fields["traceid"],
        **timing(fields["starttime"], fields.get("endtime")),
    )


def _request(given: Any) -> Json:
    match given:
        case str():
            return {"messages": [{"role": "user", "content": given}]}
        case {"messages": list()} | {"input": _} | {"contents": _}:
            return dict(given)
        case [{"role": _, "parts": [{"type": _}, *_]}, *_]:
            return {"messages": chat_messages(given)}
        case list() if given and all("role" in item for item in given):
            return {"messages": given}
        case list() if any(item.get("type") == "function_call" for item in given):
            return {"input": given}
    raise PassedOver("its input is not a list of messages")


def _answer(output: Any) -> Json:
    """An assistant's message. JSON of any other shape is what the model wrote."""
    match embedded(output):
        case [{"role": _, "parts": list()} as message, *_]:
            return chat_messages([message])[-1]
        case {"choices": [{"message": dict(message)}, *_]}:
            return message
        case {"role": "assistant", "content": list(blocks)}:
            return _from_blocks(blocks)
        case {"role": "assistant"} as message:
            return dict(message)
        case {"type": "function_call", "call_id": _} as block:
            return _from_blocks([block])
        case [
            {"type": "text" | "tool_use" | "function_call" | "reasoning" | "message"},
            *_,
        ] as blocks:
            return _from_blocks(list(blocks))
    return {"content": output if isinstance(output, str) else msgspec.json.encode(output).decode()}


def _from_blocks(blocks: list[Any]) -> Json:
    """Anthropic's content blocks, or the items of a Responses output."""
    parts = []
    for block in (
        b for item in blocks for b in (item["content"] if item["type"] == "message" else [item])
    ):
        if block["type"] in ("text", "output_text"):
            parts.append({"type": "text", "content": block["text"]})
        elif block["type"] in ("tool_use", "function_call"):
            arguments = block.get("input", block.get("arguments"))
            call = {"id": block.get("call_id", block.get("id")), "name": block["name"]}
            parts.append({"type": "tool_call", **call, "arguments": arguments})
    return chat_messages([{"role": "assistant", "parts": parts}])[-1]


def _tokens(usage: dict[str, int]) -> Tokens | None:
    """Langfuse's kinds of usage do not overlap, and their names say which side they are on."""

    counts = dict.fromkeys(Tokens.__struct_fields__, 0)
    for name, count in usage.items():
        kind = next((kind for word, kind in _USAGE if word in name), None)
        if kind:
            counts[kind] += int(count or 0)
    counts["output"] += counts["reasoning"]
    return Tokens(**counts) if any(counts.values()) else None
