"""What a column of numbers seems to hold, by its values alone. NaN is a blank."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np

from nextclose.arrays import Array

_FEW = 8  # values, below which their moves say nothing
_MOSTLY = 0.95


def _known(values: Array) -> Array:
    return values[np.isfinite(values)]


def _usual(values: Array) -> float:
    """The median size of the values, or NaN if there are none."""
    known = _known(values)
    return float(np.median(np.abs(known))) if known.size else np.nan


@np.errstate(all="ignore")
def _usual_move(values: Array) -> float:
    return _usual(np.diff(np.log(_known(values))))


def _are_counts(values: Array) -> bool:
    known = _known(values)
    return _usual(known) >= 1000 and bool(np.all((known >= 0) & (known == known.round())))


def is_like_volume(values: Array) -> bool:
    """Whether the values are large whole numbers that change much from day to day."""
    return _are_counts(values) and _usual_move(values) > 0.1


def is_like_code(values: Array) -> bool:
    """Whether the values are one large whole number, as an identifier or a count of shares is."""
    known = _known(values)
    return len(known) >= _FEW and _usual(known) >= 1e4 and _are_counts(known) and not np.ptp(known)


def is_like_price(values: Array) -> bool:
    """Whether the values are positive, and move by little from day to day."""
    known = _known(values)
    is_steady = len(known) < _FEW or not _usual_move(known) > (0.12 if len(known) > 20 else 0.25)
    return is_steady and not is_like_code(known) and 10 * int(np.sum(known < 0)) <= len(known)


@np.errstate(all="ignore")
def are_one_bar(columns: Sequence[Array]) -> bool:
    """Whether two of the columns are a day's high and low, around a third.

    Funds that track one index keep their order too, but their distance hardly changes.
    """
    for one, other in combinations(columns, 2):
        low, high = sorted((one, other), key=_usual)
        width, move = np.log(high / low), _usual_move(high)
        is_range = _usual(np.diff(width)) > max(move / 4, _usual(width) / 6)
        inside = sum(np.mean((low <= values) & (values <= high)) > _MOSTLY for values in columns)
        if len(width) >= _FEW and is_range and inside > 2:
            return True
    return False


@np.errstate(all="ignore")
def are_of_one_security(columns: Sequence[Array]) -> bool:
    """Whether the columns are like an open and a close, or all like a bid, an ask and a value."""
    ratios = [_known(np.log(a / b)) for a, b in combinations(columns, 2)]
    if not (ratios := [ratio for ratio in ratios if len(ratio) > 20]):
        near = (sum(np.mean(np.abs(b - a) < 0.05 * a) > 0.7 for b in columns) for a in columns)
        return any(count > 2 for count in near)  # with so few rows, only their levels tell
    cross_daily = any(np.mean(ratio[1:] * ratio[:-1] < 0) > 0.3 for ratio in ratios)
    in_step = _usual_move(columns[0]) / 100
    return cross_daily or all(_usual(np.diff(r)) < in_step or _usual(r) < 0.005 for r in ratios)


@np.errstate(all="ignore")
def moves_with(values: Array, close: Array) -> bool:
    """Whether the values have the close's moves on most days, as an adjusted close has."""
    return _usual_move(values / close) < _usual_move(close) / 20


@np.errstate(all="ignore")
def is_turnover(values: Array, shares: Array, close: Array) -> bool:
    """Whether the values are the money paid for these shares."""
    misfit = _usual(np.log(values / shares / close))
    return misfit < min(0.03, _usual(np.log(values / shares)) / 2)


@np.errstate(all="ignore")
def part_of_bar(values: Array, close: Array) -> str | None:
    """The field that the values seem to be, beside these closes."""
    if is_like_volume(values):
        return "volume"
    ratio = _known(np.log(values / close))
    if len(ratio) < _FEW or not ratio.any():
        return None
    if moves_with(values, close):
        return "adj_close" if ratio.max() < 1e-3 and ratio.min() > -5 else None
    if _usual(ratio) > 0.1:
        return None
    if np.mean(ratio >= 0) > _MOSTLY:
        return "high"
    return "low" if np.mean(ratio <= 0) > _MOSTLY else "open"
