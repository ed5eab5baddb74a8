"""A backtest of bounds at three horizons: daily refits, beside arch's GARCH with yearly ones."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

import nextclose
from benchmarks import table
from benchmarks.backtests import SAMPLE, START
from benchmarks.harness import Bench
from benchmarks.inputs import read_bars
from benchmarks.timing import Timing, timed
from nextclose.arrays import Array

HORIZONS = {"default": 1, "week": 5, "month": 21}
QUANTILES = (0.025, 0.1, 0.9, 0.975)


def job(bench: Bench) -> Iterator[table.Row]:
    """The models differ, so there are no answers to compare."""
    ours, theirs = bench.work(our_bounds, bench.bars), bench.work(garch_bounds, bench.bars)
    yield table.faster(
        f"Backtest of bounds at 1, 5 and 21 days, {ours.answer:,} forecasts",
        ours,
        f"arch's GARCH(1,1)-t, scaled from {SAMPLE} symbols",
        theirs.scaled(ours.answer / theirs.answer),
    )


def our_bounds(file: str) -> Timing:
    bars = read_bars(file)
    presets = [nextclose.Settings(name, name=name, outputs=["bounds"]) for name in HORIZONS]
    return timed(lambda: nextclose.backtest(bars, START, settings=presets), len)


def garch_bounds(file: str) -> Timing:
    bars = read_bars(file)
    closes = [own.set_index("date")["adj_close"] for _, own in bars.groupby("symbol")][:SAMPLE]
    with threadpool_limits(1):
        return timed(
            lambda: [year for close in closes for year in _yearly_bounds(close)],
            lambda years: sum(year[..., 0].size for year in years),
        )


def _yearly_bounds(close: pd.Series) -> Iterator[Array]:
    """(days, horizons, quantiles) for each year. A fit serves all horizons, and starts the next."""
    from arch import arch_model

    returns = 100 * np.log(close).diff().dropna()
    years, start = returns.index.year, None
    for year in np.unique(years[returns.index >= START]):
        first, end = np.searchsorted(years, [year, year + 1])
        if first < 250:
            continue
        model = arch_model(returns.to_numpy()[:end], dist="t", rescale=False)
        fit = model.fit(last_obs=first, starting_values=start, disp="off", show_warning=False)
        start, days = fit.params.to_numpy(), np.array([*HORIZONS.values()])
        variance = fit.forecast(horizon=int(days[-1]), start=int(first)).variance.to_numpy()
        spread = np.sqrt(variance.cumsum(axis=1)[:, days - 1, None])
        yield start[0] * days[:, None] + spread * model.distribution.ppf(QUANTILES, start[-1:])
