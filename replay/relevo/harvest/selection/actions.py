"""Turns that change something. They are rare, so a harvest adds some beside its random sample."""

from collections.abc import Mapping
from itertools import islice

import numpy as np

from relevo.cases.turns import ToolKind, is_write
from relevo.traffic.rows import Column
from relevo.traffic.units import Units

_READS_PER_CONVERSATION = 10
_MOST_IN_A_CONVERSATION = 10


def writing_turns(
    units: Units, ranked: Column, conversations: int, kinds: Mapping[str, ToolKind]
) -> list[int]:
    """Choose random conversations that write, and return the first rows of their writing turns.

    `ranked` holds the rows that may be chosen, in their random order.
    """
    traffic = units.traffic
    calling = ranked[units.is_turn[ranked] & (traffic.table["calls"][ranked] != 0)]
    # Ordering by each conversation's best rank would favour long ones, so its oldest turn counts.
    in_time = np.sort(calling)
    _, oldest = np.unique(traffic.links.conversations[in_time], return_index=True)
    leading = calling[np.isin(calling, in_time[oldest])]
    allowed = set(calling.tolist())

    def writes(row: int) -> bool:
        steps = filter(None, map(traffic.decoded_at, units.steps(row)))
        return any(is_write(call.name, kinds) for _, reply in steps for call in reply.tool_calls)

    chosen: list[list[int]] = []
    for row in leading[: _READS_PER_CONVERSATION * conversations].tolist():
        turns = (turn for turn in units.in_conversation(row) if turn in allowed and writes(turn))
        if found := list(islice(turns, _MOST_IN_A_CONVERSATION)):
            chosen.append(found)
            if len(chosen) == conversations:
                break
    return [row for rows in chosen for row in rows]
