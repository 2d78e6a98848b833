"""The report as one HTML file. Only the list of cases needs scripts."""

from pathlib import Path

from relevo.compare.model import Report
from relevo.reports.html import charts, summary
from relevo.reports.html.cases import cases_data
from relevo.reports.html.intervals import interval_plots
from relevo.runs.model import Run
from relevo.web.page import render_page

_TEMPLATE = Path(__file__).with_name("templates") / "report.html"
_ENTRY = Path(__file__).with_name("assets") / "report"


def render(report: Report, run: Run) -> str:
    return render_page(
        _TEMPLATE,
        _ENTRY,
        cases_data(run),
        served=False,
        title=summary.title(report),
        report=report,
        summary=summary.summary(report),
        plots=interval_plots(report),
        scatter=charts.quality_against_cost(report),
        latency=charts.latencies(report, run),
        tokens=charts.tokens(report),
    )
