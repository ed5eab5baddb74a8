"""Forecasts for several days ahead, against pandas and statsmodels."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm

import nextclose
from tests.simulate import feature_values, market, plain

BARS = market(2, 400)


@pytest.mark.parametrize(
    ("origin", "horizon", "target"),
    [
        ("2021-11-19", 5, "2021-11-29"),
        ("2021-12-01", 21, "2021-12-31"),
        ("2022-03-31", 63, "2022-07-01"),
    ],
)
def test_the_target_is_so_many_trading_days_on_and_it_freezes_as_the_first_opens(
    origin, horizon, target
):
    row = nextclose.forecast(BARS, origin, settings=nextclose.Settings(horizon=horizon)).iloc[0]
    assert (row.horizon, f"{row.target_date:%Y-%m-%d}") == (horizon, target)
    assert row.freezes_at == nextclose.forecast(BARS, origin).freezes_at[0]


@pytest.mark.parametrize("horizon", [0, 64, 1.5, "5", True])
def test_a_horizon_is_1_to_63_days(horizon):
    with pytest.raises(nextclose.InputError, match="horizon is"):
        nextclose.Settings(horizon=horizon)


def test_outcomes_are_the_spans_return_and_its_daily_means_whatever_days_it_lacks():
    bars = BARS[(BARS.symbol == "S000") & (BARS.date != "2021-09-15")]
    rows = nextclose.backtest(bars, "2021-09-01", "2021-10-01", preset="week").set_index(
        "target_date"
    )
    days = bars.set_index("date").assign(range=lambda day: np.log(day.high / day.low))
    assert rows.actual_return.isna().tolist() == (rows.index == "2021-09-15").tolist()
    for target, row in rows.dropna(subset="actual_return").iterrows():
        span = days[row.origin_date : target]
        expected = [
            np.log(span.close.iloc[-1] / span.close.iloc[0]),
            *span[1:][["range", "volume"]].mean(),
        ]
        assert [row.actual_return, row.actual_range, row.actual_volume] == pytest.approx(expected)


def test_the_fit_is_least_squares_on_the_spans_that_have_ended():
    bars = BARS[BARS.symbol == "S000"]
    logs = np.log(bars.close)
    x, y = sm.add_constant(logs.diff()), logs.shift(-10) - logs
    expected = sm.OLS(y, x, missing="drop").fit().predict(x.tail(1))
    found = nextclose.forecast(bars, settings=plain("return", horizon=10)).forecast_return
    assert found.tolist() == pytest.approx(expected.tolist(), rel=1e-8)


def test_ahead_is_a_calendar_features_mean_over_the_span():
    daily = feature_values(BARS, "friday")["friday"]["S000"]
    found = feature_values(BARS, "ahead(friday)", horizon=7)["ahead(friday)"]["S000"]
    np.testing.assert_allclose(found[:-6], daily.rolling(7).mean()[6:], atol=1e-12)
    with pytest.raises(nextclose.InputError, match="a feature of the calendar"):
        plain("ahead(lag(return, 2))")


def test_presets_of_several_horizons_share_a_backtest_and_their_bounds_hold():
    rows = nextclose.backtest(market(12, 1500), preset=["default", "week", "month"])
    overall = nextclose.evidence(rows).overall
    assert overall.horizon.tolist() == [1, 5, 21]
    assert overall.coverage_80.tolist() == pytest.approx([0.8] * 3, abs=0.03)
    assert overall.coverage_95.tolist() == pytest.approx([0.95] * 3, abs=0.015)
    spread = rows.groupby("horizon").volatility.mean()
    np.testing.assert_allclose(spread / spread[1], np.sqrt([1, 5, 21]), rtol=0.1)
    alone = nextclose.backtest(market(12, 1500), preset="week")
    pd.testing.assert_frame_equal(rows[rows.preset == "week"].reset_index(drop=True), alone)
