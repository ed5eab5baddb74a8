"""A regression's training rows as sums, which add up over the batches of a universe."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace

import numpy as np

from nextclose.arrays import Array, Index
from nextclose.features.panel import Grid
from nextclose.linear.moments import DailyMoments, Moments, Rows
from nextclose.linear.scalers import NEEDS_EXTREMES, Scaler, fit_scaler
from nextclose.model.ledger import Ledger
from nextclose.model.penalties import Blocks
from nextclose.model.regressions import Regression
from nextclose.model.settings import AUTO

DAILY_CELLS = 16_000_000  # the most numbers in a regression's sums for every day: 128 MB


@dataclass(frozen=True, eq=False)
class TrainingSums:
    """A regression's training rows, summed into one group if pooled, else one for each symbol.

    `used` counts the rows on each day of the window. `span` is each group's first and last
    origin, as positions on the grid, and `extremes` its minima and maxima if the scaler needs
    them. `daily` has a pooled regression's sums for every day, if a walk-forward is to follow
    and they fit in memory. That walk needs no origin before the position `first_walked`.
    `ledger` is a pool's, and `chosen` has the penalties that "auto" gives each symbol's own fit.
    """

    moments: Moments
    used: Index
    span: tuple[Index, Index]
    extremes: tuple[Array, Array] | None
    daily: DailyMoments | None
    first_walked: int = 0
    ledger: Ledger = field(default_factory=Ledger)
    chosen: tuple[Array, ...] = ()
    end: int = 0  # the days that a fit has seen

    def penalties(self, regression: Regression) -> Array | None:
        """Each group's ridge and lasso, (2, groups), if either is "auto"."""
        pooled = self.ledger.penalties(regression, np.array([self.end]))
        return np.hstack(self.chosen) if self.chosen else pooled

    def scaler(self, regression: Regression) -> Scaler:
        """The regression's scaler, fitted to these rows."""
        scaler = fit_scaler(regression.scaler, self.moments, self.extremes)
        # Stretching a feature that has hardly varied would only stretch its penalty too.
        return replace(scaler, spread=np.maximum(scaler.spread, regression.usual_spread or 0.0))


# Presets that share a regression share its sums.
Sums = dict[Regression, TrainingSums]


def most_daily_sums(regression: Regression) -> int:
    """For how many days a regression's sums fit in memory."""
    return DAILY_CELLS // (len(regression.features) + 2) ** 2


def has_daily_sums(regression: Regression, grid: Grid) -> bool:
    """Whether a walk-forward can refit this regression from its sums, without its rows."""
    return regression.pooled and len(grid.days) <= most_daily_sums(regression)


def sum_rows(regression: Regression, every: Rows, grid: Grid, daily: bool = False) -> TrainingSums:
    """Sum the rows that a fit at the grid's last day learns from, and with `daily` each day's."""
    end = int(grid.settled[-1])
    days = slice(max(0, end - (regression.window or end)), end)
    rows = every.part(days=days)
    # By day, the shared columns cost nothing, and the sizes have many.
    by_day = (
        every.by_day()
        if (daily or regression.baseline) and has_daily_sums(regression, grid)
        else None
    )
    sums = TrainingSums(
        moments=by_day.total(days) if by_day else rows.by_symbol(),
        used=rows.daily_rows,
        span=(rows.span[0] + days.start, rows.span[1] + days.start),
        extremes=rows.extremes() if regression.scaler in NEEDS_EXTREMES else None,
        daily=by_day if daily else None,
        end=end,
    )
    if regression.pooled:
        return _pooled(replace(sums, ledger=Ledger.of(regression, every)))
    if AUTO not in (regression.ridge, regression.lasso):
        return sums
    each = (Blocks.of(every.part(slice(i, i + 1))) for i in range(len(every.target)))
    return replace(sums, chosen=tuple(own.penalties(regression, np.array([end])) for own in each))


def add_sums(batches: Iterable[Sums]) -> Sums:
    """The batches' sums as the whole universe's. They are added as they arrive, and not changed."""
    whole = Sums()
    for number, sums in enumerate(batches):
        for regression, part in sums.items():
            both = _joined(whole[regression], part, in_place=number > 1) if number else part
            whole[regression] = _pooled(both) if regression.pooled else both
    return whole


def _joined(first: TrainingSums, second: TrainingSums, in_place: bool) -> TrainingSums:
    """The groups of both, one after the other."""
    one, two = first.moments, second.moments
    moments = Moments(
        *(np.concatenate([getattr(one, f), getattr(two, f)]) for f in ("sums", "rows", "days"))
    )
    span = np.append(first.span[0], second.span[0]), np.append(first.span[1], second.span[1])
    extremes = None
    if first.extremes and second.extremes:
        low, high = map(np.vstack, zip(first.extremes, second.extremes, strict=True))
        extremes = low, high
    daily = first.daily and second.daily and first.daily.plus(second.daily, in_place=in_place)
    walked = min(first.first_walked, second.first_walked)
    more = first.ledger + second.ledger, first.chosen + second.chosen, first.end
    return TrainingSums(moments, first.used + second.used, span, extremes, daily, walked, *more)


def _pooled(groups: TrainingSums) -> TrainingSums:
    """All the groups as one."""
    moments = Moments(
        groups.moments.sums.sum(axis=0, keepdims=True),
        np.array([groups.used.sum()], float),
        np.array([np.count_nonzero(groups.used)], float),
    )
    span = groups.span[0].min(keepdims=True), groups.span[1].max(keepdims=True)
    extremes = groups.extremes and (
        groups.extremes[0].min(axis=0, keepdims=True),
        groups.extremes[1].max(axis=0, keepdims=True),
    )
    return replace(groups, moments=moments, span=span, extremes=extremes)
