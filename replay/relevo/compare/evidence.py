"""Whether the evidence can carry a `safe` verdict, and what run would settle an open one."""

import math
from collections.abc import Collection, Iterable
from itertools import compress

import numpy as np

from relevo.compare.groups import groups_in_doubt
from relevo.compare.judges import Audits, Correction
from relevo.compare.model import ByWords, Confirmation, Evidence
from relevo.compare.pairs import Pair
from relevo.compare.scores import Population
from relevo.grading.evidence import SETTLED_SHARE, Basis
from relevo.grading.trust import PAIRWISE, margin_to_meet
from relevo.runs.model import Run
from relevo.stats.clusters import Floats, Mask
from relevo.stats.decisions import clusters_needed
from relevo.stats.estimate import Estimate
from relevo.stats.intervals import DIFFERENCE, bounded
from relevo.stats.student import ALPHA


def within(difference: Estimate | None, margin: float) -> bool:
    return difference is not None and difference.low is not None and difference.low > -margin


def weigh_evidence(
    run: Run, pair: Pair, population: Population, audits: Audits, correction: Correction
) -> Evidence:
    settled_share = population.mean(pair.settled) or 0.0
    baseline_rate = population.mean(pair.baseline_by_checks)

    def worst_case(columns: Iterable[Floats], alpha: float = ALPHA) -> Estimate | None:
        scenarios = (
            correction.apply(bounded(population.clusters(column), DIFFERENCE, alpha).estimate())
            for column in columns
        )
        return min(filter(None, scenarios), key=lambda one: one.low or 0, default=None)

    worst = worst_case(pair.worst_differences)
    deciding = audits.deciding(pair, population)
    unproven = audits.unproven(deciding)
    # A rubric used on a few cases cannot be tested fully. Its judge need not be trusted if the
    # result stays within the margin with all those cases lost. The pairwise judge must always be
    # trusted, since its spot checks confirm other cases too.
    if unproven and PAIRWISE not in unproven:
        others = deciding - set(unproven)
        graded = _graded_by(unproven, pair)
        lost = (np.where(graded, -1, column) for column in pair.worst_differences)
        to_meet = margin_to_meet(run.margin, baseline_rate, audits.share_caught(others))
        if within(worst_case(lost, ALPHA / (len(run.sides) - 1)), to_meet):
            deciding, unproven = others, ()
    caught = 1.0 if unproven else audits.share_caught(deciding)
    margin = margin_to_meet(run.margin, baseline_rate, caught)
    in_doubt = groups_in_doubt(population, pair, run.margin)
    survives = within(worst, margin) and not in_doubt

    def cases(*bases: Basis) -> int:
        return population.count(pair.cases_on(*bases))

    return Evidence(
        enough=settled_share >= SETTLED_SHARE and survives and not unproven,
        content_share=settled_share,
        margin=margin,
        share_caught=caught,
        ungraded=cases(Basis.UNGRADED, Basis.MISSING),
        unsettled=cases(Basis.UNTESTED),
        skipped=cases(Basis.SKIPPED),
        suspect_checks=cases(Basis.SUSPECT_CHECKS),
        left_recording=cases(Basis.LEFT_RECORDING),
        settled_by={basis.value: cases(basis) for basis in Basis if basis.settled and cases(basis)},
        by_words=_by_words(pair, population),
        worst_case=worst,
        unproven_judges=unproven,
        groups_in_doubt=in_doubt,
    )


def _graded_by(judges: Collection[str], pair: Pair) -> Mask:
    """Mark the cases where the answers differ and one of these judges graded the candidate's."""
    graded = [bool(t and any(each.name in judges for each in t.grades)) for t in pair.trials]
    rows = pair.row[np.array(graded, bool) & ~pair.on(Basis.SAME)]
    return np.bincount(rows, minlength=len(pair.settled)) > 0


def _by_words(pair: Pair, population: Population) -> ByWords | None:
    chosen = pair.on(Basis.WORDS) & (population.weight[pair.row] > 0)
    pairings = [t.pairing for t in compress(pair.trials, chosen.tolist()) if t and t.pairing]
    if not pairings:
        return None
    return ByWords(
        answers=len(pairings),
        overlap=round(float(np.mean([pairing.overlap for pairing in pairings])), 3),
        other_facts=sum(pairing.other_facts for pairing in pairings),
        spot_checked=sum(
            bool(t and t.preference and t.pairing and t.pairing.reach == "partial")
            for t in pair.trials
        ),
    )


def plan_confirmation(
    run: Run, pair: Pair, population: Population, margin: float
) -> Confirmation | None:
    """Size one run on fresh cases. Adding cases until a verdict passes would inflate `safe`."""
    difference = pair.difference
    data = population.clusters(difference)
    clusters = clusters_needed(data, margin)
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
