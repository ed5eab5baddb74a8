"""How the checked bars of some symbols differ before and after an update."""

from dataclasses import dataclass
from datetime import date
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from nextclose.arrays import Array, Days, Index, Mask
from nextclose.bars.precision import ROUNDING
from nextclose.bars.returns import log_returns
from nextclose.bars.rows import keys
from nextclose.bars.table import CASH, VALUES, Bars

Hashes = NDArray[np.uint64]

RECENT = 10  # a source may revise so many of the newest bars without restating history


@dataclass(frozen=True)
class Revision:
    """Checked bars before and after an update, with the same symbols in the same order."""

    before: Bars
    after: Bars

    @cached_property
    def _shared(self) -> tuple[Index, Index]:
        """The rows of each side that have the same symbol and date."""
        old, new = keys(self.before), keys(self.after)
        at = np.searchsorted(new, old)
        rows = np.flatnonzero(new.take(at, mode="clip") == old) if len(new) else at[:0]
        return rows, at[rows]

    @cached_property
    def _hashes(self) -> tuple[Hashes, Hashes]:
        return _row_hashes(self.before), _row_hashes(self.after)

    def digest_changes(self) -> list[int]:
        """What to add to each symbol's digest, which is the sum of its rows' hashes."""
        change = digests(self.after, self._hashes[1]) - digests(self.before, self._hashes[0])
        return list(change.tolist())

    def changed_days(self) -> Days:
        """The date of every bar that was added, dropped or altered."""
        (old, new), (old_hashes, new_hashes) = self._shared, self._hashes
        dropped, added = self._unlike(old_hashes[old] == new_hashes[new])
        return np.concatenate([self.before.date[dropped], self.after.date[added]])

    def restated(self) -> Mask:
        """The symbols whose older closes or volumes have changed."""
        before, (old, new) = self.before, self._shared
        owner = before.owner[old]
        older = old < np.maximum(before.starts[1:] - RECENT, before.starts[:-1] + 1)[owner]
        same = np.isclose(before.close[old], self.after.close[new], 1e-5, 0, equal_nan=True)
        same &= np.isclose(before.volume[old], self.after.volume[new], 1e-5, 0, equal_nan=True)
        return np.bincount(owner[older & ~same], minlength=len(before.symbols)) > 0

    def first_new_outcomes(self) -> dict[str, date]:
        """For each symbol, the first day whose score may differ. A split or dividend moves none."""
        old, new = self._shared
        same = np.ones(len(old), bool)
        if len(old):
            for was, now in zip(_outcomes(self.before), _outcomes(self.after), strict=True):
                same &= np.isclose(was[old], now[new], ROUNDING, ROUNDING, equal_nan=True)
        firsts: dict[str, date] = {}
        for bars, marked in zip((self.before, self.after), self._unlike(same), strict=True):
            rows = np.flatnonzero(marked)
            for row in rows[np.diff(bars.owner[rows], prepend=-1) > 0]:
                symbol = bars.symbol_at(row)
                firsts[symbol] = min(bars.date[row].item(), firsts.get(symbol, date.max))
        return firsts

    def _unlike(self, same: Mask) -> tuple[Mask, Mask]:
        """On each side, the rows other than the shared ones marked `same`."""
        sides = np.ones(len(self.before), bool), np.ones(len(self.after), bool)
        for marked, rows in zip(sides, self._shared, strict=True):
            marked[rows[same]] = False
        return sides


def digests(bars: Bars, row_hashes: Hashes | None = None) -> Hashes:
    """For each symbol, the sum of its rows' hashes."""
    sums = np.zeros(len(bars.symbols), np.uint64)
    np.add.at(sums, bars.owner, _row_hashes(bars) if row_hashes is None else row_hashes)
    return sums


def _outcomes(bars: Bars) -> tuple[Array, ...]:
    returns = log_returns(bars, dividends=True), log_returns(bars, dividends=False)
    return *returns, bars.high / bars.low, bars.volume * bars.close


def _row_hashes(bars: Bars) -> Hashes:
    mixed = bars.date.view(np.uint64) * np.uint64(2) + bars.rebased
    for name in (*VALUES, "split"):
        values = getattr(bars, name)
        if values.strides == (0,):
            values = values[:1]
        # NaN has many bit patterns, and the store keeps none of them.
        if np.isnan(values.min(initial=0)):
            values = np.where(np.isnan(values), np.nan, values)
        mixed = _scramble(mixed)
        mixed ^= values.view(np.uint64)
    # Rows without cash keep the hashes that stores have had for them since format 1.
    for turn, name in enumerate(CASH, 1):
        rows = np.flatnonzero((cash := getattr(bars, name)) > 0)
        mixed[rows] ^= _scramble(cash[rows].view(np.uint64) + np.uint64(turn))
    return _scramble(_scramble(mixed))


def _scramble(bits: Hashes) -> Hashes:
    bits ^= bits >> np.uint64(32)
    bits *= np.uint64(0x9E3779B97F4A7C15)
    bits ^= bits >> np.uint64(29)
    return bits
