"""Facts about each origin's target day, which the calendar gives in advance: (days,)."""

import numpy as np

from nextclose.arrays import Array, Days
from nextclose.features.panel import Grid


def year(grid: Grid) -> Array:
    return np.asarray(grid.targets.astype("datetime64[Y]").astype(float) + 1970)


def month(grid: Grid) -> Array:
    return np.asarray(_month_of(grid.targets).astype(float) % 12 + 1)


def day(grid: Grid) -> Array:
    return np.asarray((grid.targets - _month_of(grid.targets)).astype(float) + 1)


def weekday(grid: Grid) -> Array:
    """Monday is 1."""
    return np.asarray((grid.targets.astype(float) + 3) % 7 + 1)


def after_holiday(grid: Grid) -> Array:
    previous = grid.calendar.after(grid.targets, -1)
    return (np.busday_count(previous + 1, grid.targets) > 0).astype(float)


def before_holiday(grid: Grid) -> Array:
    following = grid.calendar.after(grid.targets)
    return (np.busday_count(grid.targets + 1, following) > 0).astype(float)


def short_day(grid: Grid) -> Array:
    return grid.calendar.is_short(grid.targets).astype(float)


def month_start(grid: Grid) -> Array:
    previous = grid.calendar.after(grid.targets, -1)
    return np.asarray(_month_of(previous) != _month_of(grid.targets), float)


def month_end(grid: Grid) -> Array:
    following = grid.calendar.after(grid.targets)
    return np.asarray(_month_of(following) != _month_of(grid.targets), float)


def quarter_month(grid: Grid) -> Array:
    """March, June, September or December."""
    return np.asarray(month(grid) % 3 == 0, float)


def year_end(grid: Grid) -> Array:
    """From 22 December to the end of the year."""
    return np.asarray((month(grid) == 12) & (day(grid) >= 22), float)


def expiry(grid: Grid) -> Array:
    """The month's third Friday, or the trading day before it."""
    first = _month_of(grid.targets).astype("datetime64[D]")
    friday = np.busday_offset(first, 2, roll="forward", weekmask="Fri")
    return np.asarray(grid.calendar.on_or_before(friday) == grid.targets, float)


def _month_of(days: Days) -> Days:
    return days.astype("datetime64[M]")
