"""Some refits of the autoregression's backtest."""

import numpy as np
import pandas as pd
import sklearn
from skforecast.model_selection import TimeSeriesFold, backtesting_forecaster
from skforecast.recursive import ForecasterRecursive
from sklearn.linear_model import LinearRegression
from threadpoolctl import threadpool_limits

from benchmarks.timing import Timing, timed

REFITS = 500


def backtest(file: str, lags: str) -> Timing:
    """From the middle of the first symbol's history, where a refit has its average cost."""
    bars = pd.read_parquet(file, columns=["symbol", "date", "adj_close"])
    symbol = bars["symbol"].iloc[0]
    own = bars[bars["symbol"] == symbol]
    own = own.iloc[: (len(own) + REFITS) // 2]
    returns = pd.Series(np.diff(np.log(own["adj_close"])))
    forecaster = ForecasterRecursive(LinearRegression(), lags=int(lags))
    folds = TimeSeriesFold(1, len(returns) - REFITS, refit=True, fixed_train_size=False)
    key = {"symbol": [symbol] * REFITS, "date": np.array(own["date"][-REFITS:], "datetime64[D]")}
    sklearn.set_config(assume_finite=True, skip_parameter_validation=True)
    with threadpool_limits(1):
        return timed(
            lambda: backtesting_forecaster(
                forecaster, returns, folds, "mean_squared_error", show_progress=False
            ),
            lambda made: {**key, "forecast": made[1]["pred"].to_numpy()},
        )
