"""Each candidate against the baseline: the differences, the evidence and the verdict."""

from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np
from msgspec.structs import asdict, replace

from relevo.compare.actions import ActionTest
from relevo.compare.advice import advice
from relevo.compare.causes import find_causes
from relevo.compare.evidence import plan_confirmation, weigh_evidence, within
from relevo.compare.groups import UNCATEGORIZED, Grouping, broken_groups, group_results
from relevo.compare.judges import Audits, Correction
from relevo.compare.model import (
    CandidateResult,
    CostBasis,
    Delta,
    Evidence,
    Failures,
    ModelResult,
    Preference,
    Verdict,
)
from relevo.compare.outcomes import outcomes_of_pair
from relevo.compare.pairs import Pair
from relevo.compare.scores import Population
from relevo.compare.sentence import sentence
from relevo.compare.sides import sampled_traffic
from relevo.compare.sites import with_amounts
from relevo.runs.model import Run
from relevo.stats.clusters import Clusters, Floats, Mask
from relevo.stats.decisions import SAFE_ALPHA, holm
from relevo.stats.estimate import Estimate
from relevo.stats.intervals import DIFFERENCE, bounded, relative_change, unbounded


def candidate_results(
    run: Run,
    models: Sequence[ModelResult],
    pairs: Sequence[Pair],
    population: Population,
    suites: Mapping[str, Population],
    audits: Audits,
) -> tuple[CandidateResult, ...]:
    if not pairs:
        return ()
    corrections = [
        Correction.of(run, audits, population, pair, side) for side, pair in enumerate(pairs, 1)
    ]
    weighed = [
        weigh_evidence(run, pair, population, audits, correction)
        for pair, correction in zip(pairs, corrections, strict=True)
    ]
    holds, falls = _overall_tests(pairs, corrections, weighed, population)
    grouping = Grouping.of(population)
    broken = broken_groups(grouping, pairs, run.margin)
    results = []
    for index, (pair, correction) in enumerate(zip(pairs, corrections, strict=True)):
        evidence = weighed[index]
        delta = _delta(pair, population, correction)
        writes = ActionTest(run, index + 1, audits)
        actions = writes.overall.verdict if writes.overall else "safe"
        answers_hold = holds[index] and evidence.enough and not broken[index].any()
        verdict: Verdict = "inconclusive"
        if answers_hold and actions == "safe":
            verdict = "safe"
        elif falls[index] or broken[index].any() or actions == "worse":
            verdict = "worse"
        # There are too few labels to correct each group for the judge's errors. So where a
        # correction applies, the judge is trusted in groups only if the overall verdict is `safe`.
        trusted = not evidence.unproven_judges and (not correction or verdict == "safe")
        caught = evidence.share_caught if trusted else 0.0
        groups = group_results(grouping, pair, run.margin, broken[index], verdict, caught)
        sites = writes.checked(groups.get("sites", ()), lambda case: case.site)
        difference = pair.difference
        # More cases cannot help if the interval is already narrow enough and the verdict is open
        # for another reason.
        too_few = verdict == "inconclusive" and not (
            answers_hold or (within(delta.pass_rate, evidence.margin) and not evidence.enough)
        )
        result = CandidateResult(
            **asdict(models[index]),
            verdict=verdict,
            sentence="",
            delta=delta,
            paired=population.count(~np.isnan(difference)),
            clusters=int(population.clusters(difference).count()[0]),
            regressed=population.count(difference < 0),
            improved=population.count(difference > 0),
            coverage=_coverage(run, pair, population, suites),
            causes=find_causes(outcomes_of_pair(run, index + 1, pair), writes.outcomes),
            evidence=evidence,
            actions=writes.overall,
            confirmation=(
                plan_confirmation(run, pair, population, evidence.margin) if too_few else None
            ),
            categories=writes.checked(
                groups.get("categories", ()), lambda case: case.category or UNCATEGORIZED
            ),
            sites=with_amounts(sites, run, pair, population, suites),
            suites=writes.checked(groups.get("suites", ()), lambda case: case.suite),
            outside_sample=groups.get("outside_sample", ()),
            failures=_failures(run, pair),
            preference=_preference(pair),
        )
        words = sentence(result, run.sides[0].label, population.sampled)
        results.append(replace(result, sentence=words, advice=advice(result, run, audits.results)))
    return tuple(results)


def _overall_tests(
    pairs: Sequence[Pair],
    corrections: Sequence[Correction],
    weighed: Sequence[Evidence],
    population: Population,
) -> tuple[Mask, Mask]:
    """Flag the candidates that are within the margin, and those clearly below the baseline.

    Both tests are corrected for the number of candidates.
    """
    plain = [population.clusters(pair.difference) for pair in pairs]
    worst = [list(map(population.clusters, pair.worst_differences)) for pair in pairs]

    def interval(index: int, data: Clusters, alpha: float) -> Estimate | None:
        return corrections[index].apply(bounded(data, DIFFERENCE, alpha).estimate())

    def holds(alpha: float) -> Mask:
        return np.array(
            [
                all(within(interval(i, data, alpha), each.margin) for data in (plain[i], *worst[i]))
                for i, each in enumerate(weighed)
            ]
        )

    def falls(alpha: float) -> Mask:
        found = (interval(index, data, alpha) for index, data in enumerate(plain))
        return np.array([bool(one and (one.high or 0) < 0) for one in found])

    everyone = np.ones(len(pairs), bool)
    return holm(holds, everyone, SAFE_ALPHA), holm(falls, everyone)


def _delta(pair: Pair, population: Population, correction: Correction) -> Delta:
    baseline, candidate = pair.baseline, pair.candidate

    def amounts(before: Floats, after: Floats) -> Estimate | None:
        level = population.mean(np.fmax(before, after)) or 0.0
        return unbounded(population.clusters(after - before), level=level).estimate()

    def change(before: Floats, after: Floats) -> Estimate | None:
        return relative_change(*population.paired(before, after))

    def rates(differences: Floats) -> Estimate | None:
        return bounded(population.clusters(differences), DIFFERENCE).estimate()

    bases: dict[CostBasis, tuple[Floats, Floats]] = {
        "production": (baseline.production_cost, candidate.production_cost),
        "cold": (baseline.cold_cost, candidate.cold_cost),
        "billed": (baseline.cost, candidate.cost),
    }
    basis = next((name for name, (a, b) in bases.items() if population.count(a + b >= 0)), None)
    billed = change(baseline.cost, candidate.cost)
    headline = billed if basis == "billed" else change(baseline.fair_cost, candidate.fair_cost)
    latency = change(baseline.latency, candidate.latency)
    plain = rates(pair.difference)
    return Delta(
        pass_rate=correction.apply(plain),
        uncorrected_pass_rate=plain if correction else None,
        agreement=rates(candidate.agreeing - baseline.agreeing),
        cost_usd=amounts(baseline.cost, candidate.cost),
        latency_s=amounts(baseline.latency, candidate.latency),
        cost_ratio=headline.value if headline else None,
        cost_basis=basis,
        latency_ratio=latency.value if latency else None,
        cost_change=billed,
        latency_change=latency,
    )


def _coverage(
    run: Run, pair: Pair, population: Population, suites: Mapping[str, Population]
) -> float | None:
    traffic = sampled_traffic(run, suites)
    if not traffic:
        return population.mean(pair.answered)
    # A case's weight is the number of calls that it stands for, so filtering cases out of the run
    # lowers the coverage.
    covered = sum(float(suites[name].weight[pair.answered].sum()) for name in traffic)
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
