"""Decides whether the evidence is enough for `safe`, and plans a run to confirm a verdict."""

import math
from collections import Counter, defaultdict
from statistics import mode

import numpy as np

from relevo.compare.context import Context
from relevo.compare.judges import DIFFERING, Correction
from relevo.compare.model import ByWords, Confirmation, Evidence, FormatChange
from relevo.compare.pairs import Pair
from relevo.compare.rare_kinds import broken_kinds
from relevo.compare.scores import Population
from relevo.grading import (
    PAIRWISE,
    SETTLED_SHARE,
    Basis,
    has_only_the_words,
    has_other_commentary,
    margin_to_meet,
)
from relevo.stats import ALPHA, clusters_needed
from relevo.stats.estimate import Estimate


def within(difference: Estimate | None, margin: float) -> bool:
    return difference is not None and difference.low is not None and difference.low > -margin


def weigh_evidence(context: Context, pair: Pair, correction: Correction) -> Evidence:
    run, population, audits = context.run, context.population, context.audits
    settled_share = population.mean(pair.settled) or 0.0
    baseline_rate = population.mean(pair.baseline_by_checks)
    deciding = audits.deciding(pair, population)
    unproven = audits.unproven(deciding)
    # A rubric used on a few cases cannot be tested fully. Its judge need not be trusted if the
    # result stays within the margin with all those cases lost. The pairwise judge must always be
    # trusted, since its spot checks confirm other cases too.
    if unproven and PAIRWISE not in unproven:
        others = deciding - set(unproven)
        doubted = {
            trial.case
            for trial in pair.trials_on(DIFFERING, population)
            if any(grade.name in unproven for grade in trial.grades)
        }
        graded = [case.id in doubted for case in run.cases]
        lost = (np.where(graded, -1, column) for column in pair.worst_differences)
        to_meet = margin_to_meet(run.margin, baseline_rate, audits.share_caught(others))
        if within(correction.worst(lost, ALPHA / (len(run.sides) - 1)), to_meet):
            deciding, unproven = others, {}
    caught = audits.share_caught(deciding)
    margin = margin_to_meet(run.margin, baseline_rate, caught)
    worst, in_doubt = correction.worst(pair.worst_differences), context.groups.in_doubt(pair)
    broken = broken_kinds(context, pair)
    survives = within(worst, margin) and not (in_doubt or broken)
    cases = {basis: population.count(pair.cases_on(basis)) for basis in Basis}
    return Evidence(
        enough=settled_share >= SETTLED_SHARE and survives and not unproven,
        content_share=settled_share,
        margin=margin,
        share_caught=caught,
        ungraded=population.count(pair.cases_on(Basis.UNGRADED, Basis.MISSING)),
        unsettled=cases[Basis.UNTESTED],
        skipped=cases[Basis.SKIPPED],
        suspect_checks=cases[Basis.SUSPECT_CHECKS],
        left_recording=cases[Basis.LEFT_RECORDING],
        settled_by={
            basis.value: count for basis, count in cases.items() if count and basis.settled
        },
        by_words=_by_words(pair, population),
        unread_commentary=sum(map(has_other_commentary, pair.trials_on([Basis.SAME], population))),
        other_format=format_changes(pair, population),
        worst_case=worst,
        unproven_judges=tuple(unproven),
        groups_in_doubt=in_doubt,
        broken_kinds=broken,
    )


def _by_words(pair: Pair, population: Population) -> ByWords | None:
    trials = pair.trials_on([Basis.WORDS], population)
    if not (pairings := [trial.pairing for trial in trials if trial.pairing]):
        return None
    suites = {case.id: case.suite for case in population.cases}
    checked = Counter(
        suites[t.case] for t in pair.trials if t and t.preference and has_only_the_words(t)
    )
    return ByWords(
        answers=len(pairings),
        overlap=round(float(np.mean([pairing.overlap for pairing in pairings])), 3),
        other_facts=sum(pairing.other_facts for pairing in pairings),
        spot_checked=checked.total(),
        unconfirmed=sum(suites[trial.case] not in checked for trial in trials),
    )


def format_changes(pair: Pair, population: Population) -> tuple[FormatChange, ...]:
    sites = {case.id: case.site or case.suite for case in population.cases}
    changes: defaultdict[str, dict[str, str]] = defaultdict(dict)
    for trial in pair.trials_on([Basis.OTHER_FORMAT], population):
        changes[sites[trial.case]][trial.case] = trial.format_change
    found = []
    for site, by_case in changes.items():
        commonest = mode(by_case.values())
        example = next(case for case, change in by_case.items() if change == commonest)
        found.append(
            FormatChange(site=site, cases=len(by_case), commonest=commonest, example=example)
        )
    return tuple(sorted(found, key=lambda change: -change.cases))


def plan_confirmation(context: Context, pair: Pair, margin: float) -> Confirmation | None:
    """Work out the size and cost of one run on new cases that is likely to settle the verdict.

    It is one run of a fixed size, because adding cases until the test passes would make a false
    `safe` more likely.
    """
    run, population = context.run, context.population
    data = population.clusters(pair.difference)
    clusters = clusters_needed(data, margin)
    if clusters is None:
        return None
    each = population.count(pair.paired) / int(data.count()[0])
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
