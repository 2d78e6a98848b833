"""Detects a model that makes the same tool call a third time in one turn, with no new result."""

import re
from collections.abc import Iterable

import msgspec

from relevo_proxy.dialects.neutral import Message, Reply, Request, ToolCall, ToolResult

REASON = "The same tool call was made a third time, after getting the same result twice."
# A result with one of these words tells the model to wait, so repeating the call is no loop.
_WAITING = re.compile(r"pending|in.progress|running|queued|pendiente|en curso", re.IGNORECASE)


def signature(call: ToolCall) -> bytes:
    """Return a key that is the same for one call however an SDK spaces or orders its arguments."""
    try:
        arguments = msgspec.json.decode(call.arguments or "{}")
    except (ValueError, RecursionError):
        arguments = call.arguments
    return msgspec.json.encode((call.name, arguments), order="sorted")


def final_results(messages: Iterable[Message]) -> list[ToolResult]:
    """List the tool results that do not ask the model to wait."""
    parts = (part for message in messages for part in message.parts)
    return [p for p in parts if isinstance(p, ToolResult) and not _WAITING.search(p.text[:200])]


def loop(request: Request, reply: Reply) -> str | None:
    for call in reply.tool_calls:
        results: list[str] = []
        after: list[Message] = []
        for message in reversed(request.messages):
            if message.role == "user" or len(results) == 2:
                break
            if message.role != "assistant":
                after.append(message)
                continue
            for earlier in message.tool_calls:
                if earlier.name == call.name and signature(earlier) == signature(call):
                    results += (r.text for r in final_results(after) if r.call_id == earlier.id)
                    break
            after = []
        if len(results) == 2 and results[0] == results[1]:
            return REASON
    return None
