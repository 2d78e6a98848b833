"""OpenTelemetry GenAI spans, as the Collector's file exporter writes them (OTLP JSON)."""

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
from relevo_proxy.dialects.neutral import Tokens

_PARAMETERS = {
    "temperature": "temperature",
    "top_p": "top_p",
    "max_tokens": "max_tokens",
    "stop_sequences": "stop",
    "seed": "seed",
    "frequency_penalty": "frequency_penalty",
    "presence_penalty": "presence_penalty",
}
_FINISHES = {"tool_call": "tool_calls", "max_tokens": "length", "end_turn": None, "tool_use": None}


def matches(entry: Json) -> bool:
    return "spanId" in entry and "startTimeUnixNano" in entry


def is_export(entry: Any) -> bool:
    return isinstance(entry, dict) and "resourceSpans" in entry


def spans(entry: Json) -> list[Any]:
    scopes = (s for resource in entry["resourceSpans"] for s in resource.get("scopeSpans", ()))
    return [span for scope in scopes for span in scope.get("spans", ())]


def read(span: Json) -> Iterator[Logged]:
    found = _pairs(span.get("attributes", ()))
    for event in span.get("events", ()):
        found = _pairs(event.get("attributes", ())) | found
    found = {key.removeprefix("gen_ai."): value for key, value in found.items()}
    # An agent's span repeats the messages of the calls inside it.
    operation = found.get("operation.name")
    if operation not in ("chat", "generate_content"):
        raise PassedOver("it is not a call to a model")
    if not found.get("input.messages") or not found.get("output.messages"):
        raise PassedOver("it has no gen_ai.input.messages or gen_ai.output.messages")

    messages = embedded(found["input.messages"])
    if system := embedded(found.get("system_instructions")):
        parts = [{"type": "text", "content": system}] if isinstance(system, str) else system
        messages = [{"role": "system", "parts": parts}, *messages]
    request: Json = {"model": found.get("request.model"), "messages": chat_messages(messages)}
    for theirs, ours in _PARAMETERS.items():
        if f"request.{theirs}" in found:
            request[ours] = found[f"request.{theirs}"]
    if tools := embedded(found.get("tool.definitions")):
        request["tools"] = [chat_tool(tool) for tool in tools]
    if found.get("output.type") == "json":
        request["response_format"] = {"type": "json_object"}

    output = embedded(found["output.messages"])[0]
    finish = output.get("finish_reason")
    reply = chat_reply(chat_messages([output])[-1], _FINISHES.get(finish, finish), _tokens(found))
    start, end = int(span["startTimeUnixNano"]), int(span.get("endTimeUnixNano", 0))
    yield from_bodies(
        request,
        {**reply, "id": found.get("response.id"), "model": found.get("response.model")},
        provider=found.get("provider.name") or found.get("system"),
        conversation=found.get("conversation.id"),
        **timing(start / 1e9, end / 1e9 or None),
    )


def chat_tool(tool: Json) -> Json:
    """A definition is in its provider's own form."""
    if "function" in tool:
        return tool
    schema = tool.get("parameters") or tool.get("input_schema") or {"type": "object"}
    function = {"name": tool["name"], "description": tool.get("description") or ""}
    return {"type": "function", "function": {**function, "parameters": schema}}


def chat_messages(messages: list[Json]) -> list[Json]:
    """From messages made of typed `parts` to OpenAI Chat's."""
    chat: list[Json] = []
    for message in messages:
        texts, calls, results = [], [], []
        for part in message["parts"]:
            match part["type"]:
                case "text":
                    texts.append(part["content"])
                case "tool_call":
                    function = {"name": part["name"], "arguments": _text(part.get("arguments", {}))}
                    calls.append({"id": _call_id(part), "type": "function", "function": function})
                case "tool_call_response":
                    content = _text(part.get("response", part.get("result")))
                    results.append(
                        {"role": "tool", "tool_call_id": _call_id(part), "content": content}
                    )
                case "reasoning":
                    pass
                case _:
                    raise PassedOver("it holds media or a provider's own tool")
        chat += results
        if texts or calls or not results:
            role = "user" if message["role"] == "tool" else message["role"]
            said = {"role": role, "content": "\n".join(texts) or (None if calls else "")}
            chat.append({**said, "tool_calls": calls} if calls else said)
    return chat


def _call_id(part: Json) -> str:
    return str(part.get("id") or "call")


def _text(value: Any) -> str:
    return value if isinstance(value, str) else msgspec.json.encode(value).decode()


def _tokens(found: Json) -> Tokens | None:
    if "usage.input_tokens" not in found:
        return None
    total, read, written, output, reasoning = (
        int(found.get(f"usage.{name}_tokens", 0))
        for name in (
            "input",
            "cache_read.input",
            "cache_creation.input",
            "output",
            "reasoning.output",
        )
    )
    # The total should include the cache. Where it is smaller, it plainly does not.
    fresh = total - read - written if total >= read + written else total
    return Tokens(fresh, read, written, output, reasoning)


def _pairs(attributes: Any) -> Json:
    return {pair["key"]: _plain(pair.get("value", {})) for pair in attributes}


def _plain(value: Json) -> Any:
    match value:
        case {"arrayValue": array}:
            return [_plain(item) for item in array.get("values", ())]
        case {"kvlistValue": pairs}:
            return _pairs(pairs.get("values", ()))
        case {"intValue": number}:
            return int(number)
    return next(iter(value.values()), None)
