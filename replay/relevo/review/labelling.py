"""The page's side of an audit. No model's name or judge's grade is sent before the findings."""

from collections.abc import Mapping, Sequence
from typing import Any

from msgspec import Struct

from relevo.audit.draw import Drawn, draw, record
from relevo.audit.findings import findings
from relevo.cases.model import Case
from relevo.grading.label_scores import with_labels
from relevo.project import Project
from relevo.runs import load_run
from relevo.runs.model import Run
from relevo.web.answers import shown_answer
from relevo_proxy.errors import UserError


class Sitting(Struct, frozen=True, kw_only=True):
    """What to label."""

    run: str | None = None
    checks: tuple[str, ...] = ()
    answers: int = 10


class Labels(Struct, frozen=True):
    case: str
    choices: list[dict[str, str]]


class Labelling:
    def __init__(self, project: Project, cases: Mapping[str, Case], sitting: Sitting) -> None:
        self._project = project
        self._cases = cases
        self._sitting = sitting
        self._loaded: Run | None = None
        self._shown: dict[str, Drawn] = {}

    def next(self) -> dict[str, Any] | None:
        drawn = next(draw(self._project, self._run(), self._cases, self._sitting.checks), None)
        if drawn is None:
            return None
        self._shown[drawn.case.id] = drawn
        task = drawn.task
        return {
            "case": drawn.case.id,
            "comparison": drawn.is_comparison,
            "question": task.question,
            "transcript": task.transcript,
            "answers": [shown_answer(blind.answer) for blind in drawn.answers],
            "questions": [
                {
                    "name": question.name,
                    "text": question.text,
                    "references": () if drawn.is_comparison else question.references,
                    "choices": [{"key": one.key, "text": one.text} for one in question.choices],
                }
                for question in drawn.questions
            ],
        }

    def label(self, labels: Labels) -> None:
        """A case that was shown before can be labelled again, to mend a slip."""
        drawn = self._shown.get(labels.case)
        if drawn is None:
            raise UserError("That case was not drawn here. Reload the page.")
        record(self._project, self._run(), drawn, labels.choices)

    def findings(self) -> Sequence[dict[str, Any]]:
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

    def _run(self) -> Run:
        # Kept, so that a run which ends during the sitting cannot swap the answers under a label.
        self._loaded = self._loaded or load_run(self._project, self._sitting.run)
        return self._loaded
