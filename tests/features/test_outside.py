"""Outside series and other securities count from the first close at which they were public."""

from datetime import timedelta

import numpy as np
import pandas as pd
import pytest

import nextclose
from nextclose import InputError, Series
from tests.simulate import assert_same_forecasts, feature_values, market, plain

BARS = market(2, 130)


@pytest.fixture
def joined(tmp_path):
    def join(text, **options):
        (tmp_path / "x.csv").write_text(text)
        series = {"x": Series(file=tmp_path / "x.csv", **options)}
        return feature_values(BARS, "outside(x)", series=series).iloc[:, 0].unstack(0)

    return join


def changes(values):
    """The origins at which a new value first counts."""
    values = values.dropna()
    return {f"{day:%m-%d}": value for day, value in values[values.diff() != 0].items()}


@pytest.mark.parametrize(
    ("stamp", "options", "origin"),
    [
        ("2021-03-02", {}, "03-03"),
        ("2021-03-05", {}, "03-08"),
        ("2021-03-02 08:30", {}, "03-03"),
        ("2021-03-02 08:30", {"timezone": "America/New_York"}, "03-02"),
        ("2021-03-02 16:00", {"timezone": "America/New_York"}, "03-02"),
        ("2021-03-02 16:01", {"timezone": "America/New_York"}, "03-03"),
        ("2021-03-02T20:30:00Z", {}, "03-02"),
        ("2021-06-02T20:30:00Z", {}, "06-03"),
        ("2021-03-03T05:00:00+09:00", {}, "03-02"),
    ],
)
def test_a_value_counts_from_the_first_close_after_its_publication(joined, stamp, options, origin):
    found = joined(f"date,out,value\n2021-01-01,{stamp},7\n", published="out", **options)
    assert changes(found.S000) == changes(found.S001) == {origin: 7}


def test_a_row_without_a_time_among_rows_with_one_is_not_taken_for_midnight(joined):
    text = "date,out,value\n2021-01-01,2021-02-02 08:30,1\n2021-02-01,2021-03-02,2\n"
    found = joined(text, published="out", timezone="America/New_York")
    assert changes(found.S000) == {"02-02": 1, "03-03": 2}


@pytest.mark.parametrize("delay", [10, "10d", "10 days", timedelta(days=9, hours=1)])
def test_a_delay_counts_calendar_days(joined, delay):
    assert changes(joined("date,value\n2021-03-01,7\n", delay=delay).S000) == {"03-12": 7}


def test_a_revision_counts_unless_a_newer_period_is_out(joined):
    text = """date,out,value
2021-02-01,2021-03-01,3
2021-01-01,2021-02-01,1
2021-01-01,2021-02-10,2
2021-01-01,2021-03-10,9
2021-03-01,2021-04-05,
"""
    assert changes(joined(text, published="out").S000) == {"02-02": 1, "02-11": 2, "03-02": 3}


def test_each_symbol_gets_its_own_values(joined):
    text = "symbol,date,eps\nS001,2021-02-01,1\nZZZ,2021-02-01,5\nS001,2021-03-01,2\n"
    found = joined(text, delay=0)
    assert changes(found.S001) == {"02-02": 1, "03-02": 2}
    assert found.S000.isna().all()


def test_parquet_keeps_its_time_zone(tmp_path):
    out = pd.to_datetime(["2021-03-02 15:59", "2021-03-09 16:01"]).tz_localize("America/New_York")
    pd.DataFrame({"out": out, "mood": [1.0, 2.0]}).to_parquet(tmp_path / "x.parquet")
    series = {"x": Series(file=tmp_path / "x.parquet", published="out")}
    found = feature_values(BARS, "outside(x)", series=series).loc["S000"].iloc[:, 0]
    assert changes(found) == {"03-02": 1, "03-10": 2}


@pytest.mark.parametrize(
    ("text", "options", "advice"),
    [
        ("date,a\n2021-01-01,1\n", {"delay": 1, "published": "date"}, "Give one of"),
        ("date,a\n2021-01-01,1\n", {"delay": -1}, "delay is -1"),
        ("date,a\n2021-01-01,1\n", {"dealy": 1}, "Did you mean 'delay'"),
        ("date,a\n2021-01-01,1\n", {"delay": 1, "timezone": "Mars"}, "America/New_York"),
        ("date,a,b\n2021-01-01,1,2\n", {"delay": 1}, "one of: a, b"),
        ("date,rate\n2021-01-01,1\n", {"delay": 1, "column": "rat"}, "rate"),
        ("date,out,a\n2021-01-01,2021-01-05,1\n2021-02-01,,1\n", {"published": "out"}, "'out'"),
    ],
)
def test_a_mistake_gets_the_fix(joined, text, options, advice):
    with pytest.raises(InputError, match=advice):
        joined(text, **options)


def test_unemployment_is_refused_without_a_delay_and_with_one_waits_for_its_release(shared):
    file = shared / "macro" / "UNRATE.csv"
    with pytest.raises(InputError, match=r"UNRATE\.csv became public.*delay = 40"):
        plain("outside(u)", series={"u": {"file": file}})
    bars, series = market(1, 120, start="2008-10-01"), {"u": Series(file=file, delay=40)}
    found = feature_values(bars, "outside(u)", series=series).loc["S000"].iloc[:, 0]
    # December's 7.3% came out on 9 January, and January's 7.8% on 6 February.
    assert changes(found["2009-01-02":"2009-02-27"]) == {"01-02": 6.8, "01-12": 7.3, "02-11": 7.8}


def test_presets_side_by_side_never_read_each_others_series(tmp_path):
    bars = market(1, 130)
    bars[["date", "volume"]].to_csv(tmp_path / "x.csv", index=False)
    slow, fast = (
        plain(
            "outside(x)",
            name=f"d{delay}",
            series={"x": {"file": tmp_path / "x.csv", "delay": delay}},
        )
        for delay in (9, 0)
    )
    with pytest.raises(InputError, match=r"outside\(x\).*own name"):
        nextclose.backtest(bars, settings=[slow, fast])
    both = nextclose.backtest(bars, settings=[slow, slow.model_copy(update={"name": "twin"})])
    assert_same_forecasts(both[both.preset == "twin"], nextclose.backtest(bars, settings=slow))


@pytest.mark.parametrize(
    ("calendar", "days_late"), [("XNYS", 0), ("XTKS", 0), ("XLON", 0), ("24/7", 1)]
)
def test_another_security_counts_from_its_own_close(calendar, days_late):
    other = market(["X"], 200, seed=1, calendar=calendar)
    found = feature_values(pd.concat([BARS, other]), "of(X, close)", calendars={"X": calendar})
    found = found.loc["S000"].iloc[:, 0]
    expected = other.set_index("date").close.asof(found.index - pd.Timedelta(days=days_late))
    np.testing.assert_array_equal(found, expected)


def test_a_security_that_stopped_trading_stops_counting():
    bars = BARS[(BARS.symbol == "S000") | (BARS.date <= "2021-06-01")]
    found = feature_values(bars, "of(S001, return)").loc["S000"].iloc[:, 0]
    assert found.last_valid_index() == pd.Timestamp("2021-06-11")
    with pytest.warns(UserWarning, match=r"S000: the feature of\(S001, return\) has no value"):
        assert nextclose.forecast(bars, settings=plain("of(S001, return)")).empty


@pytest.mark.parametrize(("days_late", "skilled"), [(0, False), (1, True)])
def test_tokyo_may_follow_new_yorks_day_before_but_not_foresee_it(days_late, skilled):
    """Tokyo's next return is planted as New York's, of the origin's date or of the day before."""
    leader = market(["SPY"], 420).set_index("date")
    tokyo = market(["7203.T"], 400, seed=1, calendar="XTKS")[["symbol", "date"]]
    known = np.log(leader.close).diff().asof(tokyo.date - pd.Timedelta(days=days_late))
    tokyo["close"] = 50 * np.exp(known.shift().fillna(0).cumsum().to_numpy())
    bars = pd.concat([leader.reset_index(), tokyo])
    rows = nextclose.backtest(bars, settings=plain("of(SPY, return)"))
    r2 = nextclose.evidence(rows).symbols.set_index("symbol").r2["7203.T"]
    assert r2 > 0.99 if skilled else r2 < 0.03


def test_a_security_that_is_not_among_the_bars_is_named():
    with pytest.raises(InputError, match="reads SPY, which is not among the bars"):
        nextclose.forecast(BARS, settings=plain("of(SPY, return)"))
