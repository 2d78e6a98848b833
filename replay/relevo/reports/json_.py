"""The whole report as one JSON object."""

from msgspec import json

from relevo.compare.model import Report
from relevo.compare.recommendation import Recommendation
from relevo.runs.model import Run


def render(report: Report, run: Run) -> str:
    return _indented(report)


def render_recommendation(found: Recommendation, run: Run | None) -> str:
    return _indented(found)


def render_unchanged(sentence: str) -> str:
    empty = {"format": 1, "run": None, "baseline": None, "candidates": (), "complete": True}
    return _indented({**empty, "notes": [sentence]})


def _indented(value: object) -> str:
    return json.format(json.encode(value), indent=2).decode() + "\n"
