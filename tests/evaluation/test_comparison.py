"""Challengers: other estimators, and one preset against another."""

import numpy as np
import pandas as pd
import pytest
from sklearn.dummy import DummyRegressor
from sklearn.linear_model import LinearRegression

import nextclose
from nextclose import InputError
from nextclose.evaluation.comparison import Losses, _test
from tests.simulate import assert_same_forecasts, market, plain, rough_market


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"pooled": True, "weights": "volatility", "outputs": ["bounds"]},
        {"horizon": 5, "window": 80},
    ],
    ids=str,
)
def test_linear_regression_as_an_estimator_is_the_built_in_fit(changes):
    bars, mine = rough_market(), plain("lag(return, 1..2)", "monday", **changes)
    theirs, ours = (
        nextclose.backtest(bars, refit_every=10, settings=mine, estimator=each)
        for each in (LinearRegression(), None)
    )
    assert_same_forecasts(theirs, ours, 1e-9)
    assert set(theirs.preset) == {"LinearRegression"}


def test_an_estimator_is_fitted_once_for_a_split_and_is_left_as_it_was():
    bars, mean = market(2, 300), DummyRegressor()
    mine = plain("return", pooled=True)
    rows = nextclose.backtest(bars, settings=mine, train_until="2021-09-01", estimator=mean)
    expected = nextclose.feature_table(bars, "2021-09-01", settings=mine).target.mean()
    assert rows.forecast_return.tolist() == pytest.approx([expected] * len(rows))
    assert not hasattr(mean, "constant_")
    with pytest.raises(InputError, match="scikit-learn regressor"):
        nextclose.backtest(bars, estimator=DummyRegressor)


def test_the_better_preset_is_named_however_wild_a_symbol_is():
    presets = [
        plain(f, pooled=True, name=n)
        for n, f in {"near": "return", "far": "lag(return, 9)"}.items()
    ]
    rows = nextclose.backtest(market(8, 700, signal=0.15), settings=presets)
    found = nextclose.evidence(rows, against="far")
    assert found.comparisons[0].startswith("near is better than far") and "near is better" in repr(
        found
    )
    assert nextclose.evidence(rows, "near").comparisons[0].startswith("far is worse than near")
    scale = np.where(rows.symbol == "S000", 100, 1)
    wild = rows.assign(**rows[["forecast_return", "actual_return"]].mul(scale, axis=0))
    figures = ["r2_vs_against", "dm_p_against"]
    pd.testing.assert_frame_equal(
        nextclose.evidence(wild, "far").overall[figures], found.overall[figures]
    )
    assert 0.01 < found.overall.r2_vs_against[0] < 0.04
    with pytest.raises(InputError, match="no preset 'fat'"):
        nextclose.evidence(rows, "fat")


@pytest.mark.parametrize(("horizon", "fewest", "most"), [(1, 35, 65), (5, 20, 50)])
def test_two_equally_good_models_differ_in_one_repeat_of_twenty(horizon, fewest, most):
    """The allowance for overlapping spans errs on the safe side."""
    rng, rejected = np.random.default_rng(0), 0
    for _ in range(1000):
        shocks = rng.standard_t(5, (3, 400, 6)) + rng.normal(size=(3, 400, 1))
        actual, *signals = (pd.DataFrame(each).rolling(horizon).sum() for each in shocks)
        own, rival = ((actual - 0.2 * signal) ** 2 for signal in signals)
        rejected += _test([Losses("own", horizon, own)], rival, horizon)[1] < 0.05
    assert fewest <= rejected <= most


def test_a_comparison_is_the_same_however_the_symbols_are_batched():
    rng = np.random.default_rng(1)
    own, rival = (pd.DataFrame(rng.chisquare(1, (300, 6))) for _ in range(2))
    own.iloc[:100, :2] = rival.iloc[250:, 4] = np.nan
    parts = [Losses("own", 1, own[some].dropna(how="all")) for some in ([0, 1], [2], [3, 4, 5])]
    assert _test(parts, rival, 1) == pytest.approx(_test([Losses("own", 1, own)], rival, 1))
