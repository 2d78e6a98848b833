"""Finds the copy of a logged call that an earlier import stored, and calls that were erased.

An imported call's id is a hash of its rebuilt request and response. Earlier versions of Relevo
rebuilt the same log entry differently, which gave it another id. So the calls that they stored are
found by their time and their text instead.
"""

import math
import re
from collections import deque
from collections.abc import Container, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from itertools import islice
from typing import Any

import numpy as np

from relevo.importers.calls import LeftOut, Reason
from relevo.importers.calls.logged import Rebuilt
from relevo.importers.calls.values import text_in
from relevo.project import Project
from relevo.traffic import (
    NoTraffic,
    Traffic,
    decoded,
    describe,
    fingerprint,
    forgotten_ids,
    open_traffic,
)
from relevo_proxy.dialects.neutral import Request, Text
from relevo_proxy.keys import load_key
from relevo_proxy.records import Exchange

_ID_IN_0_1 = re.compile(r"[0-9a-f]{24}")
_ANY_IMPORTED_ID = re.compile(r"(log-)?[0-9a-f]{24}")
_MOST_COMPARED = 20
_SAME_TIME_S = 2e-6
_KEY_COLUMNS = ("latency_s", "header", "response", "answered")

Rows = dict[tuple[Any, ...], deque[int]]


@contextmanager
def earlier_calls(project: Project) -> Iterator["EarlierCalls"]:
    with ExitStack() as stack:
        try:
            traffic = stack.enter_context(open_traffic(project))
        except NoTraffic:
            traffic = None
        yield EarlierCalls(traffic, forgotten_ids(project), load_key(create=True).derive("imports"))


class EarlierCalls:
    """Knows what a project's store holds, and what `replay forget` erased from it."""

    def __init__(self, traffic: Traffic | None, forgotten: Container[str], secret: bytes) -> None:
        self._traffic = traffic
        self._stored = traffic.ids() if traffic else set()
        self._copies = _OldCopies(traffic) if traffic else None
        self._forgotten = forgotten
        self._secret = secret

    def copy_of(self, exchange: Exchange, rebuilt: Rebuilt, is_suspect: bool) -> Exchange | None:
        """Return the stored copy of a call, or None if it is new. Raise `LeftOut` if it was erased.

        A copy with the same id has the same bodies, so `exchange` itself is returned for it. The
        exception is a call whose log may lack a part of its prompt (`is_suspect`). Its copy is read
        from the store, because `--trust-prompts` can change its `incomplete` flag.
        """
        # 0.1.0 stored a call from a HAR or mitmproxy file under the same hash, without `log-`.
        ids = (exchange.id, exchange.id.removeprefix("log-"))
        if any(name in self._forgotten for name in ids):
            raise LeftOut(Reason.FORGOTTEN)
        if self._traffic and self._copies:
            if name := next((name for name in ids if name in self._stored), None):
                self._copies.taken.add(name)
                if not is_suspect:
                    return exchange
                return self._traffic.exchange_at(int(self._traffic.rows_of([name])[0]))
            if copy := self._copies.take(exchange, rebuilt):
                return copy
        if self._forgotten and self._fingerprint(exchange) in self._forgotten:
            raise LeftOut(Reason.FORGOTTEN)
        return None

    def _fingerprint(self, exchange: Exchange) -> str:
        if exchange.latency_s is not None:
            return fingerprint(self._secret, exchange.at, exchange.latency_s)
        row = describe(exchange)[1]
        return fingerprint(
            self._secret, row.at, row.latency_s, row.header, row.response, row.answered
        )


class _OldCopies:
    """The calls that earlier versions imported. Each can be matched to only one new call."""

    def __init__(self, traffic: Traffic) -> None:
        self._traffic = traffic
        self._table = traffic.table
        self._by_start: dict[tuple[float | None, re.Pattern[str]], Rows] = {}
        self.taken: set[str] = set()

    def take(self, exchange: Exchange, rebuilt: Rebuilt) -> Exchange | None:
        start = rebuilt.call.origin.start
        # Any call may have a copy from 0.1.0. A call from a trace or a gateway's log may also have
        # one from 0.2.0. That version gave all other calls their present ids, so `copy_of` has
        # already found those.
        is_timed = exchange.latency_s is not None and not rebuilt.is_from_http
        ids = _ANY_IMPORTED_ID if start and (rebuilt.call.origin.span or is_timed) else _ID_IN_0_1
        if not (found := self._rows_at(start, ids)):
            return None
        row = describe(exchange)[1]
        for key in _keys(start, row.latency_s, row.header, row.response, row.answered):
            rows = found.get(key, deque())
            while rows and self._table.id_at(rows[0]) in self.taken:
                rows.popleft()
            for copy in map(self._traffic.exchange_at, islice(rows, _MOST_COMPARED)):
                if copy and copy.id not in self.taken and _is_same_call(copy, exchange):
                    self.taken.add(copy.id)
                    return copy
        return None

    def _rows_at(self, start: float | None, ids: re.Pattern[str]) -> Rows:
        """Group the rows that may be copies of a call with this start, by their keys."""
        if (start, ids) in self._by_start:
            return self._by_start[start, ids]
        table = self._table
        rows: Sequence[int]
        if start is None:
            # A call without a time was stored with its file's modification time, which changes when
            # the file is copied. So any row without a latency may be its copy.
            rows = np.flatnonzero(np.isnan(table["latency_s"])).tolist()
        else:
            rows = range(*table["at"].searchsorted((start - _SAME_TIME_S, start + _SAME_TIME_S)))
        found: Rows = {}
        for row in rows:
            if ids.fullmatch(table.id_at(row)):
                for key in _keys(start, *(table[name][row].item() for name in _KEY_COLUMNS)):
                    found.setdefault(key, deque()).append(row)
        if len(rows) > 1:
            self._by_start[start, ids] = found
        return found


def _keys(
    start: float | None, latency_s: float, header: int, response: int, answered: int
) -> list[tuple[Any, ...]]:
    """List the keys under which to look up a call's copy, the most exact first.

    The last three arguments are hashes from the traffic index: of the app's conversation id, of the
    response's id, and of the messages together with the answer.
    """
    if start is None:
        return [(header, response, answered)]
    latency = None if math.isnan(latency_s) else round(round(latency_s, 6), 2)
    return [(latency, response, answered), (latency,)]


def _is_same_call(copy: Exchange, exchange: Exchange) -> bool:
    """Tell whether a stored call is this one, by their ids, questions and answers.

    The old texts need only contain the new ones, because 0.1.0 sometimes stored a whole serialized
    prompt as the question, or a whole response as the answer.
    """
    # Only the proxy measures the time to a response's first byte. A call with that time was
    # recorded live, so it is not an earlier import's copy and must not be overwritten.
    if copy.first_byte_s is not None:
        return False
    (old_request, old_reply), (request, reply) = decoded(copy), decoded(exchange)
    if old_reply.id and reply.id and old_reply.id != reply.id:
        return False
    if exchange.latency_s is None and old_request.model != request.model:
        return False
    if text_in(reply.text) not in text_in(old_reply.text):
        return False
    if not copy.id.startswith("log-"):
        return text_in(request.last_user_text) in text_in(old_request.last_user_text)
    # Up to 0.3.0, a request could lack messages or tool calls that only its body shows. The
    # provider's id for the answer then identifies the call.
    if reply.id and reply.id == old_reply.id and _texts(old_request) <= _texts(request):
        return True
    # Those versions also took log records in the files' order, so another message could be last.
    is_asked = old_request.last_user_text == request.last_user_text
    is_reordered = _texts(old_request) == _texts(request)
    return (is_asked or is_reordered) and _tool_calls(old_request) == _tool_calls(request)


def _texts(request: Request) -> set[str]:
    parts = (part for message in request.messages for part in message.parts)
    return {part.text for part in parts if isinstance(part, Text)}


def _tool_calls(request: Request) -> int:
    return sum(len(message.tool_calls) for message in request.messages)
