"""Providers' errors, whatever their shape, as one of a few kinds."""

import re
from typing import Any, Literal

from relevo_proxy.dialects.bodies import to_json
from relevo_proxy.dialects.dialect import names
from relevo_proxy.dialects.draft import value_at
from relevo_proxy.dialects.neutral import Finish, Reply, ReplyError
from relevo_proxy.dialects.parts import objects

ErrorKind = Literal["auth", "not_found", "bad_request", "rate_limit", "quota", "outage"]

_MAX_MESSAGE = 2000
_BY_STATUS: dict[int, ErrorKind] = {
    401: "auth",
    402: "quota",
    403: "auth",
    404: "not_found",
    408: "outage",
    409: "outage",
    429: "rate_limit",
    498: "outage",  # Groq's flex tier is full.
    499: "outage",
}
# Groq answers a tool call that it cannot parse with a 400, and Azure a prompt that it blocks.
_FINISHES: dict[str, Finish] = {"tool_use_failed": "error", "content_filter": "content_filter"}
# An error inside a 200 has only these words to go by.
_BY_CODE: tuple[tuple[str, ErrorKind], ...] = (
    (r"rate.?limit|resource_exhausted|too_many", "rate_limit"),
    (r"authentic|permission|api_key", "auth"),
    (r"not_?found(?<!file_not_found)", "not_found"),
    (r"invalid|image|too_large|context_length|policy|filter|precondition|mismatch", "bad_request"),
)
# Gemini and xAI answer a bad key with 400, and Anthropic an empty account.
_BAD_KEY = r"(?i)(incorrect|invalid) (x-)?api.key|api.key.(not valid|invalid|expired)"
_NO_CREDIT = r"(?i)insufficient_quota|billing_(error|hard_limit)|credit balance is too low"
_NO_MODEL = r"(?i)model.not.(found|exist)|invalid.model|not a valid model"

# Without these a request would ask something else, so they are never adapted away.
ESSENTIAL = names(
    """model messages input contents system instructions system{Instruction,_instruction} tools
    functions function parameters text stream store content parts role type name id format schema
    generation{Config,_config} output_config"""
)
_CONTENT = names("messages input contents system tools functions text")
_NOT_FIELDS = ("body", "user", "assistant", "system", "tool")
_UNKNOWN = r"(?i)unknown|unrecognized|unsupported parameter|extra.(inputs|forbidden)|is unsupported"
_NAMED = (
    r"(?:Unsupported|Unknown|Unrecognized) (?:parameter|value|name|request arguments? supplied)"
    r":? ['\"]?([\w.\[\]]+)"
    r"|^([\w.]+): Extra inputs"
    r"|property '([\w.]+)' is unsupported"
    r"|(?:does not support parameter|Argument not supported(?: on this model)?:) (\w+)"
)
_REFUSED = (
    r"(?i)support|deprecated|unavailable|not (allowed|permitted|enabled)|cannot|may |must| > "
)
_MENTIONED = (
    r"(?i)\b(temperature|top_?[pk]|max_(?:completion_|output_)?tokens|stream_options|tool_choice"
    r"|parallel_tool_calls|(?:presence|frequency)_penalty|stop_sequences|seed|logprobs"
    r"|service_tier|response_format|(?:reasoning[_.])?effort|thinking(?:[_ ]?(?:level|budget))?)\b"
)


def read_error(body: Any, status: int = 200) -> ReplyError:
    """`body` is the parsed reply, or the `error` inside it."""
    if isinstance(body, list) and body:
        body = body[0]
    outer = body if isinstance(body, dict) else {"message": body}
    inner = outer.get("error") or outer
    fields = {**outer, **inner} if isinstance(inner, dict) else {**outer, "message": inner}
    said = fields.get("message") or fields.get("detail") or f"HTTP {status}"
    message = (said if isinstance(said, str) else to_json(said))[:_MAX_MESSAGE]
    codes = [fields.get(key) for key in ("code", "type", "status", "status_code")]
    if status < 300:
        status = next((c for c in codes if isinstance(c, int) and 400 <= c < 600), status)
    kind = _kind(status, " ".join(c[:100] for c in codes if isinstance(c, str)).lower(), message)
    parameter = _parameter(fields, said, message) if kind == "bad_request" else None
    return ReplyError(kind, message, parameter, _retry_delay(fields))


def failed(error: Any, status: int = 200) -> Reply:
    """A reply that is only an error, unless it tells what the model or its filter did."""
    code = value_at(error, ["code"]) or value_at(error, ["error", "code"])
    if isinstance(code, str) and code in _FINISHES:
        return Reply(finish=_FINISHES[code], raw_finish=code)
    return Reply(finish="error", error=read_error(error, status))


def _kind(status: int, codes: str, message: str) -> ErrorKind:
    words = f"{codes} {message}"
    if re.search(_NO_CREDIT, words):
        return "quota"
    if status == 400 and re.search(_BAD_KEY, words):
        return "auth"
    if status == 400 and re.search(_NO_MODEL, words):
        return "not_found"
    if status == 403 and "flagged" in message:
        return "bad_request"  # OpenRouter's moderation refuses one input, not the key.
    if status >= 300:
        return _BY_STATUS.get(status, "bad_request" if status < 500 else "outage")
    return next((kind for pattern, kind in _BY_CODE if re.search(pattern, codes)), "outage")


def _parameter(fields: dict[str, Any], said: Any, message: str) -> str | None:
    """The rejected parameter as a dotted name, if a request can do without it."""
    name = _name_in(fields.get("param"), said, message)
    if not re.fullmatch(r"[\w.\[\]]{1,100}", name, re.ASCII):
        return None
    steps = [step for step in re.findall(r"\w+", name) if not step.isdigit()]
    if not steps or steps[-1] in ESSENTIAL:
        return None
    # Inside the conversation, a field may go only if it is unknown, and not if its value is bad.
    if steps[0] in _CONTENT and not re.search(_UNKNOWN, message):
        return None
    return ".".join(steps)


def _name_in(param: object, said: object, message: str) -> str:
    if param and isinstance(param, str):
        return param
    # Mistral passes on pydantic's list of errors.
    for problem in objects(said.get("detail") if isinstance(said, dict) else said):
        if problem.get("type") == "extra_forbidden" and isinstance(problem.get("loc"), list):
            *parents, field = problem["loc"] or [""]
            return ".".join(map(str, [*(p for p in parents if p not in _NOT_FIELDS), field]))
    if found := re.search(_NAMED, message):
        return found[found.lastindex or 0]
    found = re.search(_REFUSED, message) and re.search(_MENTIONED, message)
    return found[1].lower().replace(" ", "_") if found else ""


def _retry_delay(fields: dict[str, Any]) -> float | None:
    """Gemini gives the delay in the body, where the others use a header."""
    for detail in objects(fields.get("details")):
        if found := re.fullmatch(r"(\d{1,6}(\.\d+)?)s", str(detail.get("retryDelay"))):
            return float(found[1])
    return None
