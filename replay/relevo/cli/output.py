"""Prints a command's result on standard output."""

import os
import shutil
import sys
from collections.abc import Iterable
from typing import TYPE_CHECKING

import click

from relevo import reports

if TYPE_CHECKING:
    from relevo.compare.model import Report
    from relevo.compare.recommendation import Recommendation
    from relevo.reports.layout import Block
    from relevo.runs.model import Run

_ASCII = str.maketrans("─│┼●•·–→≥≤×…“”▁▂▃▄▅▆▇█", '-|+o*.->><x.""12345678')
"""For a stream that is not Unicode, such as a pipe on Windows. Widths stay the same."""


def show_blocks(blocks: Iterable["Block"], piped_width: int = 80) -> None:
    """Print blocks at the terminal's width, in colour where it takes that."""
    from relevo.reports.terminal import draw

    width = piped_width
    if sys.stdout.isatty():
        width = min(max(shutil.get_terminal_size().columns, 40), 120)
    text = draw(blocks, width)
    encoding = sys.stdout.encoding or "utf-8"
    if not encoding.lower().startswith("utf"):
        text = text.translate(_ASCII)
    colour = False if os.environ.get("NO_COLOR") else None
    click.echo(text.encode(encoding, "replace").decode(encoding), nl=False, color=colour)


def show_report(format: str, report: "Report", run: "Run") -> None:
    from relevo.reports.content import blocks

    if format == "terminal":
        show_blocks(blocks(report))
    else:
        click.echo(reports.render(format, report, run).encode(), nl=False)


def show_recommendation(format: str, found: "Recommendation", run: "Run | None") -> None:
    from relevo.reports.recommendation import blocks

    if format == "terminal":
        show_blocks(blocks(found))
    else:
        click.echo(reports.render_recommendation(format, found, run).encode(), nl=False)
