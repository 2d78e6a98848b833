"""An estimated value with its confidence interval."""

from msgspec import Struct


class Estimate(Struct, frozen=True):
    """A value and its 95% interval. An end that is undefined is None."""

    value: float
    low: float | None
    high: float | None

    def times(self, factor: float) -> "Estimate":
        """Multiply the value and its ends. A negative factor swaps the ends."""
        ends = (self.low, self.high) if factor >= 0 else (self.high, self.low)
        low, high = (None if end is None else end * factor for end in ends)
        return Estimate(self.value * factor, low, high)
