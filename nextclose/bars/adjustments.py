"""Hold each day's adjustment against the listed dividend, and against the close.

An adjustment is the log return of the adjusted close less that of the close: about the share of
the price that went ex that day. Sources leave it out, count it twice, mix pence with pounds, and
put it on the wrong day. Only the day itself and earlier days are looked at.
"""

from dataclasses import dataclass

import numpy as np

from nextclose.arrays import Array, Index, Mask
from nextclose.bars.jumps import first_rows, followers, is_round, log_ratio, usual_moves
from nextclose.bars.table import Bars

# tests/bars/test_adjustments.py holds these limits to Yahoo's real errors and to sound histories.
_SLIGHT = 0.0047  # a smaller disagreement is left alone: withheld tax or a rate of exchange
_WEIGHTY = 0.021  # a larger one that nothing settles costs the day's return
_GROSS = 0.036  # what the close alone must show, to deny an adjustment
_JUMP = 0.1  # by how much the adjusted close may move further than the close
_CLEAR, _UNUSUAL = 3.1, 5.1  # multiples of the symbol's median move
_REACH = 12  # bars within which a dividend may be listed again, or its fall come late


@dataclass(frozen=True)
class Verdicts:
    """What is amiss with which rows' adjustments."""

    wrong: Index  # the listed cash gives the `right` ones
    right: Array
    broken: Index  # the adjusted close jumps alone, so the close gives the return
    doubted: Index  # nothing gives the return


@dataclass(frozen=True)
class _Days:
    """Days with an adjustment or a listed payment. Every figure is a log ratio."""

    rows: Index
    move: Array  # of the close
    given: Array  # the source's adjustment, or 0 without an adjusted close
    listed: Array  # the adjustment that the listed cash calls for; NaN if none is listed
    is_known_slip: Mask  # the two differ in a way that is known of Yahoo
    is_adjusted: Mask
    usual: Array

    @classmethod
    def gather(cls, bars: Bars, rows: Index) -> "_Days":
        move, given = log_ratio(bars.close, rows, rows - 1), adjustments(bars, rows)
        is_adjusted, given = ~np.isnan(given), np.nan_to_num(given)
        dividend, gain = (np.fmax(c[rows], 0) for c in (bars.dividend, bars.capital_gain))
        # Yahoo's dividend of a fund may have the capital gain in it, and then is a little more.
        share = np.where((gain <= dividend) & (dividend < 1.26 * gain), dividend, dividend + gain)
        share, both = share / bars.close[rows - 1], (dividend + gain) / bars.close[rows - 1]
        slips = np.stack([share / 100, both])
        return cls(
            rows,
            move,
            given,
            listed=np.where((share > 0) & (share < 1), -np.log1p(-share), np.nan),
            is_known_slip=np.fmin.reduce(np.abs(-np.expm1(-given) / slips - 1)) < 0.05,
            is_adjusted=is_adjusted,
            usual=usual_moves(bars, rows),
        )

    @property
    def total(self) -> Array:
        """The return as the source has it."""
        return self.move + self.given

    @property
    def lead(self) -> Array:
        """By how many usual moves the listed cash explains the close better."""
        return np.asarray((np.abs(self.total) - np.abs(self.move + self.listed)) / self.usual)

    @property
    def is_listed_in_old_shares(self) -> Mask:
        """Whether the listed cash is the adjustment's, times the ratio of a split."""
        times = np.expm1(-self.listed) / np.expm1(-self.given)
        return np.asarray(is_round(np.log(times)) & (times > 1) & (times < 60))

    def is_wrong(self) -> Mask:
        """Whether the listed cash is plainly right, and the adjustment is not.

        A known slip needs less support from the close, and a small one only no denial.
        """
        apart = np.abs(self.listed - self.given)
        is_ordinary = np.abs(self.move + self.listed) < np.fmax(_UNUSUAL * self.usual, apart / 8)
        needed = np.where(self.is_known_slip, np.where(apart > _WEIGHTY, 0, -_CLEAR), _CLEAR)
        is_shown = (self.lead > needed) & is_ordinary & ~self.is_listed_in_old_shares
        return np.asarray(self.is_adjusted & (apart > _SLIGHT) & is_shown)

    def is_unsettled(self) -> Mask:
        """Whether the adjustment and the listed cash disagree, and the close clears neither.

        A file's only close may be adjusted already, so there the close must show the fall.
        """
        apart = np.abs(self.listed - self.given)
        needed = np.select(
            [self.is_listed_in_old_shares, self.is_adjusted, apart > 2 * _GROSS],
            [0, -_CLEAR, 0],
            _CLEAR,
        )
        return np.asarray((apart > _WEIGHTY) & (self.lead > needed))

    def is_explained_by(self, correction: Array, by: float = _GROSS) -> Mask:
        """Whether the return is far out of the ordinary, and much less so with this added."""
        size = np.abs(self.total)
        is_unusual = size > _UNUSUAL * self.usual
        return np.asarray(is_unusual & (size - np.abs(self.total + correction) > by))

    def is_denied(self) -> Mask:
        """Whether the close did not fall by what was added back, or only by half."""
        added = np.where(np.abs(self.given) > _SLIGHT, self.given, self.listed)
        return self.is_explained_by(-added) | self.is_explained_by(-added / 2, 2 * _GROSS)

    def is_a_hundredth(self) -> Mask:
        """Whether the close fell by just a hundred times the listed cash."""
        whole = -np.log1p(100 * np.expm1(-self.listed))
        return np.asarray(self.is_explained_by(whole) & (np.abs(self.total + whole) < whole / 4))


def adjustments(bars: Bars, rows: Index) -> Array:
    """The adjustment on each of these rows, none of which is a symbol's first."""
    return log_ratio(bars.adj_close, rows, rows - 1) - log_ratio(bars.close, rows, rows - 1)


def adjusted_rows(bars: Bars) -> Index:
    """The rows with an adjustment that is more than slight."""
    factor = bars.adj_close / bars.close
    step, limit = factor[1:] / factor[:-1], np.exp(_SLIGHT)
    rows = followers(bars, (step > limit) | (step < 1 / limit))
    return rows[~bars.rebased[rows]]


def judge_adjustments(bars: Bars, adjusted: Index) -> Verdicts:
    """The verdicts on bars whose prices are positive or NaN, and on their `adjusted_rows`."""
    paying = [_paying_rows(bars, cash) for cash in (bars.dividend, bars.capital_gain)]
    rows = np.unique(np.concatenate([adjusted, *paying]))
    rows = rows[~bars.rebased[rows] & ~_is_a_split(bars, rows)]
    days = _Days.gather(bars, rows)
    wrong = days.is_wrong()
    broken = (np.abs(days.total) > np.abs(days.move) + _JUMP) & ~wrong
    denied = days.is_denied() & ~wrong
    doubted = (denied | _is_repeated(bars, days)) & ~broken
    doubted = (doubted | days.is_unsettled() | days.is_a_hundredth()) & ~wrong
    late = _late_falls(bars, rows[denied], days.given[denied], days.usual[denied])
    late = np.setdiff1d(late, rows)
    return Verdicts(rows[wrong], days.listed[wrong], rows[broken], np.union1d(rows[doubted], late))


def _paying_rows(bars: Bars, cash: Array) -> Index:
    """The rows that list cash. The same amount on the next row is a rate, and no payment."""
    rows = followers(bars, cash[1:] > 0) if cash.strides != (0,) else bars.starts[:0]
    return np.asarray(rows[cash[rows] != cash[rows - 1]])


def _is_a_split(bars: Bars, rows: Index) -> Mask:
    """Whether the closes are as traded, and each row's adjustment is that of a split."""
    given, move = adjustments(bars, rows), log_ratio(bars.close, rows, rows - 1)
    is_cancelled = np.abs(move + given) < np.abs(given) / 2
    pays = (bars.dividend[rows] > 0) | (bars.capital_gain[rows] > 0)
    is_listed = (bars.split[rows] > 0) & (np.abs(given) > _SLIGHT)
    is_listed &= np.abs(given - np.log(bars.split[rows])) < np.abs(given) / 2
    return np.asarray(is_cancelled & (is_listed | (is_round(given) & ~pays)))


def _is_repeated(bars: Bars, days: _Days) -> Mask:
    """Whether a large adjustment follows a like one within days, with no fall to match."""
    rows, given = days.rows, days.given
    before = np.maximum(np.arange(len(rows)) - 1, 0)
    is_near = (rows[before] < rows) & (rows - rows[before] <= _REACH)
    is_near &= rows[before] >= first_rows(bars, rows)
    is_alike = np.abs(given - given[before]) < given / 4
    return np.asarray(is_near & is_alike & (given > _GROSS) & (days.move > -given / 2))


def _late_falls(bars: Bars, rows: Index, given: Array, usual: Array) -> Index:
    """The days soon after denied adjustments on which the close fell by as much."""
    later = rows[:, None] + np.arange(1, _REACH + 1)
    is_own = later < bars.starts[bars.starts.searchsorted(rows, "right"), None]
    later = np.where(is_own, later, rows[:, None])
    move = log_ratio(bars.close, later, later - 1)
    is_like = np.abs(move + given[:, None]) < given[:, None] / 3
    return np.asarray(later[is_own & is_like & (move < -_UNUSUAL * usual[:, None])])
