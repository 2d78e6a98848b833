"""generateContent requests, to and from the neutral form."""

from functools import lru_cache
from typing import Any

from msgspec import Struct, structs

from relevo_proxy.dialects import google
from relevo_proxy.dialects.bodies import Json, shaped, to_json
from relevo_proxy.dialects.body_editor import BodyEditor, present, value_at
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
from relevo_proxy.dialects.parts import RequestBuilder, arguments_of, split_system, standard_base64
from relevo_proxy.dialects.rules import effort_of_budget
from relevo_proxy.dialects.schemas import from_openapi

# The keys inside these fields are the app's own, and keep their spelling.
_FIELDS_WITH_APP_KEYS = frozenset(
    {"args", "response", "labels", "parameters", "parametersJsonSchema"}
    | {"responseSchema", "responseJsonSchema", "schema"}
)
_LISTS = frozenset({"contents", "parts", "tools", "functionDeclarations", "safetySettings"})
# Google's older SDKs write enums as numbers.
_MODES = {"1": "auto", "2": "any", "3": "none"}
_MODALITIES = {"1": "TEXT", "2": "IMAGE", "3": "AUDIO"}


def camel_cased(body: Json) -> Json:
    """Spell keys in camel case, and wrap a lone object where a list belongs."""
    result = {}
    for key, value in body.items():
        if "_" in key:
            key = _in_camel_case(key)
        if type(value) is not str and key not in _FIELDS_WITH_APP_KEYS:
            if isinstance(value, dict):
                value = [camel_cased(value)] if key in _LISTS else camel_cased(value)
            elif isinstance(value, list):
                value = [camel_cased(item) if isinstance(item, dict) else item for item in value]
        result[key] = value
    return result


@lru_cache(maxsize=256)
def _in_camel_case(key: str) -> str:
    first, *rest = key.split("_")
    return first + "".join(map(str.capitalize, rest))


class _Blob(Struct, rename="camel", gc=False):
    mime_type: str | None = None
    data: str | None = None
    file_uri: str | None = None


class PartialArgument(Struct, rename="camel", gc=False):
    json_path: str = ""
    string_value: str | None = None
    number_value: int | float | None = None
    bool_value: bool | None = None


class Function(Struct, rename="camel", gc=False):
    """A tool call or its result."""

    id: str | None = None
    name: str = ""
    args: Json | None = None
    partial_args: list[PartialArgument] | None = None
    response: Any = None
    parts: "list[Piece] | None" = None


class Piece(Struct, rename="camel", gc=False):
    """What Gemini calls a part."""

    text: str | None = None
    thought: bool | None = None
    inline_data: _Blob | None = None
    file_data: _Blob | None = None
    function_call: Function | None = None
    function_response: Function | None = None
    thought_signature: str | None = None
    executable_code: Any = None
    code_execution_result: Any = None
    tool_call: Any = None
    tool_response: Any = None
    video_metadata: Any = None


class Content(Struct, gc=False):
    role: str | None = None
    parts: list[Piece] | None = None


class _Declaration(Struct, rename="camel", gc=False):
    name: str = ""
    description: str | None = None
    parameters: Json | None = None
    parameters_json_schema: Json | None = None


class _Calling(Struct, rename="camel", gc=False):
    mode: str | int | None = None
    allowed_function_names: list[str] | None = None


class _ToolConfig(Struct, rename="camel", gc=False):
    function_calling_config: _Calling | None = None


class _Thinking(Struct, rename="camel", gc=False):
    thinking_level: str | None = None
    thinking_budget: int | None = None


class _Config(Struct, rename="camel", gc=False):
    max_output_tokens: int | None = None
    temperature: float | None = None
    top_p: float | None = None
    stop_sequences: list[str] | None = None
    response_mime_type: str | None = None
    response_schema: Json | None = None
    response_json_schema: Json | None = None
    response_format: Json | list[Json] | None = None
    response_modalities: list[str | int] | None = None
    thinking_config: _Thinking | None = None


class _Body(Struct, rename="camel", gc=False):
    contents: list[Content]
    system_instruction: Content | None = None
    tools: list[Json] | None = None
    tool_config: _ToolConfig | None = None
    generation_config: _Config | None = None
    cached_content: str | None = None
    continuation_token: Any = None


def decode(wire: WireRequest) -> Request:
    body = shaped(camel_cased(wire.body), _Body)
    builder = RequestBuilder()
    if body.system_instruction:
        builder.add("system", _read_pieces(body.system_instruction.parts, builder))
    for content in body.contents:
        builder.add(content.role, _read_pieces(content.parts, builder))
    if body.cached_content:
        builder.mark_server_state("cachedContent")
    if body.continuation_token:
        builder.mark_server_state("continuationToken")
    tools = _read_tools(body.tools or [], builder)
    calling = (body.tool_config and body.tool_config.function_calling_config) or _Calling()
    mode = _MODES.get(str(calling.mode)) or str(calling.mode or "").lower()
    config = body.generation_config or _Config()
    outputs = [_MODALITIES.get(str(kind), str(kind)) for kind in config.response_modalities or ()]
    thinking = config.thinking_config or _Thinking()
    level = (thinking.thinking_level or "").lower().replace("thinking_level_unspecified", "")
    builder.mark_lost("the list of allowed answers", config.response_mime_type == "text/x.enum")
    tool_choice = google.read_choice(mode, calling.allowed_function_names, tools, builder)
    return structs.replace(
        builder.build(wire),
        tools=tools,
        tool_choice=tool_choice,
        output_schema=_read_schema(config),
        other_outputs=tuple([kind for kind in outputs if kind.upper() != "TEXT"]),
        max_tokens=config.max_output_tokens,
        temperature=config.temperature,
        top_p=config.top_p,
        stop=tuple(config.stop_sequences or ()),
        effort=level or effort_of_budget(thinking.thinking_budget),
    )


def _read_schema(config: _Config) -> Json | None:
    given = config.response_format
    for one in [given] if isinstance(given, dict) else given or ():
        if isinstance(schema := value_at(one, ["text", "schema"]), dict):
            return schema
        if "json" in str(value_at(one, ["text", "mimeType"])).lower():
            return {}
    if config.response_mime_type != "application/json":
        return None
    return config.response_json_schema or from_openapi(config.response_schema or {})


def _read_tools(groups: list[Json], builder: RequestBuilder) -> tuple[Tool, ...]:
    tools = []
    for kind, value in [item for group in groups for item in group.items()]:
        if kind == "functionDeclarations":
            for given in shaped(value or [], list[_Declaration]):
                schema = given.parameters_json_schema or from_openapi(given.parameters or {})
                tools.append(Tool(given.name, given.description or "", schema))
        elif kind == "computerUse":
            tools.append(Tool(kind, native=kind))
        elif value is not None:
            builder.mark_remote_tool(kind)
    return tuple(tools)


def _read_pieces(pieces: list[Piece] | None, builder: RequestBuilder) -> list[Part]:
    return [read_piece(piece, builder) for piece in pieces or ()]


def read_piece(piece: Piece, builder: RequestBuilder) -> Part:
    if call := piece.function_call:
        return builder.call(call.id, call.name, to_json(call.args or {}))
    if piece.text is not None:
        return Reasoning(piece.text) if piece.thought else Text(piece.text)
    if result := piece.function_response:
        text, failed = google.read_result(result.response)
        parts = [Text(text), *_read_pieces(result.parts, builder)]
        return builder.result(result.id, result.name, parts, failed)
    if blob := piece.inline_data or piece.file_data:
        builder.mark_lost("video clipping", piece.video_metadata)
        return google.read_media(None, blob.mime_type, blob.data, blob.file_uri, builder)
    if piece.executable_code or piece.code_execution_result:
        return Opaque("code execution")
    if piece.tool_call or piece.tool_response or not piece.thought_signature:
        return Opaque("a built-in tool's part")
    return Reasoning("")


def encode(request: Request, editor: BodyEditor) -> None:
    system, turns = split_system(request.messages, editor)
    contents: list[Json] = []
    previous = None
    for turn in turns:
        parts = [piece for part in turn.parts if (piece := _write_part(part))]
        # Gemini needs tool results in a `user` message of their own, apart from user text.
        side = {"assistant": "model", "tool": "tool"}.get(turn.role, "user")
        if side == previous:
            contents[-1]["parts"] += parts
        else:
            contents.append({"role": "model" if side == "model" else "user", "parts": parts})
        previous = side
        returned = (part for result in turn.tool_results for part in result.parts)
        if media := [_write_part(part) for part in returned if isinstance(part, Media)]:
            editor.note("media in a tool result is sent in a user message after it")
            contents.append({"role": "user", "parts": media})
            previous = "user"
    if system:
        editor.set("systemInstruction", {"parts": [{"text": part.text} for part in system]})
    editor.set("contents", contents)
    if request.output_schema is not None:
        editor.set("generationConfig.responseMimeType", "application/json")
        editor.set("generationConfig.responseJsonSchema", request.output_schema or None)
    if request.tools:
        declarations = [
            google.write_function(tool, "parametersJsonSchema") for tool in request.tools
        ]
        editor.set("tools", [{"functionDeclarations": declarations}])
        mode, allowed = google.write_choice(request, editor)
        if mode:
            config = present(mode=mode.upper(), allowedFunctionNames=allowed)
            editor.set("toolConfig.functionCallingConfig", config)


def _write_part(part: Part) -> Json | None:
    """Write a part. Call ids are left out, as Vertex AI refuses them; results match by order."""
    if isinstance(part, Text):
        return {"text": part.text}
    if isinstance(part, ToolCall):
        return {"functionCall": {"name": part.name, "args": arguments_of(part)}}
    if isinstance(part, ToolResult):
        text = "\n\n".join(piece.text for piece in part.parts if isinstance(piece, Text))
        response = {"error" if part.is_error else "output": text}
        return {"functionResponse": {"name": part.name, "response": response}}
    if isinstance(part, Media) and part.url:
        return {"fileData": present(mimeType=google.mime_for(part), fileUri=part.url)}
    if isinstance(part, Media):
        return {"inlineData": {"mimeType": google.mime_for(part), "data": standard_base64(part)}}
    return None
