"""Find, propagate, replace, and then check that nothing known is left."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, Protocol

from msgspec import Struct

from relevo_proxy.anonymize import fields
from relevo_proxy.anonymize.finder import Rules, StandIns, settle
from relevo_proxy.anonymize.known import Known
from relevo_proxy.anonymize.letters import RUN, squeeze
from relevo_proxy.anonymize.lexicon import is_ordinary
from relevo_proxy.anonymize.pieces import (
    OWN_KEY,
    Field,
    JsonPath,
    KeyClash,
    Leaf,
    Piece,
    Splitter,
    splice,
)
from relevo_proxy.anonymize.settings import PrivacySettings
from relevo_proxy.anonymize.spans import KINDS, Span, merge
from relevo_proxy.anonymize.surrogates import Surrogates
from relevo_proxy.anonymize.surrogates.dice import Dice
from relevo_proxy.anonymize.surrogates.people import People
from relevo_proxy.anonymize.text import Text

Progress = Callable[[int, int], None]
Place = tuple[str, Field]
"""A piece's text and where it sits: all that detection depends on."""


def _nothing(path: JsonPath) -> bool:
    return False


class Document(Struct, frozen=True):
    """One conversation: its requests, answers, notes and categories in one JSON value."""

    value: Any
    keep: Callable[[JsonPath], bool] = _nothing
    """True for a place that must stay as it is, with everything under it."""
    surrogates: Mapping[str, Sequence[str]] = {}
    """Made-up values that are in it already. They stay, and no new surrogate equals one."""


class Anonymized(Struct, frozen=True):
    value: Any
    """None when blocked."""
    surrogates: dict[str, tuple[str, ...]]
    """The made-up values now in it, by kind."""
    blocked: str | None = None
    """Why it must not be written. The reason quotes no value."""
    replaced: dict[str, int] = {}
    """How many distinct values were replaced, by kind."""
    spans: tuple[Span, ...] = ()
    """What was replaced, when the document is a single string."""


class Models(Protocol):
    def find(
        self, found: Mapping[Place, list[Span]], progress: Progress | None
    ) -> list[list[Span]]:
        """More personal spans for each piece of text, given those that the rules found."""


class _Split(Struct, frozen=True):
    pieces: dict[Leaf, list[Piece]]
    kept: set[Leaf]

    def places(self) -> dict[Place, None]:
        return {(p.text, p.field): None for pieces in self.pieces.values() for p in pieces}


class Anonymizer:
    def __init__(
        self,
        key: bytes,
        settings: PrivacySettings | None = None,
        models: Models | None = None,
        extra_values: Mapping[str, str] = {},
    ) -> None:
        """Without `models` only the rules run. `extra_values` are replaced wherever they occur."""
        settings = settings or PrivacySettings()
        self._dice = Dice(key)
        self._people = People(self._dice)
        self._rules = Rules(settings)
        self._splitter = Splitter(settings.keys)
        self._models = models
        self._extra_values = extra_values

    def anonymize(
        self, documents: Sequence[Document], progress: Progress | None = None
    ) -> list[Anonymized]:
        split: dict[Leaf, list[Piece]] = {}
        splits = [self._split(document, split) for document in documents]
        places = list({place: None for one in splits for place in one.places()})
        found = {(raw, field): self._rules.find(Text(raw), field) for raw, field in places}
        if self._models:
            for place, spans in zip(places, self._models.find(found, progress), strict=True):
                found[place] += spans
        results = []
        for document, one in zip(documents, splits, strict=True):
            results.append(self._replace(document, one, found, self._extra_values))
            if progress and not self._models:
                progress(len(results), len(documents))
        return results

    def texts(self, texts: Iterable[str]) -> list[tuple[str | None, tuple[Span, ...]]]:
        """Each text as a document of its own: the new text (None if blocked) and what changed."""
        return [(done.value, done.spans) for done in self.anonymize([Document(t) for t in texts])]

    def replace_known(self, value: Any, originals: Mapping[str, str]) -> Anonymized:
        """Replace just these values, given with their kinds, in a JSON value or a Document."""
        document = value if isinstance(value, Document) else Document(value)
        return self._replace(document, self._split(document, {}), {}, originals)

    def _split(self, document: Document, seen: dict[Leaf, list[Piece]]) -> _Split:
        split = _Split({}, set())

        def note(leaf: Leaf) -> str:
            if leaf not in seen:
                seen[leaf] = self._splitter.pieces(leaf)
            split.pieces[leaf] = seen[leaf]
            return leaf.text

        self._splitter.rewrite(document.value, document.keep, note, split.kept.add)
        return split

    def _replace(
        self,
        document: Document,
        split: _Split,
        found: Mapping[Place, list[Span]],
        given: Mapping[str, str],
    ) -> Anonymized:
        texts = {place: Text(place[0]) for place in split.places()}
        stand_ins = StandIns(document.surrogates)
        known, spans = self._gather(texts, found, given, stand_ins)
        localities = (text.folded for (_, f), text in texts.items() if f.kind == fields.PLACE)
        surrogates = Surrogates(
            self._dice,
            self._people,
            known,
            places={word for locality in localities for word in RUN.findall(locality)},
            taken=stand_ins.values,
        )
        # Sorted, so that which of two clashing values gives way does not depend on their order.
        values = sorted(
            {(raw[s.start : s.end], s.kind) for (raw, _), at in spans.items() for s in at}
        )
        new = {value: surrogates.of(*value) for value in values}

        changed: dict[Leaf, str] = {}
        outer: list[Span] = []
        for leaf, pieces in split.pieces.items():
            edits = [(piece, span) for piece in pieces for span in spans[piece.text, piece.field]]
            changed[leaf] = splice(
                leaf.text,
                [(p, s.start, s.end, new[p.text[s.start : s.end], s.kind]) for p, s in edits],
            )
            if isinstance(document.value, str):
                outer = [Span(p.offsets[s.start], p.offsets[s.end], s.kind) for p, s in edits]
        try:
            value = self._splitter.rewrite(document.value, document.keep, changed.__getitem__)
        except KeyClash:
            return Anonymized(None, {}, "two keys of one object would become the same")
        if kind := next(self._survivors(changed, split.kept, known, stand_ins), None):
            return Anonymized(None, {}, f"a known {kind} value is still there after replacing")

        listed = {kind: set(values) for kind, values in document.surrogates.items()}
        for (_, kind), surrogate in new.items():
            listed.setdefault(kind, set()).add(surrogate)
        return Anonymized(
            value,
            surrogates={kind: tuple(sorted(listed[kind])) for kind in sorted(listed)},
            replaced=dict(Counter({squeeze(real): kind for real, kind in values}.values())),
            spans=tuple(outer),
        )

    def _gather(
        self,
        texts: Mapping[Place, Text],
        found: Mapping[Place, list[Span]],
        given: Mapping[str, str],
        stand_ins: StandIns,
    ) -> tuple[Known, dict[Place, list[Span]]]:
        """Every value found anywhere in the document, and then everywhere that each occurs."""
        public = {squeeze(raw) for raw, field in texts if field.kind in fields.NOT_PERSONAL}
        public -= {squeeze(raw) for raw, f in texts if f.kind in KINDS or f.kind == OWN_KEY}
        known = Known()
        for value, kind in given.items():
            known.add(value, kind, always=True)
        spans = {}
        for place, text in texts.items():
            direct = [
                span
                for span in self._rules.without_allowed(text, found.get(place, ()))
                # The document itself says that this is a product, a flight or a city.
                if not (
                    span.kind in _GUESSES and squeeze(text.raw[span.start : span.end]) in public
                )
            ]
            spans[place] = _real(text, settle(text, direct), stand_ins)
            for span in (*spans[place], *_real(text, merge(direct), stand_ins)):
                known.add(text.raw[span.start : span.end], span.kind)
        for place, text in texts.items():
            spans[place] = merge([*spans[place], *self._echoes(text, place[1], known, stand_ins)])
        return known, spans

    def _echoes(self, text: Text, field: Field, known: Known, stand_ins: StandIns) -> list[Span]:
        return _real(text, self._rules.without_allowed(text, known.find(text, field)), stand_ins)

    def _survivors(
        self, changed: Mapping[Leaf, str], kept: Iterable[Leaf], known: Known, stand_ins: StandIns
    ) -> Iterator[str]:
        """The kind of each known value in the output. Unchanged leaves were searched already."""
        for leaf, new in changed.items():
            if new != leaf.text:
                for piece in self._splitter.pieces(Leaf(new, leaf.field)):
                    echoes = self._echoes(Text(piece.text), piece.field, known, stand_ins)
                    yield from (span.kind for span in echoes)
        for leaf in kept:
            # Media and random call ids hold short strings by chance, and a model may be a Claude.
            if len(leaf.text) < 2000 and leaf.field.key != "model":
                echoes = self._echoes(Text(leaf.text), leaf.field, known, stand_ins)
                for span in echoes:
                    if span.end - span.start > 4 and not is_ordinary(
                        squeeze(leaf.text[span.start : span.end])
                    ):
                        yield span.kind


_GUESSES = ("order_id", "person", "phone", "username", "address")


def _real(text: Text, spans: list[Span], stand_ins: StandIns) -> list[Span]:
    if not stand_ins.values:
        return spans
    return [span for span in spans if not stand_ins.account_for(text.raw[span.start : span.end])]
