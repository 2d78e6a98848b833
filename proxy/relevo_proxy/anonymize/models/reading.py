"""Turns the models' opinions of tokens into spans.

Neither model is trusted alone: one takes flight codes for accounts and the other takes "Hola" for
a person. How sure they must be depends on what the lexicon and the context say of each word.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator

import regex

from relevo_proxy.anonymize.dates import DATE
from relevo_proxy.anonymize.detectors.addresses import STREET_WORDS
from relevo_proxy.anonymize.detectors.names import TITLES, WORKPLACES, last_of_name
from relevo_proxy.anonymize.detectors.numbers import FLIGHT
from relevo_proxy.anonymize.detectors.urls import URL
from relevo_proxy.anonymize.letters import RUN, digits_of
from relevo_proxy.anonymize.lexicon import (
    EVERYDAY,
    PARTICLES,
    Sort,
    is_familiar,
    is_given_name,
    is_misspelt,
    is_ordinary,
    is_place,
    sort_of,
)
from relevo_proxy.anonymize.spans import Span, mask
from relevo_proxy.anonymize.text import Text, Word

Tag = tuple[int, int, str, int]
"""A token's start and end, a label, and its probability in percent."""

_CHUNK = re.compile(r"[^\W_]++(?:[-_./@'+][^\W_]++)*+")
_PLACE_AND_NUMBER = regex.compile(
    r"(?<![\w-])(?P<name>\p{Lu}\p{L}{2,30}+(?: (?:de |del )?\p{Lu}\p{L}{0,30}+){0,3}),? "
    r"(?P<number>\d{1,5}(?:[ -]\d{2,3})?)(?![\w:/]|[.,]\d)"
)
_CAMEL_CASE = re.compile(r"(?!Ma?c|D[aeiu]|L[ae]|Van|Fitz)[A-Za-z][a-z]+[A-Z][a-z]")
_AT = re.compile(r"\b(?:at|on|in|to|en) $")
_KINDS = {
    "account_number": "order_id",
    "private_phone": "phone",
    "private_email": "username",
    "secret": "secret",
    "private_address": "address",
}


class Opinions:
    def __init__(self, length: int, tags: Iterable[Tag]) -> None:
        self._chances: dict[str, bytearray] = defaultdict(lambda: bytearray(length))
        for start, end, label, chance in tags:
            chances = self._chances[label]
            for at in range(max(start, 0), min(end, length)):
                chances[at] = max(chances[at], chance)

    def of(self, label: str, start: int, end: int) -> float:
        """The mean over the characters, from 0 to 1."""
        return sum(self._chances[label][start:end]) / (100 * (end - start))


def read(text: Text, tags: Iterable[Tag], found: Iterable[Span]) -> list[Span]:
    # A rule knows better than a model what an IBAN is and where it ends.
    exact = mask(
        len(text.raw), (s for s in found if s.kind not in ("person", "address", "order_id"))
    )
    opinions = Opinions(len(text.raw), (tag for tag in tags if not exact[max(tag[1] - 1, 0)]))
    return [
        *_people(text, opinions),
        *_values(text, opinions),
        *_streets(text, opinions),
        *_birthdays(text, opinions),
    ]


def _people(text: Text, opinions: Opinions) -> Iterator[Span]:
    words = text.words
    chosen = [_is_person(text, word, opinions) for word in words]
    for at in range(1, len(words)):
        if _is_foreign_name(text, words[at - 1], words[at], opinions):
            chosen[at - 1] = chosen[at] = True
    at = 0
    while at < len(words):
        if chosen[at]:
            first = last = at
            while first > max(at - 4, 0) and _leads(text, words[first - 1], words[first], opinions):
                first -= 1
            for ahead in range(at + 1, min(at + 8, len(words))):
                if text.raw[words[ahead - 1].end : words[ahead].start] not in (
                    " ",
                    "-",
                    ". ",
                    ".",
                    "'",
                ):
                    break
                if chosen[ahead] or _joins(text, words[ahead], opinions):
                    last = ahead
                elif words[ahead].folded not in PARTICLES and len(words[ahead].folded) > 1:
                    break
            last = max(last, last_of_name(text, words, at))
            yield Span(words[first].start, words[last].end, "person")
            at = last
        at += 1


def _is_foreign_name(text: Text, first: Word, second: Word, opinions: Opinions) -> bool:
    """Two capitalized words from no dictionary, which the models take for nothing else."""
    if not all(
        w.capital and not w.upper and w.sort in (Sort.NAME, Sort.UNKNOWN) for w in (first, second)
    ):
        return False
    if text.raw[first.end : second.start] != " " or text.is_code(first.start):
        return False
    if is_place(text.folded[first.start : second.end]) or text.is_glued(first.start, second.end):
        return False
    other = sum(opinions.of(label, first.start, second.end) for label in ("ORG", "LOC", "MISC"))
    return other < 0.5 or Sort.NAME is first.sort is second.sort


def _leads(text: Text, word: Word, following: Word, opinions: Opinions) -> bool:
    """An initial, or a given name that the models passed over."""
    gap = text.raw[word.end : following.start]
    if len(word.folded) > 1:
        if gap != " " or word.folded in TITLES or word.capital != following.capital or word.upper:
            return False
        before_initial = word.capital and len(following.folded) == 1
        return (
            before_initial
            or _joins(text, word, opinions)
            or word.sort is Sort.NAME
            or (word.capital and word.sort is Sort.UNKNOWN)
        )
    if text.raw[word.start - 1 : word.start].strip() not in ("", ".", "("):
        return False
    return gap in (". ", ".", "'") or (gap == " " and text.raw[word.start] not in "aeiouyqkxIAY")


def _is_person(text: Text, word: Word, opinions: Opinions) -> bool:
    private = opinions.of("private_person", word.start, word.end)
    named = opinions.of("PER", word.start, word.end)
    if (
        not (private or named)
        or len(word.folded) < 2
        or word.folded in TITLES
        or word.folded in WORKPLACES
    ):
        return False
    if text.is_glued(word.start, word.end) or text.is_quantity(word.start, word.end):
        return False
    if _CAMEL_CASE.match(text.raw, word.start, word.end) and word.sort is Sort.UNKNOWN:
        return False
    proper = word.capital and not word.upper
    inside = proper and not text.opens_sentence(word.start)
    both = min(private, named)
    if word.sort is Sort.FUNCTION:
        return inside and both > 0.8
    if word.upper and len(word.folded) < 5 and word.sort is not Sort.NAME:
        return both > 0.5
    if not word.capital and not text.is_careless(word.start) and word.sort is not Sort.NAME:
        return both > 0.5
    if word.sort is Sort.WORD or (
        len(text.words) == 1 and not is_familiar(word.folded) and is_ordinary(word.folded)
    ):
        return len(text.words) > 1 and (
            both > 0.5 or (inside and (private > 0.98 or (named > 0.9 and private > 0.02)))
        )
    if is_place(word.folded):
        return both > 0.5
    if text.is_code(word.start):
        return private + named > 0.9
    if word.sort is Sort.EITHER:
        usual = is_familiar(word.folded) and (
            is_given_name(word.folded) or word.folded not in EVERYDAY
        )
        if usual or (
            proper and word.folded not in EVERYDAY and len(word.folded) > 3 and named > 0.8
        ):
            return private + named > (0.4 if proper else 0.6)
        return both > 0.1 or (proper and private > 0.5)
    if word.sort is Sort.NAME:
        return private + named > 0.15
    if proper:
        return private > 0.05 or named > 0.25
    return private + named > 0.8 if is_misspelt(word.folded) else private > 0.3 or named > 0.9


def _joins(text: Text, word: Word, opinions: Opinions) -> bool:
    """Next to a name, a capital and a little suspicion are enough."""
    chance = sum(opinions.of(label, word.start, word.end) for label in ("private_person", "PER"))
    if word.folded in TITLES or word.folded in WORKPLACES or text.is_glued(word.start, word.end):
        return False
    return chance > 0.5 and (
        word.capital
        or (text.is_careless(word.start) and word.sort is not Sort.FUNCTION and chance > 0.9)
    )


def _values(text: Text, opinions: Opinions) -> Iterator[Span]:
    """Runs of words and numbers that share a label."""
    run: Span | None = None
    for chunk in _CHUNK.finditer(text.raw):
        start, end = chunk.span()
        chances = {kind: opinions.of(label, start, end) for label, kind in _KINDS.items()}
        if not chunk[0].isalpha():
            chances["username"] += opinions.of("private_person", start, end) * bool(
                re.search(r"[\d_]", chunk[0])
            )
        kind = max(chances, key=chances.__getitem__)
        goes_on = run is not None and start - run.end <= 4
        if (
            run
            and run.kind != "address"
            and text.raw[run.end : start] not in (" ", ") ", " (", " - ")
        ):
            goes_on = False
        if sum(chances.values()) < (0.15 if goes_on else 0.3):
            continue
        if run and goes_on and (kind == run.kind or {kind, run.kind} == {"phone", "order_id"}):
            run = Span(run.start, end, run.kind)
            continue
        if run:
            yield from _plausible(text, run)
        run = Span(start, end, kind)
    if run:
        yield from _plausible(text, run)


def _plausible(text: Text, span: Span) -> Iterator[Span]:
    chunks = list(_CHUNK.finditer(text.folded, span.start, span.end))
    if span.kind == "address":
        if any(FLIGHT.fullmatch(c[0]) and text.is_public(*c.span()) for c in chunks):
            return
        if any(digits_of(c[0]) and not text.is_public(*c.span()) for c in chunks):
            if len(chunks) > 1 or len(chunks[0][0]) > 3:
                yield span
        elif len(chunks) > 1 and any(c[0] in STREET_WORDS for c in chunks):
            yield span
        return
    chunks = [c for c in chunks if _could_identify(text, c, span.kind)]
    if span.kind in ("order_id", "phone"):
        chunks = [c for c in chunks if not c[0].isalpha() or len(c[0]) > 5]
    if not chunks:
        return
    start, end = chunks[0].start(), chunks[-1].end()
    value = text.folded[start:end]
    if span.kind in ("order_id", "phone"):
        if len(digits_of(value)) < (
            6 if span.kind == "phone" else len(value) < 6
        ) or FLIGHT.fullmatch(value):
            return
    if len(value) > 3 and not URL.search(text.folded, max(start - 8, 0), end):
        yield Span(start, end, span.kind)


def _could_identify(text: Text, chunk: re.Match[str], kind: str) -> bool:
    if text.is_public(*chunk.span()) and (kind != "secret" or not text.is_code(chunk.start())):
        return False
    return not all(word.isalpha() and is_ordinary(word) for word in RUN.findall(chunk[0]))


def _streets(text: Text, opinions: Opinions) -> Iterator[Span]:
    """A place with a number: a street that has no word for "street", or a town and its postcode."""
    for match in _PLACE_AND_NUMBER.finditer(text.raw):
        name, number = match.span("name"), match.span("number")
        if text.is_public(*number) or re.fullmatch(r"(?:1[89]|20)\d\d", match["number"]):
            continue
        words = RUN.findall(text.folded, *name)
        located = opinions.of("LOC", *name) + 3 * opinions.of("private_address", *match.span())
        introduced = _AT.search(text.folded[max(match.start() - 5, 0) : match.start()])
        strange = any(sort_of(word) in (Sort.UNKNOWN, Sort.NAME) for word in words)
        needed = 0.6 if not (introduced and strange) else 0.1 if len(match["number"]) < 4 else 0
        if not all(map(is_ordinary, words)) and located >= needed:
            yield Span(*match.span(), "address")


def _birthdays(text: Text, opinions: Opinions) -> Iterator[Span]:
    """A private date long ago. Recent ones are flights and deliveries, which the task needs."""
    for date in DATE.finditer(text.folded):
        long_ago = re.search(r"\b(?:19\d\d|200\d)\b|[-/.][3-9]\d$", date[0])
        if (
            long_ago
            and len(RUN.findall(date[0])) > 2
            and opinions.of("private_date", *date.span()) > 0.5
        ):
            yield Span(*date.span(), "birth_date")
