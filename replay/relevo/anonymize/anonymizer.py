"""Replaces what was found, and then checks that nothing known is left."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from msgspec import Struct

from relevo.anonymize import fields
from relevo.anonymize.finder import Document, Finder, Findings, Models, Progress
from relevo.anonymize.lexicon import is_ordinary
from relevo.anonymize.pieces import Leaf, Unfit, splice
from relevo.anonymize.spans import Span
from relevo.anonymize.surrogates import Surrogates
from relevo.anonymize.surrogates.dice import Dice
from relevo.anonymize.surrogates.people import People
from relevo.anonymize.text import Text
from relevo.letters import RUN, fold, squeeze
from relevo.privacy_settings import PrivacySettings

__all__ = ["Anonymized", "Anonymizer", "Document"]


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


class Anonymizer:
    def __init__(
        self,
        key: bytes,
        settings: PrivacySettings | None = None,
        models: Models | None = None,
        extra_values: Mapping[str, str] = {},
    ) -> None:
        """Without `models` only the rules run. `extra_values` are replaced wherever they occur."""
        self._dice = Dice(key)
        self._people = People(self._dice)
        self._finder = Finder(settings or PrivacySettings(), models)
        self._extra_values = extra_values

    def anonymize(
        self, documents: Sequence[Document], progress: Progress | None = None
    ) -> list[Anonymized]:
        return list(map(self._replace, self._finder.find(documents, self._extra_values, progress)))

    def texts(self, texts: Iterable[str]) -> list[tuple[str | None, tuple[Span, ...]]]:
        """Each text as a document of its own: the new text (None if blocked) and what changed."""
        return [(done.value, done.spans) for done in self.anonymize([Document(t) for t in texts])]

    def replace_known(self, value: Any, originals: Mapping[str, str]) -> Anonymized:
        """Replace just these values, given with their kinds, in a JSON value or a Document."""
        document = value if isinstance(value, Document) else Document(value)
        return self._replace(self._finder.find_only(document, originals))

    def _replace(self, findings: Findings) -> Anonymized:
        if findings.unfit:
            return Anonymized(None, {}, findings.unfit)
        document = findings.document
        new = self._surrogates(findings)
        changed: dict[Leaf, str] = {}
        outer: list[Span] = []
        for leaf, pieces in findings.pieces.items():
            edits = [(p, span) for p in pieces for span in findings.spans[p.text, p.field]]
            changed[leaf] = splice(
                leaf.text,
                [(p, s.start, s.end, new[p.text[s.start : s.end], s.kind]) for p, s in edits],
            )
            if isinstance(document.value, str):
                outer = [Span(p.offsets[s.start], p.offsets[s.end], s.kind) for p, s in edits]
        try:
            value = self._finder.splitter.rewrite(
                document.value, document.keep, changed.__getitem__
            )
        except Unfit as reason:
            return Anonymized(None, {}, str(reason))
        if kind := next(self._survivors(findings, changed, new.values()), None):
            return Anonymized(None, {}, f"a known {kind} value is still there after replacing")

        listed = {kind: set(values) for kind, values in document.surrogates.items()}
        for (_, kind), surrogate in new.items():
            listed.setdefault(kind, set()).add(surrogate)
        return Anonymized(
            value,
            surrogates={kind: tuple(sorted(listed[kind])) for kind in sorted(listed)},
            replaced=dict(Counter({squeeze(real): kind for real, kind in new}.values())),
            spans=tuple(outer),
        )

    def _surrogates(self, findings: Findings) -> dict[tuple[str, str], str]:
        localities = (
            raw
            for (raw, field), spans in findings.spans.items()
            if field.kind == fields.PLACE and not spans
        )
        surrogates = Surrogates(
            self._dice,
            self._people,
            findings.known,
            places={word for locality in localities for word in RUN.findall(fold(locality))},
            taken=findings.stand_ins.values,
        )
        # The values come sorted, so which of two that clash gives way does not depend on order.
        return {value: surrogates.of(*value) for value in findings.values()}

    def _survivors(
        self, findings: Findings, changed: Mapping[Leaf, str], surrogates: Iterable[str]
    ) -> Iterator[str]:
        """The kind of each known value in the output. Unchanged leaves were searched already."""
        # A few digits inside a made-up phone number may equal a real card's last four by chance.
        chance = {
            run
            for one in surrogates
            for run in re.findall(r"(?<!\d)\d{1,4}(?!\d)", one)
            if run != one
        }
        leaves = (Leaf(new, leaf.field) for leaf, new in changed.items() if new != leaf.text)
        for piece in (piece for leaf in leaves for piece in self._finder.splitter.pieces(leaf)):
            echoes = findings.echoes(Text(piece.text), piece.field)
            yield from (s.kind for s in echoes if piece.text[s.start : s.end] not in chance)
        for leaf in findings.kept:
            # Media and random call ids hold short strings by chance, and a model may be a Claude.
            if len(leaf.text) < 2000 and leaf.field.key != "model":
                for span in findings.echoes(Text(leaf.text), leaf.field):
                    value = squeeze(leaf.text[span.start : span.end])
                    if len(value) > 4 and not is_ordinary(value):
                        yield span.kind
