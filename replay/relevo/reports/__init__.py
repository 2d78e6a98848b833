"""A report in each format. A format is a module of this package with `render(report, run)`."""

import importlib
from typing import TYPE_CHECKING

from relevo_proxy.errors import UserError

if TYPE_CHECKING:
    from relevo.compare.model import Report
    from relevo.runs.model import Run

# Each format's module, and the file endings that imply it.
FORMATS = {
    "terminal": ("terminal", (".txt",)),
    "markdown": ("markdown", (".md",)),
    "html": ("html", (".html", ".htm")),
    "json": ("json_", (".json",)),
    "junit": ("junit", (".xml",)),
    "csv": ("csv_", (".csv",)),
}


def render(format: str, report: "Report", run: "Run") -> str:
    if format not in FORMATS:
        raise UserError(f"There is no report format {format!r}. Use one of: {', '.join(FORMATS)}.")
    text: str = importlib.import_module(f"{__name__}.{FORMATS[format][0]}").render(report, run)
    return text


def show(report: "Report", run: "Run") -> None:
    """Print the terminal report, in colour where standard output takes it."""
    from relevo.reports.content import blocks
    from relevo.reports.terminal import show_blocks

    show_blocks(blocks(report, run))
