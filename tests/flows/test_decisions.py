"""Risk, trading and export through the commands."""

import json
import shutil
from pathlib import Path

import pandas as pd
import pytest

import nextclose
from nextclose import limits
from nextclose.cli import output
from tests.evenings import skip_reports, write_settings
from tests.inline import inline_steps
from tests.simulate import market

BARS = market(12, 400)
EVE, TODAY = (f"{day:%Y-%m-%d}" for day in BARS.date.unique()[-2:])


@pytest.fixture(autouse=True)
def project(cli, monkeypatch):
    inline_steps(monkeypatch)
    skip_reports(monkeypatch)
    BARS.to_parquet("bars.parquet")
    write_settings('files = ["bars.parquet"]\npreset = ["week", "default"]')
    assert cli("run", "--preset", "default", "--as-of", EVE).exit_code == 0


def test_risk_is_pythons_with_or_without_the_working_files(cli):
    Path("held.csv").write_text("symbol,shares\nS000,100\ns001,-40\nNOPE,1")
    with pytest.warns(UserWarning, match="NOPE"):
        expected = nextclose.risk(BARS, "held.csv", 95)
    for _ in ("with", "without"):
        result = cli("risk", "held.csv", "--level", 95, "--json", "--out", "parts.csv")
        found = json.loads(result.stdout)
        assert result.exit_code == 3 and list(found["skipped"]) == ["NOPE"]
        assert found["var"] == pytest.approx(expected.var, rel=0.005)  # its model is a day old
        assert found["scenarios"] == expected.scenarios and "Fitting" not in result.stderr
        assert pd.read_csv("parts.csv")["var"].sum() == pytest.approx(found["var"])
        shutil.rmtree("nextclose-store/walks", ignore_errors=True)

    result = cli("risk", "held.csv", "--backtest", "--out", "days.xlsx", "--report", "past.html")
    with pytest.warns(UserWarning, match="NOPE"):
        past = nextclose.backtest_risk(BARS, "held.csv")
    pd.testing.assert_frame_equal(
        pd.read_excel("days.xlsx", engine="openpyxl"), past, check_dtype=False
    )
    for text in (result.stdout, Path("past.html").read_text()):
        assert "Kupiec p" in text and "leave out NOPE" in text
    assert "is the input" in cli("risk", "held.csv", "--out", "held.csv").stderr


def test_risk_trains_again_if_the_newest_days_have_no_scores(cli):
    Path("held.csv").write_text("symbol,value\nS000,100\nS001,50")
    shutil.rmtree("nextclose-store")
    cli("ingest")
    cli("train", "--preset", "default", "--as-of", EVE)
    found = json.loads(cli("risk", "held.csv", "--json").stdout)
    assert found["var"] == pytest.approx(nextclose.risk(BARS, "held.csv").var, rel=1e-6)
    write_settings("")
    assert "is the input" in cli("forecasts", "--out", "bars.parquet").stderr


def test_a_backtest_trades_and_exports_as_python_does(cli, monkeypatch):
    command = "backtest", "--preset", "default", "--cost-bps", 2
    result = cli(*command, "--json", "--out", "past.csv", "--report", "past.html")
    expected = nextclose.trading(pd.read_csv("past.csv"), 2).overall.iloc[0].drop("preset")
    assert json.loads(result.stdout)[0]["trading"] == pytest.approx(expected.to_dict())
    assert "have survived" in Path("past.html").read_text()
    few = cli(*command, "S000")
    assert few.exit_code == 3 and "10 symbols" in few.stderr and "Verdict" in few.stdout

    monkeypatch.setattr(limits, "MAX_SHEET_ROWS", 1000)
    for name, why in (("a.xlsx", "over the limit"), ("a.json", ".csv"), ("bars.parquet", "input")):
        refused = cli(*command, "--out", name)
        assert (
            refused.exit_code == 2 and why in refused.stderr and "Backtesting" not in refused.stderr
        )


def test_forecasts_are_sorted_exported_and_cut_short_for_a_terminal(cli, monkeypatch):
    rows = pd.DataFrame(json.loads(cli("forecasts", "--json").stdout))
    order = rows.sort_values("volatility", ascending=False).symbol.tolist()
    for name, read in {
        "f.csv": pd.read_csv,
        "f.xlsx": lambda name: pd.read_excel(name, engine="openpyxl"),
        "f.parquet": pd.read_parquet,
    }.items():
        assert cli("forecasts", "--sort", "-volatility", "--out", name).exit_code == 0
        assert read(name).symbol.tolist() == order and list(read(name)) == list(rows)
    assert cli("forecasts", "--out", "nextclose-store/models/fits/f.parquet").exit_code == 2
    assert "Did you mean 'prob_up'" in cli("forecasts", "--sort", "probup").stderr

    monkeypatch.setattr(output, "_MOST_ROWS", 10)
    monkeypatch.setattr(output, "_FIRST_ROWS", 3)
    piped = cli("forecasts", "--sort", "Vol").stdout.splitlines()
    assert [line.split()[0] for line in piped[1:]] == order[::-1]
    monkeypatch.setattr("click.testing._NamedTextIOWrapper.isatty", lambda _: True)
    shown = cli("forecasts", "--sort", "Vol")
    assert shown.stdout.startswith(f"12 forecasts of 12 symbols for {TODAY}.")
    assert shown.stdout.count("S0") == 4 and "9 more rows" in shown.stderr
