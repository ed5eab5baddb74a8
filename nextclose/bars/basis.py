"""Compare two versions of one symbol's bars, and put one in the units of the other.

Both versions have one row for each date, and a positive close in each row.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from nextclose.arrays import Array, Days, Index
from nextclose.bars.jumps import LARGE, is_round
from nextclose.bars.rows import is_price
from nextclose.bars.table import Bars

_SMALLEST = 2e-5  # above the wobble between two downloads, and below the smallest dividend
_REVISION = 0.15  # the most by which a source revises a close


@dataclass(frozen=True)
class Ratio:
    """Incoming over stored values on their shared days, as logs. Zero is the same basis.

    It moves in steps where one version is adjusted for a dividend or split and the other is not.
    """

    days: Days
    levels: Array

    @classmethod
    def between(cls, days: Days, stored: Array, incoming: Array) -> "Ratio":
        both = is_price(stored) & is_price(incoming)
        levels = np.log(incoming[both]) - np.log(stored[both])
        noise = 0.0
        if len(levels) >= 3:
            noise = float(np.quantile(np.abs(np.diff(levels)), 0.5, method="lower"))
            # A running median, since one revised bar is no change of basis.
            middle = np.median([levels[:-2], levels[1:-1], levels[2:]], axis=0)
            levels = np.pad(middle, 1, "edge")
        return cls(days[both], np.where(np.abs(levels) > max(_SMALLEST, 6 * noise), levels, 0))

    def at(self, days: Days) -> Array:
        """The level on each day, or else on the next shared day, or else on the last."""
        if not self.levels.size:
            return np.zeros(len(days))
        return self.levels.take(np.searchsorted(self.days, days), mode="clip")


@dataclass(frozen=True)
class Overlap:
    """Two versions of a symbol's bars, compared on the days that both hold."""

    stored: Bars
    incoming: Bars

    @cached_property
    def _shared(self) -> tuple[Days, Index, Index]:
        return np.intersect1d(
            self.stored.date, self.incoming.date, assume_unique=True, return_indices=True
        )

    @property
    def days(self) -> Days:
        return self._shared[0]

    @property
    def _incoming_is_newer(self) -> bool:
        return bool(self.incoming.date[-1] >= self.stored.date[-1])

    @property
    def incoming_leads(self) -> bool:
        """Whether the incoming bars are on the basis of the newest bar of all."""
        ends = (self.ratio(name).levels[-1:] for name in ("close", "adj_close"))
        return self._incoming_is_newer or not any(end.any() for end in ends)

    def values(self, name: str) -> tuple[Array, Array]:
        _, old, new = self._shared
        return getattr(self.stored, name)[old], getattr(self.incoming, name)[new]

    def ratio(self, name: str) -> Ratio:
        return Ratio.between(self.days, *self.values(name))

    def differs(self, name: str) -> bool:
        """Whether a column is on another basis where the two versions would be joined."""
        levels = self.ratio(name).levels
        if not levels.size or not (levels[0] or (levels[-1] and not self._incoming_is_newer)):
            return False
        if len(levels) >= 3:
            return True
        # On one or two days, revised bars look like another basis, so more evidence is needed.
        old, new = self.values("close")
        if name == "adj_close" and np.allclose(old, new, rtol=_SMALLEST, atol=0):
            return True
        return self._few_days_are_rescaled()

    def is_rescaled(self) -> bool:
        return self.differs("close") or self.differs("adj_close")

    def is_unrelated(self) -> bool:
        """Whether the prices neither agree nor move together."""
        old, new = np.log(self.values("close"))
        apart = np.abs(new - old)
        if len(apart) < 3:
            explained = self._few_days_are_rescaled() or self._mends_a_jump()
            return bool(apart.min() > _REVISION and not explained)
        usual_move = np.abs(np.diff(old)).mean()
        if np.median(apart) < min(max(usual_move, 0.005), 0.03):
            return False
        moves = np.maximum(np.abs(np.diff(old)), np.abs(np.diff(new)))
        telling = (moves > 0) & (moves < LARGE)  # a jump may be a fault that one version mends
        disagree = np.abs(np.diff(new - old)) > moves / 4
        return bool(2 * np.sum(telling & disagree) > np.sum(telling))

    def _few_days_are_rescaled(self) -> bool:
        if len(self.incoming) < 2 or self._mends_a_jump():
            return False
        old, new = self.values("close")
        levels = np.log(new / old)
        if len(levels) > 1:
            return bool(np.ptp(levels) < min(abs(levels[0]) / 20, 0.001))
        old_open, new_open = self.values("open")
        open_agrees = (old_open != old) & np.isclose(new_open * old, old_open * new, 2e-4, 0)
        return bool(is_round(levels)[0] or open_agrees[0])

    def _mends_a_jump(self) -> bool:
        """Whether it is the stored bar that is out of line with the stored bar before it."""
        _, old, new = self._shared
        before = self.stored.close[max(old[0] - 1, 0)]
        was, now = np.abs(np.log([self.stored.close[old[0]], self.incoming.close[new[0]]] / before))
        return bool(now < _REVISION < was)

    def rescale(self, bars: Bars, direction: int) -> Bars:
        """Stored bars on the incoming basis (direction 1), or the reverse (direction -1)."""
        nothing = np.zeros(len(bars))
        price, volume, adjusted = nothing, nothing, nothing
        if self.differs("close"):
            close = self.ratio("close")
            price, volume = close.at(bars.date), self.ratio("volume").at(bars.date)
            # One factor for all days: the steps are dividends that an adjusted close has already.
            adjusted = nothing + close.levels[-1]
        if (ratio := self.ratio("adj_close")).levels.size:
            adjusted = ratio.at(bars.date)
        factor = np.exp(direction * price)
        return replace(
            bars,
            open=bars.open * factor,
            high=bars.high * factor,
            low=bars.low * factor,
            close=bars.close * factor,
            adj_close=bars.adj_close * np.exp(direction * adjusted),
            volume=bars.volume * np.exp(direction * volume),
            dividend=bars.dividend * factor,
            capital_gain=bars.capital_gain * factor,
        )
