"""Figures, as Spanish and English write them."""

import re
from decimal import Decimal
from typing import Annotated

from msgspec import Meta

from relevo_graders.base import Grader, unless
from relevo_graders.types import Answer, Outcome, Task

_FIGURE = re.compile(r"(?:(?<![\w)])[-−])?(?<![\w.,])\d+(?:(?:[.,]|[\u00a0\u202f](?=\d{3}))\d+)*")
_SPELLINGS = (
    (re.compile(r"-?(?:[1-9]\d{0,2}(?:,\d{3})+|\d+)(?:\.\d+)?"), {ord(","): None}),
    (re.compile(r"-?(?:[1-9]\d{0,2}(?:\.\d{3})+|\d+)(?:,\d+)?"), {ord("."): None, ord(","): "."}),
)
_PLAIN = str.maketrans({"−": "-", "\u00a0": None, "\u202f": None})


def readings(figure: str) -> set[Decimal]:
    """`1.234,5` has one value, `1.234` has two, and `1.2.3` has none."""
    plain = figure.translate(_PLAIN)
    return {Decimal(plain.translate(marks)) for form, marks in _SPELLINGS if form.fullmatch(plain)}


def numbers_in(text: str) -> set[Decimal]:
    return {value for figure in _FIGURE.findall(text) for value in readings(figure)}


class Number(Grader, frozen=True):
    number: float
    tolerance: Annotated[float, Meta(ge=0)] = 0

    def check(self, task: Task, answer: Answer) -> Outcome:
        wanted, tolerance = Decimal(repr(self.number)), Decimal(repr(self.tolerance))
        near = any(abs(value - wanted) <= tolerance for value in numbers_in(answer.text))
        return unless(None if near else f"gives no number within {self.tolerance:g} of {wanted}")
