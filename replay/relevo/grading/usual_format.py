"""Chooses the answers that show a case's usual format, and holds a trial against them.

They are its call site's recordings. For a case without a recording, they are the baseline's answers
to the cases most like it.
"""

import random
from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from functools import cache

from msgspec.structs import replace

from relevo.grading.evidence import passed_checks
from relevo.grading.grader import Subject
from relevo.runs import TrialKey, calls_of
from relevo.runs.model import Trial
from relevo_graders import FEWEST_ANSWERS, USUAL_SHARE, Answer, ArgumentFormats, Label, OutputFormat

_MOST_EXAMPLES_READ = 300
_NOT_AS_EXPECTED = "the answer is not written exactly as its expected label"


class UsualFormat:
    """The format of some answers' text and tool calls."""

    def __init__(
        self, examples: Sequence[Answer], subject: Subject, verbatim: bool = False
    ) -> None:
        """Learn the format. With `verbatim`, an answer must be its expected label to the letter."""
        examples = random.Random(0).sample(examples, min(len(examples), _MOST_EXAMPLES_READ))
        unused = subject.task.unused_fields
        self._verbatim = verbatim
        self._text = OutputFormat(list(filter(None, map(final_text, examples))), unused)
        self._arguments = ArgumentFormats((c for each in examples for c in each.tool_calls), unused)

    def change_in(self, trial: Trial, subject: Subject) -> str:
        """Describe how a trial's answer departs from the format, or return "" if it does not."""
        task, answer = subject.task, _with_calls_to_check(trial, subject)
        if answer is None:
            return ""
        text, expected, change = final_text(answer), _expected_label(subject), ""
        if text and text not in (final_text(task.recorded), expected):
            # A label that the checks expect is one that the app knows.
            change = self._text.change_in(text, task, new_labels=bool(expected))
            if self._verbatim and expected and not change:
                change = _NOT_AS_EXPECTED
        return change or self._arguments.change_in(answer.tool_calls, task)


def recorded_format(subjects: Sequence[Subject]) -> UsualFormat:
    """Learn the format of one call site from its recordings."""
    return UsualFormat([each.task.recorded for each in subjects if each.task.recorded], subjects[0])


def baseline_formats(
    subjects: Mapping[str, Subject], trials: Mapping[TrialKey, Trial]
) -> dict[str, list[UsualFormat]]:
    """Learn the formats that each case must keep, from the baseline's answers that fail no check.

    A written suite can mix several tasks. So a case keeps the format of its narrowest group that
    has enough answers, and that of each wider group which the baseline keeps on this case.
    """
    groups = {case: _groups(subject) for case, subject in subjects.items()}
    examples: defaultdict[Hashable, list[tuple[Answer, Subject]]] = defaultdict(list)
    for case, subject in subjects.items():
        trial = trials.get((case, 0, 0))
        answer = trial and _with_calls_to_check(trial, subject)
        if trial and answer and passed_checks(trial) is not False:
            for group in groups[case]:
                examples[group].append((answer, subject))

    @cache
    def learned(group: Hashable) -> UsualFormat:
        pairs = examples[group]
        exact = [final_text(a) == label for a, s in pairs if (label := _expected_label(s))]
        verbatim = sum(exact) >= max(USUAL_SHARE * len(exact), FEWEST_ANSWERS)
        return UsualFormat([answer for answer, _ in pairs], pairs[0][1], verbatim)

    def formats_of(case: str) -> list[UsualFormat]:
        # The groups are often the same cases under several names, and then one of them is enough.
        by_size = {len(examples[group]): group for group in groups[case]}
        large = [learned(by_size[size]) for size in sorted(by_size) if size >= FEWEST_ANSWERS]
        trial = trials.get((case, 0, 0))
        kept = [wide for wide in large[1:] if trial and not wide.change_in(trial, subjects[case])]
        return large[:1] + kept

    return {case: formats_of(case) for case in subjects}


def final_text(answer: Answer | None) -> str:
    """Return the text of an answer, unless it only accompanies a tool call."""
    return answer.text.strip() if answer and answer.finish != "tool_calls" else ""


def _groups(subject: Subject) -> tuple[Hashable, ...]:
    """Name a case's groups: by its system prompt and category, by each alone, and the suite."""
    system, category = subject.task.system, subject.case.category
    return ("both", system, category), ("system", system), ("category", category), ()


def _expected_label(subject: Subject) -> str:
    labels = (check.spec.label for check in subject.checks if isinstance(check.spec, Label))
    return str(next(labels, "")).strip()


def _with_calls_to_check(trial: Trial, subject: Subject) -> Answer | None:
    """Return a trial's answer, with the tool calls whose format nothing else checks.

    In a recorded turn, each call is compared with the recording's as it is made. A written turn
    can take any arguments.
    """
    if trial.answer is None or not trial.route:
        return trial.answer
    calls = () if subject.case.recorded else (call.call for call in calls_of(trial.route))
    return replace(trial.answer, tool_calls=tuple(calls))
