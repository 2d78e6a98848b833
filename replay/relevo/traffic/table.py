"""Joins all chunks into one table, in time order and without duplicate exchanges."""

from bisect import bisect_right
from collections.abc import Hashable, Iterable, Sequence
from functools import cached_property
from itertools import accumulate
from typing import TypeVar

import numpy as np

from relevo.traffic.chunks import FEEDBACK, Chunk
from relevo.traffic.joins import NONE, previous_alike
from relevo.traffic.rows import Column, Flag, Route

T = TypeVar("T", bound=Hashable)


class Table:
    """The rows of all chunks. `table[NAME]` gives a field of `IndexRow`, or `cost_usd`."""

    def __init__(self, chunks: Sequence[Chunk]) -> None:
        self._chunks = chunks
        self._starts = [0, *accumulate(chunk.rows for chunk in chunks)]
        self._id_bounds: dict[int, Column] = {}
        self._columns: dict[str, Column] = {}
        at, ids = self._joined("at"), self._joined("id")
        order = np.argsort(at, kind="stable")
        # Keep the later copy of a duplicate, as importing a log again may have added details.
        self._order: Column = order[previous_alike(ids[order][::-1])[::-1] == NONE]
        self._as_stored = np.array_equal(self._order, np.arange(len(at)))

    def __len__(self) -> int:
        return len(self._order)

    def __getitem__(self, name: str) -> Column:
        if name not in self._columns:
            self._columns[name] = self._ordered(self._joined(name))
        return self._columns[name]

    def has(self, flag: Flag) -> Column:
        flagged: Column = self["flags"] & flag.value != 0
        return flagged

    @cached_property
    def ids(self) -> list[str]:
        stored = b"".join(chunk.ids for chunk in self._chunks).decode().split("\0")
        return [stored[row] for row in self._order.tolist()]

    @cached_property
    def routes(self) -> tuple[Column, list[Route]]:
        """Return each row's index in the list of routes, and that list."""
        return self._recoded("route", (chunk.routes for chunk in self._chunks))

    @cached_property
    def categories(self) -> tuple[Column, list[str | None]]:
        return self._recoded("category", (chunk.categories for chunk in self._chunks))

    @cached_property
    def feedback(self) -> tuple[Column, list[str]]:
        """Return all feedback, oldest first, and the segment of each."""
        parts = [np.frombuffer(chunk.feedback, FEEDBACK) for chunk in self._chunks]
        segments = np.repeat(np.arange(len(parts)), [len(part) for part in parts])
        joined = np.concatenate(parts)
        order = np.argsort(joined["at"], kind="stable")
        return joined[order], [self._chunks[at].segment for at in segments[order].tolist()]

    def place(self, row: int) -> tuple[str, int]:
        """Return the segment and position of a row's exchange."""
        at, offset = self._find(row)
        return self._chunks[at].segment, int(self._chunks[at].column("position")[offset])

    def id_at(self, row: int) -> str:
        at, offset = self._find(row)
        ids = self._chunks[at].ids
        if at not in self._id_bounds:
            self._id_bounds[at] = np.append(-1, np.flatnonzero(np.frombuffer(ids, "u1") == 0))
        before, end = self._id_bounds[at][offset : offset + 2]
        return ids[before + 1 : end].decode()

    def _find(self, row: int) -> tuple[int, int]:
        """Return the index of a row's chunk, and the row's index in that chunk."""
        stored = int(self._order[row])
        at = bisect_right(self._starts, stored) - 1
        return at, stored - self._starts[at]

    def _joined(self, name: str) -> Column:
        return np.concatenate([chunk.column(name) for chunk in self._chunks])

    def _ordered(self, stored: Column) -> Column:
        return stored if self._as_stored else stored[self._order]

    def _recoded(self, name: str, lists: Iterable[Sequence[T]]) -> tuple[Column, list[T]]:
        codes: dict[T, int] = {}
        parts = [
            np.array([codes.setdefault(v, len(codes)) for v in values], "i4")[chunk.column(name)]
            for chunk, values in zip(self._chunks, lists, strict=True)
        ]
        return self._ordered(np.concatenate(parts)), list(codes)
