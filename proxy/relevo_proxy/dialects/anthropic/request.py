"""Messages requests, to and from the neutral form."""

from collections.abc import Sequence
from typing import Any

from msgspec import Struct, structs

from relevo_proxy.dialects import claude
from relevo_proxy.dialects.anthropic.fitting import THINKING_OFF
from relevo_proxy.dialects.bodies import Json, shaped, to_json
from relevo_proxy.dialects.body_editor import BodyEditor, present
from relevo_proxy.dialects.neutral import (
    Media,
    Opaque,
    Part,
    Reasoning,
    Request,
    Text,
    Tool,
    ToolCall,
    ToolResult,
    WireRequest,
)
from relevo_proxy.dialects.parts import (
    COMMON_IMAGES,
    DEFERRED_TOOLS,
    PDF,
    RequestBuilder,
    arguments_of,
    checked_name,
    document_text,
    is_pdf,
    split_system,
    standard_base64,
    unsupported,
    write_function,
)
from relevo_proxy.dialects.rules import effort_of_budget, rule_for
from relevo_proxy.dialects.schemas import for_anthropic, object_schema

_RUN_BY_THE_APP = ("bash_", "text_editor_", "computer_", "memory_", "browser_", "wait_")


class _Source(Struct, gc=False):
    type: str = ""
    media_type: str | None = None
    data: str | None = None
    url: str | None = None
    content: "str | list[_Block] | None" = None


class _Block(Struct, gc=False):
    type: str = ""
    text: str | None = None
    thinking: str | None = None
    id: str | None = None
    name: str | None = None
    input: Any = None
    tool_use_id: str | None = None
    tool_name: str | None = None
    content: "str | list[_Block] | Json | None" = None
    is_error: bool | None = None
    source: str | _Source | None = None
    title: str | None = None
    context: str | None = None
    file_id: str | None = None
    encrypted_content: str | None = None
    signature: str | None = None
    tool: "_Tool | None" = None
    tool_changes: "list[_Block] | None" = None
    citations: Any = None
    cache_control: Any = None


class _Turn(Struct, gc=False):
    role: str
    content: str | list[_Block] | None = None
    output_config: Any = None
    clear_at: Any = None


class _Tool(Struct, gc=False):
    type: str | None = None
    name: str = ""
    description: str | None = None
    input_schema: Json | None = None
    input_examples: Any = None
    definition: "_Tool | None" = None
    strict: bool | None = None
    defer_loading: bool | None = None
    cache_control: Any = None


class _Choice(Struct, gc=False):
    type: str = "auto"
    name: str | None = None
    disable_parallel_tool_use: bool | None = None


class _Format(Struct, gc=False):
    schema: Json | None = None


class _Output(Struct, gc=False):
    effort: str | None = None
    format: _Format | None = None


class _Thinking(Struct, gc=False):
    type: str = ""
    budget_tokens: int | None = None


class _Body(Struct, gc=False):
    messages: list[_Turn]
    system: str | list[_Block] | None = None
    tools: list[_Tool] | None = None
    tool_choice: _Choice | None = None
    output_config: _Output | None = None
    output_format: _Format | None = None
    thinking: _Thinking | None = None
    max_tokens: int | None = None
    temperature: float | None = None
    top_p: float | None = None
    stop_sequences: list[str] | None = None
    cache_control: Any = None
    container: Any = None
    mcp_servers: Any = None
    thread: Json | None = None


def decode(wire: WireRequest) -> Request:
    body = shaped(wire.body, _Body)
    builder = RequestBuilder()
    for tool in body.tools or ():
        _read_tool(tool, builder)
    builder.add("system", _read_content(body.system, builder))
    for turn in body.messages:
        builder.add(turn.role, _read_content(turn.content, builder))
        builder.mark_lost("a system message's settings", turn.output_config or turn.clear_at)
    if body.container:
        builder.mark_server_state("container")
    if body.thread and body.thread.get("type") != "create":
        builder.mark_server_state("thread")
    if body.mcp_servers:
        builder.mark_remote_tool("mcp")
    output = body.output_config or _Output()
    answer = output.format or body.output_format
    choice = body.tool_choice
    builder.cache |= bool(body.cache_control)
    return structs.replace(
        builder.build(wire),
        tool_choice=_read_choice(choice) if choice else None,
        parallel_tool_calls=not (choice and choice.disable_parallel_tool_use),
        output_schema=answer.schema if answer else None,
        max_tokens=body.max_tokens,
        temperature=body.temperature,
        top_p=body.top_p,
        stop=tuple(body.stop_sequences or ()),
        effort=_read_effort(body.thinking, output.effort, wire.model),
    )


def _read_choice(choice: _Choice) -> str:
    return {"any": "required", "tool": f"tool:{choice.name}"}.get(choice.type, choice.type)


def _read_effort(thinking: _Thinking | None, effort: str | None, model: str) -> str | None:
    if thinking is None and effort is None:
        return None
    default = rule_for("", model, {}).default_effort
    if thinking is None:
        # If a model does not think by default, an effort alone only sets the answer's length.
        return "none" if effort and default == "none" else effort
    if thinking.type in THINKING_OFF:
        return "none"
    usual = "high" if default in (None, "none") else default
    return effort or effort_of_budget(thinking.budget_tokens) or usual


def _read_tool(tool: _Tool, builder: RequestBuilder) -> None:
    kind, name = tool.type or "custom", tool.name
    if kind == "custom":
        schema = tool.input_schema or {}
        builder.tools[name] = Tool(name, tool.description or "", schema, bool(tool.strict))
    elif kind.startswith(_RUN_BY_THE_APP):
        builder.tools[name or kind] = Tool(name or kind, native=kind)
    elif not kind.startswith("tool_search_"):
        # Tool search does not count as a remote tool: it reads only this request's own tools.
        builder.mark_remote_tool(kind)
    builder.mark_lost(DEFERRED_TOOLS, tool.defer_loading)
    builder.mark_lost("the tools' input examples", tool.input_examples)
    builder.cache |= bool(tool.cache_control)


def _read_content(content: str | list[_Block] | Json | None, builder: RequestBuilder) -> list[Part]:
    if isinstance(content, list):
        return [part for block in content for part in _read_block(block, builder)]
    return [Text(content if isinstance(content, str) else to_json(content))] if content else []


def _read_block(block: _Block, builder: RequestBuilder) -> list[Part]:
    if block.citations:
        builder.mark_lost("citations")
    if block.type == "text":
        return [Text(block.text or "", bool(block.cache_control))]
    builder.cache |= bool(block.cache_control)
    match block.type:
        case "tool_use":
            return [builder.call(block.id, block.name or "", to_json(block.input or {}))]
        case "tool_result":
            parts = _read_content(block.content, builder)
            return [builder.result(block.tool_use_id, None, parts, bool(block.is_error))]
        case "thinking" | "redacted_thinking":
            return [Reasoning(block.thinking or "")]
        case "image" | "document" if isinstance(block.source, _Source):
            return _read_source(block, block.source, builder)
        case "compaction" if block.encrypted_content or block.signature or block.tool_changes:
            return [builder.mark_server_state("compaction")]
        case "search_result" | "compaction":
            about = (text for text in (block.title, block.source) if isinstance(text, str))
            return [*map(Text, about), *_read_content(block.content, builder)]
        case "tool_reference":
            return [Text(f"The tool {block.tool_name} is available.")]
        case "tool_addition" | "tool_search_tool_result":
            builder.mark_lost(DEFERRED_TOOLS)
            if block.tool and block.tool.type != "tool_reference":
                _read_tool(block.tool.definition or block.tool, builder)
            return []
        case "server_tool_use" if (block.name or "").startswith("tool_search_"):
            return []
    return [builder.mark_server_state("file_id") if block.file_id else Opaque(block.type)]


def _read_source(block: _Block, source: _Source, builder: RequestBuilder) -> list[Part]:
    if source.type == "file":
        return [builder.mark_server_state("file_id")]
    if block.type == "image":
        return [Media("image", source.media_type, source.data, source.url)]
    about: list[Part] = [Text(text) for text in (block.title, block.context) if text]
    if source.type in ("text", "content"):
        return about + _read_content(source.data or source.content, builder)
    return [*about, Media("document", source.media_type or PDF, source.data, source.url)]


def encode(request: Request, editor: BodyEditor) -> None:
    system, turns = split_system(request.messages, editor)
    if schema := claude.write_schema(request, system, "Anthropic", editor):
        editor.set("output_config.format", {"type": "json_schema", "schema": schema})
    messages = claude.write_turns(turns, _write_blocks, "an anthropic assistant message")
    blocks = _write_blocks(system)
    editor.set("system", blocks or None)
    editor.set("messages", messages)
    editor.set("cache_control", {"type": "ephemeral"} if request.cache else None)
    blocks = [*blocks, *(block for message in messages for block in message["content"])]
    marked = [block for block in blocks if "cache_control" in block]
    for block in marked[: -(claude.MAX_CACHE_MARKERS - request.cache)]:
        del block["cache_control"]
        editor.note("the earliest cache markers dropped: Anthropic takes four")
    if request.tools:
        editor.set("tools", [_write_tool(tool, editor) for tool in request.tools])
        editor.set("tool_choice", _write_choice(request))


def _write_choice(request: Request) -> Json | None:
    if request.tool_choice is None and request.parallel_tool_calls:
        return None
    mode, _, name = (request.tool_choice or "auto").partition(":")
    serial = True if not request.parallel_tool_calls and mode != "none" else None
    kind = "any" if mode == "required" else mode
    return present(type=kind, name=name or None, disable_parallel_tool_use=serial)


def _write_tool(tool: Tool, editor: BodyEditor) -> Json:
    checked_name(tool.name, "Anthropic", 128)
    written = write_function(tool, "input_schema", for_anthropic, editor)
    if "strict" in written and written["input_schema"] != object_schema(tool.schema):
        editor.note("a tool's schema is adapted: objects are closed, bounds are described")
    return written


def _write_blocks(parts: Sequence[Part]) -> list[Json]:
    blocks = []
    for part in parts:
        # Anthropic refuses a text block of only white space.
        if isinstance(part, Text) and part.text.strip():
            marker = {"type": "ephemeral"} if part.cache else None
            blocks.append(present(type="text", text=part.text, cache_control=marker))
        elif isinstance(part, Media):
            blocks.append(_write_media(part))
        elif isinstance(part, ToolCall):
            arguments = arguments_of(part)
            blocks.append(present(type="tool_use", id=part.id, name=part.name, input=arguments))
        elif isinstance(part, ToolResult):
            fields = present(
                content=_write_blocks(part.parts) or None, is_error=part.is_error or None
            )
            blocks.append({"type": "tool_result", "tool_use_id": part.call_id, **fields})
    return blocks


def _write_media(media: Media) -> Json:
    if (media.kind == "image" and media.mime in COMMON_IMAGES) or is_pdf(media):
        if media.url:
            return {"type": media.kind, "source": {"type": "url", "url": media.url}}
        if media.mime:
            source = {"type": "base64", "media_type": media.mime, "data": standard_base64(media)}
            return {"type": media.kind, "source": source}
    if (text := document_text(media)) is not None:
        source = {"type": "text", "media_type": "text/plain", "data": text}
        return {"type": "document", "source": source}
    raise unsupported(media, "anthropic")
