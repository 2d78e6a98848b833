"""A number and how sure it is."""

from msgspec import Struct


class Estimate(Struct, frozen=True):
    """A value and its 95% interval. An end that is undefined is None."""

    value: float
    low: float | None
    high: float | None
