"""A figure of what `forecast` or `backtest` gives."""

from typing import TYPE_CHECKING

import pandas as pd

from nextclose.api.backtests import evidence
from nextclose.charts.chart import Chart
from nextclose.charts.figures import figure
from nextclose.errors import InputError
from nextclose.evaluation.charts import error_charts, outlook_chart, price_chart, record_charts
from nextclose.evaluation.track import FEWEST_DAYS, Track, as_walk
from nextclose.model.forecasts import FORECAST_VALUES
from nextclose.symbols import find_symbol

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_ROWS_AN_INCH = 5
_TALLEST = 100  # inches


def plot(frame: pd.DataFrame, symbol: str | None = None) -> "Figure":
    """Draw the frame that `forecast` or `backtest` gave.

    Forecasts are drawn as each symbol's change, with its bounds. A backtest of one symbol and
    preset is drawn as its prices, record and errors, and a wider one as the presets side by side.

    Args:
        frame: What `forecast` or `backtest` returned.
        symbol: Draw only this symbol's rows.

    Returns:
        A pyplot figure.

    Example:
        >>> import numpy as np
        >>> import pandas as pd
        >>> import nextclose
        >>> days = pd.bdate_range("2021-01-01", "2023-12-31")
        >>> close = 100 * np.exp(np.random.default_rng(0).normal(0, 0.01, len(days)).cumsum())
        >>> bars = pd.DataFrame({"symbol": "ABC", "date": days, "close": close})
        >>> figure = nextclose.plot(nextclose.forecast(bars, preset="autoregression"))
        >>> figure.axes[0].get_title("left")
        'Forecasts for 2024-01-01'
        >>> from matplotlib import pyplot
        >>> pyplot.close(figure)
    """
    if not isinstance(frame, pd.DataFrame) or not {"symbol", *FORECAST_VALUES} <= set(frame):
        raise InputError("plot takes the frame that nextclose.forecast or backtest gives.")
    if symbol is not None:
        frame = frame[frame["symbol"] == find_symbol(symbol, set(frame["symbol"]), "the frame")]
    if frame.empty:
        raise InputError("The frame has no rows to plot.")
    if "actual_return" not in frame:
        drawn = figure([outlook_chart(frame)])
        drawn.set_figheight(min(2 + len(frame) / _ROWS_AN_INCH, _TALLEST))
        return drawn
    if frame["symbol"].nunique() > 1 or frame["preset"].nunique() > 1:
        return evidence(frame).plot()
    return figure(_symbol_charts(frame.sort_values("target_date")))


def _symbol_charts(rows: pd.DataFrame) -> list[Chart]:
    walk = as_walk(rows)
    track, closes = Track(walk), rows["origin_close"].to_numpy(float)
    charts = [price_chart(rows["symbol"].iloc[0], walk["origin_date"], closes, track)]
    if len(track) >= FEWEST_DAYS:
        charts += [*record_charts({"": track.daily}), *error_charts(track)]
    return charts
