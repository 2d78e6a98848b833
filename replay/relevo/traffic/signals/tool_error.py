"""Detects tool errors that the model's call caused, rather than the tool or the user."""

import re

from relevo_proxy.dialects.neutral import Request, ToolResult

_READ_CHARACTERS = 600
# `_OUTAGE` is searched for only this far into a result, as later text often quotes the input.
_OUTAGE_CHARACTERS = 160
_ERROR = re.compile(
    r"""\W*(?:\w*(?:error|exception)\b(?!["']?\s*:\s*(?:null|none|false|0|""|''|\[\]|\{\}))"""
    r"|traceback|invalid |\d+ validation errors?|unknown tool|missing required)",
    re.IGNORECASE,
)
_ERROR_FIELD = re.compile(
    r'"(?:error"\s*:\s*(?:"[^"]|\{\s*"|true)|status"\s*:\s*"error"|(?:ok|success)"\s*:\s*false)',
    re.IGNORECASE,
)
_OUTAGE = re.compile(
    r"time[d ]*out|unavailable|connection|rate.?limit|too many requests|overloaded|"
    r"internal (?:server )?error|(?:http|status|code|error)\W{0,4}(?:50[0-4]|429|40[13])\b|"
    r"again later|unauthori[sz]ed|\bforbidden|api.?key|credential|"
    r"no disponible|tiempo de espera|conexi[oó]n|m[aá]s tarde",
    re.IGNORECASE,
)
_BAD_CALL = re.compile(
    r"invalid|validation|missing|required|unknown|unexpected|unrecogni[sz]ed|unsupported|malformed|"
    r"expected|must |should be|argument|parameter|syntax|not (?:a )?valid|not allowed|not enough|"
    r"not supported|"
    r"does ?n.t (?:add|match)|out of range|no such (?:column|table|tool)|wrong|incorrect|"
    r"(?:type|value|key)error|inv[aá]lid|no (?:es )?v[aá]lid|falta|obligatori|requerid|"
    r"desconocid|par[aá]metro|debe ",
    re.IGNORECASE,
)
_NOT_FOUND = re.compile(
    r"not.?found|does ?n.t exist|no such|no (?:se )?(?:ha )?encontr|no existe", re.IGNORECASE
)
_STRING_VALUE = re.compile(r':\s*"?([^",{}\[\]]+)')


def tool_error(request: Request) -> bool:
    for message in reversed(request.messages):
        if message.role == "assistant":
            break
        for part in message.parts:
            if isinstance(part, ToolResult) and _blames_call(part, request):
                return True
    return False


def _blames_call(result: ToolResult, request: Request) -> bool:
    text = result.text[:_READ_CHARACTERS]
    if not (result.is_error or _is_error(text)) or _OUTAGE.search(text[:_OUTAGE_CHARACTERS]):
        return False
    if _BAD_CALL.search(text.replace("went wrong", "")):
        return True
    return bool(_NOT_FOUND.search(text)) and _was_made_up(result, request)


def _is_error(text: str) -> bool:
    """Tell whether a text opens as an error does, or its first line has a JSON field for one."""
    field = _ERROR_FIELD.search(text)
    return bool(_ERROR.match(text) or (field and "\n" not in text[: field.start()]))


def _was_made_up(result: ToolResult, request: Request) -> bool:
    """Tell whether the call has an argument found in no user message, prompt or other result."""
    given: list[str] = []
    arguments = ""
    for message in request.messages:
        given.append(message.text if message.role != "assistant" else "")
        given += (p.text for p in message.parts if isinstance(p, ToolResult) and p is not result)
        arguments = next(
            (c.arguments for c in message.tool_calls if c.id == result.call_id), arguments
        )
    known = " ".join(given).casefold()
    return any(value.strip().casefold() not in known for value in _STRING_VALUE.findall(arguments))
