"""A book's possible profits tomorrow: one scenario for each recent day.

How a holding's error ranked on that day picks a quantile of its forecast for tomorrow. So the sizes
are the forecasts' own, and only the way that holdings move together comes from the past. That is
filtered historical simulation on an empirical copula.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from numbers import Real

import numpy as np
import pandas as pd

from nextclose.arrays import Array
from nextclose.errors import InputError
from nextclose.evaluation.track import as_return
from nextclose.evaluation.verdicts import MIN_DAYS, VERDICT_DAYS
from nextclose.model.levels import bound_names

DAYS = VERDICT_DAYS  # as many as a stored model's walk-forward has
_COVERED = 0.9  # the share of a book that must have errors on a day, for it to be a scenario
_KNOTS = (50, 80, 95, 99, 99.8)  # the levels between which a distribution is interpolated
# Two daily decays, and how far the correlation that they show is believed: see docs/decisions.md.
_FAST, _SLOW, _BELIEF = 0.94, 0.99, 0.7


@dataclass(frozen=True)
class Tail:
    """The worst days of a book: all but `level` percent."""

    level: float

    def __post_init__(self) -> None:
        if not (isinstance(self.level, Real) and 75 <= self.level <= 99.5):
            raise InputError(
                f"The level is {self.level!r}. Give a percentage from 75 to 99.5, such as 99. "
                "Three years of days tell too little about rarer losses."
            )

    @property
    def share(self) -> float:
        return (100 - self.level) / 100

    @property
    def levels(self) -> tuple[float, ...]:
        """Of the bounds to ask a forecast for, the widest last. One of them ends at this tail."""
        return tuple(sorted({*_KNOTS, round(2 * self.level - 100, 6)}))

    def knots(self, rows: pd.DataFrame | Mapping[str, np.ndarray]) -> list[Array]:
        """The forecasts' quantiles as simple returns with dividends, the lowest first."""
        bounds = bound_names(self.levels)
        names = (*bounds[-2::-2], "forecast_close", *bounds[1::2])
        return [np.expm1(as_return(rows, name)) for name in names]

    def worst(self, days: int) -> int:
        """How many of so many scenarios lie in it."""
        return int(self.share * (days + 1) + 1e-9)

    def value_at_risk(self, profits: Array) -> Array:
        """Along the last axis. A further day falls below the kth of n with chance k / (n + 1)."""
        return np.asarray(-np.quantile(profits, self.share, axis=-1, method="weibull"))

    def shortfall(self, profits: Array) -> float:
        return float(-np.sort(profits)[: self.worst(len(profits))].mean())


def scenarios(values: Array, knots: Array, errors: Array, tail: Tail) -> Array | None:
    """Each holding's profit in each scenario, or None if fewer than MIN_DAYS days have errors.

    `knots` is (holdings, knots), and `errors` is (holdings, days), standardised and oldest first.
    """
    covered = np.abs(values) @ np.isfinite(errors) / np.abs(values).sum()
    days = np.flatnonzero(covered > 0)
    if len(days) < MIN_DAYS:
        return None
    errors = errors.take(days[(covered[days] >= _COVERED) | (days >= days[-MIN_DAYS])], axis=1)
    quantiles = (values[:, None] * knots) @ _interpolation(tail, errors.shape[1])
    profits = np.empty_like(quantiles)
    order = _filled(errors, quantiles[:, -1] - quantiles[:, 0]).argsort(axis=1)
    np.put_along_axis(profits, order, quantiles, axis=1)
    return np.asarray(profits * _to_todays_correlation(profits))


def contributions(profits: Array, tail: Tail) -> dict[str, Array]:
    """Each holding's part of the book's var, es and volatility, by Euler's rule. They add up."""
    total = profits.sum(axis=0)
    order, worst = total.argsort(), tail.worst(len(total))
    near = -profits[:, order[: 2 * worst + 1]].mean(axis=1)  # one scenario alone would be noise
    spread = total - total.mean()
    return {
        "var": near * tail.value_at_risk(total) / (near.sum() or 1),
        "es": -profits[:, order[:worst]].mean(axis=1),
        "volatility": profits @ spread / len(total) / (spread.std() or 1),
    }


def _filled(errors: Array, exposures: Array) -> Array:
    """Where a holding has no error, it loses when the rest of the book does, to be safe."""
    if not (missing := np.isnan(errors)).any():
        return errors
    known = np.where(missing, 0, errors)
    book, size = exposures @ known, np.sqrt((known**2).sum() / (~missing).sum())
    return np.where(missing, np.outer(np.sign(exposures), book * size / (book.std() or 1)), errors)


def _to_todays_correlation(profits: Array) -> Array:
    """For each scenario, a factor from how much its days' holdings moved together to today's.

    That is the book's variance over the sum of the holdings', which for one holding is always 1.
    Of two estimates for today, the higher counts.
    """
    squares = np.stack([profits.sum(axis=0) ** 2, np.einsum("ij,ij->j", profits, profits)])
    days, start = np.arange(1, squares.shape[1] + 1), squares.mean(axis=1, keepdims=True)
    # Growing weights stand for decay, since their scale cancels in each ratio.
    fast = np.hstack([start / (1 - _FAST), squares * _FAST**-days]).cumsum(axis=1)
    slow = squares @ _SLOW**-days
    together = np.maximum(fast[0] / fast[1], 1e-12)
    return np.asarray((max(together[-1], slow[0] / slow[1]) / together[:-1]) ** (_BELIEF / 2))


@lru_cache(maxsize=4)
def _interpolation(tail: Tail, days: int) -> Array:
    """(knots, days): the weights that give each rank's quantile, on a line in the log odds."""
    half = np.log((100 + np.array(tail.levels)) / (100 - np.array(tail.levels)))
    knots, ranks = np.r_[-half[::-1], 0, half], np.arange(1, days + 1)
    return np.array([np.interp(np.log(ranks / ranks[::-1]), knots, k) for k in np.eye(len(knots))])
