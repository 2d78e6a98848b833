"""Requests of Ollama's native chat API, to and from the neutral form."""

from collections.abc import Sequence

from msgspec import Struct, structs

from relevo_proxy.dialects.bodies import Json, shaped
from relevo_proxy.dialects.body_editor import BodyEditor, present
from relevo_proxy.dialects.neutral import (
    Media,
    Message,
    Part,
    Reasoning,
    Request,
    Text,
    Tool,
    WireRequest,
)
from relevo_proxy.dialects.ollama.reply import Call, write_call
from relevo_proxy.dialects.parts import RequestBuilder, document_text, standard_base64, unsupported
from relevo_proxy.dialects.schemas import object_schema

_EFFORTS = {True: "medium", False: "none"}
# Ollama sends an image with no type. These are the first bytes of each kind, in base64.
_IMAGE_TYPES = {
    "iVBORw": "image/png",
    "/9j/": "image/jpeg",
    "R0lGOD": "image/gif",
    "UklGR": "image/webp",
}


class _Turn(Struct, gc=False):
    role: str
    content: str | None = None
    thinking: str | None = None
    images: list[str] | None = None
    tool_calls: list[Call] | None = None
    tool_name: str | None = None
    tool_call_id: str | None = None
    name: str | None = None


class _Function(Struct, gc=False):
    name: str = ""
    description: str | None = None
    parameters: Json | None = None


class _Tool(Struct, gc=False):
    function: _Function


class _Options(Struct, gc=False):
    num_predict: int | None = None
    temperature: float | None = None
    top_p: float | None = None
    stop: list[str] | None = None


class _Body(Struct, gc=False):
    messages: list[_Turn]
    tools: list[_Tool] | None = None
    format: str | Json | None = None
    think: bool | str | None = None
    options: _Options | None = None


def decode(wire: WireRequest) -> Request:
    body = shaped(wire.body, _Body)
    builder = RequestBuilder()
    for function in (tool.function for tool in body.tools or ()):
        schema = function.parameters or {}
        builder.tools[function.name] = Tool(function.name, function.description or "", schema)
    for turn in body.messages:
        builder.add(turn.role, _read_turn(turn, builder))
    options = body.options or _Options()
    any_json: Json | None = {} if body.format == "json" else None
    return structs.replace(
        builder.build(wire),
        output_schema=body.format if isinstance(body.format, dict) else any_json,
        # Ollama reads a negative limit as "no limit".
        max_tokens=max(options.num_predict or 0, 0) or None,
        temperature=options.temperature,
        top_p=options.top_p,
        stop=tuple(options.stop or ()),
        effort=_EFFORTS[body.think] if isinstance(body.think, bool) else body.think,
    )


def _read_turn(turn: _Turn, builder: RequestBuilder) -> list[Part]:
    parts: list[Part] = [Reasoning(turn.thinking)] if turn.thinking else []
    if turn.content:
        parts.append(Text(turn.content))
    for data in turn.images or ():
        mime = next((mime for start, mime in _IMAGE_TYPES.items() if data.startswith(start)), None)
        parts.append(Media("image", mime, data=data))
    if turn.role == "tool":
        name = turn.tool_name or turn.name or _oldest_open_tool(builder)
        return [builder.result(turn.tool_call_id, name, parts)]
    for call in turn.tool_calls or ():
        parts.append(builder.call(call.id, call.function.name, call.arguments))
    return parts


def _oldest_open_tool(builder: RequestBuilder) -> str | None:
    """Return the tool of the last turn's oldest unanswered call, for a result that names none."""
    turn = next((m for m in reversed(builder.messages) if m.role != "tool"), None)
    calls = turn.tool_calls if turn else ()
    return next((call.name for call in calls if call.id in builder.waiting[call.name]), None)


def encode(request: Request, editor: BodyEditor) -> None:
    editor.set("messages", [item for m in request.messages for item in _write_turn(m, editor)])
    if request.output_schema is not None:
        editor.set("format", request.output_schema or "json")
    if not request.tools:
        return
    if request.tool_choice == "none":
        editor.note("the tools dropped: Ollama cannot list tools and forbid their use")
        return
    editor.set("tools", [_write_tool(tool) for tool in request.tools])
    if request.tool_choice not in (None, "auto"):
        editor.note("tool_choice dropped: Ollama cannot force a tool")
    if not request.parallel_tool_calls:
        editor.note("parallel_tool_calls dropped: Ollama has no such parameter")
    if any(tool.strict for tool in request.tools):
        editor.note("a tool's schema is not enforced: Ollama has no strict mode")


def _write_tool(tool: Tool) -> Json:
    schema = object_schema(tool.schema)
    function = {"name": tool.name, "description": tool.description, "parameters": schema}
    return {"type": "function", "function": function}


def _write_turn(message: Message, editor: BodyEditor) -> list[Json]:
    if message.role != "tool":
        calls = [write_call(call) for call in message.tool_calls]
        content = _write_content(message.parts)
        return [present(role=message.role, **content, tool_calls=calls or None)]
    results = message.tool_results
    if any(result.is_error for result in results):
        editor.note("a tool result's error flag dropped: Ollama has none")
    return [
        present(role="tool", **_write_content(r.parts), tool_name=r.name, tool_call_id=r.call_id)
        for r in results
    ]


def _write_content(parts: Sequence[Part]) -> Json:
    texts, images = [], []
    for part in parts:
        if isinstance(part, Text):
            texts.append(part.text)
        elif isinstance(part, Media):
            if part.kind == "image" and part.data:
                images.append(standard_base64(part))
            elif (text := document_text(part)) is not None:
                texts.append(text)
            else:
                raise unsupported(part, "ollama")
    return {"content": "\n\n".join(texts), "images": images or None}
