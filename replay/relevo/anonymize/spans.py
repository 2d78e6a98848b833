"""Stretches of text that hold personal data, and how overlapping ones are merged."""

from collections.abc import Iterable

from msgspec import Struct

# Overlapping spans merge and take the kind that comes first here. A user's own kinds rank as
# `order_id`.
KINDS = (
    "email",
    "iban",
    "card",
    "secret",
    "national_id",
    "ip",
    "phone",
    "birth_date",
    "username",
    "address",
    "position",
    "order_id",
    "person",
)
_RANKS = {kind: position for position, kind in enumerate(KINDS)}


class Span(Struct, frozen=True, order=True, array_like=True):
    """Offsets count code points, and `end` is exclusive."""

    start: int
    end: int
    kind: str
    score: float = 1
    """How sure the tagger is that it is personal."""


def rank(kind: str) -> int:
    return _RANKS.get(kind, _RANKS["order_id"])


def merge(spans: Iterable[Span]) -> list[Span]:
    """Join the spans that overlap, and sort them. The longest of a group gives its kind."""
    groups: list[list[Span]] = []
    ends: list[int] = []
    for span in sorted(spans):
        if ends and span.start < ends[-1]:
            groups[-1].append(span)
            ends[-1] = max(ends[-1], span.end)
        elif span.start < span.end:
            groups.append([span])
            ends.append(span.end)
    return [
        Span(group[0].start, end, min(group, key=lambda s: (s.start - s.end, rank(s.kind))).kind)
        for group, end in zip(groups, ends, strict=True)
    ]


def mask(length: int, spans: Iterable[Span]) -> bytearray:
    """Mark each position inside a span with a 1, so that overlap is quick to test."""
    covered = bytearray(length)
    for span in spans:
        covered[span.start : span.end] = b"\1" * (span.end - span.start)
    return covered
