"""Converse requests, to and from the neutral form."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from msgspec import Struct, structs

from relevo_proxy.dialects import claude
from relevo_proxy.dialects.bedrock.families import read_effort
from relevo_proxy.dialects.bodies import Json, parse_object, shaped, to_json
from relevo_proxy.dialects.body_editor import BodyEditor, present, value_at
from relevo_proxy.dialects.neutral import (
    Kind,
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
    PDF,
    RequestBuilder,
    arguments_of,
    checked_name,
    document_text,
    split_system,
    standard_base64,
    unsupported,
    write_function,
)
from relevo_proxy.dialects.schemas import for_anthropic

_CACHE_POINT = {"cachePoint": {"type": "default"}}
_OFFICE = "application/vnd.openxmlformats-officedocument"
# The media type of each format that Converse takes.
_FORMATS: dict[Kind, dict[str, str]] = {
    "image": {name: f"image/{name}" for name in ("png", "jpeg", "gif", "webp")},
    "video": {
        **{name: f"video/{name}" for name in ("mp4", "webm", "mpeg")},
        "mpg": "video/mpeg",
        "mov": "video/quicktime",
        "mkv": "video/x-matroska",
        "flv": "video/x-flv",
        "wmv": "video/x-ms-wmv",
        "three_gp": "video/3gpp",
    },
    "audio": {
        "mp3": "audio/mpeg",
        **{name: f"audio/{name}" for name in ("wav", "aac", "flac", "ogg", "opus", "mp4", "webm")},
    },
    "document": {
        "pdf": PDF,
        "csv": "text/csv",
        "html": "text/html",
        "txt": "text/plain",
        "md": "text/markdown",
        "doc": "application/msword",
        "xls": "application/vnd.ms-excel",
        "docx": f"{_OFFICE}.wordprocessingml.document",
        "xlsx": f"{_OFFICE}.spreadsheetml.sheet",
    },
}


class _Source(Struct, rename="camel", gc=False):
    bytes: str | None = None
    text: str | None = None
    content: "list[_Block] | None" = None
    s3_location: Any = None


class _File(Struct, gc=False):
    source: _Source
    format: str | None = None
    name: str | None = None
    context: str | None = None
    citations: Any = None


class ToolUse(Struct, rename="camel", gc=False):
    tool_use_id: str | None = None
    name: str = ""
    input: Any = None
    type: str | None = None


class _ToolResult(Struct, rename="camel", gc=False):
    tool_use_id: str | None = None
    content: "list[_Block] | None" = None
    status: str | None = None


class _Passage(Struct, gc=False):
    """A search result, or an answer with citations."""

    title: str | None = None
    source: str | None = None
    content: "list[_Block] | None" = None


class _Block(Struct, rename="camel", gc=False):
    text: str | None = None
    json: Any = None
    image: _File | None = None
    document: _File | None = None
    video: _File | None = None
    audio: _File | None = None
    tool_use: ToolUse | None = None
    tool_result: _ToolResult | None = None
    reasoning_content: Json | None = None
    guard_content: Json | None = None
    search_result: _Passage | None = None
    citations_content: _Passage | None = None
    cache_point: Any = None


class _Turn(Struct, gc=False):
    role: str
    content: list[_Block] | None = None


class _ToolSpec(Struct, rename="camel", gc=False):
    name: str
    description: str | None = None
    input_schema: dict[str, Json] | None = None
    strict: bool | None = None


class _Tool(Struct, rename="camel", gc=False):
    tool_spec: _ToolSpec | None = None
    system_tool: _ToolSpec | None = None
    cache_point: Any = None


class _ToolConfig(Struct, rename="camel", gc=False):
    tools: list[_Tool] | None = None
    tool_choice: Json | None = None


class _Inference(Struct, rename="camel", gc=False):
    max_tokens: int | None = None
    temperature: float | None = None
    top_p: float | None = None
    stop_sequences: list[str] | None = None


class _Body(Struct, rename="camel", gc=False):
    messages: list[_Turn] | None = None
    system: list[_Block] | None = None
    inference_config: _Inference | None = None
    tool_config: _ToolConfig | None = None


SCHEMA_FIELD = "outputConfig.textFormat.structure.jsonSchema.schema"


def decode(wire: WireRequest) -> Request:
    body = shaped(wire.body, _Body)
    builder = RequestBuilder()
    if ":prompt/" in wire.model or body.messages is None:
        builder.mark_server_state("a managed prompt")
    builder.add("system", _read_blocks(body.system, builder))
    for turn in body.messages or ():
        builder.add(turn.role, _read_blocks(turn.content, builder))
    tools = body.tool_config or _ToolConfig()
    for tool in tools.tools or ():
        _read_tool(tool, builder)
    inference = body.inference_config or _Inference()
    schema = value_at(wire.body, SCHEMA_FIELD.split("."))
    return structs.replace(
        builder.build(wire),
        tool_choice=_read_choice(tools.tool_choice) if tools.tool_choice else None,
        output_schema=parse_object(shaped(schema, str).encode()) if schema else None,
        max_tokens=inference.max_tokens,
        temperature=inference.temperature,
        top_p=inference.top_p,
        stop=tuple(inference.stop_sequences or ()),
        effort=read_effort(wire.body, wire.model),
    )


def _read_choice(choice: Json) -> str:
    if "tool" in choice:
        return f"tool:{value_at(choice, ('tool', 'name'))}"
    return "required" if "any" in choice else "auto"


def _read_tool(tool: _Tool, builder: RequestBuilder) -> None:
    if spec := tool.tool_spec:
        schema = (spec.input_schema or {}).get("json", {})
        builder.tools[spec.name] = Tool(
            spec.name, spec.description or "", schema, bool(spec.strict)
        )
    elif tool.cache_point:
        builder.cache = True
    else:
        builder.mark_remote_tool(tool.system_tool.name if tool.system_tool else "unknown")


def _read_blocks(blocks: list[_Block] | None, builder: RequestBuilder) -> list[Part]:
    parts: list[Part] = []
    for block in blocks or ():
        if not block.cache_point:
            parts += _read_block(block, builder)
        elif parts and isinstance(last := parts[-1], Text):
            parts[-1] = Text(last.text, cache=True)
        else:
            builder.cache = True
    return parts


def _read_block(block: _Block, builder: RequestBuilder) -> list[Part]:
    if block.text is not None:
        return [Text(block.text)]
    if block.json is not None:
        return [Text(to_json(block.json))]
    if call := block.tool_use:
        if call.type == "server_tool_use":
            return [Opaque(call.type)]
        return [builder.call(call.tool_use_id, call.name, to_json(call.input or {}))]
    if result := block.tool_result:
        parts = _read_blocks(result.content, builder)
        return [builder.result(result.tool_use_id, None, parts, result.status == "error")]
    if block.reasoning_content is not None:
        text = value_at(block.reasoning_content, ("reasoningText", "text"))
        return [Reasoning(shaped(text or "", str))]
    if guarded := block.guard_content:
        builder.mark_lost("the marks on what the guardrail checks")
        text = value_at(guarded, ("text", "text"))
        return _read_block(shaped({"text": text, "image": guarded.get("image")}, _Block), builder)
    if passage := block.search_result or block.citations_content:
        builder.mark_lost("citations")
        about = [Text(text) for text in (passage.title, passage.source) if text]
        return [*about, *_read_blocks(passage.content, builder)]
    for kind in _FORMATS:
        if file := getattr(block, kind):
            return _read_file(kind, file, builder)
    return [Opaque("a block of an unknown kind")]


def _read_file(kind: Kind, file: _File, builder: RequestBuilder) -> list[Part]:
    source = file.source
    if source.s3_location:
        return [builder.mark_server_state("s3Location")]
    builder.mark_lost("citations", value_at(file.citations, ("enabled",)))
    context: list[Part] = [Text(file.context)] if file.context else []
    if source.bytes is None:
        texts = [Text(text) for text in (file.name, source.text) if text]
        return [*context, *texts, *_read_blocks(source.content, builder)]
    mime = _FORMATS[kind].get(file.format or "", f"{kind}/{file.format}")
    return [*context, Media(kind, mime, data=source.bytes, name=file.name)]


def encode(request: Request, editor: BodyEditor) -> None:
    system, turns = split_system(request.messages, editor)
    if schema := claude.write_schema(request, system, "Bedrock", editor):
        structure = {"jsonSchema": {"name": "answer", "schema": to_json(schema)}}
        editor.set("outputConfig.textFormat", {"type": "json_schema", "structure": structure})
    system_blocks = _write_blocks(system)
    messages = claude.write_turns(turns, _write_blocks, "a bedrock-converse assistant message")
    for blocks in (message["content"] for message in messages):
        if any("document" in block for block in blocks) and not any("text" in b for b in blocks):
            blocks.insert(0, {"text": "The document is attached."})
            editor.note("a line is added before a document: Bedrock takes none without text")
    if request.cache and messages and messages[-1]["content"][-1:] != [_CACHE_POINT]:
        messages[-1]["content"].append(_CACHE_POINT)
    contents = [system_blocks, *(message["content"] for message in messages)]
    marked = [blocks for blocks in contents for block in blocks if block == _CACHE_POINT]
    for blocks in marked[: -claude.MAX_CACHE_MARKERS]:
        blocks.remove(_CACHE_POINT)
        editor.note("the earliest cache markers dropped: Bedrock takes four")
    for number, document in enumerate(_documents(contents), 1):
        document["name"] = f"{document['name']} {number}"  # Bedrock refuses a repeated name.
    editor.set("system", system_blocks or None)
    editor.set("messages", messages)
    if request.tools:
        _write_tools(request, editor)


def _documents(contents: list[list[Json]]) -> Iterator[Json]:
    for block in (block for blocks in contents for block in blocks):
        if "document" in block:
            yield block["document"]
        elif "toolResult" in block:
            yield from _documents([block["toolResult"]["content"]])


def _write_tools(request: Request, editor: BodyEditor) -> None:
    mode, _, name = (request.tool_choice or "").partition(":")
    if mode == "none":
        editor.note("the tools dropped: Converse cannot list tools and forbid their use")
        return
    editor.set("toolConfig.tools", [_write_tool(tool, editor) for tool in request.tools])
    if mode:
        choice = {"any" if mode == "required" else mode: present(name=name or None)}
        editor.set("toolConfig.toolChoice", choice)
    if not request.parallel_tool_calls:
        editor.note("parallel_tool_calls dropped: Converse has no such parameter")


def _write_tool(tool: Tool, editor: BodyEditor) -> Json:
    checked_name(tool.name, "Bedrock")
    # Keep `strict` only if the schema already meets Anthropic's rules for strict schemas.
    spec = write_function(
        tool, "inputSchema", lambda s: s if for_anthropic(s) == s else None, editor
    )
    return {"toolSpec": spec | {"inputSchema": {"json": spec["inputSchema"]}}}


def _write_blocks(parts: Sequence[Part]) -> list[Json]:
    blocks: list[Json] = []
    for part in parts:
        if isinstance(part, Text) and part.text.strip():
            blocks.append({"text": part.text})
            if part.cache:
                blocks.append(_CACHE_POINT)
        elif isinstance(part, Media):
            blocks.append(_write_media(part))
        elif isinstance(part, ToolCall):
            name = checked_name(part.name, "Bedrock")
            call = {"toolUseId": part.id, "name": name, "input": arguments_of(part)}
            blocks.append({"toolUse": call})
        elif isinstance(part, ToolResult):
            blocks += _write_result(part)
    return blocks


def _write_result(result: ToolResult) -> list[Json]:
    """Write a tool result. A cache point is not allowed inside one, so it goes after it."""
    written = _write_blocks(result.parts)
    content = [block for block in written if block != _CACHE_POINT]
    for part in result.parts:
        if isinstance(part, Media) and part.kind == "audio":
            raise unsupported(part, "a bedrock-converse tool result")
    status = "error" if result.is_error else None
    block = {"toolResult": present(toolUseId=result.call_id, content=content, status=status)}
    return [block] if len(content) == len(written) else [block, _CACHE_POINT]


def _write_media(media: Media) -> Json:
    mime = "audio/mpeg" if media.mime == "audio/mp3" else media.mime
    name = next((name for name, known in _FORMATS[media.kind].items() if known == mime), None)
    if name is None and document_text(media) is not None:
        name = "txt"
    if name is None or not media.data:
        raise unsupported(media, "bedrock-converse")
    file: Json = {"format": name, "source": {"bytes": standard_base64(media)}}
    if media.kind == "document":
        words = re.findall(r"[A-Za-z0-9()\[\]-]+", media.name or "")
        file["name"] = " ".join(words)[:180].strip() or "Document"
    return {media.kind: file}
