"""One call as a log tells it, and how a pair of bodies becomes one."""

from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

import msgspec
from msgspec import Struct

from relevo_proxy.dialects import decode_request, encode_request
from relevo_proxy.dialects.neutral import Tokens, WireRequest
from relevo_proxy.providers import DialectName

Json = dict[str, Any]
UNKNOWN_MODEL = "unknown"
_YEAR_2100 = 4_102_444_800
_JSON = {"content-type": "application/json"}
_PATHS: dict[DialectName, str] = {
    "openai-chat": "/v1/chat/completions",
    "openai-responses": "/v1/responses",
    "anthropic": "/v1/messages",
    "gemini": "/v1beta/models/{model}:generateContent",
}


class PassedOver(Exception):
    """The entry is sound, but is no model call that could be replayed. The message says why."""


class BadField(Exception):
    """The message names the field, and quotes nothing of it."""


class Logged(Struct, frozen=True, kw_only=True):
    url: str
    """Only a path, where the log does not say which host was called."""
    request_headers: dict[str, str] = msgspec.field(default_factory=_JSON.copy)
    request: bytes
    status: int = 200
    response_headers: dict[str, str] = msgspec.field(default_factory=_JSON.copy)
    response: bytes
    provider: str | None = None
    model: str = ""
    at: float | None = None
    latency_s: float | None = None
    conversation: str | None = None
    category: str | None = None


def embedded(value: Any) -> Any:
    """Exports often hold JSON as a string."""
    if isinstance(value, str) and value.lstrip().startswith(("{", "[")):
        with suppress(msgspec.DecodeError):
            return msgspec.json.decode(value)
    return value


def moment(value: Any) -> float | None:
    """Unix time from itself or from ISO 8601, which exports write in UTC unless they say."""
    if value in (None, ""):
        return None
    with suppress(ValueError, TypeError):
        if isinstance(value, str):
            parsed = datetime.fromisoformat(value)
            value = parsed.replace(tzinfo=parsed.tzinfo or UTC).timestamp()
        # JavaScript counts in milliseconds.
        seconds = value if value < _YEAR_2100 else value / 1000
        if 0 < seconds < _YEAR_2100:
            return float(seconds)
    raise BadField("has a start or end time that is not like 2027-01-31T09:00:00Z")


def timing(start: Any, end: Any) -> Json:
    at, until = moment(start), moment(end)
    return {"at": at, "latency_s": until - at if at and until and until >= at else None}


def chat_reply(message: Json, finish: str | None = None, tokens: Tokens | None = None) -> Json:
    """An OpenAI Chat response around an answer that a log kept without its envelope."""
    finish = finish or ("tool_calls" if message.get("tool_calls") else "stop")
    choice = {"index": 0, "message": {**message, "role": "assistant"}, "finish_reason": finish}
    reply: Json = {"object": "chat.completion", "choices": [choice]}
    if tokens is not None:
        reply["usage"] = {
            "prompt_tokens": tokens.total_input,
            "prompt_tokens_details": {
                "cached_tokens": tokens.cache_read,
                "cache_write_tokens": tokens.cache_write,
            },
            "completion_tokens": tokens.output,
            "completion_tokens_details": {"reasoning_tokens": tokens.reasoning},
        }
    return reply


def from_bodies(request: Json, response: Json, **known: Any) -> Logged:
    """Both bodies in one dialect: gateways log a request as it came and a reply as they like."""
    model = str(request.get("model") or response.get("model") or response.get("modelVersion") or "")
    model = model.removeprefix("models/") or UNKNOWN_MODEL
    answered = _reply_dialect(response)
    asked = _request_dialect(request) or answered or "openai-chat"
    if "messages" in request and asked not in ("openai-chat", "anthropic"):
        asked = "openai-chat"
    # The logged reply is whole, though the call may have been streamed.
    body = {key: value for key, value in request.items() if key not in ("stream", "stream_options")}
    if asked != "gemini":
        body["model"] = model
    dialect = answered or asked
    if dialect != asked:
        wire = WireRequest(dialect=asked, model=model, body=body)
        body = encode_request(dialect, decode_request(wire)).body
    return Logged(
        url=_PATHS[dialect].format(model=model),
        request=msgspec.json.encode(body),
        response=msgspec.json.encode(response),
        model=model,
        **known,
    )


def _reply_dialect(response: Json) -> DialectName | None:
    match response:
        case {"choices": _}:
            return "openai-chat"
        case {"output": list()}:
            return "openai-responses"
        case {"content": list()}:
            return "anthropic"
        case {"candidates": _} | {"promptFeedback": _}:
            return "gemini"
        case {"error": _}:
            return None
    raise PassedOver("its response is missing, or is not a model's answer")


def _request_dialect(request: Json) -> DialectName | None:
    """None for plain messages, which Chat and Anthropic write alike."""
    if "contents" in request:
        return "gemini"
    if "messages" not in request:
        if "input" in request:
            return "openai-responses"
        raise PassedOver("its request holds no messages")
    messages = request["messages"]
    blocks = (b for m in messages if isinstance(m.get("content"), list) for b in m["content"])
    if (
        "system" in request
        or any("input_schema" in tool for tool in request.get("tools") or ())
        or any(block.get("type") in ("tool_use", "tool_result", "image") for block in blocks)
    ):
        return "anthropic"
    chat = any(m["role"] not in ("user", "assistant") or m.get("tool_calls") for m in messages)
    return "openai-chat" if chat or request.get("tools") else None
