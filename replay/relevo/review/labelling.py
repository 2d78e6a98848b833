"""Serves the page's labelling view, which hides models' names and the judge's grades."""

from collections.abc import Sequence
from typing import Any

from msgspec import Struct

from relevo.audit.draw import CaseToLabel, Outdated, draw, is_current, judged_cases, record
from relevo.grading import with_labels
from relevo.project import Project
from relevo.review.case_editor import CaseEditor, CaseId
from relevo.runs import load_run
from relevo.runs.model import Run
from relevo.web import shown_answer

_ROW_CHARACTERS = 200
_NOT_TO_LABEL = "That case has changed or is gone, so its answers can no longer be labelled."


class LabellingOptions(Struct, frozen=True, kw_only=True):
    run: str | None = None
    checks: tuple[str, ...] = ()
    answers: int = 10
    """How many answers the person is asked to label before the judge's agreement is shown."""


class Skipped(Struct, frozen=True):
    cases: list[str] = []


class Labels(Struct, frozen=True):
    case: str
    version: str
    """The version of the case's labels when the page showed it."""
    questions: list[str]
    choices: list[dict[str, str]]


class Labelling:
    def __init__(self, project: Project, editor: CaseEditor, options: LabellingOptions) -> None:
        self._project = project
        self._editor = editor
        self._options = options
        self._loaded: Run | None = None

    def next(self, skipped: Skipped) -> dict[str, Any] | None:
        """Draw the next case that lacks labels."""
        for one in draw(self._project, self._run(), self._editor.cases, self._options.checks):
            if one.case.id not in skipped.cases and is_current(self._project, one):
                return _describe_for_page(one)
        return None

    def labelled(self) -> list[dict[str, Any]]:
        """List the run's cases that have labels, including those given before this page opened."""
        cases, checks = self._editor.cases, self._options.checks
        return [
            {"case": one.case.id, "question": one.task.question[:_ROW_CHARACTERS]}
            for one in judged_cases(self._project, self._run(), cases, checks)
            if any(one.saved)
        ]

    def reopen(self, wanted: CaseId) -> dict[str, Any]:
        return _describe_for_page(self._find(wanted.id))

    def label(self, labels: Labels) -> dict[str, str]:
        """Save a case's labels. Return their new version, or else the reason for a refusal."""
        try:
            one = self._find(labels.case).with_questions(labels.questions)
            kept = record(self._project, self._run(), one, labels.choices, labels.version)
        except Outdated as error:
            return {"refusal": str(error)}
        return {"version": kept.version}

    def findings(self) -> Sequence[dict[str, Any]]:
        # This imports NumPy, which the page does not need in order to open.
        from relevo.audit.findings import findings

        return [
            {
                "check": finding.check,
                "figures": finding.figures(),
                "disagreements": [
                    {"about": one, "answer": shown_answer(one.answer)}
                    for one in finding.disagreements
                ],
            }
            for finding in findings(self._project, with_labels(self._project, self._run()).audit)
        ]

    def _find(self, case_id: str) -> CaseToLabel:
        cases = {each: case for each, case in self._editor.cases.items() if each == case_id}
        for one in judged_cases(self._project, self._run(), cases, self._options.checks):
            if is_current(self._project, one):
                return one
        raise Outdated(_NOT_TO_LABEL)

    def _run(self) -> Run:
        # The run is loaded once, so that a newer run does not replace the answers being labelled.
        self._loaded = self._loaded or load_run(self._project, self._options.run)
        return self._loaded


def _describe_for_page(one: CaseToLabel) -> dict[str, Any]:
    task = one.task
    return {
        "case": one.case.id,
        "version": one.version,
        "comparison": one.is_comparison,
        "question": task.question,
        "transcript": task.transcript,
        "answers": [shown_answer(each.answer) for each in one.answers],
        "questions": [
            {
                "name": question.name,
                "text": question.text,
                "references": () if one.is_comparison else question.references,
                "choices": [{"key": each.key, "text": each.text} for each in question.choices],
            }
            for question in one.questions
        ],
        "saved": [_saved_keys(one, verdicts) for verdicts in one.saved],
    }


def _saved_keys(one: CaseToLabel, verdicts: dict[str, bool]) -> dict[str, str | None]:
    """Map each question to the key that gives its saved label, or to None if several keys do."""
    saved = {}
    for question in one.questions:
        if question.name in verdicts:
            keys = [each.key for each in question.choices if each.passes == verdicts[question.name]]
            saved[question.name] = keys[0] if len(keys) == 1 else None
    return saved
