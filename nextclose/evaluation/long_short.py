"""Day by day, what it earns to buy the highest forecasts and sell the lowest."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import bottleneck as bn
import numpy as np
import pandas as pd

from nextclose.arrays import Array, Days
from nextclose.calendars.trading_days import get_calendar
from nextclose.errors import InputError
from nextclose.features.panel import union_of_days
from nextclose.model.forecasts import Forecasts

Entry = Literal["open", "close"]

FEWEST_SYMBOLS = 10  # two in each fifth
FIFTHS = [f"fifth_{n}" for n in range(1, 6)]
_DAYS_AT_ONCE = 250


@dataclass(frozen=True, eq=False)
class Signals:
    """A batch's forecasts and outcomes as log returns, (target dates, symbols).

    A thin symbol has no forecast here, since no one could trade at its closes.
    """

    preset: str
    calendar: str
    horizon: int
    days: Days
    forecast: Array
    actual: Array
    overnight: Array

    @classmethod
    def of(cls, forecasts: Forecasts) -> "Signals":
        rows = forecasts.columns
        days = union_of_days(rows["target_date"])
        liquid = np.where(rows["thin"], np.nan, rows["forecast_return"])
        values = liquid, rows["actual_return"], rows.get("actual_overnight", liquid * np.nan)
        cells = (forecasts.by_day(each, days) for each in values)
        return cls(forecasts.preset, forecasts.calendar, forecasts.horizon, days, *cells)

    def on(self, days: Days) -> Array:
        """Its three arrays on these days, with NaN on one that it lacks."""
        cells = np.full((3, len(days), self.forecast.shape[1]), np.nan)
        _, there, here = np.intersect1d(days, self.days, True, return_indices=True)
        cells[:, there] = self.forecast[here], self.actual[here], self.overnight[here]
        return cells


def trade(parts: Sequence[Signals], entry: Entry) -> list[pd.DataFrame]:
    """A row for each span in which one preset and calendar have a book, or close their last one.

    Spans of several days follow each other, so there is a frame for each day to start from.
    """
    first, every = parts[0], union_of_days(*(part.days for part in parts))
    if entry == "open" and _lacks_opens(parts):
        raise InputError(
            "Most days of this backtest have no open, so it cannot be entered there. "
            'Use --entry close, or entry="close" in Python, which flatters it.'
        )
    if first.horizon > 1 and len(every):
        every = get_calendar(first.calendar).trading_days(every[0], every[-1])
    return [_book(parts, every[start :: first.horizon], entry) for start in range(first.horizon)]


def _book(parts: Sequence[Signals], every: Days, entry: Entry) -> pd.DataFrame:
    held, frames = np.zeros(sum(part.forecast.shape[1] for part in parts)), []
    for days in np.split(every, range(_DAYS_AT_ONCE, len(every), _DAYS_AT_ONCE)):
        forecast, actual, overnight = np.concatenate([part.on(days) for part in parts], axis=2)
        # Without an open, the first price to trade at is the next close.
        missed = np.where(np.isnan(overnight), actual, overnight) if entry == "open" else 0 * actual
        columns, held = _spans(forecast, np.expm1(missed), np.expm1(actual - missed), held)
        frames.append(pd.DataFrame({"target_date": days.astype("datetime64[s]"), **columns}))
    daily = pd.concat(frames, ignore_index=True)
    daily = daily[(daily["symbols"] >= FEWEST_SYMBOLS) | (daily["turnover"] > 0)]
    if len(daily) < 2:
        most = max(frame["symbols"].to_numpy().max(initial=0) for frame in frames)
        raise InputError(
            f"A long-short book needs two spans with {FEWEST_SYMBOLS} symbols of one calendar that "
            f"are not thin, and this backtest has at most {most} on a day. Add symbols or days."
        )
    return daily


def _lacks_opens(parts: Sequence[Signals]) -> bool:
    opens = sum(np.isfinite(part.overnight).sum() for part in parts)
    return bool(2 * opens < sum(np.isfinite(part.actual).sum() for part in parts))


def _spans(
    forecast: Array, before: Array, after: Array, held: Array
) -> tuple[dict[str, np.ndarray], Array]:
    """Each span's figures, and the last weights. `before` and `after` the entry are its returns.

    The book is chosen without a look at which symbols turn out to have an outcome.
    """
    counts = np.isfinite(forecast).sum(axis=1)
    ranks = bn.nanrankdata(forecast, axis=1)
    ranks[counts < FEWEST_SYMBOLS] = np.nan
    fifth = (10 * ranks - 5) // (2 * counts[:, None])
    bottom, *middle, top = (_equal_weights(fifth == n) for n in range(len(FIFTHS)))
    weights = (top - bottom) * (top.any(1, keepdims=True) & bottom.any(1, keepdims=True))
    weights = np.vstack([held, weights])
    earned = np.nan_to_num(after)
    columns = {
        "symbols": counts,
        "rank_ic": _rank_correlation(ranks, after),
        "gross": np.vecdot(weights[:-1], np.nan_to_num(before)) + np.vecdot(weights[1:], earned),
        "turnover": np.abs(np.diff(weights, axis=0)).sum(axis=1),
    }
    for name, shares in zip(FIFTHS, (bottom, *middle, top), strict=True):
        columns[name] = np.where(shares.any(axis=1), np.vecdot(shares, earned), np.nan)
    return columns, weights[-1]


def _equal_weights(members: np.ndarray) -> Array:
    return np.asarray(members / np.maximum(members.sum(axis=1, keepdims=True), 1))


def _rank_correlation(first: Array, second: Array) -> Array:
    """Spearman's, for each row, over the symbols that have both values."""
    ranks = (bn.nanrankdata(each, axis=1) for each in (first + 0 * second, second + 0 * first))
    x, y = (np.nan_to_num(each - bn.nanmean(each, axis=1)[:, None]) for each in ranks)
    spread = np.sqrt(np.vecdot(x, x) * np.vecdot(y, y))
    return np.asarray(np.vecdot(x, y) / np.where(spread > 0, spread, np.nan))
