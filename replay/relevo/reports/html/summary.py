"""The report's words and figures, taken from what the other formats say."""

from collections.abc import Iterator, Mapping, Sequence

from msgspec import Struct

from relevo import wording
from relevo.compare import Outcome
from relevo.compare.model import CandidateResult, ModelResult, Report
from relevo.compare.sentence import COST_BASES
from relevo.reports import remarks, tables
from relevo.reports.agents import write_faults
from relevo.reports.content import candidate_tables
from relevo.reports.layout import TONES, Cell, Table
from relevo.web.answers import side_key

_MOST_PRINTED = 200


class Figure(Struct, frozen=True):
    name: str
    change: Cell
    detail: str


class Verdict(Struct, frozen=True):
    result: CandidateResult
    tone: str
    figures: tuple[Figure, ...]
    thresholds: tuple[Cell, ...]
    tables: tuple[Table, ...]
    remarks: tuple[str, ...]
    regressions: Table
    """For a printout, which has no list of cases."""


class Summary(Struct, frozen=True):
    models: tuple[tuple[str, str], ...]
    """Each side's letter and name."""
    at: str
    verdicts: tuple[Verdict, ...]
    remarks: tuple[str, ...]
    margin: str
    footer: str


def title(report: Report) -> str:
    names = wording.listed([candidate.model for candidate in report.candidates])
    return f"{names} against {report.baseline.model}"


def summary(report: Report, outcomes: Mapping[int, Sequence[Outcome]]) -> Summary:
    models = (report.baseline, *report.candidates)
    return Summary(
        tuple((side_key(side), model.model) for side, model in enumerate(models)),
        f"{report.at[:10]} {report.at[11:16]} UTC",
        tuple(_verdict(report, one, outcomes[i]) for i, one in enumerate(report.candidates, 1)),
        tuple(remarks.about_run(report)),
        wording.points_apart(report.margin),
        remarks.footer(report),
    )


def _verdict(report: Report, candidate: CandidateResult, outcomes: Sequence[Outcome]) -> Verdict:
    shown = [
        table for table in candidate_tables(report, candidate, most_fields=None) if not table.plot
    ]
    if candidate.actions and candidate.actions.faults:
        shown.append(write_faults(candidate.actions, (report.baseline.model, candidate.model)))
    thresholds = tables.thresholds(candidate, len(report.suites) > 1).rows
    return Verdict(
        candidate,
        TONES[candidate.verdict],
        _figures(report.baseline_for(candidate), candidate),
        tuple(Cell(f"{limit.text}: {status.text}", status.tone) for limit, _, status in thresholds),
        tuple(shown),
        tuple(remarks.about_candidate(report, candidate)),
        _regressions(candidate, outcomes),
    )


def _regressions(candidate: CandidateResult, outcomes: Sequence[Outcome]) -> Table:
    worse = [one for one in outcomes if one.change == "regressed"]
    rows = tuple(
        (
            Cell(one.case.id),
            Cell(wording.shortened(one.case.question, 100)),
            Cell(wording.shortened(one.reason or "; ".join(c.name for c in one.causes), 200)),
        )
        for one in worse[:_MOST_PRINTED]
    )
    title = f"The cases that got worse on {candidate.model}"
    if len(worse) > len(rows):
        title += f": the first {len(rows)} of {len(worse):,}"
    return Table(title, ("Case", "Asked", "Why"), rows, words=(0, 1, 2))


def _monthly_cost(baseline: ModelResult, candidate: CandidateResult) -> Iterator[Figure]:
    """Yield the cost of a month, if there was enough traffic to project one."""
    cached = candidate.delta.cost_basis == "production"
    before, after = (
        model.cost.production_monthly if cached else model.cost.cold_monthly
        for model in (baseline, candidate)
    )
    if before is not None and after is not None:
        gap = wording.dollars(abs(before - after))
        yield Figure(
            "Cost a month",
            Cell(wording.dollars(after), aside=f"from {wording.dollars(before)}"),
            f"{gap} less" if after <= before else f"{gap} more",
        )


def _figures(baseline: ModelResult, candidate: CandidateResult) -> tuple[Figure, ...]:
    delta, basis = candidate.delta, candidate.delta.cost_basis

    def rate(model: ModelResult) -> str:
        return wording.percent(model.pass_rate.value if model.pass_rate else None)

    def cost(model: ModelResult) -> str:
        # Use the same cache assumption as the verdict's sentence.
        costs = {"production": model.cost.production_per_task, "cold": model.cost.cold_per_task}
        return wording.dollars(costs.get(basis or "", model.cost_usd))

    def time(model: ModelResult) -> str:
        return wording.seconds(model.mean_latency_s.value if model.mean_latency_s else None)

    def tail(model: ModelResult) -> str:
        return wording.seconds(model.latency_s.p95 if model.latency_s else None)

    costs = f"{cost(baseline)} → {cost(candidate)}" if basis else ""
    audited = ", after the audit" if delta.uncorrected_pass_rate else ""
    return (
        Figure(
            f"Pass rate{audited}",
            tables.difference(delta.pass_rate, " pts"),
            f"{rate(baseline)} → {rate(candidate)}{' by the judge' if audited else ''}",
        ),
        *_monthly_cost(baseline, candidate),
        Figure(
            "Cost per task",
            Cell(wording.change(delta.cost_ratio), aside=costs),
            COST_BASES[basis] if basis else "",
        ),
        Figure(
            "Mean latency",
            Cell(
                wording.change(delta.latency_ratio), aside=f"{time(baseline)} → {time(candidate)}"
            ),
            f"{tail(baseline)} → {tail(candidate)} at p95",
        ),
        Figure(
            "Cases that changed",
            Cell(f"{candidate.regressed:,} worse", aside=f"{candidate.improved:,} better"),
            f"of {candidate.paired:,} behind the verdict",
        ),
    )
