"""The cases, as the data that `assets/report.js` draws."""

from collections import defaultdict
from typing import Any

from msgspec import Struct

from relevo import wording
from relevo.compare import outcomes, passed
from relevo.runs.model import Run, Trial
from relevo.web.answers import ShownAnswer, shown_answer, side_key
from relevo_graders import Grade


class _Trial(Struct, frozen=True, omit_defaults=True):
    answer: ShownAnswer | None
    passed: bool | None
    grades: list[int]
    """Indexes into the list of distinct grades. Most grades are the same few passes."""
    facts: str
    status: str = "answered"
    note: str = ""
    changes: tuple[str, ...] = ()
    preference: str | None = None


class _Case(Struct, frozen=True, omit_defaults=True):
    id: str
    question: str
    origin: str
    sides: list[list[_Trial]]
    category: str | None = None
    site: str | None = None
    signals: tuple[str, ...] = ()
    recorded: ShownAnswer | None = None


def cases_data(run: Run) -> dict[str, Any]:
    grades: dict[Grade, int] = {}
    trials: dict[str, list[list[_Trial]]] = defaultdict(lambda: [[] for _ in run.sides])
    for trial in sorted(run.trials, key=lambda trial: trial.repeat):
        indexes = [grades.setdefault(grade, len(grades)) for grade in trial.grades]
        trials[trial.case][trial.side].append(_shown(trial, indexes))
    places = {case.id: place for place, case in enumerate(run.cases)}
    return {
        "sides": [{"key": side_key(i), "name": side.label} for i, side in enumerate(run.sides)],
        "cases": [
            _Case(
                case.id,
                case.question,
                case.origin,
                trials[case.id],
                case.category,
                case.site,
                case.signals,
                shown_answer(case.recorded) if case.recorded else None,
            )
            for case in run.cases
        ],
        "grades": [
            (grade.name, grade.role, grade.passed, _score(grade.score), grade.reason)
            for grade in grades
        ],
        "outcomes": [
            [(places[outcome.case.id], outcome.change) for outcome in outcomes(run, side)]
            for side in range(1, len(run.sides))
        ],
    }


def _shown(trial: Trial, grades: list[int]) -> _Trial:
    facts = (
        wording.seconds(trial.latency_s) if trial.latency_s is not None else "",
        wording.dollars(trial.cost_usd) if trial.cost_usd is not None else "",
        wording.counted(trial.tokens.output, "output token") if trial.tokens else "",
    )
    return _Trial(
        shown_answer(trial.answer) if trial.answer else None,
        passed(trial),
        grades,
        " · ".join(filter(None, facts)),
        trial.status,
        trial.note,
        trial.changes,
        trial.preference,
    )


def _score(score: float | None) -> str:
    return "" if score is None else wording.score(score).removesuffix(".00")
