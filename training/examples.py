"""Labelled texts, and the kinds of value that the tagger learns."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple


class Kind(StrEnum):
    NAME = "name"
    ADDRESS = "address"
    ID = "id"
    SECRET = "secret"
    PHONE = "phone"
    USERNAME = "username"
    BIRTH_DATE = "birth_date"
    # A place, organization, product or date. It is taught as not personal, and is scored neither
    # as a leak when it stays nor as a fault when it is replaced.
    OTHER = "other"
    # The source does not say what this is, so training and scoring pass over it.
    UNKNOWN = "unknown"


PERSONAL = [kind for kind in Kind if kind not in (Kind.OTHER, Kind.UNKNOWN)]
# The model's outputs, in order.
LABELS = ["none", *PERSONAL]


class Span(NamedTuple):
    start: int
    end: int
    kind: Kind


# A stretch of text, and its kind if it has one.
Part = tuple[str, Kind | None]


@dataclass(frozen=True)
class Example:
    """A text with spans that are in order and do not overlap."""

    text: str
    spans: tuple[Span, ...] = ()

    @classmethod
    def from_parts(cls, parts: Iterable[Part]) -> "Example":
        text, spans = "", []
        for part, kind in parts:
            if kind and part:
                spans.append(Span(len(text), len(text) + len(part), kind))
            text += part
        return cls(text, tuple(spans))

    @classmethod
    def from_spans(cls, text: str, spans: Iterable[Span]) -> "Example":
        """Sort the spans, and keep the first and longest of those that overlap."""
        kept: list[Span] = []
        for span in sorted(spans, key=lambda span: (span.start, -span.end)):
            if not kept or span.start >= kept[-1].end:
                kept.append(span)
        return cls(text, tuple(kept))

    def parts(self) -> list[Part]:
        parts: list[Part] = []
        done = 0
        for start, end, kind in self.spans:
            parts += [(self.text[done:start], None), (self.text[start:end], kind)]
            done = end
        return [*parts, (self.text[done:], None)]

    def cut(self, start: int, end: int) -> "Example":
        spans = (
            Span(max(span.start, start) - start, min(span.end, end) - start, span.kind)
            for span in self.spans
            if span.start < end and span.end > start
        )
        return Example(self.text[start:end], tuple(spans))

    @property
    def is_personal(self) -> bool:
        return any(span.kind in PERSONAL for span in self.spans)
