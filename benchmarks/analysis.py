"""`ols` and `stepwise` beside statsmodels, on each symbol's lagged returns."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pandas as pd
import statsmodels.api as sm
from numpy.lib.stride_tricks import sliding_window_view
from statsmodels.stats import stattools
from threadpoolctl import threadpool_limits

import nextclose
from benchmarks import table
from benchmarks.harness import Bench
from benchmarks.inputs import read_bars
from benchmarks.timing import Timing, timed

ROWS = 2510
SELECTION_SYMBOLS = 24
TITLES = {
    "frames": "`ols` with its statistics, from frames",
    "arrays": "`ols` with its statistics, from arrays",
    "selection": "`stepwise`, forward over 30 columns",
}

_SCALARS = ("rsquared", "rsquared_adj", "fvalue", "f_pvalue", "llf", "aic", "bic")

Problem = tuple[Any, Any]


def job(bench: Bench) -> Iterator[table.Row]:
    for kind, title in TITLES.items():
        ours, theirs = (bench.work(side, bench.bars, kind) for side in (our_side, their_side))
        for found, expected in zip(ours.answer, theirs.answer, strict=True):
            table.agree(found, expected, atol=1e-12, rtol=1e-8)
        yield table.faster(f"{title}, {len(ours.answer)} symbols", ours, "statsmodels", theirs)


def our_side(file: str, kind: str) -> Timing:
    return _solve(our_selection if kind == "selection" else our_summary, _problems(file, kind))


def their_side(file: str, kind: str) -> Timing:
    problems = [(y, sm.add_constant(x)) for y, x in _problems(file, kind)]
    return _solve(their_selection if kind == "selection" else their_summary, problems)


def _solve(work: Callable[[Any, Any], list[Any]], problems: list[Problem]) -> Timing:
    with threadpool_limits(1):  # at this size, statsmodels is at its fastest on one thread
        return timed(
            lambda: [work(y, x) for y, x in problems],
            lambda answers: [np.concatenate([[], *map(np.ravel, each)]) for each in answers],
        )


def _problems(file: str, kind: str) -> list[Problem]:
    closes = read_bars(file).groupby("symbol")["close"]
    returns = [np.diff(np.log(close.to_numpy())) for _, close in closes]
    if kind == "selection":
        return [lagged(one, 30) for one in returns[:SELECTION_SYMBOLS]]
    arrays = [lagged(one, 10) for one in returns]
    if kind == "arrays":
        return arrays
    return [(pd.Series(y), pd.DataFrame(x).add_prefix("lag")) for y, x in arrays]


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
    steps: Any = nextclose.stepwise(y, x).steps
    return [int(name[1:]) for name in steps["column"][1:]]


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
