"""Whether each judge can be trusted, and what its known errors do to a difference."""

from collections import Counter, defaultdict
from itertools import compress
from typing import Self

import numpy as np
from msgspec import Struct

from relevo.compare.model import JudgeResult
from relevo.compare.scores import NAN, Pair, Population, Scores
from relevo.runs.model import JudgeUse, Run
from relevo.stats.agreement import Tally, judge_bias, unshrink
from relevo.stats.clusters import Floats
from relevo.stats.estimate import Estimate
from relevo.stats.intervals import add

PAIRWISE = "pairwise"
AUDIT_LABELS = 10
"""Fewer labels are not an audit."""
AUDIT_AGREEMENT = 0.8
CORRECTION_LABELS = 50
"""From here on, the judge's error is carried into the result."""
_LABELLED_PAIRS = 20
_ALL_FAILED = 20
"""A judge that fails this many real answers and passes none catches controls by no merit."""


class Audits(Struct, frozen=True):
    results: tuple[JudgeResult, ...]
    correctable: dict[str, Tally]

    @classmethod
    def of(cls, run: Run) -> Self:
        uses: defaultdict[str, list[JudgeUse]] = defaultdict(list)
        for use in run.judges:
            uses[use.name].append(use)
        tallies = {
            name: Tally.of((pair.person, pair.judge) for pair in run.audit if pair.name == name)
            for name in uses
        }
        grades = Counter(
            (grade.name, grade.passed)
            for trial in (run.trials if uses else ())
            for grade in trial.grades
        )
        harsh = {n for n in uses if grades[n, False] >= _ALL_FAILED and not grades[n, True]}
        return cls(
            tuple(_result(name, uses[name], tallies[name], name in harsh) for name in uses),
            {name: tally for name, tally in tallies.items() if tally.labels >= CORRECTION_LABELS},
        )

    def unproven(self, pair: Pair, population: Population) -> tuple[str, ...]:
        """The judges that decide a pass or failure in the estimate without having earned it."""
        candidate, inside = pair.candidate, population.weight > 0
        used = {
            grade.name
            for trial in compress(candidate.trials, inside[candidate.row].tolist())
            for grade in trial.grades
            if grade.rubric and grade.role != "agreement" and grade.passed is not None
        }
        if population.count(~np.isnan(candidate.won)):
            used.add(PAIRWISE)
        return tuple(sorted(used - {judge.name for judge in self.results if judge.trusted}))


def _result(name: str, uses: list[JudgeUse], tally: Tally, fails_all: bool) -> JudgeResult:
    agreement = tally.agreement()
    missed = any(use.controls_caught < use.controls_planted for use in uses)
    trusted = all(use.controls_planted for use in uses) and not missed and not fails_all
    if agreement and tally.labels >= AUDIT_LABELS:
        # A person's labels outrank the controls. But a judge that passes everything also agrees on
        # most answers, so if it has met bad ones, it must have failed some.
        discerning = trusted or tally.both_fail > 0 or not (tally.too_kind or missed)
        trusted = discerning and agreement.value >= AUDIT_AGREEMENT
    return JudgeResult(
        name=name,
        model=", ".join(dict.fromkeys(use.model for use in uses)),
        controls_planted=sum(use.controls_planted for use in uses),
        controls_caught=sum(use.controls_caught for use in uses),
        labels=tally.labels,
        agreement=agreement,
        kappa=tally.kappa(),
        trusted=trusted,
    )


class Correction(Struct, frozen=True):
    """What the labels say of the judges' effect on one candidate's difference."""

    biases: tuple[tuple[float, Estimate], ...]
    """For a judge labelled on these two models: the share of the cases it grades, and its bias."""
    shrinkage: tuple[Estimate, ...]
    """For one labelled on other answers: the share of a true difference that it shows."""

    @classmethod
    def of(cls, run: Run, audits: Audits, population: Population, pair: Pair, side: int) -> Self:
        biases, shrinkage = [], []
        paired = ~np.isnan(pair.difference)
        for name, tally in audits.correctable.items():
            graded = pair.candidate.by_case(
                [any(grade.name == name for grade in t.grades) for t in pair.candidate.trials]
            )
            share = population.mean(np.where(paired, graded, NAN))
            if not share:
                continue
            before = _errors(run, name, run.sides[0].label, pair.baseline)
            after = _errors(run, name, run.sides[side].label, pair.candidate)
            errors = np.where(paired, after - before, NAN)
            if population.count(~np.isnan(errors)) >= _LABELLED_PAIRS:
                biases.append((share, judge_bias(population.clusters(errors))))
            elif youden := tally.youden():
                shrinkage.append(youden)
        return cls(tuple(biases), tuple(shrinkage))

    def __bool__(self) -> bool:
        return bool(self.biases or self.shrinkage)

    def apply(self, difference: Estimate | None) -> Estimate | None:
        if difference is None or not self:
            return difference
        for youden in self.shrinkage:
            difference = unshrink(difference, youden)
        return add([(1, difference), *self.biases])


def _errors(run: Run, name: str, model: str, scores: Scores) -> Floats:
    """By case, the pass that the person would give less the judge's. NaN where unlabelled."""
    labels = {
        pair.case: pair.person - pair.judge
        for pair in run.audit
        if pair.name == name and pair.model == model and pair.judge is not None
    }
    # The judge's error changes nothing on an answer that fails another check.
    return scores.by_case(
        [
            labels[trial.case]
            * all(g.passed for g in trial.grades if g.name != name and g.role != "agreement")
            if trial.case in labels
            else NAN
            for trial in scores.trials
        ]
    )
