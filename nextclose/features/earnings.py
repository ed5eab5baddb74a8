"""What the dates of earnings reports say about the days to come, as (symbols, days) arrays.

A report moves the price on its own day if it comes before the close, and else on the next. That
day is said to react. `busy` is each day's activity, which shows afterwards which of the two it was.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from nextclose.arrays import Array, Index
from nextclose.bars.events import Dated
from nextclose.features.panel import Panel

_HABIT_DAYS = 1008  # four years, or 16 quarterly reports
_TIMING_DAYS = 504  # shorter, since companies change their hour
_LATEST_NEWS = 21  # trading days; a report that is announced later than this shapes no habit
LOOKBACK = _HABIT_DAYS + _LATEST_NEWS + 200  # bars, with room for the windows before and after
_QUIET = np.timedelta64(77, "D")  # hardly any quarter's report follows the last one sooner

# Set on large US shares: see docs/backtest.md.
_HABIT_PRIOR = 6.0  # a habit starts from this many typical reports
_TIMING_SLOPE, _TIMING_PRIOR = 4.5, 0.7  # from the balance of late and early reports to log odds
_EVIDENCE, _REACTION = 2.0, 0.9  # log odds for each unit of activity, and the one that is even
_FAR_BUSIER, _PLAINLY_BUSY, _ORDINARY = 0.8, 1.2, 0.5  # in activity, for checking dates


@dataclass(frozen=True, eq=False)
class Reports:
    """A batch's earnings reports. Days are counted in trading days from the grid's first."""

    panel: Panel
    dated: Dated
    busy: Array

    def in_span(self) -> Array:
        """The chance that a report moves the price after the origin, up to the target's close."""
        return self._in_span

    def on_origin(self) -> Array:
        """The chance that the origin itself has reacted to a report."""
        return self._chance(0, 0)

    def after_target(self) -> Array:
        """The chance that the trading day after the target reacts to a report."""
        return self._chance(self.panel.grid.horizon + 1, self.panel.grid.horizon + 1)

    def are_known(self) -> Array:
        """1 where the symbol's dates reach to the target, so that a report would be known."""
        (rows, owner), grid = self.own, self.panel.grid
        starts = grid.days.searchsorted(self.dated.known[rows])
        ends = np.minimum(
            grid.targets.searchsorted(self.dated.day[rows] + _QUIET, "right"),
            grid.days.searchsorted(self.dated.withdrawn[rows]),
        )
        steps = np.zeros((len(self.panel.present), len(grid.days) + 1))
        np.add.at(steps, (owner, starts), 1)
        np.add.at(steps, (owner, np.maximum(starts, ends)), -1)
        return np.asarray((steps.cumsum(axis=1)[:, :-1] > 0) | (self.in_span() > 0), float)

    def lift(self, surprise: Array, typical: float) -> Array:
        """By how much a report raises the logarithm of a size's mean over the span.

        `surprise` is the size's logarithm less its usual one. Its mean on the days that reacted
        before, drawn towards the `typical` value, is the symbol's habit.
        """
        chances = self._in_span.copy()
        (owner, origin), horizon = np.nonzero(chances), self.panel.grid.horizon
        reactions = self.on(np.broadcast_to(surprise, chances.shape), self.day + self._was_late)
        total, count = (
            self._so_far(v, owner, origin, _HABIT_DAYS) for v in (reactions, 0 * reactions + 1)
        )
        habit = (total + _HABIT_PRIOR * typical) / (count + _HABIT_PRIOR)
        chances[owner, origin] *= np.log1p(np.expm1(habit) / horizon)
        return chances

    def _chance(self, first: int, last: int) -> Array:
        """The chance of a reaction from `first` to `last` trading days after the origin."""
        (rows, owner), grid = self.own, self.panel.grid
        report, origin = grid.origins_within(self.day - last, self.day + 1 - first)
        days = grid.days[origin]
        counts = (self.dated.known[rows][report] <= days) & (
            days < self.dated.withdrawn[rows][report]
        )
        report, origin = report[counts], origin[counts]
        ahead, late = self.day[report] - grid.ordinals[origin], self._late(report, origin)
        chance = (1 - late) * (ahead >= first) + late * (ahead < last)
        chances = np.zeros(self.panel.present.shape)
        np.add.at(chances, (owner[report], origin), chance)
        return np.minimum(chances, 1, out=chances)

    def _late(self, report: Index, origin: Index) -> Array:
        """The chance that each report comes after its day's close, as it looks at an origin."""
        at = self.own[1][report], origin
        signs = np.where(self._was_seen, 2.0 * self._was_late - 1, np.nan)
        balance, count = (self._so_far(v, *at, _TIMING_DAYS) for v in (signs, np.abs(signs)))
        own, following = (self.on(self.busy, self.day + step)[report] for step in (0, 1))
        since = self.panel.grid.ordinals[origin] - self.day[report]
        shown = np.select([since == 0, since > 0], [_REACTION - own, following - own])
        log_odds = _TIMING_SLOPE * balance / (count + _TIMING_PRIOR) + _EVIDENCE * np.nan_to_num(
            shown
        )
        stated = self.dated.value[self.own[0]][report]
        return np.where(np.isnan(stated), (1 + np.tanh(log_odds / 2)) / 2, stated)

    def _so_far(self, values: Array, owner: Index, origin: Index, days: int) -> Array:
        """At these cells, the sum of a value over the symbol's reports of the last so many days.

        A report counts from the close after its own, when both days that may react have been seen.
        """
        (rows, owners), grid = self.own, self.panel.grid
        settled = np.maximum(self.day + 1, grid.ordinal_of(self.dated.known[rows] - 1) + 1)
        is_real = self.dated.withdrawn[rows] > self.dated.day[rows]
        counts = is_real & (settled <= self.day + _LATEST_NEWS) & np.isfinite(values)
        keys = ((owners << 32) + settled)[counts]
        order = keys.argsort(kind="stable")
        totals, now = (
            np.append(0, values[counts][order].cumsum()),
            (owner << 32) + grid.ordinals[origin],
        )
        newest, oldest = (keys[order].searchsorted(now - back, "right") for back in (0, days))
        return np.asarray(totals[newest] - totals[oldest])

    def on(self, values: Array, ordinals: Index) -> Array:
        """For each report, its symbol's value on a trading day, or NaN if the grid lacks that."""
        known = self.panel.grid.ordinals
        at = known.searchsorted(ordinals).clip(max=len(known) - 1)
        return np.where(known[at] == ordinals, values[self.own[1], at], np.nan)

    @cached_property
    def _in_span(self) -> Array:
        return self._chance(1, self.panel.grid.horizon)

    @cached_property
    def own(self) -> tuple[Index, Index]:
        """The batch's rows of `dated`, and the position of each one's symbol."""
        return self.dated.of(self.panel.bars.symbols)

    @cached_property
    def day(self) -> Index:
        """Each report's first trading day."""
        return self.panel.grid.ordinal_of(self.dated.day[self.own[0]])

    @cached_property
    def _was_seen(self) -> np.ndarray:
        return np.isfinite(self.on(self.busy, self.day) + self.on(self.busy, self.day + 1))

    @cached_property
    def _was_late(self) -> np.ndarray:
        """As stated, or else whether the next day was the busier."""
        stated = self.dated.value[self.own[0]]
        busier = self.on(self.busy, self.day + 1) > self.on(self.busy, self.day)
        return np.where(np.isnan(stated), busier, stated > 0)


def check_dates(panel: Panel, dated: Dated, busy: Array) -> Array:
    """For each report of a doubtful source, by how many trading days the bars say to move it.

    That is -1 or 1 if a neighbouring day was far busier than the stated one, and NaN if none of
    them was busy. It is 0 otherwise, and until the bars reach past the report.
    """
    reports = Reports(panel, dated, busy)
    stated = dated.value[reports.own[0]]
    first, last = reports.day + (stated == 1), reports.day + (stated != 0)
    before, *own, after = (reports.on(busy, day) for day in (first - 1, first, last, last + 1))
    on_day, beside = np.maximum(*own), np.maximum(before, after)
    is_off = (beside > on_day + _FAR_BUSIER) & (beside > _PLAINLY_BUSY)
    return np.select(
        [is_off, np.maximum(on_day, beside) < _ORDINARY], [np.sign(after - before), np.nan]
    )
