"""The autoregression's backtest, by recursive least squares."""

from typing import Any

import polars as pl
import polars_ols

from benchmarks.timing import Timing, timed

MIN_BARS = 60


def backtest(file: str, lags: str) -> Timing:
    bars = pl.read_parquet(file)
    names = [f"lag{n}" for n in range(1, int(lags) + 1)]
    # Only with so vague a prior does the recursion equal least squares.
    fit = polars_ols.compute_recursive_least_squares(
        pl.col("y"),
        *map(pl.col, names),
        add_intercept=True,
        mode="coefficients",
        rls_kwargs=polars_ols.RLSKwargs(initial_state_covariance=1e10, null_policy="ignore"),
    )
    theta = pl.col("theta").struct.field
    predicted = pl.sum_horizontal(theta("const"), *(theta(n) * pl.col(n) for n in names))
    # A symbol's rows are together, so plain shifts do, once those that cross symbols are dropped.
    seen = pl.col("seen")
    query = (
        bars.lazy()
        .with_columns(
            y=pl.col("adj_close").log().diff(), seen=pl.int_range(pl.len()).over("symbol")
        )
        .with_columns(pl.col("y").shift(n).alias(name) for n, name in enumerate(names, 1))
        .select("symbol", "date", "seen", "y", *names)
        .filter(seen > len(names))
        .with_columns(theta=fit.over("symbol").shift(1))
        .select("symbol", "date", "seen", forecast=predicted)
        .filter(seen >= MIN_BARS)
        .drop("seen")
    )
    return timed(query.collect, _columns)


def _columns(made: pl.DataFrame) -> dict[str, Any]:
    return {name: made[name].to_numpy() for name in made.columns}
