"""Backtests with daily refits, through `nextclose.backtest`."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view
from threadpoolctl import threadpool_limits

import nextclose
from benchmarks import table
from benchmarks.harness import Bench
from benchmarks.inputs import checked_bars, each_symbol, read_bars
from benchmarks.timing import Timing, timed
from nextclose.arrays import Array
from nextclose.features.evaluate import Evaluator
from nextclose.model.design import build_design
from nextclose.model.regressions import regressions
from nextclose.model.settings import Settings

LAGS = 10
START = "2014-01-01"
SAMPLE = 8


def autoregression(bench: Bench) -> Iterator[table.Row]:
    ours = bench.work(our_autoregression, bench.bars)
    refits = len(ours.answer["forecast"])
    title = f"Backtest of `autoregression`, {len(set(ours.answer['symbol']))} symbols"
    polars = bench.work("polars_ols:backtest", bench.bars, LAGS)
    table.forecasts_agree(ours, polars, atol=1e-6)
    yield table.faster(f"{title}, {refits:,} refits", ours, "polars-ols", polars)
    sampled: list[tuple[str, Any]] = [
        (f"statsmodels `RollingOLS`, scaled from {SAMPLE} symbols", rolling_autoregression),
        ("skforecast, scaled from 500 refits", "skforecast:backtest"),
    ]
    for name, peer in sampled:
        theirs = bench.work(peer, bench.bars, LAGS)
        table.forecasts_agree(ours, theirs, atol=1e-8)
        whole = theirs.scaled(refits / len(theirs.answer["forecast"]))
        yield table.faster("The same", ours, name, whole)


def default_model(bench: Bench) -> Iterator[table.Row]:
    """The models differ, since ours are pooled, so there are no answers to compare."""
    ours, theirs = bench.work(our_default, bench.bars), bench.work(rolling_default, bench.bars)
    symbols, forecasts = ours.answer
    yield table.within(
        f"Default backtest from {START}, {symbols} symbols, four regressions and bounds",
        ours,
        f"statsmodels `RollingOLS`, scaled from {SAMPLE} symbols",
        theirs.scaled(forecasts / theirs.answer),
    )


def our_autoregression(file: str) -> Timing:
    bars = read_bars(file)
    return timed(
        lambda: nextclose.backtest(bars, preset="autoregression"),
        lambda made: _columns(made["symbol"], made["target_date"], made["forecast_return"]),
    )


def our_default(file: str) -> Timing:
    bars = read_bars(file)
    return timed(
        lambda: nextclose.backtest(bars, start=START),
        lambda made: (made["symbol"].nunique(), len(made)),
    )


def rolling_autoregression(file: str, lags: str) -> Timing:
    bars, first = read_bars(file), Settings().min_bars - int(lags) - 1
    sample = bars[bars["symbol"].isin(bars["symbol"].unique()[:SAMPLE])]

    def one(symbol: object, own: pd.DataFrame) -> pd.DataFrame:
        windows = sliding_window_view(np.diff(np.log(own["adj_close"])), int(lags) + 1)
        x = np.column_stack([np.ones(len(windows)), windows[:, :-1]])
        forecasts = _rolling_forecasts(x, windows[:, -1], first)
        days = own["date"].to_numpy()[-len(forecasts) :]
        return pd.DataFrame({"symbol": symbol, "date": days, "forecast": forecasts})

    with threadpool_limits(1):
        return timed(
            lambda: pd.concat(one(*group) for group in sample.groupby("symbol")),
            lambda made: _columns(made["symbol"], made["date"], made["forecast"]),
        )


def rolling_default(file: str) -> Timing:
    """From ready columns, and only the refits from START. The answer is how many days they fill."""
    settings = Settings()
    bars, context = checked_bars(file, settings)
    features = Evaluator(bars.select(list(bars.symbols[:SAMPLE])), context)
    design = build_design(features, settings, regressions(settings))
    earlier = design.grid.targets < np.datetime64(START)
    problems = []
    for rows in design.rows.values():
        for (x, y), weight in zip(each_symbol(rows), rows.weight, strict=True):
            # A column that never varies, such as "saturday", would make every refit singular.
            terms = np.column_stack([np.ones(len(y)), x[:, np.ptp(x, axis=0) > 0]])
            problems.append((terms, y, max(int((weight[earlier] > 0).sum()), settings.min_bars)))
    with threadpool_limits(1):
        return timed(
            lambda: [_rolling_forecasts(*problem) for problem in problems],
            lambda made: sum(map(len, made)) / len(design.rows),
        )


def _rolling_forecasts(x: Array, y: Array, first: int) -> Array:
    """Each row from `first` on, from a fit to all the rows before it."""
    from statsmodels.regression.rolling import RollingOLS

    model = RollingOLS(y, x, window=len(y), min_nobs=first, expanding=True, missing="skip")
    return np.asarray(np.vecdot(x[first:], model.fit(params_only=True).params[first - 1 : -1]))


def _columns(symbols: Any, days: Any, forecasts: Any) -> dict[str, np.ndarray]:
    return {
        "symbol": np.asarray(symbols, str),
        "date": np.asarray(days, "datetime64[D]"),
        "forecast": np.asarray(forecasts),
    }
