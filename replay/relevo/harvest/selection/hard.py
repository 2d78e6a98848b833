"""Chooses failed and unusual (extreme) calls. They are not random, so no estimate uses them."""

from collections import Counter, defaultdict, deque
from collections.abc import Iterator

import numpy as np

from relevo.harvest.selection.drawing import conversation_cap
from relevo.harvest.selection.duplicates import Duplicates, words_of
from relevo.traffic import BITS, Column, Flag, Traffic, Units, distinct

_READS_PER_CASE = 10
_LONG_FROM = 500
_RARE_SHARE = 0.01
_TOPIC_POOL = 1500
_FEWEST_FOR_TOPICS = 30


def hard_cases(
    units: Units,
    duplicates: Duplicates,
    ranked: Column,
    size: int,
    sampled: list[int],
    failures_only: bool,
) -> dict[int, str | None]:
    """Choose up to `size` rows. Map each to why it is extreme, or to None if it is a failure.

    Failure signals, kinds of extreme and call sites take turns, so that a common failure does not
    crowd out a rare one. Extremes fill at most a quarter of `size`.
    """
    traffic = units.traffic
    signals, site_of = units.signals[ranked], traffic.site_of
    failed = ranked[signals != 0]
    kinds: list[tuple[str | None, Column]] = [
        (None, failed[units.signals[failed] & bit != 0]) for bit in BITS.values()
    ]
    if not failures_only:
        healthy = ranked[signals == 0]
        kinds += [(why, find(traffic, healthy)) for why, find in _EXTREMES]
    queue = deque(
        (why, _round_robin(rows, site_of[rows], _READS_PER_CASE * size)) for why, rows in kinds
    )
    covered = {duplicates.group(row) for row in sampled}
    seen = set(sampled)
    chosen: dict[int, tuple[int, str | None]] = {}
    conversations: Counter[int] = Counter()
    extremes = 0
    while queue and len(chosen) < size:
        why, rows = queue.popleft()
        if why and extremes >= size // 4:
            continue
        for row in rows:
            conversation = traffic.links.conversations[row]
            if row in seen or conversations[conversation] >= conversation_cap(size):
                continue
            seen.add(row)
            if (group := duplicates.group(row)) is None or group in covered or group in chosen:
                continue
            chosen[group] = (row, why)
            conversations[conversation] += 1
            extremes += why is not None
            queue.append((why, rows))
            break
    return dict(chosen.values())


def _round_robin(rows: Column, sites: Column, most: int) -> Iterator[int]:
    """Yield every site's first row, then every site's second, and so on."""
    # A stable sort is much quicker on small integers.
    by_site = np.argsort(sites.astype(np.min_scalar_type(sites.max(initial=0))), kind="stable")
    counts = np.bincount(sites)
    turn = np.empty(len(rows), int)
    turn[by_site] = np.arange(len(rows)) - np.repeat(np.cumsum(counts) - counts, counts)
    early = np.flatnonzero(turn < most)
    yield from rows[early[np.argsort(turn[early], kind="stable")[:most]]].tolist()


def _very_long(traffic: Traffic, rows: Column) -> Column:
    """Find the calls in a site's longest 1% that are at least three times its median length."""
    table, sites = traffic.table, traffic.site_of[rows]
    whole = (table["input"] + table["cache_read"] + table["cache_write"])[rows]
    found = np.zeros(len(rows), bool)
    for site in distinct(sites):
        own = np.flatnonzero(sites == site)
        for sizes in (table["length"][rows[own]], whole[own]):
            median, top = np.quantile(sizes, (0.5, 0.99), method="lower")
            found[own] |= sizes >= max(top, 3 * int(median), _LONG_FROM)
    return rows[found]


def _hostile(traffic: Traffic, rows: Column) -> Column:
    return rows[np.flatnonzero(traffic.table.has(Flag.hostile)[rows])]


def _rare(traffic: Traffic, rows: Column) -> Column:
    """Find a few calls from each site, and each category, that has under 1% of the rows."""
    found: list[int] = []
    for codes in (traffic.site_of[rows], traffic.table.categories[0][rows]):
        calls = np.bincount(codes)
        rare = np.flatnonzero((calls < _RARE_SHARE * len(rows))[codes])
        kinds = len(np.unique(codes[rare]))
        found += _round_robin(rows[rare], codes[rare], 3 * kinds)
    return np.array(found, int)


def _off_topic(traffic: Traffic, rows: Column) -> Column:
    """Find, in a random pool, opening messages whose words few others at their site use."""
    table = traffic.table
    opening = rows[((table["was_asked"] == 0) & (table["previous"] == 0))[rows]]
    pool = list(_round_robin(opening, traffic.site_of[opening], _TOPIC_POOL))
    # Reading in time order unpacks each of the store's blocks only once.
    stems_of = {row: _stems(traffic, row) for row in sorted(pool)}
    sites: defaultdict[int, dict[int, set[str]]] = defaultdict(dict)
    for row in pool:
        if len(stems_of[row]) >= 2:
            sites[traffic.site_of[row]][row] = stems_of[row]
    found = []
    for messages in sites.values():
        used = Counter(stem for stems in messages.values() for stem in stems)
        usual = {stem for stem, count in used.items() if count > 1 + len(messages) / 100}
        fit = {row: len(stems & usual) / len(stems) for row, stems in messages.items()}
        if len(fit) >= _FEWEST_FOR_TOPICS and np.median(list(fit.values())) >= 0.6:
            found += [row for row in sorted(fit, key=fit.__getitem__) if fit[row] <= 0.25]
    return np.array(found, int)


def _stems(traffic: Traffic, row: int) -> set[str]:
    """Reduce a request's last message to the first five letters of each longer word."""
    call = traffic.decoded_at(row)
    words = words_of(call[0].messages[-1].text[:1000]) if call and call[0].messages else []
    return {word[:5] for word in words if len(word) > 3 and word.isalpha()}


_EXTREMES = (
    ("very long", _very_long),
    ("hostile", _hostile),
    ("off-topic", _off_topic),
    ("rare", _rare),
)
