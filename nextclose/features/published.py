"""Values from beyond a symbol's own bars, joined by the time at which they became public."""

from dataclasses import dataclass

import numpy as np

from nextclose.arrays import Array, Times
from nextclose.features.panel import Grid


@dataclass(frozen=True, eq=False)
class Published:
    """Values in the order in which they became public.

    With `by_day` only the date is known, so a value counts from the next day's close. Otherwise
    the times are in UTC, and a value counts from the first close that is not earlier. It holds
    until the next one, or for `lasts`.
    """

    times: Times
    values: Array
    by_day: bool = False
    lasts: np.timedelta64 | None = None

    def at_origins(self, grid: Grid) -> Array:
        """The newest value that was public at each origin's close: (days,)."""
        if not len(self.values):
            return np.full(len(grid.days), np.nan)
        moments = grid.days - 1 if self.by_day else grid.calendar.closes(grid.days)
        newest = np.searchsorted(self.times, moments, "right") - 1
        public = newest >= 0
        if self.lasts is not None:
            public &= moments - self.times[newest] <= self.lasts
        return np.where(public, self.values[newest], np.nan)
