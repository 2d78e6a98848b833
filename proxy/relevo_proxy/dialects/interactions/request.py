"""Interactions requests, to and from the neutral form."""

from collections.abc import Iterable
from typing import Any

from msgspec import Struct, structs

from relevo_proxy.dialects import google
from relevo_proxy.dialects.bodies import Json, shaped
from relevo_proxy.dialects.body_editor import BodyEditor, present
from relevo_proxy.dialects.neutral import (
    Media,
    Opaque,
    Part,
    Reasoning,
    Request,
    Text,
    Tool,
    WireRequest,
)
from relevo_proxy.dialects.parts import (
    DEFERRED_TOOLS,
    RequestBuilder,
    arguments_of,
    arguments_text,
    objects,
    split_system,
    standard_base64,
)

CONTENT_TYPES = ("text", "image", "audio", "video", "document")

_ROLES = {"user_input": "user", "system_input": "system", "model_output": "assistant"}
_SERVER_STATE = ("cached_content", "continuation_token", "environment")


class _Content(Struct, gc=False):
    type: str = ""
    text: str | None = None
    mime_type: str | None = None
    data: str | None = None
    uri: str | None = None


class _Tool(Struct, gc=False):
    type: str = "function"
    name: str | None = None
    description: str | None = None
    parameters: Json | None = None
    defer_loading: bool | None = None


class Step(Struct, gc=False):
    type: str = ""
    role: str | None = None
    content: str | list[_Content] | None = None
    summary: list[_Content] | None = None
    id: str | None = None
    call_id: str | None = None
    name: str | None = None
    arguments: Any = None
    result: Any = None
    is_error: bool | None = None
    added_tools: list[_Tool] | None = None


class _Allowed(Struct, gc=False):
    mode: str | None = None
    tools: list[str] | None = None


class _Choice(Struct, gc=False):
    allowed_tools: _Allowed | None = None


class _Config(Struct, gc=False):
    max_output_tokens: int | None = None
    temperature: float | None = None
    top_p: float | None = None
    stop_sequences: list[str] | None = None
    thinking_level: str | None = None
    tool_choice: str | _Choice | None = None


class _Body(Struct, gc=False):
    system_instruction: str | None = None
    tools: list[_Tool] | None = None
    generation_config: _Config | None = None
    response_format: Json | list[Json] | None = None
    response_mime_type: str | None = None
    response_modalities: list[str] | None = None
    previous_interaction_id: str | None = None


def steps_of(body: Json) -> list[Json]:
    """Return `input` as a list of steps, also if it is a string or one or more content parts."""
    given = body.get("input")
    if isinstance(given, str):
        given = {"type": "text", "text": given}
    items = objects(given if isinstance(given, list) else [given])
    if items and all(item.get("type") in CONTENT_TYPES for item in items):
        return [{"type": "user_input", "content": items}]
    return [
        {"type": "user_input", "content": [item]} if item.get("type") in CONTENT_TYPES else item
        for item in items
    ]


def decode(wire: WireRequest) -> Request:
    body = shaped(wire.body, _Body)
    builder = RequestBuilder()
    given = list(body.tools or ())
    builder.add("system", _read_contents(body.system_instruction, builder))
    for step in shaped(steps_of(wire.body), list[Step]):
        role, parts = read_step(step, builder)
        builder.extend(role, parts)
        given += step.added_tools or ()
    tools = _read_tools(given, builder)
    for field in _SERVER_STATE:
        if wire.body.get(field):
            builder.mark_server_state(field)
    if wire.body.get("agent"):
        builder.mark_remote_tool("agent")
    config = body.generation_config or _Config()
    choice = config.tool_choice
    allowed = _Allowed(choice) if not isinstance(choice, _Choice) else choice.allowed_tools
    allowed = allowed or _Allowed()
    given_format = body.response_format
    formats = [given_format] if isinstance(given_format, dict) else given_format or []
    kinds = (*(body.response_modalities or ()), *(one.get("type") for one in formats))
    tool_choice = google.read_choice(allowed.mode, allowed.tools, tools, builder)
    return structs.replace(
        builder.build(wire),
        tools=tools,
        tool_choice=tool_choice,
        output_schema=_read_schema(formats, body.response_mime_type),
        other_outputs=tuple(str(kind) for kind in kinds if kind in CONTENT_TYPES[1:]),
        max_tokens=config.max_output_tokens,
        temperature=config.temperature,
        top_p=config.top_p,
        stop=tuple(config.stop_sequences or ()),
        effort=config.thinking_level,
        previous_response_id=body.previous_interaction_id,
    )


def _read_schema(formats: list[Json], mime: str | None) -> Json | None:
    for given in formats:
        if given.get("type") not in CONTENT_TYPES:
            return given  # In the older form, `response_format` is the schema itself.
        if isinstance(given.get("schema"), dict):
            return dict(given["schema"])
        mime = given.get("mime_type") or mime
    return {} if mime == "application/json" else None


def _read_tools(given: list[_Tool], builder: RequestBuilder) -> tuple[Tool, ...]:
    tools = []
    for tool in given:
        if tool.type == "function":
            tools.append(Tool(tool.name or "", tool.description or "", tool.parameters or {}))
        elif tool.type == "computer_use":
            tools.append(Tool(tool.type, native=tool.type))
        elif tool.type != "tool_search":
            builder.mark_remote_tool(tool.type)
        builder.mark_lost(DEFERRED_TOOLS, tool.defer_loading)
    return tuple(tools)


def read_step(step: Step, builder: RequestBuilder) -> tuple[str, list[Part]]:
    if role := _ROLES.get(step.type) or step.role:
        return role, _read_contents(step.content, builder)
    if step.type == "thought":
        return "assistant", [Reasoning("".join(part.text or "" for part in step.summary or ()))]
    if step.type == "function_call":
        return "assistant", [builder.call(step.id, step.name or "", arguments_text(step.arguments))]
    if step.type == "function_result":
        found = objects(step.result)
        if found and all(part.get("type") in CONTENT_TYPES for part in found):
            parts = _read_contents(shaped(found, list[_Content]), builder)
        else:
            parts = [Text(google.read_result(step.result)[0])]
        return "tool", [builder.result(step.call_id, step.name, parts, bool(step.is_error))]
    return "assistant", [] if step.type.startswith("tool_search_") else [Opaque(step.type)]


def _read_contents(contents: str | list[_Content] | None, builder: RequestBuilder) -> list[Part]:
    if not isinstance(contents, list):
        return [Text(contents)] if contents else []
    return [_read_content(content, builder) for content in contents]


def _read_content(content: _Content, builder: RequestBuilder) -> Part:
    if content.type == "text":
        return Text(content.text or "")
    if content.type not in CONTENT_TYPES:
        return Opaque(content.type)
    return google.read_media(content.type, content.mime_type, content.data, content.uri, builder)


def encode(request: Request, editor: BodyEditor) -> None:
    system, turns = split_system(request.messages, editor)
    steps: list[Json] = []
    for turn in turns:
        if contents := _write_contents(turn.parts):
            kind = "model_output" if turn.role == "assistant" else "user_input"
            steps.append({"type": kind, "content": contents})
        for call in turn.tool_calls:
            fields = present(id=call.id, name=call.name, arguments=arguments_of(call))
            steps.append({"type": "function_call", **fields})
        for result in turn.tool_results:
            written = _write_contents(result.parts) or ""
            fields = present(name=result.name, result=written, is_error=result.is_error or None)
            steps.append({"type": "function_result", "call_id": result.call_id, **fields})
    editor.set("system_instruction", "\n\n".join(part.text for part in system) or None)
    editor.set("input", steps)
    if request.output_schema is not None:
        fields = present(mime_type="application/json", schema=request.output_schema or None)
        editor.set("response_format", {"type": "text", **fields})
    if request.tools:
        functions = (google.write_function(tool, "parameters") for tool in request.tools)
        editor.set("tools", [{"type": "function", **function} for function in functions])
        mode, allowed = google.write_choice(request, editor)
        choice = {"allowed_tools": {"mode": mode, "tools": allowed}} if allowed else mode
        editor.set("generation_config.tool_choice", choice)


def _write_contents(parts: Iterable[Part]) -> list[Json]:
    contents: list[Json] = []
    for part in parts:
        if isinstance(part, Text):
            contents.append({"type": "text", "text": part.text})
        elif isinstance(part, Media):
            data = None if part.url else standard_base64(part)
            mime = google.mime_for(part)
            contents.append(present(type=part.kind, mime_type=mime, uri=part.url, data=data))
    return contents
