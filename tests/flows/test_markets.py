"""Runs on markets that are not New York's shares, and what may change a symbol's calendar."""

# ruff: noqa: F811

import json
from datetime import UTC, date, datetime, timedelta
from pathlib import Path

import pandas as pd
import pytest
from exchange_calendars.exchange_calendar_xshg import XSHGExchangeCalendar
from pandas.testing import assert_frame_equal

import nextclose
from nextclose.calendars.trading_days import get_calendar
from nextclose.flows import evening
from tests.deployments.test_reconciler import served  # noqa: F401
from tests.evenings import last_states, skip_reports, stored, write_settings
from tests.inline import inline_steps
from tests.stores import walk

LIGHT = 'preset = "autoregression"\n'


@pytest.fixture(autouse=True)
def no_reports(monkeypatch):
    inline_steps(monkeypatch)
    skip_reports(monkeypatch)


def calendars():
    return dict(stored("symbols")[["symbol", "calendar"]].to_numpy())


def start(served, cli, symbols):
    write_settings(f"{LIGHT}symbols = {symbols}")
    cli("ingest")
    served.start()
    served.look()


def queued_in(served):
    (queued,) = served.queued()
    wait = queued.expected_start_time - datetime.now(UTC)
    return timedelta(minutes=round(wait.total_seconds() / 60 + 0.4))


def test_a_first_run_in_the_morning_gives_live_forecasts(cli, yahoo, set_now):
    frame = walk(["A"], "2022-06-01")
    yahoo.add(frame)
    set_now("2024-03-08T08:00-05:00")
    assert cli("run", "A").exit_code == 0
    (forecast,) = stored("forecasts").itertuples()
    assert (forecast.target_date, forecast.live) == (date(2024, 3, 8), True)
    assert forecast.origin_close == pytest.approx(frame["close"].iloc[-2], rel=1e-5)
    assert forecast.lower_95 < forecast.forecast_close < forecast.upper_95


def test_a_future_is_forecast_and_scored_across_a_holiday(cli, yahoo, set_now):
    yahoo.add(walk(["GC=F"]), exchange="CMX")
    write_settings(LIGHT)
    for day in ("12", "16"):
        set_now(f"2024-01-{day}T17:45-05:00")
        assert cli("run", "GC=F").exit_code == 0
    assert stored("forecasts")["live"].tolist() == [True, True]
    assert stored("scores")["target_date"].tolist() == [date(2024, 1, 16)]


def test_a_futures_next_attempt_waits_until_its_row_is_back(cli, served, yahoo, set_now):
    yahoo.add(walk(["GC=F"]), exchange="CMX")
    set_now("2024-03-06T18:05-05:00")
    start(served, cli, ["GC=F"])
    assert served.work().name == "Postponed"
    assert "next session in its place until 00:30" in stored("skipped")["reason"][0]
    assert queued_in(served) == timedelta(hours=6, minutes=25)
    set_now("2024-03-07T00:30-05:00")
    assert served.work().name == "Completed"


def test_a_fund_is_not_waited_for_and_is_forecast_before_the_open(cli, served, yahoo, set_now):
    yahoo.add(walk(["A"]))
    yahoo.add(walk(["FUND"], seed=1), exchange="NAS")
    set_now("2024-03-06T16:45-05:00")
    start(served, cli, ["A", "FUND"])
    assert served.work().name == "Completed" and last_states() == {"03-06": "completed"}
    assert stored("skipped")[["symbol", "reason_code"]].to_numpy().tolist() == [["FUND", "stale"]]
    assert queued_in(served) == timedelta(hours=15, minutes=45)
    before = stored("forecasts")

    yahoo.requests.clear()
    set_now("2024-03-07T08:30-05:00")
    assert served.work().name == "Completed" and not served.queued()
    assert [request.symbol for request in yahoo.charts()] == ["FUND"]
    after = stored("forecasts")
    assert after["symbol"].tolist() == ["A", "FUND"] and after["live"].all()
    assert_frame_equal(after[:1], before)
    assert stored("skipped").empty


def test_an_evening_with_only_a_fund_to_come_has_not_failed(cli, yahoo, set_now, monkeypatch):
    skip_reports(monkeypatch)
    yahoo.add(walk(["FUND"]), exchange="NAS")
    set_now("2024-03-06T16:45-05:00")
    write_settings(LIGHT + 'symbols = ["FUND"]')
    assert evening.evening(as_of=date(2024, 3, 6), return_state=True).name == "Completed"
    assert last_states() == {"03-06": "subset"}


def test_commands_say_when_a_target_is_past_the_known_holidays(cli, set_now):
    last, frame = XSHGExchangeCalendar.bound_max(), walk(["A.SS"])
    frame.assign(date=pd.bdate_range(end=last, periods=len(frame))).to_csv("a.csv", index=False)
    write_settings(LIGHT)
    set_now(last + pd.Timedelta(hours=9))
    warning = f"holidays of XSHG are known only up to {last:%F}"
    assert warning in cli("ingest", "--files", "a.csv", "--calendar", "XSHG").stderr
    for command in ("run", "status", "forecasts"):
        assert warning in cli(command).stderr
    cli("report")
    assert warning in Path("nextclose-store/reports/autoregression.html").read_text()
    with pytest.warns(UserWarning, match=warning):
        nextclose.forecast(nextclose.read_prices("a.csv"), calendar="XSHG")
    assert get_calendar("XSHG").holiday_warning(last.date() - timedelta(days=7)) is None


def test_only_a_named_symbol_changes_its_calendar_and_that_is_said(cli, yahoo, set_now):
    set_now("2024-03-08T22:00Z")
    yahoo.add(walk(["V.L"]), exchange="LSE", calendar="XLON")
    yahoo.add(walk(["NEW"]))
    walk(["F"]).to_csv("f.csv", index=False)
    write_settings('files = ["f.csv"]')
    cli("ingest", "V.L")
    walk(["F", "G"]).to_csv("f.csv", index=False)
    write_settings('files = ["f.csv"]\ncalendar = "XPAR"\nsymbols = ["V.L", "NEW"]')
    cli("ingest", "--calendar", "24/5")
    cli("ingest", "--files", "f.csv")
    assert calendars() == {"F": "XNYS", "V.L": "XLON", "G": "24/5", "NEW": "24/5"}

    Path("nextclose.toml").write_text('calendars.NEW = "XNYS"')
    result = cli("ingest", "V.L", "NEW", "--json")
    assert [row["outcome"] for row in json.loads(result.stdout)] == ["unchanged", "moved"]
    assert "NEW has moved from the calendar 24/5 to XNYS." in result.stderr
    assert "2 moved" in cli("ingest", "--files", "f.csv", "--calendar", "XLON").stderr
