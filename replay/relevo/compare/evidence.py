"""Whether the evidence can carry a `safe` verdict, and what run would settle an open one."""

import math

import numpy as np

from relevo.compare.judges import Audits, Correction
from relevo.compare.model import Confirmation, Evidence
from relevo.compare.scores import Pair, Population
from relevo.runs.model import Run
from relevo.stats.decisions import clusters_needed
from relevo.stats.estimate import Estimate
from relevo.stats.intervals import DIFFERENCE, bounded

CONTENT_SHARE = 0.8 - 1e-9


def within(difference: Estimate | None, margin: float) -> bool:
    return difference is not None and difference.low is not None and difference.low > -margin


def weigh_evidence(
    pair: Pair, population: Population, audits: Audits, correction: Correction, margin: float
) -> Evidence:
    content_share = population.mean(pair.tested) or 0.0
    scenarios = (
        correction.apply(bounded(population.clusters(column), DIFFERENCE).estimate())
        for column in pair.worst_differences
    )
    worst = min(filter(None, scenarios), key=lambda one: one.low or 0, default=None)
    unproven = audits.unproven(pair, population)
    return Evidence(
        enough=content_share >= CONTENT_SHARE and within(worst, margin) and not unproven,
        content_share=content_share,
        ungraded=population.count(pair.ungraded),
        unsettled=population.count(pair.unsettled),
        worst_case=worst,
        unproven_judges=unproven,
    )


def plan_confirmation(run: Run, pair: Pair, population: Population) -> Confirmation | None:
    """Size one run on fresh cases. Adding cases until a verdict passes would inflate `safe`."""
    difference = pair.difference
    data = population.clusters(difference)
    clusters = clusters_needed(data, run.margin)
    if clusters is None:
        return None
    each = population.count(~np.isnan(difference)) / int(data.count()[0])
    step = 10 ** max(len(str(clusters)) - 2, 0)
    conversations = math.ceil(clusters / step) * step
    cases = round(conversations * each)

    sides = (pair.candidate,) if run.sides[0].recorded else (pair.baseline, pair.candidate)
    costs = [population.mean(side.fair_cost) for side in sides]
    known = [cost for cost in costs if cost is not None]
    if len(known) < len(costs) or run.judge_cost_usd is None:
        return Confirmation(cases=cases, conversations=conversations, cost_usd=None)
    judging = run.judge_cost_usd / len(run.cases) * 2 / len(run.sides)
    cost = cases * (run.repeats * sum(known) + judging)
    return Confirmation(cases=cases, conversations=conversations, cost_usd=cost)
