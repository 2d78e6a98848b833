"""Builds the data that `assets/cases.js` reads. Text that several cases share is stored once."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any
from urllib.parse import urlencode

from msgspec import Struct

from relevo import wording
from relevo.compare import Outcome
from relevo.grading import passed
from relevo.runs import Message, MessagePacker, Route
from relevo.runs.model import Run, RunCase, Trial
from relevo.web import LazyLists, ShownAnswer, shown_answer, side_key
from relevo_graders import Answer, Grade, Judgement

_LONGEST_TITLE = 200
_SHORT_QUESTION = 60

_ShownRoute = tuple[tuple[int, str], ...]
"""The steps of an agent's turn. Each is a message's index and, for a tool call, where its result
came from."""


class _Grade(Struct, frozen=True, omit_defaults=True):
    name: str
    role: str
    passed: bool | None
    score: str = ""
    reason: str = ""
    statement: str = ""
    fault: str | None = None


class _Trial(Struct, frozen=True, omit_defaults=True):
    answer: ShownAnswer | None
    passed: bool | None
    grades: list[int]
    """Indexes into the list of distinct grades. Most grades are the same few passes."""
    facts: str
    status: str = "answered"
    note: str = ""
    changes: tuple[str, ...] = ()
    format_change: str = ""
    preference: str | None = None
    judgement: Judgement | None = None
    route: _ShownRoute = ()


class _Case(Struct, frozen=True, omit_defaults=True):
    id: str
    question: str
    messages: list[int]
    origin: str
    sides: list[list[_Trial]]
    category: str | None = None
    site: str | None = None
    signals: tuple[str, ...] = ()
    recorded: ShownAnswer | None = None
    is_turn: bool = False
    route: _ShownRoute = ()


def link_to(side: int, **view: str) -> str:
    """Return a link to a candidate's cases. `view` names one `case`, or sets filters."""
    return "#" + urlencode({**view, "side": side})


def cases_data(
    run: Run,
    outcomes: Mapping[int, Sequence[Outcome]],
    site_models: Mapping[str, str],
    lazy: LazyLists,
) -> dict[str, Any]:
    """Gather the data for the page's list of cases.

    `outcomes` is keyed by each candidate's side. For a recommendation, `site_models` maps each call
    site to its current model.
    """
    writer = _CaseWriter(run)
    cases = [writer.case(case) for case in run.cases]
    table = writer.messages.table()
    places = {case.id: place for place, case in enumerate(run.cases)}
    return {
        "sides": [{"key": side_key(i), "name": side.label} for i, side in enumerate(run.sides)],
        "site_models": list(site_models.items()),
        "cases": lazy.add_plain(cases),
        "texts": lazy.add(table.texts),
        "messages": lazy.add(table.messages),
        "grades": lazy.add_plain([_shown_grade(grade) for grade in writer.grades]),
        "outcomes": {
            side: [(places[o.case.id], o.change, [c.name for c in o.causes]) for o in own]
            for side, own in outcomes.items()
        },
    }


class _CaseWriter:
    """Converts cases, and collects the distinct messages and grades that they refer to."""

    def __init__(self, run: Run) -> None:
        self.messages = MessagePacker()
        self.grades: dict[Grade, int] = {}
        self._sides = len(run.sides)
        self._trials: defaultdict[tuple[str, int], list[Trial]] = defaultdict(list)
        for trial in sorted(run.trials, key=lambda trial: trial.repeat):
            self._trials[trial.case, trial.side].append(trial)

    def case(self, case: RunCase) -> _Case:
        messages = case.messages or ([Message("user", case.question)] if case.question else [])
        return _Case(
            case.id,
            _title(messages),
            [self.messages.add(message) for message in messages],
            case.origin,
            [list(map(self._trial, self._trials[case.id, side])) for side in range(self._sides)],
            case.category,
            case.site,
            case.signals,
            shown_answer(case.recorded) if case.recorded else None,
            case.is_turn,
            self._route(case.route, case.recorded),
        )

    def _trial(self, trial: Trial) -> _Trial:
        facts = (
            wording.seconds(trial.latency_s) if trial.latency_s is not None else "",
            wording.dollars(trial.cost_usd) if trial.cost_usd is not None else "",
            wording.counted(trial.tokens.output, "output token") if trial.tokens else "",
        )
        return _Trial(
            shown_answer(trial.answer) if trial.answer else None,
            passed(trial),
            [self.grades.setdefault(grade, len(self.grades)) for grade in trial.grades],
            " · ".join(filter(None, facts)),
            trial.status,
            trial.note,
            trial.changes,
            trial.format_change,
            trial.preference,
            trial.judgement,
            self._route(trial.route, trial.answer),
        )

    def _route(self, route: Route, answer: Answer | None) -> _ShownRoute:
        """List a turn's steps, except its final message, which is shown as the answer."""
        steps: list[tuple[Message, str]] = []
        for step in route:
            if step.text and not (answer and step.text == answer.text):
                steps.append((Message("assistant", step.text), ""))
            for call in step.calls:
                arguments = call.call.render()[len(call.name) + 1 : -1]
                steps.append((Message("call", arguments, call.name, call.action), call.source))
                if call.result is not None:
                    steps.append((Message("result", call.result, call.name, error=call.error), ""))
        return tuple((self.messages.add(message), source) for message, source in steps)


def _title(messages: Sequence[Message]) -> str:
    """Title a case with the user's last message. If that is short, put the first before it."""
    said = [one.text[:_LONGEST_TITLE].strip() for one in messages if one.kind == "user"] or [""]
    if len(said) > 1 and len(said[-1]) < _SHORT_QUESTION:
        return f"{wording.shortened(said[0], _SHORT_QUESTION)} … {said[-1]}"
    return said[-1]


def _shown_grade(grade: Grade) -> _Grade:
    score = "" if grade.score is None else wording.score(grade.score).removesuffix(".00")
    return _Grade(
        grade.name, grade.role, grade.passed, score, grade.reason, grade.statement, grade.fault
    )
