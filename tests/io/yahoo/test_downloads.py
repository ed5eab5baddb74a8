"""The real yfinance client against the stand-in, through to the store."""

# ruff: noqa: F811

import json
import time
from datetime import UTC, date, datetime
from email.utils import formatdate

import numpy as np
import pandas as pd
import pytest

from nextclose.config import YahooSettings
from nextclose.io.yahoo.client import Yahoo, request_interval
from tests.downloads import assert_fresh, evening  # noqa: F401
from tests.stores import rewritten, snapshot, walk

PRICES = ["open", "high", "low", "close", "adj_close"]
MONDAY, TUESDAY, WEDNESDAY, THURSDAY = (f"2024-03-0{day}" for day in (4, 5, 6, 7))


@pytest.fixture
def monday(evening, yahoo):
    """A is stored up to Monday."""
    assert evening(MONDAY, "A").outcomes == {"A": "added"}
    yahoo.requests.clear()
    return evening


def columns(result):
    return [
        *result["indicators"]["quote"][0].values(),
        *result["indicators"]["adjclose"][0].values(),
    ]


def test_an_ordinary_day_costs_one_short_request(monday, yahoo):
    assert monday(TUESDAY).outcomes == {"A": "updated"}
    (request,) = yahoo.charts()
    assert request.start > pd.Timestamp("2024-02-15")
    assert_fresh(monday, yahoo)
    assert (monday.info().calendar, monday.info().currency) == ("XNYS", "USD")


def test_weeks_of_evenings_end_with_the_bars_of_one_fresh_download(evening, yahoo, us_large):
    yahoo.add(us_large.query("symbol in ('AAPL', 'JNJ') and date > '2021-06'"))
    yahoo.split("AAPL", "2023-11-28", 4)
    yahoo.dividend("JNJ", "2023-11-30", 0.46)
    yahoo.dividend("AAPL", "2023-12-06", 0.001)
    for day in map(str, pd.bdate_range("2023-11-20", "2023-12-11").date):
        yahoo.recover()
        if day == "2023-11-22":
            yahoo.revise("JNJ", "2023-11-21", volume=123456, high=lambda high: high + 0.05)
        elif day == "2023-12-01":
            yahoo.fail("429", times=3)
        elif day == "2023-12-04":
            yahoo.fail("503")
        assert bool(evening(day, "AAPL JNJ").failures) == (day == "2023-12-04")
    for symbol in ("AAPL", "JNJ"):
        assert_fresh(evening, yahoo, symbol)
    assert (evening.info("AAPL").basis, evening.info("JNJ").basis) == (1, 0)
    assert [sum(r.is_whole for r in yahoo.charts(symbol)) for symbol in ("AAPL", "JNJ")] == [3, 2]


def test_an_old_correction_arrives_with_the_periodic_refresh_in_one_request(evening, yahoo):
    evening("2023-11-01", "A")
    yahoo.revise("A", "2023-07-03", volume=5000)
    yahoo.requests.clear()
    evening(MONDAY)
    evening(TUESDAY)
    assert [request.is_whole for request in yahoo.charts()] == [True, False]
    assert_fresh(evening, yahoo)


@pytest.mark.parametrize(
    ("at", "last"), [("16:07Z", MONDAY), ("21:15Z", MONDAY), ("21:30Z", TUESDAY)]
)
def test_a_bar_is_stored_only_once_it_has_settled(monday, yahoo, at, last):
    monday(TUESDAY, at=at)
    assert str(monday.info().last_date) == last


def test_on_an_unknown_exchange_yahoos_hours_tell_the_unfinished_bar(evening, yahoo):
    yahoo.add(walk(["A"]), exchange="???")
    evening(TUESDAY, "A", at="19:00Z", calendar="XLON")
    assert str(evening.info().last_date) == MONDAY


def test_a_split_on_the_day_still_trading_restates_the_finished_bars(monday, yahoo):
    yahoo.add(walk(["A"]).assign(**{name: lambda f, n=name: f[n] / 4 for name in PRICES}))
    yahoo.split("A", TUESDAY, 4)
    assert monday(TUESDAY, at="16:00Z").outcomes == {"A": "restated"}
    np.testing.assert_array_equal(monday.bars(), yahoo.history("A")[:-1])


def test_wobble_in_the_seventh_digit_rewrites_nothing(monday, yahoo):
    before = snapshot(monday.root)
    yahoo.revise("A", slice(None), adj_close=lambda adjusted: adjusted + 1e-5)
    assert monday(MONDAY).outcomes == {"A": "unchanged"}
    assert not rewritten(monday.root, before)


@pytest.mark.parametrize("empty", [False, True])
def test_a_last_day_sent_twice_is_one_bar_and_an_empty_twin_erases_nothing(monday, yahoo, empty):
    def twin(result):
        result["timestamp"].append(result["timestamp"][-1] + 23400)
        for column in columns(result):
            column.append(None if empty else column[-1])

    yahoo.edit("A", twin)
    monday(MONDAY)
    assert_fresh(monday, yahoo)


@pytest.mark.parametrize("dividend", [False, True])
def test_a_newest_row_without_prices_leaves_the_symbol_behind(monday, yahoo, dividend):
    yahoo.revise("A", TUESDAY, **dict.fromkeys(PRICES, np.nan))
    if dividend:
        yahoo.dividend("A", TUESDAY, 1.0)
    result = monday(TUESDAY)
    assert (result.behind, result.failures) == (["A"], {})
    np.testing.assert_array_equal(monday.bars(), yahoo.history("A")[:-1])


@pytest.mark.parametrize("dividend", [False, True])
def test_a_stored_day_that_yahoo_drops_is_kept(monday, yahoo, dividend):
    if dividend:
        yahoo.dividend("A", TUESDAY, 1.0)
    yahoo.now = f"{TUESDAY}T22:00Z"
    expected = yahoo.history("A")
    yahoo.revise("A", "2024-02-28", **dict.fromkeys([*PRICES, "volume"], np.nan))
    monday(TUESDAY)
    np.testing.assert_allclose(monday.bars(), expected, rtol=1e-12)


def test_a_missing_day_is_counted_until_yahoo_fills_it(monday, yahoo):
    yahoo.revise("A", TUESDAY, **dict.fromkeys(PRICES, np.nan))
    monday(WEDNESDAY)
    assert monday.info().missing_days == 1
    yahoo.add(walk(["A"]))
    monday(THURSDAY)
    assert (monday.info().missing_days, monday.info().rejected) == (0, {})
    assert_fresh(monday, yahoo)


def test_an_impossible_bar_is_mended_by_the_overnight_revision(monday, yahoo):
    yahoo.revise("A", TUESDAY, low=lambda low: low * 1.1)
    monday(TUESDAY)
    assert np.isnan(monday.bars().loc[TUESDAY, "low"]) and monday.info().rejected
    yahoo.add(walk(["A"]))
    monday(WEDNESDAY)
    assert_fresh(monday, yahoo)


@pytest.mark.parametrize(
    ("days", "factor", "split"),
    [
        (TUESDAY, 100, False),
        (slice(TUESDAY, None), 0.01, False),
        (slice(TUESDAY, None), 0.25, True),
    ],
)
def test_a_false_jump_is_doubted_and_never_becomes_a_return(monday, yahoo, days, factor, split):
    yahoo.revise("A", days, **dict.fromkeys(PRICES, lambda price: price * factor))
    if split:
        yahoo.split("A", TUESDAY, 4)
    monday(TUESDAY)
    last = pd.read_parquet(monday.root / "bars").sort_values("date").iloc[-1]
    assert monday.info().doubted or last["rebased"]
    monday(THURSDAY)
    bars = pd.read_parquet(monday.root / "bars").sort_values("date")
    assert np.log(bars["close"]).diff()[~bars["rebased"]].abs().max() < 0.05
    assert str(monday.info().last_date) == THURSDAY


@pytest.mark.parametrize("value", [-1.0, np.inf])
def test_a_broken_adjusted_close_is_left_out(monday, yahoo, value):
    yahoo.revise("A", TUESDAY, adj_close=value)
    monday(TUESDAY)
    bar = monday.bars().loc[TUESDAY]
    assert np.isnan(bar["adj_close"]) and bar["close"] == yahoo.history("A").loc[TUESDAY, "close"]


def test_zero_prices_holiday_filler_and_equal_days(evening, yahoo):
    frame = walk(["A"]).set_index("date")
    frame.loc["2024-02-01", ["open", "high", "low", "volume"]] = 0
    frame.loc["2024-02-06"] = frame.loc["2024-02-05"]
    close = frame.loc["2024-02-16", "close"]
    frame.loc[pd.Timestamp("2024-02-19")] = ["A", *[close] * 5, 0]
    yahoo.add(frame.sort_index().reset_index())
    evening(MONDAY, "A")
    bars = evening.bars()
    assert bars.loc["2024-02-01"].isna().tolist() == [True, True, True, False, False, False]
    assert "2024-02-19" not in bars.index and "2024-02-06" in bars.index


def test_rows_from_before_the_start_are_merged_by_date(monday, yahoo, monkeypatch):
    serve = yahoo._result

    def from_the_beginning(request):
        request.query.pop("period1")
        return serve(request)

    monkeypatch.setattr(yahoo, "_result", from_the_beginning)
    monday(TUESDAY)
    assert_fresh(monday, yahoo)


def test_capital_gains_are_not_added_to_the_adjusted_close(monday, yahoo):
    def fund(result):
        result["meta"]["instrumentType"] = "MUTUALFUND"
        result["events"]["capitalGains"] = result["events"]["dividends"]

    yahoo.dividend("A", TUESDAY, 7.86)
    yahoo.edit("A", fund)
    monday(TUESDAY)
    assert_fresh(monday, yahoo)


def test_a_currency_keeps_its_local_days_and_gets_a_warning_about_its_closes(evening, yahoo):
    frame = walk(["EURUSD=X"]).assign(volume=0, open=lambda bars: bars["close"])
    yahoo.add(frame, exchange="CCY", calendar="24/5")
    result = evening(TUESDAY, "eurusd=x", at="01:00Z")
    assert (
        evening.bars("EURUSD=X").index.tolist() == frame["date"][frame["date"] <= MONDAY].tolist()
    )
    assert "closes equal the open" in result.notes[0]


def test_a_first_bar_on_a_day_without_midnight_is_worked_around(yahoo, set_now):
    days = pd.date_range("2018-10-01", "2018-11-20")
    frame = pd.DataFrame({"symbol": "X", "date": days, "close": 10.0})
    yahoo.add(frame, calendar="24/7", timezone="America/Sao_Paulo")
    yahoo.edit(
        "X", lambda result: result.update(timestamp=[t + 50000 for t in result["timestamp"]])
    )
    reply = Yahoo(YahooSettings(patience=2), datetime.now(UTC)).history("X", date(2018, 11, 5))
    assert np.datetime64("2018-11-04") in reply.bars.date


def lose_the_split(yahoo):
    yahoo.revise("A", slice("2023-09-01"), **dict.fromkeys(PRICES, lambda price: price * 4))


BAD_HISTORIES = {
    "has only 3 of": lambda yahoo: yahoo.add(walk(["A"]).query("date >= '2024-02-29'")),
    "jump on 2023-09-05": lose_the_split,
    "another security": lambda yahoo: yahoo.add(walk(["A"], seed=1)),
}


@pytest.mark.parametrize("reason", BAD_HISTORIES)
def test_a_bad_history_replaces_the_stored_one_only_when_asked(monday, yahoo, reason):
    before = monday.bars()
    BAD_HISTORIES[reason](yahoo)
    yahoo.dividend("A", TUESDAY, 1.0)
    assert reason in monday(TUESDAY).failures["A"]
    assert monday.bars().equals(before) and reason in monday.info().problem
    assert not monday(TUESDAY, "A", replace=True).failures
    assert monday.bars().iloc[-1].tolist() == yahoo.history("A").iloc[-1].tolist()
    assert monday.info().problem is None


def test_a_bad_refresh_still_brings_the_new_days(evening, yahoo):
    evening("2023-11-01", "A")
    lose_the_split(yahoo)
    assert "It was not used" in evening(MONDAY).notes[0]
    yahoo.add(walk(["A"]))
    assert_fresh(evening, yahoo)


def test_a_renamed_symbol_keeps_its_history(monday, yahoo):
    before = monday.bars()
    yahoo.add(walk(["A"]).query("'2024-03-01' <= date < '2024-03-02'"))
    assert monday(THURSDAY).behind == ["A"]
    assert monday.bars().equals(before)


TRANSIENT = ["401", "429", "500", "503", "maintenance", "cut", "half", "drop"]


@pytest.mark.parametrize("kind", TRANSIENT)
def test_a_fault_is_retried_and_if_it_lasts_is_never_called_delisted(monday, yahoo, kind):
    before = monday.bars()
    yahoo.fail(kind)
    result = monday(TUESDAY, "A B", settings="patience = 0.1")
    assert set(result.failures) == {"A", "B"} and monday.bars().equals(before)
    assert all("Try again later" in r and "delisted" not in r for r in result.failures.values())
    yahoo.recover()
    yahoo.fail(kind, times=2)
    assert monday(TUESDAY, "A B").outcomes == {"A": "updated", "B": "added"}


def test_a_server_that_never_answers_times_out(monday, yahoo):
    yahoo.fail("hang")
    result = monday(TUESDAY, settings="patience = 0.1\ntimeout = 0.1")
    assert "did not answer" in result.failures["A"]


@pytest.mark.parametrize(("kind", "reason"), [("404", "delisted"), ("400", "no bars")])
def test_an_empty_answer_costs_one_symbol_and_none_of_its_bars(monday, yahoo, kind, reason):
    before = monday.bars()
    yahoo.fail(kind, symbol="A")
    result = monday(TUESDAY, "A B")
    assert reason in result.failures["A"] and result.outcomes["B"] == "added"
    assert monday.bars().equals(before)


def test_an_unknown_symbol_does_not_linger(monday, yahoo):
    assert "BRK-B" in monday(TUESDAY, "BRK.B").failures["BRK.B"]
    assert monday(TUESDAY).outcomes == {"A": "updated"}


def test_retry_after_is_honoured(monday, yahoo):
    yahoo.fail("429", times=1, retry_after=1)
    assert not monday(TUESDAY, settings="patience = 3").failures
    first, second = yahoo.charts()
    assert second.time - first.time >= 1


def test_a_wait_beyond_the_runs_patience_ends_it_at_once(monday, yahoo):
    yahoo.fail("503", retry_after=formatdate(time.time() + 3600, usegmt=True))
    assert "HTTP 503" in monday(TUESDAY, settings="patience = 60").failures["A"]
    assert len(yahoo.charts()) == 1


def test_a_storm_stops_the_whole_run_and_the_next_resumes(evening, yahoo):
    symbols = [f"S{i}" for i in range(70)]
    yahoo.add(walk(symbols, "2024-02-01"))
    yahoo.fail("429", after=60)
    failed = evening(MONDAY, " ".join(symbols)).failures
    assert len(failed) == 10 and len(yahoo.charts()) < 90
    yahoo.recover()
    yahoo.requests.clear()
    assert not evening(MONDAY, " ".join(symbols)).failures
    assert sorted(request.symbol for request in yahoo.charts()) == sorted(failed)


def test_requests_are_paced(evening, yahoo):
    started = time.monotonic()
    evening(MONDAY, "A B C D", settings="requests_per_second = 10")
    assert yahoo.charts()[-1].time - started >= 0.3
    assert [request_interval(YahooSettings(), base) for base in (None, yahoo.url)] == [0.5, 0]


def test_symbols_for_features_are_marked_until_the_user_names_them(monday, yahoo):
    assert monday(TUESDAY, also="B").outcomes == {"A": "updated", "B": "added"}
    assert (monday.info("A").outside, monday.info("B").outside) == (False, True)
    monday(TUESDAY, "B")
    assert not monday.info("B").outside


@pytest.mark.parametrize(
    ("name", "calendar", "currency"),
    [
        ("body_AAPL_split_dividend", "XNYS", "USD"),
        ("body_NVDA_split", "XNYS", "USD"),
        ("body_OCDO.L", "XLON", "GBp"),
        ("body_BTC-USD", "24/7", "USD"),
        ("body_EURUSD", "24/5", "USD"),
    ],
)
def test_yahoos_own_replies_are_stored_as_sent(evening, yahoo, shared, name, calendar, currency):
    body = json.loads((shared / "yahoo-replies" / f"{name}.json").read_text())["chart"]["result"][0]
    yahoo.edit("A", lambda result: result.update({"events": {}} | body))
    evening("2026-12-01", "A")
    days = pd.to_datetime(body["timestamp"], unit="s", utc=True)
    days = days.tz_convert(body["meta"]["exchangeTimezoneName"]).date
    assert evening.bars().index.date.tolist() == days.tolist()
    assert evening.bars()["close"].tolist() == body["indicators"]["quote"][0]["close"]
    assert (evening.info().calendar, evening.info().currency) == (calendar, currency)


def test_bars_that_are_not_daily_are_refused(evening, yahoo):
    yahoo.edit("A", lambda result: result["meta"].update(dataGranularity="3mo"))
    assert "not daily" in evening(MONDAY, "A", settings="patience = 0.1").failures["A"]


def test_a_dividend_that_yahoo_lists_and_does_not_adjust_for_is_no_fall(monday, yahoo):
    before = yahoo.history("A")["close"].iloc[-1]
    yahoo.dividend("A", TUESDAY, before / 5)
    yahoo.revise("A", TUESDAY, **dict.fromkeys(PRICES, lambda price: price * 0.8))

    def unadjusted(result):
        result["indicators"]["adjclose"][0]["adjclose"] = result["indicators"]["quote"][0]["close"]

    yahoo.edit("A", unadjusted)
    monday(TUESDAY)
    assert monday.info().rejected == {"wrong adjustment": 1}
    close, adjusted = np.asarray(monday.bars())[-2:, 3:5].T
    assert adjusted[1] / adjusted[0] == pytest.approx(close[1] / close[0] / 0.8)
