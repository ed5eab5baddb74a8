"""Lags and rolling windows over a symbol's own bars. They look back only."""

from dataclasses import dataclass
from functools import cached_property

import bottleneck as bn
import numpy as np
import pandas as pd

from nextclose.arrays import Array, Index, Mask

_SHARED_LAGS = 256  # lags up to this are views of one array, and take no memory of their own
_RESIDUE = 1e-11  # of the largest value: well above the rounding of 100,000 additions


@dataclass(frozen=True, eq=False)
class Packing:
    """Closes the holes in each row of a (symbols, days) array, so that a window counts bars."""

    present: Mask

    @cached_property
    def _holes(self) -> tuple[Index, Mask]:
        """The rows with a hole, and where their bars lie once pushed to the right."""
        counts, width = np.count_nonzero(self.present, axis=1), self.present.shape[1]
        rows = np.flatnonzero((counts > 0) & (self.present.argmax(axis=1) + counts < width))
        return rows, np.arange(width) >= width - counts[rows, None]

    def pack(self, values: Array) -> Array:
        """Push each row's bars to the right, with NaN before them."""
        if not (np.isnan(values) | self.present).all():
            values = np.where(self.present, values, np.nan)
        rows, packed = self._holes
        return _move(values, rows, self.present[rows], packed)

    def unpack(self, values: Array) -> Array:
        """Put each row's bars back on their days."""
        rows, packed = self._holes
        return _move(values, rows, packed, self.present[rows])


def _move(values: Array, rows: Index, source: Mask, destination: Mask) -> Array:
    if not len(rows):
        return values
    result, moved = values.copy(), np.full(source.shape, np.nan)
    moved[destination] = values[rows][source]
    result[rows] = moved
    return result


@dataclass(frozen=True, eq=False)
class Rolling:
    """Windows over packed values, (symbols, bars). Each ends at its own bar, and skips NaN."""

    values: Array

    @cached_property
    def _padded(self) -> Array:
        return _after_nans(self.values, _SHARED_LAGS)

    @cached_property
    def _residue(self) -> float:
        """How much of earlier values a running sum may leave in a window of zeros, if any."""
        has_zeros = (self.values == 0).any()
        return _RESIDUE * max(bn.nanmax(self.values), -bn.nanmin(self.values)) if has_zeros else 0.0

    def lag(self, n: int) -> Array:
        """The value n bars before the target, so that lag 1 is the origin's own."""
        width = self.values.shape[1]
        if n > _SHARED_LAGS:
            return _after_nans(self.values, min(n - 1, width))[:, :width]
        return self._padded[:, _SHARED_LAGS + 1 - n :][:, :width]

    def change(self, n: int) -> Array:
        return self.values - self.lag(n + 1)

    def total(self, n: int) -> Array:
        """The sum of the last n bars, or of as many as there are. NaN if there are none."""
        return np.asarray(bn.move_sum(self.values, min(n, self.values.shape[1]), 1))

    def recent(self, n: int) -> Array:
        """The mean of the last n bars, or of as many as there are."""
        if n == 1 or not self.values.size:
            return self.values
        means: Array = bn.move_mean(self.values, min(n, self.values.shape[1]), 1)
        if self._residue and (tiny := (np.abs(means) < self._residue) & (means != 0)).any():
            rows = np.flatnonzero(tiny.any(axis=1))  # a window of zeros must give exactly zero
            means[rows] *= Rolling(np.abs(np.sign(self.values[rows]))).total(n) > 0
        return means

    def mean(self, n: int) -> Array:
        return self.values if n == 1 else self._once_full(self.recent(n), n)

    def sum(self, n: int) -> Array:
        return self.mean(n) * n

    def statistic(self, n: int, name: str, **options: float) -> Array:
        """One of pandas' rolling statistics."""
        window = pd.DataFrame(self.values.T).rolling(n, min_periods=1)
        return self._once_full(getattr(window, name)(**options).to_numpy().T.copy(), n)

    def quantile(self, n: int, share: float) -> Array:
        return self.statistic(n, "quantile", q=share)

    def correlation(self, other: "Rolling", n: int) -> Array:
        covariance, own, others = self._covariance(other, n)
        return np.asarray(np.clip(covariance / np.sqrt(own * others), -1, 1))

    def slope(self, other: "Rolling", n: int) -> Array:
        """That of the least squares line of these values on the other's."""
        covariance, _, others = self._covariance(other, n)
        return covariance / others

    def _covariance(self, other: "Rolling", n: int) -> tuple[Array, Array, Array]:
        """With both variances, over the bars that have both values. A variance of 0 is NaN."""
        x, y = Rolling(self.values + 0 * other.values), Rolling(other.values + 0 * self.values)
        covariance = Rolling(x.values * y.values).mean(n) - x.mean(n) * y.mean(n)
        return covariance, x._variance(n), y._variance(n)

    def _variance(self, n: int) -> Array:
        n = min(n, self.values.shape[1])
        varies = bn.move_max(self.values, n, 1) > bn.move_min(self.values, n, 1)
        variance = bn.move_var(self.values, n, 1)
        return np.where(varies & (variance > 0), variance, np.nan)

    def ewm(self, span: int) -> Array:
        """The exponentially weighted mean, with weight 2 / (span + 1) on the newest value."""
        return pd.DataFrame(self.values.T).ewm(span=span).mean().to_numpy().T.copy()

    def _once_full(self, result: Array, n: int) -> Array:
        for row, first in zip(result, np.isnan(self.values).argmin(axis=1), strict=True):
            row[: first + n - 1] = np.nan
        return result


def _after_nans(values: Array, count: int) -> Array:
    return np.hstack([np.full((len(values), count), np.nan), values])
