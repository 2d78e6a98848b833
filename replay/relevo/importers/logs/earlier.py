"""Finds the copy of a logged call that version 0.1.0 imported.

An imported call's id is a hash of its rebuilt request and response. 0.1.0 rebuilt them differently,
so its copies are found by their time and their text instead.
"""

import math
import re
from collections import deque
from collections.abc import Sequence
from itertools import islice
from typing import Any

import numpy as np

from relevo.importers.calls import embedded
from relevo.traffic.reading import Traffic
from relevo.traffic.rows import decoded, describe
from relevo_proxy.records import Exchange

_ID_IN_0_1 = re.compile(r"[0-9a-f]{24}")
_MOST_COMPARED = 20
_SAME_TIME_S = 2e-6
_KEY_COLUMNS = ("latency_s", "header", "response", "answered")

Rows = dict[tuple[Any, ...], deque[int]]


class EarlierCopies:
    """The calls that 0.1.0 imported into a store. Each is handed out only once."""

    def __init__(self, traffic: Traffic) -> None:
        self._traffic = traffic
        self._table = traffic.table
        self._by_start: dict[float | None, Rows] = {}
        self._taken: set[str] = set()

    def keep(self, exchange_id: str) -> None:
        """Note that a copy was recognized by its id, and so is no other call's."""
        self._taken.add(exchange_id)

    def take(self, exchange: Exchange, start: float | None) -> Exchange | None:
        """Return a call's earlier copy, if there is one. `start` is the time that its log gives."""
        if not (found := self._rows_at(start)):
            return None
        row = describe(exchange)[1]
        for key in _keys(start, row.latency_s, row.header, row.response, row.answered):
            rows = found.get(key, deque())
            while rows and self._table.id_at(rows[0]) in self._taken:
                rows.popleft()
            for copy in map(self._traffic.exchange_at, islice(rows, _MOST_COMPARED)):
                if copy and copy.id not in self._taken and _is_same_call(copy, exchange):
                    self._taken.add(copy.id)
                    return copy
        return None

    def _rows_at(self, start: float | None) -> Rows:
        """Group the rows that may be copies of a call with this start, by their keys."""
        if start in self._by_start:
            return self._by_start[start]
        table = self._table
        rows: Sequence[int]
        if start is None:
            # Such a call was given its file's time, which changes when the file is copied.
            rows = np.flatnonzero(np.isnan(table["latency_s"])).tolist()
        else:
            rows = range(*table["at"].searchsorted((start - _SAME_TIME_S, start + _SAME_TIME_S)))
        found: Rows = {}
        for row in rows:
            if _ID_IN_0_1.fullmatch(table.id_at(row)):
                for key in _keys(start, *(table[name][row].item() for name in _KEY_COLUMNS)):
                    found.setdefault(key, deque()).append(row)
        if len(rows) > 1:
            self._by_start[start] = found
        return found


def _keys(
    start: float | None, latency_s: float, header: int, response: int, answered: int
) -> list[tuple[Any, ...]]:
    """List what a call and its copy may have in common, the surest first."""
    if start is None:
        return [(header, response, answered)]
    latency = None if math.isnan(latency_s) else round(round(latency_s, 6), 2)
    return [(latency, response, answered), (latency,)]


def _is_same_call(copy: Exchange, exchange: Exchange) -> bool:
    """Compare the texts. 0.1.0 may have taken a whole prompt or response for one of them."""
    if copy.first_byte_s is not None:
        return False  # The proxy recorded it.
    (old_request, old_reply), (request, reply) = decoded(copy), decoded(exchange)
    if old_reply.id and reply.id and old_reply.id != reply.id:
        return False
    if exchange.latency_s is None and old_request.model != request.model:
        return False
    is_asked = _text_in(request.last_user_text) in _text_in(old_request.last_user_text)
    return is_asked and _text_in(reply.text) in _text_in(old_reply.text)


def _text_in(value: Any) -> str:
    """Join all the text of a value, also from within JSON, without its spaces."""
    parsed = embedded(value)
    if isinstance(parsed, dict):
        parsed = list(parsed.values())
    if isinstance(parsed, list):
        return "".join(map(_text_in, parsed))
    return "".join(str(parsed).split())
