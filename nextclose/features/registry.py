"""Every kind of feature. A new one is a function, or a formula, and an entry in KINDS."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Literal

import numpy as np

from nextclose.arrays import Array, Mask
from nextclose.errors import InputError
from nextclose.features import calendar
from nextclose.features.dividends import coming_dividends
from nextclose.features.earnings import Reports
from nextclose.features.panel import Grid, Panel
from nextclose.features.rolling import Rolling

Reads = Literal[
    "bars",
    "calendar",
    "values",
    "window",
    "pair",
    "dated",
    "earnings",
    "dividends",
    "span",
    "others",
    "formula",
]


@dataclass(frozen=True)
class Kind:
    """How to compute a feature.

    `reads` says what `compute` is given: the Panel and any name, the Grid, its arguments' values,
    the Rolling of its first argument or of its first two, the Grid and that argument's values, the
    Reports and its arguments' values, or the Panel and the dividends. A formula is other features,
    with {0}, {1} for its arguments.
    `takes` has a letter for each argument: f a feature, n a number of bars, c a number, s a name.
    `units` says whether a change in the units of price or volume changes the feature; by default
    it does if it changes an argument. A window of n bars reads back `memory` times n.
    `lookback` is the bars that it reads by itself, and `columns` are the user's own that it reads.
    Raise `version` when `compute` comes to give other values, so that models are trained again.
    """

    reads: Reads
    compute: Callable[..., Array] | str = ""
    takes: str = ""
    units: bool | None = None
    memory: int = 1
    version: int | str = 1
    lookback: int = 0
    columns: tuple[str, ...] = ()


def _level(panel: Panel, name: str) -> Array:
    return panel.prices(getattr(panel.bars, name))


def _volume(panel: Panel) -> Array:
    return panel.spread(panel.bars.volume)


def _column(panel: Panel, name: str) -> Array:
    values = panel.bars.column(name)
    if values.dtype == object:
        word = next((value for value in values if isinstance(value, str)), None)
        if word is not None:
            raise InputError(f"column({name}) needs numbers, but the column has {word[:70]!r}.")
    return panel.spread(values.astype(float))


def _sqrt(values: Array) -> Array:
    with np.errstate(invalid="ignore"):
        return np.sqrt(values)


def _log_ratio(panel: Panel, top: str, bottom: str) -> Array:
    return panel.spread(np.log(getattr(panel.bars, top) / getattr(panel.bars, bottom)))


def _true_range(rise: Array, fall: Array, day_return: Array) -> Array:
    """The log range, widened to take in the previous close. Without a range, twice the move."""
    gap = -day_return
    span = np.maximum(rise, gap) - np.minimum(fall, gap)
    return _replaced(span, ~(rise > fall), 2 * np.abs(gap))


def _log(values: Array) -> Array:
    with np.errstate(divide="ignore", invalid="ignore"):
        return _replaced(np.log(values), values == 0, np.nan)


def _ratio(top: Array, bottom: Array) -> Array:
    with np.errstate(divide="ignore", invalid="ignore"):
        return _replaced(np.divide(top, bottom), np.equal(bottom, 0), np.nan)


def _or_else(values: Array, other: Array | float) -> Array:
    return _replaced(np.positive(values), np.isnan(values), other)


def _replaced(new: Array, marked: Mask, other: Array | float) -> Array:
    """As `np.where(marked, other, new)`. Writing into `new` is several times as fast."""
    if np.ndim(new) < max(np.ndim(other), np.ndim(marked), 1):
        return np.where(marked, other, new)
    np.copyto(new, other, where=marked)
    return new


def _unless(flag: Array, values: Array) -> Array:
    is_raised = np.greater(flag, 0)
    is_idle = np.ndim(values) >= np.ndim(flag) and not is_raised.any()
    return values if is_idle else np.where(is_raised, 0.0, values)


def _equals(values: Array, number: float) -> Array:
    return np.where(np.isnan(values), np.nan, values == number)


def _below(values: Array, limit: Array) -> Array:
    return np.where(np.isnan(values) | np.isnan(limit), np.nan, values < limit)


def _weeks_ago(grid: Grid, values: Array, weeks: int) -> Array:
    """The value on the target's weekday, so many weeks before it."""
    days = grid.targets - 7 * weeks
    at = np.searchsorted(grid.days, days).clip(max=np.arange(len(days)))
    result = values.take(at, axis=-1)
    result[..., grid.days[at] != days] = np.nan
    return result


def _formula(text: str, takes: str = "", units: bool | None = None) -> Kind:
    return Kind("formula", text, takes, units)


_WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_MONTHS = (
    *("january", "february", "march", "april", "may", "june"),
    *("july", "august", "september", "october", "november", "december"),
)
_EVENTS = (
    *(calendar.year, calendar.month, calendar.day, calendar.weekday),
    *(calendar.before_holiday, calendar.after_holiday, calendar.short_day, calendar.expiry),
    *(calendar.month_start, calendar.month_end, calendar.quarter_month, calendar.year_end),
)

KINDS: dict[str, Kind] = {
    # The origin's bar
    **{
        name: Kind("bars", partial(_level, name=name), units=True)
        for name in ("open", "high", "low", "close")
    },
    "volume": Kind("bars", _volume, units=True),
    "return": Kind("bars", lambda panel: panel.returns),
    "range": Kind("bars", partial(_log_ratio, top="high", bottom="low")),
    "intraday": Kind("bars", partial(_log_ratio, top="close", bottom="open")),
    "high_over_close": Kind("bars", partial(_log_ratio, top="high", bottom="close")),
    "low_over_close": Kind("bars", partial(_log_ratio, top="low", bottom="close")),
    "column": Kind("bars", _column, "s"),
    "overnight": _formula("minus(return, intraday)"),
    "true_range": _formula("widest(high_over_close, low_over_close, return)"),
    # The target's date
    **{event.__name__: Kind("calendar", event) for event in _EVENTS},
    **{name: _formula(f"equals(weekday, {i})") for i, name in enumerate(_WEEKDAYS, 1)},
    **{name: _formula(f"equals(month, {i})") for i, name in enumerate(_MONTHS, 1)},
    "ahead": Kind("span", takes="f"),
    # Events
    "earnings": Kind("earnings", Reports.in_span),
    "after_earnings": Kind("earnings", Reports.on_origin),
    "before_earnings": Kind("earnings", Reports.after_target),
    "earnings_known": Kind("earnings", Reports.are_known),
    "earnings_lift": Kind("earnings", Reports.lift, "fc"),
    "dividend": Kind("dividends", coming_dividends, units=True),
    # Windows
    "lag": Kind("window", Rolling.lag, "fn"),
    "change": Kind("window", Rolling.change, "fn"),
    "mean": Kind("window", Rolling.mean, "fn"),
    "recent": Kind("window", Rolling.recent, "fn"),
    "sum": Kind("window", Rolling.sum, "fn"),
    **{
        name: Kind("window", partial(Rolling.statistic, name=name), "fn")
        for name in ("std", "min", "max", "median")
    },
    "quantile": Kind("window", Rolling.quantile, "fnc"),
    "corr": Kind("pair", Rolling.correlation, "ffn", units=False),
    "beta": Kind("pair", Rolling.slope, "ffn"),
    # Fifteen spans back, a value's weight is below 1e-13.
    "ewm": Kind("window", Rolling.ewm, "fn", memory=15),
    "weeks_ago": Kind("dated", _weeks_ago, "fn", memory=7),
    # Arithmetic
    "log": Kind("values", _log, "f"),
    "abs": Kind("values", np.abs, "f"),
    "sign": Kind("values", np.sign, "f"),
    "sqrt": Kind("values", _sqrt, "f"),
    "plus": Kind("values", np.add, "ff"),
    "minus": Kind("values", np.subtract, "ff"),
    "times": Kind("values", np.multiply, "ff"),
    "ratio": Kind("values", _ratio, "ff"),
    "at_least": Kind("values", np.maximum, "ff"),
    "at_most": Kind("values", np.minimum, "ff"),
    "clip": Kind("values", lambda values, limit: np.clip(values, -limit, limit), "ff"),
    "equals": Kind("values", _equals, "fc"),
    "below": Kind("values", _below, "ff"),
    "unless": Kind("values", _unless, "ff"),
    "or_else": Kind("values", _or_else, "ff"),
    "widest": Kind("values", _true_range, "fff"),
    # Indicators
    "ma_ratio": _formula("log(ratio(mean(close, {0}), mean(close, {1})))", "nn", units=False),
    "macd": _formula("ratio(minus(ewm(close, {0}), ewm(close, {1})), close)", "nn", units=False),
    "rsi": _formula(
        "times(100, ratio(wilder(at_least(change(close, 1), 0), {0}),"
        " wilder(abs(change(close, 1)), {0})))",
        "n",
        units=False,
    ),
    "wilder": Kind("window", lambda window, n: window.ewm(2 * n - 1), "fn", memory=30),
    "surprise": _formula("minus(recent(log({0}), {1}), recent(log({0}), {2}))", "fnn", units=False),
    # The size of a day's move, floored so that a day without one still has a logarithm
    "move": _formula("at_least(true_range, at_least(times(0.2, recent(true_range, 63)), 0.0001))"),
    "volatility": _formula("times(0.6, recent(move, 22))"),
    "shock": _formula("clip(ratio(return, volatility), 4)"),
    "capped": _formula("clip(or_else({0}, 0), times(4, volatility))", "f"),
    # Yahoo's "close" of a currency is its price as the day begins, so the day's range would give
    # away the next "close". Little of its return comes between open and close, and it gets 0 here,
    # as does a series without opens, where there is no telling. The limit lies just under a fifth,
    # which a thin share can hit exactly, so that rounding does not decide.
    "mid_over_close": _formula(
        "unless(below(or_else(recent(clip(ratio(intraday, return), 1), 63), 0), 0.199999),"
        " times(0.5, plus(high_over_close, low_over_close)))"
    ),
    # 1 for a symbol with steady volume, and towards 0 for one that trades in fits and starts
    "liquidity": _formula(
        "ratio(0.35, at_least(recent(or_else(abs(surprise(volume, 1, 22)), 1.5), 63), 0.35))"
    ),
    "activity": _formula("plus(surprise(move, 1, 22), or_else(surprise(volume, 1, 22), 0))"),
    # A day far busier than the market's: mostly earnings, which recur by quarter and by year
    "news": _formula("at_least(minus(activity, plus(1, times(0.8, market(activity)))), 0)"),
    # Beyond the symbol's own bars
    "market": Kind("others", takes="f"),
    "rank": Kind("others", takes="f"),
    "zscore": Kind("others", takes="f"),
    "group": Kind("others", takes="sf"),
    "of": Kind("others", takes="sf"),
    "outside": Kind("others", takes="s"),
}

ACROSS = ("market", "rank", "zscore", "group")  # the kinds that read all of a universe's symbols
BUILT_IN = frozenset(KINDS)

# Names that stand for several features. Each leaves out its first value, which the constant covers.
GROUPS: dict[str, tuple[str, ...]] = {
    "weekday_flags": _WEEKDAYS[1:],
    "month_flags": _MONTHS[1:],
    "day_flags": ("equals(day, 2..31)",),
}
