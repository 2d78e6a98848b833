"""Draws the stratified random sample, and works out how many calls each case represents.

A stratum is one call site in the period between two harvests. Every exchange has a fixed random
rank, and a stratum is read in that order, so a later or larger sample contains the earlier one.

A conversation gets at most its proportional share of the cases, rounded up. A further call from it,
or a near-duplicate of an earlier call, adds weight to an existing case instead of making one.

Reading stops just before the first call that would need one case too many. With that stopping rule,
the mean of the calls read is unbiased (Pathak, Annals of Statistics 4, 1976).
"""

import heapq
import math
from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import cached_property

import numpy as np

from relevo.cases.weights import CaseWeight, Sample
from relevo.harvest.selection.duplicates import Duplicates
from relevo.traffic import NONE, Column, Traffic, distinct, scrambled

# These limit the rows read, so that traffic which is nearly all duplicates is not read to its end.
_DRAWS_PER_CASE = 10
_FEWEST_DRAWS = 50
_COSTLY_SHARE = 0.1
# A site's own `safe` verdict needs about 100 conversations on which the models agree. The extra
# cases allow for conversations on which they disagree.
_CASES_TO_DECIDE = 150


def shuffled(traffic: Traffic, rows: Column, seed: int) -> Column:
    """Put rows in a random order, which depends on the seed and on each exchange's id alone."""
    return rows[np.argsort(scrambled(traffic.table["id"][rows], str(seed)))]


def conversation_cap(size: int) -> int:
    """Return the most cases that one conversation can have in a sample of this size."""
    return max(3, size // 40)


def least_cases(traffic: Traffic, rows: Column) -> dict[int, int]:
    """Return the minimum number of cases for each site with 10% or more of the spend, by index."""
    sites = np.array(distinct(traffic.site_of[rows]))
    costs = np.nan_to_num(traffic.table["cost_usd"]) * traffic.table["stands_for"]
    spend = np.bincount(traffic.site_of, costs)[sites]
    costly = sites[(spend > 0) & (spend >= _COSTLY_SHARE * spend.sum())]
    return dict.fromkeys(costly.tolist(), _CASES_TO_DECIDE)


class Stratum:
    """Draws the cases of one call site in one period."""

    def __init__(
        self, traffic: Traffic, duplicates: Duplicates, rows: Column, cases: float, cap: int
    ) -> None:
        """Prepare to draw from `rows`. `cases` is roughly how many cases will be requested."""
        self.rows = rows
        self.draws: list[tuple[int, int]] = []
        """Each row drawn, with the group of near-duplicates whose case it adds weight to."""
        self.groups: set[int] = set()
        self._conversations = traffic.links.conversations
        self._duplicates = duplicates
        self._cap = cap
        self._most_draws = _FEWEST_DRAWS + int(_DRAWS_PER_CASE * cases)
        self._cases_per_call = cases / len(rows)
        self._read = 0
        self._groups_of_conversation: defaultdict[int, list[int]] = defaultdict(list)

    def add_case(self) -> bool:
        """Draw rows until there is one more case. Return False if the stratum has run out."""
        before = len(self.groups)
        while len(self.groups) == before and self._read < min(len(self.rows), self._most_draws):
            self._take(self._next_group())
        return len(self.groups) > before

    def finish(self, kept_rows: set[int], kept_groups: dict[int, int]) -> None:
        """Keep drawing rows until the next one would need a case that the suite does not have."""
        while self._read < len(self.rows):
            kept = int(self.rows[self._read]) in kept_rows
            if self._read >= self._most_draws and not kept:
                break
            group = self._next_group()
            if not (kept or group is None or group in self.groups or group in kept_groups):
                break
            self._take(group)

    def _next_group(self) -> int | None:
        """Return the next row's duplicate group, or an earlier one if its conversation is full."""
        row = int(self.rows[self._read])
        earlier = self._groups_of_conversation[self._conversations[row]]
        if earlier and len(earlier) >= (cap := self._cap_of(self._conversations[row])):
            return earlier[len(earlier) % cap]
        return self._duplicates.group(row)

    @cached_property
    def _sorted_conversations(self) -> Column:
        return np.sort(self._conversations[self.rows])

    def _cap_of(self, conversation: np.uint64) -> int:
        """Return the most cases that a conversation may have: its share of them, rounded up."""
        first, last = (
            int(np.searchsorted(self._sorted_conversations, conversation, side))
            for side in ("left", "right")
        )
        return min(math.ceil((last - first) * self._cases_per_call), self._cap)

    def _take(self, group: int | None) -> None:
        row = int(self.rows[self._read])
        self._read += 1
        if group is not None:
            self.draws.append((row, group))
            self.groups.add(group)
            self._groups_of_conversation[self._conversations[row]].append(group)


def draw(
    traffic: Traffic,
    duplicates: Duplicates,
    ranked: Column,
    size: int | None,
    previous: Sample,
    least: Mapping[int, int],
) -> tuple[Sample, set[int]]:
    """Sample the ranked rows, or take them all if `size` is None.

    `least` is the fewest cases to draw, by site. Return the suite's updated `Sample`, and the rows
    that become cases.
    """
    table = traffic.table
    at = table["at"][ranked]
    periods = previous.periods
    if not periods or at.max() > periods[-1]:
        periods = (*periods, float(at.max()))
    in_frame = np.zeros(len(table) + 1, bool)
    in_frame[ranked] = True

    # An earlier case keeps its weight if its call has expired or lies outside today's filters. All
    # other weights are worked out again below.
    strata: list[tuple[CaseWeight, ...]] = []
    old = [share for stratum in previous.strata for share in stratum]
    redrawn = iter(in_frame[traffic.rows_of(share.via or share.exchange for share in old)])
    for stratum in previous.strata:
        if rest := tuple(share for share in stratum if not next(redrawn)):
            strata.append(rest)

    chosen: set[int] = set()
    if size is None:
        chosen.update(ranked.tolist())
        stands_for, site_of = table["stands_for"].tolist(), traffic.site_of[ranked]
        for site in distinct(site_of):
            rows = ranked[site_of == site].tolist()
            strata.append(tuple(CaseWeight(table.ids[row], stands_for[row]) for row in rows))
    else:
        rows_of_old = traffic.rows_of(share.exchange for share in old)
        kept = set(rows_of_old[in_frame[rows_of_old]].tolist())
        period_of = np.searchsorted(periods, at)
        calls = np.bincount(traffic.site_of[ranked]).tolist()
        least_rates = {site: cases / calls[site] for site, cases in least.items()}
        drawn = [
            stratum
            for period in distinct(period_of)
            for stratum in _draw_period(
                traffic, duplicates, ranked[period_of == period], size, len(ranked), least_rates
            )
        ]
        strata += _weighted(traffic, duplicates, drawn, kept, chosen)
    since = min(float(at.min()), previous.since or np.inf)
    return Sample(seed=previous.seed, since=since, periods=periods, strata=tuple(strata)), chosen


def _draw_period(
    traffic: Traffic,
    duplicates: Duplicates,
    ranked: Column,
    size: int,
    population: int,
    least_rates: Mapping[int, float],
) -> list[Stratum]:
    """Draw one period's strata. `least_rates` is the minimum ratio of cases to calls, by site."""
    site_of = traffic.site_of[ranked]
    calls = np.bincount(site_of)
    sites = np.argsort(-calls, kind="stable")[: np.count_nonzero(calls)]
    # Each stratum needs a case, so with many sites the smallest are merged into one stratum.
    most = max(size // 4, min(size, 10))
    if len(sites) > most:
        site_of = np.where(np.isin(site_of, sites[: most - 1]), site_of, NONE)
    strata, floors = [], []
    for site in distinct(site_of):
        rows = ranked[site_of == site]
        floors.append(round(least_rates.get(site, 0) * len(rows)))
        cases = max(size * len(rows) / len(ranked), floors[-1])
        strata.append(Stratum(traffic, duplicates, rows, cases, conversation_cap(size)))

    # Allocate by the Huntington-Hill method: each stratum gets one case, and each further case goes
    # where it lowers the variance most.
    queue = [(-np.inf, place) for place in range(len(strata))]
    left = max(len(strata), -(-size * len(ranked) // population))
    while queue and left:
        _, place = heapq.heappop(queue)
        if (stratum := strata[place]).add_case():
            left -= 1
            cases = len(stratum.groups)
            heapq.heappush(queue, (-len(stratum.rows) / (cases * (cases + 1)) ** 0.5, place))
    for stratum, floor in zip(strata, floors, strict=True):
        while len(stratum.groups) < floor and stratum.add_case():
            pass
    return strata


def _weighted(
    traffic: Traffic,
    duplicates: Duplicates,
    strata: list[Stratum],
    kept: set[int],
    chosen: set[int],
) -> Iterator[tuple[CaseWeight, ...]]:
    """Share each stratum's calls among its cases, and add those cases' rows to `chosen`.

    `kept` holds the rows that an earlier harvest made into cases.
    """
    stands_for = traffic.table["stands_for"]
    case_of = {g: row for row in sorted(kept) if (g := duplicates.group(row)) is not None}
    for stratum in strata:
        stratum.finish(kept, case_of)
    for stratum in strata:
        for row, group in stratum.draws:
            case_of.setdefault(group, row)
    used = {row if row in kept else case_of[g] for s in strata for row, g in s.draws}
    for stratum in strata:
        drawn: defaultdict[int, list[int]] = defaultdict(list)
        for row, group in stratum.draws:
            drawn[row if row in kept else case_of[group]].append(row)
        # An earlier case that this draw did not reach stands for its own call alone.
        alone = stratum.rows[np.isin(stratum.rows, list(kept - used))]
        calls = stands_for[stratum.rows].sum(dtype=float) - stands_for[alone].sum(dtype=float)
        scale = calls / max(stands_for[[row for row, _ in stratum.draws]].sum(dtype=float), 1)
        name = traffic.table.id_at
        shares = [CaseWeight(name(row), float(stands_for[row])) for row in alone.tolist()]
        for case, rows in drawn.items():
            chosen.add(case)
            weight = round(float(scale * stands_for[rows].sum(dtype=float)), 6)
            shares.append(CaseWeight(name(case), weight, None if case in rows else name(rows[0])))
        if shares:
            yield tuple(shares)
