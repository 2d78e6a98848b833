"""The pieces of a written report. Their text is plain: each format escapes it in its own way."""

from typing import Literal

from msgspec import Struct

from relevo.stats.estimate import Estimate

Tone = Literal["plain", "good", "bad", "open"]
TONES: dict[str, Tone] = {
    "safe": "good",
    "met": "good",
    "worse": "bad",
    "missed": "bad",
    "inconclusive": "open",
    "not_shown": "open",
}


class Cell(Struct, frozen=True):
    text: str
    tone: Tone = "plain"
    aside: str = ""
    """Quieter text that follows, such as an interval."""

    @property
    def whole(self) -> str:
        return f"{self.text} {self.aside}" if self.aside else self.text


class Headline(Struct, frozen=True):
    verdict: str
    """A key of `TONES`."""
    text: str
    badge: str = ""
    """The word that leads it, if that is not the verdict."""

    @property
    def word(self) -> str:
        return self.badge or self.verdict


class Table(Struct, frozen=True):
    title: str
    header: tuple[str, ...]
    rows: tuple[tuple[Cell, ...], ...]
    words: tuple[int, ...] = (0,)
    """The columns of words. The others hold figures, and align right."""
    plot: tuple[Estimate | None, ...] = ()
    """A difference for each row, to draw where there is room."""
    detail: bool = False
    """It comes after the causes, and Markdown folds it away."""


class Remarks(Struct, frozen=True):
    title: str
    items: tuple[str, ...]


class Paragraph(Struct, frozen=True):
    text: str


class Footer(Struct, frozen=True):
    text: str


Block = Headline | Table | Remarks | Paragraph | Footer
