"""The plot of each candidate's difference in pass rate, overall and by group."""

from msgspec import Struct

from relevo.compare.model import CandidateResult, Group, ModelResult, Report
from relevo.reports import tables
from relevo.reports.html.axis import Axis
from relevo.reports.layout import Cell
from relevo.wording import change

_TITLES_AND_FACETS = {
    "categories": ("By category", "category"),
    "sites": ("By call site", "site"),
    "suites": ("By suite", "suite"),
    "outside_sample": ("Outside the random sample", ""),
}


class Line(Struct, frozen=True):
    group: Group
    cells: tuple[Cell, ...]
    """Name, cases, pass rates, difference and verdict."""
    folded: bool
    """Left out until the reader asks, in a long list."""


class Part(Struct, frozen=True):
    title: str
    facet: str
    """The filter of the list of cases that a line's name sets."""
    lines: tuple[Line, ...]


class Plot(Struct, frozen=True):
    axis: Axis
    parts: tuple[Part, ...]


def interval_plots(report: Report) -> list[Plot]:
    """Make one plot for each candidate, all on the same scale."""
    parts = [_parts(report.baseline_for(candidate), candidate) for candidate in report.candidates]
    ends = [
        end
        for line in (line for own in parts for part in own for line in part.lines)
        if (delta := line.group.delta)
        for end in (delta.low, delta.value, delta.high)
        if end is not None
    ]
    low, high = min([max(-1.5 * report.margin, -1), *ends]), max([report.margin, *ends])
    axis = Axis.over(low, high, lambda value: change(value).removesuffix("%"), steps=6)
    return [Plot(axis, own) for own in parts]


def _parts(baseline: ModelResult, candidate: CandidateResult) -> tuple[Part, ...]:
    overall = tables.difference(candidate.delta.pass_rate)
    whole = Group(
        name="Overall",
        cases=candidate.paired,
        baseline=baseline.pass_rate,
        candidate=candidate.pass_rate,
        delta=candidate.delta.pass_rate,
        verdict=candidate.verdict,
    )
    name, cases, rates, _, verdict = _cells(whole)
    parts = [Part("", "", (Line(whole, (name, cases, rates, overall, verdict), False),))]
    for kind, groups in tables.breakdowns(candidate):
        lines = tuple(
            Line(group, _cells(group), place >= tables.MOST_ROWS and group.verdict != "worse")
            for place, group in enumerate(groups)
        )
        parts.append(Part(*_TITLES_AND_FACETS[kind], lines))
    return tuple(parts)


def _cells(group: Group) -> tuple[Cell, ...]:
    return tables.groups("", [group]).rows[0]
