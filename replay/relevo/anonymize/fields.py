"""Tells what a JSON key, a form label or a variable's name says about its value."""

import re
from collections.abc import Collection, Mapping
from enum import StrEnum
from functools import lru_cache

from msgspec import Struct

from relevo.anonymize.spans import KINDS
from relevo.anonymize.words import pattern
from relevo.letters import ATOM, UNSPACED, fold

PROSE_KEYS = ("", "content", "text", "input")
"""The JSON keys under which provider APIs put a message's text. They imply no kind of data."""


class Role(StrEnum):
    """What a field holds, when its key does not imply one kind of personal data."""

    FIGURE = "a figure"
    """An impersonal value, such as a price, a product's code or a setting."""
    PLACE = "a place"
    """The name of a city, country, product or brand, though it may read like a person's."""
    SOMEONE = "someone"
    """The value of a key such as `customer`, which may be a name, an id or an ordinary word."""
    RECORD = "a record"
    """The value of a key such as `order`, which may be an id, a count or a position in a list."""
    TOKEN = "a token"
    """The value of the key `token`, which may be a credential or a word of a model's output."""
    CHOICE = "a choice"
    """A member of an enum."""
    KEY = "a key"
    """An object's key, as opposed to a value."""
    SYNTAX = "syntax"
    """Source code without its strings and comments."""
    MARKED_PERSONAL = "marked personal"
    """Under one of the user's `privacy.keys`."""
    MARKED_PUBLIC = "marked public"
    """In a place that the user lists under `privacy.public`."""


NOT_PERSONAL = (Role.FIGURE, Role.PLACE)


class Field(Struct, frozen=True):
    """The context of a piece of text: its JSON key, and what that key or its syntax implies."""

    key: str = ""
    kind: str | None = None
    """The kind of personal data that the key implies, a `Role`, or None if it implies nothing."""
    number: bool = False
    """Whether the piece is a number in JSON or code. Its surrogate must then be a number too."""
    code: bool = False
    """Whether the piece is a part of source code."""
    shell: bool = False
    """Whether the piece is a part of a shell script. Values in a script need no quotes, so all of
    it is searched, like prose."""


_PEOPLE, _RECORDS, _ID, _NAME = (
    pattern(f"keys.{name}") for name in ("people", "records", "number", "name")
)
_OF = "(?: d[eou]l?)?"


def _ending(words: str) -> re.Pattern[str]:
    return re.compile(rf"(?:^| |(?<={UNSPACED}))(?:{words})(?: \d)?$")


# The first pattern that matches the end of a key gives its kind.
_KEYS: tuple[tuple[str, re.Pattern[str]], ...] = (
    ("person", _ending(rf"(?!user|benutzer){_PEOPLE}s? ?names?|{_NAME}{_OF} (?!usuario){_PEOPLE}")),
    *(
        (kind, _ending(pattern(f"keys.{kind}")))
        for kind in ("email", "ip", "secret", "iban", "card", "national_id", "phone", "birth_date")
    ),
    *((kind, _ending(pattern(f"keys.{kind}"))) for kind in ("username", "address", "position")),
    ("person", _ending(pattern("keys.person"))),
    (Role.TOKEN, _ending("^token")),
    (Role.PLACE, _ending(pattern("keys.place"))),
    (Role.FIGURE, _ending(rf"{pattern('keys.goods')}s?(?: ?{_ID})?|{pattern('keys.public')}")),
    (
        "order_id",
        _ending(rf"(?:{_PEOPLE}|{_RECORDS})s? ?{_ID}|{_ID}{_OF} (?:{_PEOPLE}|{_RECORDS})"),
    ),
    ("order_id", _ending("pnr|locator|localizador|mrn|nhc|clabe|imei|sort code")),
    # A payment or a refund is more often an amount than an id.
    (Role.RECORD, _ending(rf"^(?!payment|refund|charge|return|pago|envio){_RECORDS}s?")),
    (Role.SOMEONE, _ending(rf"{_PEOPLE}(?:e?s)?(?: info| details| data)?")),
)
_RECORD = _ending(f"{_RECORDS}s?")
_IS_NAME = re.compile(rf"{_NAME}$")
_ABOUT_A_PERSON = {"email", "phone", "birth_date", "national_id", "person", "username"}
_NAMING_KEYS = ("name", "key", "label", "field", "type")
_DATE_PARTS = ("year", "month", "day", "date", "month value", "day of month")


@lru_cache(maxsize=4096)
def label(key: str) -> str:
    """Spell a key as plain words: `customerId` and `CUSTOMER_ID` are both `customer id`."""
    words = fold(" ".join(ATOM.findall(key[-80:])))
    return re.sub(rf"(?<={UNSPACED}) (?={UNSPACED})", "", words)


@lru_cache(maxsize=4096)
def kind_of_key(key: str) -> str | None:
    words = label(key)
    return next((kind for kind, ending in _KEYS if ending.search(words)), None)


def is_name_key(key: str) -> bool:
    """Tell whether the key is a bare `name`, which may be a person's or a thing's."""
    return bool(_IS_NAME.match(label(key)))


def name_of_value(members: Mapping[str, object], personal_keys: Collection[str]) -> str | None:
    """Return "dob" for an object such as `{"name": "dob", "value": "..."}`.

    Return None if the named field is not personal. Also do so if `value` is not a string, since
    `{"name": "Phone", "value": 4500}` is a count.
    """
    texts = {key.lower(): text for key, text in members.items() if isinstance(text, str)}
    names = (texts[key] for key in _NAMING_KEYS if key in texts and "value" in texts)
    return next(
        (one for one in names if kind_of_key(one) in KINDS or label(one) in personal_keys), None
    )


@lru_cache(maxsize=4096)
def kind_of_field(key: str, parent: str, beside: frozenset[str | None]) -> str | None:
    """Return the kind of personal data or the `Role` that a key implies, if any.

    Keys such as `name` and `id` say little alone, so the `parent` key is used too, as are the kinds
    of the other keys in the same object (`beside`).
    """
    words, outer = label(key), kind_of_key(parent)
    if outer == "birth_date" and words in _DATE_PARTS:
        return outer
    if kind := kind_of_key(key):
        return kind
    is_personal = outer == Role.SOMEONE or not _ABOUT_A_PERSON.isdisjoint(beside)
    if words in ("enum", "const", "default", "examples") and outer in KINDS:
        return outer
    if words == "enum":
        return Role.CHOICE
    if is_name_key(key):
        if outer == Role.FIGURE:
            return Role.PLACE
        return "person" if is_personal else None
    if words in ("first", "last", "given", "family", "middle") and label(parent) == "name":
        return "person"
    if words in ("value", "number", "numero") and outer not in (None, Role.SOMEONE, Role.RECORD):
        return outer
    if words in ("id", "uuid", "number", "numero", "ref", "reference"):
        if outer == Role.FIGURE:
            return outer
        return "order_id" if is_personal or _RECORD.search(label(parent)) else None
    return None
