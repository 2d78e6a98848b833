"""Answers an agent's tool calls from the recording of its conversation. No tool is ever run.

A write can change what later calls return. So a recorded result is served only if the same writes
came before it in the recording and in the replay.
"""

from itertools import groupby

from relevo.cases import RecordedCall, Turn, is_action, is_write
from relevo.cases.model import Case, Suite
from relevo.engine.call_matching import (
    differs_only_in_wording,
    have_same_arguments,
    with_defaults_as_in,
)
from relevo.runs import NO_SUCH_TOOL, Route, RouteCall, Source, Step
from relevo_graders import Call, Task

UNAVAILABLE = "This tool is unavailable right now. Go on with what you know."
_ACCEPTED = "The call was accepted."


class RecordedTools:
    """Answers one trial's tool calls, and keeps track of the writes that the model has made."""

    def __init__(self, turn: Turn, suite: Suite, task: Task) -> None:
        self._turn = turn
        self._kinds = suite.tool_kinds
        self._offered = task.tools
        self._unused_fields = task.unused_fields
        self._outputs = {call.tool for call in turn.own_calls if call.final}
        # For each recorded call, the number of writes that came before it in the conversation.
        self._writes_before: list[int] = []
        self._writes_before_turn = 0
        self._own_writes: list[int] = []
        writes = 0
        for index, call in enumerate(turn.calls):
            self._writes_before.append(writes)
            if not call.error and is_write(call.tool, self._kinds):
                writes += 1
                if call.turn < turn.number:
                    self._writes_before_turn = writes
                elif call.turn == turn.number and not call.final:
                    self._own_writes.append(index)
        self._served: set[int] = set()
        self.writes: list[Call] = []
        """The writes that the model has made in this turn."""
        self.stopped_at_a_write = False
        self.in_order = True
        """True while the model has made its writes in the recording's order."""

    def answer(self, call: Call) -> RouteCall:
        """Look up a call's result. If the result is None, the turn ends at this call."""
        if call.name in self._outputs:
            return _route_call(call, None, "not_run", action=True)
        matches = self._matches(call)
        if not matches and self._offered and call.name not in self._offered:
            return _route_call(call, NO_SUCH_TOOL, "unavailable", error=True)
        if is_write(call.name, self._kinds):
            return self._write(call, matches)
        index = self._best(self._after_same_writes(matches))
        if index is None:
            return _route_call(call, UNAVAILABLE, "unavailable", error=True)
        return self._serve(self._with_defaults_of(index, call), index)

    def not_run(self, call: Call) -> RouteCall:
        """Return a call without a result, for a reply that was cut off or invalid."""
        action = call.name in self._outputs or is_write(call.name, self._kinds)
        return _route_call(call, None, "not_run", action=action)

    def lacks(self, found: RouteCall) -> bool:
        """Tell whether `answer` gave this for a read of an offered tool that was not recorded."""
        return found.source == "unavailable" and (not self._offered or found.name in self._offered)

    def _write(self, call: Call, matches: list[int]) -> RouteCall:
        calls = self._turn.calls
        pending = [index for index in self._own_writes if index not in self._served]
        due = next((index for index in matches if index in pending), None)
        # A call that failed in this turn of the recording fails again, and does not count as a
        # write.
        failures = [
            index
            for index in self._after_same_writes(matches)
            if calls[index].error and calls[index].turn == self._turn.number
        ]
        failure = self._best(failures)
        if failure is not None and (due is None or failure not in self._served):
            return self._serve(call, failure)
        source: Source = "recording"
        if due is None:
            source = "reworded"
            due = next((index for index in pending if self._is_reworded(call, index)), None)
        if due is None:
            self.stopped_at_a_write = True
            return _route_call(call, None, "not_run", action=True)
        self.writes.append(call)
        call = self._with_defaults_of(due, call)
        if calls[pending[0]].step < calls[due].step or not self.in_order:
            self.in_order = False
            self._served.add(due)
            return _route_call(call, _ACCEPTED, "out_of_order", action=True)
        return self._serve(call, due, source, action=True)

    def _matches(self, call: Call) -> list[int]:
        """Find the recorded calls of this tool that have the same arguments."""
        same_tool = [
            (index, recorded)
            for index, recorded in enumerate(self._turn.calls)
            if recorded.tool == call.name and not recorded.final
        ]
        exact = [
            index
            for index, recorded in same_tool
            if recorded.arguments is not None
            and have_same_arguments(
                recorded.call, self._with_defaults_of(index, call), self._unused_fields
            )
        ]
        return exact or [index for index, recorded in same_tool if recorded.arguments is None]

    def _is_reworded(self, call: Call, index: int) -> bool:
        recorded = self._turn.calls[index].call
        return recorded.name == call.name and differs_only_in_wording(
            recorded, self._with_defaults_of(index, call), self._unused_fields
        )

    def _with_defaults_of(self, index: int, call: Call) -> Call:
        """Add or remove a call's default arguments to match the recorded call at `index`."""
        schema = self._offered.get(call.name) or {}
        return with_defaults_as_in(self._turn.calls[index].call, call, schema)

    def _after_same_writes(self, matches: list[int]) -> list[int]:
        """Keep the recorded calls that followed exactly the writes that the model has made."""
        made = len(self.writes)
        if not self.in_order or not self._served.issuperset(self._own_writes[:made]):
            return []
        return [i for i in matches if self._writes_before[i] == self._writes_before_turn + made]

    def _best(self, matches: list[int]) -> int | None:
        """Choose among several recordings of one call, such as repeated polls of a job's status.

        This turn's recordings are served in order, and the last one repeats. If it has none, use
        the latest from an earlier turn, or else the first from a later one.
        """
        calls, number = self._turn.calls, self._turn.number
        if own := [index for index in matches if calls[index].turn == number]:
            return next((index for index in own if index not in self._served), own[-1])
        earlier = [index for index in matches if calls[index].turn < number]
        return earlier[-1] if earlier else next(iter(matches), None)

    def _serve(
        self, call: Call, index: int, source: Source = "recording", *, action: bool = False
    ) -> RouteCall:
        self._served.add(index)
        recorded = self._turn.calls[index]
        return _route_call(call, recorded.result_text, source, error=recorded.error, action=action)


def recorded_route(case: Case, suite: Suite) -> Route:
    """Return a turn's recorded or hand-written steps. Empty if the case is not a turn."""
    if case.turn is None:
        return ()

    def shown(call: RecordedCall) -> RouteCall:
        action = is_action(call, suite.tool_kinds)
        if call.final:
            return _route_call(call.call, None, "not_run", action=action)
        return _route_call(call.call, call.result_text, error=call.error, action=action)

    own = case.turn.own_calls
    steps = [Step(calls=tuple(map(shown, calls))) for _, calls in groupby(own, lambda c: c.step)]
    if case.recorded is None:
        return tuple(steps)
    last = steps.pop().calls if own and own[-1].final else ()
    return (*steps, Step(text=case.recorded.answer.text, calls=last))


def _route_call(
    call: Call,
    result: str | None,
    source: Source = "recording",
    *,
    error: bool = False,
    action: bool = False,
) -> RouteCall:
    return RouteCall(
        name=call.name,
        arguments=call.arguments,
        result=result,
        source=source,
        error=error,
        action=action,
    )
