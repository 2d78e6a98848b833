"""Tests that stay honest when there are many of them, and how many cases a test needs."""

import math
from bisect import bisect_left
from collections.abc import Callable

import numpy as np

from relevo.stats.clusters import Clusters, Mask
from relevo.stats.intervals import DIFFERENCE, bounded
from relevo.stats.student import ALPHA, z_quantile

POWER = 0.8
SAFE_ALPHA = 2 * ALPHA
"""`safe` reads one end of an interval, so this holds any false `safe` in a family to 5%."""
_LEAST_GAP = 1e-6
_ERRORS_APART = z_quantile() + z_quantile(2 * (1 - POWER))


def holm(rejects: Callable[[float], Mask], family: Mask, alpha: float = ALPHA) -> Mask:
    """Holm's step-down, for tests given as intervals: `rejects(level)` tries them all at a level.

    Only those in `family` count or can be rejected, and none is tried at a laxer level than 5%.
    """
    rejected = np.zeros(len(family), bool)
    while remaining := int((family & ~rejected).sum()):
        fresh = rejects(min(alpha / remaining, ALPHA)) & family & ~rejected
        if not fresh.any():
            break
        rejected |= fresh
    return rejected


def cases_needed(variance: float, gap: float) -> int:
    """Independent cases that show a difference of `gap` four times in five (Miller, section 5)."""
    return math.ceil(_ERRORS_APART**2 * variance / gap**2)


def clusters_needed(differences: Clusters, margin: float) -> int | None:
    """Fresh clusters that would settle a verdict four times in five, and no fewer than were seen.

    The run must tell the difference from the margin or from zero, whichever is further. A lead seen
    on too few cases is not counted on. None if there is no difference, or no gap to show.
    """
    mean, seen = float(differences.mean()[0]), int(differences.count()[0])
    gap = max(margin + min(mean, 0), -mean)
    if math.isnan(mean) or gap < _LEAST_GAP:
        return None
    # A candidate that sits at the margin differs on at least that share of the clusters.
    least = margin * (1 - margin) / differences.effective_count()[0]
    variance = seen * float(np.fmax(differences.standard_error()[0] ** 2, least))
    start = max(cases_needed(variance, gap), seen)

    # That formula is for a normal interval, which is far too narrow where the clusters are alike.
    def decides(clusters: int) -> bool:
        found = bounded(differences, DIFFERENCE, times=clusters / seen)
        reach = found.high[0] - mean if gap == -mean else mean - found.low[0]
        return bool(reach / z_quantile() * _ERRORS_APART <= gap)

    end = start
    while not decides(end):
        end *= 2
    return start + bisect_left(range(start, end), True, key=decides)
