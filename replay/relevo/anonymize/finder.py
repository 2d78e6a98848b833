"""Decides what is personal in each document, from its keys, the rules and the models."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import pairwise
from typing import Any, Protocol

from msgspec import Struct

from relevo.anonymize import fields
from relevo.anonymize.detectors import questions
from relevo.anonymize.detectors.addresses import STREET_WORDS
from relevo.anonymize.extents import with_whole_addresses
from relevo.anonymize.growth import grown
from relevo.anonymize.known import Known
from relevo.anonymize.lexicon import is_ordinary
from relevo.anonymize.pieces import OWN_KEY, Field, JsonPath, Leaf, Piece, Splitter, Unfit
from relevo.anonymize.rules import Rules
from relevo.anonymize.spans import KINDS, Span, merge
from relevo.anonymize.stand_ins import StandIns
from relevo.anonymize.text import Text
from relevo.letters import RUN, fold, squeeze
from relevo.privacy_settings import PrivacySettings

Progress = Callable[[int, int], None]
Place = tuple[str, Field]
"""A piece's text and where it sits: all that detection depends on."""

_GUESSES = ("order_id", "person", "phone", "username", "address")


def _nothing(path: JsonPath) -> bool:
    return False


class Document(Struct, frozen=True):
    """One conversation: its requests, answers, notes and categories in one JSON value."""

    value: Any
    keep: Callable[[JsonPath], bool] = _nothing
    """True for a place that must stay as it is, with everything under it."""
    surrogates: Mapping[str, Sequence[str]] = {}
    """Made-up values that are in it already. They stay, and no new surrogate equals one."""


class Models(Protocol):
    def find(
        self, found: Mapping[Place, list[Span]], progress: Progress | None
    ) -> list[list[Span]]:
        """More personal spans for each piece of text, given those that the rules found."""


class Findings:
    """What one document holds."""

    def __init__(self, document: Document, rules: Rules) -> None:
        self.document = document
        self.pieces: dict[Leaf, list[Piece]] = {}
        self.kept: set[Leaf] = set()
        self.unfit: str | None = None
        self.known = Known()
        self.stand_ins = StandIns(document.surrogates)
        self.spans: dict[Place, list[Span]] = {}
        """Sorted, and none overlapping."""
        self._rules = rules

    def places(self) -> list[Place]:
        every = (piece for pieces in self.pieces.values() for piece in pieces)
        return list({(piece.text, piece.field): None for piece in every})

    def values(self) -> list[tuple[str, str]]:
        """Each spelling of each value, with its kind, sorted."""
        spans = ((raw, span) for (raw, _), spans in self.spans.items() for span in spans)
        return sorted({(raw[span.start : span.end], span.kind) for raw, span in spans})

    def echoes(self, text: Text, field: Field) -> list[Span]:
        """Where the known values occur."""
        return self._real(text, self._rules.without_allowed(text, self.known.find(text, field)))

    def gather(self, found: Mapping[Place, list[Span]], given: Mapping[str, str]) -> None:
        """Learn every value found anywhere in the document, then mark everywhere that it occurs."""
        texts = {place: Text(place[0]) for place in self.places()}
        # The document itself may say that a number is a product, or a name a city.
        public = {
            squeeze(p[0]) for p in texts if p[1].kind in fields.NOT_PERSONAL and not found.get(p)
        }
        public -= {squeeze(raw) for raw, field in texts if field.kind in (*KINDS, OWN_KEY)}
        for value, kind in given.items():
            self.known.add(value, kind, always=True)
        for place, text in texts.items():
            direct = [
                span
                for span in self._rules.without_allowed(text, found.get(place, ()))
                if span.kind not in _GUESSES
                or squeeze(text.raw[span.start : span.end]) not in public
            ]
            direct = self._real(text, direct)
            direct += self._real(text, self._rules.without_allowed(text, grown(text, direct)))
            self.spans[place] = self._real(text, with_whole_addresses(text, direct))
            # A name stays a name elsewhere, even where it was taken into an address.
            for span in (*self.spans[place], *merge(direct)):
                self.known.add(text.raw[span.start : span.end], span.kind)
        for place, text in texts.items():
            self.spans[place] = merge([*self.spans[place], *self.echoes(text, place[1])])

    def _real(self, text: Text, spans: Iterable[Span]) -> list[Span]:
        values = ((span, text.raw[span.start : span.end]) for span in spans)
        return [
            s for s, value in values if RUN.search(value) and not self.stand_ins.account_for(value)
        ]


def _with_guesses(
    places: Sequence[Place], found: Mapping[Place, list[Span]], guessed: Mapping[Place, list[Span]]
) -> Mapping[Place, list[Span]]:
    """A cue word, anywhere in the document, tells an order from a postcode better than a model."""
    if not guessed:
        return found
    ruled = ((place[0], span) for place in places for span in merge(found[place]))
    ids = {raw[span.start : span.end] for raw, span in ruled if span.kind == "order_id"}

    def named(raw: str, spans: list[Span]) -> Iterator[Span]:
        for span in spans:
            value = raw[span.start : span.end]
            if value in ids:
                yield Span(span.start, span.end, "order_id")
            elif span.kind != "address" or not _is_an_id_among_words(value, ids):
                yield span

    return {place: [*found[place], *named(place[0], guessed[place])] for place in places}


def _is_an_id_among_words(value: str, ids: set[str]) -> bool:
    """Such as "el pedido 53716", which has the shape of a street and its number."""
    words = [word for word in value.split() if word not in ids]
    plain = (w.islower() and is_ordinary(fold(w)) and fold(w) not in STREET_WORDS for w in words)
    return len(words) < len(value.split()) and all(plain)


def _with_answers(
    places: Sequence[Place], found: Mapping[Place, list[Span]]
) -> dict[Place, list[Span]]:
    """A message may answer the one before it."""
    spans = {place: found[place] for place in places}
    messages = (place for place in places if place[1].key in fields.PROSE_KEYS)
    for question, answer in pairwise(messages):
        spans[answer] = [*spans[answer], *questions.in_answer(question[0], answer[0])]
    return spans


class Finder:
    def __init__(self, settings: PrivacySettings, models: Models | None = None) -> None:
        self.splitter = Splitter(settings.keys)
        self._rules = Rules(settings)
        self._models = models

    def find(
        self,
        documents: Sequence[Document],
        given: Mapping[str, str] = {},
        progress: Progress | None = None,
    ) -> Iterator[Findings]:
        """`given` values are personal wherever they occur. Shared text is read once."""
        seen: dict[Leaf, list[Piece]] = {}
        waiting = [self._split(document, seen) for document in documents]
        places = {place: None for findings in waiting for place in findings.places()}
        found = {(raw, field): self._rules.find(Text(raw), field) for raw, field in places}
        guessed = {}
        if self._models:
            guessed = dict(zip(places, self._models.find(found, progress), strict=True))
        waiting.reverse()
        while waiting:
            findings = waiting.pop()
            own = findings.places()
            findings.gather(_with_answers(own, _with_guesses(own, found, guessed)), given)
            if progress and not self._models:
                progress(len(documents) - len(waiting), len(documents))
            yield findings

    def find_only(self, document: Document, given: Mapping[str, str]) -> Findings:
        findings = self._split(document, {})
        findings.gather({}, given)
        return findings

    def _split(self, document: Document, seen: dict[Leaf, list[Piece]]) -> Findings:
        findings = Findings(document, self._rules)
        try:
            leaves = self.splitter.leaves(document.value, document.keep, findings.kept.add)
        except Unfit as reason:
            findings.unfit = str(reason)
            return findings
        for leaf in leaves:
            if leaf not in seen:
                seen[leaf] = self.splitter.pieces(leaf)
            findings.pieces[leaf] = seen[leaf]
        return findings
