"""Sums in which an unknown amount is not taken for zero."""

from collections.abc import Iterable


def total(amounts: Iterable[float | None]) -> float | None:
    """Add up amounts. The sum is unknown if any of them is."""
    so_far = 0.0
    for amount in amounts:
        if amount is None:
            return None
        so_far += amount
    return so_far
