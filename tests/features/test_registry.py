"""Each kind of feature against pandas, one symbol at a time, on bars with holes and odd days."""

import calendar

import numpy as np
import pandas as pd
import pytest

from nextclose.features.parser import parse_feature
from nextclose.features.registry import BUILT_IN, KINDS
from tests.simulate import PRICES, feature_values, market, rough_market

BARS = rough_market()


def returns(b):
    return np.log(b.adj_close).diff()


def true_range(b):
    before = b.close.shift()
    return np.log(np.maximum(b.high, before) / np.minimum(b.low, before))


def recent(values, n):
    return values.rolling(n, min_periods=1).mean()


def surprise(values, short, long):
    return recent(np.log(values), short) - recent(np.log(values), long)


def activity(b):
    return surprise(b.move, 1, 22) + surprise(b.volume, 1, 22)


def rsi(b):
    change = b.close.diff()
    gain, loss = (side.clip(lower=0).ewm(alpha=1 / 14).mean() for side in (change, -change))
    return 100 - 100 / (1 + gain / loss)


def flag(condition, b):
    """Unknown on the first bar, which has no return."""
    return condition.astype(float).where(returns(b).notna())


ANSWERS = {
    **{name: lambda b, name=name: b[name] for name in ("open", "high", "low", "close", "volume")},
    "return": returns,
    "range": lambda b: np.log(b.high / b.low),
    "intraday": lambda b: np.log(b.close / b.open),
    "overnight": lambda b: np.log(b.open / b.close.shift()),
    "high_over_close": lambda b: np.log(b.high / b.close),
    "low_over_close": lambda b: np.log(b.low / b.close),
    "true_range": true_range,
    "widest(high_over_close, low_over_close, return)": true_range,
    "lag(close, 1)": lambda b: b.close,
    "lag(return, 4)": lambda b: returns(b).shift(3),
    "lag(close, 5000)": lambda b: b.close * np.nan,
    "sign(return)": lambda b: np.sign(returns(b)),
    "sqrt(return)": lambda b: returns(b).where(returns(b) >= 0) ** 0.5,
    "quantile(close, 7, 0.9)": lambda b: b.close.rolling(7).quantile(0.9),
    "corr(return, volume, 20)": lambda b: returns(b).rolling(20).corr(b.volume),
    "corr(return, 1, 20)": lambda b: b.close * np.nan,
    "beta(return, intraday, 20)": lambda b: (
        returns(b).rolling(20).cov(day := np.log(b.close / b.open)) / day.rolling(20).var()
    ),
    "change(close, 3)": lambda b: b.close.diff(3),
    "mean(return, 5)": lambda b: returns(b).rolling(5).mean(),
    "mean(close, 5000)": lambda b: b.close * np.nan,
    "mean(lag(close, 3), 4)": lambda b: b.close.shift(2).rolling(4).mean(),
    "recent(return, 5)": lambda b: recent(returns(b), 5),
    "sum(return, 21)": lambda b: returns(b).rolling(21).sum(),
    "std(return, 10)": lambda b: returns(b).rolling(10).std(),
    "min(low, 10)": lambda b: b.low.rolling(10).min(),
    "max(high, 10)": lambda b: b.high.rolling(10).max(),
    "median(volume, 6)": lambda b: b.volume.rolling(6).median(),
    "ewm(close, 12)": lambda b: b.close.ewm(span=12).mean(),
    "wilder(close, 14)": lambda b: b.close.ewm(alpha=1 / 14).mean(),
    "log(return)": lambda b: np.log(returns(b).where(returns(b) > 0)),
    "abs(return)": lambda b: returns(b).abs(),
    "plus(close, 2.5)": lambda b: b.close + 2.5,
    "minus(1, close)": lambda b: 1 - b.close,
    "times(close, volume)": lambda b: b.close * b.volume,
    "ratio(high, low)": lambda b: b.high / b.low,
    "ratio(high, 0)": lambda b: b.high * np.nan,
    "at_least(return, 0)": lambda b: returns(b).clip(lower=0),
    "at_most(return, -0.01)": lambda b: returns(b).clip(upper=-0.01),
    "clip(return, 0.01)": lambda b: returns(b).clip(-0.01, 0.01),
    "equals(at_least(return, 0), 0)": lambda b: flag(returns(b) <= 0, b),
    "below(return, 0)": lambda b: flag(returns(b) < 0, b),
    "below(0, return)": lambda b: flag(returns(b) > 0, b),
    "unless(below(close, open), volume)": lambda b: b.volume.mask(b.close < b.open, 0),
    "or_else(return, 7)": lambda b: returns(b).fillna(7),
    "recent(or_else(return, 7), 3)": lambda b: recent(returns(b).fillna(7), 3),
    "ma_ratio(5, 20)": lambda b: np.log(b.close.rolling(5).mean() / b.close.rolling(20).mean()),
    "macd(12, 26)": lambda b: (b.close.ewm(span=12).mean() - b.close.ewm(span=26).mean()) / b.close,
    "rsi(14)": rsi,
    "surprise(volume, 2, 22)": lambda b: surprise(b.volume, 2, 22),
    "shock": lambda b: (returns(b) / b.volatility).clip(-4, 4),
    "capped(times(return, 5))": lambda b: np.minimum(
        np.maximum(5 * returns(b), -4 * b.volatility), 4 * b.volatility
    ),
    "activity": activity,
}
# A formula for these would only repeat their tuned constants, so each is tested on planted truth.
TUNED = ["move", "volatility", "liquidity", "mid_over_close", "news"]
# These claim to depend on units, and do not: three have no value, and in one the units cancel.
OVERCAUTIOUS = {"lag(close, 5000)", "mean(close, 5000)", "ratio(high, 0)", "ratio(high, low)"}
SIZES = feature_values(BARS, "move", "volatility").reset_index(drop=True)


def for_each_symbol(answer):
    groups = BARS.join(SIZES).set_index(["symbol", "date"]).groupby("symbol")
    return pd.concat(answer(bars) for _, bars in groups)


@pytest.mark.parametrize("name", ANSWERS)
def test_a_feature_equals_pandas(name):
    found = feature_values(BARS, name)[name]
    np.testing.assert_allclose(found, for_each_symbol(ANSWERS[name]), rtol=1e-9, atol=1e-12)


def test_every_kind_has_an_answer():
    """Flags and calendar kinds have theirs in test_calendar.py, and the rest under their names."""
    flags = {name.lower() for name in (*calendar.day_name, *calendar.month_name)}
    dated = {name for name, kind in KINDS.items() if kind.reads == "calendar"}
    answered = {parse_feature(name).kind_name for name in (*ANSWERS, *TUNED)}
    events = {"earnings", "after_earnings", "before_earnings", "earnings_known", "earnings_lift"}
    others = {"market", "weeks_ago", "of", "outside", "ahead", "dividend", *events}
    others |= {"rank", "zscore", "group", "column"}
    assert BUILT_IN - answered - flags - dated == others


def test_the_market_is_the_mean_of_the_symbols_that_have_a_value_that_day():
    mean = for_each_symbol(returns).groupby("date").transform("mean")
    np.testing.assert_allclose(feature_values(BARS, "market(return)").iloc[:, 0], mean, atol=1e-14)


def test_the_move_is_the_true_range_but_stays_above_zero_on_a_still_day():
    bars = market(1, 100)
    bars.loc[99, PRICES] = bars.close[98]
    move, usual = feature_values(bars, "move").move.to_numpy(), true_range(bars)
    ordinary = usual > usual.mean() / 2
    np.testing.assert_allclose(move[ordinary], usual[ordinary])
    assert usual.mean() / 10 < move[99] < usual.mean() / 2


def test_volatility_is_the_daily_standard_deviation_of_a_brownian_motion():
    steps = np.random.default_rng(0).normal(0, 0.02 / np.sqrt(400), 600 * 400)
    path = 50 * np.exp(steps.cumsum()).reshape(600, 400)
    prices = [path[:, 0], path.max(axis=1), path.min(axis=1), path[:, -1], path[:, -1]]
    bars = market(1, 600).assign(**dict(zip(PRICES, prices, strict=True)))
    assert feature_values(bars, "volatility").volatility.mean() == pytest.approx(0.02, rel=0.1)


def test_liquidity_is_one_for_steady_volume_and_falls_as_it_grows_erratic():
    bars, noise = market(3, 100), np.random.default_rng(0).normal(size=300)
    bars["volume"] = 1e6 * np.exp(noise * np.repeat([0.2, 1, 3], 100))
    steady, fitful, wild = feature_values(bars, "liquidity").liquidity.groupby("symbol").last()
    assert steady == 1 and 0 < 2 * wild < fitful < 0.6


def test_the_middle_of_the_range_counts_only_if_the_close_ends_the_session():
    bars = market(1, 100)
    found = feature_values(bars, "mid_over_close").mid_over_close
    expected = np.log(np.sqrt(bars.high * bars.low) / bars.close)
    np.testing.assert_allclose(found[20:], expected[20:], atol=1e-12)
    for opens in (bars.close, np.nan):
        assert (feature_values(bars.assign(open=opens), "mid_over_close") == 0).all(axis=None)


def test_news_is_activity_far_beyond_the_market():
    bars = market(20, 60)

    def news(busy):
        surge = np.where(busy & (bars.date == bars.date.max()), 30, 1)
        return feature_values(bars.assign(volume=bars.volume * surge), "news").news

    alone, with_all = news(bars.symbol == "S000"), news(True)
    assert (alone.dropna() == 0).mean() > 0.9 and alone.min() == 0
    assert alone["S000"].iloc[-1] > 1 + with_all["S000"].iloc[-1]


def test_weeks_ago_counts_from_the_target_and_has_no_value_for_a_holiday():
    bars = market(1, 80).set_index("date", drop=False)
    expected = bars.close.reindex(bars.date.shift(-1) - pd.Timedelta(weeks=2)).to_numpy()
    found = feature_values(bars, "weeks_ago(close, 2)").iloc[:, 0]
    np.testing.assert_array_equal(found[:-1], expected[:-1])
    assert np.isnan(found["S000", "2021-01-29"])


def test_one_symbols_saturday_shifts_no_lag_of_the_market_for_the_others():
    found = feature_values(BARS, "market(return)", "lag(market(return), 2)").loc["S000"]
    np.testing.assert_array_equal(found.iloc[:, 1], found.iloc[:, 0].shift())


def test_a_return_includes_the_dividend():
    bars = market(1, 30)
    expected = returns(bars)
    bars.loc[:9, "adj_close"] *= 0.98
    expected[10] -= np.log(0.98)
    np.testing.assert_allclose(feature_values(bars, "return")["return"], expected, atol=1e-12)


def test_with_closes_only_the_true_range_is_twice_the_move():
    bars = market(1, 30)
    found = feature_values(bars[["symbol", "date", "close"]], "true_range", "range")
    np.testing.assert_allclose(found.true_range, 2 * returns(bars).abs(), atol=1e-12)
    assert found["range"].isna().all()


def test_a_price_that_stands_still_gives_finite_sizes():
    bars = market(1, 80).assign(open=5.0, high=5.0, low=5.0, close=5.0, adj_close=5.0, volume=0.0)
    last = feature_values(bars, "move", "shock", "liquidity", "rsi(14)").iloc[-1]
    np.testing.assert_allclose(last, [1e-4, 0, 0.35 / 1.5, np.nan])


@pytest.mark.parametrize("name", [*ANSWERS, *TUNED])
def test_a_feature_claims_to_ignore_units_exactly_if_it_does(name):
    other = BARS.copy()
    other.iloc[:, 2:] *= [*[37.0] * 5, 0.01]
    same = np.allclose(*(feature_values(b, name) for b in (BARS, other)), equal_nan=True)
    assert parse_feature(name).cares_about_units == (not same or name in OVERCAUTIOUS)
    assert same or name not in OVERCAUTIOUS


@pytest.mark.parametrize("name", [*ANSWERS, *TUNED, "weeks_ago(news, 13)"])
def test_the_bars_that_a_feature_claims_to_need_are_enough(name):
    bars = market(2, 500)
    newest = bars.groupby("symbol").tail(parse_feature(name).lookback)
    whole, short = (feature_values(b, name).iloc[-1] for b in (bars, newest))
    np.testing.assert_allclose(short, whole, rtol=1e-9, atol=1e-11)
