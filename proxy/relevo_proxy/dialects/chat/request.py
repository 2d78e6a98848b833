"""Chat Completions requests, to and from the neutral form."""

from typing import Any

from msgspec import Struct, structs

from relevo_proxy.dialects import openai
from relevo_proxy.dialects.bodies import Json, shaped, to_json
from relevo_proxy.dialects.body_editor import BodyEditor, present, value_at
from relevo_proxy.dialects.neutral import (
    Media,
    Message,
    Opaque,
    Part,
    Reasoning,
    Request,
    Text,
    Tool,
    ToolCall,
    WireRequest,
)
from relevo_proxy.dialects.parts import (
    COMMON_IMAGES,
    PDF,
    RequestBuilder,
    media_at,
    media_url,
    refuse_media,
    standard_base64,
)
from relevo_proxy.dialects.rules import effort_of_budget, rule_for

_SEARCH_FIELDS = ("web_search_options", "search_parameters", "search_settings", "data_sources")
_AUDIO_FORMATS = {"audio/wav": "wav", "audio/x-wav": "wav", "audio/mp3": "mp3", "audio/mpeg": "mp3"}


class _Source(Struct, gc=False):
    url: str | None = None
    detail: str | None = None
    data: str | None = None
    format: str | None = None
    file_data: str | None = None
    file_id: str | None = None
    filename: str | None = None


class Content(Struct, gc=False):
    type: str = "text"
    text: str | None = None
    refusal: str | None = None
    thinking: "str | list[Content] | None" = None
    image_url: str | _Source | None = None
    video_url: str | _Source | None = None
    document_url: str | _Source | None = None
    file_url: str | _Source | None = None
    input_audio: str | _Source | None = None
    file: _Source | None = None
    file_id: str | None = None
    cache_control: Any = None
    prompt_cache_breakpoint: Any = None


class Function(Struct, gc=False):
    name: str | None = None
    arguments: str | Json | None = None
    input: str | None = None
    description: str | None = None
    parameters: Json | None = None
    strict: bool | None = None


class Call(Struct, gc=False):
    """A tool's definition, or a call to a tool."""

    index: int | None = None
    id: str | None = None
    type: str | None = None
    function: Function | None = None
    custom: Function | None = None
    cache_control: Any = None


class Turn(Struct, gc=False):
    role: str | None = None
    content: str | list[Content] | None = None
    name: str | None = None
    refusal: str | None = None
    reasoning: Any = None
    reasoning_content: str | None = None
    tool_calls: list[Call] | None = None
    function_call: Function | None = None
    tool_call_id: str | None = None
    audio: Json | None = None
    images: Any = None  # OpenRouter


class _Reasoning(Struct, gc=False):
    enabled: bool | None = None
    effort: str | None = None
    max_tokens: int | None = None


class _Body(Struct, gc=False):
    messages: list[Turn]
    tools: list[Call] | None = None
    functions: list[Function] | None = None
    tool_choice: str | Json | None = None
    function_call: str | Json | None = None
    parallel_tool_calls: bool | None = None
    response_format: openai.Format | None = None
    max_tokens: int | None = None
    max_completion_tokens: int | None = None
    temperature: float | None = None
    top_p: float | None = None
    stop: str | list[str] | None = None
    reasoning_effort: str | None = None
    reasoning: _Reasoning | None = None
    thinking: Any = None
    enable_thinking: Any = None
    modalities: list[str] | None = None
    plugins: list[Call] | None = None
    cache_control: Any = None


def decode(wire: WireRequest) -> Request:
    body = shaped(wire.body, _Body)
    builder = RequestBuilder()
    for turn in body.messages:
        _read_turn(turn, builder)
    tools = _read_tools(body, builder)
    for field in _SEARCH_FIELDS:
        if wire.body.get(field) is not None:
            builder.mark_remote_tool(field)
    if body.plugins and any(plugin.id == "web" for plugin in body.plugins):
        builder.mark_remote_tool("web plugin")
    if isinstance(body.tool_choice, dict) and "allowed_tools" in body.tool_choice:
        builder.mark_lost("the list of allowed tools")
    schema, strict = openai.read_format(body.response_format)
    builder.cache |= bool(body.cache_control)
    return structs.replace(
        builder.build(wire),
        tools=tools,
        tool_choice=openai.read_choice(body.tool_choice or body.function_call),
        parallel_tool_calls=body.parallel_tool_calls is not False,
        output_schema=schema,
        strict_output=strict,
        other_outputs=tuple([kind for kind in body.modalities or () if kind != "text"]),
        max_tokens=body.max_completion_tokens or body.max_tokens,
        temperature=body.temperature,
        top_p=body.top_p,
        stop=(body.stop,) if isinstance(body.stop, str) else tuple(body.stop or ()),
        effort=_read_effort(body, wire.model),
    )


def _read_effort(body: _Body, model: str) -> str | None:
    """Read the effort from OpenAI's, OpenRouter's, DeepSeek's or Qwen's field for it."""
    gateway = body.reasoning or _Reasoning()
    switch = value_at(body.thinking, ["type"])
    if gateway.enabled is False or switch == "disabled" or body.enable_thinking is False:
        return "none"
    if effort := body.reasoning_effort or gateway.effort or effort_of_budget(gateway.max_tokens):
        return effort
    if gateway.enabled or switch in ("enabled", "adaptive") or body.enable_thinking:
        default = rule_for("", model, {}).default_effort
        return "medium" if default in (None, "none") else default
    return None


def _read_tools(body: _Body, builder: RequestBuilder) -> tuple[Tool, ...]:
    tools = []
    for tool in (body.tools or []) + [Call(function=old) for old in body.functions or ()]:
        if given := tool.function or tool.custom:
            native = None if tool.function else "custom"
            schema, strict = given.parameters or {}, bool(given.strict)
            tools.append(Tool(given.name or "", given.description or "", schema, strict, native))
        else:
            builder.mark_remote_tool(tool.type or "unknown")
        builder.cache |= bool(tool.cache_control)
    return tuple(tools)


def _read_turn(turn: Turn, builder: RequestBuilder) -> None:
    parts = read_content(turn.content, builder)
    if turn.role in ("tool", "function"):
        result = builder.result(turn.tool_call_id, turn.name, parts)
        builder.messages.append(Message(role="tool", parts=(result,)))
        return
    if turn.role == "assistant":
        if thought := turn.reasoning_content or turn.reasoning:
            parts.insert(0, Reasoning(thought if isinstance(thought, str) else ""))
        if turn.refusal:
            parts.append(Text(turn.refusal))
        if turn.audio:
            parts.append(builder.mark_server_state("audio id"))
        for call in calls_in(turn):
            name, arguments = name_and_arguments(call)
            if name:
                parts.append(builder.call(call.id, name, arguments))
    if turn.name:
        builder.mark_lost("the speakers' names")
    builder.add(turn.role, parts)


def calls_in(turn: Turn) -> list[Call]:
    return turn.tool_calls or ([Call(function=turn.function_call)] if turn.function_call else [])


def name_and_arguments(call: Call) -> tuple[str, str]:
    if call.custom and not call.function:
        return call.custom.name or "", to_json({"input": call.custom.input or ""})
    function = call.function or Function()
    given = function.arguments
    return function.name or "", to_json(given) if isinstance(given, dict) else given or ""


def read_content(content: str | list[Content] | None, builder: RequestBuilder) -> list[Part]:
    if isinstance(content, str):
        return [Text(content)] if content else []
    return [_read_part(part, builder) for part in content or ()]


def _read_part(part: Content, builder: RequestBuilder) -> Part:
    cache = bool(part.cache_control or part.prompt_cache_breakpoint)
    if (text := part.refusal or part.text) is not None:
        return Text(text, cache)
    builder.cache |= cache
    if part.thinking is not None:
        thoughts = read_content(part.thinking, builder)
        return Reasoning("".join(t.text for t in thoughts if isinstance(t, Text)))
    if part.file_id or (part.file and part.file.file_id):
        return builder.mark_server_state("file_id")
    if part.file and part.file.file_data:
        return media_at(part.file.file_data, name=part.file.filename)
    if audio := part.input_audio:
        audio = _Source(data=audio) if isinstance(audio, str) else audio
        return Media("audio", f"audio/{audio.format or 'wav'}", data=audio.data or "")
    if source := part.image_url or part.video_url or part.document_url or part.file_url:
        source = _Source(url=source) if isinstance(source, str) else source
        builder.mark_lost("image detail", source.detail not in (None, "auto"))
        if part.image_url or part.video_url:
            return media_at(source.url or "", "image" if part.image_url else "video")
        return media_at(source.url or "")
    return Opaque(part.type)


def encode(request: Request, editor: BodyEditor) -> None:
    output, instruction = openai.write_format(request, editor)
    messages = [item for message in request.messages for item in _write_message(message, editor)]
    editor.set("messages", openai.with_instruction(messages, instruction))
    if output and output.pop("type") == "json_schema":
        editor.set("response_format", {"type": "json_schema", "json_schema": output})
    elif output is not None:
        editor.set("response_format", {"type": "json_object"})
    if request.tools:
        functions = (openai.write_tool(tool, editor) for tool in request.tools)
        editor.set("tools", [{"type": "function", "function": function} for function in functions])
        mode, _, name = (request.tool_choice or "").partition(":")
        named = {"type": "function", "function": {"name": name}}
        editor.set("tool_choice", named if name else mode or None)
        editor.set("parallel_tool_calls", None if request.parallel_tool_calls else False)


def write_call(call: ToolCall) -> Json:
    function = {"name": call.name, "arguments": call.arguments}
    return {"id": call.id, "type": "function", "function": function}


def _write_message(message: Message, editor: BodyEditor) -> list[Json]:
    messages: list[Json] = []
    parts = [part for part in message.parts if isinstance(part, (Text, Media))]
    role = message.role
    if role == "tool":
        for result in message.tool_results:
            openai.note_error_flag(result, editor)
            text = "\n\n".join(part.text for part in result.parts if isinstance(part, Text))
            messages.append({"role": "tool", "tool_call_id": result.call_id, "content": text})
            parts += (part for part in result.parts if isinstance(part, Media))
        if not parts:
            return messages
        editor.note("media in a tool result is sent in a user message after it")
        role = "user"
    elif role != "user":
        refuse_media(parts, f"an openai-chat {role} message")
    content = openai.write_content(parts, "text", _write_media, "openai-chat", editor)
    calls = present(tool_calls=list(map(write_call, message.tool_calls)) or None)
    return [*messages, {"role": role, "content": content if parts else None, **calls}]


def _write_media(media: Media) -> Json | None:
    if media.kind == "image" and media.mime in COMMON_IMAGES:
        return {"type": "image_url", "image_url": {"url": media_url(media)}}
    if media.data and media.mime in _AUDIO_FORMATS:
        audio = {"data": standard_base64(media), "format": _AUDIO_FORMATS[media.mime]}
        return {"type": "input_audio", "input_audio": audio}
    if media.data and media.mime == PDF:
        file = {"filename": media.name or "document.pdf", "file_data": media_url(media)}
        return {"type": "file", "file": file}
    return None
