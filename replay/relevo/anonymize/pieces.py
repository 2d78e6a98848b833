"""Splits a JSON value into the pieces of text that a person would read, and puts it back together.

A string that holds JSON is split further, to any depth. Each piece keeps the offsets of its
characters in the outermost string, so a replacement is a splice there: spacing, key order and
escapes stay as they were, and nothing is encoded again.
"""

import html
import json
import re
import unicodedata
from collections.abc import Callable, Collection, Iterator, Sequence
from typing import Any
from urllib.parse import unquote

from msgspec import Struct

from relevo.anonymize import fields

JsonPath = tuple[str | int, ...]
MAX_DEPTH = 200
MAX_CHARACTERS = 16_000_000
_MOST_ENCODINGS = 8

KEY = "key"
"""The field of an object's key, as opposed to a value."""
OWN_KEY = "own key"
"""The field under a key that the user listed as personal."""

_JSON_TOKEN = re.compile(r'"(?:[^"\\]++|\\.)*+"|[-\d][\d.eE+-]*+|[\[\]{}]')
_COLON = re.compile(r"\s*+:")
_UNICODE_ESCAPE = r"\\u[dD][89abAB]\w\w\\u[dD][c-fC-F]\w\w|\\u[0-9a-fA-F]{4}"
_JSON_ESCAPE = re.compile(rf"{_UNICODE_ESCAPE}|\\.")
_DISGUISE = (
    r"\\u[0-9a-fA-F]{4}|%[cC][2-5]%[89abAB][0-9a-fA-F]|%(?:2[0-9BCFbcf]|3[ADFadf]|40)"
    r"|&(?:#\d{2,4}|[a-zA-Z](?:acute|tilde|uml)|nbsp);"
    r"|[^\W\d][\u0300-\u036f]+|[\u00ad\u200b-\u200f\u2060\ufeff]+"
)
_DISGUISED = re.compile(_DISGUISE)
# Outside quotes, `\n` is as likely to be a Windows path as a line break.
_DISGUISED_IN_QUOTES = re.compile(rf"{_DISGUISE}|\\[nrt\"]")


class Unfit(Exception):
    """A value that cannot be anonymized whole. The message says why, and quotes nothing."""


class Field(Struct, frozen=True):
    """Where a value sits."""

    key: str = ""
    kind: str | None = None
    """A kind of personal data, or one of the markers in `fields`, or KEY."""
    number: bool = False


class Piece(Struct, frozen=True):
    text: str
    offsets: Sequence[int]
    """Where each character starts in the leaf, and then where the last one ends."""
    field: Field


class Leaf(Struct, frozen=True):
    """A string, number or key of the outer value."""

    text: str
    field: Field


class Splitter:
    def __init__(self, personal_keys: Collection[str] = ()) -> None:
        self._personal_keys = {fields.label(key) for key in personal_keys}

    def rewrite(
        self,
        value: Any,
        keep: Callable[[JsonPath], bool],
        change: Callable[[Leaf], str],
        kept: Callable[[Leaf], object] = id,
    ) -> Any:
        """A copy of `value` with `change` applied to each leaf; `kept` sees the other strings."""

        def visit(node: Any, path: JsonPath, field: Field, frozen: bool) -> Any:
            if len(path) > MAX_DEPTH:
                raise Unfit(f"it is nested over {MAX_DEPTH} deep")
            if node is None or isinstance(node, bool):
                return node
            frozen = frozen or keep(path)
            if isinstance(node, dict):
                beside = {fields.kind_of_key(str(key)) for key in node}
                copy = {}
                for key, inner in node.items():
                    name = key if frozen else visit(key, path, Field(kind=KEY), False)
                    if name in copy:
                        raise Unfit("two keys of one object would become the same")
                    place = self._field(str(key), field, beside)
                    if key == "name" and node.get("role") == "user":
                        place = Field(key, "username")
                    copy[name] = visit(inner, (*path, key), place, frozen)
                return copy
            if isinstance(node, list | tuple):
                return [visit(item, (*path, at), field, frozen) for at, item in enumerate(node)]
            if frozen:
                kept(Leaf(str(node), field))
                return node
            if isinstance(node, str):
                if len(node) > MAX_CHARACTERS:
                    raise Unfit(f"it holds a text of over {MAX_CHARACTERS:,} characters")
                return change(Leaf(node, field))
            if not isinstance(node, int | float):
                raise TypeError(f"{type(node).__name__} is not JSON")
            if not _is_plain_number(str(node)):
                return node
            return type(node)(change(Leaf(str(node), Field(field.key, field.kind, number=True))))

        return visit(value, (), Field(), False)

    def leaves(
        self, value: Any, keep: Callable[[JsonPath], bool], kept: Callable[[Leaf], object] = id
    ) -> list[Leaf]:
        """Each distinct leaf that is not kept."""
        found: dict[Leaf, str] = {}
        self.rewrite(value, keep, lambda leaf: found.setdefault(leaf, leaf.text), kept)
        return list(found)

    def pieces(self, leaf: Leaf) -> list[Piece]:
        return list(self._split(Piece(leaf.text, range(len(leaf.text) + 1), leaf.field)))

    def _field(self, key: str, parent: Field, beside: Collection[str | None]) -> Field:
        if parent.kind == OWN_KEY or fields.label(key) in self._personal_keys:
            return Field(key, OWN_KEY)
        return Field(key, fields.kind_of_field(key, parent.key, beside))

    def _split(self, piece: Piece, depth: int = 0) -> Iterator[Piece]:
        if depth == _MOST_ENCODINGS or not _is_json(piece.text):
            if piece.field.kind == fields.CHOICE:
                field = Field(
                    kind=None if " " in piece.text else fields.PLACE, number=piece.field.number
                )
                piece = Piece(piece.text, piece.offsets, field)
            quoted = '"' in piece.text or "{'" in piece.text
            yield _decoded(piece, _DISGUISED_IN_QUOTES if quoted else _DISGUISED, _undisguise)
            return
        tokens = list(_JSON_TOKEN.finditer(piece.text))
        siblings = _sibling_kinds(piece.text, tokens)
        field = piece.field
        outer: list[tuple[Field, int]] = []
        for token in tokens:
            start, end = token.span()
            first = token[0][0]
            if first in "[{":
                outer.append((field, start))
            elif first in "]}":
                field = outer.pop()[0]
            elif first != '"':
                if _is_plain_number(token[0]):
                    place = Field(field.key, field.kind, number=True)
                    yield Piece(token[0], piece.offsets[start : end + 1], place)
            else:
                is_key = _COLON.match(piece.text, end)
                place = Field(kind=KEY) if is_key else field
                inner = Piece(token[0][1:-1], piece.offsets[start + 1 : end], place)
                inner = _decoded(inner, _JSON_ESCAPE, _unescape)
                if is_key:
                    parent, opened = outer[-1]
                    field = self._field(inner.text, parent, siblings[opened])
                yield from self._split(inner, depth + 1)


def splice(leaf: str, edits: Sequence[tuple[Piece, int, int, str]]) -> str:
    """Put each new text in place of `piece.text[start:end]`. The edits are in order."""
    parts: list[str] = []
    done = 0
    for piece, start, end, new in edits:
        offsets = piece.offsets
        if offsets[end] - offsets[start] != end - start:
            # Separators go back as they were spelled, such as `\n` or `%40`.
            spelled = {
                ord(piece.text[at]): leaf[offsets[at] : offsets[at + 1]]
                for at in range(start, end)
                if not piece.text[at].isalnum()
            }
            new = new.translate(spelled)
        parts += leaf[done : offsets[start]], new
        done = offsets[end]
    return "".join(parts) + leaf[done:]


def _is_plain_number(text: str) -> bool:
    return re.fullmatch(r"-?\d+(?:\.\d+)?", text) is not None


def _is_json(text: str) -> bool:
    if text.lstrip()[:1] not in ("{", "[", '"'):
        return False
    try:
        json.loads(text, strict=False, parse_int=str)
    except (ValueError, RecursionError):
        return False
    return True


def _sibling_kinds(text: str, tokens: Sequence[re.Match[str]]) -> dict[int, set[str | None]]:
    """The kinds of each object's keys, by the offset at which it opens."""
    kinds: dict[int, set[str | None]] = {}
    opened = []
    for token in tokens:
        if token[0] in "[{":
            opened.append(kinds.setdefault(token.start(), set()))
        elif token[0] in "]}":
            opened.pop()
        elif _COLON.match(text, token.end()):
            opened[-1].add(fields.kind_of_key(token[0][1:-1]))
    return kinds


def _unescape(escape: str) -> str:
    return str(json.loads(f'"{escape}"'))


def _undisguise(found: str) -> str:
    """One character, or none for those that are invisible."""
    match found[0]:
        case "\\":
            return _unescape(found)
        case "%":
            return unquote(found)[:1]
        case "&":
            return html.unescape(found)[:1]
    return unicodedata.normalize("NFC", found)[0] if found[0].isalnum() or found[0] == "_" else ""


def _decoded(piece: Piece, pattern: re.Pattern[str], decode: Callable[[str], str]) -> Piece:
    parts: list[str] = []
    offsets: list[int] = []
    done = 0
    for match in pattern.finditer(piece.text):
        char = decode(match[0])[:1]
        parts += piece.text[done : match.start()], char
        offsets += piece.offsets[done : match.start() + len(char)]
        done = match.end()
    if not parts:
        return piece
    offsets += piece.offsets[done:]
    return Piece("".join(parts) + piece.text[done:], offsets, piece.field)
