"""Which ids, secrets, addresses and birth dates the models' opinions give.

privacy-filter takes flight numbers and product codes for accounts, so its spans are checked against
what the text around them says.
"""

import re
from collections.abc import Iterator

import regex

from relevo.anonymize.dates import DATE
from relevo.anonymize.detectors.addresses import STREET_WORDS
from relevo.anonymize.detectors.numbers import FLIGHT
from relevo.anonymize.detectors.urls import URL
from relevo.anonymize.lexicon import Sort, is_ordinary, sort_of
from relevo.anonymize.models.opinions import Opinions
from relevo.anonymize.spans import Span
from relevo.anonymize.text import Text
from relevo.letters import RUN, digits_of, word_set

_CHUNK = re.compile(r"[^\W_]++(?:[-_./@'+][^\W_]++)*+")
_PLACE_AND_NUMBER = regex.compile(
    r"(?<![\w-])(?P<name>\p{Lu}\p{L}{2,30}+(?: (?:de |del )?\p{Lu}\p{L}{0,30}+){0,3}),? "
    r"(?P<number>\d{1,5}(?:[ -]\d{2,3})?)(?![\w:/]|[.,]\d)"
)
_NUMBER_AND_PLACE = regex.compile(
    r"(?<![\w.,:/$#-])(?P<number>\d{1,5}[A-Za-z]?) "
    r"(?P<name>\p{Lu}\p{L}{2,30}+(?: (?:\p{Ll}{1,2} )?\p{Lu}\p{L}{1,30}+){1,3})"
)
_YEAR = re.compile(r"(?:1[89]|20)\d\d")
_AT = re.compile(r"\b(?:at|on|in|to|en) $")
_HOUSE_BEFORE = re.compile(r"(?<![\w.,$-])\d{1,5}[a-z]? $")
_LONG_AGO = re.compile(r"\b(?:19\d\d|200\d)\b|[-/.][3-9]\d$")
_KINDS = {
    "account_number": "order_id",
    "private_phone": "phone",
    "private_email": "username",
    "secret": "secret",
    "private_address": "address",
}
_HOMES = word_set("cottage farm lodge house manor residency apartments finca cortijo caserio")
_NUMBERS = {"order_id", "phone"}


def find(text: Text, opinions: Opinions) -> Iterator[Span]:
    for run in _runs(text, opinions):
        chunks = list(_CHUNK.finditer(text.folded, run.start, run.end))
        if run.kind != "address":
            yield from _trimmed(text, chunks, run.kind)
        elif _is_address(text, chunks):
            yield run
    yield from _places_with_numbers(text, opinions)
    yield from _numbers_with_places(text, opinions)
    yield from _birthdays(text, opinions)


def _runs(text: Text, opinions: Opinions) -> list[Span]:
    """Words and numbers in a row that share a label. Going on takes less evidence than starting."""
    runs: list[Span] = []
    for chunk in _CHUNK.finditer(text.raw):
        start, end = chunk.span()
        chances = {kind: opinions.of(label, start, end) for label, kind in _KINDS.items()}
        if re.search(r"[\d_]|\.[a-z]{4}", chunk[0]):
            chances["username"] += opinions.of("private_person", start, end)
        kind = max(chances, key=chances.__getitem__)
        touches = bool(runs) and _touches(text, runs[-1], start)
        if sum(chances.values()) < (0.15 if touches else 0.3):
            continue
        if touches and (kind == runs[-1].kind or {kind, runs[-1].kind} == _NUMBERS):
            runs[-1] = Span(runs[-1].start, end, runs[-1].kind)
        else:
            runs.append(Span(start, end, kind))
    return runs


def _touches(text: Text, run: Span, start: int) -> bool:
    if start - run.end > 4:
        return False
    gap = text.raw[run.end : start]
    if run.kind == "secret" and not any(map(str.isspace, gap)):
        return True
    return run.kind == "address" or gap in (" ", ") ", " (", " - ")


def _is_address(text: Text, chunks: list[re.Match[str]]) -> bool:
    numbers = [chunk for chunk in chunks if digits_of(chunk[0])]
    public = [chunk for chunk in numbers if text.is_public(*chunk.span())]
    if any(FLIGHT.fullmatch(chunk[0]) for chunk in public):
        return False
    if len(numbers) > len(public):
        return len(chunks) > 1 or len(chunks[0][0]) > 3
    if chunks and _HOUSE_BEFORE.search(
        text.folded, max(chunks[0].start() - 12, 0), chunks[0].start()
    ):
        return text.raw[chunks[0].start()].isupper() and not text.is_public(*chunks[0].span())
    return len(chunks) > 1 and any(
        chunk[0] in STREET_WORDS or chunk[0] in _HOMES for chunk in chunks
    )


def _trimmed(text: Text, chunks: list[re.Match[str]], kind: str) -> Iterator[Span]:
    """The run without the ordinary words at its ends, if enough is left to be what it is called."""
    chunks = [chunk for chunk in chunks if _could_identify(text, chunk, kind)]
    if not chunks:
        return
    start, end = chunks[0].start(), chunks[-1].end()
    value = text.folded[start:end]
    fewest_digits = 6 if kind == "phone" else 1 if len(value) < 6 else 0
    if kind in _NUMBERS and (len(digits_of(value)) < fewest_digits or FLIGHT.fullmatch(value)):
        return
    if len(value) > 3 and not URL.search(text.folded, max(start - 8, 0), end):
        yield Span(start, end, kind)


def _could_identify(text: Text, chunk: re.Match[str], kind: str) -> bool:
    if text.is_public(*chunk.span()) and (kind != "secret" or not text.is_code(chunk.start())):
        return False
    if kind in _NUMBERS and chunk[0].isalpha() and len(chunk[0]) < 6:
        return False
    return not all(word.isalpha() and is_ordinary(word) for word in RUN.findall(chunk[0]))


def _places_with_numbers(text: Text, opinions: Opinions) -> Iterator[Span]:
    """A street that has no word for "street", or a town and its postcode."""
    for match in _PLACE_AND_NUMBER.finditer(text.raw):
        name, number = match.span("name"), match["number"]
        words = RUN.findall(text.folded, *name)
        is_year = _YEAR.fullmatch(number)
        if is_year or text.is_public(*match.span("number")) or all(map(is_ordinary, words)):
            continue
        located = opinions.of("LOC", *name) + 3 * opinions.of("private_address", *match.span())
        introduced = _AT.search(text.folded, max(match.start() - 5, 0), match.start())
        strange = any(sort_of(word) in (Sort.UNKNOWN, Sort.NAME) for word in words)
        if located >= 0.6 or (introduced and strange and (located >= 0.1 or len(number) > 3)):
            yield Span(*match.span(), "address")


def _numbers_with_places(text: Text, opinions: Opinions) -> Iterator[Span]:
    """A house number, then capitalised words that a model takes for a place."""
    for match in _NUMBER_AND_PLACE.finditer(text.raw):
        name, number = match.span("name"), match.span("number")
        if text.is_public(*number) or _YEAR.fullmatch(match["number"]):
            continue
        # "15 European Cities" counts places.
        located = 0 if match["name"].endswith("s") else opinions.of("LOC", *name)
        if located + 2 * opinions.of("private_address", *name) >= 0.7:
            yield Span(*match.span(), "address")


def _birthdays(text: Text, opinions: Opinions) -> Iterator[Span]:
    """A private date long ago. Recent ones are flights and deliveries, which the task needs."""
    for date in DATE.finditer(text.folded):
        is_whole = _LONG_AGO.search(date[0]) and len(RUN.findall(date[0])) > 2
        if is_whole and opinions.of("private_date", *date.span()) > 0.2:
            yield Span(*date.span(), "birth_date")
