"""From a run to its report, and from a report to an exit status."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC, datetime

import numpy as np

from relevo.compare.candidates import candidate_results
from relevo.compare.evidence import CONTENT_SHARE
from relevo.compare.judges import Audits
from relevo.compare.model import ModelResult, Report
from relevo.compare.scores import Pair, Population, Scores, average, score_sides
from relevo.compare.sides import model_result, monthly_calls, sampled_traffic
from relevo.runs.model import Run
from relevo.wording import counted, number

_EASY = 0.98


def compare(run: Run) -> Report:
    scores = score_sides(run)
    pairs = [Pair.of(scores[0], candidate) for candidate in scores[1:]]
    population = Population.of(run.cases)
    suites = {name: population.only(name) for name in dict.fromkeys(c.suite for c in run.cases)}
    audits = Audits.of(run)

    size = len(run.cases)
    beside_each = [pair.baseline_passing for pair in pairs] or [scores[0].passing]
    rows = np.tile(np.arange(size), len(beside_each))
    passing = [average(rows, np.concatenate(beside_each), size), *(s.passing for s in scores[1:])]
    baseline, *models = (
        model_result(run, side, scores[side], passing[side], population, suites, audits)
        for side in range(len(scores))
    )
    candidates = candidate_results(run, models, pairs, population, suites, audits)
    tested = all(c.evidence and c.evidence.content_share >= CONTENT_SHARE for c in candidates)
    settled = not any(c.evidence and c.evidence.unsettled for c in candidates)
    easy = all(m.pass_rate and m.pass_rate.value >= _EASY for m in (baseline, *models))
    return Report(
        run=run.id,
        at=datetime.fromtimestamp(run.at, UTC).strftime("%Y-%m-%dT%H:%M:%SZ"),
        commit=run.commit,
        margin=run.margin,
        scope="traffic" if population.sampled else "cases",
        suites=tuple(suites),
        cases=size,
        repeats=run.repeats,
        baseline=baseline,
        candidates=candidates,
        judges=audits.results,
        judge_cost_usd=run.judge_cost_usd,
        spent_usd=run.spent_usd,
        monthly_calls=sum(monthly_calls(run, suites).values()) or None,
        cache_rate=_cache_rate(run, suites),
        too_easy=tested and settled and easy,
        complete=not run.unjudged and not any(side.missing.any() for side in scores),
        notes=(*run.notes, *_gaps((baseline, *models), scores)),
    )


def exit_status(report: Report, require_safe: bool = False) -> int:
    """0 done, 1 a candidate is worse or misses a threshold, 3 the run is incomplete.

    With `require_safe`, whatever is not yet shown also gives 1.
    """
    if not report.complete:
        return 3
    failing = {"worse", "missed"} | ({"inconclusive", "not_shown"} if require_safe else set())
    return int(
        any(
            candidate.verdict in failing or any(t.status in failing for t in candidate.thresholds)
            for candidate in report.candidates
        )
    )


def _cache_rate(run: Run, suites: Mapping[str, Population]) -> float | None:
    rates = [
        (one.cache_rate, one.calls)
        for one in sampled_traffic(run, suites).values()
        if one.cache_rate is not None
    ]
    total = sum(calls for _, calls in rates)
    return sum(rate * calls for rate, calls in rates) / total if total else None


def _gaps(models: Sequence[ModelResult], scores: Sequence[Scores]) -> Iterator[str]:
    """What the figures leave out."""
    for model, side in zip(models, scores, strict=True):
        if model.missing:
            yield f"{model.model} lacks answers on {counted(model.missing, 'case')}."
        if model.ungraded:
            yield (
                f"{model.model} is ungraded on {counted(model.ungraded, 'case')}: "
                "neither a pass nor a failure."
            )
        unpriced = sum(trial.cost_usd is None for trial in side.trials)
        if 0 < unpriced < len(side.trials):
            yield (
                f"The cost of {number(unpriced)} of {model.model}'s {number(len(side.trials))} "
                "answers is unknown, so its means are over the rest."
            )
