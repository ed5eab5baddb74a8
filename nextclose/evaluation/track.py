"""One symbol's past forecasts beside their outcomes, and how such a record runs over time."""

from collections.abc import Mapping
from itertools import pairwise

import numpy as np
import pandas as pd

from nextclose.arrays import Array
from nextclose.evaluation.metrics import error_terms, inside_bounds
from nextclose.model.forecasts import Forecasts
from nextclose.model.levels import TRACKED, bound_names

BOUNDS = bound_names(TRACKED)
COVERAGE_DAYS = 125
FEWEST_DAYS = 20  # for a figure that runs over time
NO_FORECASTS = dict.fromkeys(("origin_date", "target_date"), np.empty(0, "datetime64[D]"))
NO_FORECASTS |= dict.fromkeys(("forecast_return", "actual_return"), np.empty(0))


class Track:
    """The forecasts that have an outcome, from the columns of a walk-forward, oldest first.

    All values are log returns. `bounds` is empty if the model gives none.
    """

    def __init__(self, columns: Mapping[str, np.ndarray]) -> None:
        scored = ~np.isnan(columns["actual_return"] - columns["forecast_return"])
        kept = {name: values[scored] for name, values in columns.items()}
        self.origins, self.targets = kept["origin_date"], kept["target_date"]
        self.forecast, self.actual = kept["forecast_return"], kept["actual_return"]
        self.errors = self.actual - self.forecast
        self.bounds = {n: kept[n] for n in BOUNDS if not np.isnan(kept.get(n, np.nan)).all()}

    def __len__(self) -> int:
        return len(self.targets)

    @property
    def standardised(self) -> Array:
        """The errors, in widths of their 80% bounds."""
        return np.asarray(self.errors / (self.bounds["upper_80"] - self.bounds["lower_80"]))

    @property
    def daily(self) -> dict[str, np.ndarray]:
        """Each day's errors and coverage, under the names of `Evidence.daily`."""
        terms = error_terms(self.actual, self.errors, inside_bounds(self.bounds, self.actual))
        return {"target_date": self.targets, **terms}


def as_walk(rows: pd.DataFrame) -> dict[str, np.ndarray]:
    """The columns of a walk-forward, from forecasts with their `actual_return`."""
    return {
        **{name: rows[name].to_numpy("datetime64[D]") for name in ("origin_date", "target_date")},
        **{name: rows[name].to_numpy(float) for name in ("forecast_return", "actual_return")},
        **{name: as_return(rows, name) for name in BOUNDS},
    }


def as_return(rows: pd.DataFrame | Mapping[str, np.ndarray], bound: str) -> Array:
    """A column of quoted prices as log returns with dividends."""
    price = np.asarray(rows[bound], float) + np.asarray(rows.get("dividend", 0), float)
    return np.asarray(np.log(price / np.asarray(rows["origin_close"], float)))


def tracks_of(forecasts: Forecasts) -> dict[str, Track]:
    """Each symbol's track, from a walk-forward's forecasts in log returns or a backtest's."""
    rows = forecasts.columns
    if "origin_close" in rows:
        rows = {name: rows[name] for name in NO_FORECASTS} | {n: as_return(rows, n) for n in BOUNDS}
    spans = zip(forecasts.symbols, pairwise(np.append(0, forecasts.counts.cumsum())), strict=True)
    return {
        symbol: Track({name: values[start:end] for name, values in rows.items()})
        for symbol, (start, end) in spans
        if end > start
    }


def running_gain(model: Array, no_change: Array) -> Array:
    """The squared error saved up to each day, as a share of all of no change's. It ends at R²."""
    return np.asarray(np.cumsum(no_change - model) / (no_change.sum() or np.nan))


def running_coverage(inside: Array, bounded: Array) -> Array:
    """The share of outcomes within the bounds, over the last COVERAGE_DAYS days at each day."""
    hits, counts = (
        np.convolve(each, np.ones(COVERAGE_DAYS))[: len(each)] for each in (inside, bounded)
    )
    counts[: FEWEST_DAYS - 1] = 0
    return np.asarray(hits / np.where(counts > 0, counts, np.nan))
