"""A run as columns with one row for each case. Repeats are averaged here, before anything else."""

import math
from collections.abc import Hashable, Iterable, Sequence
from typing import Self, TypeVar

import numpy as np
from msgspec import Struct
from numpy.typing import ArrayLike

from relevo.runs.model import Run, RunCase, Trial
from relevo.stats.clusters import Clusters, Floats, Ints, Mask

Name = TypeVar("Name", bound=Hashable)
NAN = math.nan


def passed(trial: Trial) -> bool | None:
    """Whether an answer met every form and content check. None if that is not known.

    Where nothing checks the content, losing to the baseline before a pairwise judge is a failure.
    """
    checks = [grade for grade in trial.grades if grade.role != "agreement"]
    results = [grade.passed for grade in checks]
    if trial.preference and all(grade.role == "form" for grade in checks):
        results.append(None if trial.preference == "ungraded" else trial.preference != "worse")
    if False in results:
        return False
    return True if results and None not in results else None


def numbered(names: Iterable[Name]) -> tuple[Ints, list[Name]]:
    """A number for each name, and the distinct names in order of appearance."""
    seen: dict[Name, int] = {}
    return np.array([seen.setdefault(name, len(seen)) for name in names], np.intp), list(seen)


class Population(Struct, frozen=True):
    """The cases that an estimate is about."""

    cases: Sequence[RunCase]
    weight: Floats
    """Zero for the cases outside it."""
    cluster: Ints
    sampled: bool

    @classmethod
    def of(cls, cases: Sequence[RunCase]) -> Self:
        """The random sample, weighted back to traffic. Without one, all cases alike."""
        drawn = np.array([case.weight if case.origin == "sample" else 0 for case in cases], float)
        cluster, _ = numbered(case.conversation for case in cases)
        return cls(cases, drawn if drawn.any() else np.ones(len(cases)), cluster, bool(drawn.any()))

    def only(self, suite: str) -> "Population":
        """The same for one suite, which may have no sample although the run has."""
        inside = np.array([case.suite == suite for case in self.cases], float)
        own = inside * self.weight
        sampled = self.sampled and bool(own.any())
        return Population(self.cases, own if sampled else inside, self.cluster, sampled)

    def clusters(self, values: ArrayLike) -> Clusters:
        return Clusters.of(values, self.weight, self.cluster)

    def mean(self, values: ArrayLike) -> float | None:
        column = np.asarray(values, float)
        known = ~np.isnan(column)
        total = self.weight[known].sum()
        return float(f"{(self.weight * column)[known].sum() / total:.12g}") if total else None

    def count(self, among: Mask) -> int:
        return int((among & (self.weight > 0)).sum())


class Scores(Struct, frozen=True, kw_only=True):
    """One side. Each column is a mean over a case's answers, and NaN where none tells."""

    trials: list[Trial]
    """Those that were answered."""
    row: Ints
    """The case of each."""
    answers: Ints
    skipped: Mask
    missing: Floats
    """The share of a case's trials that were due but have no answer."""
    passing: Floats
    ungraded: Floats
    content: Floats
    """Graded by an expectation or a judge, which also settles any disagreement."""
    agreeing: Floats
    exact: Floats
    """Agreement on a label, tool call or JSON field."""
    sure: Floats
    """Known to have failed no check."""
    sure_alike: Floats
    """And to have agreed with the recording."""
    sure_exact: Floats
    """Or to have agreed with it at least in every exact check."""
    won: Floats
    """A pairwise judge preferred it. NaN where no such judge decides."""
    cost: Floats
    cold_cost: Floats
    production_cost: Floats
    latency: Floats

    @property
    def fair_cost(self) -> Floats:
        """At production's cache rate, else with no cache: never cheaper for being repeated."""
        cold = np.where(np.isnan(self.cold_cost), self.cost, self.cold_cost)
        return np.where(np.isnan(self.production_cost), cold, self.production_cost)

    def by_case(self, values: ArrayLike) -> Floats:
        """Average a value of each trial."""
        return average(self.row, values, len(self.answers))

    def trial_weights(self, population: Population) -> Floats:
        return population.weight[self.row] / self.answers[self.row]


def score_sides(run: Run) -> list[Scores]:
    rows = {case.id: row for row, case in enumerate(run.cases)}
    trials: list[list[Trial]] = [[] for _ in run.sides]
    for trial in run.trials:
        trials[trial.side].append(trial)
    return [_score(own, rows) for own in trials]


class Pair(Struct, frozen=True):
    """A candidate beside the baseline."""

    baseline: Scores
    candidate: Scores
    baseline_passing: Floats
    """Less the answers that lost to this candidate before a pairwise judge."""

    @classmethod
    def of(cls, baseline: Scores, candidate: Scores) -> Self:
        unchecked = np.isnan(baseline.passing) & (baseline.ungraded == 0)
        judged = np.where(unchecked, 1, baseline.passing) * (1 - candidate.won)
        return cls(baseline, candidate, np.where(np.isnan(judged), baseline.passing, judged))

    @property
    def difference(self) -> Floats:
        return self.candidate.passing - self.baseline_passing

    @property
    def answered(self) -> Mask:
        return (self.baseline.answers > 0) & (self.candidate.answers > 0)

    @property
    def tested(self) -> Floats:
        """How far each case that both answered shows whether the content is right."""
        baseline, candidate = self.baseline, self.candidate
        # When neither matches the recording, the match says nothing of how the two compare.
        exact = np.fmax(baseline.exact, candidate.exact) > 0
        return np.where(self.answered, np.fmax(candidate.content, exact), NAN)

    @property
    def unsettled(self) -> Mask:
        baseline, candidate = self.baseline, self.candidate
        strays = candidate.agreeing < np.nan_to_num(baseline.agreeing, nan=1)
        strays |= candidate.exact < np.nan_to_num(baseline.exact, nan=1)
        return self.answered & (candidate.content < 1) & strays

    @property
    def ungraded(self) -> Mask:
        baseline, candidate = self.baseline, self.candidate
        gaps = (baseline.ungraded > 0) | (candidate.ungraded > 0)
        gaps |= (baseline.missing > 0) | (candidate.missing > 0)
        return gaps & ~(baseline.skipped | candidate.skipped)

    @property
    def worst_differences(self) -> tuple[Floats, Floats]:
        """The difference if all that is ungraded, missing or unsettled went against the candidate.

        Disagreement with the recording counts on both sides, so only the excess tells. It is taken
        once over all checks and once over the exact ones, which the noise of prose would drown.
        """
        baseline, candidate = self.baseline, self.candidate
        settled = candidate.content
        graded = ~np.isnan(self.difference) | (self.answered & ~np.isnan(candidate.agreeing))

        def worst(their_alike: Floats, our_alike: Floats) -> Floats:
            ours = settled * candidate.sure + (1 - settled) * our_alike
            ours = np.nan_to_num(ours) * (1 - candidate.missing)
            theirs = np.where(settled > 0, baseline.sure, their_alike) + baseline.ungraded
            theirs = theirs * (1 - np.nan_to_num(candidate.won))
            theirs = np.nan_to_num(theirs) * (1 - baseline.missing) + baseline.missing
            return np.where(graded | self.ungraded, ours - theirs, NAN)

        return (
            worst(baseline.sure_alike, candidate.sure_alike),
            worst(baseline.sure_exact, candidate.sure_exact),
        )


def _score(trials: list[Trial], rows: dict[str, int]) -> Scores:
    size = len(rows)
    answered = [trial for trial in trials if trial.status == "answered"]
    row = np.array([rows[trial.case] for trial in answered], np.intp)
    answers = np.bincount(row, minlength=size)
    skips, gaps = (
        np.bincount([rows[t.case] for t in trials if t.status == status], minlength=size)
        for status in ("skipped", "missing")
    )
    skipped = (skips > 0) & (answers + gaps == 0)
    facts = np.array([_facts(trial) for trial in answered], float).reshape(-1, len(_COLUMNS))
    return Scores(
        trials=answered,
        row=row,
        answers=answers,
        skipped=skipped,
        missing=np.where(skipped, 0, 1 - answers / np.maximum(answers + gaps, 1)),
        **{name: average(row, facts[:, i], size) for i, name in enumerate(_COLUMNS)},
    )


_COLUMNS = (
    *("passing", "ungraded", "content", "agreeing", "exact", "sure", "sure_alike", "sure_exact"),
    *("won", "cost", "cold_cost", "production_cost", "latency"),
)


def _facts(trial: Trial) -> tuple[float | None, ...]:
    checked = content = False
    agreeing: bool | None = None
    exact: bool | None = None
    for grade in trial.grades:
        if grade.role != "agreement":
            checked = True
            content |= grade.role == "content"
        elif grade.passed is not None:
            agreeing = grade.passed and agreeing is not False
            if grade.exact:
                exact = grade.passed and exact is not False
    result = passed(trial)
    pairwise = trial.preference is not None and not content
    sure = bool(result) or not (checked or pairwise)
    return (
        result,
        (checked or pairwise) and result is None,
        content or pairwise,
        agreeing,
        exact,
        sure,
        sure and agreeing is not False,
        sure and exact is not False,
        (trial.preference == "better" and sure) if pairwise else None,
        trial.cost_usd,
        trial.cold_cost_usd,
        trial.production_cost_usd,
        trial.latency_s,
    )


def average(row: Ints, values: ArrayLike | Sequence[float | None], size: int) -> Floats:
    """The mean of the known values in each of `size` rows."""
    column = np.asarray(values, float)
    known = ~np.isnan(column)
    counts = np.bincount(row[known], minlength=size)
    return np.bincount(row[known], column[known], size) / np.where(counts > 0, counts, NAN)
