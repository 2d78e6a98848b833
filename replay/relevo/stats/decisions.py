"""Tests that stay honest when there are many of them, and how many cases a test needs."""

import math
from collections.abc import Callable

import numpy as np

from relevo.stats.clusters import Mask
from relevo.stats.student import ALPHA, z_quantile

POWER = 0.8
SAFE_ALPHA = 2 * ALPHA
"""`safe` reads one end of an interval, so this holds any false `safe` in a family to 5%."""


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
    return math.ceil((z_quantile() + z_quantile(2 * (1 - POWER))) ** 2 * variance / gap**2)
