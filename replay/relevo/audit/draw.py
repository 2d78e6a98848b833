"""Draws the answers that a person labels.

Cases come in a random order that owes nothing to the judge's grades, and each brings the answer of
every model. So the labels are a fair sample of the judge's errors, also of those in a difference.
"""

import hashlib
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC, datetime

from msgspec import Struct
from msgspec.structs import replace

from relevo.cases import reload_case, task_of
from relevo.cases.labels import Asked, Label, Labelled, LabelledAnswer, save_labels
from relevo.cases.model import Case
from relevo.grading.label_scores import PairKey, labels_of
from relevo.grading.questions import (
    Question,
    deciding_grade,
    pairwise_question,
    questions_of,
)
from relevo.grading.trust import PAIRWISE
from relevo.project import Project
from relevo.runs.model import Run, Trial
from relevo_graders import Answer
from relevo_proxy.errors import UserError


class Blind(Struct, frozen=True):
    """An answer to be shown without its authors, who are several if they said the same."""

    answer: Answer
    models: tuple[str, ...]


class Drawn(Struct, frozen=True):
    case: Case
    questions: tuple[Question, ...]
    answers: tuple[Blind, ...]
    """In random order."""
    graded: tuple[Blind, ...]
    """Those that get labels: all, or in a comparison the candidate's."""

    @property
    def is_comparison(self) -> bool:
        """Its one question is about both answers, and its reference must not be shown."""
        return self.graded != self.answers

    @property
    def task(self) -> Asked:
        whole = task_of(self.case)
        return Asked(whole.question, whole.transcript)


def draw(
    project: Project, run: Run, cases: Mapping[str, Case], checks: Sequence[str] = ()
) -> Iterator[Drawn]:
    """The run's cases that still lack labels. The order is the same each time for one run.

    A case that changed since the run is left out: the answers were to other text, which may have
    held a personal value that has been replaced since.
    """
    trials: dict[str, dict[int, Trial]] = defaultdict(dict)
    for trial in sorted(run.trials, key=lambda trial: trial.repeat):
        if trial.answer is not None:
            trials[trial.case].setdefault(trial.side, trial)
    require_judged(run, checks)
    labels = labels_of(project, {case.suite for case in run.cases})
    current = [c for c in run.cases if c.id in cases and cases[c.id].digest == c.digest]
    if not current:
        raise UserError(
            f"Every case has changed since run {run.id}. Make a new run to label more answers. "
            "To try a changed rubric on the labels that you have: replay audit --rescore"
        )

    for case in sorted((cases[c.id] for c in current), key=lambda c: _lot(run.id, c.id)):
        answered = {run.sides[side].label: trial for side, trial in trials[case.id].items()}
        whole = _for_rubrics(run, case, answered) or _for_pairwise(run, case, answered)
        if whole:
            asked = (q for q in whole.questions if not checks or q.name in checks)
            if questions := tuple(q for q in asked if not _is_labelled(labels, whole, q)):
                yield replace(whole, questions=questions)


def record(project: Project, run: Run, drawn: Drawn, choices: Sequence[Mapping[str, str]]) -> None:
    """Keep a case's labels. For each graded answer, `choices` has a key for each question.

    A case is kept whole or not at all, so that no model's answer is labelled without the others.
    """
    passes = {q.name: {choice.key: choice.passes for choice in q.choices} for q in drawn.questions}
    if len(choices) != len(drawn.graded) or not all(
        chosen.get(name) in keys for chosen in choices for name, keys in passes.items()
    ):
        raise UserError("Answer every question about every answer of this case.")
    # It may have been accepted, dropped or cleared of a missed value while the person read it.
    case = reload_case(project, drawn.case.id)
    if case.digest != drawn.case.digest:
        raise UserError(
            f"{case.path} changed just now, so these labels were not kept. Start again."
        )
    answers = tuple(
        LabelledAnswer(
            model=model,
            passed={name: keys[chosen[name]] for name, keys in passes.items()},
            answer=blind.answer,
        )
        for blind, chosen in zip(drawn.graded, choices, strict=True)
        for model in blind.models
    )
    labelled = Labelled(
        case=drawn.case.path.stem,
        run=run.id,
        at=datetime.now(UTC).isoformat(timespec="seconds"),
        answers=answers,
        references={q.name: q.references for q in drawn.questions if q.references},
        task=drawn.task,
    )

    save_labels(case.path.parent.parent, labelled, accepted=case.accepted)


def require_judged(run: Run, checks: Sequence[str]) -> None:
    judged = {
        grade.name
        for trial in run.trials
        for grade in trial.grades
        if grade.rubric and grade.role != "agreement"
    }
    if any(trial.preference for trial in run.trials):
        judged.add(PAIRWISE)
    if not judged:
        raise UserError(
            f"No check in run {run.id} is decided by a judge, so there is nothing to audit. "
            "Add one, such as `- judge: tone`, and run with --judge MODEL."
        )
    for name in set(checks) - judged:
        raise UserError(f"No judge grades {name!r}. Use one of: {', '.join(sorted(judged))}.")


def _for_rubrics(run: Run, case: Case, answered: Mapping[str, Trial]) -> Drawn | None:
    questions = tuple(
        question
        for name, question in questions_of(case).items()
        if any(deciding_grade(trial.grades, name) for trial in answered.values())
    )
    answers = _blind(run, case, answered)
    return Drawn(case, questions, answers, answers) if questions else None


def _for_pairwise(run: Run, case: Case, answered: Mapping[str, Trial]) -> Drawn | None:
    """The baseline and one candidate. With more, the one in every pair would stand out."""
    first = run.sides[0].label
    baseline = answered.get(first)
    if baseline is None or baseline.answer is None:
        return None
    compared = [
        model
        for model, trial in answered.items()
        if trial.preference and trial.repeat == baseline.repeat and trial.answer != baseline.answer
    ]
    if not compared:
        return None
    model = min(compared, key=lambda model: _lot(run.id, case.id, PAIRWISE, model))
    answers = _blind(run, case, {first: baseline, model: answered[model]})
    question = pairwise_question(baseline.answer, baseline_first=first in answers[0].models)
    return Drawn(case, (question,), answers, tuple(a for a in answers if model in a.models))


def _is_labelled(labels: Mapping[PairKey, Label], drawn: Drawn, question: Question) -> bool:
    return all(
        (label := labels.get((question.name, drawn.case.id, model)))
        and (label.answer, label.references) == (blind.answer, question.references)
        for blind in drawn.graded
        for model in blind.models
    )


def _blind(run: Run, case: Case, answered: Mapping[str, Trial]) -> tuple[Blind, ...]:
    distinct: list[tuple[Answer, list[str]]] = []
    for model in sorted(answered, key=lambda model: _lot(run.id, case.id, model)):
        answer = answered[model].answer or Answer()
        if same := next((models for other, models in distinct if other == answer), None):
            same.append(model)
        else:
            distinct.append((answer, [model]))
    return tuple(Blind(answer, tuple(models)) for answer, models in distinct)


def _lot(*names: str) -> bytes:
    return hashlib.sha256("\0".join(names).encode()).digest()
