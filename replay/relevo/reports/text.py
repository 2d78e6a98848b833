"""The terminal's report as plain text, for a file."""

import click

from relevo.compare.model import Report
from relevo.compare.recommendation import Recommendation
from relevo.reports import content, recommendation
from relevo.reports.terminal import draw
from relevo.runs.model import Run

_WIDTH = 80


def render(report: Report, run: Run) -> str:
    return click.unstyle(draw(content.blocks(report), _WIDTH))


def render_recommendation(found: Recommendation, run: Run | None) -> str:
    return click.unstyle(draw(recommendation.blocks(found), _WIDTH))


def render_unchanged(sentence: str) -> str:
    return f"{sentence}\n"
