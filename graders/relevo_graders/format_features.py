"""Lists the features of one answer that a parser could rely on, such as its JSON keys."""

import csv
import re
from collections.abc import Collection, Iterator
from functools import lru_cache
from typing import Any, Literal, NamedTuple

from relevo_graders.conclusion import is_label
from relevo_graders.fields import json_objects_in
from relevo_graders.sql import canonical_sql
from relevo_graders.structured import parse_json

_DEEPEST = 20
_FENCE = "```"
_FENCE_LINE = re.compile(r"^[ \t]*(```\w*)", re.MULTILINE)
_DIGIT = re.compile(r"\d")
_NUMBER = re.compile(r"[-+]?\d+(\.\d+)?")
# An XML tag anywhere, or a heading that starts a line: `Action Input:`, `## Summary`, `**Risks**`.
_MARKER = re.compile(
    r"</?[A-Za-z][\w-]*>|^[^\W\d]\w*(?: \w+){0,2}:|^#+(?: [^\W\d].*\S)?|^\*\*[^*\n]+\*\*",
    re.MULTILINE,
)
# The Markdown that starts a list item, a quotation, a heading or a row of a table.
_LINE_START = re.compile(r"(?:[-*+•>#|]+|\d+[.)])(?= )|\*\*")
_SEPARATORS = ",;|\t"
_LONGEST_ROW = 10_000
_TYPES = {dict: "an object", list: "a list", str: "a string", bool: "true or false"}

Kind = Literal[
    "fenced",
    "unfenced",
    "json",
    "sql",
    "type",
    "holds_json",
    "key",
    "fence",
    "marker",
    "line",
    "label",
    "pattern",
    "lines",
    "no_preamble",
    "line_start",
    "separator",
    "columns",
]


class Feature(NamedTuple):
    kind: Kind
    detail: str = ""


Features = dict[str, set[Feature]]
"""An answer's features by place. The place is "" for the whole text, and a path such as
`$.items[].id` for a value in its JSON."""


def field_at(place: str) -> str:
    """Write a place as a dotted path without list indexes, as `unused_fields` does."""
    return place.removeprefix("$").replace("[]", "").lstrip(".")


@lru_cache(maxsize=512)
def features_of(text: str, unused: tuple[str, ...]) -> Features:
    """List an answer's features, leaving out the JSON fields in `unused`.

    A case's recording is read for each of its answers, so the result is shared. Do not change it.
    """
    text = text.strip()
    value = parse_json(text)
    is_json = isinstance(value, dict | list)
    whole = {Feature("fence", opening.lower()) for opening in _FENCE_LINE.findall(text)}
    if text.startswith(_FENCE) and text.endswith(_FENCE):
        whole.add(Feature("fenced"))
    elif is_json or _FENCE not in text:
        whole.add(Feature("unfenced"))
    if is_json:
        whole.add(Feature("json"))
    elif canonical_sql(text):
        return {"": whole | {Feature("sql")}}
    else:
        whole |= _text_features(text)
    found = {"": whole}
    for each in [value] if is_json else json_objects_in(text):
        whole.add(Feature("holds_json"))
        for place, features in _json_features(each, "$", unused):
            # The items of a list share one place, which has a feature only if all of them do.
            found[place] = found.get(place, features) & features
    return found


def _text_features(text: str) -> set[Feature]:
    features = {Feature("marker", marker) for marker in _MARKER.findall(text)}
    features.add(Feature("lines" if "\n" in text else "line"))
    if is_label(text):
        features |= {Feature("label"), *_patterns(text)}
    lines = [line for line in map(str.strip, text.splitlines()) if line]
    of_lines = [set(_line_features(line)) for line in lines if not line.startswith(_FENCE)]
    return features | (set.intersection(*of_lines) if of_lines else set())


def _line_features(line: str) -> Iterator[Feature]:
    """Describe a line as an item of a list, or as a row of a table."""
    start = _LINE_START.match(line)
    written = start and re.sub(r"\d+", "1", start[0])
    yield Feature("line_start", f"`{written}`" if written else "plain text")
    if not line.endswith(":"):
        yield Feature("no_preamble")
    for separator in filter(line.__contains__, _SEPARATORS):
        columns = len(next(csv.reader([line[:_LONGEST_ROW]], delimiter=separator)))
        if columns > 1:
            yield Feature("separator", repr(separator))
            yield Feature("columns", f"{columns} values separated by {separator!r}")


def _json_features(
    value: Any, place: str, unused: Collection[str], depth: int = 0
) -> Iterator[tuple[str, set[Feature]]]:
    # A null says that there is no value, which is a matter of content.
    if value is None or depth > _DEEPEST:
        return
    features = {Feature("type", _TYPES.get(type(value), "a number"))}
    if isinstance(value, str) and _DIGIT.search(value) and is_label(value):
        features |= _patterns(value)
    elif isinstance(value, list):
        for item in value:
            yield from _json_features(item, f"{place}[]", unused, depth + 1)
    elif isinstance(value, dict):
        for key, field in value.items():
            inner = f"{place}.{key}"
            if not unused or field_at(inner) not in unused:
                features.add(Feature("key", key))
                yield from _json_features(field, inner, unused, depth + 1)
    yield place, features


def _patterns(value: str) -> set[Feature]:
    """Describe how a short value with digits is written, with `9` for digits and `a` for words."""
    if _NUMBER.fullmatch(value):
        return {Feature("type", "a number alone")}
    exact = re.sub(r"\d", "9", re.sub(r"[^\W\d_]+", "a", value))
    # The exact pattern tells 2027-01-02 from 02-01-2027. The loose one suits `$5` and `$120`.
    loose = re.sub("9+", "9", exact)
    return {Feature("pattern", exact), Feature("pattern", loose)} if "9" in exact else set()
