"""Whether each judge can be trusted, and what its known errors do to a difference."""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from itertools import compress
from typing import Self

import numpy as np
from msgspec import Struct

from relevo.compare.model import JudgeResult
from relevo.compare.pairs import Pair
from relevo.compare.scores import NAN, Population, Scores
from relevo.grading.evidence import Basis
from relevo.grading.label_scores import distinct_labels
from relevo.grading.trust import PAIRWISE, Doubt, doubt_about, share_caught
from relevo.runs.model import JudgeUse, Run
from relevo.stats.agreement import Tally, judge_bias, unshrink
from relevo.stats.clusters import Floats
from relevo.stats.estimate import Estimate
from relevo.stats.intervals import add

AUDIT_LABELS = 10
"""The fewest labels by a person that count as an audit of a judge."""
AUDIT_AGREEMENT = 0.8
CORRECTION_LABELS = 50
"""From this many labels, the result is corrected for the judge's errors."""
_LABELLED_PAIRS = 20
_ALL_FAILED = 20
"""A judge that fails everything also fails the planted answers, so that proves nothing. This
many real failures with no pass are taken as failing everything."""


class Audits(Struct, frozen=True):
    results: tuple[JudgeResult, ...]
    correctable: dict[str, Tally]
    """The labels of each judge that has enough of them to be corrected."""
    caught: dict[str, float]
    """The share of subtle errors that each judge caught."""

    @classmethod
    def of(cls, run: Run) -> Self:
        uses: defaultdict[str, list[JudgeUse]] = defaultdict(list)
        for use in run.judges:
            uses[use.name].append(use)
        labels = distinct_labels(run.audit)
        tallies = {
            name: Tally.of((pair.person, pair.judge) for pair in labels if pair.name == name)
            for name in uses
        }
        grades = Counter(
            (grade.name, grade.passed)
            for trial in (run.trials if uses else ())
            for grade in trial.grades
        )
        proven = {use.model for use in uses.get(PAIRWISE, ()) if doubt_about(use) is None}
        results = []
        for name, own in uses.items():
            doubt = next(filter(None, (_doubt(use, proven) for use in own)), None)
            if grades[name, False] >= _ALL_FAILED and not grades[name, True]:
                doubt = Doubt.FAILS_EVERYTHING
            results.append(_result(name, own, tallies[name], doubt))
        return cls(
            tuple(results),
            {name: tally for name, tally in tallies.items() if tally.labels >= CORRECTION_LABELS},
            {name: min(map(share_caught, own)) for name, own in uses.items()},
        )

    def deciding(self, pair: Pair, population: Population) -> set[str]:
        """Name the judges that could have made a difference between the two in the estimate."""
        counted = ~pair.on(Basis.SAME) & (population.weight[pair.row] > 0)
        trials = [trial for trial in compress(pair.trials, counted.tolist()) if trial]
        names = {
            grade.name
            for trial in trials
            for grade in trial.grades
            if grade.rubric and grade.role != "agreement" and grade.passed is not None
        }
        if any(trial.preference not in (None, "ungraded") for trial in trials):
            names.add(PAIRWISE)
        return names

    def unproven(self, deciding: Collection[str]) -> tuple[str, ...]:
        return tuple(sorted(set(deciding) - {each.name for each in self.results if each.trusted}))

    def share_caught(self, deciding: Collection[str]) -> float:
        """Return the lowest share of errors that any of these judges caught.

        A judge whose errors are already corrected from labels is left out.
        """
        corrected = self.correctable.keys() - {PAIRWISE}
        return min((self.caught[name] for name in set(deciding) - corrected), default=1.0)


def _doubt(use: JudgeUse, proven_models: Collection[str]) -> Doubt | None:
    # A rubric with no known bad answer may rightly pass the guessed controls. It is then trusted if
    # its judge model has proved itself elsewhere.
    return None if use.controls == "guessed" and use.model in proven_models else doubt_about(use)


def _result(name: str, uses: Sequence[JudgeUse], tally: Tally, doubt: Doubt | None) -> JudgeResult:
    agreement = tally.agreement()
    if agreement and tally.labels >= AUDIT_LABELS:
        # A person's labels count for more than the controls. But a judge that passes everything
        # also agrees on most answers, so if it was shown bad answers, it must have failed some.
        met_bad_ones = tally.too_kind or doubt is Doubt.MISSED_CONTROLS
        if agreement.value < AUDIT_AGREEMENT:
            doubt = Doubt.DISAGREES_WITH_LABELS
        elif doubt is not Doubt.CONTRADICTS_ITSELF and (tally.both_fail or not met_bad_ones):
            doubt = None
    return JudgeResult(
        name=name,
        model=", ".join(dict.fromkeys(use.model for use in uses)),
        controls_planted=sum(use.controls_planted for use in uses),
        controls_caught=sum(use.controls_caught for use in uses),
        labels=tally.labels,
        agreement=agreement,
        kappa=tally.kappa(),
        trusted=doubt is None,
        doubt=doubt,
        pairs=sum(use.pairs for use in uses),
        contradictions=sum(use.contradictions for use in uses),
    )


class Correction(Struct, frozen=True):
    """What the labels say of the judges' effect on one candidate's difference."""

    biases: tuple[tuple[float, Estimate], ...]
    """For each judge whose grades of these two models were labelled: the share of the cases that it
    grades, and its bias."""
    shrinkage: tuple[Estimate, ...]
    """For each judge that was labelled on other answers: the share of a true difference that its
    grades show."""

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
    """Return for each case the person's grade minus the judge's, or NaN with no label."""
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
