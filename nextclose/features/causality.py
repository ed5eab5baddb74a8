"""The test that a user's function sees no later bars, and no more earlier ones than it declares."""

from collections.abc import Iterable, Iterator
from itertools import chain, islice

import numpy as np
import pandas as pd

from nextclose.arrays import Array
from nextclose.bars.table import Bars
from nextclose.calendars.trading_days import get_calendar
from nextclose.errors import InputError
from nextclose.features.functions import OwnFunction, frame_of
from nextclose.features.panel import Grid, Panel

SYMBOLS = 3
_CUTS = 6  # of each sort
_ROUNDING = 1e-7  # of a typical value: more than pandas' running sums leave
_SHOCKS = (0.5, 2.0)  # for later bars, to wake a function that reads only large moves


def check_causal(own: OwnFunction, groups: Iterable[Bars]) -> None:
    """Raise an InputError with the date of a fault, on the first symbol and the next that vary."""
    tried = ((frame, own.values(frame)) for bars in groups for frame in _frames(bars))
    telling = ((frame, whole) for frame, whole in tried if pd.Series(whole).nunique() > 1)
    for seed, (frame, whole) in enumerate(chain(islice(tried, 1), islice(telling, SYMBOLS - 1))):
        symbol, cuts = frame["symbol"][0], _cuts(frame, whole, own.lookback, seed)
        for cut in cuts:
            for other in _other_futures(frame, cut, cut > own.lookback):
                if len(changed := _differing(own.values(other)[:cut], whole[:cut], whole)):
                    raise InputError(
                        f"The feature {own.name} sees the future: its value for {symbol} on "
                        f"{frame['date'][changed[-1]]:%Y-%m-%d} changes with the bars after "
                        f"{frame['date'][cut - 1]:%Y-%m-%d}. Look for a negative shift, a centred "
                        "window, a backward fill, or a statistic of the whole history."
                    )
        for cut in (cut for cut in cuts if cut > own.lookback + 1):
            recent = frame[cut - own.lookback - 1 : cut].reset_index(drop=True)
            if len(_differing(own.values(recent)[-1:], whole[cut - 1 : cut], whole)):
                raise InputError(
                    f"The feature {own.name} reads further back than its lookback of "
                    f"{own.lookback:,}: its value for {symbol} on "
                    f"{frame['date'][cut - 1]:%Y-%m-%d} changes without the bars before those. "
                    "Raise the lookback; for ewm, to ten spans."
                )


def _frames(bars: Bars) -> Iterator[pd.DataFrame]:
    if len(bars):
        panel = Panel(bars, Grid(get_calendar("24/7"), np.unique(bars.date)))
        yield from (
            frame_of(panel, s) for s, n in zip(bars.symbols, bars.counts, strict=True) if n > 2
        )


def _cuts(frame: pd.DataFrame, whole: Array, lookback: int, seed: int) -> list[int]:
    """How many bars to keep, so that the last one kept is where a leak would show."""
    random, missing = np.random.default_rng(seed), frame.isna().to_numpy()
    rows = [
        random.integers(len(frame), size=_CUTS),
        random.integers(min(lookback + 1, len(frame)), size=2),  # before a window is full
        np.arange(len(frame) - _CUTS - 1, len(frame)),  # every weekday
        np.nan_to_num(np.abs(whole - np.nanmedian(whole))).argsort()[-_CUTS:],  # rare values
        np.flatnonzero((missing[:-1] & ~missing[1:]).any(axis=1))[-_CUTS:],  # what a fill reaches
    ]
    cuts = {row + 1 for row in np.concatenate(rows).tolist() if 0 <= row < len(frame) - 1}
    return sorted(cuts, reverse=True)


def _other_futures(frame: pd.DataFrame, cut: int, alone: bool) -> Iterator[pd.DataFrame]:
    """The first bars `alone`, if they are enough, and then with later ones that are far off."""
    if alone:
        yield frame[:cut]
    numbers = frame.select_dtypes(float)
    for shock in _SHOCKS:
        factor = np.where(np.arange(len(frame)) < cut, 1.0, shock)
        yield frame.assign(**numbers.mul(factor, axis=0))


def _differing(values: Array, expected: Array, whole: Array) -> np.ndarray:
    sizes = np.abs(whole[np.isfinite(whole)])
    allowed = _ROUNDING * np.median(sizes) if len(sizes) else 0.0
    return np.flatnonzero(~np.isclose(values, expected, _ROUNDING, allowed + 1e-12, equal_nan=True))
