"""What a written report says, and in which order, whatever its format."""

from collections.abc import Iterator

from relevo.compare.model import CandidateResult, Report
from relevo.compare.outcomes import outcomes
from relevo.reports import remarks, tables
from relevo.reports.agents import agent_tables
from relevo.reports.layout import Block, Cell, Footer, Headline, Remarks, Table
from relevo.runs.model import Run
from relevo.wording import one_line

_MOST_REGRESSIONS = 5
_LONGEST_REASON = 100
_TITLES = {
    "categories": "Category",
    "sites": "Call site",
    "suites": "Suite",
    "outside_sample": "Not sampled",
}


def blocks(report: Report, run: Run) -> list[Block]:
    """The verdicts, then each candidate beside the baseline, then what holds for the whole run."""
    found: list[Block] = [Headline(one.verdict, one.sentence) for one in report.candidates]
    notes = tuple(remarks.about_run(report))
    several = len(report.candidates) > 1
    if several:
        found.append(tables.overview(report))
    for side, candidate in enumerate(report.candidates, 1):
        found += candidate_tables(report, candidate)
        if candidate.regressed:
            found.append(_regressions(run, side))
        own = tuple(remarks.about_candidate(report, candidate))
        if several:
            found.append(Remarks(f"About {candidate.model}", own))
        else:
            notes = own + notes
        found.append(Remarks("To settle it", candidate.advice))
    found += [Remarks("Notes", notes), Footer(remarks.footer(report))]
    return [block for block in found if not isinstance(block, Remarks) or block.items]


def candidate_tables(report: Report, candidate: CandidateResult) -> Iterator[Table]:
    baseline = report.baseline_for(candidate)
    yield tables.side_by_side(baseline, candidate)
    yield from agent_tables(baseline, candidate)
    for kind, groups in tables.breakdowns(candidate):
        yield tables.groups(_TITLES[kind], groups)
        if kind == "sites":
            yield tables.site_amounts(candidate.sites)
    if candidate.thresholds:
        yield tables.thresholds(candidate, len(report.suites) > 1)
    for labels in candidate.classification:
        yield from tables.labels(baseline, labels)
    yield from tables.checks(baseline, candidate)


def _regressions(run: Run, side: int) -> Table:
    regressed = [one for one in outcomes(run, side) if one.change == "regressed"]
    rows = []
    for outcome in regressed[:_MOST_REGRESSIONS]:
        reason = one_line(outcome.reason)
        if len(reason) > _LONGEST_REASON:
            reason = reason[: _LONGEST_REASON - 1] + "…"
        rows.append((Cell(outcome.case.id), Cell(reason)))
    more = f" ({len(rows)} of {len(regressed):,})" if len(regressed) > len(rows) else ""
    return Table("", (f"Got worse{more}", "Why"), tuple(rows), words=(0, 1), detail=True)
