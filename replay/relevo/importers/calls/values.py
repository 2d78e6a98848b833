"""Reads logged values, however they were serialized and however their keys are spelled.

A log may hold a structure as JSON, as JSON inside a string, as Python's text for an object (its
`repr`), or flattened into dotted and numbered keys. These functions hide the difference.
"""

import ast
import re
import warnings
from collections import defaultdict
from contextlib import suppress
from functools import lru_cache
from typing import Any

import msgspec

Json = dict[str, Any]
GAP = object()
"""`items_of` appends this marker if numbered keys skip a number, which means a missing item."""

_PYTHON_TEXT = re.compile(r"\[+'|\[*(\{'|\('|[A-Z]\w+\(\w+=)")
_PYTHON_ENUM = re.compile(r"<\w+\.\w+: ('\w*'|\d+)>")
# A longer repr is not parsed, because Python's parser takes a kilobyte of memory for each value.
_MOST_PYTHON_VALUES = 100_000
_LONGEST_NAME = 200


def embedded(value: Any) -> Any:
    """Parse a string that holds a JSON object or array, and return any other value as it is."""
    if isinstance(value, str) and value.lstrip().startswith(("{", "[")):
        try:
            return msgspec.json.decode(value)
        except msgspec.DecodeError:
            return value
    return value


def parsed(value: Any) -> Any:
    """Parse a string that holds JSON, or Python's text for an object. Nothing in it is run."""
    if not isinstance(value, str):
        return value
    if value[:1] == '"' and (value.startswith(('"{', '"[')) or "\\" in value):
        with suppress(msgspec.DecodeError):
            return parsed(msgspec.json.decode(value))  # It was serialized twice.
    if value[:3] == '[{"' or not _PYTHON_TEXT.match(value):
        return embedded(value)
    # Python's parser warns about invalid escapes. The warning would quote the customer's text.
    with suppress(SyntaxError, ValueError, MemoryError, RecursionError), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        if sum(map(value.count, ",+-.(")) < _MOST_PYTHON_VALUES:
            return _literal(ast.parse(_PYTHON_ENUM.sub(r"\1", value), mode="eval").body)
    return value


def _literal(node: ast.expr | None) -> Any:
    match node:
        case ast.Call(func=ast.Name(id=kind), args=[], keywords=keywords):
            return {"type": kind} | {str(each.arg): _literal(each.value) for each in keywords}
        case ast.Dict(keys=keys, values=values):
            return {str(_literal(k)): _literal(v) for k, v in zip(keys, values, strict=True)}
        case ast.List(elts=items) | ast.Tuple(elts=items):
            return list(map(_literal, items))
        case ast.Constant(value=str() | int() | float() | None) | ast.UnaryOp():
            return ast.literal_eval(node)
    raise ValueError


def as_text(value: Any) -> str:
    return value if isinstance(value, str) else msgspec.json.encode(value).decode()


def text_in(value: Any) -> str:
    """Join all the text of a value, also from within JSON, without its spaces."""
    value = embedded(value)
    if isinstance(value, dict | list):
        return "".join(map(text_in, value.values() if isinstance(value, dict) else value))
    return "".join(str(value).split())


def fields_of(value: Any) -> Json:
    """Return an object's fields that are not null, or an empty dict if the value is not an object.

    Names are normalized by `plain`, so `tool_call_id` and `toolCallId` both become `toolcallid`.
    Dotted keys are nested by one level: `{"a.b.c": 1}` becomes `{"a": {"b.c": 1}}`.
    """
    if not isinstance(value, dict) and not isinstance(value := parsed(value), dict):
        return {}
    names, rests = _split_keys(tuple(value))
    if not rests:
        pairs = zip(names, value.values())  # noqa: B905
        return {n: v for n, v in pairs if v is not None} if None in value.values() else dict(pairs)
    fields: Json = {}
    groups: defaultdict[str, Json] = defaultdict(dict)
    for name, rest, item in zip(names, rests, value.values(), strict=True):
        if item is not None:
            (groups[name] if rest else fields)[rest or name] = item
    for name in groups.keys() & fields.keys():
        own = fields[name]
        groups[name] = (own if isinstance(own, dict) else {"value": own}) | groups[name]
    return fields | groups


@lru_cache(maxsize=1024)
def _split_keys(keys: tuple[str, ...]) -> tuple[list[str], list[str]]:
    """Return each key's plain first word and, if any key has more, what follows it in each."""
    split = [str(key).partition(".") for key in keys]
    rests = [rest for _, _, rest in split]
    return [plain(head) for head, _, _ in split], rests if any(rests) else []


@lru_cache(maxsize=4096)
def plain(name: str) -> str:
    """Lower-case a name and remove its `_`, `-` and spaces. A very long name is truncated."""
    return name[:_LONGEST_NAME].replace("_", "").replace("-", "").replace(" ", "").lower()


def is_numbered(value: Any) -> bool:
    """Tell whether a value is a list that was flattened to keys such as `0.role` and `1.role`."""
    return isinstance(value, dict) and any(key[:1].isdecimal() for key in value)


def items_of(value: Any) -> list[Any]:
    """Return the items of a list, also if it was serialized or flattened to numbered keys.

    Any other value gives a list of that one item, or an empty list if the value is empty.
    """
    value = parsed(value)
    if isinstance(value, list):
        return value
    if is_numbered(value):
        found = {int(name): item for name, item in fields_of(value).items() if name.isdecimal()}
        if found:
            # Numbering may start at 1, since some instrumentations reserve 0 for the system prompt.
            has_gap = min(found) > 1 or max(found) - min(found) >= len(found)
            return [found[number] for number in sorted(found)] + [GAP] * has_gap
    return [value] if value else []


def first(fields: Json, *names: str) -> Any:
    """Return the value for the first of `names` that is a key of `fields`, or None."""
    for name in names:
        if name in fields:
            return fields[name]
    return None
