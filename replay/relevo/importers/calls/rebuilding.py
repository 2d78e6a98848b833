"""Turns a logged call into the bytes that the proxy would have recorded.

A provider's own request or response is kept as it is. Any other shape is read into the neutral
form, and written in the dialect that the call most likely used.
"""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import lru_cache
from itertools import dropwhile
from typing import Any, TypeVar
from urllib.parse import quote

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from relevo.importers.calls import cuts, wholeness
from relevo.importers.calls.answers import read_answer
from relevo.importers.calls.fast_path import plain_answer, plain_chat
from relevo.importers.calls.logged import (
    UNKNOWN_MODEL,
    HttpCall,
    LeftOut,
    LoggedCall,
    Reason,
    Rebuilt,
)
from relevo.importers.calls.messages import ROLE_PREFIX
from relevo.importers.calls.native import native_request, native_response
from relevo.importers.calls.parameters import (
    adds_to,
    gather,
    own_parameters,
    read_settings,
    with_prompt,
)
from relevo.importers.calls.prompts import split_input
from relevo.importers.calls.replies import WRITERS, at_batch_price
from relevo.importers.calls.usage import read_tokens
from relevo.importers.calls.values import Json, as_text, parsed
from relevo_proxy.dialects import (
    DecodeError,
    Untranslatable,
    decode_reply,
    decode_request,
    dialect_of,
    encode_request,
)
from relevo_proxy.dialects.neutral import Media, Message, Part, Reply, Request, WireRequest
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
_PYTHON_OBJECT = re.compile(r"\[*(\w+\((id|role|content|arguments)=['\"\[<]|role=['<])")
# The Responses API gives each item of its output an id.
_ITEM_ID = re.compile(r'"id": ?"(msg|fc|rs)_')
# The settings of a request that a Responses reply repeats.
_ECHOED = (
    *("instructions", "tools", "tool_choice", "parallel_tool_calls", "text", "reasoning"),
    *("temperature", "top_p", "max_output_tokens", "previous_response_id"),
)
_LIMITS = ("max_tokens", "max_completion_tokens", "max_output_tokens")
_ANOTHER_COPY_MAY_HELP = (Reason.UNKNOWN_SHAPE, Reason.CUT, Reason.NO_PROMPT, Reason.NO_ANSWER)
_STAND_IN_PROMPT = [{"role": "user", "content": "?"}]
_EMPTY: tuple[Any, ...] = ("null", "[]", "{}")


class _Answer(Struct, frozen=True):
    reply: Reply
    dialect: DialectName | None = None
    """This and `body` are set only if the log holds the provider's own response."""
    body: Json = {}


def rebuild(call: LoggedCall) -> Rebuilt:
    """Rebuild a call. Raises `LeftOut` if the log shows that it lacks a part."""
    if call.lacks:
        raise LeftOut(call.lacks)
    inputs = list(map(parsed, _copies(call.inputs, Reason.NO_PROMPT)))
    outputs = _copies(call.outputs, Reason.NO_ANSWER)
    values = list(map(parsed, outputs))
    if call.origin.span:
        cuts.require_no_length_limit(inputs, values, call.parameters)
    if call.status >= 300:
        answer = _Answer(Reply(finish="error"), None, outputs[0])
    else:
        answer = _read_answer(outputs, values, call.finish)
    reply, response = answer.reply, answer.body
    # A tracer that joins the prompt into one string writes "None" for an answer that has only tool
    # calls, so those calls are lost.
    if isinstance(inputs[0], str) and reply.text == "None" and ROLE_PREFIX.match(inputs[0]):
        raise LeftOut(Reason.NO_ANSWER)
    if call.response_id or call.response_model:
        reply_id, model = call.response_id or reply.id, reply.model or call.response_model
        reply = replace(reply, id=reply_id, model=model)
        answer = replace(answer, reply=reply)

    model = _model(call, inputs, reply)
    native = _native(call, inputs, model, answer)
    wire, group_keys = (native, ()) if native else _assembled(call, inputs, model, answer)
    cuts.require_attached_files(inputs, wire)
    tokens = reply.usage.tokens if reply.usage else read_tokens(call.usage, call.usage_is_disjoint)
    has_usage = reply.usage or not tokens or answer.dialect not in WRITERS
    if call.status < 300 and not (wire.dialect == answer.dialect and has_usage):
        if reply.finish in ("error", "cut"):
            raise LeftOut(Reason.FAILED)
        if wire.dialect not in WRITERS:
            wire = _encode("openai-chat", decode_request(wire), {})
        # Some logs lack the finish reason, but an answer that used its whole limit was cut.
        if reply.finish == "stop" and tokens and tokens.output in map(wire.body.get, _LIMITS):
            reply = replace(reply, finish="length")
        response = WRITERS[wire.dialect](reply, tokens)
    if call.is_batch:
        response = at_batch_price(wire.dialect, response)

    path, body = _as_sent(wire)
    sent, received = msgspec.json.encode(body), msgspec.json.encode(response)
    cuts.require_no_marks(sent, received)
    is_as_sent = not call.is_filtered and (call.is_body or bool(native and answer.dialect))
    return Rebuilt(
        HttpCall(
            path=path, request=sent, status=call.status, response=received, origin=call.origin
        ),
        wire,
        reply,
        is_as_sent=is_as_sent,
        has_all_settings=is_as_sent or (call.has_all_settings and not cuts.ends_early(inputs[-1])),
        is_unsure=call.is_unsure,
        billed=tokens.total_input if tokens else 0,
        group_keys=group_keys,
    )


def _copies(values: Sequence[Any], if_none: Reason) -> list[Any]:
    """Return the logged copies that hold something."""
    if found := [value for value in values if value and value not in _EMPTY]:
        return found
    raise LeftOut(if_none)


def _read_first(copies: Sequence[Any], read: Callable[[Any], T]) -> T:
    """Read the first copy that is in a known shape, and was not cut."""
    reason = None
    for copy in copies:
        is_text = isinstance(copy, str) and parsed(copy) is copy
        try:
            if is_text and cuts.ends_early(copy):
                raise LeftOut(Reason.CUT)
            # After a copy that could not be read, a plain text is probably just an excerpt of it.
            if is_text and (reason not in (None, Reason.NO_ANSWER) or _PYTHON_OBJECT.match(copy)):
                raise LeftOut(Reason.UNKNOWN_SHAPE)
            return read(copy)
        except LeftOut as left_out:
            if left_out.reason not in _ANOTHER_COPY_MAY_HELP:
                raise
            reason = left_out.reason if reason in (None, Reason.UNKNOWN_SHAPE) else reason
    raise LeftOut(reason or Reason.UNKNOWN_SHAPE)


def _read_answer(outputs: list[Any], values: list[Any], finish: Any) -> _Answer:
    """Read the best copy of the output. `values` are the same copies, parsed."""
    if len(values) == 1 and finish in (None, ["stop"]) and (plain := plain_answer(values[0])):
        return _Answer(plain)
    if any(
        isinstance(value, dict) and value.get("object") == "text_completion" for value in values
    ):
        raise LeftOut(Reason.OTHER_API)
    for dialect, response in filter(None, map(native_response, values)):
        reply = decode_reply(dialect, msgspec.json.encode(response), "application/json")
        if not reply.error or response.get("error"):
            return _Answer(reply, dialect, response)

    def read(output: Any) -> Reply:
        # Unless the output is a message, pass on the logged string and not its parsed value. It may
        # be JSON that the model wrote, whose formatting must be kept.
        value = values[outputs.index(output)]
        is_message = isinstance(value, dict) and value.get("role") == "assistant"
        reply = read_answer(value if is_message or isinstance(value, str) else output, finish)
        if reply.finish == "stop" and not reply.text:
            raise LeftOut(Reason.NO_ANSWER)
        if _PYTHON_OBJECT.match(reply.text):
            raise LeftOut(Reason.UNKNOWN_SHAPE)
        return reply

    return _Answer(_read_first(outputs, read))


def _model(call: LoggedCall, inputs: list[Any], reply: Reply) -> str:
    names = [body.get("model") or body.get("modelId") for body in inputs if isinstance(body, dict)]
    for name in (*names, call.model, reply.model):
        if name and isinstance(name, str) and name != UNKNOWN_MODEL:
            return name.removeprefix("models/")
    return UNKNOWN_MODEL


def _native(call: LoggedCall, inputs: list[Any], model: str, answer: _Answer) -> WireRequest | None:
    """Return the provider's own request, if the log holds it and it is complete."""
    for body in inputs:
        # An object without a model is a framework's arguments, and not the request that it sent.
        if not isinstance(body, dict) or not (call.is_body or "model" in body or "modelId" in body):
            continue
        if call.is_body and not call.dialect and (wire := _plain_body(body, model, answer)):
            return wire
        if wire := native_request(body, model, call.dialect or answer.dialect):
            try:
                request = decode_request(wire)
            except DecodeError:
                if call.is_body:
                    raise
                continue
            if not _lacks_something(call, request, answer):
                return wire
    return None


def _lacks_something(call: LoggedCall, request: Request, answer: _Answer) -> bool:
    """Tell whether a value that looks like a provider's request lacks a part of the real one.

    The signs are tool calls without definitions, a JSON answer without a schema, and tools, a
    schema or a system prompt that the log holds elsewhere.
    """
    has_tools = bool(request.tools or request.remote_tools)
    if call.is_body:
        return not has_tools and bool(answer.reply.tool_calls)
    roles = {message.role for message in request.messages}
    if not has_tools and (answer.reply.tool_calls or "tool" in roles):
        return True
    if not answer.dialect and request.output_schema is None and answer.reply.text.startswith("{"):
        return True
    return bool(call.parameters) and adds_to(request, gather(call.parameters))


def _plain_body(body: Json, model: str, answer: _Answer) -> WireRequest | None:
    """Return a Chat request of plain messages without decoding them. This is only a fast path."""
    if answer.dialect != "openai-chat" or not (messages := plain_chat(body.get("messages"))):
        return None
    kept = _chat_body(model, msgspec.json.encode(body | {"messages": _STAND_IN_PROMPT}))
    if kept is None or ("tools" not in kept and answer.reply.tool_calls):
        return None
    return WireRequest(dialect="openai-chat", model=model, body=kept | {"messages": messages})


@lru_cache(maxsize=64)
def _chat_body(model: str, logged: bytes) -> Json | None:
    """Return a logged body as it is stored, or None if it is not an OpenAI Chat request."""
    wire = native_request(msgspec.json.decode(logged), model, "openai-chat")
    return wire.body if wire and wire.dialect == "openai-chat" and decode_request(wire) else None


def _assembled(
    call: LoggedCall, inputs: list[Any], model: str, answer: _Answer
) -> tuple[WireRequest, tuple[int, ...]]:
    """Build a request from its messages and parameters. Also return its `Rebuilt.group_keys`."""
    reply = answer.reply
    dialect = _likely_dialect(call, model, answer)
    sources = [call.parameters]
    if answer.dialect == "openai-responses":
        sources.append({name: answer.body.get(name) for name in _ECHOED})

    def check(
        texts: wholeness.Texts, tools: list[str], called_before: list[str], has_schema: bool
    ) -> tuple[int, ...]:
        keys = wholeness.check_turns(model, texts, bool(tools), has_schema, reply)
        # A log of the whole request lists every tool, so any other is one that the model made up.
        if not tools or call.is_body or call.has_all_settings:
            return keys
        return keys + wholeness.check_tool_names(model, texts, tools, called_before, reply)

    def read(copy: Any) -> tuple[WireRequest, tuple[int, ...]]:
        prompt, beside = split_input(copy)
        logged = msgspec.json.encode([*sources, beside])
        # A copy whose messages cannot be read may still be the only one that has the parameters.
        sources.insert(0, beside)
        is_json = reply.text.lstrip().startswith("{")
        chat = plain_chat(prompt) if dialect == "openai-chat" and not is_json else None
        settings = _chat_settings(model, logged) if chat else None
        # Skip the fast path if the settings and the messages both have a system prompt. It may be
        # the same one, and `with_prompt` removes the duplicate.
        if chat and settings and not (settings["messages"] and any(map(_is_system, chat))):
            chat = settings["messages"] + chat
            texts = [(message["role"], message.get("content")) for message in chat]
            wire = WireRequest(dialect=dialect, model=model, body=settings | {"messages": chat})
            if "tools" not in settings:
                return wire, check(texts, [], [], "response_format" in settings)
            tools = [tool["function"]["name"] for tool in settings["tools"]]
            called = [each["function"]["name"] for m in chat for each in m.get("tool_calls", ())]
            return wire, check(texts, tools, called, "response_format" in settings)
        parameters, request = _settings(model, logged)
        request = with_prompt(request, prompt)
        texts = [(message.role, message.text) for message in request.messages]
        has_schema = request.output_schema is not None
        called = [each.name for message in request.messages for each in message.tool_calls]
        group_keys = check(texts, [tool.name for tool in request.tools], called, has_schema)
        if not has_schema and ((was_json_asked := _asks_for_json(parameters)) or is_json):
            if not wholeness.is_json_explained(request, reply.text, was_json_asked):
                raise LeftOut(Reason.SCHEMA_LOST, wholeness.turn_key(model, texts))
            request = replace(request, output_schema={} if was_json_asked else None)
        wire = _encode(dialect, request, parameters)
        return _with_images_in_results(wire, request, prompt), group_keys

    return _read_first(inputs, read)


@lru_cache(maxsize=64)
def _settings(model: str, logged: bytes) -> tuple[Json, Request]:
    """Read a request's settings from their JSON. An app repeats them, so the result is cached."""
    parameters = gather(*msgspec.json.decode(logged))
    return parameters, read_settings(model, parameters)


@lru_cache(maxsize=64)
def _chat_settings(model: str, logged: bytes) -> Json | None:
    """Write a request's settings as a Chat body whose only message is the system prompt, if any.

    The fast path appends each call's messages to it. Return None if that would be wrong, because
    the encoding of the settings depends on the messages, as it does in JSON mode.
    """
    parameters, settings = _settings(model, logged)
    if _asks_for_json(parameters) or settings.output_schema == {}:
        return None
    wire = _encode("openai-chat", with_prompt(settings, _STAND_IN_PROMPT), parameters)
    *system, last = wire.body["messages"] if wire.dialect == "openai-chat" else [None]
    is_apart = [last] == _STAND_IN_PROMPT and (not system or plain_chat(system))
    return wire.body | {"messages": system} if is_apart else None


def _is_system(message: Json) -> bool:
    return bool(message["role"] == "system")


def _asks_for_json(parameters: Json) -> bool:
    return str(parameters.get("outputtype")).startswith("json")


def _likely_dialect(call: LoggedCall, model: str, answer: _Answer) -> DialectName:
    if answer.dialect and answer.dialect in WRITERS:
        return answer.dialect
    maker = provider_for(model)
    if call.dialect or (answer.reply.id or "").startswith("resp_"):
        return call.dialect or "openai-responses"
    if maker == "anthropic":
        return "anthropic"
    if "claude" not in model and _ITEM_ID.search(as_text(next(filter(None, call.outputs)))):
        return "openai-responses"
    return "gemini" if maker == "gemini" else "openai-chat"


def _encode(dialect: DialectName, request: Request, parameters: Json) -> WireRequest:
    """Write a request in the dialect, or failing that in any other that can hold it."""
    if request.remote_tools or request.server_state:
        raise LeftOut(Reason.PROVIDER_TOOL if request.remote_tools else Reason.HISTORY_LOST)
    roles = (message.role for message in request.messages)
    if "system" in dropwhile("system".__eq__, roles) and dialect in ("anthropic", "gemini"):
        # Anthropic's and Gemini's dialects would turn a system message in the middle of a
        # conversation into a user message.
        dialect = "openai-chat"
    for name in (dialect, *WRITERS):
        # Gemini's API has the model in its URL, which rules out a name such as `google/gemini`.
        if name != "gemini" or "/" not in request.model:
            with suppress(Untranslatable):
                wire = encode_request(name, request)
                return replace(wire, body=wire.body | own_parameters(name, parameters))
    raise LeftOut(Reason.UNKNOWN_SHAPE)


def _with_images_in_results(wire: WireRequest, request: Request, prompt: Any) -> WireRequest:
    """Keep an image in its tool's result, if the log shows it there in OpenAI Chat's own form.

    OpenAI refuses that, so `encode_request` moves it to a user message. Other hosts accept it.
    """
    results = [result for message in request.messages for result in message.tool_results]
    has_media = any(isinstance(part, Media) for result in results for part in result.parts)
    if wire.dialect != "openai-chat" or not has_media or "image_url" not in as_text(prompt):
        return wire

    def written(*parts: Part) -> Any:
        alone = Request(model=request.model, messages=(Message(role="user", parts=parts),))
        return encode_request(wire.dialect, alone).body["messages"][0]["content"]

    messages, waiting, moved = [], iter(results), []
    for message in wire.body["messages"]:
        if message["role"] == "tool":
            parts = next(waiting).parts
            moved += [part for part in parts if isinstance(part, Media)]
            messages.append(message | {"content": written(*parts)})
        elif moved:
            moved = []  # This is the user message that the images were moved to.
        else:
            messages.append(message)
    return replace(wire, body=wire.body | {"messages": messages})


def _as_sent(wire: WireRequest) -> tuple[str, Json]:
    """Return a request's URL path and body. Gemini and Bedrock have the model in the path."""
    path, body = _PATHS[wire.dialect], wire.body
    if "anthropic_version" in body:
        if dialect_of(invoke := f"/model/{quote(wire.model, safe=':')}/invoke"):
            return invoke, body
        body = {key: value for key, value in body.items() if key != "anthropic_version"}
        body["model"] = wire.model
    if "{" in path and not dialect_of(path := path.format(model=quote(wire.model, safe=":"))):
        raise LeftOut(Reason.UNKNOWN_SHAPE)
    return path, body
