"""Events from files and from Yahoo, through the commands and the real yfinance."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import nextclose
from tests.evenings import skip_reports, stored, write_settings
from tests.inline import inline_steps
from tests.simulate import assert_same_forecasts, events_of, market, paying, with_reports

PAID = events_of("A 2023-09-08 dividend amount=0.4", "A 2023-12-08 dividend amount=0.5")
UNPAID, REPORTS = with_reports(market(["A", "B"], 560, start="2022-01-03"), late=True)
BARS = paying(UNPAID, PAID)
TODAY = "2024-03-07"
KNOWN = BARS[BARS.date <= TODAY]
PAST = [
    f"{day:%Y-%m-%d}" for day in REPORTS.date[(REPORTS.symbol == "A") & (REPORTS.date < "2024")]
]


@pytest.fixture(autouse=True)
def evening(cli, monkeypatch, set_now):
    inline_steps(monkeypatch)
    skip_reports(monkeypatch)
    set_now(f"{TODAY}T22:00Z")


def forecasts(result):
    assert result.exit_code == 0, result.stderr
    return pd.DataFrame(json.loads(result.stdout)).astype({"target_date": "datetime64[s]"})


def dates(kind="earnings"):
    return [str(day) for day in stored("events").query(f"symbol == 'A' and kind == '{kind}'").date]


def test_a_watched_file_gives_pythons_forecasts_and_its_edits_are_followed(cli):
    Path("prices").mkdir()
    KNOWN.to_parquet("prices/bars.parquet")
    coming = events_of(f"a {TODAY} earnings time=after_close", "B 2024-03-08 dividend amount=0.3")
    events = pd.concat([REPORTS[REPORTS.date < "2024"], coming]).drop(columns="reacts")
    events.to_csv("prices/events.csv", index=False)
    write_settings('files = ["prices"]\nevents = ["prices/events.csv"]')
    first = forecasts(cli("run", "--json"))
    assert_same_forecasts(first, nextclose.forecast(KNOWN, events=events), 1e-9, 1e-6)
    assert (first.earnings.tolist(), first.dividend.tolist()) == ([True, None], [0, 0.3])
    shown = cli("forecasts")
    assert [line.split()[-2] for line in shown.stdout.splitlines()] == ["Event", "report", "div"]
    assert max(map(len, shown.stdout.splitlines())) <= 120
    assert "Earnings dates are unknown for B" in shown.stderr

    events.iloc[-2, 1] = pd.Timestamp("2024-03-14")
    events[:-1].to_csv("prices/events.csv", index=False)
    second = forecasts(cli("run", "--json"))
    assert (second.earnings[0], second.dividend[1], dates()[-2:]) == (
        False,
        0,
        [PAST[-1], "2024-03-14"],
    )
    assert second.volatility[0] < first.volatility[0] / 2
    assert "Read" not in cli("ingest").stderr

    Path("prices/events.csv").write_text("symbol,date,kind\nA,2024-03-14,merger")
    broken = cli("run", "--json")
    assert broken.exit_code == 3 and "line 2, column 'kind'" in broken.stderr
    assert len(json.loads(broken.stdout)) == 2 and dates()[-1] == "2024-03-14"


def test_a_file_that_takes_anothers_place_in_a_watched_folder_withdraws_its_coming_dates(cli):
    KNOWN.to_parquet("bars.parquet")
    Path("events").mkdir()
    write_settings('files = ["bars.parquet"]\nevents = ["events"]')
    Path("events/1.csv").write_text("symbol,ex_date\nA,2023-12-08\nA,2024-03-12")
    cli("ingest")
    Path("events/1.csv").unlink()
    Path("events/2.csv").write_text("symbol,ex_date\nB,2024-03-12")
    assert "1.csv has been replaced" in cli("ingest").stderr
    assert dates("dividend") == ["2023-12-08"]


def test_a_past_report_does_not_displace_yahoos_coming_one(cli, yahoo, set_now):
    yahoo.add(BARS)
    soon = pd.Timestamp(PAST[-1]) + pd.Timedelta(days=42)
    yahoo.list_events("A", [f"{day} 16:00" for day in (*PAST, soon.date())], [str(soon.date())])
    set_now(f"{soon.date()}T22:00Z")
    write_settings("")
    cli("ingest", "A")
    assert dates() == [*PAST, str(soon.date())]


def test_a_bad_file_that_is_named_stops_the_run_before_anything_is_stored(cli):
    KNOWN.to_parquet("bars.parquet")
    result = cli("ingest", "--files", "bars.parquet", "--events", "bars.parquet")
    assert result.exit_code == 2 and "symbol, date and kind" in result.stderr
    assert stored("bars").empty


def test_yahoos_dates_are_checked_against_the_bars_asked_for_seldom_and_followed(
    cli, yahoo, set_now
):
    yahoo.add(BARS)
    early = pd.Timestamp(PAST[2]) - pd.offsets.BDay()
    listed = [*PAST[:2], early.date(), "2022-12-29", *PAST[3:]]
    listed = [f"{day} 16:00" for day in listed]
    yahoo.list_events("A", [*listed, f"{TODAY} 16:00"], [TODAY], ex_date="2024-03-08")
    yahoo.list_events("B", [], ["2024-04-22", "2024-04-26"], estimate=True)
    write_settings("")
    result = cli("run", "A", "B", "--json")
    rows = forecasts(result)
    assert dates() == [*PAST, TODAY] and dates("dividend") == [
        "2023-09-08",
        "2023-12-08",
        "2024-03-08",
    ]
    assert rows.earnings.tolist() == [True, None] and rows.dividend.tolist() == pytest.approx(
        [0.5, 0]
    )
    assert "Yahoo gave no earnings dates for B" in result.stderr

    def ingest(day):
        set_now(f"{day}T22:00Z")
        yahoo.requests.clear()
        assert cli("ingest").exit_code == 0
        return yahoo.asked_for_events()

    yahoo.list_events("A", [*listed, "2024-04-25 08:00"], ["2024-05-02"])
    assert ingest("2024-03-08") == []
    assert ingest("2024-03-11") == ["A"]  # sooner near a report
    assert dates() == [*PAST, "2024-05-02"] and len(dates("dividend")) == 2
    assert str(stored("events").announced.dropna().item()) == "2024-03-11"

    yahoo.events_reply = 200, "<html>Too many requests</html>"
    assert ingest("2024-03-14") == ["B"] and ingest("2024-03-18") == ["B", "A"]
    assert dates() == [*PAST, "2024-05-02"]

    yahoo.events_reply = None
    yahoo.list_events("A", listed)
    ingest("2024-03-21")
    assert dates() == PAST


@pytest.mark.parametrize(
    "reply", [(429, ""), (500, ""), (200, "<table><tr><td>new</td></tr></table>")]
)
def test_a_failure_costs_no_forecast_and_few_requests(cli, yahoo, reply):
    symbols = list("ABCDEFGH")
    yahoo.add(market(symbols, 100, start="2023-10-16"))
    yahoo.events_reply = reply
    write_settings("")
    result = cli("run", *symbols, "--json")
    assert forecasts(result).earnings.isna().all() and "so they are unknown" in result.stderr
    assert 0 < len(set(yahoo.asked_for_events())) <= 5 and "Traceback" not in result.stderr


def test_only_shares_are_asked_for_and_only_if_the_settings_allow(cli, yahoo):
    yahoo.add(BARS[BARS.symbol == "A"])
    yahoo.add(BARS[BARS.symbol == "B"], exchange="CME")
    Path("nextclose.toml").write_text("[yahoo]\nevents = false")
    cli("ingest", "A", "B")
    assert not yahoo.asked_for_events()
    write_settings("")
    cli("ingest")
    assert set(yahoo.asked_for_events()) == {"A"}


def test_after_a_split_the_dividends_are_on_the_new_basis(cli, yahoo, set_now):
    yahoo.add(BARS)
    yahoo.split("A", "2024-03-08", 4)
    events_of("A 2024-03-15 dividend amount=2.4").to_csv("events.csv", index=False)
    write_settings('events = ["events.csv"]')
    for day, amounts in ((TODAY, [1.6, 2.0, 2.4]), ("2024-03-08", [0.4, 0.5, 0.6])):
        set_now(f"{day}T22:00Z")
        cli("ingest", "A")
        np.testing.assert_allclose(stored("events").amount, amounts)
