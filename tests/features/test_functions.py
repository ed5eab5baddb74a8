"""The user's own columns and functions as features."""

import numpy as np
import pandas as pd
import pytest

import nextclose
from nextclose import InputError, Settings
from nextclose.features.functions import load_plugins
from nextclose.features.parser import parse_feature
from nextclose.model.settings import preset_settings
from tests.simulate import assert_same_forecasts, feature_values, plain, rough_market

BARS = rough_market()
BARS["My Signal"] = np.log(BARS.adj_close).groupby(BARS.symbol).diff()


def forecasts(feature, bars=BARS, **more):
    settings = plain(feature, pooled=True, **more)
    return [
        nextclose.backtest(bars, settings=settings),
        nextclose.forecast(bars, "2021-09-01", settings=settings),
    ]


def test_a_column_a_series_and_a_function_that_restate_the_return_give_its_forecasts():
    @nextclose.feature(lookback=1)
    def restated(bars):
        return np.log(bars["adj_close"]).diff().dropna()

    @nextclose.feature(lookback=0)
    def passed_on(bars):
        return bars["My Signal"].to_numpy()

    series = {"own": nextclose.Series(BARS[["symbol", "date", "My Signal"]], at_close=True)}
    shuffled = BARS.sample(frac=1, random_state=0)
    for feature in ("column(my_signal)", restated, "passed_on", "outside(own)"):
        found = forecasts(feature, shuffled, series=series)
        for pair in zip(found, forecasts("return"), strict=True):
            assert_same_forecasts(*pair)


@pytest.mark.parametrize(
    ("body", "fault"),
    [
        (lambda c: c.rolling(5, center=True).mean(), "sees the future"),
        (lambda c: c.shift(-1), "sees the future"),
        (lambda c: c.rolling(5).mean().bfill(), "sees the future"),
        (lambda c: c.diff().shift(-1).where(c.index % 63 == 9, 0), "sees the future"),
        (lambda c: (c - c.mean()) / c.std(), "sees the future"),
        (lambda c: c.pct_change().shift(-1) < -0.3, "sees the future"),
        (lambda c: c.groupby(c.index // 20).transform("last"), "sees the future"),
        (lambda c: c / c.rolling(22).max(), "reads further back than its lookback of 5"),
        (lambda c: c.ewm(span=5).mean(), "reads further back"),
    ],
)
def test_one_that_reads_what_it_may_not_is_refused_with_a_date(body, fault):
    @nextclose.feature(lookback=5)
    def cheat(bars):
        return body(bars["close"])

    for call in (nextclose.forecast, nextclose.backtest):
        with pytest.raises(InputError, match=rf"cheat {fault}.* for S000 on 202\d-\d\d-\d\d"):
            call(BARS, settings=Settings(size_features=["lag(cheat, 2)"]))


@pytest.mark.parametrize(
    ("body", "has_units"),
    [
        (lambda b: b.close / b.close.rolling(22).max(), False),
        (lambda b: b.close.pct_change().rolling(20).skew(), False),
        (lambda b: b.close.ewm(span=5).mean() / b.close, False),
        (lambda b: b.close.rolling(20).std(), True),
        (lambda b: b.close > 5, True),
        (lambda b: b.date.dt.day * np.log(b.volume), True),
    ],
)
def test_a_sound_one_passes_and_is_known_to_have_units_or_not(body, has_units):
    @nextclose.feature(lookback=50)
    def sound(bars):
        return body(bars)

    past, next_day = forecasts("sound")
    assert_same_forecasts(next_day, past[past.origin_date == "2021-09-01"], 1e-8)
    assert parse_feature("sound").cares_about_units == has_units


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (lambda b: b["nope"], r"failed on 300 bars of S000: KeyError: 'nope'.*columns="),
        (lambda b: b.close.to_numpy()[1:], "one number for each row, but gave 299"),
        (lambda b: b.symbol, "ValueError"),
    ],
)
def test_a_fault_in_one_is_named(body, message):
    @nextclose.feature(lookback=1)
    def faulty(bars):
        return body(bars)

    with pytest.raises(InputError, match=message):
        forecasts("faulty")


def test_one_is_tried_on_the_symbols_that_have_its_column():
    @nextclose.feature(lookback=1)
    def peek(bars):
        return bars["mood"].shift(-1).fillna(0)

    with pytest.raises(InputError, match=r"sees the future.* for S002"):
        forecasts("peek", BARS.assign(mood=BARS.close.where(BARS.symbol == "S002")))


def test_its_adjusted_closes_know_no_later_dividend_and_a_model_keeps_to_its_code():
    @nextclose.feature(lookback=0)
    def paid(bars):
        return bars["adj_close"] / bars["close"]

    mine, later = plain("paid", "return"), BARS.assign(adj_close=BARS.adj_close * 0.8)
    np.testing.assert_allclose(nextclose.feature_table(later, settings=mine).paid, 1)
    assert parse_feature("paid").cares_about_units
    model = nextclose.fit(BARS, settings=mine)

    @nextclose.feature(lookback=0)
    def paid(bars):  # noqa: F811
        return 100 * bars["close"]

    with pytest.raises(InputError, match="paid has changed since the fit"):
        model.predict(BARS)


def test_an_edit_under_another_files_wrapper_is_noticed(tmp_path):
    digests = set()
    for factor in (1, 100):
        (file := tmp_path / "mine.py").write_text(
            "import nextclose, numpy\n@nextclose.feature(0)\n@numpy.errstate(all='ignore')\n"
            f"def wrapped(bars): return {factor} * bars.close"
        )
        load_plugins([file])
        digests.add(parse_feature("wrapped").definition)
    assert len(digests) == 2


def test_a_series_may_be_known_by_another_markets_close():
    days = BARS[BARS.symbol == "S000"].date
    numbers = pd.Series(np.arange(len(days)), pd.DatetimeIndex(days.to_numpy()))
    series = {name: nextclose.Series(numbers, at_close=name) for name in ("XLON", "24/7")}
    found = feature_values(BARS[:300], "outside(XLON)", "outside(24/7)", series=series)
    assert found.iloc[50].tolist() == [50, 49]


def test_mistakes_in_naming_are_told():
    def volume(bars):
        return bars.volume

    with pytest.raises(InputError, match="cannot be named 'volume'"):
        nextclose.feature(1)(volume)
    with pytest.raises(InputError, match="Say how many bars"):
        nextclose.feature(volume)
    with pytest.raises(InputError, match=r"column 'mood'.*keep=\['mood'\]"):
        forecasts("column(mood)")
    with pytest.raises(InputError, match="needs numbers, but the column has 'calm'"):
        forecasts("column(mood)", BARS.assign(mood="calm"))


def test_read_prices_keeps_columns_on_request(tmp_path):
    (tmp_path / "1.csv").write_text("Ticker;Date;Close;News Score;Hot\nA;08.03.2024;2;0,5;TRUE")
    (tmp_path / "2.csv").write_text("symbol,date,close,sector\nA,2024-03-07,1,oil\nB,2024-03-07,1,")
    found = nextclose.read_prices(tmp_path, keep=["news_score", "hot", "sector"]).iloc[:, -3:]
    expected = {
        "news_score": [None, 0.5, None],
        "hot": [None, 1, None],
        "sector": ["oil", None, None],
    }
    pd.testing.assert_frame_equal(found, pd.DataFrame(expected))


def test_added_features_follow_those_that_a_preset_inherits():
    tables = {"a": {"add_features": ["range"]}, "b": {"extends": "a", "add_features": "move"}}
    tables["c"] = {"extends": "b", "features": ["close"], "add_features": ["volume"]}
    assert preset_settings("b", tables).features == (*Settings().features, "range", "move")
    assert preset_settings("c", tables).features == ("close", "volume")
