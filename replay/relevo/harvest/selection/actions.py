"""Chooses the conversations that harvest adds beside its sample, to test an agent's write calls.

Writes are rare, so harvest adds conversations that have one. A model may make an unrequested write
in any turn, so it also adds some that have none, and single turns that call a rare write tool.
"""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import islice

import numpy as np

from relevo.cases import MOST_ACTION_TURNS, ToolKind, kind_by_evidence
from relevo.traffic import NONE, Column, Units
from relevo_proxy.dialects.neutral import Tool

_READS_PER_CONVERSATION = 10
_MOST_WRITING_TURNS = 10
_TURNS_SEARCHED_FOR_RARE_WRITES = 2000
_TURNS_OF_A_RARE_WRITE = 3


def whole_conversations(units: Units, ranked: Column, writing: Sequence[int]) -> list[int]:
    """Return the `writing` turns together with the other turns of their conversations.

    A model may make an unrequested write in those, which the random sample would seldom include.
    """
    places, chosen = _places(units, ranked), set(writing)
    conversations = units.traffic.links.conversations[list(writing)].tolist()
    for row in dict(zip(conversations, writing, strict=True)).values():
        others = [turn for turn in units.in_conversation(row) if places[turn] != NONE]
        # Of a long conversation, the turns nearest to its last write are taken.
        others.sort(key=lambda turn: abs(turn - row))
        chosen.update(others[:MOST_ACTION_TURNS])
    return sorted(chosen)


def writing_turns(
    units: Units, ranked: Column, conversations: int, kinds: Mapping[str, ToolKind]
) -> list[int]:
    """Choose random conversations that write, and return the first rows of their writing turns.

    `ranked` holds the rows that may be chosen, in their random order.
    """
    calling = _turns_with_calls(units, ranked)
    places = _places(units, calling)

    chosen: list[list[int]] = []
    for row in _one_of_each_conversation(units, calling, _READS_PER_CONVERSATION * conversations):
        turns = (turn for turn in units.in_conversation(row) if places[turn] != NONE)
        writing = (turn for turn in turns if recording_writes(units, turn, kinds))
        if found := list(islice(writing, _MOST_WRITING_TURNS)):
            chosen.append(found)
            if len(chosen) == conversations:
                break
    return [row for rows in chosen for row in rows]


def quiet_turns(
    units: Units, ranked: Column, conversations: int, kinds: Mapping[str, ToolKind]
) -> list[int]:
    """Draw conversations that offer a write tool, and return the turns of those that call none."""
    turns = ranked[units.is_turn[ranked]]
    sites = units.traffic.site_of[turns]
    last_of_site = np.full(len(units.traffic.sites), NONE)
    last_of_site[sites] = turns
    acts = np.array([row != NONE and _may_write(units, row, kinds) for row in last_of_site], bool)
    places = _places(units, turns)
    chosen = []
    for row in _one_of_each_conversation(units, turns[acts[sites]], conversations):
        whole = units.in_conversation(row)
        if not any(recording_writes(units, turn, kinds) for turn in whole):
            allowed = (turn for turn in whole if places[turn] != NONE)
            chosen += sorted(allowed, key=places.__getitem__)[:MOST_ACTION_TURNS]
    return chosen


def rare_writes(
    units: Units, ranked: Column, chosen: Collection[int], kinds: Mapping[str, ToolKind]
) -> list[int]:
    """Find more turns for each write tool that the `chosen` turns call too seldom, or never.

    A model that misuses a rare tool every time would otherwise not be tested on it.
    """

    def tools_of(row: int) -> set[tuple[int, str]]:
        site = int(units.traffic.site_of[row])
        return {(site, tool) for tool in _write_tools_called(units, row, kinds)}

    calling = _turns_with_calls(units, ranked)
    is_chosen = np.isin(calling, list(chosen))
    searched = slice(_TURNS_SEARCHED_FOR_RARE_WRITES)
    others = calling[searched][~is_chosen[searched]].tolist()
    turns = Counter(tool for row in calling[is_chosen].tolist() for tool in tools_of(row))
    added = []
    for row in others:
        tools = tools_of(row)
        if any(turns[tool] < _TURNS_OF_A_RARE_WRITE for tool in tools):
            added.append(row)
            turns.update(tools)
    return added


def _turns_with_calls(units: Units, ranked: Column) -> Column:
    rows: Column = ranked[units.is_turn[ranked] & (units.traffic.table["calls"][ranked] != 0)]
    return rows


def _places(units: Units, ranked: Column) -> Column:
    """Return each row's index in `ranked`, or NONE if it is not there."""
    places = np.full(len(units.traffic.table), NONE)
    places[ranked] = np.arange(len(ranked))
    return places


def _one_of_each_conversation(units: Units, ranked: Column, most: int) -> list[int]:
    # A conversation is ranked by its oldest turn. Using its best rank would favour long ones.
    in_time = np.sort(ranked)
    _, oldest = np.unique(units.traffic.links.conversations[in_time], return_index=True)
    leading: list[int] = ranked[np.isin(ranked, in_time[oldest])][:most].tolist()
    return leading


def _may_write(units: Units, row: int, kinds: Mapping[str, ToolKind]) -> bool:
    decoded = units.traffic.decoded_at(row)
    tools = decoded[0].tools if decoded else ()
    return any(_writes(tool, kinds) for tool in tools)


def recording_writes(units: Units, row: int, kinds: Mapping[str, ToolKind]) -> bool:
    """Tell whether the recorded model made a write in the call or turn that starts at this row."""
    return any(_write_tools_called(units, row, kinds))


def _write_tools_called(units: Units, row: int, kinds: Mapping[str, ToolKind]) -> Iterator[str]:
    calling = (step for step in units.steps(row) if units.traffic.table["calls"][step])
    for tools in map(units.traffic.tools_called_at, calling):
        yield from (tool.name for tool in tools if _writes(tool, kinds))


def _writes(tool: Tool, kinds: Mapping[str, ToolKind]) -> bool:
    return (kinds.get(tool.name) or kind_by_evidence(tool)) == "write"
