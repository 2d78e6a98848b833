"""Sets a person's labels beside a judge's grades of the same answers."""

import asyncio
from collections.abc import Iterable
from typing import TYPE_CHECKING

import msgspec

import relevo_graders
from relevo.audit.labels import Label, read_labels
from relevo.cases.model import Suite
from relevo.project import Project
from relevo.runs.model import AuditPair, Run
from relevo_graders import Check, Grade

if TYPE_CHECKING:
    from relevo_graders import Judge


async def score_labels(suite: Suite, judge: "Judge") -> tuple[AuditPair, ...]:
    """Ask `judge` about every labelled answer, under today's rubrics.

    Labels whose case or check is no longer in the suite are passed over.
    """
    labels = read_labels(suite.path)
    if not labels:
        return ()
    checks = {(case.id, check.name): check for case in suite.cases for check in case.checks}
    services = relevo_graders.Services(judge=judge)

    async def score(label: Label, check: Check) -> AuditPair:
        grades = await relevo_graders.grade([check], label.task, label.answer, services)
        return _pair(suite.name, label, grades[0])

    scoring = [
        score(label, check)
        for label in labels
        if (check := checks.get((f"{suite.name}/{label.case}", label.check)))
    ]
    return tuple(await asyncio.gather(*scoring))


def with_labels(project: Project, run: Run) -> Run:
    """Add the labels given to this run's own answers, whose grades it already has."""
    labels = {
        (label.check, f"{suite}/{label.case}", label.model): (suite, label)
        for suite in {case.suite for case in run.cases}
        for label in read_labels(project.evals / suite)
    }
    if not labels:
        return run
    found = []
    for trial in run.trials:
        for grade in trial.grades:
            entry = labels.get((grade.name, trial.case, run.sides[trial.side].label))
            if entry and grade.rubric and entry[1].answer == trial.answer:
                found.append(_pair(*entry, grade))
    return msgspec.structs.replace(run, audit=_newest([*run.audit, *found]))


def _pair(suite: str, label: Label, grade: Grade) -> AuditPair:
    return AuditPair(
        name=label.check,
        case=f"{suite}/{label.case}",
        model=label.model,
        person=label.passed,
        judge=grade.passed,
        judge_reason=grade.reason,
    )


def _newest(pairs: Iterable[AuditPair]) -> tuple[AuditPair, ...]:
    return tuple({(pair.name, pair.case, pair.model): pair for pair in pairs}.values())
