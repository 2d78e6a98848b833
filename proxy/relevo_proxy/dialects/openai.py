"""What OpenAI's two dialects have in common."""

from collections.abc import Callable, Sequence
from typing import Any

from msgspec import Struct

from relevo_proxy.dialects.bodies import Json
from relevo_proxy.dialects.body_editor import BodyEditor, Path, value_at
from relevo_proxy.dialects.neutral import Media, Request, Text, Tokens, Tool, ToolResult, Usage
from relevo_proxy.dialects.parts import (
    checked_name,
    document_text,
    objects,
    text_paths,
    unsupported,
    write_function,
)
from relevo_proxy.dialects.schemas import as_instruction, for_openai_strict, object_schema


class _Lifetimes(Struct, gc=False):
    ttl_12h_tokens: int | None = None


class _Details(Struct, gc=False):
    cached_tokens: int | None = None
    cache_write_tokens: int | None = None
    cache_write_tokens_details: _Lifetimes | None = None
    reasoning_tokens: int | None = None


class _Searches(Struct, gc=False):
    web_search_requests: int | None = None
    web_search_calls: int | None = None


class _Cost(Struct, gc=False):
    total_cost: float | None = None
    upstream_inference_cost: float | None = None


class Counts(Struct, gc=False):
    """A reply's `usage`, with the field names of both dialects and of the compatible hosts."""

    prompt_tokens: int | None = None
    input_tokens: int | None = None
    completion_tokens: int | None = None
    output_tokens: int | None = None
    total_tokens: int | None = None
    prompt_tokens_details: _Details | None = None
    input_tokens_details: _Details | None = None
    completion_tokens_details: _Details | None = None
    output_tokens_details: _Details | None = None
    cached_tokens: int | None = None  # Together
    num_cached_tokens: int | None = None  # Mistral
    prompt_cache_hit_tokens: int | None = None  # DeepSeek
    reasoning_tokens: int | None = None  # Perplexity, SGLang
    service_tier: str | None = None  # Mistral
    cost: float | _Cost | None = None  # OpenRouter, Perplexity
    is_byok: bool | None = None  # OpenRouter
    cost_details: _Cost | None = None  # OpenRouter
    cost_in_usd_ticks: int | None = None  # xAI
    server_tool_use_details: _Searches | None = None  # OpenRouter
    server_side_tool_usage_details: _Searches | None = None  # xAI


_NO_DETAILS = _Details()
_TICKS_PER_USD = 1e10


def read_usage(counts: Counts | None, tier: str | None, searches: int = 0) -> Usage | None:
    if counts is None:
        return None
    prompt = counts.prompt_tokens or counts.input_tokens or 0
    output = counts.completion_tokens or counts.output_tokens or 0
    if prompt <= 0 and output <= 0:
        # Hosts that do not count tokens send zeros. That means unknown usage, not a free call.
        return None
    inputs = counts.prompt_tokens_details or counts.input_tokens_details or _NO_DETAILS
    outputs = counts.completion_tokens_details or counts.output_tokens_details or _NO_DETAILS
    reasoning = outputs.reasoning_tokens or counts.reasoning_tokens or 0
    # xAI and Gemini count reasoning tokens in `total_tokens`, but not in `completion_tokens`.
    if (hidden := (counts.total_tokens or 0) - prompt - output) > 0:
        output += hidden
        reasoning = reasoning or hidden
    cached = (
        inputs.cached_tokens
        or counts.prompt_cache_hit_tokens
        or counts.num_cached_tokens
        or counts.cached_tokens
    )
    # Azure's Grok reports more cached tokens than the prompt has.
    read = min(cached or 0, prompt)
    written = min(inputs.cache_write_tokens or 0, prompt - read)
    lifetimes = inputs.cache_write_tokens_details
    cost = counts.cost.total_cost if isinstance(counts.cost, _Cost) else counts.cost
    if counts.is_byok:
        # With the customer's own provider key, `cost` is only OpenRouter's fee.
        upstream = counts.cost_details and counts.cost_details.upstream_inference_cost
        cost = (cost or 0.0) + upstream if upstream else None
    if counts.cost_in_usd_ticks is not None:
        cost = counts.cost_in_usd_ticks / _TICKS_PER_USD
    if tools := counts.server_tool_use_details or counts.server_side_tool_usage_details:
        searches = tools.web_search_requests or tools.web_search_calls or 0
    return Usage(
        Tokens(prompt - read - written, read, written, output, min(reasoning, output)),
        cache_write_long=min(lifetimes.ttl_12h_tokens or 0, written) if lifetimes else 0,
        service_tier=tier or counts.service_tier,
        web_searches=searches,
        reported_cost_usd=cost,
    )


class Format(Struct, gc=False):
    """A request's output format. Chat nests the schema in `json_schema`; Responses does not."""

    type: str | None = None
    schema: Json | None = None
    strict: bool | None = None
    description: str | None = None
    json_schema: "Format | None" = None


def read_format(given: Format | None) -> tuple[Json | None, bool]:
    """Return the answer's schema, and whether it is enforced."""
    if given is None or given.type not in ("json_schema", "json_object"):
        return None, True
    inner = given.json_schema or given
    schema = inner.schema or {}
    if inner.description and schema:
        schema = {"description": inner.description, **schema}
    return schema, bool(inner.strict) or not schema


def write_format(request: Request, editor: BodyEditor) -> tuple[Json | None, str | None]:
    """Return the output format in Responses' shape, and any instruction for the system prompt."""
    schema = request.output_schema
    if schema is None:
        return None, None
    if not schema:
        # OpenAI rejects JSON mode unless the conversation contains the word "JSON".
        if any("json" in message.text.lower() for message in request.messages):
            return {"type": "json_object"}, None
        editor.note("the system prompt asks for JSON, as JSON mode requires")
        return {"type": "json_object"}, as_instruction(schema)
    if schema.get("type", "object" if "properties" in schema else None) != "object":
        editor.note("the output schema is asked for in the system prompt: it is not an object")
        return None, as_instruction(schema)
    strict = for_openai_strict(schema) if request.strict_output else None
    if request.strict_output and strict is None:
        editor.note("the output schema is not enforced: it does not fit strict mode")
    fields = {"name": "answer", "schema": object_schema(strict or schema), "strict": bool(strict)}
    return {"type": "json_schema", **fields}, None


def write_tool(tool: Tool, editor: BodyEditor) -> Json:
    checked_name(tool.name, "OpenAI")
    return write_function(tool, "parameters", for_openai_strict, editor)


def write_content(
    parts: Sequence[Text | Media],
    text_type: str,
    write_media: Callable[[Media], Json | None],
    dialect: str,
    editor: BodyEditor,
) -> str | list[Json]:
    """Write a message's content. `write_media` returns None for media that the API lacks."""
    texts = [part.text for part in parts if isinstance(part, Text)]
    if len(texts) == len(parts):
        # Write a string, as some OpenAI-compatible hosts refuse a list of parts.
        return "\n\n".join(texts)
    content = []
    for part in parts:
        if isinstance(part, Text):
            content.append({"type": text_type, "text": part.text})
        elif written := write_media(part):
            content.append(written)
        elif (text := document_text(part)) is not None:
            editor.note("an attached text file is sent as text")
            content.append({"type": text_type, "text": text})
        else:
            raise unsupported(part, dialect)
    return content


def read_choice(choice: str | Json | None) -> str | None:
    if not isinstance(choice, dict):
        return "required" if choice == "any" else choice
    inner: Any = choice.get("function") or choice.get("custom") or choice.get("allowed_tools")
    fields = inner if isinstance(inner, dict) else choice
    if isinstance(fields.get("name"), str):
        return f"tool:{fields['name']}"
    return "auto" if fields.get("mode") == "auto" else "required"


def note_error_flag(result: ToolResult, editor: BodyEditor) -> None:
    if result.is_error:
        editor.note("a tool result's error flag dropped: OpenAI has none")


def leading_system(items: object) -> list[Json]:
    """Return the system messages that a conversation starts with."""
    found = []
    for item in items if isinstance(items, list) else ():
        if value_at(item, ["role"]) not in ("system", "developer") or "content" not in item:
            break
        found.append(item)
    return found


def with_instruction(items: list[Json], instruction: str | None) -> list[Json]:
    """Add one more system message after those that the conversation starts with."""
    if instruction is None:
        return items
    at = len(leading_system(items))
    return [*items[:at], {"role": "system", "content": instruction}, *items[at:]]


def system_paths_in(body: Json, field: str) -> list[Path]:
    return [
        path
        for index, message in enumerate(leading_system(body.get(field)))
        for path in text_paths(message["content"], (field, index, "content"))
    ]


def set_system_message(editor: BodyEditor, text: str) -> None:
    """Replace the leading system messages with one message, which keeps the first one's role."""
    messages = objects(editor.get("messages"))
    old = leading_system(messages)
    new = [{"role": old[0]["role"] if old else "system", "content": text}] if text else []
    editor.set("messages", [*new, *messages[len(old) :]])


def endpoint(base: str, action: str) -> str:
    url, mark, query = base.partition("?")
    return f"{url.rstrip('/')}/{action}{mark}{query}"


def error_body(status: int, message: str) -> Json:
    kind = "server_error" if status >= 500 else "invalid_request_error"
    return {"error": {"message": message, "type": kind, "param": None, "code": None}}
