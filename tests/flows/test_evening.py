"""The scheduled flow, on a real Prefect server, with the real yfinance against the stand-in."""

import re
from contextlib import suppress
from datetime import date, timedelta
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from nextclose.config import load_config
from nextclose.errors import InputError, NextcloseError
from nextclose.flows.evening import evening
from nextclose.tasks import evening as timing
from tests.evenings import alerts, last_states, site, skip_reports, stored, write_settings  # noqa: F401
from tests.stores import walk

KEY = ["symbol", "target_date"]
LIGHT = 'preset = "autoregression"\n'


@pytest.fixture(autouse=True)
def reports(cli, monkeypatch):
    return skip_reports(monkeypatch)


@pytest.fixture
def run_at(set_now, monkeypatch):
    """Runs the flow at a time in New York, as if scheduled for `slot`. Gives its last state."""

    def run(now, slot=None, **parameters):
        now, slot = (pd.Timestamp(t, tz="America/New_York") for t in (now, slot or now))
        set_now(now)
        monkeypatch.setattr(timing, "flow_run", SimpleNamespace(scheduled_start_time=slot))
        passing = SimpleNamespace(sleep=lambda seconds: set_now(now + timedelta(seconds=seconds)))
        monkeypatch.setattr(timing, "time", passing)
        return evening(**parameters, return_state=True)

    return run


@pytest.mark.usefixtures("inline")
@pytest.mark.slow
def test_sixty_days_end_with_a_fresh_downloads_bars_and_a_whole_record(
    cli, run_at, yahoo, us_large, reports
):
    symbols = ["AAPL", "JNJ", "MSFT"]
    bars = us_large[us_large["symbol"].isin(symbols) & (us_large["date"] >= "2023-01-01")]
    days = bars["date"][bars["date"] >= "2023-11-01"].dt.date.unique()[:61].tolist()
    yahoo.add(bars)
    yahoo.split("AAPL", "2023-11-14", 4)
    yahoo.dividend("JNJ", "2023-12-05", 1.19)
    events = {
        "2023-11-29": lambda: yahoo.revise("MSFT", "2023-11-27", close=lambda c: c + 0.5),
        "2023-12-12": lambda: yahoo.fail("429"),
        "2023-12-13": yahoo.recover,
        "2023-12-19": lambda: yahoo.fail("429", symbol="MSFT"),
        "2023-12-20": yahoo.recover,
        "2024-01-03": lambda: yahoo.fail("503"),
        "2024-01-05": yahoo.recover,
    }
    switched_off = pd.bdate_range("2024-01-16", "2024-01-24")
    write_settings(f"symbols = {symbols}")
    unusual = {}
    for day in pd.bdate_range(days[0], days[59]).difference(switched_off).strftime("%Y-%m-%d"):
        events.get(day, lambda: None)()
        if (state := run_at(f"{day} 16:45").name) != "Completed":
            unusual[day[5:]] = state
    assert unusual == {
        **dict.fromkeys(["11-23", "12-25", "01-01", "01-15"], "Skipped"),
        **dict.fromkeys(["12-12", "01-03", "01-04"], "Failed"),
        "12-19": "Partial",
    }
    assert last_states() == {f"{day:%m-%d}": "completed" for day in days[:60]}
    assert stored("skipped").empty and set(reports) == {"default"}

    run_at(f"{days[60]} 16:45")  # the last outcome arrives
    assert cli("ingest", "--store", "fresh").exit_code == 0
    fresh, kept = (
        frame.sort_values(["symbol", "date"], ignore_index=True)
        for frame in (pd.read_parquet("fresh/bars"), stored("bars"))
    )
    assert_frame_equal(kept, fresh, check_exact=True)

    forecasts, scores = (stored(f).set_index(KEY).sort_index() for f in ("forecasts", "scores"))
    forecasts = forecasts[forecasts["origin_date"] < days[60]]
    every = [(symbol, day) for symbol in symbols for day in days[1:]]
    assert forecasts.index.tolist() == scores.index.tolist() == every
    prices = fresh.set_index(["symbol", "date"])[["close", "adj_close"]]
    moves = (prices / prices.groupby("symbol").shift()).loc[every]
    quoted = scores["actual_close"] / forecasts["origin_close"]
    assert quoted.tolist() == pytest.approx(moves["close"].tolist())
    assert np.exp(scores["actual_return"]).tolist() == pytest.approx(moves["adj_close"].tolist())
    late = {f"{day:%m-%d}" for day in forecasts.query("not live")["origin_date"]}
    assert late == {"12-12", "12-19", "01-03", "01-04", *switched_off.strftime("%m-%d")}
    trained = forecasts["model_id"].str.split("-").str[2].map(date.fromisoformat)
    ages = set(forecasts["origin_date"] - trained)
    assert (min(ages), max(ages)) == (timedelta(0), timedelta(6)) and trained.nunique() <= 14


@pytest.mark.usefixtures("inline")
def test_missed_runs_in_any_order_fill_each_day_once_and_replace_nothing(run_at, yahoo):
    yahoo.add(walk(["A", "B"]))
    write_settings(LIGHT + 'symbols = ["A", "B"]')
    run_at("2024-03-01 16:45")
    run_at("2024-03-06 20:00", slot="2024-03-05 16:45")
    assert last_states() == dict.fromkeys(["03-01", "03-04", "03-05"], "completed")
    before = stored("forecasts")
    yahoo.revise("A", "2024-03-04", close=lambda c: c * 1.002, adj_close=lambda c: c * 1.002)
    for slot in ("2024-03-06 16:45", "2024-03-04 16:45"):
        assert run_at("2024-03-06 20:00", slot).name == "Completed"
    after = stored("forecasts")
    assert_frame_equal(after[: len(before)], before)
    assert after.groupby("origin_date")["live"].sum().tolist() == [2, 0, 0, 2]


@pytest.mark.usefixtures("inline")
def test_only_the_calendars_own_symbols_are_downloaded_and_named_ones_complete_no_day(
    cli, run_at, yahoo, set_now
):
    yahoo.add(walk(["A", "B"]))
    coin = walk(["BTC-USD"])
    coin["date"] = pd.date_range(end="2024-03-09", periods=len(coin))
    yahoo.add(coin, exchange="CCC", calendar="24/7")
    write_settings(LIGHT + 'symbols = ["A", "B", "BTC-USD"]')
    set_now("2024-03-07T22:00Z")
    cli("ingest")
    yahoo.requests.clear()
    run_at("2024-03-09 19:45", calendar="24/7")
    assert [request.symbol for request in yahoo.charts()] == ["BTC-USD"]
    assert stored("forecasts")["target_date"].tolist() == [date(2024, 3, 10)]
    run_at("2024-03-08 16:45", symbols="A")
    assert last_states() == {"03-09": "completed", "03-08": "subset"}


def test_a_run_that_starts_early_keeps_its_day_and_takes_no_unsettled_bar(run_at, yahoo):
    yahoo.add(walk(["A"]))
    write_settings(LIGHT + 'symbols = ["A"]')
    state = run_at("2024-03-08 15:59:52", slot="2024-03-08 16:00")
    assert state.is_failed() and stored("forecasts").empty
    assert last_states() == {"03-08": "failed"}
    with pytest.raises(InputError, match="2024-03-11 has not closed"):
        evening(as_of=date(2024, 3, 11))


def test_troubled_runs_are_notified_once_and_others_not(cli, run_at, alerts, site, capfd):  # noqa: F811
    Path("inbox").mkdir()
    walk(["A"]).to_csv("inbox/a.csv", index=False)
    walk(["<!channel>"], last="2024-03-07").to_csv("inbox/b.csv", index=False)
    write_settings(LIGHT + 'files = ["inbox"]\nnotify = "alerts"')
    for day in ("03-07", "03-08", "03-09"):
        run_at(f"2024-{day} 16:45")
    assert cli("run", "NOPE").exit_code == 1  # its subflow is partial too
    assert [(a["flow"], a["state"]) for a in alerts] == [("evening", "Partial"), ("run", "Failed")]
    assert alerts[0]["message"].startswith("1 forecast, 1 skipped. <!channel>: stale: the last bar")
    assert "&lt;!channel&gt;" in alerts[0]["text"] and "/runs/flow-run/" in alerts[0]["url"]
    site.status = 500
    with suppress(NextcloseError):
        evening(calendar="XNYZ")
    errors = capfd.readouterr().err
    assert "No notification was sent. 'alerts': HTTP 500." in errors and "secret" not in errors


@pytest.mark.usefixtures("inline")
def test_the_examples_in_the_docs_work(run_at, yahoo, pytestconfig):
    page = (pytestconfig.rootpath / "docs/running.md").read_text()
    write_settings("".join(re.findall(r"```toml\n(.*?)```", page, re.DOTALL)))
    assert load_config().schedule.at == "18:30"
    yahoo.add(walk(["AAPL", "MSFT"], last="2024-03-07"))
    write_settings(LIGHT + 'symbols = ["AAPL", "MSFT"]')
    for day in ("07", "08"):
        run_at(f"2024-03-{day} 18:30")
    code, names = re.search(r"```python\n(.*?)```", page, re.DOTALL)[1], {}
    exec(code.replace("default", "autoregression"), names)
    assert names["done"]["as_of"].tolist() == [date(2024, 3, 7)]
