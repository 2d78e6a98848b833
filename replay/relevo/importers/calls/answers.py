"""Frameworks' outputs, read into the neutral reply."""

from typing import Any

from msgspec.structs import replace

from relevo.importers.calls.logged import (
    Json,
    LeftOut,
    Reason,
    any_spelling,
    as_text,
    embedded,
    first,
)
from relevo.importers.calls.messages import (
    is_block,
    message_fields,
    read_content,
    read_parts,
    role_of,
)
from relevo.importers.calls.usage import read_tokens
from relevo_proxy.dialects.neutral import Finish, Part, Reply, Text, ToolCall, Usage
from relevo_proxy.dialects.parts import numbered_id, stop_or_calls

# By the reason's letters, in lower case.
_FINISHES: dict[str, Finish] = {
    "length": "length",
    "maxtokens": "length",
    "maxoutputtokens": "length",
    "incomplete": "length",
    "contentfilter": "content_filter",
    "contentfiltered": "content_filter",
    "guardrailintervened": "content_filter",
    "safety": "content_filter",
    "recitation": "content_filter",
    "refusal": "refusal",
}
# An object with one of these fields is a response, and not JSON that the model wrote.
_RESPONSE_FIELDS = frozenset(
    {
        "usage",
        "usagemetadata",
        "finishreason",
        "stopreason",
        "choices",
        "generations",
        "additionalkwargs",
    }
)


def read_answer(output: Any, logged_finish: str | None) -> Reply:
    """Read an output that is no provider's whole response."""
    found = _find_messages(embedded(output))
    if found is None:
        parts: list[Part] = [Text(as_text(output))]
        details: Json = {}
    else:
        items, details = found
        parts = _parts(items)
        for item in filter(role_of, items):
            details = message_fields(item) | details
    for name in ("responsemetadata", "generationinfo"):
        if isinstance(details.get(name), dict):
            details |= {key: value for key, value in any_spelling(details[name]).items() if value}
    reason = first(details, "finishreason", "stopreason", "donereason", "status") or logged_finish
    if isinstance(reason, dict):
        reason = reason.get("finish_reason")  # LangSmith's JavaScript SDK nests a stream's.
    letters = "".join(filter(str.isalpha, str(reason).lower().rpartition(".")[2]))
    if letters == "error":
        raise LeftOut(Reason.FAILED)
    if letters.startswith(("toolcall", "tooluse")) and ToolCall not in map(type, parts):
        raise LeftOut(Reason.NO_ANSWER)
    finish = "refusal" if details.get("refusal") else _FINISHES.get(letters)
    counts = first(details, "usagemetadata", "tokenusage", "usage")
    tokens = read_tokens(counts) if isinstance(counts, dict) else None
    reply_id, model = details.get("id"), details.get("modelname")
    return Reply(
        parts=tuple(
            replace(part, id=numbered_id(n)) if isinstance(part, ToolCall) and not part.id else part
            for n, part in enumerate(parts)
        ),
        finish=finish or stop_or_calls(parts),
        id=reply_id if "responsemetadata" in details and isinstance(reply_id, str) else None,
        model=model if isinstance(model, str) else None,
        usage=Usage(tokens) if tokens else None,
    )


def _find_messages(value: Any) -> tuple[list[Any], Json] | None:
    """Return an output's messages or blocks, and the fields around them.

    Return None for what the model wrote itself, be it text or JSON.
    """
    items = value if isinstance(value, list) else [value]
    if any(role_of(item) == "assistant" or _is_output_block(item) for item in items):
        # An output may repeat the prompt before the answer.
        asked = [n for n, item in enumerate(items) if role_of(item) not in (None, "assistant")]
        return items[asked[-1] + 1 :] if asked else items, {}
    if not items or not isinstance(items[0], dict):
        return None
    fields = any_spelling(items[0])
    match fields:
        case {"generations": [[dict(generation), *_], *_] | [dict(generation), *_]}:
            message = generation.get("message") or {"role": "ai", "content": generation["text"]}
            return [message], any_spelling(generation)
        case {"text": str(text), "raw": dict(raw)}:
            return [{"role": "assistant", "content": text}], any_spelling(raw)
        case {"toolcalls": [_, *_]}:
            return [{**items[0], "role": "assistant"}], {}
    for name in ("message", "messages", "content", "output", "choices"):
        inner = fields.get(name)
        if isinstance(inner, dict | list) and (found := _find_messages(inner)):
            return found[0], fields | found[1]
    if fields.keys() & _RESPONSE_FIELDS:
        if not isinstance(text := first(fields, "text", "content", "completion"), str):
            raise LeftOut(Reason.UNKNOWN_SHAPE)
        return [{"role": "assistant", "content": text}], fields
    return None


def _is_output_block(value: Any) -> bool:
    """Tell a block from a model's own JSON, such as `{"text": "Hi"}` or `{"type": "file"}`."""
    if not is_block(value):
        return False
    fields = any_spelling(value)
    if "type" in fields:
        return bool(
            fields.keys() & {"text", "thinking", "summary", "arguments", "input", "function"}
        )
    return bool(fields.keys() & {"toolcallid", "functioncall", "tooluse"})


def _parts(items: list[Any]) -> list[Part]:
    each = [read_parts(item) if role_of(item) else read_content([item]) for item in items]
    with_text = [
        parts
        for item, parts in zip(items, each, strict=True)
        if role_of(item) and "finishreason" in any_spelling(item) and Text in map(type, parts)
    ]
    # Several finished messages with text are alternatives, of which only the first is graded.
    return with_text[0] if len(with_text) > 1 else [part for parts in each for part in parts]
