"""Joins and groups columns of 64-bit hashes, fast enough for millions of rows.

Sorting plain integers is several times faster than `argsort`, so each hash's lowest bits are
replaced by its row number. One sort then orders the rows by hash and, within a hash, by time.
"""

import numpy as np

from relevo.traffic.rows import Column, digest

NONE = -1
_TOP_BITS = 18
_FEW = 2**_TOP_BITS // 8


def _sorted_with_rows(hashes: Column, size: int) -> tuple[Column, Column]:
    """Sort the nonzero hashes, each with its row in its low bits. Return them and their rows."""
    low = np.uint64((1 << size.bit_length()) - 1)
    rows = np.flatnonzero(hashes)
    packed = (hashes if len(rows) == len(hashes) else hashes[rows]) & ~low
    packed |= rows.view("u8")
    packed.sort()
    return packed, (packed & low).view("i8")


def groups(hashes: Column) -> tuple[Column, Column]:
    """Return each row's group, or NONE for a hash of 0, and each group's first row."""
    packed, rows = _sorted_with_rows(hashes, len(hashes))
    packed >>= np.uint64(len(hashes).bit_length())
    opens = np.ones(len(rows), bool)
    opens[1:] = packed[1:] != packed[:-1]
    group = np.full(len(hashes), NONE)
    group[rows] = np.cumsum(opens) - 1
    return group, rows[opens]


class RowsByHash:
    """Lists the rows that have a given hash, other than 0, in order."""

    def __init__(self, hashes: Column) -> None:
        self._hashes = hashes
        self._packed, self._rows = _sorted_with_rows(hashes, len(hashes))
        self._packed >>= np.uint64(len(hashes).bit_length())

    def __getitem__(self, wanted: np.uint64) -> Column:
        high = wanted >> np.uint64(len(self._hashes).bit_length())
        first, end = self._packed.searchsorted(high), self._packed.searchsorted(high, "right")
        rows = self._rows[first:end]
        found: Column = rows[self._hashes[rows] == wanted]
        return found


def previous_alike(hashes: Column) -> Column:
    """Find for each row the last one before it with the same hash, or NONE."""
    packed, rows = _sorted_with_rows(hashes, len(hashes))
    packed >>= np.uint64(len(hashes).bit_length())
    pairs = np.flatnonzero(packed[1:] == packed[:-1])
    earlier, later = rows[pairs], rows[pairs + 1]
    same = hashes[earlier] == hashes[later]
    previous = np.full(len(hashes), NONE)
    previous[later[same]] = earlier[same]
    return previous


def match(wanted: Column, offered: Column, later_too: bool = False) -> Column:
    """Find for each hash in `wanted` the last earlier row with that hash in `offered`, or NONE.

    Rows that want the same hash get different matches while there are enough, so two conversations
    that open alike stay apart. `later_too` allows a later row, as recorders' clocks can differ.
    """
    size = max(len(wanted), len(offered))
    found = np.full(len(wanted), NONE)
    if not wanted.any() or not offered.any():
        return found
    wants, wanting = _sorted_with_rows(wanted, size)
    offers, offering = _sorted_with_rows(_worth_sorting(offered, wants), size)
    if not len(offers):
        return found
    shift = np.uint64(size.bit_length())
    first = np.searchsorted(offers, wants >> shift << shift)
    last = np.searchsorted(offers, wants) - 1
    # Among rows that want the same hash, each must match an earlier row than the next one does. A
    # running minimum from the end ensures that; the large term in `step` restarts it at each hash.
    step = np.arange(len(wants)) - first * 4 * size
    own = np.minimum.accumulate((last - step)[::-1])[::-1] + step
    chosen = offering[np.minimum(np.maximum(own, first), len(offers) - 1)]
    good = (offered[chosen] == wanted[wanting]) & (later_too | (last >= first))
    found[wanting[good]] = chosen[good]
    return found


def _worth_sorting(offered: Column, wants: Column) -> Column:
    """If few hashes are wanted, set to 0 most of the offered ones that match none of them."""
    if len(wants) > _FEW:
        return offered
    is_wanted = np.zeros(2**_TOP_BITS, bool)
    is_wanted[wants >> np.uint64(64 - _TOP_BITS)] = True
    kept: Column = offered * is_wanted[(offered >> np.uint64(64 - _TOP_BITS)).view("i8")]
    return kept


def lookup(wanted: Column, offered: Column) -> Column:
    """Find for each hash in `wanted` a row that has it in `offered`, in any order, or NONE."""
    return match(wanted, offered, later_too=True)


def distinct(codes: Column) -> list[int]:
    """List the values of a column of small codes, or NONE, in order. `np.unique` is far slower."""
    found: list[int] = (np.flatnonzero(np.bincount(codes - NONE)) + NONE).tolist()
    return found


def scrambled(hashes: Column, seed: str) -> Column:
    """Turn each hash into a random number that depends on it and on the seed alone."""
    bits: Column = hashes ^ np.uint64(digest(seed))
    # The finalizer of SplitMix64, without the last shift, which changes only the low bits.
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        bits = (bits ^ bits >> np.uint64(shift)) * np.uint64(factor)
    return bits


def roots(parents: Column) -> Column:
    """Follow `parents` from each row, and return the row with no parent at which it ends."""
    root = np.where(parents == NONE, np.arange(len(parents)), parents)
    moving = np.flatnonzero(parents != NONE)
    # Each round doubles the distance followed. The limit on rounds stops a cycle from looping.
    for _ in range(len(parents).bit_length()):
        above = root[root[moving]]
        moved = above != root[moving]
        root[moving] = above
        moving = moving[moved]
    return root
