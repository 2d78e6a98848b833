"""Chat Completions requests, to and from the neutral form."""

from typing import Any

from msgspec import Struct

from relevo_proxy.dialects import openai
from relevo_proxy.dialects.bodies import Json, shaped, to_json
from relevo_proxy.dialects.draft import BodyEditor, present, value_at
from relevo_proxy.dialects.neutral import (
    Media,
    Message,
    Opaque,
    Part,
    Reasoning,
    Request,
    Text,
    Tool,
    ToolResult,
    WireRequest,
)
from relevo_proxy.dialects.parts import (
    COMMON_IMAGES,
    PDF,
    RequestBuilder,
    document_text,
    media_at,
    media_url,
    standard_base64,
    unsupported,
)
from relevo_proxy.dialects.rules import effort_of_budget, rule_for

_SEARCH_FIELDS = ("web_search_options", "search_parameters", "search_settings", "data_sources")
_AUDIO_FORMATS = {"audio/wav": "wav", "audio/x-wav": "wav", "audio/mp3": "mp3", "audio/mpeg": "mp3"}


class _Source(Struct):
    url: str | None = None
    detail: str | None = None
    data: str | None = None
    format: str | None = None
    file_data: str | None = None
    file_id: str | None = None
    filename: str | None = None


class Content(Struct):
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


class Function(Struct):
    name: str | None = None
    arguments: str | Json | None = None
    input: str | None = None
    description: str | None = None
    parameters: Json | None = None
    strict: bool | None = None


class Call(Struct):
    """A tool, or a call to one."""

    index: int | None = None
    id: str | None = None
    type: str | None = None
    function: Function | None = None
    custom: Function | None = None
    cache_control: Any = None


class Turn(Struct):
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


class _Reasoning(Struct):
    enabled: bool | None = None
    effort: str | None = None
    max_tokens: int | None = None


class _Body(Struct):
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
            builder.remote[field] = None
    if any(plugin.id == "web" for plugin in body.plugins or ()):
        builder.remote["web plugin"] = None
    if isinstance(body.tool_choice, dict) and "allowed_tools" in body.tool_choice:
        builder.unmapped["the list of allowed tools"] = None
    schema, strict = openai.read_format(body.response_format)
    builder.cache = builder.cache or bool(body.cache_control)
    return builder.build(
        wire,
        tools=tools,
        tool_choice=openai.read_choice(body.tool_choice or body.function_call),
        parallel_tool_calls=body.parallel_tool_calls is not False,
        output_schema=schema,
        strict_output=strict,
        other_outputs=tuple(kind for kind in body.modalities or () if kind != "text"),
        max_tokens=body.max_completion_tokens or body.max_tokens,
        temperature=body.temperature,
        top_p=body.top_p,
        stop=(body.stop,) if isinstance(body.stop, str) else tuple(body.stop or ()),
        effort=_read_effort(body, wire.model),
    )


def _read_effort(body: _Body, model: str) -> str | None:
    """Read OpenAI's spelling, OpenRouter's `reasoning`, or DeepSeek's and Qwen's switches."""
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
    for tool in (*(body.tools or ()), *(Call(function=old) for old in body.functions or ())):
        if given := tool.function or tool.custom:
            native = None if tool.function else "custom"
            schema, strict = given.parameters or {}, bool(given.strict)
            tools.append(Tool(given.name or "", given.description or "", schema, strict, native))
        else:
            builder.remote[tool.type or "unknown"] = None
        builder.cache = builder.cache or bool(tool.cache_control)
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
        builder.unmapped["the speakers' names"] = None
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
    builder.cache = builder.cache or cache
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
        if source.detail not in (None, "auto"):
            builder.unmapped["image detail"] = None
        if part.image_url or part.video_url:
            return media_at(source.url or "", "image" if part.image_url else "video")
        return media_at(source.url or "")
    return Opaque(part.type)


def encode(request: Request, editor: BodyEditor) -> None:
    output, instruction = openai.write_format(request, editor)
    messages: list[Json] = []
    for message in request.messages:
        messages += _write_message(message, editor)
    editor.set("model", request.model)
    editor.set("messages", openai.with_instruction(messages, instruction))
    editor.set("stream", request.stream or None)
    if output and output.pop("type") == "json_schema":
        editor.set("response_format", {"type": "json_schema", "json_schema": output})
    elif output is not None:
        editor.set("response_format", {"type": "json_object"})
    if request.tools:
        editor.set("tools", [_write_tool(tool, editor) for tool in request.tools])
        mode, _, name = (request.tool_choice or "").partition(":")
        named = {"type": "function", "function": {"name": name}}
        editor.set("tool_choice", named if name else mode or None)
        editor.set("parallel_tool_calls", None if request.parallel_tool_calls else False)


def _write_tool(tool: Tool, editor: BodyEditor) -> Json:
    function = openai.write_function(tool, editor)
    if not function["strict"]:
        del function["strict"]  # Some compatible hosts reject this field.
    return {"type": "function", "function": function}


def _write_message(message: Message, editor: BodyEditor) -> list[Json]:
    if message.role == "tool":
        return _write_results([p for p in message.parts if isinstance(p, ToolResult)], editor)
    parts = [part for part in message.parts if isinstance(part, Text | Media)]
    for part in parts:
        if isinstance(part, Media) and message.role != "user":
            raise unsupported(part, f"an openai-chat {message.role} message")
    calls = [
        {"id": c.id, "type": "function", "function": {"name": c.name, "arguments": c.arguments}}
        for c in message.tool_calls
    ]
    content = _write_content(parts, editor) if parts else None
    return [{"role": message.role, "content": content, **present(tool_calls=calls or None)}]


def _write_results(results: list[ToolResult], editor: BodyEditor) -> list[Json]:
    messages = []
    for result in results:
        openai.note_error_flag(result, editor)
        content = _write_content([part for part in result.parts if isinstance(part, Text)], editor)
        messages.append({"role": "tool", "tool_call_id": result.call_id, "content": content})
    if media := [part for result in results for part in result.parts if isinstance(part, Media)]:
        editor.note("media in a tool result is sent in a user message after it")
        messages.append({"role": "user", "content": [_write_media(m, editor) for m in media]})
    return messages


def _write_content(parts: list[Text | Media], editor: BodyEditor) -> str | list[Json]:
    texts = [part.text for part in parts if isinstance(part, Text)]
    if len(texts) == len(parts):
        # Every compatible host takes a string, and not all take a list.
        return "\n\n".join(texts)
    return [
        {"type": "text", "text": part.text}
        if isinstance(part, Text)
        else _write_media(part, editor)
        for part in parts
    ]


def _write_media(media: Media, editor: BodyEditor) -> Json:
    if media.kind == "image" and media.mime in COMMON_IMAGES:
        return {"type": "image_url", "image_url": {"url": media_url(media)}}
    if media.data and media.mime in _AUDIO_FORMATS:
        audio = {"data": standard_base64(media), "format": _AUDIO_FORMATS[media.mime]}
        return {"type": "input_audio", "input_audio": audio}
    if media.data and media.mime == PDF:
        file = {"filename": media.name or "document.pdf", "file_data": media_url(media)}
        return {"type": "file", "file": file}
    if (text := document_text(media)) is not None:
        editor.note("an attached text file is sent as text")
        return {"type": "text", "text": text}
    raise unsupported(media, "openai-chat")
