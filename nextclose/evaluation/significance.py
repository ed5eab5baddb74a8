"""Tests of whether one forecast has less error than another."""

import math
from itertools import pairwise

import numpy as np

from nextclose.arrays import Array, Index

_erfc = np.vectorize(math.erfc, otypes=[float])


def t_of_means(values: Array, edges: Index, horizon: int = 1, least: float = 0.0) -> Array:
    """The t statistic of each run's mean, with Newey and West's variance over n^(1/3) lags.

    Run i is `values[edges[i] : edges[i + 1]]`. Runs of one length are worked out together. The
    variance is taken to be at `least` so much for each value.

    Spans that overlap get three more lags for each day that they share. So long a window leaves few
    degrees of freedom, and the result is then the normal score with the same p-value.
    """
    lengths = np.diff(edges)
    statistics = np.full(len(lengths), np.nan)
    spans = list(pairwise(edges))
    for n in np.unique(lengths[lengths >= 3]).tolist():
        runs = np.flatnonzero(lengths == n)
        series = np.stack([values[slice(*spans[run])] for run in runs])
        width, means = math.ceil(n ** (1 / 3)) + 3 * horizon - 2, series.mean(axis=1)
        # With Bartlett's weights, the variance is the mean square of moving sums.
        running = np.zeros((len(runs), n + 2 * width - 1))
        running[:, width : width + n] = series - means[:, None]
        np.cumsum(running, axis=1, out=running)
        moving = running[:, width:] - running[:, :-width]
        variance = np.maximum(np.vecdot(moving, moving) / width, n * least)
        statistics[runs] = n * means / np.sqrt(np.where(variance > 0, variance, np.nan))
        if horizon > 1:
            # Bartlett's weights and the estimated mean each take a known part off the variance.
            kept = (1 - horizon / (3 * width)) * max(1 - width / n + (width / n) ** 2 / 3, 1 / 3)
            statistics[runs] = _as_normal(statistics[runs] * kept**0.5, 1 + n / width)
    return statistics


def _as_normal(statistics: Array, freedom: float) -> Array:
    from nextclose.linear.distributions import normal_quantile, t_pvalue  # scipy is slow to load

    beyond = np.maximum(t_pvalue(statistics, freedom) / 2, 1e-300)
    return np.asarray(-np.sign(statistics) * normal_quantile(beyond))


def upper_tail(statistics: Array) -> Array:
    """The chance that a standard normal variable is larger."""
    with np.errstate(invalid="ignore"):
        return np.asarray(_erfc(statistics / math.sqrt(2)) / 2)


def benjamini_hochberg(pvalues: Array) -> Array:
    """For each test, the lowest false discovery rate at which it passes. NaN is no test."""
    # scipy.stats has this, but loading it takes longer than a whole forecast of 240 symbols.
    order = np.argsort(pvalues)[: np.count_nonzero(~np.isnan(pvalues))]
    ratios = pvalues[order] * len(order) / np.arange(1, len(order) + 1)
    corrected = np.full(len(pvalues), np.nan)
    corrected[order] = np.minimum.accumulate(ratios[::-1])[::-1].clip(max=1)
    return corrected
