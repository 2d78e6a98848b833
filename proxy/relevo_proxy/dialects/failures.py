"""Providers' errors, whatever their shape, as one of a few kinds."""

import re
from typing import Any, Literal

from relevo_proxy.dialects.bodies import to_json
from relevo_proxy.dialects.neutral import ReplyError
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
# An error inside a 200 has only these words to go by.
_BY_CODE: tuple[tuple[str, ErrorKind], ...] = (
    (r"rate.?limit|resource_exhausted|too_many", "rate_limit"),
    (r"authentic|permission|api_key", "auth"),
    (r"not_?found", "not_found"),
    (r"invalid|too_large|context_length|policy|content_filter|precondition", "bad_request"),
)
# Gemini and xAI answer a bad key with 400, and Anthropic an empty account.
_BAD_KEY = r"(?i)(incorrect|invalid) (x-)?api.key|api.key.(not valid|invalid|expired)"
_NO_CREDIT = r"(?i)insufficient_quota|billing_(error|hard_limit)|credit balance is too low"
_NO_MODEL = r"(?i)model.not.(found|exist)|invalid.model|not a valid model"

# Without these a request would ask something else, so they are never adapted away.
_ESSENTIAL = frozenset(
    {"model", "messages", "input", "contents", "system", "instructions", "systemInstruction"}
    | {"system_instruction", "tools", "functions", "response_format", "text", "stream"}
    | {"content", "parts", "role", "type", "name", "id", "format", "schema", "store"}
    | {"generationConfig", "generation_config", "output_config"}
)
_NAMED = (
    r"(?:Unsupported|Unknown|Unrecognized) (?:parameter|value|name|request arguments? supplied)"
    r":? ['\"]?([\w.\[\]]+)"
    r"|^([\w.]+): Extra inputs"
    r"|property '([\w.]+)' is unsupported"
    r"|(?:does not support parameter|Argument not supported(?: on this model)?:) (\w+)"
)
_MENTIONED = (
    r"(?i)\b(temperature|top_?[pk]|max_(?:completion_|output_)?tokens|stream_options|tool_choice"
    r"|parallel_tool_calls|(?:presence|frequency)_penalty|stop_sequences|seed|logprobs"
    r"|service_tier|(?:reasoning[_.])?effort|thinking(?:[_ ]?(?:level|budget|config))?)\b"
)
_REFUSED = (
    r"(?i)support|deprecated|not (?:allowed|permitted|enabled)|cannot|may (?:not|only)|must| > "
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
    name = fields.get("param")
    # Mistral passes on pydantic's list of errors.
    for problem in objects(said.get("detail") if isinstance(said, dict) else said):
        if problem.get("type") == "extra_forbidden" and isinstance(problem.get("loc"), list):
            name = ".".join(str(step) for step in problem["loc"] if step not in _NOT_FIELDS)
            break
    if not (name and isinstance(name, str)):
        found = re.search(_NAMED, message)
        if not found and re.search(_REFUSED, message):
            found = re.search(_MENTIONED, message)
            name = found and found[1].lower().replace(" ", "_")
        else:
            name = found and found[found.lastindex or 0]
    if not name or not re.fullmatch(r"[\w.\[\]]{1,100}", name, re.ASCII):
        return None
    steps = [step for step in re.findall(r"\w+", name) if not step.isdigit()]
    if not steps or steps[-1] in _ESSENTIAL:
        return None
    if steps[0] in _ESSENTIAL and not re.search(_EXTRA, message):
        return name if steps[0].startswith(("generation", "output_config")) else None
    return ".".join(steps)


_NOT_FIELDS = ("body", "user", "assistant", "system", "tool")
_EXTRA = r"(?i)unknown|unrecognized|unsupported parameter|extra.(inputs|forbidden)|is unsupported"


def _retry_delay(fields: dict[str, Any]) -> float | None:
    """Gemini gives the delay in the body, where the others use a header."""
    for detail in objects(fields.get("details")):
        if found := re.fullmatch(r"(\d{1,6}(\.\d+)?)s", str(detail.get("retryDelay"))):
            return float(found[1])
    return None
