"""Builds a run's report, and derives the exit status from it."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC, datetime

import numpy as np
from msgspec.structs import replace

from relevo.compare.candidates import candidate_results
from relevo.compare.judges import Audits
from relevo.compare.model import ModelResult, Report
from relevo.compare.pairs import Pair, pair_sides
from relevo.compare.scores import Population, Scores, average, score_sides
from relevo.compare.sides import model_result, monthly_calls, sampled_traffic
from relevo.runs.model import Run
from relevo.wording import counted, number

_EASY = 0.98


def compare(run: Run) -> Report:
    scores = score_sides(run)
    pairs = pair_sides(run, scores)
    population = Population.of(run.cases)
    suites = {name: population.only(name) for name in dict.fromkeys(c.suite for c in run.cases)}
    audits = Audits.of(run)

    def figures(side: int, beside: Sequence[Pair]) -> ModelResult:
        """Work out one side's figures on the cases that it shares with another in `beside`."""
        own = [pair.candidate_passing if side else pair.baseline_passing for pair in beside]
        rows = np.tile(np.arange(len(run.cases)), len(own))
        passing = average(rows, np.concatenate(own), len(run.cases)) if own else None
        if passing is None or np.isnan(passing).all():
            passing = scores[side].passing
        shared = np.asarray(np.any([pair.answered for pair in beside], axis=0))
        return model_result(run, side, scores[side], passing, shared, population, suites, audits)

    baseline = figures(0, pairs)
    models = [figures(side, [pair]) for side, pair in enumerate(pairs, 1)]
    candidates = candidate_results(run, models, pairs, population, suites, audits)
    if not all(_same_cases(pair, pairs[0]) for pair in pairs):
        candidates = tuple(
            replace(candidate, baseline=figures(0, [pair]))
            for candidate, pair in zip(candidates, pairs, strict=True)
        )
    settled = all(c.evidence and c.evidence.content_share == 1 for c in candidates)
    easy = all(m.pass_rate and m.pass_rate.value >= _EASY for m in (baseline, *models))
    return Report(
        run=run.id,
        at=datetime.fromtimestamp(run.at, UTC).strftime("%Y-%m-%dT%H:%M:%SZ"),
        commit=run.commit,
        margin=run.margin,
        scope="traffic" if population.sampled else "cases",
        suites=tuple(suites),
        cases=len(run.cases),
        repeats=run.repeats,
        baseline=baseline,
        candidates=candidates,
        judges=audits.results,
        judge_cost_usd=run.judge_cost_usd,
        spent_usd=run.spent_usd,
        monthly_calls=sum(monthly_calls(run, suites).values()) or None,
        cache_rate=_cache_rate(run, suites),
        too_easy=settled and easy,
        unused_fields=tuple(dict.fromkeys(f for case in run.cases for f in case.unused_fields)),
        untested=tuple(case.id for case in run.cases if case.untested),
        complete=not run.unjudged and not any(side.missing.any() for side in scores),
        notes=(*_erasures(run), *run.notes, *_gaps((baseline, *models), scores)),
    )


def exit_status(report: Report, require_safe: bool = False) -> int:
    """Return 0 if done, 1 if a candidate is worse or misses a threshold, and 3 if incomplete.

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


def _same_cases(one: Pair, other: Pair) -> bool:
    """Return whether the baseline's figures are the same beside both candidates."""
    same_results = np.array_equal(one.baseline_passing, other.baseline_passing, equal_nan=True)
    return same_results and np.array_equal(one.answered, other.answered)


def _cache_rate(run: Run, suites: Mapping[str, Population]) -> float | None:
    rates = [
        (one.cache_rate, one.calls)
        for one in sampled_traffic(run, suites).values()
        if one.cache_rate is not None
    ]
    total = sum(calls for _, calls in rates)
    return sum(rate * calls for rate, calls in rates) / total if total else None


def _gaps(models: Sequence[ModelResult], scores: Sequence[Scores]) -> Iterator[str]:
    """Say what the figures leave out."""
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


def _erasures(run: Run) -> list[str]:
    if not run.erased_cases:
        return []
    return [
        f"Since this run, {counted(run.erased_cases, 'case')} had to be erased from it to remove "
        f"personal data. Its figures and verdicts now rest on the other {len(run.cases)}, and may "
        "differ from its first report."
    ]
