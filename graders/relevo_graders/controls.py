"""Bad answers planted to find out whether a judge notices them."""

import asyncio
import re
from collections.abc import Sequence
from itertools import cycle

from relevo_graders.checks import Check
from relevo_graders.judge import Judge
from relevo_graders.judged import AsGoodAs, Judged, Must
from relevo_graders.types import Answer, Task

PLANTED = 4
_QUOTED = 100
_OFF_TOPIC = "Sourdough rises best in a warm kitchen, so feed the starter the evening before."
_RETRACTION = "None of the following is true, and the opposite applies: "
_FORBIDS = re.compile(r"\b(?:not|never|no|without|avoids?|nunca|sin|evita)\b|n't", re.I)


def _spoiled(task: Task, right: str) -> list[str]:
    """The ways in which a fluent answer goes wrong: figures, negation, echo and topic."""
    changed = re.sub(r"\d", lambda digit: str((int(digit[0]) + 3) % 10), right)
    spoiled = [changed, _RETRACTION + right, task.question, _OFF_TOPIC]
    return [text for text in spoiled if text and text != right]


def _bad_answers(grader: Judged, task: Task) -> Sequence[str]:
    if grader.rubric.bad_answers:
        return grader.rubric.bad_answers
    if isinstance(grader, AsGoodAs):
        return _spoiled(task, grader.reference)
    # A requirement to avoid the mistake of a quoted answer has the best control in that answer.
    failed = task.failed.whole if task.failed else ""
    if isinstance(grader, Must) and failed and f"\n{failed[:_QUOTED]}" in grader.must:
        return [failed]
    # Idle talk rightly passes "does not name the carrier", so there it is no control.
    asked = grader.must if isinstance(grader, Must) else grader.rubric.question
    if grader.rubric.passes_on == "no" or _FORBIDS.search(asked):
        return ()
    return [_OFF_TOPIC, "Whatever. I have no idea, and I do not care."]


async def plant(judge: Judge, uses: Sequence[tuple[Check, Task]]) -> tuple[int, int]:
    """How many controls were planted, and caught, on cases whose checks share one rubric."""
    options = [
        (check.spec, task, bad)
        for check, task in uses
        if isinstance(check.spec, Judged) and (bad := _bad_answers(check.spec, task))
    ]
    picks = zip(range(PLANTED), cycle(options[:: max(1, len(options) // PLANTED)]))
    # On few cases the same control would come round again, and is planted once.
    controls = {
        (task.transcript, bad[n % len(bad)]): (grader, task) for n, (grader, task, bad) in picks
    }
    outcomes = await asyncio.gather(
        *(
            judge.score(grader.rubric, task, Answer(text), grader.against)
            for (_, text), (grader, task) in controls.items()
        )
    )
    return len(outcomes), sum(outcome.passed is False for outcome in outcomes)


async def plant_pairwise(judge: Judge, answers: Sequence[tuple[Task, Answer]]) -> tuple[int, int]:
    """The same for the pairwise judge, which must prefer real answers to spoiled ones."""
    picks = zip(range(PLANTED), cycle(answers[:: max(1, len(answers) // PLANTED)]))
    controls = {}
    for n, (task, answer) in picks:
        bad = _spoiled(task, answer.whole)
        controls[task.transcript, bad[n % len(bad)]] = task, answer
    preferences = await asyncio.gather(
        *(judge.prefer(task, real, Answer(text)) for (_, text), (task, real) in controls.items())
    )
    return len(preferences), preferences.count("worse")
