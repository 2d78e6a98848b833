"""A fast path for plain messages: text, tool calls and their results, with no other fields.

Most of a large log is such messages, and OpenAI Chat takes them almost as they are. Anything else
goes through `messages.py`, which gives the same result more slowly.
"""

import re
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct

from relevo.importers.calls.messages import NO_TEXT
from relevo.importers.calls.values import Json, as_text
from relevo_proxy.dialects.neutral import Reply, Text

_Id = Annotated[str, Meta(min_length=1)]
# Prose starts with a word. That rules out JSON, and reprs such as `Message(...)` or `role='ai'`.
_PROSE = re.compile(r"[^\W\d_]\w*+(?![(=])")


class _Exact(Struct, forbid_unknown_fields=True):
    """A base class that rejects unknown fields, so that such messages take the slower path."""


class _Function(_Exact):
    name: str
    arguments: str


class _ChatCall(_Exact):
    id: _Id
    type: Literal["function"]
    function: _Function


class _ChatMessage(_Exact):
    role: Literal["system", "user", "assistant", "tool"]
    content: str | None = None
    tool_calls: Annotated[list[_ChatCall], Meta(min_length=1)] = []
    tool_call_id: _Id = ""


class _Text(_Exact, tag="text"):
    content: str


class _Call(_Exact, tag="tool_call"):
    id: str
    name: str
    arguments: str | Json


class _Result(_Exact, tag="tool_call_response"):
    id: str
    response: str | Json


class _SpanMessage(_Exact):
    """A message in OpenTelemetry's conventions."""

    role: str
    parts: list[_Text | _Call | _Result]
    finish_reason: str = "stop"
    name: None = None


class _Prompt(Struct):
    """A list in a struct converts faster than a bare one, whose type is analysed each time."""

    chat: list[_ChatMessage] = []
    span: list[_SpanMessage] = []


def plain_chat(prompt: Any) -> list[Json] | None:
    """Convert a prompt to OpenAI Chat messages, or return None if it needs the slower path.

    It may hold only text and tool calls, and each call must be followed by its result.
    """
    if not prompt or not isinstance(prompt, list):
        return None
    try:
        if isinstance(prompt[0], dict) and "parts" in prompt[0]:
            prompt = list(map(_in_chat, msgspec.convert({"span": prompt}, _Prompt).span))
        messages = msgspec.convert({"chat": prompt}, _Prompt).chat
    except ValueError:
        return None
    waiting: list[str] = []
    for message in messages:
        role, text, calls = message.role, message.content, message.tool_calls
        if role == "tool" and message.tool_call_id in waiting and not calls and _is_text(text):
            waiting.remove(message.tool_call_id)
        elif waiting or message.tool_call_id or role == "tool":
            return None
        elif calls and role == "assistant" and text not in NO_TEXT:
            waiting = [call.id for call in calls]
            if text is not None and not _is_text(text):
                return None
        elif calls or not _is_text(text):
            return None
    return None if waiting else prompt


def plain_answer(output: Any) -> Reply | None:
    """Return the reply if an output is one finished message of prose."""
    match output:
        case {"role": "assistant", "content": str(text)} if len(output) == 2:
            pass
        case [{"role": "assistant", "parts": [{"type": "text"} as part], "finish_reason": "stop"}]:
            text = as_text(part.get("content") or {})
        case _:
            return None
    is_prose = _PROSE.match(text) and "call_id" not in text
    return Reply(parts=(Text(text),), finish="stop") if is_prose else None


def _is_text(content: str | None) -> bool:
    """Tell whether content is surely text, and not blocks that a log wrote as a string."""
    return bool(content and content.lstrip()[:1] not in ("", "[") and "call_id=" not in content)


def _in_chat(message: _SpanMessage) -> Json:
    """Convert a span's message to OpenAI Chat. Raise `ValueError` if it needs the slower path."""
    text, calls = None, []
    for part in message.parts:
        if isinstance(part, _Call):
            function = {"name": part.name, "arguments": as_text(part.arguments or {})}
            calls.append({"id": part.id, "type": "function", "function": function})
        elif isinstance(part, _Result) and len(message.parts) == 1:
            if isinstance(part.response, dict) and "type" in part.response:
                raise ValueError  # It may be a framework's wrapper around the result.
            return {"role": "tool", "tool_call_id": part.id, "content": as_text(part.response)}
        elif isinstance(part, _Text) and text is None:
            text = part.content
        else:
            raise ValueError
    return {"role": message.role, "content": text} | ({"tool_calls": calls} if calls else {})
