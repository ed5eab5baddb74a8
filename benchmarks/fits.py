"""One fit for each symbol from its feature arrays: gradient descent beside scikit-learn."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks import table
from benchmarks.harness import Bench
from benchmarks.inputs import checked_bars, each_symbol
from benchmarks.timing import Timing, timed
from nextclose.arrays import Array
from nextclose.features.evaluate import Evaluator
from nextclose.model.design import Design, build_design
from nextclose.model.fitting import Fit, scale_and_fit
from nextclose.model.regressions import PRICE, regressions
from nextclose.model.settings import Settings
from nextclose.model.sums import Sums, add_sums, sum_rows
from nextclose.parallel import cores, in_parallel
from nextclose.pipeline.runner import split

COMPARED_ROWS = 100
LASSO = 2e-4  # which keeps about half of the lags


def job(bench: Bench) -> Iterator[table.Row]:
    for preset in ("autoregression", "textbook", "lasso"):
        theirs = bench.work(scikit_learn, bench.bars, preset)
        what, peer = f"`{preset}`", "scikit-learn `LinearRegression`"
        if preset == "lasso":
            what, peer = "`autoregression` with a lasso", "scikit-learn `Lasso`"
        titles = {cores(): f"Fit of {what}, {len(theirs.answer)} symbols"}
        if preset == "autoregression":
            titles.setdefault(1, "The same on one core")
        for threads, title in titles.items():
            ours = bench.work(descent, bench.bars, preset, threads)
            table.agree(ours.answer, theirs.answer, atol=1e-6)
            yield table.faster(title, ours, peer, theirs)


def descent(file: str, preset: str, threads: str) -> Timing:
    """As in training, each thread sums its share of the symbols."""
    settings, design = _design(file, preset)
    regression, rows = regressions(settings)[0], design.rows[PRICE]

    def fitted(fit: Fit) -> list[Array]:
        mean, spread, theta = fit.scaler.centre, fit.scaler.spread, fit.theta
        return [
            _compared(theta[i, 0] + (x - mean[i]) / spread[i] @ theta[i, 1:], y)
            for i, (x, y) in enumerate(each_symbol(rows))
        ]

    def summed(some: range) -> Sums:
        return {regression: sum_rows(regression, rows.part(slice(some[0], some[-1] + 1)), grid)}

    def fit() -> Fit:
        return scale_and_fit(
            regression, add_sums(in_parallel(summed, shares))[regression], settings
        )

    grid, shares = design.grid, split(range(len(design.symbols)), int(threads))
    return timed(fit, fitted)


def scikit_learn(file: str, preset: str) -> Timing:
    import sklearn
    from sklearn.linear_model import Lasso, LinearRegression

    problems = list(each_symbol(_design(file, preset)[1].rows[PRICE]))
    model_of: Callable[[], Any] = LinearRegression
    if preset == "lasso":
        problems = [(np.asfortranarray(x / x.std(axis=0)), y) for x, y in problems]
        model_of = partial(Lasso, LASSO, precompute=True, tol=1e-8)
    sklearn.set_config(assume_finite=True, skip_parameter_validation=True)
    with threadpool_limits(1):  # its fastest, at this size
        return timed(
            lambda: [(model_of().fit(x, y), x, y) for x, y in problems],
            lambda fits: [_compared(model.predict(x), y) for model, x, y in fits],
        )


def _design(file: str, preset: str) -> tuple[Settings, Design]:
    settings = Settings("autoregression", lasso=LASSO) if preset == "lasso" else Settings(preset)
    return settings, build_design(
        Evaluator(*checked_bars(file, settings)), settings, regressions(settings)[:1]
    )


def _compared(fitted: Array, y: Array) -> Array:
    """The newest fitted values, in standard deviations of the target."""
    return np.asarray(fitted[-COMPARED_ROWS:] / y.std())
