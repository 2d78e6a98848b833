"""A recommendation as one HTML file."""

from collections.abc import Sequence
from pathlib import Path

from relevo.reports.layout import TONES, Block
from relevo.web.page import render_page

_TEMPLATE = Path(__file__).with_name("templates") / "recommendation.html"
_ENTRY = Path(__file__).with_name("assets") / "recommendation"


def render_blocks(blocks: Sequence[Block]) -> str:
    return render_page(
        _TEMPLATE,
        _ENTRY,
        {},
        served=False,
        title="A model for each call site",
        blocks=[(type(block).__name__, block) for block in blocks],
        tones=TONES,
    )
