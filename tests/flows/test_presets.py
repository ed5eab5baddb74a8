"""Several presets in each run, and the record of one that looks a week ahead."""

import json
from datetime import date
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import nextclose
from nextclose.flows.evening import evening
from tests.evenings import skip_reports, stored, write_settings
from tests.inline import inline_steps
from tests.simulate import events_of, market, paying

PAID = events_of("A 2024-03-05 dividend amount=0.8")
BARS = paying(market(["A", "B"], 300, start="2023-01-03"), PAID)


def test_each_evening_keeps_a_record_for_each_preset_and_makes_up_for_missed_days(
    cli, set_now, monkeypatch
):
    inline_steps(monkeypatch)
    reports = skip_reports(monkeypatch)
    PAID.to_csv("events.csv", index=False)
    write_settings('files = ["bars.parquet"]\nevents = "events.csv"\npreset = ["default", "week"]')
    for day in ("2024-02-29", "2024-03-01", "2024-03-08"):
        set_now(f"{day}T22:00Z")
        BARS[BARS.date <= day].to_parquet("bars.parquet")
        assert evening(as_of=date.fromisoformat(day), return_state=True).name == "Completed"
    assert reports == ["default", "week"] * 3
    assert stored("runs").groupby("preset").size().tolist() == [7, 7]
    week = (
        stored("forecasts").query("preset == 'week' and symbol == 'A'").sort_values("target_date")
    )
    assert [day.day for day in week.target_date] == [7, 8, 11, 12, 13, 14, 15]
    assert week.live.tolist() == [True, True, *[False] * 4, True]
    assert week.dividend.tolist() == [0.8, 0.8, 0.8, 0, 0, 0, 0]

    scores = stored("scores").query("preset == 'week'").sort_values(["symbol", "target_date"])
    expected = nextclose.backtest(BARS, "2024-03-07", "2024-03-08", preset="week", events=PAID)
    actual = [f"actual_{name}" for name in ("close", "return", "range", "volume")]
    np.testing.assert_allclose(scores[actual], expected[actual], rtol=1e-9)
    assert json.loads(cli("status", "--preset", "week", "--json").stdout)[0]["live_count"] == 2

    set_now("2024-03-11T14:00Z")  # the span's first day has opened, and its last is days away
    write_settings('preset = "week"\n[presets.week]\nridge = 9')
    before = stored("forecasts")
    assert "The record keeps the live forecasts" in cli("run").stderr
    pd.testing.assert_frame_equal(stored("forecasts"), before)


def test_start_and_end_are_target_dates_and_a_row_is_the_backtests(cli):
    BARS.to_parquet("bars.parquet")
    cli("ingest", "--files", "bars.parquet")
    span = ["--start", "2024-02-20", "--end", "2024-02-21", "--preset", "week", "--preset", "month"]
    rows = pd.DataFrame(json.loads(cli("predict", *span, "--json").stdout))
    assert set(rows.target_date) == {"2024-02-20", "2024-02-21"} and len(rows) == 8
    expected = nextclose.backtest(BARS, "2024-02-20", "2024-02-20", preset=["week", "month"])
    np.testing.assert_allclose(
        rows.query("target_date == '2024-02-20'").upper_99, expected.upper_99, rtol=1e-6
    )
    assert "Log returns over 21 trading days" in " ".join(
        cli("model", "--preset", "month").stdout.split()
    )
    assert "the next 5 trading days" in Path("nextclose-store/reports/week.html").read_text("utf-8")
    shown = cli("forecasts", "--preset", "month,week").stdout.splitlines()
    assert [line for line in shown if line.startswith("Preset")] == ["Preset month", "Preset week"]


@pytest.mark.parametrize("command", ["run", "train", "predict"])
def test_a_challenger_that_fails_costs_only_itself(cli, command, monkeypatch):
    skip_reports(monkeypatch)
    BARS.to_parquet("bars.parquet")
    Path("macro.csv").write_text("no,dates\n1,2")
    series = '[series.macro]\nfile = "macro.csv"\ndelay = 1'
    write_settings(
        f'preset = ["new", "default"]\n[presets.new]\nfeatures = ["outside(macro)"]\n{series}'
    )
    cli("ingest", "--files", "bars.parquet")
    result = cli(command, "--json")
    assert result.exit_code == 3 and "Preset new failed" in result.stderr
    assert {row["preset"] for row in json.loads(result.stdout)} == {"default"}
    assert cli(command, "--preset", "new").exit_code == 2
