"""Lays blocks out for a terminal. Every command's tables are drawn here."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import zip_longest

import click

from relevo.reports.layout import TONES, Block, Cell, Headline, Paragraph, Remarks, Table, Tone
from relevo.stats.estimate import Estimate
from relevo.wording import one_line, printable

_COLOURS: dict[Tone, str | None] = {"plain": None, "good": "green", "bad": "red", "open": "yellow"}
_GAP = "  "
_PLOT_WIDTHS = range(9, 26, 2)


def draw(found: Iterable[Block], width: int) -> str:
    """Lay blocks out with colour codes. Control characters in users' text are replaced."""
    parts = ("\n".join(line.rstrip() for line in _block(block, width)) for block in found)
    return "\n\n".join(parts) + "\n"


def _block(block: Block, width: int) -> Iterator[str]:
    if isinstance(block, Headline):
        badge = f"{block.word.upper()}:"
        first, *rest = _wrap(f"{badge} {one_line(block.text)}", width)
        colour = _COLOURS[TONES[block.verdict]]
        yield click.style(badge, fg=colour, bold=True) + _bold(first.removeprefix(badge))
        yield from map(_bold, rest)
    elif isinstance(block, Table):
        yield from _table(block, width)
    elif isinstance(block, Remarks):
        yield from map(_bold, _wrap(one_line(block.title), width))
        for item in block.items:
            for place, line in enumerate(_wrap(one_line(item), width - 2)):
                yield ("  " if place else "• ") + line
    elif isinstance(block, Paragraph):
        yield from _wrap(one_line(block.text), width)
    else:
        yield from map(_dim, _wrap(one_line(block.text), width))


def _table(table: Table, width: int) -> Iterator[str]:
    header = [one_line(name) for name in table.header]
    columns = [
        _column(cells, place in table.words)
        for place, cells in enumerate(zip(*table.rows, strict=True))
    ]
    if not columns:
        return
    widths = _fit(header, columns, table.words, width)
    spare = width - sum(widths) - len(_GAP) * len(widths)
    plot_width = max((size for size in _PLOT_WIDTHS if size <= spare), default=0)
    plots = _plots(table, plot_width) if any(table.plot) and plot_width else []

    def lines(
        cells: Sequence[Cell], plot: str, lefts: Sequence[bool], heading: bool = False
    ) -> Iterator[str]:
        boxes = [
            _box(cell, size, left, heading)
            for cell, size, left in zip(cells, widths, lefts, strict=True)
        ]
        if plots:
            boxes.insert(-1, [plot])
        sizes = [*widths[:-1], plot_width, widths[-1]] if plots else widths
        for parts in zip_longest(*boxes):
            yield _GAP.join(part or " " * size for part, size in zip(parts, sizes, strict=True))

    if table.title:
        yield from map(_bold, _wrap(one_line(table.title), width))
    # A heading over figures with intervals starts where the figures do.
    starts = [place in table.words or bool(cells[0].aside) for place, cells in enumerate(columns)]
    yield from lines([Cell(name) for name in header], "", starts, heading=True)
    yield _dim("─" * (sum(widths) + len(_GAP) * (len(widths) - 1) + (plot_width + 2) * bool(plots)))
    lefts = [place in table.words for place in range(len(columns))]
    for place, row in enumerate(zip(*columns, strict=True)):
        yield from lines(row, plots[place] if plots else "", lefts)


def _column(cells: Sequence[Cell], left: bool) -> list[Cell]:
    """Make cells printable, and pad their asides so that the figures before them line up."""
    asides = 0 if left else max(len(cell.aside) for cell in cells)
    return [
        Cell(
            printable(cell.text).translate({9: " ", 10: " ", 13: " "}),
            cell.tone,
            cell.aside.ljust(asides),
        )
        for cell in cells
    ]


def _fit(
    header: Sequence[str], columns: Sequence[Sequence[Cell]], words: Sequence[int], width: int
) -> list[int]:
    """Choose the columns' widths. Long headings wrap first, then words, and figures last."""
    bodies = [max(_width(cell.whole) for cell in column) for column in columns]
    widths = [
        min(max(body, _width(name), 1), width) for body, name in zip(bodies, header, strict=True)
    ]
    room = width - len(_GAP) * (len(widths) - 1)
    headed = [
        max(body, min(12, max(map(_width, name.split()), default=0)))
        for body, name in zip(bodies, header, strict=True)
    ]
    floors = (
        [max(body, 12) for body in bodies],
        [25 if place in words else size for place, size in enumerate(headed)],
        [20 if place in words else size for place, size in enumerate(headed)],
        [12 if place in words else body for place, body in enumerate(bodies)],
        [1] * len(bodies),
    )
    for floor in floors:
        while sum(widths) > room and (loose := [i for i, w in enumerate(widths) if w > floor[i]]):
            widths[max(loose, key=widths.__getitem__)] -= 1
    return widths


def _box(cell: Cell, size: int, left: bool, heading: bool) -> list[str]:
    def padded(line: str, visible: int) -> str:
        pad = " " * (size - visible)
        return line + pad if left else pad + line

    def styled(text: str) -> str:
        if heading:
            return _bold(text)
        return text if cell.tone == "plain" else click.style(text, fg=_COLOURS[cell.tone])

    whole = _width(cell.whole)
    if whole <= size:
        aside = cell.aside.rstrip()
        after = f" {_dim(aside)}{cell.aside[len(aside) :]}" if cell.aside else ""
        return [padded(styled(cell.text) + after, whole)]
    return [
        padded(style(line), _width(line))
        for text, style in ((cell.text, styled), (cell.aside.strip(), _dim))
        for line in _wrap(text, size)
    ]


def _plots(table: Table, width: int) -> list[str]:
    """Draw each interval as a bar, on one scale with zero in the middle."""
    ends = [abs(end) for one in table.plot if one for end in (one.low, one.high) if end]
    half = width // 2
    scale = half / max(ends, default=1)

    def bar(estimate: Estimate | None, tone: Tone) -> str:
        marks = [" "] * width
        marks[half] = _dim("│")
        if estimate and estimate.low is not None and estimate.high is not None:
            low, value, high = (
                half + round(end * scale) for end in (estimate.low, estimate.value, estimate.high)
            )
            for place in range(low, high + 1):
                mark = "●" if place == value else "┼" if place == half else "─"
                marks[place] = click.style(mark, fg=_COLOURS[tone])
        return "".join(marks)

    return [bar(one, row[-2].tone) for one, row in zip(table.plot, table.rows, strict=True)]


def _wrap(text: str, width: int) -> list[str]:
    """Fill lines by their width on screen, which `textwrap` does not know for CJK and emoji."""
    lines: list[str] = []
    for word in text.split():
        for place, piece in enumerate([word] if _width(word) <= width else _pieces(word, width)):
            glue = "" if place else " "
            if lines and _width(lines[-1]) + len(glue) + _width(piece) <= width:
                lines[-1] += glue + piece
            else:
                lines.append(piece)
    return lines


def _pieces(word: str, width: int, marks: Sequence[str] = (":/", "-_.")) -> list[str]:
    """Break a long name after its provider or folder, else after a hyphen, else anywhere."""
    if _width(word) <= width:
        return [word]
    if not marks:
        from rich.cells import chop_cells

        return chop_cells(word, max(width, 2))
    parts = filter(None, re.split(f"(?<=[{marks[0]}])", word))
    return [piece for part in parts for piece in _pieces(part, width, marks[1:])]


def _width(text: str) -> int:
    if text.isascii() or all(" " <= c < "\u0300" or c in "–“”…→≥≤" for c in text):
        return len(text)
    from rich.cells import cell_len

    return cell_len(text)


def _bold(text: str) -> str:
    return click.style(text, bold=True) if text else ""


def _dim(text: str) -> str:
    return click.style(text, dim=True) if text else ""
