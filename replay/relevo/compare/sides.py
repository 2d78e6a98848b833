"""One model's own figures: quality, tokens, cost and time."""

from collections import Counter
from collections.abc import Callable, Mapping

import numpy as np
from msgspec.structs import astuple

from relevo.cases.model import Production
from relevo.compare.checks import classifications, field_results, grader_results
from relevo.compare.judges import Audits
from relevo.compare.model import Cost, Latency, ModelResult, Turns
from relevo.compare.scores import NAN, Population, Scores
from relevo.compare.thresholds import check_thresholds
from relevo.runs.model import Run, Trial
from relevo.runs.routes import STEP_LIMIT
from relevo.stats.clusters import Floats, Mask
from relevo.stats.intervals import bounded, unbounded
from relevo.stats.quantiles import quantiles
from relevo_proxy.dialects.neutral import Tokens

DAYS_A_MONTH = 365.25 / 12
LEAST_DAYS = 0.5
"""The shortest recording, in days, from which monthly figures are projected."""


def model_result(
    run: Run,
    side: int,
    scores: Scores,
    passing: Floats,
    shared: Mask,
    population: Population,
    suites: Mapping[str, Population],
    audits: Audits,
) -> ModelResult:
    """Work out one side's figures on the `shared` cases."""
    population = population.among(shared)
    pass_rate = bounded(population.clusters(passing)).estimate()
    labels = classifications(scores, {name: one.among(shared) for name, one in suites.items()})
    graded = np.round(scores.answers * (1 - scores.ungraded))
    own = scores.passing
    # The noise is the chance that two different repeats of a case disagree.
    noise = 2 * own * (1 - own) * graded / np.where(graded > 1, graded - 1, NAN)
    trials = [trial for trial in run.trials if trial.side == side]
    faults = {(t.note, t.case) for t in trials if t.cause and t.cause.is_models_fault}
    return ModelResult(
        model=run.sides[side].label,
        cases=int((scores.answers > 0).sum()),
        pass_rate=pass_rate,
        agreement=bounded(population.clusters(scores.agreeing)).estimate(),
        tokens=_tokens(scores, population),
        cost_usd=population.mean(scores.cost),
        latency_s=_latency([t.latency_s for t in scores.trials], scores, population),
        first_token_s=_latency([t.first_token_s for t in scores.trials], scores, population),
        mean_latency_s=unbounded(population.clusters(scores.latency)).estimate(),
        cost=_cost(run, side, scores, pass_rate.value if pass_rate else None, population, suites),
        turns=_turns(scores, population),
        graders=grader_results(scores, population, audits.correctable),
        fields=field_results(scores, population),
        classification=labels,
        thresholds=tuple(
            result
            for suite, limits in run.thresholds.items()
            if limits and suite in suites
            for result in check_thresholds(
                suite, limits, suites[suite], scores, passing, labels, audits
            )
        ),
        noise=bounded(population.clusters(noise)).estimate(),
        flaky=tuple(run.cases[row].id for row in np.flatnonzero((own > 0) & (own < 1))),
        ungraded=int((scores.ungraded > 0).sum()),
        skipped=int(scores.skipped.sum()),
        missing=int((scores.missing > 0).sum()),
        skip_reasons=_by_cases(
            {(t.note, t.case) for t in trials if t.status == "skipped"} - faults
        ),
        failure_reasons=_by_cases(faults),
        changes=_by_cases({(change, t.case) for t in scores.trials for change in t.changes}),
    )


def sampled_traffic(run: Run, suites: Mapping[str, Population]) -> dict[str, Production]:
    """Return the production traffic of each suite that has a random sample in this run."""
    return {
        name: traffic
        for name, traffic in run.production.items()
        if name in suites and suites[name].sampled and traffic.calls > 0
    }


def monthly_calls(run: Run, suites: Mapping[str, Population]) -> dict[str, float]:
    """Return for each suite the calls a month that this run's cases stand for.

    The result is empty if any suite was recorded for too few days to tell.
    """
    traffic = sampled_traffic(run, suites)
    if any(one.days < LEAST_DAYS for one in traffic.values()):
        return {}
    return {
        name: float(suites[name].weight.sum()) / one.days * DAYS_A_MONTH
        for name, one in traffic.items()
    }


def _cost(
    run: Run,
    side: int,
    scores: Scores,
    pass_rate: float | None,
    population: Population,
    suites: Mapping[str, Population],
) -> Cost:
    calls = monthly_calls(run, suites)

    def monthly(column: Floats) -> float | None:
        means = {name: suites[name].mean(column) for name in calls}
        known = [calls[name] * mean for name, mean in means.items() if mean is not None]
        return sum(known) if known and len(known) == len(calls) else None

    per_task = unbounded(population.clusters(scores.cost)).estimate()
    in_production = population.mean(scores.production_cost) is not None
    paid = not run.sides[side].recorded and not np.isnan(scores.cost).all()
    return Cost(
        per_task=per_task,
        per_passing_task=per_task.value / pass_rate if per_task and pass_rate else None,
        production_per_task=population.mean(scores.fair_cost) if in_production else None,
        cold_per_task=population.mean(scores.cold_cost),
        production_monthly=monthly(scores.fair_cost) if in_production else None,
        cold_monthly=monthly(scores.cold_cost),
        spent=sum(trial.cost_usd or 0 for trial in scores.trials) if paid else None,
    )


def _tokens(scores: Scores, population: Population) -> dict[str, float] | None:
    kinds = Tokens.__struct_fields__
    unknown = (NAN,) * len(kinds)
    counts = np.array([astuple(t.tokens) if t.tokens else unknown for t in scores.trials], float)
    means = {
        kind: mean
        for kind, column in zip(kinds, counts.reshape(-1, len(kinds)).T, strict=True)
        if (mean := population.mean(scores.by_case(column))) is not None
    }
    return means or None


def _turns(scores: Scores, population: Population) -> Turns | None:
    turns = [trial for trial in scores.trials if trial.route]
    if not turns:
        return None

    def mean(value: Callable[[Trial], float | None]) -> float | None:
        values = np.array([value(t) if t.route else None for t in scores.trials], float)
        return population.mean(scores.by_case(values))

    return Turns(
        cases=len({trial.case for trial in turns}),
        model_calls=mean(lambda trial: len(trial.route)),
        tool_calls=mean(lambda trial: sum(len(step.calls) for step in trial.route)),
        tokens=mean(lambda t: t.tokens.total_input + t.tokens.output if t.tokens else None),
        cost_usd=mean(lambda trial: trial.cost_usd),
        latency_s=mean(lambda trial: trial.latency_s),
        left_recording=mean(lambda trial: trial.left_recording),
        step_limit=len({t.case for t in turns if t.answer and t.answer.finish == STEP_LIMIT}),
    )


def _latency(times: list[float | None], scores: Scores, population: Population) -> Latency | None:
    column = np.array(times, float)
    weights = scores.trial_weights(population)
    known = ~np.isnan(column) & (weights > 0)
    return Latency(*quantiles(column[known], weights[known], [0.5, 0.95])) if known.any() else None


def _by_cases(found: set[tuple[str, str]]) -> dict[str, int]:
    return dict(Counter(sorted(text for text, _ in found)).most_common())
