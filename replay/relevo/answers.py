"""Converts a request and a reply to the types that graders take."""

from itertools import takewhile

import msgspec

from relevo_graders import Answer, Call, Task
from relevo_proxy.dialects import split_reasoning
from relevo_proxy.dialects.neutral import (
    Media,
    Message,
    Reply,
    Request,
    Text,
    ToolCall,
    ToolResult,
)


def task_for(
    request: Request, recorded: Answer | None = None, failed: Answer | None = None
) -> Task:
    this_turn = takewhile(lambda message: message.role != "user", reversed(request.messages))
    return Task(
        question=request.last_user_text,
        system="\n\n".join(each.text for each in request.messages if each.role == "system"),
        transcript="\n\n".join(map(_as_transcript, request.messages)),
        tools={tool.name: tool.schema for tool in request.tools},
        tool_descriptions={tool.name: tool.description for tool in request.tools},
        output_schema=request.output_schema,
        recorded=recorded,
        failed=failed,
        earlier_calls=tuple(call_of(call) for message in this_turn for call in message.tool_calls),
    )


def answer_of(reply: Reply, *, with_ids: bool = False) -> Answer:
    """Convert a reply. Tool call ids are dropped unless `with_ids`; stored answers need none."""
    calls = (call_of(call, call.id if with_ids else "") for call in reply.tool_calls)
    return Answer(reply.text, tuple(calls), reply.finish)


def without_reasoning(answer: Answer) -> Answer:
    """Remove reasoning from the text of a stored answer, as the dialects do for a fresh reply."""
    _, text = split_reasoning(answer.text)
    return answer if text == answer.text else msgspec.structs.replace(answer, text=text)


def call_of(call: ToolCall, call_id: str = "") -> Call:
    """Convert a tool call. Arguments that are not JSON stay as text."""
    try:
        return Call(call.name, msgspec.json.decode(call.arguments or "{}"), call_id)
    except (msgspec.DecodeError, RecursionError):
        return Call(call.name, call.arguments, call_id)


def _as_transcript(message: Message) -> str:
    lines = [f"[{message.role}]"]
    for part in message.parts:
        if isinstance(part, Text):
            lines.append(part.text)
        elif isinstance(part, ToolCall):
            lines.append(f"calls {call_of(part).render()}")
        elif isinstance(part, ToolResult):
            lines.append(f"{part.name} {'failed' if part.is_error else 'returned'}: {part.text}")
        elif isinstance(part, Media):
            lines.append(f"({part.kind} not shown)")
    return "\n".join(lines)
