"""Decides whether two answers are the same, and finds where they differ.

These do not count: JSON layout, key order, the spelling of JSON numbers, the order of parallel
calls, the formatting of SQL, and space around the whole answer. Everything else does.
"""

import re
from collections.abc import Collection, Iterator
from decimal import Decimal
from typing import Any, Literal

import msgspec

from relevo_graders.sql import canonical_sql
from relevo_graders.types import Answer, Call

_EXACT_JSON = msgspec.json.Decoder(float_hook=Decimal)
_FENCED = re.compile(r"```(?:json|sql)?[ \t]*\n(.*)```", re.DOTALL | re.IGNORECASE)
_ORDINARY_FINISHES = {"stop", "tool_calls"}


class Difference(msgspec.Struct, frozen=True):
    """One place where two answers differ."""

    part: Literal["text", "call", "finish"]
    path: tuple[str | int, ...] = ()
    """The keys and indexes of a JSON field or an argument. Empty for the whole text or call."""
    one: Any = msgspec.UNSET
    """The first answer's value there, or UNSET if it has none."""
    other: Any = msgspec.UNSET
    tool: str | None = None

    @property
    def field(self) -> str:
        """Return the path as `unused_fields` spells it: its keys, joined by dots."""
        return _field_name(self.path)


def same_answer(one: Answer, other: Answer, unused_fields: Collection[str] = ()) -> bool:
    """Return whether two answers are the same. See `differences` for `unused_fields`."""
    return not differences(one, other, unused_fields)


def differences(
    one: Answer, other: Answer, unused_fields: Collection[str] = ()
) -> list[Difference]:
    """List the fields, arguments, calls and texts in which two answers differ.

    `unused_fields` names the JSON fields and arguments to leave out, such as `reasoning`. A nested
    one is named by its keys from the top, without list indexes, such as `steps.thought`.
    """
    found = []
    if one.finish != other.finish and not {one.finish, other.finish} <= _ORDINARY_FINISHES:
        found.append(Difference("finish", (), one.finish, other.finish))
    try:
        found += _text_differences(one.text.strip(), other.text.strip(), unused_fields)
    except RecursionError:
        found.append(Difference("text", (), one.text, other.text))
    return found + _call_differences(one.tool_calls, other.tool_calls, unused_fields)


def canonical_arguments(arguments: Any, unused_fields: Collection[str] = ()) -> str:
    """Return a lookup key that two calls' parsed arguments share exactly when they are the same."""
    try:
        return _canonical(arguments, (), unused_fields)
    except RecursionError:
        return msgspec.json.encode(arguments).decode()


def _field_name(path: tuple[str | int, ...]) -> str:
    return ".".join(step for step in path if isinstance(step, str))


def _canonical(value: Any, path: tuple[str | int, ...], unused: Collection[str]) -> str:
    if isinstance(value, dict):
        fields = (
            f"{key!r}:{_canonical(field, (*path, key), unused)}"
            for key, field in value.items()
            if not unused or _field_name((*path, key)) not in unused
        )
        return "{" + ",".join(sorted(fields)) + "}"
    if isinstance(value, list | tuple):
        return "[" + ",".join(_canonical(item, path, unused) for item in value) + "]"
    if isinstance(value, str) and (query := canonical_sql(value)):
        return f"sql{query!r}"
    if isinstance(value, int | float | Decimal) and not isinstance(value, bool):
        return _canonical_number(Decimal(str(value)))
    return repr(value)


def _canonical_number(number: Decimal) -> str:
    # Decimal.normalize would round to 28 digits.
    sign, digits, exponent = number.as_tuple()
    if not isinstance(exponent, int):
        return str(number)
    kept = "".join(map(str, digits)).rstrip("0")
    return f"{'-' if sign else ''}{kept}e{exponent + len(digits) - len(kept)}" if kept else "0"


def _differing_values(
    one: Any, other: Any, path: tuple[str | int, ...], unused: Collection[str]
) -> Iterator[tuple[tuple[str | int, ...], Any, Any]]:
    if isinstance(one, dict) and isinstance(other, dict):
        for key in one | other:
            if _field_name((*path, key)) not in unused:
                values = one.get(key, msgspec.UNSET), other.get(key, msgspec.UNSET)
                yield from _differing_values(*values, (*path, key), unused)
    elif isinstance(one, list) and isinstance(other, list) and len(one) == len(other):
        for index, values in enumerate(zip(one, other, strict=True)):
            yield from _differing_values(*values, (*path, index), unused)
    elif isinstance(one, str) and one == other:
        return
    elif _canonical(one, path, unused) != _canonical(other, path, unused):
        yield path, one, other


def _text_differences(one: str, other: str, unused: Collection[str]) -> list[Difference]:
    if one == other:
        return []
    whole = [Difference("text", (), one, other)]
    # An app that parses the answer can break on a Markdown fence, so both must have one or neither.
    if (fenced := _FENCED.fullmatch(one)) and (other_fenced := _FENCED.fullmatch(other)):
        one, other = fenced[1], other_fenced[1]
    try:
        values = _EXACT_JSON.decode(one), _EXACT_JSON.decode(other)
    except (ValueError, ArithmeticError):
        query = canonical_sql(one)
        return [] if query is not None and query == canonical_sql(other) else whole
    # A bare `3.10` may be a version or a section, and so is text.
    if not all(isinstance(value, dict | list) for value in values):
        return whole
    return [Difference("text", *found) for found in _differing_values(*values, (), unused)]


def _call_differences(
    ones: tuple[Call, ...], others: tuple[Call, ...], unused: Collection[str]
) -> list[Difference]:
    if ones == others == ():
        return []
    unmatched: dict[tuple[str, str], list[Call]] = {}
    for call in others:
        key = call.name, canonical_arguments(call.arguments, unused)
        unmatched.setdefault(key, []).append(call)
    changed = []
    for call in ones:
        if twins := unmatched.get((call.name, canonical_arguments(call.arguments, unused))):
            twins.pop()
        else:
            changed.append(call)
    extra = [call for calls in unmatched.values() for call in calls]
    found = []
    for call in changed:
        place = next((i for i, other in enumerate(extra) if other.name == call.name), None)
        if place is None:
            found.append(Difference("call", one=call.arguments, tool=call.name))
        else:
            found += _argument_differences(call, extra.pop(place), unused)
    return found + [Difference("call", other=call.arguments, tool=call.name) for call in extra]


def _argument_differences(one: Call, other: Call, unused: Collection[str]) -> list[Difference]:
    try:
        places = list(_differing_values(one.arguments, other.arguments, (), unused))
    except RecursionError:
        places = [((), one.arguments, other.arguments)]
    return [Difference("call", *place, tool=one.name) for place in places]
