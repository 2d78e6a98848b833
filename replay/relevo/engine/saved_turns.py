"""Decides whether a saved turn can be used again under the suite's present settings.

Settings such as `tool_kinds` and `unused_fields` decide which result a tool call gets. So the saved
calls are put to the recording again, and the turn is reused only if each gets what it got before.
A call that the recording cannot answer is taken to get the same from an unchanged `read_function`,
unless the turn is to be the baseline of new answers. Then the function is asked again.
"""

from relevo.cases import Turn
from relevo.cases.model import Suite
from relevo.engine.read_function import ReadFunction
from relevo.engine.recorded_tools import RecordedTools
from relevo.runs import STEP_LIMIT, RouteCall, calls_of
from relevo.runs.model import Trial
from relevo_graders import Task

_FEWEST_STEPS_ALLOWED = 15
_AFTER_WHOLE_REPLY = ("stop", "tool_calls", STEP_LIMIT)


def step_limit(turn: Turn, suite: Suite) -> int:
    """Return how many model calls a trial of this turn may make."""
    return suite.max_steps or max(_FEWEST_STEPS_ALLOWED, 3 * turn.steps)


def would_run_alike(trial: Trial, turn: Turn | None, suite: Suite, task: Task) -> bool:
    """Tell whether a saved trial's tool calls would get the same results now."""
    if turn is None or trial.answer is None:
        return True
    steps, limit, finish = len(trial.route), step_limit(turn, suite), trial.answer.finish
    if steps > limit or (finish == STEP_LIMIT and steps < limit):
        return False
    tools = RecordedTools(turn, suite, task)
    same_function = trial.read_function_digest == suite.read_function_digest
    for number, step in enumerate(trial.route, 1):
        # The calls of a reply that was cut off or invalid were never answered.
        answer = tools.answer if number < steps or finish in _AFTER_WHOLE_REPLY else tools.not_run
        if not all(_is_alike(call, answer(call.call), same_function) for call in step.calls):
            return False
    return True


async def gets_same_reads(trial: Trial, tools: RecordedTools, function: ReadFunction) -> bool:
    """Tell whether the function still returns what a saved trial got. Its data can change."""
    for call in calls_of(trial.route):
        if call.source != "not_run" and tools.lacks(tools.answer(call.call)):
            before = call.result if call.source == "function" else None
            if await function.answer(call.call, tools.writes) != before:
                return False
    return True


def _is_alike(before: RouteCall, now: RouteCall, same_function: bool) -> bool:
    if {before.source, now.source} <= {"function", "unavailable"}:
        return same_function
    return (before.result, before.error, before.action) == (now.result, now.error, now.action)
