"""Figures, as Spanish and English write them."""

import math
import re
from decimal import Decimal
from typing import Annotated

from msgspec import Meta

from relevo_graders.base import Grader, unless
from relevo_graders.types import Answer, CheckError, Outcome, Task

# What makes a figure part of a code. Not any letter: Chinese has no spaces around figures.
_CODE = r"\d_A-Za-zÀ-ÖØ-öø-ÿ"
_FIGURE = re.compile(
    rf"(?:(?<![{_CODE})])[-−][$€£]?)?(?<![{_CODE}.,])\.?\d+"
    r"(?:(?:[.,]|[\u00a0\u202f](?=\d{3}))\d+)*"
)
# These may also be separate numbers, so they are read both ways.
_SPACED = re.compile(r"(?<![\w.,])-?[1-9]\d{0,2}(?: \d{3})+(?:[.,]\d+)?\b", re.ASCII)
_SPELLINGS = (
    (re.compile(r"-?(?:[1-9]\d{0,2}(?:,\d{3})+|\d+|(?=\.))(?:\.\d+)?"), {ord(","): None}),
    (re.compile(r"-?(?:[1-9]\d{0,2}(?:\.\d{3})+|\d+)(?:,\d+)?"), {ord("."): None, ord(","): "."}),
)
_PLAIN = str.maketrans("−", "-", " \u00a0\u202f$€£")


def readings(figure: str) -> set[Decimal]:
    """`1.234,5` has one value, `1.234` has two, and `1.2.3` has none."""
    plain = figure.translate(_PLAIN)
    return {Decimal(plain.translate(marks)) for form, marks in _SPELLINGS if form.fullmatch(plain)}


def numbers_in(text: str) -> set[Decimal]:
    figures = _FIGURE.findall(text) + _SPACED.findall(text)
    return {value for figure in figures for value in readings(figure)}


class Number(Grader, frozen=True):
    number: float
    tolerance: Annotated[float, Meta(ge=0)] = 0

    def __post_init__(self) -> None:
        if not math.isfinite(self.number + self.tolerance):
            raise CheckError("give a finite number")

    def check(self, task: Task, answer: Answer) -> Outcome:
        wanted, tolerance = Decimal(repr(self.number)), Decimal(repr(self.tolerance))
        near = any(abs(value - wanted) <= tolerance for value in numbers_in(answer.text))
        within = f" within {self.tolerance:g} of" if self.tolerance else ""
        return unless(None if near else f"gives no number{within} {wanted.normalize():f}")
