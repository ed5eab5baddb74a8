"""Returns from checked bars."""

import numpy as np

from nextclose.arrays import Array
from nextclose.bars.jumps import is_round
from nextclose.bars.table import Bars

_SMALLEST_DIVIDEND = 5e-5  # as a share of the close; less is the rounding of adjusted closes


def log_returns(bars: Bars, dividends: bool = True) -> Array:
    """Each bar's log return since its symbol's previous bar: NaN on a first or rebased bar.

    With `dividends` it comes from the adjusted close wherever both bars have one.
    """
    prices = bars.adj_close if dividends else bars.close
    returns = np.empty(len(bars))
    np.divide(prices[1:], prices[:-1], out=returns[1:])
    unadjusted = np.flatnonzero(np.isnan(returns[1:]))
    returns[unadjusted + 1] = bars.close[unadjusted + 1] / bars.close[unadjusted]
    returns[bars.starts[:-1][bars.counts > 0]] = np.nan
    returns[bars.rebased] = np.nan
    return np.log(returns, out=returns)


def quoted_returns(bars: Bars) -> Array:
    """Each bar's log return as a quote shows it: without dividends, and without splits."""
    plain = log_returns(bars, dividends=False)
    gap = log_returns(bars) - plain
    rows = np.flatnonzero(np.abs(gap) > 0.02)  # where only the adjusted close may show a split
    listed = np.log(np.where(bars.split[rows] > 0, bars.split[rows], np.nan))
    pays = (bars.dividend[rows] > 0) | (bars.capital_gain[rows] > 0)
    unlisted = np.where((is_round(gap[rows]) & ~pays) | (gap[rows] < 0), gap[rows], 0)
    plain[rows] += np.where(np.abs(gap[rows] - listed) < np.abs(gap[rows]), listed, unlisted)
    return plain


def dividends_paid(bars: Bars) -> Array:
    """The cash that went ex on each bar, as its adjusted close shows it. Else 0."""
    share = -np.expm1(quoted_returns(bars) - log_returns(bars))
    return np.where(share > _SMALLEST_DIVIDEND, share * np.roll(bars.close, 1), 0.0)


def share_sizes(bars: Bars) -> Array:
    """What one symbol's share on each bar is worth in shares of its first bar, after splits."""
    steps = np.diff(np.log(bars.close)) - np.nan_to_num(quoted_returns(bars)[1:])
    return np.asarray(np.exp(np.append(0, steps.cumsum())))
