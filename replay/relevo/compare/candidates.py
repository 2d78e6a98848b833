"""Each candidate against the baseline: the differences, the evidence and the verdict."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import partial

import numpy as np
from msgspec.structs import asdict, replace

from relevo.compare.actions import ActionTest
from relevo.compare.advice import advice
from relevo.compare.causes import find_causes
from relevo.compare.context import Context
from relevo.compare.evidence import plan_confirmation, weigh_evidence, within
from relevo.compare.groups import UNCATEGORIZED
from relevo.compare.guessed_reads import GuessedReads
from relevo.compare.judges import Correction
from relevo.compare.model import (
    CandidateResult,
    CostBasis,
    Delta,
    Evidence,
    Failures,
    Group,
    Preference,
    Site,
    Verdict,
)
from relevo.compare.outcomes import outcomes_of_pair
from relevo.compare.pairs import Pair
from relevo.compare.scores import Population
from relevo.compare.sentence import sentence
from relevo.compare.sides import model_result
from relevo.runs.model import Run, RunCase
from relevo.stats import ALPHA, SAFE_ALPHA, Floats, Mask, holm, relative_change
from relevo.stats.estimate import Estimate


def candidate_results(context: Context, pairs: Sequence[Pair]) -> Iterator[CandidateResult]:
    run, population, audits = context.run, context.population, context.audits
    corrections = [Correction(run, audits, population, p, side) for side, p in enumerate(pairs, 1)]
    weighed = list(map(partial(weigh_evidence, context), pairs, corrections))
    holds, falls = _overall_tests(pairs, corrections, weighed)
    for index, broken in enumerate(context.groups.broken(pairs) if pairs else ()):
        side, pair, correction, evidence = (
            index + 1,
            pairs[index],
            corrections[index],
            weighed[index],
        )
        delta = _delta(pair, population, correction)
        writes = ActionTest(run, side, audits)
        actions = writes.overall.verdict if writes.overall else "safe"
        answers_hold = holds[index] and evidence.enough and not broken.any()
        verdict: Verdict = "inconclusive"
        if answers_hold and actions == "safe":
            verdict = "safe"
        elif falls[index] or broken.any() or actions == "worse":
            verdict = "worse"
        # There are too few labels to correct each group for the judge's errors. So where a
        # correction applies, the judge is trusted in groups only if the overall verdict is `safe`.
        trusted = not evidence.unproven_judges and (not correction.applies or verdict == "safe")
        groups = context.groups.results(pair, broken, verdict, evidence.share_caught * trusted)
        checked = partial(_checked, run, writes, evidence)
        sites = checked(groups.get("sites", ()), lambda case: case.site)
        # More cases cannot help if the interval is already narrow enough and the verdict is open
        # for another reason.
        too_few = verdict == "inconclusive" and not (
            answers_hold or (within(delta.pass_rate, evidence.margin) and not evidence.enough)
        )
        result = CandidateResult(
            **asdict(model_result(context, side, pair.candidate, [pair])),
            verdict=verdict,
            sentence="",
            delta=delta,
            paired=population.count(pair.paired),
            clusters=int(population.clusters(pair.difference).count()[0]),
            regressed=population.count(pair.difference < 0),
            improved=population.count(pair.difference > 0),
            coverage=_coverage(context, pair),
            causes=find_causes(outcomes_of_pair(run, side, pair), writes.outcomes),
            evidence=evidence,
            actions=writes.overall,
            assumed_reads=GuessedReads(run).taken_for_reads(side) if verdict == "safe" else (),
            confirmation=plan_confirmation(context, pair, evidence.margin) if too_few else None,
            categories=checked(
                groups.get("categories", ()), lambda case: case.category or UNCATEGORIZED
            ),
            sites=tuple(_with_amounts(site, context, pair) for site in sites),
            suites=checked(groups.get("suites", ()), lambda case: case.suite),
            outside_sample=groups.get("outside_sample", ()),
            failures=_failures(run, pair),
            preference=_preference(pair),
        )
        words = sentence(result, run.sides[0].label, context.traffic_name)
        yield replace(result, sentence=words, advice=advice(result, run, audits))


def _checked(
    run: Run,
    writes: ActionTest,
    evidence: Evidence,
    groups: Sequence[Group],
    name_of: Callable[[RunCase], str | None],
) -> tuple[Group, ...]:
    """Change a `safe` group to `inconclusive` if its writes or a rare kind in it may be broken."""
    lost = {case for kind in evidence.broken_kinds for case in kind.cases}
    in_doubt = {name_of(case) for case in run.cases if case.id in lost}
    return tuple(
        replace(group, verdict="inconclusive")
        if group.verdict == "safe"
        and (group.name in in_doubt or not writes.hold_in(group.name, name_of))
        else group
        for group in groups
    )


def _overall_tests(
    pairs: Sequence[Pair], corrections: Sequence[Correction], weighed: Sequence[Evidence]
) -> tuple[Mask, Mask]:
    """Flag the candidates that are within the margin, and those clearly below the baseline.

    Both tests are corrected for the number of candidates.
    """

    def holds(alpha: float, pair: Pair, correction: Correction, evidence: Evidence) -> bool:
        columns = pair.difference, *pair.worst_differences
        return all(within(correction.difference(one, alpha), evidence.margin) for one in columns)

    def falls(alpha: float, pair: Pair, correction: Correction, _: Evidence) -> bool:
        found = correction.difference(pair.difference, alpha)
        return bool(found and (found.high or 0) < 0)

    def corrected(test: Callable[..., bool], level: float) -> Mask:
        each = list(zip(pairs, corrections, weighed, strict=True))
        everyone = np.ones(len(pairs), bool)
        return holm(lambda alpha: np.array([test(alpha, *one) for one in each]), everyone, level)

    return corrected(holds, SAFE_ALPHA), corrected(falls, ALPHA)


def _delta(pair: Pair, population: Population, correction: Correction) -> Delta:
    baseline, candidate = pair.baseline, pair.candidate

    def amounts(before: Floats, after: Floats) -> Estimate | None:
        return population.amount(after - before, population.mean(np.fmax(before, after)) or 0.0)

    def change(before: Floats, after: Floats) -> Estimate | None:
        return relative_change(*population.paired(before, after))

    bases: dict[CostBasis, tuple[Floats, Floats]] = {
        "production": (baseline.production_cost, candidate.production_cost),
        "cold": (baseline.cold_cost, candidate.cold_cost),
        "billed": (baseline.cost, candidate.cost),
    }
    basis = next((name for name, (a, b) in bases.items() if population.count(a + b >= 0)), None)
    billed = change(baseline.cost, candidate.cost)
    headline = billed if basis == "billed" else change(baseline.fair_cost, candidate.fair_cost)
    latency = change(baseline.latency, candidate.latency)
    return Delta(
        pass_rate=correction.difference(pair.difference),
        uncorrected_pass_rate=population.difference(pair.difference)
        if correction.applies
        else None,
        agreement=population.difference(candidate.agreeing - baseline.agreeing),
        cost_usd=amounts(baseline.cost, candidate.cost),
        latency_s=amounts(baseline.latency, candidate.latency),
        cost_ratio=headline.value if headline else None,
        cost_basis=basis,
        latency_ratio=latency.value if latency else None,
        cost_change=billed,
        latency_change=latency,
    )


def _with_amounts(group: Group, context: Context, pair: Pair) -> Site:
    """Add to a call site's verdict its cost, latency and monthly saving."""
    inside = np.array([case.site == group.name for case in context.run.cases])
    population = context.population.among(inside)

    def compared(
        before: Floats, after: Floats
    ) -> tuple[float | None, float | None, Estimate | None]:
        first, second = population.paired(before, after)
        if not len(first.value):
            return None, None, None
        return float(first.mean()[0]), float(second.mean()[0]), relative_change(first, second)

    was, cost, cost_change = compared(pair.baseline.fair_cost, pair.candidate.fair_cost)
    took, latency, latency_change = compared(pair.baseline.latency, pair.candidate.latency)
    calls = sum(float(each[inside].sum()) for each in context.monthly_calls.values())
    return Site(
        **asdict(group),
        baseline_cost_usd=was,
        cost_usd=cost,
        cost_change=cost_change,
        baseline_latency_s=took,
        latency_s=latency,
        latency_change=latency_change,
        monthly_saving_usd=cost_change.times(-was * calls)
        if cost_change and was and calls
        else None,
    )


def _coverage(context: Context, pair: Pair) -> float | None:
    if not (traffic := context.traffic):
        return context.population.mean(pair.answered)
    # A case's weight is the number of calls that it stands for, so filtering cases out of the run
    # lowers the coverage.
    covered = sum(float(context.suites[name].weight[pair.answered].sum()) for name in traffic)
    return min(round(covered / sum(one.calls + one.left_out for one in traffic.values()), 4), 1)


def _failures(run: Run, pair: Pair) -> Failures | None:
    rerun = not run.sides[0].recorded
    failed = np.array([case.origin == "failure" or bool(case.signals) for case in run.cases], bool)
    failed &= ~np.isnan(pair.difference if rerun else pair.candidate.passing)
    if not failed.any():
        return None
    return Failures(
        cases=int(failed.sum()),
        fixed=float(pair.candidate.passing[failed].sum()),
        fixed_by_baseline=float(pair.baseline_passing[failed].sum()) if rerun else None,
    )


def _preference(pair: Pair) -> Preference | None:
    views = Counter(trial.preference for trial in pair.candidate.trials)
    if views.keys() <= {None, "ungraded"}:
        return None
    leans = [trial.judgement.lean for trial in pair.candidate.trials if trial.judgement]
    return Preference(
        better=views["better"],
        same=views["same"],
        worse=views["worse"],
        win_share=round((1 + sum(leans) / len(leans)) / 2, 4) if leans else None,
    )
