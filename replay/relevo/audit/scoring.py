"""Sets a person's labels beside a judge's grades of the same answers."""

import asyncio
from collections.abc import Iterable

from msgspec.structs import replace

from relevo.audit.labels import Label, read_labels
from relevo.audit.questions import Question, deciding_grade, questions_of
from relevo.cases.model import Suite
from relevo.project import Project
from relevo.runs.model import AuditPair, Run
from relevo_graders import Grade, Judge, Services, grade

PairKey = tuple[str, str, str]
"""A check's name, a case's id and a model."""


def labels_of(project: Project, suites: Iterable[str]) -> dict[PairKey, Label]:
    return {
        (label.check, f"{suite}/{label.case}", label.model): label
        for suite in suites
        for label in read_labels(project.evals / suite)
    }


async def score_labels(suite: Suite, judge: Judge) -> tuple[AuditPair, ...]:
    """Ask `judge` about every labelled answer, under today's rubrics.

    A label is passed over once its case or check is gone, or the check's reference has changed.
    """
    cases = {case.id: case for case in suite.cases}

    async def score(key: PairKey, label: Label, question: Question) -> AuditPair:
        grades = await grade(question.checks, label.task, label.answer, Services(judge=judge))
        return _pair(key, label, deciding_grade(grades, label.check))

    scoring = []
    for label in read_labels(suite.path):
        case = cases.get(f"{suite.name}/{label.case}")
        question = questions_of(case).get(label.check) if case else None
        if case and question and question.references == label.references:
            scoring.append(score((label.check, case.id, label.model), label, question))
    return tuple(await asyncio.gather(*scoring))


def with_labels(project: Project, run: Run) -> Run:
    """Add the labels given to this run's own answers, whose grades it already has."""
    labels = labels_of(project, {case.suite for case in run.cases})
    pairs = {(pair.name, pair.case, pair.model): pair for pair in run.audit}
    own = {}
    for trial in run.trials if labels else ():
        for name in {one.name for one in trial.grades}:
            key = name, trial.case, run.sides[trial.side].label
            label = labels.get(key)
            if label and label.answer == trial.answer and key not in own:
                own[key] = _pair(key, label, deciding_grade(trial.grades, name))
    return replace(run, audit=tuple((pairs | own).values()))


def _pair(key: PairKey, label: Label, judged: Grade | None) -> AuditPair:
    name, case, model = key
    return AuditPair(
        name=name,
        case=case,
        model=model,
        person=label.passed,
        judge=judged.passed if judged else None,
        judge_reason=judged.reason if judged else "",
    )
