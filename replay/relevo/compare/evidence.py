"""Whether the evidence can carry a `safe` verdict, and what run would settle an open one."""

import math

import numpy as np

from relevo.compare.judges import Audits, Correction
from relevo.compare.model import Confirmation, Evidence
from relevo.compare.scores import Pair, Population
from relevo.runs.model import Run
from relevo.stats.decisions import cases_needed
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
    unproven = audits.unproven(pair)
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
    mean, error = float(data.mean()[0]), float(data.standard_error()[0])
    # It must tell the difference from the margin or from zero, whichever is further. A lead seen
    # on too few cases is not counted on.
    gap = max(run.margin + min(mean, 0), -mean)
    if math.isnan(mean) or gap <= 0:
        return None
    # A candidate that sits at the margin differs on at least that share of the conversations.
    paired = population.count(~np.isnan(difference))
    least = run.margin * (1 - run.margin) / float(data.effective_count()[0])
    needed = cases_needed(paired * float(np.fmax(error**2, least)), gap)
    digits = max(len(str(needed)) - 2, 0)
    cases = math.ceil(needed / 10**digits) * 10**digits
    conversations = math.ceil(cases * int(data.count()[0]) / paired)

    sides = (pair.candidate,) if run.sides[0].recorded else (pair.baseline, pair.candidate)
    costs = [population.mean(side.fair_cost) for side in sides]
    known = [cost for cost in costs if cost is not None]
    if len(known) < len(costs) or run.judge_cost_usd is None:
        return Confirmation(cases=cases, conversations=conversations, cost_usd=None)
    judging = run.judge_cost_usd / len(run.cases) * 2 / len(run.sides)
    cost = cases * (run.repeats * sum(known) + judging)
    return Confirmation(cases=cases, conversations=conversations, cost_usd=cost)
