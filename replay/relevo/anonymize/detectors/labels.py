"""Values under a personal key: in JSON, and in logs, YAML, XML and JSON that is cut short."""

import re
from collections.abc import Iterator

from relevo.anonymize import fields
from relevo.anonymize.lexicon import FUNCTION_WORDS, PARTICLES, Sort, is_ordinary, sort_of
from relevo.anonymize.spans import Span
from relevo.anonymize.text import Text
from relevo.letters import RUN, digits_of, fold

_KEY = r"(?<![\w-])(?P<key>[^\W\d][\w-]{0,40}+)"
_LABELLED = re.compile(
    rf"{_KEY}(?:[\"']? ?[:=] ?(?:\"(?P<double>[^\"\n]{{1,200}}+)|'(?P<single>[^'\n]{{1,200}}+)')"
    r"|>(?P<element>[^<>\n]{1,200}+)</"
    r"|(?:=|[\"']: ?|(?<=_id): )(?P<bare>[\w.@+-]{1,200}+)(?![(\[]))"
)
_PLACEHOLDER = re.compile(
    r"[{<\[$%].*|n/?a|none|null|unknown|true|false|string|str|int|uuid|redacted|\W*", re.S
)
_A_COUNT = re.compile(r"-?\d{1,3}|-?\d+\.\d\d?|\d+00")
_FEWEST_DIGITS = {
    "order_id": 1,
    "birth_date": 1,
    "ip": 4,
    "card": 4,
    "iban": 4,
    "national_id": 4,
    "phone": 4,
}


def find(text: Text) -> Iterator[Span]:
    for match in _LABELLED.finditer(text.raw):
        group = match.lastgroup or ""
        if group == "bare" and text.is_code(match.start()):
            continue
        for span in under_key(match[group], fields.kind_of_key(match["key"])):
            yield Span(match.start(group) + span.start, match.start(group) + span.end, span.kind)


def under_key(value: str, kind: str | None) -> Iterator[Span]:
    """The whole value, if it can be what its key says. `"phone": "not given"` cannot."""
    if kind in (None, fields.CHOICE, *fields.NOT_PERSONAL) or len(value) > 300:
        return
    if kind == "position":
        if fine := re.fullmatch(r"-?\d{1,3}\.\d\d(\d{3,})", value):
            yield Span(*fine.span(1), kind)
        return
    folded = fold(value).strip()
    if kind != "secret" and _PLACEHOLDER.fullmatch(folded):
        return
    words = RUN.findall(folded)
    plain = all(word.isalpha() and is_ordinary(word) for word in words)
    if plain and len(words) > 2 and not (FUNCTION_WORDS - PARTICLES).isdisjoint(words):
        # A description of the field, as in a prompt's example.
        return
    if kind in (fields.RECORD, fields.TOKEN):
        if (
            plain
            or _A_COUNT.fullmatch(folded)
            or (kind == fields.TOKEN and (len(folded) < 8 or " " in folded))
        ):
            return
        kind = "order_id" if kind == fields.RECORD else "secret"
    if kind == fields.SOMEONE:
        if plain or len(words) > 6 or _A_COUNT.fullmatch(folded):
            return
        kind = "person" if " " in folded or value.istitle() else "username"
        kind = "order_id" if digits_of(value) and kind == "person" else kind
    if kind in _FEWEST_DIGITS:
        is_locator = kind == "order_id" and value.isupper() and value.isalnum() and not plain
        prose = sum(word.isalpha() and len(word) > 2 for word in folded.split()) > 1
        enough = len(digits_of(value)) >= _FEWEST_DIGITS[kind]
        if not (enough or is_locator) or (prose and kind != "birth_date"):
            return
    elif kind == "person":
        lower = value.islower() and all(
            sort_of(word) in (Sort.WORD, Sort.FUNCTION) for word in words
        )
        if lower or len(words) > 8 or not any(map(str.isalpha, words)):
            return
    elif kind == "secret":
        if re.fullmatch(r"[{<$].*[}>]|\$[a-z_]+|string|none|null|\W*", folded) or (
            plain and re.search("key|token|secret", folded)
        ):
            return
    elif (plain and value.islower() and kind != "username") or (
        kind == "email" and "@" not in value
    ):
        return
    elif kind == "username" and len(folded.split()) > 1:
        if len(words) > 4 or any(sort_of(word) in (Sort.WORD, Sort.FUNCTION) for word in words):
            return
        kind = "person"
    yield from whole(value, kind)


def whole(value: str, kind: str) -> Iterator[Span]:
    """From the first letter or digit to the last."""
    if runs := list(RUN.finditer(value)):
        start = runs[0].start()
        yield Span(start - (value[start - 1 : start] == "+"), runs[-1].end(), kind)
