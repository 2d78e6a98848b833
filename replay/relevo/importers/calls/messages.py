"""Frameworks' messages, read into the neutral form.

Frameworks mix their own shapes with those of the providers, even within a message. So each
message and each block of content is recognized by its own fields.
"""

import re
from collections.abc import Iterator
from typing import Any

from msgspec.structs import replace

from relevo.importers.calls.logged import (
    Json,
    LeftOut,
    Reason,
    any_spelling,
    as_text,
    embedded,
    first,
)
from relevo_proxy.dialects.neutral import (
    Media,
    Message,
    Part,
    Reasoning,
    Text,
    ToolCall,
    ToolResult,
)
from relevo_proxy.dialects.parts import Role, kind_of, media_at, numbered_id

_ROLES: dict[str, Role] = {
    "system": "system",
    "developer": "system",
    "user": "user",
    "human": "user",
    "assistant": "assistant",
    "ai": "assistant",
    "model": "assistant",
    "chatbot": "assistant",
    "tool": "tool",
    "function": "tool",
    # smolagents sends a step's code and its result as plain turns.
    "tool-call": "assistant",
    "tool-response": "user",
}
# Block types, in lower case and without `_` or `-`.
_TEXT = ("text", "inputtext", "outputtext", "refusal")
_REASONING = re.compile("reasoning|thinking")
_CALL = ("toolcall", "tooluse", "functioncall", "function", "invalidtoolcall")
_RESULT = ("toolcallresponse", "toolresult", "functioncalloutput", "functionresponse")
_MEDIA = (
    "image",
    "imageurl",
    "inputimage",
    "file",
    "inputfile",
    "document",
    "inputaudio",
    "audio",
    "blob",
    "uri",
    "binary",
    "media",
    "inlinedata",
    "filedata",
)
_CALL_IDS = ("callid", "toolcallid", "tooluseid", "id")
_KNOWN = frozenset(
    (*_TEXT, "reasoning", "reasoningcontent", *_CALL, *_RESULT, *_MEDIA, "cachepoint")
)
_PROVIDER_TOOL = re.compile(r"server|search|mcp|code|computer|builtin|generationcall")
# Some instrumentations join a conversation into one text, with a role before each message.
_ROLE_PREFIX = re.compile(r"(?:^|\n)(system|developer|user|assistant|tool): ")


def role_of(value: Any) -> Role | None:
    """Return a message's role, or None if the value is no message."""
    if not isinstance(value, dict):
        return None
    if isinstance(role := value.get("role"), str) and role in _ROLES:
        return _ROLES[role]
    fields = message_fields(value)
    has_content = any(name in fields for name in ("content", "toolcalls"))
    name = fields.get("role") or (fields.get("type") if has_content else None)
    # LangChain names a class, such as AIMessageChunk, and LlamaIndex an enum's member.
    plain = str(name).strip().lower().rpartition(".")[2]
    return _ROLES.get(plain.removesuffix("chunk").removesuffix("message"))


def message_fields(message: Json) -> Json:
    """Return a message's fields, from under the wrappers that LangChain serializes it in."""
    match message:
        case {"kwargs": dict(inner), "id": [*_, str(kind)]} | {
            "data": dict(inner),
            "type": str(kind),
        }:
            message = {**inner, "type": kind}
    fields = any_spelling(message)
    if isinstance(extra := fields.get("additionalkwargs"), dict):
        fields |= {
            name: value for name, value in any_spelling(extra).items() if not fields.get(name)
        }
    return fields


def is_flattened(text: str) -> bool:
    return _ROLE_PREFIX.match(text) is not None


def read_messages(value: Any) -> tuple[list[Message], list[Json]]:
    """Read a prompt. Also return the tool definitions that LangChain logs as messages."""
    match value:
        case str() if is_flattened(value):
            _, *pieces = _ROLE_PREFIX.split(value)
            pairs = zip(pieces[::2], pieces[1::2], strict=True)
            items: list[Any] = [{"role": role, "content": text} for role, text in pairs]
        case str():
            items = [{"role": "user", "content": value}]
        case [[dict(), *_] as only_batch]:
            items = list(only_batch)
        case list():
            items = value
        case _:
            items = [value]
    messages: list[Message] = []
    called: set[str] = set()
    tools = []
    for item in items:
        if isinstance(item, dict) and not role_of(item) and item.get("role") in called:
            # LangChain.js writes a tool's name as the role of its result.
            item = {**item, "role": "tool", "name": item["role"]}
        if definition := _tool_definition(item):
            tools.append(definition)
        else:
            for message in _read_item(item):
                messages.append(message)
                called |= {call.name for call in message.tool_calls}
    return _with_results_matched(messages), tools


def _tool_definition(item: Any) -> Json | None:
    if not isinstance(item, dict) or item.get("role") != "tool" or item.get("tool_call_id"):
        return None
    match embedded(item.get("content")):
        case {"type": "function"} | {"input_schema": _} | {"name": _, "parameters": _} as tool:
            return dict(tool)
        case {"function_declarations": _} | {"toolSpec": _} as tool:
            return dict(tool)
    return None


def _read_item(item: Any) -> Iterator[Message]:
    """Yield an item as a message, with any tool results in a message of their own before it."""
    match item:
        case [str(name), content]:
            item = {"role": name, "content": content}
    role = role_of(item)
    if role:
        parts = read_parts(item)
    elif isinstance(item, dict) and "role" not in item and (is_block(item) or "type" in item):
        # The Responses API lists calls, results and reasoning beside its messages.
        parts, role = _read_block(item), "assistant"
        if any(isinstance(part, Text | Media) for part in parts):
            role = "user"
    else:
        raise LeftOut(Reason.UNKNOWN_SHAPE)
    if results := tuple(part for part in parts if isinstance(part, ToolResult)):
        yield Message(role="tool", parts=results)
    if others := tuple(part for part in parts if not isinstance(part, ToolResult)):
        has_calls = any(isinstance(part, ToolCall) for part in others)
        yield Message(role="assistant" if has_calls else role, parts=others)


def read_parts(message: Json) -> list[Part]:
    """Read all that one message holds."""
    fields = message_fields(message)
    content = first(fields, "parts", "contents", "blocks") or first(fields, "content", "text")
    # Some logs write a message's calls as JSON text. Their ids tell them from a model's own JSON.
    if any(block.keys() & _CALL_IDS for block in _calls_and_results(embedded(content))):
        content = embedded(content)
    if role_of(message) == "tool" and not _calls_and_results(content):
        return [_result(fields, first(fields, "toolcallid", "id"), content)]
    parts = read_content(content)
    if isinstance(refusal := fields.get("refusal"), str):
        parts.append(Text(refusal))
    listed = [*(embedded(fields.get("toolcalls")) or ()), *fields.get("invalidtoolcalls", ())]
    if not listed and fields.get("functioncall"):
        listed = [fields["functioncall"]]
    if listed:
        # LangChain keeps each call both in its own list and among the provider's blocks.
        parts = [part for part in parts if not isinstance(part, ToolCall)]
        parts += [_call(any_spelling(call)) for call in listed]
    return parts


def _calls_and_results(content: Any) -> list[Json]:
    """Return the fields of each block that is a tool call or a result."""
    blocks = map(_typed, filter(is_block, content if isinstance(content, list) else ()))
    return [fields for kind, fields in blocks if kind in _CALL + _RESULT]


def read_content(content: Any) -> list[Part]:
    if content is None or isinstance(content, str):
        return [Text(content)] if content else []
    blocks = content if isinstance(content, list) else [content]
    is_typed = isinstance(content, list) and all(
        isinstance(block, str) or (isinstance(block, dict) and "type" in block) for block in blocks
    )
    if is_typed or any(map(is_block, blocks)):
        return [part for block in blocks for part in _read_block(block)]
    # Some logs parse any text that is JSON.
    return [Text(as_text(content))]


def is_block(value: Any) -> bool:
    """Tell whether a value is a known block of a message's content."""
    return isinstance(value, dict) and _typed(value)[0] in _KNOWN


def _typed(block: Json) -> tuple[str, Json]:
    """Return a block's type, normalized or else inferred from its fields, and those fields."""
    fields = any_spelling(block)
    if isinstance(kind := first(fields, "type", "blocktype", "$type"), str):
        plain = kind.replace("_", "").replace("-", "").lower()
        return ("reasoning" if _REASONING.search(plain) else plain), fields
    if "toolname" in fields and "toolcallid" in fields:
        return "toolresult" if fields.keys() & {"output", "result"} else "toolcall", fields
    # Gemini and Bedrock have no types, and name the one field instead.
    match [name for name in fields if not name.startswith("thought")]:
        case ["text"]:
            return "reasoning" if fields.get("thought") else "text", fields
        case [name] if isinstance(fields[name], dict):
            return name, any_spelling(fields[name])
    return "", fields


def _read_block(block: Any) -> list[Part]:
    if not isinstance(block, dict):
        return [Text(as_text(block))]
    kind, fields = _typed(block)
    if kind in _TEXT:
        text = first(fields, "text", "content", "refusal")
        return [Text(as_text(text), cache="cachecontrol" in fields)] if text else []
    if _REASONING.search(kind):
        text = first(fields, "thinking", "reasoning", "text", "content")
        return [Reasoning(text if isinstance(text, str) else "")]
    if kind in _CALL:
        return [_call(fields)]
    if kind in _RESULT:
        call_id = first(fields, *_CALL_IDS)
        return [_result(fields, call_id, first(fields, "response", "result", "output", "content"))]
    if kind in _MEDIA:
        return [_media(kind, fields)]
    if kind == "cachepoint":
        return []
    if kind == "itemreference":
        raise LeftOut(Reason.HISTORY_LOST)
    raise LeftOut(Reason.PROVIDER_TOOL if _PROVIDER_TOOL.search(kind) else Reason.UNKNOWN_SHAPE)


def _call(fields: Json) -> ToolCall:
    if isinstance(function := fields.get("function"), dict):
        fields = any_spelling(function) | fields
    name = first(fields, "name", "toolname")
    if not isinstance(name, str):
        raise LeftOut(Reason.UNKNOWN_SHAPE)
    arguments = first(fields, "arguments", "args", "input")
    call_id = first(fields, *_CALL_IDS)
    return ToolCall(_id_text(call_id), name, as_text(arguments or {}))


def _result(fields: Json, call_id: Any, content: Any) -> ToolResult:
    failed = fields.get("iserror") is True or fields.get("status") == "error"
    match content:
        case {"type": "text" | "json" | "content" | "error-text" | "error-json", "value": value}:
            # This is how Vercel's AI SDK wraps a result.
            content, failed = value, content["type"].startswith("error")
        case [{"json": value} as only] if len(only) == 1:
            content = value
    is_blocks = isinstance(content, list) and all(map(is_block, content))
    parts = read_content(content) if is_blocks else []
    kept = tuple(part for part in parts if isinstance(part, Text | Media))
    kept = kept or (Text("" if content is None else as_text(content)),)
    return ToolResult(_id_text(call_id), str(first(fields, "name", "toolname") or ""), kept, failed)


def _id_text(call_id: Any) -> str:
    # Microsoft's agent framework puts the run's id before the call's.
    return str(call_id[-1] if call_id and isinstance(call_id, list) else call_id or "")


def _media(kind: str, fields: Json) -> Media:
    names = (
        "imageurl",
        "image",
        "source",
        "file",
        "inputaudio",
        "url",
        "uri",
        "fileuri",
        "filedata",
        "data",
        "base64",
        "bytes",
        "content",
    )
    source = first(fields, *names)
    while isinstance(source, dict):
        inner = any_spelling(source)
        fields, source = fields | inner, first(inner, *names)
    if not isinstance(source, str) or not re.match(r"data:|https?://|[\w+/=-]{16,}$", source):
        raise LeftOut(Reason.MEDIA_LOST)
    media = media_at(source, name=fields.get("filename"))
    mime = media.mime or first(fields, "mimetype", "mediatype")
    named = fields.get("modality") or next((k for k in ("image", "audio") if k in kind), None)
    if not mime and named and "format" in fields:
        mime = f"{named}/{fields['format']}"
    if media.data and not mime:
        raise LeftOut(Reason.MEDIA_LOST)
    return replace(media, kind=kind_of(mime or named), mime=mime)


def _with_results_matched(messages: list[Message]) -> list[Message]:
    """Give each tool result the id of its call. Logs drop ids, or write an item's id instead."""
    waiting: list[ToolCall] = []
    matched, count = [], 0
    for message in messages:
        parts: list[Part] = []
        for part in message.parts:
            if isinstance(part, ToolCall):
                part = replace(part, id=part.id or numbered_id(count))
                waiting.append(part)
                count += 1
            elif isinstance(part, ToolResult):
                call = _call_answered(part, waiting)
                waiting.remove(call)
                part = replace(part, call_id=call.id, name=call.name)
            parts.append(part)
        matched.append(Message(role=message.role, parts=tuple(parts)))
    if waiting:
        raise LeftOut(Reason.HISTORY_LOST)
    return matched


def _call_answered(result: ToolResult, waiting: list[ToolCall]) -> ToolCall:
    """Find a result's call by its id, else by its tool's name, else by their order."""
    if not waiting:
        raise LeftOut(Reason.HISTORY_LOST)
    by_id = (call for call in waiting if call.id == result.call_id)
    by_name = (call for call in waiting if call.name == result.name)
    return next(by_id, None) or next(by_name, waiting[0])
