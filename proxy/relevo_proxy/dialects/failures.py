"""Sorts providers' errors, whatever their shape, into a few kinds."""

import re
from contextlib import suppress
from typing import Any

import msgspec

from relevo_proxy.dialects.bodies import to_json
from relevo_proxy.dialects.body_editor import value_at
from relevo_proxy.dialects.dialect import names
from relevo_proxy.dialects.neutral import ErrorKind, Finish, Reply, ReplyError
from relevo_proxy.dialects.parts import objects

_MAX_MESSAGE = 2000
_BY_STATUS: dict[int, ErrorKind] = {
    401: "auth",
    402: "quota",
    403: "auth",
    404: "not_found",
    408: "outage",
    409: "outage",
    424: "outage",  # Bedrock's model failed.
    429: "rate_limit",
    498: "overloaded",  # Groq's flex tier is full.
    499: "outage",
    529: "overloaded",
}
# Some hosts return an HTTP error when the model's own output was malformed, filtered or too long.
# Such errors are recognized by code, or else by wording (Ollama, llama.cpp, Bedrock, OpenAI).
_FINISH_BY_CODE: dict[str, Finish] = {
    "tool_use_failed": "error",
    "json_validate_failed": "error",
    "output_parse_failed": "error",
    "content_filter": "content_filter",
}
_FINISH_BY_WORDING: tuple[tuple[str, Finish], ...] = (
    (
        r"(error parsing|(failed|unable) to parse) (the )?(tool|function).?call"
        r"|failed to parse input at pos|model (produced|generated) (an? )?(invalid|malformed)"
        r"|model produced output that does not match|failed to (validate|generate) json"
        r"|(malformed|invalid).(tool|function).call (was )?(generated|from (the )?model)",
        "error",
    ),
    (r"try again with (a )?higher max_", "length"),
)
# An error in the body of an HTTP 200 response may have no status, so its code is matched instead.
_BY_CODE: tuple[tuple[str, ErrorKind], ...] = (
    (r"rate.?limit|resource_exhausted|too_many|throttl", "rate_limit"),
    (r"authentic|permission|api_key", "auth"),
    (r"not_?found(?<!file_not_found)", "not_found"),
    (r"invalid|validation|image|too_large|policy|filter|precondition|mismatch", "bad_request"),
)
# A status can mislead: an account with no credit gives 400, 403 or 429, and a bad key can give 400.
# So these wordings are tried first. Each applies only with the listed statuses, or any if None.
_BY_WORDING: tuple[tuple[str, tuple[int, ...] | None, ErrorKind], ...] = (
    (
        r"insufficient.(quota|balance|credit|funds)|billing_(error|hard_limit|not_active)"
        r"|credit balance is too low|spend(ing)?.limit|specified [\w ]{0,30}usage limit"
        r"|(out of|all available) credits|budget.(has.been.)?exceeded|over budget"
        r"|\b(key|usage|credit) limit (exceeded|reached)",
        None,
        "quota",
    ),
    (r"too large.{0,300}tokens per min", None, "over_rate_limit"),
    (
        r"context.(length|window|size|limit)|(prompt|input) (is )?too long|maximum prompt length"
        r"|input token count.{0,30}exceeds|reduce the length of the (messages|prompt)"
        r"|(maximum|max_)model.len|maximum model length|too many input tokens",
        (200, 400, 413, 422, 500),
        "context_overflow",
    ),
    (r"(incorrect|invalid) (x-)?api.key|api.key.(not valid|invalid|expired)", (400,), "auth"),
    (
        r"model.not.(found|exist)|invalid.model|not a valid model|model identifier is invalid",
        (400,),
        "not_found",
    ),
    # OpenRouter's 403 and 404 can concern just one request: its content, or a feature that it uses.
    (r"flagged", (403,), "bad_request"),
    (r"no endpoints found that", (404,), "bad_request"),
    (r"overloaded|high demand|(over|at) capacity|loading model|server busy", (503,), "overloaded"),
)

# Removing one of these fields would change what the request asks, so they are kept even if a
# provider rejects them.
ESSENTIAL = names(
    """model messages input contents system instructions system{Instruction,_instruction} tools
    functions function parameters text stream content parts role type name id format schema
    generation{Config,_config} output_config"""
)
# These fields may be dropped if the host does not know them, but not if their value is bad.
_ONLY_IF_UNKNOWN = names("messages input contents system tools functions text store")
_NOT_FIELDS = ("body", "user", "assistant", "system", "tool")
_UNKNOWN = r"(?i)unknown|unrecognized|unsupported parameter|extra.(inputs|forbidden)|is unsupported"
# Error messages that name a rejected parameter. Each alternative captures the name.
_NAMED = (
    r"(?:Unsupported|Unknown|Unrecognized) (?:parameter|value|name|request arguments? supplied)"
    r":? ['\"]?([\w.\[\]]+)"
    r"|(?:^|following errors: )([\w.]+): Extra inputs"
    r"|doesn't support the (toolConfig\.toolChoice[\w.]*|stopSequences) field"
    r"|property '([\w.]+)' is unsupported"
    r"|(?:does not support parameter|Argument not supported(?: on this model)?:) (\w+)"
)
# A message with one of these words is taken to refuse the setting that it mentions.
_REFUSED = (
    r"(?i)support|deprecated|unavailable|not (allowed|permitted|enabled)|cannot|may |must| > "
    r"|mandatory"
)
_SETTINGS = (
    r"temperature|top_?[pk]|max_(?:completion_|output_)?tokens|stream_options|tool_choice"
    r"|parallel_tool_calls|(?:presence_|frequency_)?penalty|stop_sequences|seed|logprobs"
    r"|service_tier|inference_geo|speed|response_format|(?:reasoning[_.])?effort"
    r"|thinking(?:[_ ]?(?:level|budget))?|reasoning"
)
# The output limit, as hosts spell it: `maxTokens`, `maxOutputTokens`, "the maximum tokens".
_OUTPUT_LIMIT = r"(?i)\bmax(imum)?[_ ]?(output|completion|new)?[_ ]?tokens"
# In "thinking mode does not support this tool_choice", the refused setting is the second.
_MENTIONED = (
    rf"(?i)(?:not|n't) support (?:this |the )?[`'\"]?({_SETTINGS})\b",
    rf"(?i)\b({_SETTINGS})\b",
)


def read_error(body: Any, status: int = 200) -> ReplyError:
    """Classify an error. `body` is the parsed reply, or the `error` inside it."""
    fields = _fields(body)
    said = (
        fields.get("message") or fields.get("Message") or fields.get("detail") or f"HTTP {status}"
    )
    message = (said if isinstance(said, str) else to_json(said))[:_MAX_MESSAGE]
    codes = [fields.get(key) for key in ("code", "type", "status", "status_code")]
    codes.append(value_at(fields, ("details", "error_code")))
    if status < 300:
        status = next((c for c in codes if isinstance(c, int) and 400 <= c < 600), status)
    kind = _kind(status, " ".join(c[:100] for c in codes if isinstance(c, str)).lower(), message)
    parameter = _parameter(fields, said, message) if kind == "bad_request" else None
    return ReplyError(kind, message, parameter, _retry_delay(fields))


def failed(error: Any, status: int = 200) -> Reply:
    """Convert an error to a reply. `Reply.error` is None if the model's output caused it."""
    fields = _fields(error)
    if isinstance(code := fields.get("code"), str) and code in _FINISH_BY_CODE:
        return Reply(finish=_FINISH_BY_CODE[code], raw_finish=code)
    found = read_error(error, status)
    for wording, finish in _FINISH_BY_WORDING:
        if re.search(wording, found.message.lower()):
            return Reply(finish=finish, raw_finish=f"HTTP {status}")
    return Reply(finish="error", error=found)


def _fields(body: Any) -> dict[str, Any]:
    """Flatten an error into one dict, including the provider's error that OpenRouter nests."""
    fields = _flatten(body)
    raw = value_at(fields, ("metadata", "raw"))
    if isinstance(raw, str):
        with suppress(ValueError, RecursionError):
            raw = msgspec.json.decode(raw)
    return {**fields, **_flatten(raw)} if raw else fields


def _flatten(body: Any) -> dict[str, Any]:
    if isinstance(body, list) and body:
        body = body[0]
    outer = body if isinstance(body, dict) else {"message": body}
    inner = outer.get("error") or outer
    inner = inner if isinstance(inner, dict) else {"message": inner}
    return {name: value for part in (outer, inner) for name, value in part.items() if value}


def _kind(status: int, codes: str, message: str) -> ErrorKind:
    words = f"{codes} {message}".lower()
    for wording, statuses, kind in _BY_WORDING:
        if (statuses is None or status in statuses) and re.search(wording, words):
            return kind
    if status >= 300:
        return _BY_STATUS.get(status, "bad_request" if status < 500 else "outage")
    return next((kind for pattern, kind in _BY_CODE if re.search(pattern, codes)), "outage")


def _parameter(fields: dict[str, Any], said: Any, message: str) -> str | None:
    """Return the rejected parameter as a dotted name, if a request can do without it."""
    name = _name_in(fields.get("param"), said, message)
    if not re.fullmatch(r"[\w.\[\]]{1,100}", name, re.ASCII):
        return None
    steps = [step for step in re.findall(r"\w+", name) if not step.isdigit()]
    if not steps or (steps[-1] in ESSENTIAL and steps != ["messages", "name"]):
        return None
    if steps[0] in _ONLY_IF_UNKNOWN and not re.search(_UNKNOWN, message):
        return None
    return ".".join(steps)


def _name_in(param: object, said: object, message: str) -> str:
    if param and isinstance(param, str):
        return param
    # Mistral returns pydantic's validation errors, in which `loc` is the path to the field.
    for problem in objects(said.get("detail") if isinstance(said, dict) else said):
        if problem.get("type") == "extra_forbidden" and isinstance(problem.get("loc"), list):
            *parents, field = problem["loc"] or [""]
            return ".".join(map(str, [*(p for p in parents if p not in _NOT_FIELDS), field]))
    if found := re.search(_NAMED, message):
        return found[found.lastindex or 0]
    mentions = (re.search(pattern, message) for pattern in _MENTIONED)
    if re.search(_REFUSED, message) and (found := next(filter(None, mentions), None)):
        return found[1].lower().replace(" ", "_")
    return "max_tokens" if re.search(_OUTPUT_LIMIT, message) else ""


def _retry_delay(fields: dict[str, Any]) -> float | None:
    """Read the retry delay that Gemini puts in the body. Other providers use a header."""
    for detail in objects(fields.get("details")):
        if found := re.fullmatch(r"(\d{1,6}(\.\d+)?)s", str(detail.get("retryDelay"))):
            return float(found[1])
    return None
