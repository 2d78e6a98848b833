"""The intervals on a paired difference that were tried. Each gives its ends for every run."""

import numpy as np
from scipy.special import stdtrit

from benchmarks.coverage.worlds import Design
from relevo.stats.clusters import Clusters
from relevo.stats.intervals import DIFFERENCE, bounded
from relevo.stats.student import z_quantile

Ends = tuple[np.ndarray, np.ndarray]


def naive(values: np.ndarray, design: Design, data: Clusters) -> Ends:
    """The mean, give or take 1.96 errors, as if the cases were independent and weighed the same."""
    reach = z_quantile() * values.std(axis=1, ddof=1) / np.sqrt(values.shape[1])
    return data.mean() - reach, data.mean() + reach


def clustered_t(values: np.ndarray, design: Design, data: Clusters) -> Ends:
    """On independent cases of equal weight, this is the paired t interval."""
    reach = stdtrit(design.cluster[-1], 0.975) * data.standard_error()
    return data.mean() - reach, data.mean() + reach


def pseudo_counts(values: np.ndarray, design: Design, data: Clusters) -> Ends:
    """Bonett and Price: one imagined cluster each way, beside the effective number of real ones."""
    count = data.effective_count()
    mean = data.mean() * count / (count + 2)
    square = (data.sum(data.share * data.value**2) * count + 2) / (count + 2)
    reach = z_quantile() * np.sqrt((square - mean**2) / (count + 2))
    return mean - reach, mean + reach


def relevo(values: np.ndarray, design: Design, data: Clusters) -> Ends:
    found = bounded(data, DIFFERENCE)
    return found.low, found.high


METHODS = {
    "Naive normal": naive,
    "Clustered t": clustered_t,
    "Pseudo-counts": pseudo_counts,
    "Relevo": relevo,
}
