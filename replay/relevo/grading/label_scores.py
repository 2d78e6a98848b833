"""Compares a person's labels with a judge's grades of the same answers."""

import hashlib
from collections.abc import Iterable

import msgspec
from msgspec.structs import replace

from relevo.cases import Label, read_labels
from relevo.cases.model import Suite
from relevo.grading.questions import Question, deciding_grade, questions_of
from relevo.grading.trust import PAIRWISE
from relevo.project import Project
from relevo.runs.model import AuditPair, Run
from relevo_graders import Answer, Grade, Judge, Judgement, Services, Task, grade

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

    async def score(key: PairKey, label: Label, question: Question | None) -> AuditPair:
        task = Task(question=label.task.question, transcript=label.task.transcript)
        if question is None:
            baseline = Answer("".join(label.references))
            return _compared(key, label, *await judge.compare(task, baseline, label.answer))
        grades = await grade(question.checks, task, label.answer, Services(judge=judge))
        return _graded(key, label, deciding_grade(grades, label.check))

    scoring = []
    for label in read_labels(suite.path):
        case = cases.get(f"{suite.name}/{label.case}")
        question = questions_of(case).get(label.check) if case else None
        unchanged = question.references == label.references if question else label.check == PAIRWISE
        if case and unchanged:
            scoring.append(score((label.check, case.id, label.model), label, question))
    import asyncio  # It is slow to import, and `with_labels` serves reports without it.

    return tuple(await asyncio.gather(*scoring))


def with_labels(project: Project, run: Run) -> Run:
    """Add to the run's audit each label on one of its answers, beside the judge's grade of it."""
    labels = labels_of(project, {case.suite for case in run.cases})
    pairs = {(pair.name, pair.case, pair.model): pair for pair in run.audit}
    baselines = {(t.case, t.repeat): t.answer_with_commentary for t in run.trials if t.side == 0}
    own: dict[PairKey, AuditPair] = {}
    for trial in run.trials if labels else ():
        key = PAIRWISE, trial.case, run.sides[trial.side].label
        label, baseline = labels.get(key), baselines.get((trial.case, trial.repeat))
        if (
            label
            and baseline
            and (label.answer, *label.references) == (trial.answer_with_commentary, baseline.whole)
        ):
            own.setdefault(key, _compared(key, label, trial.preference, trial.judgement))
        for name in {one.name for one in trial.grades}:
            key = name, trial.case, run.sides[trial.side].label
            label = labels.get(key)
            if label and label.answer == trial.answer and key not in own:
                own[key] = _graded(key, label, deciding_grade(trial.grades, name))
    return replace(run, audit=tuple((pairs | own).values()))


def distinct_labels(pairs: Iterable[AuditPair]) -> list[AuditPair]:
    """Keep one pair for each label that a person gave, however many models gave that answer."""
    return list({(p.name, p.case, p.answer_hash or p.model, p.judge): p for p in pairs}.values())


def _graded(key: PairKey, label: Label, judged: Grade | None) -> AuditPair:
    return _pair(key, label, judged.passed, judged.reason) if judged else _pair(key, label, None)


def _compared(
    key: PairKey, label: Label, preference: str | None, judgement: Judgement | None
) -> AuditPair:
    if preference in (None, "ungraded"):
        return _pair(key, label, None)
    view = "about as good as" if preference == "same" else f"materially {preference} than"
    reason = f"It is {view} the baseline's answer. {judgement.reason if judgement else ''}"
    return _pair(key, label, preference != "worse", reason.strip())


def _pair(key: PairKey, label: Label, judge: bool | None, reason: str = "") -> AuditPair:
    name, case, model = key
    return AuditPair(
        name=name,
        case=case,
        model=model,
        person=label.passed,
        judge=judge,
        judge_reason=reason,
        answer_hash=hashlib.sha256(msgspec.json.encode(label.answer)).hexdigest()[:16],
    )
