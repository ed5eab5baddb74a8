"""The fitted model in Python."""

import pickle

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm

import nextclose
from nextclose import InputError, Settings
from tests.simulate import assert_same_forecasts, market, plain

BARS = market(3, 300)


def test_its_figures_are_those_of_least_squares_on_its_table():
    mine = plain("return", "range", window=200, scaler="minmax")
    model, table = nextclose.fit(BARS, settings=mine), nextclose.feature_table(BARS, settings=mine)
    rows = table[table.symbol == "S001"]
    x = rows[["return", "range"]]
    expected = sm.OLS(rows.target, sm.add_constant(x)).fit(cov_type="HC1")
    assert len(rows) == 200 and rows.target_date.max() == BARS.date.max()
    pd.testing.assert_series_equal(model.params.loc["S001"], expected.params, check_names=False)
    np.testing.assert_allclose(model.scaler.loc["S001"].T, [x.min(), x.max() - x.min()])
    costs = model.costs["S001"].iloc[[0, -1]]
    np.testing.assert_allclose(costs, [(rows.target**2).mean() / 2, expected.ssr / 400])
    assert f"{expected.bse['range']:.3g}"[:-1] in model.summary("s001")
    assert "with 3 fits" in repr(model) and "<table>" in model._repr_html_()


def test_forecast_is_fit_and_predict_and_a_split_is_one_fit_for_all_later_days():
    model = pickle.loads(pickle.dumps(nextclose.fit(BARS, "2021-10-01")))
    assert list(model.params.index) == ["const", *model.scaler.index] and "a pool of 3" in repr(
        model
    )
    assert_same_forecasts(model.predict(BARS, "2021-10-01"), nextclose.forecast(BARS, "2021-10-01"))
    split = nextclose.backtest(BARS, train_until="2021-10-01")
    assert split.origin_date.min() == pd.Timestamp("2021-10-01")
    later = split[split.origin_date == "2022-02-01"]
    assert_same_forecasts(model.predict(BARS, "2022-02-01"), later, 1e-9, 1e-6)
    with pytest.raises(InputError, match="under 60 days to train on"):
        nextclose.backtest(BARS, train_until="2012-10-01")
    with pytest.raises(InputError, match="has seen bars up to 2021-10-01"):
        model.predict(BARS, "2021-09-30")
    with pytest.warns(UserWarning) as caught:
        rows = model.predict(BARS.replace({"symbol": {"S002": "NEW"}}))
    assert list(rows.attrs["skipped"]) == ["NEW"] and "other symbols" in str(caught[0].message)


def test_a_fixed_number_of_steps_is_the_loop_that_is_taught():
    mine = Settings("textbook", learning_rate=0.3, steps=1000)
    bars = BARS[BARS.symbol == "S000"]
    with pytest.warns(UserWarning, match="After 1,000 steps of descent, the cost is") as caught:
        model = nextclose.fit(bars, settings=mine)
    rows = nextclose.feature_table(bars, settings=mine)
    x, y = rows.iloc[:, 3:-1], rows.target.to_numpy()
    x = np.column_stack([np.ones(len(x)), (x - x.mean()) / (x.max() - x.min())])
    theta = np.zeros(x.shape[1])
    for _ in range(1000):
        theta -= 0.3 * x.T @ (x @ theta - y) / len(y)
    cost, lowest = ((x @ theta - y) ** 2).mean() / 2, sm.OLS(y, x).fit().ssr / len(y) / 2
    assert model.costs[1000] == pytest.approx(cost) and len(model.predict(bars)) == 1
    assert f"{100 * (cost / lowest - 1):.3g}% above its minimum" in str(caught[0].message)
    with pytest.raises(InputError, match=r"diverged at learning_rate = 2\.001"):
        nextclose.fit(bars, settings=Settings("textbook", learning_rate=2.001, steps=100))


@pytest.mark.filterwarnings("ignore:After")
@pytest.mark.parametrize("scaler", ["mean", "minmax", "standard"])
@pytest.mark.parametrize("rate", [0.01, 0.1, 0.3])
def test_ordinary_scalers_and_rates_all_give_a_forecast(us_large, scaler, rate):
    mine = Settings("textbook", scaler=scaler, learning_rate=rate, steps=1000, outputs=())
    row = nextclose.forecast(us_large[us_large.symbol == "AAPL"], settings=mine).iloc[0]
    assert 0.3 < row.forecast_close / row.origin_close < 1.5
