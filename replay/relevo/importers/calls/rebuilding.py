"""From a logged call to the bytes that the proxy would have recorded.

A provider's own request or response is kept as it is. Any other shape is read into the neutral
form, and written in the dialect that the call most likely used.
"""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Any, NamedTuple, TypeVar
from urllib.parse import quote

import msgspec
from msgspec.structs import replace

from relevo.importers.calls.answers import read_answer
from relevo.importers.calls.logged import (
    UNKNOWN_MODEL,
    HttpCall,
    Json,
    LeftOut,
    LoggedCall,
    Reason,
    any_spelling,
    embedded,
)
from relevo.importers.calls.messages import is_flattened, role_of
from relevo.importers.calls.native import is_plain_chat, native_request, native_response
from relevo.importers.calls.parameters import adds_to, gather, own_parameters, read_request
from relevo.importers.calls.replies import WRITERS, at_batch_price
from relevo.importers.calls.usage import read_tokens
from relevo_proxy.dialects import (
    DecodeError,
    Untranslatable,
    decode_reply,
    decode_request,
    dialect_of,
    encode_request,
)
from relevo_proxy.dialects.neutral import Reply, Request, Usage, WireRequest
from relevo_proxy.dialects.parts import objects
from relevo_proxy.providers import DialectName, provider_for

T = TypeVar("T")

_PATHS: dict[DialectName, str] = {
    "openai-chat": "/v1/chat/completions",
    "openai-responses": "/v1/responses",
    "anthropic": "/v1/messages",
    "gemini": "/v1beta/models/{model}:generateContent",
    "bedrock-converse": "/model/{model}/converse",
    "ollama": "/api/chat",
}
# What LiteLLM, OpenInference, Langfuse, Logfire and others put in place of text.
_CUT_MARKS = re.compile(
    rb"litellm_truncated|redacted-by-litellm|__REDACTED__|<truncated due to size"
    rb"|\[TRUNCATED: |<fully masked due to|\[Scrubbed due to|<not serializable object"
)
_MEDIA_MARK = b"@@@langfuseMedia:"
# The start of a serialized request or response. If it does not parse, it was cut.
_ENVELOPE = re.compile(
    r'[\s\[]*\{\s*"(role|parts|messages|contents?|input|model|choices|candidates|generations|lc)"'
    r'|\{\s*"id":\s*"(chatcmpl|resp|msg)'
)
# Python's text for a message or a response object, which some logs hold in place of JSON.
_PYTHON_REPR = re.compile(
    r"\[*(\w+\((id|role|content|arguments)=['\"\[<]|role=['<]|\{'(role|messages|id)': )"
)
# The settings of a request that a Responses reply repeats.
_ECHOED = (
    "instructions",
    "tools",
    "tool_choice",
    "parallel_tool_calls",
    "text",
    "reasoning",
    "temperature",
    "top_p",
    "max_output_tokens",
    "previous_response_id",
)
_ANY_PROMPT = [{"role": "user", "content": "?"}]


class Rebuilt(NamedTuple):
    call: HttpCall
    request: Request
    reply: Reply


def rebuild(call: LoggedCall) -> Rebuilt:
    """Rebuild a call. Raises `LeftOut` unless the log holds all of it."""
    inputs = [embedded(copy) for copy in _copies(call.inputs, Reason.NO_PROMPT)]
    outputs = _copies(call.outputs, Reason.NO_ANSWER)
    if call.status >= 300:
        answered, response, reply = None, outputs[0], Reply(finish="error")
    else:
        answered, response, reply = _read_reply(outputs, call.finish)
    # Where a prompt is flattened to text, so is the missing text beside a tool call.
    if reply.text == "None" and isinstance(inputs[0], str) and is_flattened(inputs[0]):
        raise LeftOut(Reason.NO_ANSWER)
    reply = replace(
        reply, id=call.response_id or reply.id, model=reply.model or call.response_model
    )

    wire, request = _request(call, inputs, reply, answered, response)
    tokens = reply.usage.tokens if reply.usage else read_tokens(call.usage, call.usage_is_disjoint)
    is_as_logged = wire.dialect == answered and (
        reply.usage or not tokens or answered not in WRITERS
    )
    if not is_as_logged and call.status < 300:
        if reply.finish in ("error", "cut"):
            raise LeftOut(Reason.FAILED)
        if wire.dialect not in WRITERS:
            wire = _encode("openai-chat", request, {})
        response = WRITERS[wire.dialect](reply, tokens)
    if call.is_batch:
        response = at_batch_price(wire.dialect, response)

    path, body = _as_sent(wire)
    rebuilt = HttpCall(
        path=path,
        request=msgspec.json.encode(body),
        status=call.status,
        response=msgspec.json.encode(response),
        origin=call.origin,
    )
    if _CUT_MARKS.search(rebuilt.request) or _CUT_MARKS.search(rebuilt.response):
        raise LeftOut(Reason.CUT)
    if _MEDIA_MARK in rebuilt.request:
        raise LeftOut(Reason.MEDIA_LOST)
    return Rebuilt(rebuilt, request, replace(reply, usage=Usage(tokens) if tokens else None))


def _read_reply(outputs: list[Any], finish: str | None) -> tuple[DialectName | None, Json, Reply]:
    """Read the reply. If it is a provider's own response, also return its dialect and body."""
    for dialect, response in filter(None, map(native_response, map(embedded, outputs))):
        reply = decode_reply(dialect, msgspec.json.encode(response), "application/json")
        if not reply.error or response.get("error"):
            return dialect, response, reply
    reply = _read_first(outputs, lambda output: read_answer(output, finish))
    if _PYTHON_REPR.match(reply.text):
        raise LeftOut(Reason.UNKNOWN_SHAPE)
    if not reply.parts and reply.finish == "stop":
        raise LeftOut(Reason.NO_ANSWER)
    return None, {}, reply


def _as_sent(wire: WireRequest) -> tuple[str, Json]:
    """Return a request's path and body. For Claude in a cloud, the model is in the path."""
    model, body = quote(wire.model, safe=":"), dict(wire.body)
    if "anthropic_version" in body:
        if dialect_of(f"/model/{model}/invoke"):
            return f"/model/{model}/invoke", body
        del body["anthropic_version"]
        body["model"] = wire.model
    return _PATHS[wire.dialect].format(model=model), body


def _copies(values: Sequence[Any], if_none: Reason) -> list[Any]:
    """Return the logged copies that hold something."""
    found = [value for value in values if value not in (None, "", "null", "[]", "{}", [], {})]
    if not found:
        raise LeftOut(if_none)
    return found


def _read_first(copies: Sequence[Any], read: Callable[[Any], T]) -> T:
    """Read the first copy that is in a known shape."""
    reason = Reason.UNKNOWN_SHAPE
    for copy in copies:
        if isinstance(copy, str) and isinstance(embedded(copy), str):
            if _ENVELOPE.match(copy):
                reason = Reason.CUT
                continue
            if _PYTHON_REPR.match(copy):
                continue
        try:
            return read(copy)
        except LeftOut as left_out:
            if left_out.reason is not Reason.UNKNOWN_SHAPE:
                raise
    raise LeftOut(reason)


def _request(
    call: LoggedCall, inputs: list[Any], reply: Reply, answered: DialectName | None, response: Json
) -> tuple[WireRequest, Request]:
    bodies = [body for body in inputs if isinstance(body, dict)]
    names = [
        *(body.get("model") or body.get("modelId") for body in bodies),
        call.model,
        reply.model,
    ]
    model = next((name for name in names if name and isinstance(name, str)), UNKNOWN_MODEL)
    model = model.removeprefix("models/")
    for body in bodies:
        # Frameworks log some of a request's fields in an object too, but without its model.
        is_whole = call.is_body or "model" in body or "modelId" in body
        if is_whole and (wire := native_request(body, model, answered)):
            try:
                request = decode_request(wire)
            except DecodeError:
                if call.is_body:
                    raise
                continue
            lacks_tools = reply.tool_calls and not (request.tools or request.remote_tools)
            if not lacks_tools and not adds_to(request, gather(call.parameters)):
                return wire, request

    echoed = {name: response.get(name) for name in _ECHOED if answered == "openai-responses"}

    dialect = answered if answered and answered in WRITERS else _likely_dialect(call, model, reply)

    # A copy whose messages cannot be read may still be the only one that has the parameters.
    earlier: Json = {}

    def read(copy: Any) -> tuple[WireRequest, Request]:
        prompt, beside = _split_input(copy)
        if dialect == "openai-chat" and is_plain_chat(prompt):
            logged = msgspec.json.encode([earlier, call.parameters, beside])
            if settings := _chat_settings(model, logged):
                wire = WireRequest(
                    dialect=dialect, model=model, body=settings | {"messages": prompt}
                )
                return wire, _require_whole(decode_request(wire), reply, {})
        parameters = gather(earlier, call.parameters, echoed, beside)
        earlier.update(beside)
        request = _require_whole(read_request(model, prompt, parameters), reply, parameters)
        wire = _encode(dialect, request, parameters)
        return wire, decode_request(wire)

    return _read_first(inputs, read)


@lru_cache(maxsize=64)
def _chat_settings(model: str, logged: bytes) -> Json | None:
    """Write all of a Chat request but its messages, which an app's calls have in common.

    Return None if the parameters depend on the messages or add to them, as a system prompt does.
    """
    parameters = gather(*msgspec.json.decode(logged))
    if "outputtype" in parameters:
        return None
    wire = _encode("openai-chat", read_request(model, _ANY_PROMPT, parameters), parameters)
    is_apart = wire.dialect == "openai-chat" and wire.body["messages"] == _ANY_PROMPT
    return wire.body if is_apart else None


def _split_input(copy: Any) -> tuple[Any, Json]:
    """Separate a logged input into its prompt and the parameters beside it."""
    if not isinstance(copy, dict) or role_of(copy):
        return copy, {}
    fields = any_spelling(copy)
    name = next((n for n in ("messages", "input", "contents", "prompt") if fields.get(n)), None)
    match fields:
        case {"prompts": [str(prompt)]}:
            return prompt, fields
    if name is None:
        raise LeftOut(Reason.UNKNOWN_SHAPE)
    return fields.pop(name), fields


def _require_whole(request: Request, reply: Reply, parameters: Json) -> Request:
    """Look for signs that the log lost a part of a request, and return it if there are none."""
    if not request.messages:
        raise LeftOut(Reason.NO_PROMPT)
    turns = [message for message in request.messages if message.role != "system"]
    if turns and not any(message.role == "user" for message in turns):
        raise LeftOut(Reason.HISTORY_LOST)
    if not request.tools and (reply.tool_calls or any(turn.tool_calls for turn in turns)):
        raise LeftOut(Reason.TOOLS_LOST)
    if request.output_schema is not None:
        return request

    # OpenTelemetry's output type says the same for JSON mode as for a schema.
    is_json_type = parameters.get("outputtype") in ("json", "json_schema", "json_object")
    if isinstance(answer := embedded(reply.text), dict):
        prompt = " ".join(message.text for message in request.messages).lower()
        says_json, names_keys = "json" in prompt, all(key.lower() in prompt for key in answer)
        is_explained = (says_json and names_keys) if is_json_type else (says_json or names_keys)
        if not is_explained:
            raise LeftOut(Reason.SCHEMA_LOST)
    return replace(request, output_schema={}) if is_json_type else request


def _likely_dialect(call: LoggedCall, model: str, reply: Reply) -> DialectName:
    output = embedded(call.outputs[0])
    items = objects(output if isinstance(output, list) else [output])
    has_items = any(i.get("type") in ("message", "function_call") and "status" in i for i in items)
    if has_items or (reply.id or "").startswith("resp_"):
        return "openai-responses"
    by_maker: dict[str | None, DialectName] = {"anthropic": "anthropic", "gemini": "gemini"}
    return by_maker.get(provider_for(model), "openai-chat")


def _encode(dialect: DialectName, request: Request, parameters: Json) -> WireRequest:
    """Write a request in the dialect, or failing that in any other that can hold it."""
    if request.remote_tools or request.server_state:
        raise LeftOut(Reason.PROVIDER_TOOL if request.remote_tools else Reason.HISTORY_LOST)
    for name in (dialect, *WRITERS):
        with suppress(Untranslatable):
            wire = encode_request(name, request)
            return replace(wire, body=wire.body | own_parameters(name, parameters))
    raise LeftOut(Reason.UNKNOWN_SHAPE)
