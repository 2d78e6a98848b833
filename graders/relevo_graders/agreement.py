"""Comparisons with the recorded answer, which may itself be wrong.

They are reported as agreement. Once confirmed, they count towards the pass rate.
"""

import re
from typing import Any

from relevo_graders.base import Grader, unless
from relevo_graders.label import Label
from relevo_graders.number import numbers_in, readings
from relevo_graders.structured import NOT_JSON, mismatch, parse_json
from relevo_graders.text import fold, quoted
from relevo_graders.types import Answer, Call, Outcome, Role, Task

_LONGEST_VALUE_WORDS = 5
_ASIDE = re.compile(r"reason|rationale|expla|thought|think|justif|analy|raz[oó]n|motivo", re.I)
_DIGIT = re.compile(r"\d")
_TOKEN = re.compile(r"[^\W_]+(?:[-_.,/:@][^\W_]+)*")
_LIST_NUMBER = re.compile(r"^[ \t]*\d{1,2}[.)] ", re.MULTILINE)


def _facts(value: Any, prose: list[str], key: str = "") -> Any:
    """`value` without its prose fields, which no two right answers share word for word.

    The keys of prose that carries the answer itself, not an aside on it, are added to `prose`.
    """
    if isinstance(value, dict):
        kept = {name: _facts(field, prose, name) for name, field in value.items()}
        return {name: field for name, field in kept.items() if field is not NOT_JSON}
    if isinstance(value, list):
        items = [_facts(item, prose, key) for item in value]
        return NOT_JSON if any(item is NOT_JSON for item in items) else items
    if isinstance(value, str) and len(value.split()) > _LONGEST_VALUE_WORDS:
        if not _ASIDE.search(key):
            prose.append(key)
        return NOT_JSON
    return value


def figures_taken(task: Task, recorded: Answer) -> list[str]:
    """The identifiers and figures that an answer repeats from what the model was given."""
    tokens = dict.fromkeys(_TOKEN.findall(fold(_LIST_NUMBER.sub("", recorded.text))))
    figures = [token for token in tokens if _DIGIT.search(token)]
    lacking = _lacking(figures, task.transcript)
    return [figure for figure in figures if figure not in lacking]


def _lacking(figures: list[str], text: str) -> list[str]:
    if not figures:
        return []
    # A transcript is long and mostly letters, so only its words with a digit are read closely.
    words = "\n".join(filter(_DIGIT.search, set(text.replace("\n", " ").split(" "))))
    tokens = set(_TOKEN.findall(fold(words)))
    unseen = [figure for figure in figures if figure not in tokens]
    numbers = numbers_in(words) if any(map(readings, unseen)) else set()
    return [figure for figure in unseen if not readings(figure) & numbers]


class _Same(Grader, frozen=True, kw_only=True):
    confirmed: bool = False

    @property
    def role(self) -> Role:
        return "content" if self.confirmed else "agreement"

    def check(self, task: Task, answer: Answer) -> Outcome | None:
        if task.recorded is not None:
            return self.compare(task, task.recorded, answer)
        return Outcome(None, "there is no recorded answer to match") if self.confirmed else None

    def compare(self, task: Task, recorded: Answer, answer: Answer) -> Outcome | None:
        raise NotImplementedError


class SameLabel(_Same, frozen=True):
    def compare(self, task: Task, recorded: Answer, answer: Answer) -> Outcome:
        found = Label(recorded.text).check(task, answer)
        # Precision and recall need a true label, which an unconfirmed recording is not.
        return found if self.confirmed else Outcome(found.passed, found.reason, exact=True)


class SameJson(_Same, frozen=True):
    def compare(self, task: Task, recorded: Answer, answer: Answer) -> Outcome | None:
        prose: list[str] = []
        wanted, given = _facts(parse_json(recorded.text), prose), parse_json(answer.text)
        if wanted is NOT_JSON or wanted == {}:
            return None
        fault = "is not JSON" if given is NOT_JSON else mismatch(wanted, given)
        return Outcome(fault is None, fault or "", exact=not prose)


def _other_arguments(recorded: Call, facts: Any, given: Any) -> str | None:
    """An argument that the recording left out changes the call too, unless it is empty."""
    if facts is NOT_JSON:
        return None
    if isinstance(facts, dict) and isinstance(given, dict):
        for key, value in given.items():
            if key not in recorded.arguments and value and not _ASIDE.search(key):
                return f"adds {key}"
    return mismatch(facts, given)


class SameTool(_Same, frozen=True):
    def compare(self, task: Task, recorded: Answer, answer: Answer) -> Outcome:
        prose: list[str] = []
        wanted = [(call, _facts(call.arguments, prose)) for call in recorded.tool_calls]
        fault = self._fault(wanted, answer)
        # Calling no tool, as the recording did, says nothing of the words that came instead.
        return Outcome(fault is None, fault or "", exact=bool(wanted) and not prose)

    @staticmethod
    def _fault(wanted: list[tuple[Call, Any]], answer: Answer) -> str | None:
        unmatched = list(answer.tool_calls)
        for recorded, facts in wanted:
            name = recorded.name
            calls = [call for call in unmatched if call.name == name]
            faults = [_other_arguments(recorded, facts, call.arguments) for call in calls]
            if not calls:
                return f"does not call {name}"
            if all(faults):
                return f"calls {name}, but {faults[0]}"
            unmatched.remove(calls[faults.index(None)])
        return f"also calls {unmatched[0].name}" if unmatched else None


class SameFigures(_Same, frozen=True):
    @property
    def role(self) -> Role:
        # An echo or a negation keeps every figure, so this is never evidence on content.
        return "form" if self.confirmed else "agreement"

    def compare(self, task: Task, recorded: Answer, answer: Answer) -> Outcome | None:
        figures = figures_taken(task, recorded)
        lacking = _lacking(figures, answer.whole)
        return unless(f"lacks {quoted(lacking)}" if lacking else None) if figures else None
