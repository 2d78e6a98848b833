"""The whole report as one JSON object."""

from msgspec import json

from relevo.compare.model import Report
from relevo.runs.model import Run


def render(report: Report, run: Run) -> str:
    return json.format(json.encode(report), indent=2).decode() + "\n"
