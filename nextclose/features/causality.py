"""The test that a user's function sees no later bars, and no more earlier ones than it declares."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from nextclose.arrays import Array
from nextclose.bars.table import PRICES, Bars
from nextclose.calendars.trading_days import get_calendar
from nextclose.errors import InputError
from nextclose.features.functions import OwnFunction, frame_of
from nextclose.features.panel import Grid, Panel

_CUTS = 12
_ROUNDING = 1e-7  # of a typical value: more than pandas' running sums leave
_SHOCKS = (0.5, 2.0)  # for later bars, to wake a function that reads only large moves


def check_causal(own: OwnFunction, bars: Bars) -> None:
    """Raise an InputError with the date on which these bars show a fault."""
    panel = Panel(bars, Grid(get_calendar("24/7"), np.unique(bars.date)))
    for symbol in (s for s, count in zip(bars.symbols, bars.counts, strict=True) if count > 2):
        frame = frame_of(panel, symbol)
        whole, cuts = own.values(frame), _cuts(frame, own.lookback)
        for cut in cuts:
            for other in _other_futures(frame, cut):
                if len(changed := _differing(own.values(other)[:cut], whole[:cut], whole)):
                    raise InputError(
                        f"The feature {own.name} sees the future: its value for {symbol} on "
                        f"{frame['date'][changed[-1]]:%Y-%m-%d} changes with the bars after "
                        f"{frame['date'][cut - 1]:%Y-%m-%d}. Look for a negative shift, a centred "
                        "window, a backward fill, or a statistic of the whole history."
                    )
        for cut in cuts:
            recent = frame[max(cut - own.lookback - 1, 0) : cut].reset_index(drop=True)
            if len(_differing(own.values(recent)[-1:], whole[cut - 1 : cut], whole)):
                raise InputError(
                    f"The feature {own.name} reads further back than its lookback of "
                    f"{own.lookback:,}: its value for {symbol} on "
                    f"{frame['date'][cut - 1]:%Y-%m-%d} changes without the bars before those. "
                    "Raise the lookback; for ewm, to ten spans."
                )


def _cuts(frame: pd.DataFrame, lookback: int) -> list[int]:
    """How many bars to keep: at random, all but the last, and up to a value that is missing."""
    fewest = min(lookback + 1, len(frame) - 1)
    at_random = np.random.default_rng(0).integers(fewest, len(frame), _CUTS)
    missing = frame.isna().to_numpy()
    before_values = np.flatnonzero((missing[:-1] & ~missing[1:]).any(axis=1))[-3:] + 1
    return sorted({*at_random.tolist(), *before_values.tolist(), len(frame) - 1}, reverse=True)


def _other_futures(frame: pd.DataFrame, cut: int) -> Iterator[pd.DataFrame]:
    """The first bars alone, and then with later ones that are far off."""
    yield frame[:cut]
    for shock in _SHOCKS:
        factor = np.where(np.arange(len(frame)) < cut, 1.0, shock)
        yield frame.assign(**{name: frame[name] * factor for name in (*PRICES, "volume")})


def _differing(values: Array, expected: Array, whole: Array) -> np.ndarray:
    sizes = np.abs(whole[np.isfinite(whole)])
    allowed = _ROUNDING * np.median(sizes) if len(sizes) else 0.0
    return np.flatnonzero(~np.isclose(values, expected, _ROUNDING, allowed + 1e-12, equal_nan=True))
