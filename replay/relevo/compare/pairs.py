"""Each candidate beside the baseline, as columns with one row for each case."""

from collections.abc import Sequence

import numpy as np
from msgspec import Struct

from relevo.compare.scores import Scores, average
from relevo.grading.evidence import Basis, Comparison, group_of, settle, settle_all
from relevo.runs.model import Run, Trial
from relevo.stats.clusters import Floats, Ints, Mask

_BASES = {basis: number for number, basis in enumerate(Basis)}


class Pair(Struct, frozen=True, kw_only=True):
    """One candidate's results paired with the baseline's, averaged over each case's repeats."""

    baseline: Scores
    candidate: Scores
    trials: list[Trial | None]
    """The candidate's trials, with None for a case that it was never asked."""
    row: Ints
    """The row of each trial's case."""
    basis: Ints
    baseline_passing: Floats
    """The baseline's pass rate on each case, or NaN unless both sides' results are known. An answer
    that the pairwise judge found worse counts as failed."""
    candidate_passing: Floats
    settled: Floats
    worst_differences: tuple[Floats, Floats]
    """See `Comparison.worst_cases`."""

    @property
    def difference(self) -> Floats:
        return self.candidate_passing - self.baseline_passing

    @property
    def answered(self) -> Mask:
        return (self.baseline.answers > 0) & (self.candidate.answers > 0)

    @property
    def baseline_by_checks(self) -> Floats:
        """Return the baseline's results by checks alone. An answer with no checks passes."""
        return np.where(
            np.isnan(self.difference), np.nan, np.nan_to_num(self.baseline.passing, nan=1)
        )

    def on(self, *bases: Basis) -> Mask:
        """Mark the trials whose comparison has one of these bases."""
        return np.isin(self.basis, [_BASES[basis] for basis in bases])

    def cases_on(self, *bases: Basis) -> Mask:
        """Mark the cases that have such a trial."""
        return np.bincount(self.row[self.on(*bases)], minlength=len(self.settled)) > 0


def pair_sides(run: Run, scores: Sequence[Scores]) -> list[Pair]:
    """Return one pair for each candidate, in the order of the run's sides."""
    trials = {(trial.case, trial.side, trial.repeat): trial for trial in run.trials}
    rows = {case.id: row for row, case in enumerate(run.cases)}
    groups = {case.id: group_of(case.suite, case.site) for case in run.cases}
    found: list[list[tuple[int, Trial | None, Comparison]]] = [[] for _ in run.sides]
    for slot, comparison in settle_all(trials, groups).items():
        found[slot[1]].append((rows[slot[0]], trials[slot], comparison))
    return [_pair(scores[0], scores[side], found[side]) for side in range(1, len(scores))]


def _pair(
    baseline: Scores, candidate: Scores, found: list[tuple[int, Trial | None, Comparison]]
) -> Pair:
    size = len(baseline.answers)
    never_asked = set(range(size)) - {row for row, _, _ in found}
    found = [*found, *((row, None, settle(None, None)) for row in sorted(never_asked))]
    row = np.array([row for row, _, _ in found], np.intp)
    facts = np.array([_facts(comparison) for _, _, comparison in found], float).reshape(-1, 5)
    before, after, settled, worst, worst_of_rest = (average(row, each, size) for each in facts.T)
    return Pair(
        baseline=baseline,
        candidate=candidate,
        trials=[trial for _, trial, _ in found],
        row=row,
        basis=np.array([_BASES[comparison.basis] for _, _, comparison in found], np.intp),
        baseline_passing=before,
        candidate_passing=after,
        settled=settled,
        worst_differences=(worst, worst_of_rest),
    )


def _facts(comparison: Comparison) -> tuple[float | None, ...]:
    known = comparison.difference is not None
    results = (comparison.baseline, comparison.candidate) if known else (None, None)
    return (*results, comparison.settled, *comparison.worst_cases)
