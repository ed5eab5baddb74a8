"""One pooled model of returns, with conformal intervals.

Its fastest form: polars frames, NumPy features, no validation, the fewest conformal windows that
it allows, and least squares by Cholesky.
"""

import json
import os
from typing import Any

import polars as pl
import sklearn
from mlforecast import MLForecast
from mlforecast.lag_transforms import RollingMean
from mlforecast.utils import PredictionIntervals
from sklearn.linear_model import Ridge

from benchmarks.timing import Timing, timed

_USED = ["symbol", "adj_close"]
_OPTIONS: dict[str, Any] = {"id_col": "symbol", "static_features": [], "validate_data": False}

sklearn.set_config(assume_finite=True)


def in_memory(file: str, features: str) -> Timing:
    bars = pl.read_parquet(file)
    return timed(lambda: _forecast(_model(features), _returns(bars)), _answer)


def script(file: str, features: str) -> dict[str, list[Any]]:
    """Writes its features and its forecasts in the working folder."""
    model, returns = _model(features), _returns(pl.read_parquet(file, columns=_USED))
    model.preprocess(returns, **_OPTIONS).write_parquet("features.parquet", compression="lz4")
    made = _forecast(model, returns)
    made.write_parquet("forecasts.parquet")
    return _answer(made)


def _model(features: str) -> MLForecast:
    lags, windows = json.loads(features)
    return MLForecast(
        {"forecast": Ridge(alpha=0, solver="cholesky", copy_X=False)},
        freq=1,
        lags=lags,
        lag_transforms={1: [RollingMean(window) for window in windows]},
        num_threads=os.cpu_count(),
    )


def _returns(bars: pl.DataFrame) -> pl.DataFrame:
    """Time is counted in bars, since trading days have no fixed frequency."""
    return bars.select(
        "symbol", ds=pl.int_range(pl.len()).over("symbol"), y=pl.col("adj_close").log().diff()
    ).filter(pl.col("ds") > 0)


def _forecast(model: MLForecast, returns: pl.DataFrame) -> pl.DataFrame:
    intervals = PredictionIntervals(n_windows=2, h=1)
    model.fit(returns, prediction_intervals=intervals, as_numpy=True, **_OPTIONS)
    return model.predict(1, level=[80, 95])


def _answer(made: pl.DataFrame) -> dict[str, list[Any]]:
    return made.select("symbol", "forecast").to_dict(as_series=False)
