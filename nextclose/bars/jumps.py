"""Tell a false jump in price from a real one, on the evidence that the day itself has.

Every move is a log ratio, and every rule is free of the units of price and volume. No threshold
is the log of a round ratio, so rounding never decides a case.
"""

from dataclasses import dataclass

import numpy as np

from nextclose.arrays import Array, Index, Mask
from nextclose.bars.table import Bars

# tests/bars/test_checks.py holds this module's thresholds to real faults and real crashes.
WINDOW = 40  # bars that show a symbol's usual move and volume
LARGE = 1 / 3  # a smaller move is real, unless a listed split or the day's range denies it
ROUNDING = 1 + 1e-6  # prices within this ratio are equal

_SPLIT_RATIOS = np.log([1.5, 2, 3, 4, 5, 6, 7, 8, 10, 12, 15, 20, 25, 30, 40, 50, 100, 1000])
_SMALLEST_SPLIT = 0.15
_DOUBLE, _TRIPLE, _QUADRUPLE, _TWENTYFOLD = 0.83, 1.03, 1.43, 2.95  # 2.3, 2.8, 4.2 and 19 times
_STRAY = 0.03  # how far a close may lie outside its day's range and still be believed


def is_round(move: Array) -> Mask:
    """Whether a move is what a split or a change of units gives on an ordinary day."""
    return np.asarray(np.abs(np.abs(move)[..., None] - _SPLIT_RATIOS).min(axis=-1) < 0.035)


def log_ratio(values: Array, rows: Index, earlier: Index) -> Array:
    return np.asarray(np.log(values[rows]) - np.log(values[earlier]))


def moves(bars: Bars, rows: Index, earlier: Index) -> Array:
    """The close's move, or a smaller one that the adjusted close or a listed dividend makes it."""
    move, adjusted = (log_ratio(values, rows, earlier) for values in (bars.close, bars.adj_close))
    cash = np.fmax(bars.dividend[rows], bars.capital_gain[rows])
    for other in (adjusted, move - np.log1p(-np.fmax(cash, 0) / bars.close[earlier])):
        move = np.where(np.abs(other) < np.abs(move), other, move)
    return move


def usual_moves(bars: Bars, rows: Index) -> Array:
    """The median size of the moves before each row, on the days when the price changed."""
    first, window = first_rows(bars, rows)[:, None], rows[:, None] - np.arange(1, WINDOW + 2)
    changes = np.abs(np.diff(np.log(bars.close[np.maximum(window, first)])))
    usual = _quantile(np.where(changes < 1e-6, np.nan, changes), 0.5)
    return np.asarray(np.nan_to_num(usual, nan=0.01))


def first_rows(bars: Bars, rows: Index) -> Index:
    """The first row of each row's symbol."""
    return bars.starts[np.searchsorted(bars.starts, rows, "right") - 1]


def followers(bars: Bars, pairs: Mask) -> Index:
    """The later row of each marked pair of neighbours that belong to one symbol."""
    rows = np.flatnonzero(pairs) + 1
    return rows[rows > first_rows(bars, rows)]


def false_jumps(bars: Bars, strays: Index) -> dict[int, str]:
    """The rows whose move from the row before is not to be believed, in order, with the reason.

    Every price in `bars` is positive or NaN. `strays` are rows that close outside their range.
    """
    ratio = bars.close[1:] / bars.close[:-1]
    limit = np.exp(_SMALLEST_SPLIT)
    rows = followers(bars, (ratio > limit) | (ratio < 1 / limit))
    move = moves(bars, rows, rows - 1)
    split = _matches_listed_split(bars, rows, move)
    large = np.abs(move) > LARGE
    found = dict.fromkeys(rows[split].tolist(), "split not applied")
    if large.any():
        day = _LargeMoves.gather(bars, rows[large], move[large])
        false = ~day.is_real()
        found = dict(zip(rows[large][false].tolist(), day.names()[false], strict=True)) | found
    found |= dict.fromkeys(_false_closes(bars, strays).tolist(), "close outside the day's range")
    return {row: str(found[row]) for row in sorted(found) if not bars.rebased[row]}


def _matches_listed_split(bars: Bars, rows: Index, move: Array) -> Mask:
    """Whether each move is that of a split listed on its day, or up to two bars before."""
    recent = np.maximum(rows[:, None] - np.arange(3), first_rows(bars, rows)[:, None])
    listed = bars.split[recent]
    expected = -np.log(np.where(listed > 0, listed, np.nan))
    near = np.abs(move[:, None] - expected) < np.abs(expected) / 3
    return np.asarray(near.any(axis=1) & (np.abs(move) > _SMALLEST_SPLIT))


def _false_closes(bars: Bars, rows: Index) -> Index:
    """Of rows that close outside their range, those whose range is nearer to the close before."""
    if not (rows := rows[rows > first_rows(bars, rows)]).size:
        return rows
    close, before, low, high = np.log(
        [bars.close[rows], bars.close[rows - 1], bars.low[rows], bars.high[rows]]
    )
    outside = np.abs(close - close.clip(low, high))
    range_is_nearer = np.abs(before - before.clip(low, high)) < 0.45 * np.abs(close - before)
    return np.asarray(rows[(low <= high) & (outside > _STRAY) & range_is_nearer])


@dataclass(frozen=True)
class _LargeMoves:
    """What is known, at its close, of each day with a large move. NaN is unknown."""

    move: Array
    width: Array  # the day's range, as a share of the move
    volume: Array  # the log of its ratio to the usual
    surprise: Array  # the move, as a multiple of a quiet day's
    stale: Mask  # the price seldom changes, so one trade can carry the news of weeks
    halted: Mask  # the day has one price and no volume, and most days before it had no move
    flipping: Mask  # a price that moves in fine steps has lately leapt between levels

    @classmethod
    def gather(cls, bars: Bars, rows: Index, move: Array) -> "_LargeMoves":
        first, size = first_rows(bars, rows)[:, None], np.abs(move)
        window = rows[:, None] - np.arange(1, WINDOW + 1)
        past, before = np.maximum(window, first), np.maximum(window - 1, first)
        changes = np.where(window > first, np.abs(moves(bars, past, before)), np.nan)
        still = changes < 1e-6
        changes[still] = np.nan
        leaps = (changes > LARGE) & ~(_width(bars, past) > changes / 10)
        is_idle = (bars.volume[rows] == 0) & (bars.high[rows] == bars.low[rows])
        volumes = bars.volume[past]
        usual = _quantile(np.where((window >= first) & (volumes > 0), volumes, np.nan), 0.5)
        return cls(
            move=move,
            width=_width(bars, rows) / size,
            volume=np.log(bars.volume[rows] / usual),
            # Low quantiles, which earlier false jumps do not raise.
            surprise=size / np.nan_to_num(_quantile(changes, 0.25), nan=0.01),
            stale=still.sum(axis=1) > WINDOW / 2,
            halted=is_idle & (2 * still.sum(axis=1) > (window > first).sum(axis=1)),
            flipping=(leaps.sum(axis=1) >= 2) & (size > 50 * _quantile(changes, 0.1)),
        )

    def is_real(self) -> Mask:
        size, no_volume = np.abs(self.move), np.isnan(self.volume)
        # A split multiplies the shares traded as it divides the price, which is no surge.
        surge = self.volume + np.minimum(self.move, 0)
        traded_through = (self.width > 0.24) & np.where(
            no_volume, size < _QUADRUPLE, (self.volume > 0.4) | (self.surprise < 60)
        )
        wide = (self.width > 0.1) | (np.isnan(self.width) & (size < _TRIPLE))
        busy = ((surge > 0.9) & wide) | ((surge > 2) & (size < _DOUBLE))
        in_character = (self.surprise < 16) | self.stale
        # With no volume or no range to go by, only the ratio is left.
        unlike_a_split = (no_volume | np.isnan(self.width)) & ~is_round(self.move)
        unlike_a_split &= (size < _TRIPLE) & (self.surprise < 100)
        real_gap = (busy | in_character | unlike_a_split) & (size < _QUADRUPLE) & ~self.flipping
        # A halted share's price moves only when the source restates it, often before it says why.
        real_gap &= ~self.halted
        return np.asarray((traded_through & (size < _TWENTYFOLD)) | real_gap)

    def names(self) -> np.ndarray:
        hundredfold = np.abs(np.abs(self.move) - np.log(100)) < 0.25
        return np.select(
            [hundredfold, is_round(self.move)],
            ["jump of 100 times", "jump like a split"],
            "unexplained jump",
        )


def _width(bars: Bars, rows: Index) -> Array:
    """The log of high over low, where that range holds the close."""
    low, high, close = bars.low[rows], bars.high[rows], bars.close[rows]
    return np.where(
        (low <= close * ROUNDING) & (close <= high * ROUNDING), np.log(high / low), np.nan
    )


def _quantile(values: Array, share: float) -> Array:
    """A quantile of each row's numbers, or NaN. np.nanquantile would loop over the rows."""
    at = (np.isfinite(values).sum(axis=1) * share).astype(np.intp)
    return np.asarray(np.sort(values, axis=1)[np.arange(len(values)), at])
