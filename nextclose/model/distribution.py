"""The distribution of a return: its centre, and on each side of it a scale and a tail.

Each side is half of a generalised logistic law, whose quantiles and chances have closed forms. A
tail of 0 is the logistic law's, one of -0.13 is nearly the normal's, and one of 0.1 nearly that of
Student's t with 4 degrees of freedom. Each symbol's shape is learnt from its own past errors.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache

import numpy as np

from nextclose.arrays import Array, Index
from nextclose.features.rolling import Rolling
from nextclose.model.levels import bound_names

_SHAPE_DAYS = (
    1250  # of errors that a shape is learnt from; up to three times as many if they overlap
)

# A new symbol's shape is what the errors of large US shares give: see docs/backtest.md.
_TYPICAL_ERROR = 0.58  # the mean absolute error, in expected moves
_TYPICAL_TAILS = {1: (0.01, 0.0), 5: (0.03, -0.05), 21: (0.04, -0.08)}  # by horizon
# For how many days of errors that counts, in the scale, the tails and the share below the centre
_SCALE_PRIOR, _TAIL_PRIOR, _BALANCE_PRIOR = 40, 300, 500
_LARGEST_ERROR = 4.0  # in expected moves, so that one crash does not set five years' shape
_LOW = 1.5  # with the mean error itself, fat-tailed symbols get 80% bounds that are too wide
_TAILS = np.linspace(-0.155, 0.395, 56)
# What a day that reacts to a report adds to the log scale and to the tails, what it adds to the
# tails if that is a toss-up, and its variance over another day's. Set on large US shares.
_REPORT_SCALE, _REPORT_TAIL, _DOUBT_TAIL, _REPORT_VARIANCE = 0.21, -0.02, 0.05, 6.0
# Where the close seldom changes, it moves far when it does. Set on thinly traded US shares.
_STILL_SCALE, _STILL_TAIL = 0.6, 0.2
_NONE = np.zeros(1)


@dataclass(frozen=True, eq=False)
class Distribution:
    """Many forecasts of a log return. `scales` and `tails` have the lower side, then the upper."""

    centre: Array
    share_below: Array
    scales: Array
    tails: Array

    @classmethod
    def of(
        cls,
        centre: Array,
        move: Array,
        shape: Array,
        report: Array = _NONE,
        still: Array = _NONE,
        horizon: int = 1,
    ) -> "Distribution":
        """From the expected move and the symbol's shape. `report` and `still` are a `Design`'s."""
        scales, tails = shape[1:3] * move, shape[3:]
        if report.any() or still.any():
            doubt = _DOUBT_TAIL * 4 * (1 - report)
            tails = tails + (_REPORT_TAIL + doubt) * _share_of_report(report, horizon)
            tails = np.minimum(tails + _STILL_TAIL * still**2, _TAILS[-1])
            scales *= 1 + _STILL_SCALE * still**2
        return cls(centre, shape[0], scales, np.where(tails == 0, 1e-12, tails))

    def quantile(self, share: float) -> Array:
        """The return that this share of outcomes falls short of."""
        is_low = share < self.share_below
        beyond = np.where(is_low, share / self.share_below, (1 - share) / (1 - self.share_below))
        scale, tail = self._side(is_low)
        distance = scale * np.expm1(tail * np.log(2 / beyond - 1)) / tail
        return self.centre + np.where(is_low, -distance, distance)

    def bounds(self, levels: Iterable[float]) -> dict[str, Array]:
        """The pair of quantiles that holds each percentage of outcomes, by their columns' names."""
        shares = (share for n in levels for share in ((100 - n) / 200, (100 + n) / 200))
        return dict(zip(bound_names(levels), map(self.quantile, shares), strict=True))

    def chance_of_rise(self) -> Array:
        """The chance of a return above zero."""
        is_low = self.centre > 0
        scale, tail = self._side(is_low)
        reach = np.maximum(tail * np.abs(self.centre) / scale, 1e-12 - 1)  # a thin tail has an end
        beyond = 1 - np.tanh(np.log1p(reach) / tail / 2)
        return np.asarray(
            np.where(is_low, 1 - self.share_below * beyond, (1 - self.share_below) * beyond)
        )

    def deviation(self) -> Array:
        """The standard deviation."""
        shares = np.stack([self.share_below, 1 - self.share_below])
        mean, root = (
            self.scales * np.interp(self.tails, _TAILS, _mean_size(n, capped=False)) for n in (1, 2)
        )
        (lower, upper), square = shares * mean, shares * root**2
        return np.asarray(np.sqrt(square.sum(axis=0) - (upper - lower) ** 2))

    def _side(self, is_low: np.ndarray) -> tuple[Array, Array]:
        scales, tails = self.scales, self.tails
        return np.where(is_low, scales[0], scales[1]), np.where(is_low, tails[0], tails[1])


def span_move(daily: Array, report: Array, horizon: int) -> Array:
    """The expected move of a span's return, from that of its days and the chance of a report.

    A report's move is mostly a gap, of which the close keeps more than of another day's range.
    """
    move = daily * horizon**0.5 if horizon > 1 else daily
    if report.any():
        move = move * np.exp(_REPORT_SCALE * _share_of_report(report, horizon))
    return move


def _share_of_report(report: Array, horizon: int) -> Array:
    """The share of a span's variance that is expected to come from a report."""
    return np.asarray(report.astype(float) * _REPORT_VARIANCE / (_REPORT_VARIANCE + horizon - 1))


def first_origin_needed(seen: Index, origin: int, horizon: int) -> int:
    """The position of the earliest origin whose error counts in the shape at `origin`."""
    return max(0, int(seen[origin]) - _shape_days(horizon))


def learn_shapes(errors: Array, seen: Index, horizon: int = 1) -> Array:
    """Each symbol's shape at origins that have `seen` so many errors: (5, symbols, origins).

    A shape is the share of outcomes below the centre, the two scales in expected moves, and the two
    tails. `errors` are out-of-sample errors in expected moves, (symbols, days). Each side gets the
    scale and tail that match their means in the powers 1.5 and 2. Overlapping spans count less.
    """

    def mean(values: Array, typical: Array | float, prior: float) -> Array:
        return (_sums_seen(values, seen, _shape_days(horizon)) + prior * typical) / (days + prior)

    by_side = np.transpose([*_TYPICAL_TAILS.values()])
    typical_tails = [np.interp(horizon, [*_TYPICAL_TAILS], side) for side in by_side]
    days = _sums_seen(np.isfinite(errors).astype(float), seen, _shape_days(horizon))
    errors = np.clip(errors, -_LARGEST_ERROR, _LARGEST_ERROR)
    size = mean(np.abs(errors), _TYPICAL_ERROR, _SCALE_PRIOR * horizon**0.5)
    # An error near zero counts on both sides, so that rounding cannot tip a whole day.
    below = mean(np.clip(0.5 - 10 * errors, 0, 1), 0.5, _BALANCE_PRIOR * horizon)
    shares, scales, tails, prior = (below, 1 - below), [], [], _TAIL_PRIOR * horizon**1.5
    peakedness = _mean_size(2) / _mean_size(_LOW)  # which rises with the tail
    for sign, share, tail in zip((-1, 1), shares, typical_tails, strict=True):
        own, typical = (
            np.maximum(sign * errors, 0),
            np.interp(tail, _TAILS, _mean_size(_LOW) / _mean_size(1)),
        )
        low = (mean(own * np.sqrt(own), (size * typical) ** _LOW / 2, prior) / share) ** (1 / _LOW)
        high = low * np.interp(tail, _TAILS, peakedness)
        high = np.sqrt(mean(own**2, share * high**2, prior) / share)
        tails.append(np.interp(high / low, peakedness, _TAILS))
        scales.append(low / np.interp(tails[-1], _TAILS, _mean_size(_LOW)))
    return np.stack([below, *scales, *tails])


def shape_through(lower_80: Array, upper_80: Array) -> Array:
    """The shape with typical tails that has these 80% bounds, in expected moves: (5, symbols)."""
    tails = np.outer(_TYPICAL_TAILS[1], ones := np.ones_like(lower_80))
    unit = Distribution.of(0 * ones, ones, np.vstack([ones / 2, ones, ones, tails]))
    return np.vstack(
        [ones / 2, lower_80 / unit.quantile(0.1), upper_80 / unit.quantile(0.9), tails]
    )


def _shape_days(horizon: int) -> int:
    return _SHAPE_DAYS * min(horizon, 3)


def _sums_seen(values: Array, seen: Index, days: int) -> Array:
    """At each origin, the sum of the last so many values that it has seen."""
    sums = Rolling(values).total(days).take(seen - 1, axis=1)
    sums[:, seen == 0] = 0
    return np.fmax(sums, 0, out=sums)  # which also turns NaN, for no values, into 0


@cache
def _mean_size(power: float, capped: bool = True) -> Array:
    """A side's power mean of distances, for a scale of 1 and each of _TAILS, by quadrature."""
    logistic = np.arange(0.02, 60, 0.04)
    distance = np.expm1(np.outer(_TAILS, logistic)) / _TAILS[:, None]
    if capped:  # as the errors are
        largest = _mean_size(1, capped=False) * _LARGEST_ERROR / _TYPICAL_ERROR
        distance = np.minimum(distance, largest[:, None])
    return np.asarray(np.average(distance**power, 1, np.cosh(logistic / 2) ** -2) ** (1 / power))
