"""Reads YAML without the implicit conversions that would change what a person wrote.

libyaml parses, and this module gives scalars their types. PyYAML's own rules read `no` as false,
`012345` as 5349 and `12:30` as 750, and let a repeated key hide the first. Values are built from
parser events without recursion, so a file is refused as soon as it passes a size or depth limit.
"""

import math
import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import yaml
from yaml import (
    AliasEvent,
    MappingEndEvent,
    MappingStartEvent,
    ScalarEvent,
    SequenceEndEvent,
    SequenceStartEvent,
)

from relevo_graders import TEXT_KEYS
from relevo_proxy.errors import UserError

COMMENT = re.compile(r"(?:^[ \t]*#|[ \t]#[ \t])(?! ?yaml-language-server)(.*)", re.MULTILINE)
"""A comment in YAML."""

MAX_BYTES = 32 * 2**20
MAX_DEPTH = 100
MAX_VALUES = 1_000_000

Where = tuple[str | int, ...]
"""The keys and indexes that lead to a value."""

# Under these top-level keys, which hold provider payloads, unquoted scalars are typed as in JSON.
# Under `expect`, a number is converted only if it prints back the same, so `1.50` stays text.
# Elsewhere all but null is text, which msgspec converts where a field is a number.
_JSON_KEYS = frozenset({"request", "recorded", "tools", "parameters", "turn", "calls", "messages"})
_WORDS = {"true": True, "false": False, "null": None, "": None}
_NUMBER = re.compile(r"-?(?:0|[1-9][0-9]{0,99}|(?=\.))(\.[0-9]+)?([eE][-+]?[0-9]+)?")
_NUMBER_STARTS = frozenset("-.0123456789")
CURLY_QUOTES = "\u201c\u201d\u2018\u2019"
_TOO_DEEP = f"nesting is over the limit of {MAX_DEPTH} levels. Flatten it."
# The likely cause, when a file that holds one of these does not parse.
_COMMON_MISTAKES = {
    b":\xc2\xa0": "a no-break space follows ':'. Retype it.",
    rb"^```": "this is a Markdown fence. Remove the lines that start with ```.",
    rb"^\t": "this line is indented with a tab. Indent with spaces.",
    rb"^[a-z_]+:[^\s/]": "a space must follow ':'. Add it.",
}
_NO_KEY, _MERGE = object(), object()


class _Refused(Exception):
    """Raised, with the reason, when the YAML event being read is not allowed."""


def read_bytes(path: Path) -> bytes:
    """Read a file, or enough of it to see that it is over the limit."""
    # A suite is many small files, and making a buffered file object costs more than reading one.
    with path.open("rb", buffering=0) as file:
        data = bytearray()
        while len(data) <= MAX_BYTES and (piece := file.read(2**16)):
            data += piece
        return bytes(data)


def parse(data: bytes, source: object, section: str | None = None) -> Any:
    """Parse a YAML file, or the text of one top-level key. Errors name `source` and a line."""
    if len(data) > MAX_BYTES:
        raise UserError(f"{source} is over the limit of {MAX_BYTES >> 20} MB. Shorten or split it.")
    try:
        return _build(data, source, section)
    except yaml.MarkedYAMLError as error:
        # libyaml reads ahead, so it can reach its own nesting limit before `_build` reaches ours.
        if "nesting" in (error.problem or ""):
            raise UserError(f"{source}: {_TOO_DEEP}") from None
        for pattern, problem in _COMMON_MISTAKES.items():
            if mistake := re.search(pattern, data, re.MULTILINE):
                line = data.count(b"\n", 0, mistake.start()) + 1
                raise UserError(f"{source}:{line}: {problem}") from None
        mark = error.problem_mark
        if error.context_mark and "key" not in (error.problem or ""):
            mark = error.context_mark
        fix = (
            "Put single quotes around text that holds a backslash."
            if "escape" in (error.problem or "")
            else "Line up the keys, and put quotes around text that holds ': ' or starts with a "
            "symbol."
        )
        raise UserError(
            f"{source}:{mark.line + 1 if mark else 1}: this is not YAML ({error.problem}). {fix}"
        ) from None
    except (yaml.YAMLError, UnicodeDecodeError):
        raise UserError(
            f"{source} is not UTF-8 text, or holds control characters. Save it as UTF-8."
        ) from None


def _build(data: bytes, source: object, only_section: str | None) -> Any:
    """Build a file's value from libyaml's events.

    `parent` is the list or mapping being filled, `key` the key whose value comes next, and `above`
    the stack of outer collections. Anchors keep their sizes, so that aliases count towards limits.
    """
    next_event: Callable[[], Any] = yaml.CBaseLoader(data).get_event
    root: list[Any] = []
    parent: Any = root
    key: Any = _NO_KEY
    section = only_section or ""
    above: list[tuple[Any, Any, str | None, int, int]] = []
    anchors: dict[str, tuple[Any, int, int, int]] = {}
    values = characters = deepest = 0
    lines = data.decode(errors="replace").lstrip("\ufeff").splitlines() if b" #" in data else None
    try:
        while (event := next_event()) is not None:
            kind = type(event)
            if kind is ScalarEvent:
                value = event.value
                characters += len(value)
                if event.tag:
                    _refuse_tag(event.tag)
                elif not event.style and (key is not _NO_KEY or type(parent) is list):
                    if lines:
                        _refuse_cut_text(event, lines)
                    if section in ("expect", "expected"):
                        _refuse_curly_quotes(value)
                    typed = _typed(value, section)
                    if typed is not value and not (section == "expect" and _is_text(above, key)):
                        value = typed
                if event.anchor:
                    anchors[event.anchor] = (value, 1, len(event.value), 0)
            elif kind is MappingStartEvent or kind is SequenceStartEvent:
                if event.tag:
                    _refuse_tag(event.tag)
                above.append((parent, key, event.anchor, values, characters))
                parent, key = {} if kind is MappingStartEvent else [], _NO_KEY
                if len(above) > deepest and (deepest := len(above)) > MAX_DEPTH:
                    raise _Refused(_TOO_DEEP)
                continue
            elif kind is MappingEndEvent or kind is SequenceEndEvent:
                value = parent
                if kind is MappingEndEvent and _MERGE in value:
                    value = _merged(value)
                parent, key, anchor, values_before, characters_before = above.pop()
                if anchor:
                    size = (values - values_before, characters - characters_before)
                    anchors[anchor] = (value, *size, deepest - len(above))
            elif kind is AliasEvent:
                if event.anchor not in anchors:
                    raise _Refused("text that starts with '*' needs quotes, or an anchor above.")
                value, more_values, more_characters, height = anchors[event.anchor]
                values += more_values
                characters += more_characters
                deepest = max(deepest, len(above) + height)
                if characters > MAX_BYTES or deepest > MAX_DEPTH:
                    raise _Refused("aliases take this over the size or nesting limit. Use fewer.")
            else:
                continue

            if (values := values + 1) > MAX_VALUES:
                raise _Refused(f"over the limit of {MAX_VALUES:,} values, aliases included.")
            if key is not _NO_KEY:
                parent[key] = value
                key = _NO_KEY
            elif type(parent) is list:
                parent.append(value)
                if parent is root and len(root) > 1 and value is not None:
                    raise _Refused("a second document ends here. Give each case its own file.")
            elif type(value) is not str:
                raise _Refused("a key must be text. Put quotes around text that starts with '{'.")
            elif value in parent:
                raise _Refused("this key is there twice. Remove one, or make a list with '- '.")
            else:
                key = _MERGE if value == "<<" and not getattr(event, "style", None) else value
                if len(above) == 1 and not only_section:
                    section = value
    except _Refused as refusal:
        raise UserError(f"{source}:{event.start_mark.line + 1}: {refusal}") from None
    return root[0] if root else None


def _merged(mapping: dict[Any, Any]) -> dict[str, Any]:
    bases = mapping.pop(_MERGE)
    merged: dict[str, Any] = {}
    for base in reversed(bases) if isinstance(bases, list) else (bases,):
        if not isinstance(base, dict):
            raise _Refused("'<<' merges mappings only. Give it an alias of one.")
        merged |= base
    return merged | mapping


def _is_text(above: list[tuple[Any, Any, str | None, int, int]], key: Any) -> bool:
    """Tell whether a scalar under `expect` is directly the value of a check that takes text."""
    keys = [*(level[1] for level in above), key]
    path = [each for each in keys if each not in (_NO_KEY, _MERGE, "expect")]
    return len(path) == 1 and path[0] in TEXT_KEYS


def _typed(text: str, section: str) -> Any:
    """Give an unquoted scalar its type, which depends on the top-level key above it."""
    as_json = section in _JSON_KEYS
    if not as_json and section != "expect":
        return None if text in ("", "null") else text
    if len(text) < 6 and text.lower() in _WORDS:
        return _WORDS[text.lower()]
    if text[0] in _NUMBER_STARTS and (match := _NUMBER.fullmatch(text)):
        number = float(text) if match.lastindex else int(text)
        if math.isfinite(number) and (as_json or repr(number) == text):
            return number
    return text


def _refuse_tag(tag: str) -> None:
    if tag != "tag:yaml.org,2002:str":
        raise _Refused("tags are not read. Put quotes around text that starts with '!'.")


def _refuse_curly_quotes(text: str) -> None:
    """Refuse `not_contains: “SEUR”`, which would look for the quotes too and always pass."""
    if len(text) > 1 and text[0] in CURLY_QUOTES and text[-1] in CURLY_QUOTES:
        raise _Refused(
            "curly quotes count as part of the text. Retype them as straight ones, or put "
            "straight ones around them if you mean them."
        )


def _refuse_cut_text(event: Any, lines: list[str]) -> None:
    """Refuse `input: Where is order #48213?`, which would lose its number to a comment."""
    end = event.end_mark
    if end.line < len(lines) and re.match(r" #\w", lines[end.line][end.column : end.column + 3]):
        raise _Refused(
            "' #' starts a comment, which cuts this text short. Put quotes around the text, or a "
            "space after '#' if it is a comment."
        )


class Place(NamedTuple):
    """Where a value and its key stand in a file. Lines count from 0, offsets in characters."""

    where: Where
    line: int
    start: int
    end: int


def places(data: bytes) -> Iterator[Place]:
    """Locate each value in a file that `parse` accepts, inner values first."""
    above: list[tuple[Where, bool, int, int]] = []
    counts: list[int] = []
    key: Any = None
    end = 0
    event: Any
    for event in yaml.parse(data, yaml.CBaseLoader):
        kind = type(event)
        if issubclass(kind, yaml.CollectionEndEvent):
            where, _, line, start = above.pop()
            counts.pop()
            # A block collection ends where the next token starts, past any comments.
            if event.end_mark.index > event.start_mark.index:
                end = event.end_mark.index
            yield Place(where, line, start, end)
        elif issubclass(kind, yaml.NodeEvent):
            first, where = event, ()
            if above and above[-1][1]:
                where = (*above[-1][0], counts[-1])
                counts[-1] += 1
            elif above and key is None:
                key = event
                continue
            elif above:
                first, where, key = key, (*above[-1][0], getattr(key, "value", "")), None
            line, start = first.start_mark.line, first.start_mark.index
            if issubclass(kind, yaml.CollectionStartEvent):
                above.append((where, kind is SequenceStartEvent, line, start))
                counts.append(0)
            else:
                end = event.end_mark.index
                yield Place(where, line, start, end)


def line_of(data: bytes, where: Sequence[str | int]) -> int:
    """Return the line, from 1, of the value at `where`, or else of the nearest one around it."""
    around = [p for p in places(data) if p.where == tuple(where[: len(p.where)])]
    return max(around, key=lambda place: len(place.where)).line + 1 if around else 1


def comments_in(text: str) -> list[str]:
    """List the comments of a valid YAML file. A `#` inside a string starts none."""
    outside: list[str] = []
    done = 0
    for event in yaml.parse(text, yaml.CBaseLoader):
        if isinstance(event, ScalarEvent) and event.style:
            assert event.start_mark and event.end_mark
            start, end = event.start_mark.index, event.end_mark.index
            # A comment may follow the `|` or `>` that opens a block.
            header = text[start:end].partition("\n")[0] if event.style in "|>" else ""
            outside += text[done:start], header, "\n"
            done = end
    return COMMENT.findall("".join(outside) + text[done:])
