"""Groups calls into units, each of which can become a case: one call, or an agent's whole turn.

A turn runs from a user's message to the agent's next message to the user. A unit is identified by
the row of its first model call.
"""

from functools import cached_property

import numpy as np

from relevo.traffic import signals
from relevo.traffic.joins import NONE, RowsByHash, roots
from relevo.traffic.reading import Traffic
from relevo.traffic.rows import Column, Error, Flag
from relevo_proxy.records import Feedback


class Units:
    """Groups the traffic's rows into units. With `by_turn` false, each model call is a unit."""

    def __init__(self, traffic: Traffic, *, by_turn: bool = True) -> None:
        self.traffic = traffic
        self._by_turn = by_turn

    @cached_property
    def _previous_step(self) -> Column:
        """Return each row's previous step (the row whose tool calls it answers), or NONE."""
        traffic, table = self.traffic, self.traffic.table
        previous = np.full(len(table), NONE)
        if not self._by_turn:
            return previous
        rows = np.flatnonzero(table.has(Flag.after_tool))
        if not len(rows):
            return previous
        parents = traffic.links.parents[rows]
        rows, parents = rows[parents != NONE], parents[parents != NONE]
        # A change of call site or model starts a new turn, as a replay uses one prompt and model.
        route_of, routes = table.routes
        numbers = {(route.provider, route.model): at for at, route in enumerate(routes)}
        model_of = np.array([numbers[route.provider, route.model] for route in routes])[route_of]
        same = (traffic.site_of[rows] == traffic.site_of[parents]) & (table["calls"][parents] != 0)
        same &= model_of[rows] == model_of[parents]
        previous[rows[same]] = parents[same]
        return previous

    @cached_property
    def _next_step(self) -> Column:
        """Return each row's next step, or NONE. If it was retried, prefer the last success."""
        table, previous = self.traffic.table, self._previous_step
        following = np.full(len(table), NONE)
        rows = np.flatnonzero(previous != NONE)
        # Rows are in time order, and a later assignment replaces an earlier one.
        for tries in (rows, rows[table["error"][rows] == Error.none]):
            following[previous[tries]] = tries
        return following

    @cached_property
    def first(self) -> Column:
        """Return for each row the row of its unit's first call."""
        return roots(self._previous_step)

    @cached_property
    def starts(self) -> Column:
        """Flag the rows that are the first call of a unit."""
        starts: Column = self._previous_step == NONE
        return starts

    @cached_property
    def is_turn(self) -> Column:
        """Flag every row of the call sites where some unit has more than one call."""
        site_of = self.traffic.site_of
        later_calls = np.bincount(site_of[~self.starts], minlength=len(self.traffic.sites))
        is_turn: Column = (later_calls > 0)[site_of]
        return is_turn

    @cached_property
    def answered(self) -> Column:
        """Flag the first row of each unit whose last call got an answer."""
        last = roots(self._next_step)
        answered: Column = self.traffic.table["error"][last] == Error.none
        return answered

    @cached_property
    def signals(self) -> Column:
        """Return each row's failure signals. A unit's first row gets those of all its calls."""
        own = self.traffic.links.signals
        found = own.copy()
        later = np.flatnonzero(~self.starts & (own != 0))
        np.bitwise_or.at(found, self.first[later], own[later])
        return found

    def in_any_call(self, flagged: Column) -> Column:
        """Flag the first row of each unit that has a flagged call."""
        found = flagged.copy()
        found[self.first[flagged]] = True
        return found

    def steps(self, row: int) -> list[int]:
        """List the rows of a unit's calls, in order."""
        rows = [row]
        while (following := int(self._next_step[rows[-1]])) != NONE and following != row:
            rows.append(following)
        return rows

    def in_conversation(self, row: int) -> list[int]:
        """List the first row of each unit in a row's conversation whose first call was answered."""
        found: list[int] = self._by_conversation[self.traffic.links.conversations[row]].tolist()
        return found

    @cached_property
    def _by_conversation(self) -> RowsByHash:
        # Only the first call must have succeeded: a turn that an outage cut short still ran tools.
        counts = self.starts & (self.traffic.table["error"] == Error.none)
        return RowsByHash(self.traffic.links.conversations * counts)

    def reasons(self, row: int) -> dict[str, str]:
        """Return the reason for each of a unit's failure signals, keyed by the signal's name."""
        found: dict[str, str] = {}
        for step in self.steps(row):
            found |= self.traffic.reasons(step)
        names = signals.names_in(int(self.signals[row]))
        return {name: found.get(name) or signals.REASONS.get(name, name) for name in names}

    def feedback(self, row: int) -> list[Feedback]:
        """List the feedback on any of a unit's calls, oldest first."""
        rated = (step for step in self.steps(row) if step in self._rated_rows)
        found = [each for step in rated for each in self.traffic.feedback_at(step)]
        return sorted(found, key=lambda each: each.at)

    @cached_property
    def _rated_rows(self) -> set[int]:
        return set(self.traffic.links.feedback_rows.tolist())
