"""Estimates the input tokens that a turn would cost in production, but does not in a replay.

A replay differs in two ways. A read that the recording cannot answer gets a short notice in place
of a real result. And each turn starts from the recorded history, while in production every later
call of the conversation would read this model's own calls, results and messages.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from statistics import fmean

import msgspec

from relevo.cases.model import Case, Suite
from relevo.engine.recorded_tools import recorded_route
from relevo.runs.routes import Route, RouteCall, Step

_BYTES_PER_TOKEN = 4
# The ids and markup that a provider puts around a call and its result.
_BYTES_AROUND_A_CALL = 80


def result_sizes(cases: Iterable[Case]) -> dict[str, float]:
    """Measure the mean length of each tool's recorded results."""
    sizes = defaultdict(list)
    for turn in (case.turn for case in cases if case.turn):
        for call in turn.own_calls:
            if not call.final:
                sizes[call.tool].append(len(call.result_text))
    return {tool: fmean(lengths) for tool, lengths in sizes.items()}


def unseen_input_tokens(
    route: Route, case: Case, suite: Suite, sizes: Mapping[str, float], *, finished: bool
) -> float:
    """Estimate the input tokens that production would add to a route's replayed calls.

    The result is negative if the route leaves a shorter history than the recording. `sizes` comes
    from `result_sizes`. A route that was not `finished` earns no saving.
    """

    def shortfall(call: RouteCall) -> float:
        if call.source != "unavailable" or not sizes:
            return 0
        return sizes.get(call.name, fmean(sizes.values())) - len(call.result or "")

    shortfalls = [sum(map(shortfall, step.calls)) for step in route]
    in_this_turn = sum(size * (len(route) - number) for number, size in enumerate(shortfalls, 1))
    growth = sum(map(_size, route)) + sum(shortfalls) - sum(map(_size, recorded_route(case, suite)))
    later_calls = case.turn.later_calls if case.turn and (finished or growth > 0) else 0
    return (in_this_turn + growth * later_calls) / _BYTES_PER_TOKEN


def _size(step: Step) -> int:
    return len(step.text) + sum(
        _BYTES_AROUND_A_CALL + len(msgspec.json.encode(call.arguments)) + len(call.result or "")
        for call in step.calls
    )
