"""Replies of Ollama's native chat API. A plain one is a stream of a single line."""

from typing import Any

from msgspec import Struct, structs

from relevo_proxy.dialects.bodies import Json, check_depth, events
from relevo_proxy.dialects.body_editor import present
from relevo_proxy.dialects.failures import failed
from relevo_proxy.dialects.framing import JSON_LINES
from relevo_proxy.dialects.neutral import (
    DecodeError,
    Part,
    Reasoning,
    Reply,
    Text,
    Tokens,
    ToolCall,
    Usage,
)
from relevo_proxy.dialects.parts import (
    arguments_of,
    arguments_text,
    joined,
    numbered_id,
    stop_or_calls,
)


class Function(Struct, gc=False):
    name: str = ""
    arguments: Any = None


class Call(Struct, gc=False):
    function: Function
    id: str | None = None

    @property
    def arguments(self) -> str:
        check_depth(self.function.arguments)
        return arguments_text(self.function.arguments)


class _Message(Struct, gc=False):
    content: str | None = None
    thinking: str | None = None
    tool_calls: list[Call] | None = None


class _Line(Struct, gc=False):
    model: str | None = None
    message: _Message | None = None
    done: bool | None = None
    done_reason: str | None = None
    prompt_eval_count: int | None = None
    eval_count: int | None = None
    logprobs: Any = None
    error: Any = None


def decode(body: bytes) -> Reply:
    lines = events(body, _Line, (JSON_LINES,))
    parts: list[Part] = []
    calls: list[Call] = []
    for line in lines:
        if message := line.message:
            pieces = (Reasoning(message.thinking or ""), Text(message.content or ""))
            parts += (piece for piece in pieces if piece.text)
            calls += message.tool_calls or ()
    for index, call in enumerate(calls):
        parts.append(ToolCall(call.id or numbered_id(index), call.function.name, call.arguments))
    last = lines[-1] if lines else _Line(done=False)
    if last.error:
        return structs.replace(failed(last.error), parts=joined(parts))
    if last.done is None:
        raise DecodeError("the reply does not say whether it is done")
    finish = "length" if last.done_reason == "length" else stop_or_calls(parts)
    return Reply(
        parts=joined(parts),
        finish=finish if last.done else "cut",
        raw_finish=last.done_reason,
        model=last.model,
        usage=_usage(last),
        has_logprobs=any(line.logprobs for line in lines),
    )


def _usage(line: _Line) -> Usage | None:
    if line.prompt_eval_count is None and line.eval_count is None:
        return None
    return Usage(Tokens(input=line.prompt_eval_count or 0, output=line.eval_count or 0))


def history_items(body: bytes, reply: Reply) -> list[Json]:
    """Write a reply as a message of the history, with its thinking."""
    thinking = "".join(part.text for part in reply.parts if isinstance(part, Reasoning))
    calls = [write_call(call) for call in reply.tool_calls]
    extras = present(thinking=thinking or None, tool_calls=calls or None)
    return [{"role": "assistant", "content": reply.text, **extras}]


def write_call(call: ToolCall) -> Json:
    return {"id": call.id, "function": {"name": call.name, "arguments": arguments_of(call)}}
