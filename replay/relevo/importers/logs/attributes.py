"""The attributes of a span, in the conventions of each instrumentation.

They are OpenTelemetry's GenAI conventions, OpenLLMetry's older indexed attributes,
OpenInference's, and those of Vercel's AI SDK, Pydantic AI and Google's ADK.
"""

from collections import defaultdict
from typing import Any
from urllib.parse import urlsplit

from msgspec.structs import replace

from relevo.importers.calls import (
    Json,
    LeftOut,
    LoggedCall,
    Origin,
    Reason,
    embedded,
    first,
    is_block,
)

_CHAT_OPERATIONS = ("chat", "generate_content", "text_completion", "completion")
_ADK_REQUEST, _ADK_RESPONSE = "gcp.vertex.agent.llm_request", "gcp.vertex.agent.llm_response"
# Attributes whose values are the app's own JSON, and not further attributes.
_VALUES = (
    ".value",
    "parameters",
    "schema",
    ".arguments",
    ".messages",
    ".definitions",
    ".content",
    "_instructions",
    "metadata",
    "events",
    "prompt.tools",
    "Choice",
    "Calls",
)


def flattened(attributes: Json, prefix: str = "") -> Json:
    """Give nested attributes, as Phoenix exports them, their dotted and numbered names."""
    flat: Json = {}
    for key, value in attributes.items():
        name = prefix + key
        if isinstance(value, list) and value and isinstance(value[0], dict):
            value = value if name.endswith(_VALUES) else {str(n): v for n, v in enumerate(value)}
        if isinstance(value, dict) and not name.endswith(_VALUES):
            flat |= flattened(value, f"{name}.")
        elif value is not None:
            flat[name] = value
    return flat


def is_model_call(attributes: Json) -> bool:
    """Tell a model's call from other spans. An agent's span repeats the messages inside it."""
    if kind := attributes.get("openinference.span.kind"):
        return str(kind).upper() == "LLM"
    if attributes.get(_ADK_REQUEST, "{}") != "{}":
        return True
    if operation := attributes.get("ai.operationId"):
        return str(operation).endswith((".doGenerate", ".doStream"))
    if operation := first(attributes, "gen_ai.operation.name", "llm.request.type"):
        # The conventions allow other names, so a model and its tokens also tell a call.
        has_tokens = {"gen_ai.request.model", "gen_ai.usage.output_tokens"} <= attributes.keys()
        is_whole_run = any(word in str(operation) for word in ("agent", "workflow", "chain"))
        return operation in _CHAT_OPERATIONS or (has_tokens and not is_whole_run)
    return bool(attributes.keys() & {"gen_ai.prompt.0.role", "gen_ai.prompt.0.content"})


def read_attributes(attributes: Json, origin: Origin, some_dropped: bool = False) -> LoggedCall:
    """Read a call from its span's flat attributes."""
    if not attributes:
        return LoggedCall(inputs=[], outputs=[], origin=origin)
    get = attributes.get
    bodies = [
        *map(get, ("input.value", "gen_ai.input.messages", "ai.prompt.messages", _ADK_REQUEST))
    ]
    events = embedded(get("events")) or []
    prompts = embedded(get("llm.prompts"))
    listed = [
        [_openinference_message(each) for each in _numbered(attributes, "llm.input_messages")],
        [_openllmetry_message(each) for each in _numbered(attributes, "gen_ai.prompt")],
        [event for event in events if event.get("event.name") != "gen_ai.choice"],
        prompts[0] if isinstance(prompts, list) and len(prompts) == 1 else None,
    ]
    structured = [body for body in bodies if not isinstance(embedded(body), str | None)]
    if some_dropped:
        # The SDK keeps only so many attributes, and numbered ones soon pass that limit.
        if not structured:
            raise LeftOut(Reason.CUT)
        listed = []
    # LangChain's own result says more than the numbered attributes that were made from it.
    result = embedded(get("output.value"))
    outputs = [
        result if isinstance(result, dict) and "generations" in result else None,
        get("gen_ai.output.messages"),
        _vercel_answer(attributes),
        [_openinference_message(each) for each in _numbered(attributes, "llm.output_messages")],
        [
            {"role": "assistant", **_openllmetry_message(each)}
            for each in _numbered(attributes, "gen_ai.completion")
        ],
        [event for event in events if event.get("event.name") == "gen_ai.choice"],
    ]
    parameters = _parameters(attributes)
    response_id = first(attributes, "gen_ai.response.id", "ai.response.id")
    if "gen_ai.prompt.0.role" in attributes and parameters["tools"] and _is_responses(response_id):
        # In its indexed form, OpenLLMetry drops the calls and results from a Responses history.
        raise LeftOut(Reason.HISTORY_LOST)

    finish = embedded(first(attributes, "gen_ai.response.finish_reasons", "llm.finish_reason"))
    models = ("gen_ai.request.model", "llm.request.model_name", "ai.model.id", "llm.model_name")
    providers = ("gen_ai.provider.name", "llm.provider", "gen_ai.system", "llm.system")
    sessions = ("gen_ai.conversation.id", "session.id", "langfuse.session.id")
    session = first(attributes, *sessions, "traceloop.association.properties.session_id")
    usage = under(attributes, "llm.token_count") or (
        under(attributes, "ai.usage")
        | under(attributes, "llm.usage")
        | under(attributes, "gen_ai.usage")
    )
    return LoggedCall(
        inputs=[*structured, *listed, *bodies, get("gen_ai.prompt")],
        outputs=[*outputs, get("output.value"), get("gen_ai.completion"), get(_ADK_RESPONSE)],
        model=get("gen_ai.request.model") or parameters.get("model") or first(attributes, *models),
        parameters=parameters,
        usage=usage,
        finish=finish[0] if finish and isinstance(finish, list) else finish,
        response_id=response_id,
        response_model=first(attributes, "gen_ai.response.model", "llm.model_name"),
        origin=replace(
            origin,
            provider=origin.provider or first(attributes, *providers, "ai.model.provider"),
            host=_host(attributes),
            conversation=origin.conversation or (str(session) if session else None),
        ),
    )


def _is_responses(response_id: Any) -> bool:
    return str(response_id).startswith("resp_")


def _parameters(attributes: Json) -> Json:
    invocation = embedded(attributes.get("llm.invocation_parameters"))
    if isinstance(invocation, str) and invocation.startswith("{"):
        raise LeftOut(Reason.CUT)
    listed = [tool.get("tool.json_schema") for tool in _numbered(attributes, "llm.tools")]
    tools = first(attributes, "gen_ai.tool.definitions", "ai.prompt.tools")
    found = {
        **under(attributes, "ai.settings"),
        **under(attributes, "gen_ai.request"),
        "tool_choice": attributes.get("ai.prompt.toolChoice"),
        "schema": attributes.get("ai.schema"),
        "output_type": attributes.get("gen_ai.output.type"),
        "model_request_parameters": attributes.get("model_request_parameters"),
        "system_instructions": embedded(attributes.get("gen_ai.system_instructions")),
        **(invocation if isinstance(invocation, dict) else {}),
    }
    found["tools"] = (
        found.get("tools") or tools or listed or _numbered(attributes, "llm.request.functions")
    )
    if attributes.get("llm.tools") and not found["tools"]:
        raise LeftOut(Reason.UNKNOWN_SHAPE)  # pandas writes a list to CSV as Python's text.
    if effort := attributes.get("gen_ai.response.reasoning_effort"):
        found["reasoning_effort"] = effort
    return found


def _host(attributes: Json) -> str | None:
    if base := attributes.get("gen_ai.openai.api_base"):
        return str(urlsplit(base).netloc)
    address, port = attributes.get("server.address"), attributes.get("server.port")
    return f"{address}:{port}" if address and port else address


def under(attributes: Json, prefix: str) -> Json:
    """Return the attributes whose names start with the prefix, without it."""
    start = f"{prefix}."
    return {key[len(start) :]: value for key, value in attributes.items() if key.startswith(start)}


def _numbered(attributes: Json, prefix: str) -> list[Json]:
    """Gather the attributes PREFIX.N.NAME into a list. A gap in the numbers is a loss."""
    items: defaultdict[int, Json] = defaultdict(dict)
    for key, value in under(attributes, prefix).items():
        number, _, name = key.partition(".")
        if number.isdecimal():
            items[int(number)][name] = value
    # Some instrumentations keep the number 0 for a system prompt that may not be there.
    if items and (min(items) > 1 or max(items) - min(items) >= len(items)):
        is_prompt = prefix in ("llm.input_messages", "gen_ai.prompt")
        if is_prompt and not isinstance(embedded(attributes.get("input.value")), dict):
            raise LeftOut(Reason.HISTORY_LOST)
        if not is_prompt and "output.value" not in attributes:
            raise LeftOut(Reason.CUT)
    return [items[number] for number in sorted(items)]


def _openinference_message(attributes: Json) -> Json:
    message = under(attributes, "message")
    blocks = [under(block, "message_content") for block in _numbered(message, "contents")]
    for block in blocks:
        block.setdefault("type", "text")
        block["url"] = block.get("image.image.url")
    calls = [under(call, "tool_call") for call in _numbered(message, "tool_calls")]
    if "function_call_name" in message:
        name, arguments = message["function_call_name"], message.get("function_call_arguments_json")
        calls.append({"function.name": name, "function.arguments": arguments})
    return {
        "role": message.get("role"),
        "name": message.get("name"),
        "tool_call_id": message.get("tool_call_id"),
        "content": [b for b in blocks if b["type"] != "tool_use"] or message.get("content"),
        "tool_calls": [{"id": call.get("id"), **under(call, "function")} for call in calls],
    }


def _openllmetry_message(attributes: Json) -> Json:
    blocks = embedded(attributes.get("content"))
    has_blocks = isinstance(blocks, list) and blocks and all(map(is_block, blocks))
    calls = _numbered(attributes, "tool_calls") or filter(
        None, [under(attributes, "function_call")]
    )
    content = blocks if has_blocks else attributes.get("content")
    return {
        **attributes,
        # A message of only tool calls gets this word as its content.
        "content": None if content == "null" else content,
        "tool_calls": [call | under(call, "function") for call in calls],
    }


def _vercel_answer(attributes: Json) -> Json | None:
    text = first(attributes, "ai.response.text", "ai.response.object")
    calls = attributes.get("ai.response.toolCalls")
    return {"role": "assistant", "content": text, "tool_calls": calls} if text or calls else None
