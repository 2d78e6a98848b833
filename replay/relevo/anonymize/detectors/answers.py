"""Usernames and ids with nothing around them: a bare answer in a chat, or a column of a log."""

import re
from collections.abc import Iterator

from relevo.anonymize import fields
from relevo.anonymize.detectors.numbers import FLIGHT
from relevo.anonymize.lexicon import (
    TRADE,
    Sort,
    is_familiar,
    is_given_name,
    is_ordinary,
    is_surname,
    sort_of,
)
from relevo.anonymize.spans import Span
from relevo.anonymize.text import Text

_ALONE = re.compile(
    r"(?:^|\b(?P<label>\w{1,20}+): |\b(?:it'?s|it is|es) )"
    r"(?P<value>(?=[a-z._]{0,30}\d)[a-z\d][a-z\d._]{3,30}[a-z\d])[ .\r]{0,3}$",
    re.MULTILINE,
)
_LOGIN = re.compile(r"([a-z]{3,}+(?:[._][a-z]++)?)[._]?(\d{1,6})")
_NUMBERED = re.compile(r"(?<![\w./-])([A-Za-z][a-z]{3,24}+)(\d{1,6}+)(?![\w-])")
_CAPITALS = re.compile(r"(?<![\w./-])[A-Z\d]{8,16}+(?![\w-])")
_UNSAYABLE = re.compile(r"[^AEIOUY\d]{5}|Q[^U\d]|[A-Z]\d+[A-Z]+\d|[A-Z]{2}\d+[A-Z]{3}|^\d+[A-Z]{6}")
_ACCESS_LOG = re.compile(r" - ([\w.@-]{2,40}+) \[\d\d/")


def find(text: Text) -> Iterator[Span]:
    return (span for span in _candidates(text) if not text.is_public(span.start, span.end))


def _candidates(text: Text) -> Iterator[Span]:
    for match in _ALONE.finditer(text.folded):
        public = fields.kind_of_key(match["label"] or "") in fields.NOT_PERSONAL
        if not public and (kind := _kind_alone(match["value"])):
            # In capitals it is a code, whose surrogate must keep its length and shape.
            shouted = text.raw[slice(*match.span("value"))].isupper()
            yield Span(*match.span("value"), "order_id" if shouted else kind)
    for match in _NUMBERED.finditer(text.raw):
        if _is_name_and_initial(match[1].lower(), match[2]):
            yield Span(*match.span(), "username")
    for match in _CAPITALS.finditer(text.raw):
        if _UNSAYABLE.search(match[0]) and _is_drawn(match[0].lower()):
            yield Span(*match.span(), "order_id")
    for match in _ACCESS_LOG.finditer(text.raw):
        yield Span(*match.span(1), "username")


def _kind_alone(folded: str) -> str | None:
    if not (login := _LOGIN.fullmatch(folded)):
        mixed = len(folded) > 7 and folded.isalnum() and len(re.findall("[a-z]", folded)) > 2
        return "order_id" if mixed and _is_drawn(folded) else None
    stem, number = login.groups()
    if FLIGHT.fullmatch(folded) or any(stem[:cut] in TRADE for cut in (*range(5, 9), None)):
        return None
    # A word with a round number or a year is a promotion or a product: SUMMER2024, save100.
    chosen = len(number) > 2 and len(folded) > 7 and not re.fullmatch(r"20\d\d|\d+0", number)
    return "username" if chosen or not is_ordinary(stem) else None


def _is_drawn(folded: str) -> bool:
    """At random, unlike SAVE20NOW, POSTGRESQL or THANKSSS."""
    ends = (end for cut in range(4, len(folded) + 1) for end in (folded[:cut], folded[-cut:]))
    return not any(end.isalpha() and is_ordinary(end) for end in ends)


def _is_name_and_initial(stem: str, number: str) -> bool:
    if sort_of(stem) is not Sort.UNKNOWN and len(number) != 3:
        return False
    named = is_surname(stem[1:]) or is_given_name(stem[:-1])
    return named and (len(stem) > 5 or is_familiar(stem[1:]) or is_familiar(stem[:-1]))
