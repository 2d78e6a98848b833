"""Categories, call sites and other parts of the cases, each with a verdict of its own."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Literal, Self

import numpy as np
from msgspec import Struct

from relevo.compare.model import Group
from relevo.compare.pairs import Pair
from relevo.compare.scores import Population
from relevo.grading.evidence import SETTLED_SHARE
from relevo.grading.trust import margin_to_meet
from relevo.stats.clusters import Clusters, Floats, Ints, Mask
from relevo.stats.decisions import SAFE_ALPHA, holm
from relevo.stats.intervals import DIFFERENCE, bounded
from relevo.stats.student import z_quantile

Kind = Literal["categories", "sites", "suites", "outside_sample"]
UNCATEGORIZED = "(no category)"
_OUTSIDE = {"failure": "past failures", "extreme": "extremes", "action": "conversations that write"}


class Grouping(Struct, frozen=True):
    """Which cases make up each group. Groups with the very same cases share one test."""

    names: list[tuple[Kind, str, int]]
    """Each group, with the number of its test."""
    row: Ints
    test: Ints
    weight: Floats
    cluster: Ints
    partial: Mask
    """For each test, whether it covers only some of the cases, unlike the overall comparison."""

    @classmethod
    def of(cls, population: Population) -> Self:
        members: defaultdict[tuple[Kind, str], list[int]] = defaultdict(list)
        cases = population.cases
        inside = population.weight > 0
        categorized = any(case.category for case in cases)
        several = len({case.suite for case in cases}) > 1
        for row, (case, counts) in enumerate(zip(cases, inside.tolist(), strict=True)):
            if not counts:
                origin = _OUTSIDE.get(case.origin, f"{case.origin} cases")
                members["outside_sample", origin].append(row)
                if case.category and case.origin not in _OUTSIDE:
                    members["outside_sample", f"{case.category} ({case.origin})"].append(row)
                continue
            if categorized:
                members["categories", case.category or UNCATEGORIZED].append(row)
            if case.site:
                members["sites", case.site].append(row)
            if several:
                members["suites", case.suite].append(row)
        tests: dict[tuple[int, ...], int] = {}
        names = [
            (kind, name, tests.setdefault(tuple(rows), len(tests)))
            for (kind, name), rows in members.items()
        ]
        rows = np.array([row for rows in tests for row in rows], np.intp)
        whole = tuple(np.flatnonzero(inside).tolist())
        return cls(
            names,
            rows,
            np.repeat(np.arange(len(tests)), [len(rows) for rows in tests]),
            np.where(inside, population.weight, 1)[rows],
            population.cluster[rows],
            np.array([rows != whole for rows in tests], bool),
        )

    def clusters(self, values: Floats) -> Clusters:
        return Clusters.of(
            values[self.row], self.weight, self.cluster, self.test, len(self.partial)
        )

    def count(self, among: Mask) -> list[int]:
        counts = np.bincount(self.test[among[self.row]], minlength=len(self.partial))
        return list(map(int, counts))


def broken_groups(grouping: Grouping, pairs: Sequence[Pair], margin: float) -> list[Mask]:
    """Mark for each candidate the tests that are clearly worse, by one Holm correction for all."""
    data = [grouping.clusters(pair.difference) for pair in pairs]
    # Leave out groups too small to be flagged even if every case broke. They would only make Holm's
    # correction stricter for the rest.
    family = [grouping.partial & (one.effective_count() > z_quantile() ** 2) for one in data]
    worse = holm(
        lambda alpha: np.concatenate([bounded(d, DIFFERENCE, alpha).high < 0 for d in data]),
        np.concatenate(family),
    )
    return [
        flags & ~(bounded(one, DIFFERENCE).low > -margin)
        for one, flags in zip(data, np.split(worse, len(pairs)), strict=True)
    ]


def groups_in_doubt(population: Population, pair: Pair, margin: float) -> tuple[str, ...]:
    """Name the categories, sites and suites that have clearly broken in the worst case.

    A small one can be lost whole without taking the overall difference past the margin.
    """
    if not any((worst < np.nan_to_num(pair.difference)).any() for worst in pair.worst_differences):
        return ()
    grouping = Grouping.of(population)
    names = {test: name for kind, name, test in grouping.names if kind != "outside_sample"}
    data = [grouping.clusters(worst) for worst in pair.worst_differences]
    family = grouping.partial & np.isin(np.arange(len(grouping.partial)), list(names))
    broken = holm(
        lambda alpha: np.fmin(*(bounded(one, DIFFERENCE, alpha).high for one in data)) < -margin,
        family & (data[0].effective_count() > z_quantile() ** 2),
    )
    return tuple(name for test, name in names.items() if broken[test])


def group_results(
    grouping: Grouping, pair: Pair, margin: float, broken: Mask, overall: str, caught: float
) -> dict[Kind, tuple[Group, ...]]:
    """Return the groups of each kind, the worst first.

    `caught` is the share of errors that the judges catch. It is 0 if they are not trusted.
    """
    difference = pair.difference
    paired = ~np.isnan(difference)
    data, *worst = map(grouping.clusters, (difference, *pair.worst_differences))
    rates = np.nan_to_num(grouping.clusters(pair.baseline_by_checks).mean())
    margins = np.array([margin_to_meet(margin, rate, caught) for rate in rates.tolist()])

    def holds(alpha: float) -> Mask:
        lows = [bounded(one, DIFFERENCE, alpha).low for one in (data, *worst)]
        return np.asarray(np.min(lows, axis=0) > -margins)

    settled = grouping.clusters(pair.settled).mean() >= SETTLED_SHARE
    safe = holm(holds, grouping.partial & settled & (caught > 0), SAFE_ALPHA)
    verdicts = np.select(
        [~grouping.partial, broken, safe], [overall, "worse", "safe"], "inconclusive"
    )
    before, after = (
        bounded(grouping.clusters(passing)).estimates()
        for passing in (pair.baseline_passing, pair.candidate_passing)
    )
    delta = bounded(data, DIFFERENCE).estimates()
    cases, regressed, improved = map(grouping.count, (paired, difference < 0, difference > 0))
    found: defaultdict[Kind, list[Group]] = defaultdict(list)
    for kind, name, test in grouping.names:
        found[kind].append(
            Group(
                name=name,
                cases=cases[test],
                baseline=before[test],
                candidate=after[test],
                delta=delta[test],
                verdict=verdicts[test].item(),
                regressed=regressed[test],
                improved=improved[test],
            )
        )
    return {kind: tuple(sorted(groups, key=_worst_first)) for kind, groups in found.items()}


def _worst_first(group: Group) -> tuple[bool, float, int, str]:
    change = group.delta.value if group.delta else 2
    return group.verdict != "worse", change, -group.cases, group.name
