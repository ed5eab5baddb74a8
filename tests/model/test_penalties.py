"""The lasso against scikit-learn, and penalties that are picked from earlier errors."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.linear_model import ElasticNet, Ridge
from sklearn.preprocessing import StandardScaler

import nextclose
from nextclose import InputError, Settings
from nextclose.model.penalties import BLOCK, RIDGES
from tests.simulate import assert_same_forecasts, market, plain, rough_market

BARS = market(3, 400, signal=0.2)
FEATURES = ("lag(return, 1..4)", "mean(return, 3)", "close", "lag(close, 2)", "volume", "range")


@given(
    st.floats(-6, -2.5), st.sampled_from([0, 0.3]), st.sampled_from(["standard", "minmax", "none"])
)
@settings(max_examples=12)
def test_the_elastic_net_is_scikit_learns(power, ridge, scaler):
    lasso = 10**power
    mine = plain(
        *FEATURES, lasso=lasso, ridge=ridge, scaler=scaler, pooled=True, weights="volatility"
    )
    rows = nextclose.feature_table(BARS, settings=mine)
    x, y, weight = rows.iloc[:, 3:-2], rows.target, rows.weight
    scores = StandardScaler().fit(x, sample_weight=weight).transform(x)
    theirs = ElasticNet(
        alpha=lasso + ridge,
        l1_ratio=lasso / (lasso + ridge),
        tol=1e-13,
        max_iter=10**6,
        precompute=True,
    )
    params = nextclose.fit(BARS, settings=mine).params
    expected = theirs.fit(scores, y, weight).predict(scores)
    np.testing.assert_allclose(params.const + x @ params[1:], expected, atol=1e-6 * y.std())


def test_plain_proximal_steps_reach_the_same_zeros_and_coefficients():
    fast, slow = (
        nextclose.fit(BARS, settings=plain("lag(return, 1..8)", lasso=6e-4, learning_rate=rate))
        for rate in (None, 0.5)
    )
    np.testing.assert_allclose(slow.params, fast.params, atol=1e-9)
    assert (slow.params == 0).equals(fast.params == 0) and 5 < (fast.params == 0).sum(
        axis=None
    ) < 21
    assert (fast.costs.diff()[1:] <= 1e-18).all(axis=None)


def test_auto_is_the_ridge_that_forecast_the_earlier_blocks_best():
    mine = plain("lag(return, 1..6)", ridge="auto", pooled=True)
    rows = nextclose.feature_table(BARS, settings=mine)
    block = np.searchsorted(BARS.date.unique(), rows.origin_date) // BLOCK
    x, y = rows.iloc[:, 3:-1].to_numpy(), rows.target.to_numpy()

    def error(ridge, number):
        past, now = block < number, block == number
        scaler = StandardScaler().fit(x[past])
        model = Ridge(ridge * past.sum()).fit(scaler.transform(x[past]), y[past])
        return ((model.predict(scaler.transform(x[now])) - y[now]) ** 2).sum()

    best = min(RIDGES, key=lambda ridge: sum(error(ridge, n) for n in range(1, 399 // BLOCK)))
    assert best not in (RIDGES[0], RIDGES[-1])
    assert nextclose.fit(BARS, settings=mine).models[0].price.penalty[0] == best


@pytest.mark.parametrize("name", ["ridge", "lasso"])
def test_auto_keeps_a_signal_and_drops_noise(name):
    mine = plain("lag(return, 1..10)", pooled=True, **{name: "auto"})
    signal, noise = (
        nextclose.fit(market(8, 900, signal=s), settings=mine).params for s in (0.2, 0)
    )
    assert signal.iloc[1] > 0.15 and noise[1:].abs().max() < 0.01


@pytest.mark.filterwarnings("ignore:After", "ignore:No forecast")
@pytest.mark.parametrize("pooled", [True, False])
@pytest.mark.parametrize(
    "changes",
    [
        {"lasso": 3e-4},
        {"lasso": "auto", "horizon": 5},
        {"ridge": "auto", "window": 100, "prior": 50},
        {"ridge": "auto", "lasso": "auto"},
        {"steps": 7, "learning_rate": 0.4, "scaler": "minmax", "window": 90},
        {"steps": 30, "learning_rate": 0.1, "scaler": "mean", "ridge": "auto"},
        {"steps": 3, "learning_rate": 0.1},
    ],
    ids=str,
)
def test_a_backtest_gives_what_the_bars_up_to_each_origin_give(changes, pooled):
    bars, mine = rough_market(), plain("lag(return, 1..3)", "weekday", pooled=pooled, **changes)
    past = nextclose.backtest(bars, settings=mine)
    for origin in market(1, 300).date[[BLOCK * 3 - 1, BLOCK * 3, 270]]:
        found = nextclose.forecast(bars[bars.date <= origin], settings=mine)
        assert_same_forecasts(found, past[past.origin_date == origin], 1e-9)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"lasso": -1}, "lasso is -1"),
        ({"ridge": "best"}, "ridge is 'best'"),
        ({"steps": 10}, "Give a learning_rate"),
        ({"steps": 10, "learning_rate": 0.1, "lasso": 0.1}, "neither lasso"),
    ],
)
def test_a_wrong_setting_is_named(changes, message):
    with pytest.raises(InputError, match=message):
        Settings(**changes)
