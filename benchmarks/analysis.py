"""`ols` and `stepwise` against statsmodels, on the lagged returns of 240 symbols."""

import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import statsmodels.api as sm
from numpy.lib.stride_tricks import sliding_window_view
from statsmodels.stats import stattools
from threadpoolctl import threadpool_limits

import nextclose

BARS = Path(__file__).parents[2] / "shared" / "data" / "bars" / "us_large.parquet"
ROWS = 2510

_SCALARS = ("rsquared", "rsquared_adj", "fvalue", "f_pvalue", "llf", "aic", "bic")

Problem = tuple[Any, Any]


def symbol_returns() -> list[np.ndarray]:
    """Real ones where the test data is at hand, else a seeded market."""
    if not BARS.exists():
        return list(np.random.default_rng(0).standard_t(4, (240, ROWS + 30)) / 100)
    closes = pd.read_parquet(BARS).sort_values("date").groupby("symbol")["close"]
    return [np.diff(np.log(close.dropna().to_numpy())) for _, close in closes]


def lagged(returns: np.ndarray, lags: int) -> Problem:
    windows = sliding_window_view(returns, lags + 1)[-ROWS:]
    return windows[:, -1].copy(), np.asfortranarray(windows[:, -2::-1])


def _figures(fit: Any, *of_residuals: float) -> list[Any]:
    by_term = [fit.params, fit.bse, fit.tvalues, fit.pvalues, fit.conf_int()]
    return [*by_term, *(getattr(fit, name) for name in _SCALARS), *of_residuals]


def our_summary(y: Any, x: Any) -> list[Any]:
    fit = nextclose.ols(y, x)
    normality = fit.omnibus, fit.omnibus_pvalue, fit.jarque_bera, fit.jarque_bera_pvalue
    shape = fit.skew, fit.kurtosis, fit.durbin_watson, fit.condition_number
    return _figures(fit, *normality, *shape)


def their_summary(y: Any, x: Any) -> list[Any]:
    """`x` has its constant already."""
    fit = sm.OLS(y, x, hasconst=True).fit()
    errors = np.asarray(fit.resid)
    normality = *stattools.omni_normtest(errors), *stattools.jarque_bera(errors)
    return _figures(fit, *normality, stattools.durbin_watson(errors), fit.condition_number)


def our_selection(y: Any, x: Any) -> list[int]:
    return [int(name[1:]) for name in nextclose.stepwise(y, x).steps["column"][1:]]


def their_selection(y: Any, x: Any) -> list[int]:
    def aic(columns: list[int]) -> float:
        return float(sm.OLS(y, x[:, [0, *columns]], hasconst=True).fit().aic)

    chosen: list[int] = []
    best = aic(chosen)
    while rest := [column for column in range(1, x.shape[1]) if column not in chosen]:
        score, column = min((aic([*chosen, column]), column) for column in rest)
        if score >= best:
            break
        best, chosen = score, [*chosen, column]
    return chosen


def race(
    title: str, works: Sequence[Callable[..., list[Any]]], problems: list[Problem], repeats: int
) -> None:
    """The two take turns on each symbol, so that a busy machine slows both."""
    inputs = [(y, (x, sm.add_constant(x))) for y, x in problems]
    seconds = np.zeros((repeats, len(inputs), 2))
    for repeat, symbol in np.ndindex(repeats, len(inputs)):
        (y, forms), answers = inputs[symbol], []
        for side, (work, x) in enumerate(zip(works, forms, strict=True)):
            began = time.perf_counter()
            answers.append(work(y, x))
            seconds[repeat, symbol, side] = time.perf_counter() - began
        for found, expected in zip(*answers, strict=True):
            np.testing.assert_allclose(found, expected, rtol=1e-8, atol=1e-12)
    ours, theirs = seconds.min(axis=0).mean(axis=0) * 1000
    print(f"{title}: {ours:.2f} ms a symbol, statsmodels {theirs:.2f} ms, {theirs / ours:.1f}x")


def main() -> None:
    returns = symbol_returns()
    arrays = [lagged(one, 10) for one in returns]
    frames = [(pd.Series(y), pd.DataFrame(x).add_prefix("lag")) for y, x in arrays]
    candidates = [lagged(one, 30) for one in returns]
    print(f"{len(returns)} symbols of up to {ROWS} rows. Every answer is compared.")
    # At this size, statsmodels is at its fastest on one thread.
    with threadpool_limits(1):
        race("Fit and statistics, from frames", (our_summary, their_summary), frames, 3)
        race("Fit and statistics, from arrays", (our_summary, their_summary), arrays, 3)
        race("Forward selection over 30", (our_selection, their_selection), candidates, 1)


if __name__ == "__main__":
    main()
