"""Whether each judge can be trusted, and what its known errors do to a difference."""

from collections.abc import Collection, Iterable, Sequence

import numpy as np

from relevo.compare.model import JudgeResult
from relevo.compare.pairs import Pair
from relevo.compare.scores import NAN, Population, Scores
from relevo.grading import PAIRWISE, Basis, Doubt, distinct_labels, doubt_about, share_caught
from relevo.runs.model import JudgeUse, Run
from relevo.stats import ALPHA, Floats, Tally, add, judge_bias, unshrink
from relevo.stats.estimate import Estimate

AUDIT_LABELS = 10
"""The fewest labels by a person that count as an audit of a judge."""
AUDIT_AGREEMENT = 0.8
CORRECTION_LABELS = 50
"""From this many labels, the result is corrected for the judge's errors."""
DIFFERING = frozenset(Basis) - {Basis.SAME}
_LABELLED_PAIRS = 20
_ALL_FAILED = 20
"""A judge that fails this many real answers and passes none is taken to fail everything. Its
failing the planted answers then proves nothing."""


class Audits:
    """What the controls and a person's labels show of each of a run's judges."""

    def __init__(self, run: Run) -> None:
        self.results: list[JudgeResult] = []
        self.correctable: dict[str, Tally] = {}
        """The counts of a person's labels, for each judge that has enough to correct its errors."""
        self.caught: dict[str, float] = {}
        """The share of subtle errors that each judge caught."""
        labels = distinct_labels(run.audit)
        proven = {use.model for use in run.judges if use.name == PAIRWISE and not doubt_about(use)}
        for name in dict.fromkeys(use.name for use in run.judges):
            uses = [use for use in run.judges if use.name == name]
            doubt = next(filter(None, (_doubt(use, proven) for use in uses)), None)
            grades = [g.passed for trial in run.trials for g in trial.grades if g.name == name]
            if grades.count(False) >= _ALL_FAILED and True not in grades:
                doubt = Doubt.FAILS_EVERYTHING
            tally = Tally.of((pair.person, pair.judge) for pair in labels if pair.name == name)
            self.results.append(_result(name, uses, tally, doubt))
            self.caught[name] = min(map(share_caught, uses))
            if tally.labels >= CORRECTION_LABELS:
                self.correctable[name] = tally

    def deciding(self, pair: Pair, population: Population) -> set[str]:
        """Name the judges whose grades could affect the difference between the two models."""
        trials = pair.trials_on(DIFFERING, population)
        names = {
            grade.name
            for trial in trials
            for grade in trial.grades
            if grade.rubric and grade.role != "agreement" and grade.passed is not None
        }
        if any(trial.preference not in (None, "ungraded") for trial in trials):
            names.add(PAIRWISE)
        return names

    def unproven(self, deciding: Collection[str]) -> dict[str, Doubt]:
        """Say why each of these judges is not trusted, leaving out those that are."""
        doubts = {each.name: each.doubt for each in self.results}
        # A judge that the run has no record of was never tested.
        found = {name: doubts.get(name, Doubt.TOO_FEW_CONTROLS) for name in sorted(deciding)}
        return {name: doubt for name, doubt in found.items() if doubt}

    def share_caught(self, deciding: Collection[str]) -> float:
        """Return the lowest share of errors that any of these judges caught.

        A judge whose errors are already corrected from labels is left out. If any is not trusted,
        the result is 1, since that rules out `safe` at every margin.
        """
        if self.unproven(deciding):
            return 1.0
        corrected = self.correctable.keys() - {PAIRWISE}
        return min((self.caught[name] for name in set(deciding) - corrected), default=1.0)


def _doubt(use: JudgeUse, proven_models: Collection[str]) -> Doubt | None:
    # If a rubric has no known bad answer, its controls are guesses that a good judge may pass. So
    # the judge is trusted anyway if the same model is trusted as the pairwise judge.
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


class Correction:
    """Estimates one candidate's differences, corrected by what the labels say of the judges."""

    def __init__(
        self, run: Run, audits: Audits, population: Population, pair: Pair, side: int
    ) -> None:
        self._population = population
        self._biases: list[tuple[float, Estimate]] = []
        """For each judge whose grades of these two models were labelled: the share of the cases
        that it grades, and its bias."""
        self._shrinkage: list[Estimate] = []
        """For each judge that was labelled on other answers: the share of a true difference that
        its grades show."""
        for name, tally in audits.correctable.items():
            graded = [any(g.name == name for g in trial.grades) for trial in pair.candidate.trials]
            share = population.mean(np.where(pair.paired, pair.candidate.by_case(graded), NAN))
            if not share:
                continue
            before = _errors(run, name, run.sides[0].label, pair.baseline)
            after = _errors(run, name, run.sides[side].label, pair.candidate)
            errors = np.where(pair.paired, after - before, NAN)
            if population.count(~np.isnan(errors)) >= _LABELLED_PAIRS:
                self._biases.append((share, judge_bias(population.clusters(errors))))
            elif youden := tally.youden():
                self._shrinkage.append(youden)
        self.applies = bool(self._biases or self._shrinkage)

    def difference(self, values: Floats, alpha: float = ALPHA) -> Estimate | None:
        found = self._population.difference(values, alpha)
        if found is None or not self.applies:
            return found
        for youden in self._shrinkage:
            found = unshrink(found, youden)
        return add([(1, found), *self._biases])

    def worst(self, columns: Iterable[Floats], alpha: float = ALPHA) -> Estimate | None:
        """Estimate each column's difference, and return the one whose interval reaches lowest."""
        found = filter(None, (self.difference(column, alpha) for column in columns))
        return min(found, key=lambda one: one.low or 0, default=None)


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
