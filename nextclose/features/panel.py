"""Bars laid out on a calendar's days, as (symbols, days) arrays."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np

from nextclose.arrays import Array, Days, Index, Mask
from nextclose.bars.returns import log_returns
from nextclose.bars.table import Bars
from nextclose.calendars.trading_days import Calendar

Span = Literal["first", "last", "sum", "mean"]


@dataclass(frozen=True, eq=False)
class Grid:
    """The origins that a universe shares: trading days, and any other day that has a bar.

    An origin's span is the `horizon` trading days after it, and the last of them is its target.
    """

    calendar: Calendar
    days: Days
    horizon: int = 1

    @classmethod
    def covering(cls, calendar: Calendar, days: Days) -> "Grid":
        """The grid from the first to the last of these sorted days."""
        return cls(calendar, union_of_days(calendar.trading_days(days[0], days[-1]), days))

    def including(self, days: Days) -> "Grid":
        """With these days too. Most often it has them all, and is given as it is."""
        every = union_of_days(self.days, days)
        return self if len(every) == len(self.days) else replace(self, days=every)

    def since(self, first: int) -> "Grid":
        """Without the days before the one at this position."""
        return replace(self, days=self.days[first:]) if first else self

    @cached_property
    def targets(self) -> Days:
        return self.calendar.after(self.days, self.horizon)

    @cached_property
    def trading(self) -> Mask:
        return self.calendar.is_trading_day(self.days)

    @cached_property
    def settled(self) -> Index:
        """At each origin, how many of the earliest origins have seen their target close."""
        return np.searchsorted(self.targets, self.days, "right")

    @cached_property
    def ordinals(self) -> Index:
        """`ordinal_of` each origin."""
        return self.ordinal_of(self.days)

    @cached_property
    def facts(self) -> dict[str, Array]:
        """The calendar's features by name, as they are computed. All batches share them."""
        return {}

    def ordinal_of(self, days: Days) -> Index:
        """The number of trading days after the first origin, up to each day. Negative before it."""
        every = np.append(days, self.days[0])
        trading = self.calendar.trading_days(every.min(), every.max())
        counts = trading.searchsorted(every, "right")
        return np.asarray(counts[:-1] - counts[-1])

    def origins_within(self, first: Index, last: Index) -> tuple[Index, Index]:
        """Each pair of a range of ordinals and an origin in it, as their two positions."""
        starts = self.ordinals.searchsorted(first)
        counts = self.ordinals.searchsorted(last, "right") - starts
        ranges = np.repeat(np.arange(len(counts)), counts)
        return ranges, np.arange(len(ranges)) + (starts - counts.cumsum() + counts)[ranges]

    def locate(self, days: Days) -> Index:
        """The position of each day, which must be on the grid."""
        numbers = self.days.view(np.int64)
        positions = np.zeros(numbers[-1] - numbers[0] + 1, np.intp)
        positions[numbers - numbers[0]] = np.arange(len(numbers))
        return np.asarray(positions.take(days.view(np.int64) - numbers[0]))


def union_of_days(*some: Days) -> Days:
    """Sorted, each once. Counting is several times as fast as sorting."""
    numbers = np.concatenate(some).view(np.int64)
    first = numbers.min() if len(numbers) else 0
    return np.asarray((np.flatnonzero(np.bincount(numbers - first)) + first).view("datetime64[D]"))


@dataclass(frozen=True, eq=False)
class Panel:
    """A batch of checked bars on a grid. A day without a bar is NaN in every array."""

    bars: Bars
    grid: Grid

    @cached_property
    def present(self) -> Mask:
        present = np.zeros((len(self.bars.symbols), len(self.grid.days)), bool)
        positions = self.grid.locate(self.bars.date)
        for row, symbol in zip(present, self.bars.symbols, strict=True):
            row[positions[self.bars.rows_of(symbol)]] = True
        return present

    def spread(self, values: Array) -> Array:
        """From one value a bar to (symbols, days)."""
        cells = np.full(self.present.shape, np.nan)
        cells[self.present] = values
        return cells

    def mark(self, flags: Mask) -> Mask:
        """From one flag a bar to (symbols, days), with False where there is no bar."""
        cells = np.zeros_like(self.present)
        if flags.any():
            cells[self.present] = flags
        return cells

    def after_bars(self, count: int) -> Mask:
        """The bars that have at least so many of their symbol's bars before them."""
        starts = self.bars.starts
        firsts = np.full(len(self.present), len(self.grid.days))
        enough = self.bars.counts > count
        firsts[enough] = self.grid.days.searchsorted(self.bars.date[starts[:-1][enough] + count])
        return np.asarray(self.present & (np.arange(len(self.grid.days)) >= firsts[:, None]))

    def prices(self, values: Array) -> Array:
        """Prices in the units of each symbol's first bar, so that a rebased bar is no jump."""
        cells = self.spread(values)
        return cells * self.basis if self.bars.rebased.any() else cells

    @cached_property
    def basis(self) -> Array:
        """What a price is multiplied by to bring it to the units of its symbol's first bar."""
        if not self.bars.rebased.any():
            return np.broadcast_to(1.0, self.present.shape)
        steps = np.where(self.bars.rebased, np.roll(self.bars.close, 1) / self.bars.close, 1.0)
        steps[self.bars.starts[:-1][self.bars.counts > 0]] = 1.0
        return np.asarray(np.nancumprod(self.spread(steps), axis=1))

    @cached_property
    def returns(self) -> Array:
        """Log returns with dividends. The move into a rebased bar counts as none."""
        returns = log_returns(self.bars)
        returns[self.bars.rebased] = 0.0
        return self.spread(returns)

    @cached_property
    def overtaken(self) -> Mask:
        """Origins with a bar before the next trading day, on a day that the calendar lacks."""
        grid, overtaken = self.grid, np.zeros_like(self.present)
        for origin in np.flatnonzero(~grid.trading[1:]):
            last = grid.ordinals.searchsorted(grid.ordinals[origin], "right")
            overtaken[:, origin] = self.present[:, origin + 1 : last].any(axis=1)
        return overtaken

    @cached_property
    def _arrivals(self) -> tuple[Index, Mask]:
        """Each origin's target position, and whether the bars lead from the origin to it."""
        grid = self.grid
        at = np.searchsorted(grid.days, grid.targets).clip(max=len(grid.days) - 1)
        arrived = self.present & self.present.take(at, axis=1) & (grid.days[at] == grid.targets)
        if self.bars.rebased.any():
            breaks = self.mark(self.bars.rebased).cumsum(axis=1)
            arrived &= breaks.take(at, axis=1) == breaks
        return at, arrived & ~self.overtaken

    def at_target(self, values: Array, over: Span = "last") -> Array:
        """Each origin's outcome: one value of its span, or their sum or mean. It looks ahead."""
        at, arrived = self._arrivals
        if over == "last" or self.grid.horizon == 1:
            outcomes = values.take(at, axis=1)
        elif over == "first":
            firsts = self.grid.ordinals.searchsorted(self.grid.ordinals + 1)
            outcomes = values.take(firsts, axis=1, mode="clip")
        else:
            known = np.isfinite(values) & self.present
            totals, counts = np.where(known, values, 0).cumsum(axis=1), known.cumsum(axis=1)
            outcomes, counts = totals.take(at, axis=1) - totals, counts.take(at, axis=1) - counts
            outcomes /= np.where(counts > 0, counts if over == "mean" else 1, np.nan)
        outcomes[~arrived] = np.nan
        return outcomes
