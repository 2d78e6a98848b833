"""How well a judge matches a person, and what its errors do to a result."""

import math
from collections import Counter
from collections.abc import Iterable
from typing import Self

from msgspec import Struct

from relevo.stats.clusters import Clusters
from relevo.stats.estimate import Estimate
from relevo.stats.intervals import add, bounded, proportion
from relevo.stats.student import z_quantile


class Tally(Struct, frozen=True):
    """Answers that both a person and a judge graded."""

    both_pass: int
    both_fail: int
    too_kind: int
    """The judge passed what the person failed."""
    too_harsh: int

    @classmethod
    def of(cls, pairs: Iterable[tuple[bool, bool | None]]) -> Self:
        """Count `(person, judge)` pairs, leaving out those that the judge did not grade."""
        seen = Counter(pairs)
        return cls(seen[True, True], seen[False, False], seen[False, True], seen[True, False])

    @property
    def labels(self) -> int:
        return self.both_pass + self.both_fail + self.too_kind + self.too_harsh

    def agreement(self) -> Estimate | None:
        return proportion(self.both_pass + self.both_fail, self.labels)

    def kappa(self) -> Estimate | None:
        """Cohen's kappa. None when both gave one grade throughout, which chance explains.

        The interval is the score interval of the disagreements, over those expected by chance. The
        usual normal one has no width when ten labels all agree.
        """
        n = self.labels
        person, judge = self.both_pass + self.too_harsh, self.both_pass + self.too_kind
        by_chance = (person * (n - judge) + judge * (n - person)) / max(n, 1) ** 2
        seen = proportion(self.too_kind + self.too_harsh, n)
        if not by_chance or seen is None or seen.low is None or seen.high is None:
            return None
        return Estimate(*(max(1 - d / by_chance, -1) for d in (seen.value, seen.high, seen.low)))

    def youden(self) -> Estimate | None:
        """Sensitivity + specificity − 1: the share of a true difference that the judge shows."""
        caught = proportion(self.both_fail, self.both_fail + self.too_kind)
        wronged = proportion(self.too_harsh, self.both_pass + self.too_harsh)
        return add([(1, caught), (-1, wronged)]) if caught and wronged else None

    def true_rate(self, judged: float, cases: float) -> Estimate | None:
        """The rate that a person would give, from the judge's rate on `cases` independent cases.

        Rogan and Gladen's estimator, with the interval of Lee et al. (arXiv 2511.21140). None when
        the judge is no better than chance.
        """
        bad, good = self.both_fail + self.too_kind, self.both_pass + self.too_harsh
        if not bad or not good:
            return None
        power = self.both_fail / bad + self.both_pass / good - 1
        q0, q1 = (self.both_fail + 1) / (bad + 2), (self.both_pass + 1) / (good + 2)
        if power <= 0 or q0 + q1 <= 1:
            return None
        value = (judged + self.both_fail / bad - 1) / power
        z = z_quantile()
        p = (cases * judged + z * z / 2) / (cases + z * z)
        theta = (p + q0 - 1) / (q0 + q1 - 1)
        v0, v1 = q0 * (1 - q0) / (bad + 2), q1 * (1 - q1) / (good + 2)
        centre = theta + 2 * z * z * (theta * v1 - (1 - theta) * v0)
        variance = p * (1 - p) / (cases + z * z) + (1 - theta) ** 2 * v0 + theta**2 * v1
        reach = z * math.sqrt(variance) / (q0 + q1 - 1)
        value, low, high = (min(max(x, 0.0), 1.0) for x in (value, centre - reach, centre + reach))
        return Estimate(value, low, high) if low < high else Estimate(value, None, None)


def unshrink(difference: Estimate, youden: Estimate) -> Estimate:
    """Undo the shrinking of a difference by a judge that errs alike on both models."""
    if youden.low is None or youden.high is None or youden.low <= 0:
        return Estimate(difference.value, -1.0, 1.0)
    ends = [
        end / factor
        for end in (difference.low, difference.high)
        if end is not None
        for factor in (youden.low, youden.high)
    ]
    value, low, high = (
        min(max(x, -1.0), 1.0)
        for x in (difference.value / youden.value, min(ends, default=-1), max(ends, default=1))
    )
    return Estimate(value, low, high)


def judge_bias(errors: Clusters) -> Estimate:
    """What to add to a judged difference, from cases where a person graded both answers.

    Each value is the person's difference less the judge's. Adding their mean is prediction-powered
    inference with λ = 1, which also takes out a judge's liking for one of the models.
    """
    size = max(1.0, float(abs(errors.value).max()))
    bias = bounded(errors, (-size, size)).estimate()
    assert bias is not None
    return bias
