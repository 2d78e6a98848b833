"""Responses requests, to and from the neutral form."""

from collections.abc import Sequence
from typing import Any

from msgspec import Struct, structs

from relevo_proxy.dialects import openai
from relevo_proxy.dialects.bodies import Json, shaped, to_json
from relevo_proxy.dialects.body_editor import BodyEditor, value_at
from relevo_proxy.dialects.neutral import (
    Media,
    Message,
    Opaque,
    Part,
    Reasoning,
    Request,
    Text,
    Tool,
    WireRequest,
)
from relevo_proxy.dialects.parts import (
    COMMON_IMAGES,
    DEFERRED_TOOLS,
    RequestBuilder,
    arguments_text,
    is_pdf,
    media_at,
    media_url,
    refuse_media,
)

_RUN_BY_THE_APP = ("custom", "local_shell", "apply_patch", "computer", "computer_use_preview")
_NAMESPACES = "tool namespaces"
_SEARCH = "tool_search"


class _Content(Struct, gc=False):
    type: str = ""
    text: str | None = None
    refusal: str | None = None
    image_url: str | None = None
    detail: str | None = None
    file_id: str | None = None
    file_url: str | None = None
    file_data: str | None = None
    filename: str | None = None
    audio_url: str | None = None
    input_audio: Json | None = None
    prompt_cache_breakpoint: Any = None
    logprobs: Any = None


class _Tool(Struct, gc=False):
    type: str = "function"
    name: str | None = None
    description: str | None = None
    parameters: Json | None = None
    strict: bool | None = None
    defer_loading: bool | None = None
    execution: str | None = None
    environment: str | Json | None = None
    tools: "list[_Tool] | None" = None


class Item(Struct, gc=False):
    """An item of the input or of the output."""

    type: str | None = None
    id: str | None = None
    role: str | None = None
    content: str | list[_Content] | None = None
    summary: list[_Content] | None = None
    call_id: str | None = None
    name: str | None = None
    arguments: Any = None
    input: Any = None
    action: Any = None
    operation: Any = None
    output: str | list[_Content] | Json | None = None
    execution: str | None = None
    tools: list[_Tool] | Json | None = None


class _Text(Struct, gc=False):
    format: openai.Format | None = None


class _Reasoning(Struct, gc=False):
    effort: str | None = None


class _Body(Struct, gc=False):
    input: str | list[Item] | None = None
    instructions: str | None = None
    tools: list[_Tool] | None = None
    tool_choice: str | Json | None = None
    parallel_tool_calls: bool | None = None
    text: _Text | None = None
    reasoning: _Reasoning | None = None
    include: list[str] | None = None
    max_output_tokens: int | None = None
    temperature: float | None = None
    top_p: float | None = None
    previous_response_id: str | None = None


def decode(wire: WireRequest) -> Request:
    body = shaped(wire.body, _Body)
    builder = RequestBuilder()
    _read_tools(body.tools, builder)
    builder.add("system", read_content(body.instructions, builder))
    if isinstance(body.input, str):
        builder.add("user", read_content(body.input, builder))
    else:
        for item in body.input or ():
            _read_item(item, builder)
    for field in ("conversation", "prompt"):
        if wire.body.get(field):
            builder.mark_server_state(field)
    if wire.body.get("preset") and not wire.body.get("model"):
        builder.mark_remote_tool("preset")  # Perplexity's presets search the web.
    if isinstance(body.tool_choice, dict) and "tools" in body.tool_choice:
        builder.mark_lost("the list of allowed tools")
    schema, strict = openai.read_format(body.text.format if body.text else None)
    return structs.replace(
        builder.build(wire),
        tool_choice=openai.read_choice(body.tool_choice),
        parallel_tool_calls=body.parallel_tool_calls is not False,
        output_schema=schema,
        strict_output=strict,
        max_tokens=body.max_output_tokens,
        temperature=body.temperature,
        top_p=body.top_p,
        effort=body.reasoning.effort if body.reasoning else None,
        previous_response_id=body.previous_response_id,
    )


def _read_tools(given: list[_Tool] | None, builder: RequestBuilder) -> None:
    tools = builder.tools
    for tool in given or ():
        name, description = tool.name or tool.type, tool.description or ""
        is_local = tool.execution == "client" or value_at(tool.environment, ["type"]) == "local"
        if tool.type == "function" or (tool.type == _SEARCH and tool.execution == "client"):
            new = Tool(name, description, tool.parameters or {}, bool(tool.strict))
            if tools.setdefault(name, new) != new and _NAMESPACES in builder.unmapped:
                # Two namespaces share this tool name. Setting `native` prevents translation.
                tools[name] = Tool(name, native="namespace")
        elif tool.type in _RUN_BY_THE_APP or is_local:
            name = "computer" if tool.type.startswith("computer") else name
            tools[name] = Tool(name, description, native=tool.type)
        elif tool.type == "namespace":
            builder.mark_lost(_NAMESPACES)
            _read_tools(tool.tools, builder)
        elif tool.type != _SEARCH:
            # Tool search does not count as a remote tool: it reads only this request's own tools.
            builder.mark_remote_tool(tool.type)
        builder.mark_lost(DEFERRED_TOOLS, tool.defer_loading)


def _read_item(item: Item, builder: RequestBuilder) -> None:
    kind = item.type or ("message" if item.role else "item_reference")
    if kind == "message":
        builder.extend(item.role or "user", read_content(item.content, builder))
    elif call := call_in(item):
        builder.extend("assistant", [builder.call(item.call_id, *call)])
    elif kind == "reasoning":
        builder.extend("assistant", [reasoning_in(item)])
    elif kind.endswith("_call_output") and kind != "clock_call_output":
        parts = read_content(item.output, builder)
        builder.add("tool", [builder.result(item.call_id, item.name, parts)])
    elif kind in ("additional_tools", "tool_search_output", "tool_search_call"):
        builder.mark_lost(DEFERRED_TOOLS)
        listed = item.tools if isinstance(item.tools, list) else []
        _read_tools(listed, builder)
        if kind == "tool_search_output" and item.execution == "client":
            found = Text(to_json({"tools": [tool.name for tool in listed]}))
            builder.add("tool", [builder.result(item.call_id, _SEARCH, [found])])
    elif kind == "configuration_update" and item.tools:
        # Such an update can add any tool, so it is treated as a tool that the provider runs.
        builder.mark_remote_tool(kind)
    elif kind in ("item_reference", "compaction", "mcp_approval_response"):
        # A compaction is the earlier history, encrypted: only the provider can read it.
        builder.add("assistant", [builder.mark_server_state(kind)])
    else:
        builder.extend("assistant", [Opaque(kind)])


def call_in(item: Item) -> tuple[str, str] | None:
    """Return the name and arguments, if the item calls a tool that the app runs."""
    match item.type:
        case "function_call":
            return item.name or "", arguments_text(item.arguments)
        case "custom_tool_call":
            return item.name or "", to_json({"input": item.input})
        case "tool_search_call" if item.execution == "client":
            return _SEARCH, to_json(item.arguments or {})
        case "local_shell_call" | "shell_call" | "apply_patch_call" | "computer_call":
            return item.type.removesuffix("_call"), to_json(item.action or item.operation or {})
    return None


def reasoning_in(item: Item) -> Reasoning:
    parts = item.content if item.content and isinstance(item.content, list) else item.summary
    return Reasoning("\n\n".join(part.text or "" for part in parts or ()))


def read_content(
    content: str | list[_Content] | Json | None, builder: RequestBuilder
) -> list[Part]:
    if isinstance(content, list):
        return [_read_part(part, builder) for part in content]
    if isinstance(content, dict):
        return [_read_part(shaped(content, _Content), builder)]
    return [Text(content)] if content else []


def _read_part(part: _Content, builder: RequestBuilder) -> Part:
    if (text := part.refusal or part.text) is not None:
        return Text(text, bool(part.prompt_cache_breakpoint))
    if part.file_id:
        return builder.mark_server_state("file_id")
    if part.image_url:
        builder.mark_lost("image detail", part.detail not in (None, "auto"))
        return media_at(part.image_url, "image")
    if part.audio_url:
        return media_at(part.audio_url, "audio")
    if audio := part.input_audio:
        return Media("audio", f"audio/{audio.get('format') or 'wav'}", str(audio.get("data", "")))
    if part.type == "input_video_reference":
        # The app keeps the video, and sends its frames when the model asks for them.
        return builder.mark_server_state("video_id")
    if source := part.file_data or part.file_url:
        return media_at(source, name=part.filename)
    return Opaque(part.type)


def encode(request: Request, editor: BodyEditor) -> None:
    output, instruction = openai.write_format(request, editor)
    items = [item for message in request.messages for item in _write_message(message, editor)]
    editor.set("input", openai.with_instruction(items, instruction))
    editor.set("text.format", output)
    if request.tools:
        functions = (openai.write_tool(tool, editor) for tool in request.tools)
        # Responses defaults to `strict: true`, so `strict` is always written.
        editor.set("tools", [{"type": "function", **f, "strict": "strict" in f} for f in functions])
        mode, _, name = (request.tool_choice or "").partition(":")
        editor.set("tool_choice", {"type": "function", "name": name} if name else mode or None)
        editor.set("parallel_tool_calls", None if request.parallel_tool_calls else False)


def _write_message(message: Message, editor: BodyEditor) -> list[Json]:
    def content(parts: Sequence[Text | Media]) -> str | list[Json]:
        return openai.write_content(parts, "input_text", _write_media, "openai-responses", editor)

    items: list[Json] = []
    if parts := [part for part in message.parts if isinstance(part, (Text, Media))]:
        if message.role == "assistant":
            refuse_media(parts, "an openai-responses assistant message")
        items.append({"type": "message", "role": message.role, "content": content(parts)})
    for call in message.tool_calls:
        fields = {"call_id": call.id, "name": call.name, "arguments": call.arguments}
        items.append({"type": "function_call", **fields})
    for result in message.tool_results:
        openai.note_error_flag(result, editor)
        output = content(result.parts)
        items.append({"type": "function_call_output", "call_id": result.call_id, "output": output})
    return items


def _write_media(media: Media) -> Json | None:
    if media.kind == "image" and media.mime in COMMON_IMAGES:
        return {"type": "input_image", "image_url": media_url(media), "detail": "auto"}
    if not is_pdf(media):
        return None
    if media.url:
        return {"type": "input_file", "file_url": media.url}
    name = media.name or "document.pdf"
    return {"type": "input_file", "filename": name, "file_data": media_url(media)}
