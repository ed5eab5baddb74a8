"""From bars to forecasts with bounds, by one pooled model: `nextclose.forecast` and mlforecast."""

import json
from collections.abc import Iterator
from typing import Any

import pandas as pd

import nextclose
from benchmarks import table
from benchmarks.harness import Bench
from benchmarks.inputs import read_bars
from benchmarks.timing import Timing, timed

LAGS, WINDOWS = (1, 2, 3, 4, 5), (10, 22, 63)
PEER_FEATURES = json.dumps([LAGS, WINDOWS])
POOLED: dict[str, Any] = {
    "extends": "autoregression",
    "pooled": True,
    "features": [*(f"lag(return, {n})" for n in LAGS), *(f"mean(return, {n})" for n in WINDOWS)],
    "outputs": ["bounds"],
}
TOLERANCE = 1e-7  # of a log return


def job(bench: Bench) -> Iterator[table.Row]:
    for file in (bench.bars, bench.market(bench.size(2_400))):
        ours = bench.work(our_forecast, file)
        theirs = bench.work("mlforecast:in_memory", file, PEER_FEATURES)
        table.forecasts_agree(ours, theirs, TOLERANCE)
        title = f"Bars to pooled forecasts with bounds, {len(ours.answer['symbol']):,} symbols"
        yield table.faster(title, ours, "mlforecast", theirs)
        yield table.added_memory("The memory that it adds to its input", ours, "mlforecast", theirs)


def our_forecast(file: str) -> Timing:
    bars, settings = read_bars(file), nextclose.Settings(**POOLED)
    return timed(lambda: nextclose.forecast(bars, settings=settings), as_answer)


def as_answer(made: pd.DataFrame) -> dict[str, list[Any]]:
    return {"symbol": made["symbol"].tolist(), "forecast": made["forecast_return"].tolist()}
