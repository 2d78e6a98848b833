"""Normal and Student quantiles. Importing SciPy for them would cost more than a whole report."""

import math
from functools import lru_cache
from statistics import NormalDist

ALPHA = 0.05


def z_quantile(alpha: float = ALPHA) -> float:
    """Return the two-sided critical value of the normal distribution at level `alpha`."""
    return -NormalDist().inv_cdf(alpha / 2)


@lru_cache(maxsize=4096)
def t_quantile(df: int, alpha: float = ALPHA) -> float:
    """Return the two-sided critical value of Student's t, or infinity if `df` is below 1."""
    if df < 1:
        return math.inf
    z = z_quantile(alpha)
    if df > 60:
        # Abramowitz and Stegun 26.7.5.
        terms = (
            (z**3 + z) / 4,
            (5 * z**5 + 16 * z**3 + 3 * z) / 96,
            (3 * z**7 + 19 * z**5 + 17 * z**3 - 15 * z) / 384,
            (79 * z**9 + 776 * z**7 + 1482 * z**5 - 1920 * z**3 - 945 * z) / 92160,
        )
        return z + sum(term / df**power for power, term in enumerate(terms, 1))
    # With t = √df·tan(angle) the density is a power of the cosine, so the distribution function is
    # concave in the angle, and Newton's method climbs to the root from below.
    scale = 2 * math.exp(math.lgamma((df + 1) / 2) - math.lgamma(df / 2)) / math.sqrt(math.pi)
    angle = math.atan(z / math.sqrt(df))
    for _ in range(100):
        step = (1 - alpha - scale * _cosine_integral(df - 1, angle)) / (
            scale * math.cos(angle) ** (df - 1)
        )
        angle += step
        if step < 1e-11:
            break
    return math.sqrt(df) * math.tan(angle)


def _cosine_integral(power: int, angle: float) -> float:
    sine, cosine = math.sin(angle), math.cos(angle)
    total = sine if power % 2 else angle
    for n in range(2 + power % 2, power + 1, 2):
        total = (cosine ** (n - 1) * sine + (n - 1) * total) / n
    return total
