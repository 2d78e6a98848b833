"""A suite's thresholds, each decided by its interval."""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from relevo.cases.model import Threshold
from relevo.compare.checks import grader_results
from relevo.compare.judges import Audits
from relevo.compare.model import Classification, ThresholdResult
from relevo.compare.scores import Population, Scores
from relevo.stats.clusters import Floats
from relevo.stats.estimate import Estimate
from relevo.stats.intervals import bounded, unbounded
from relevo.stats.quantiles import quantile_interval

_ABSENT = {
    "pass_rate": "no case was graded",
    "f1": "no case expects a label",
    "mean": "no check of that name gave a score",
    "flagged": "no check of that name gave a grade",
    "cost_usd": "the cost is unknown",
    "latency_p95_s": "no call was timed",
}


def check_thresholds(
    suite: str,
    thresholds: Sequence[Threshold],
    population: Population,
    scores: Scores,
    passing: Floats,
    labels: Sequence[Classification],
    audits: Audits,
) -> list[ThresholdResult]:
    named = any(threshold.grader for threshold in thresholds)
    graders = grader_results(scores, population, audits.correctable) if named else ()

    def measure(threshold: Threshold) -> Estimate | None:
        grader = next((g for g in graders if g.name == threshold.grader), None)
        match threshold.metric:
            case "pass_rate":
                return bounded(population.clusters(passing)).estimate()
            case "f1":
                return next((one.f1 for one in labels if one.suite == suite), None)
            case "mean":
                return grader.score if grader else None
            case "flagged":
                return _complement(grader.corrected or grader.pass_rate) if grader else None
            case "cost_usd":
                return unbounded(population.clusters(scores.fair_cost)).estimate()
            case "latency_p95_s":
                return _p95(scores, population)

    return [
        ThresholdResult(
            suite=suite,
            metric=threshold.metric,
            grader=threshold.grader,
            min=threshold.min,
            max=threshold.max,
            estimate=(estimate := measure(threshold)),
            status=_status(threshold, estimate),
            reason="" if estimate else _ABSENT[threshold.metric],
        )
        for threshold in thresholds
    ]


def _status(limit: Threshold, found: Estimate | None) -> Literal["met", "missed", "not_shown"]:
    if found is None:
        return "not_shown"
    low = -np.inf if found.low is None else found.low
    high = np.inf if found.high is None else found.high
    least = -np.inf if limit.min is None else limit.min
    most = np.inf if limit.max is None else limit.max
    if high < least or low > most:
        return "missed"
    return "met" if least <= low and high <= most else "not_shown"


def _complement(rate: Estimate | None) -> Estimate | None:
    if rate is None:
        return None
    low, high = (None if end is None else 1 - end for end in (rate.high, rate.low))
    return Estimate(1 - rate.value, low, high)


def _p95(scores: Scores, population: Population) -> Estimate | None:
    latencies = np.array([trial.latency_s for trial in scores.trials], float)
    weights = scores.trial_weights(population)
    known = ~np.isnan(latencies) & (weights > 0)
    if not known.any():
        return None
    clusters = population.cluster[scores.row]
    return quantile_interval(latencies[known], weights[known], clusters[known], 0.95)
