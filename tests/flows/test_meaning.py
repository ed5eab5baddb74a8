"""A command acts on the symbol, day, preset and security that its user means."""

import errno
import json
import os
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import nextclose
from nextclose.features import parser
from nextclose.features.parser import parse_feature
from nextclose.features.registry import KINDS
from tests.evenings import stored
from tests.inline import inline_steps
from tests.simulate import PRICES, market

BLOOMBERG = "AAPL US Equity"
QUICK = ("--preset", "autoregression")


@pytest.fixture(autouse=True)
def no_chart(monkeypatch):
    inline_steps(monkeypatch)


def printed(result):
    assert result.exit_code == 0, result.stderr
    return pd.DataFrame(json.loads(result.stdout))


def test_a_symbol_with_spaces_is_one_symbol(cli, yahoo):
    market([BLOOMBERG, "A, B", "KO"], 80).to_parquet("p.parquet")
    first = cli("run", BLOOMBERG, "--files", "p.parquet", "--calendar", "XNYS", *QUICK, "--json")
    assert list(printed(first)["symbol"]) == [BLOOMBERG]
    again = cli("predict", BLOOMBERG.lower(), "A, B", "ko", *QUICK, "--json")
    assert list(printed(again)["symbol"]) == ["A, B", BLOOMBERG, "KO"]
    assert printed(cli("backtest", BLOOMBERG, *QUICK, "--json"))["symbol"][1] == BLOOMBERG
    assert json.loads(cli("report", BLOOMBERG, "--json").stdout)["charted"] == [BLOOMBERG]
    typo = cli("predict", "MSFT US Equity", *QUICK)
    assert typo.exit_code == 2 and "'MSFT US Equity'" in typo.stderr
    assert not yahoo.charts()


def test_regress_reads_the_columns_of_the_settings(cli):
    bars = market(["A", "B"], 50)[["symbol", "date", "close"]]
    bars.to_csv("plain.csv", index=False)
    bars.set_axis(["Tunnus", "Päivä", "Päätöskurssi"], axis=1).to_csv("own.csv", index=False)
    names = 'symbol = "Tunnus"\ndate = "Päivä"\nclose = "Päätöskurssi"'
    Path("nextclose.toml").write_text(f"[columns]\n{names}", "utf-8")
    own, plain = (
        json.loads(cli("regress", file, "--y", "A", "--x", "B", "--json").stdout)["params"]
        for file in ("own.csv", "plain.csv")
    )
    assert own == plain


def test_status_shows_the_only_preset_and_forecasts_tells_of_mixed_settings(cli):
    market(["JNJ", "KO"], 80).to_parquet("p.parquet")
    cli("run", "--files", "p.parquet", "--calendar", "XNYS", *QUICK)
    assert printed(cli("status", "--json"))["model_id"].str.startswith("autoregression").all()
    assert "other settings" not in cli("forecasts").stderr
    Path("nextclose.toml").write_text("[presets.autoregression]\nridge = 1")
    cli("run", "KO", *QUICK)
    assert "JNJ" in (said := cli("forecasts").stderr) and "other settings" in said


@pytest.mark.parametrize("as_of", ["2021-04-15", "2021-04-17"])  # a Thursday and a Saturday
def test_later_bars_leave_a_past_days_model_as_it_is(cli, as_of):
    bars = market(["A", "B"], 90)
    series = pd.DataFrame({"date": bars.date.unique(), "value": np.arange(90.0) % 7})
    Path("nextclose.toml").write_text(
        '[series.s]\nfile = "s.csv"\ndelay = 1\n[presets.autoregression]\n'
        'features = ["return", "outside(s)"]'
    )
    ids = []
    for last in (as_of, "2022"):
        bars[bars.date <= last].to_parquet("p.parquet")
        series[series.date <= last].to_csv("s.csv", index=False)
        cli("ingest", "--files", "p.parquet", "--calendar", "XNYS")
        ids += list(printed(cli("train", "--as-of", as_of, *QUICK, "--json"))["model_id"])
    assert ids[0] == ids[1] and len(stored("models/summaries")) == 1


def test_a_failed_run_is_recorded_under_its_own_day(cli):
    market(["A"], 80).to_parquet("p.parquet")
    result = cli("run", "A", "--files", "p.parquet", "--calendar", "XNYS", "--as-of", "2004-06-01")
    assert result.exit_code == 1
    assert [str(stored(name)["as_of"].item()) for name in ("skipped", "runs")] == ["2004-06-01"] * 2


@pytest.mark.parametrize("command", ["run", "train", "predict"])
def test_a_day_that_has_not_closed_is_refused(cli, set_now, command):
    market(["A"], 80).to_parquet("p.parquet")
    set_now("2021-04-15T18:00Z")
    cli("ingest", "--files", "p.parquet", "--calendar", "XNYS")
    result = cli(command, "--as-of", "2021-04-15")
    assert result.exit_code == 2 and "2021-04-15 has not closed on XNYS" in result.stderr
    assert stored("runs").empty


@pytest.mark.parametrize("history", ["another", "only later days", "split"])
def test_a_replaced_symbols_live_forecasts_meet_only_their_own_security(cli, set_now, history):
    old, new = market(["X"], 80), market(["X"], 80, seed=1)
    days = old.date.dt.date
    for evening in (76, 77, 78):
        set_now(f"{days[evening]}T22:00Z")
        old[: evening + 1].to_parquet("p.parquet")
        cli("run", "--files", "p.parquet", "--calendar", "XNYS", *QUICK)
    before = stored("scores")
    assert before["live"].tolist() == [True, True]
    split = old.assign(volume=old.volume * 4, **{name: old[name] / 4 for name in PRICES})
    {"another": new, "only later days": new[78:], "split": split}[history].to_parquet("p.parquet")
    set_now(f"{days[79]}T22:00Z")
    assert cli("ingest", "--files", "p.parquet", "--replace").exit_code == 0
    after = stored("scores").sort_values("target_date", ignore_index=True)
    pd.testing.assert_frame_equal(after[:2], before)
    pending = [np.log(old.close[79] / old.close[78])] if history == "split" else []
    assert after["actual_return"][2:].tolist() == pytest.approx(pending)


def test_a_backtest_needs_no_right_to_write_to_the_store(cli, monkeypatch):
    market(["A"], 80).to_parquet("p.parquet")
    cli("ingest", "--files", "p.parquet", "--calendar", "XNYS")
    expected = cli("backtest", *QUICK).stdout

    def refusing(call):
        def refuse(path, *arguments, **options):
            if "nextclose-store/" in str(path):
                raise OSError(errno.EROFS, "Read-only file system", str(path))
            return call(path, *arguments, **options)

        return refuse

    # Permissions would not stop root. The lock is the one file that is opened this way.
    for name in ("open", "mkdir"):
        monkeypatch.setattr(os, name, refusing(getattr(os, name)))
    assert cli("backtest", *QUICK, "--out", "b.parquet").stdout == expected
    refused = cli("predict", *QUICK)
    assert (
        refused.exit_code == 1
        and "nextclose-store could not be written: Read-only" in refused.stderr
    )


def test_a_changed_formula_never_meets_the_old_coefficients(cli, monkeypatch):
    def forget():
        parse_feature.cache_clear()
        parser._parse_all.cache_clear()

    def define(formula):
        monkeypatch.setitem(KINDS, "mine", replace(KINDS["overnight"], compute=formula))
        forget()

    market(["A"], 80).to_parquet("p.parquet")
    Path("nextclose.toml").write_text('[presets.autoregression]\nfeatures = ["abs(mine)"]')
    define("return")
    first = printed(cli("run", "--files", "p.parquet", "--calendar", "XNYS", *QUICK, "--json"))
    define("range")
    second = printed(cli("predict", *QUICK, "--json"))
    assert first["model_id"][0] != second["model_id"][0]
    assert "Train again" in cli("predict", "--model", first["model_id"][0]).stderr
    forget()


def test_a_model_of_prices_forecasts_in_the_units_that_it_was_trained_in(cli):
    """The change of units lies further back than a forecast's features read."""
    bars = market(["A"], 800)
    bars.loc[100:, PRICES] /= 4
    bars["rebased"] = bars.index == 100
    bars.to_parquet("p.parquet")
    stored = printed(cli("run", "--files", "p.parquet", "--preset", "textbook", "--json"))
    walked = nextclose.backtest(bars, preset="textbook")
    direct = nextclose.forecast(bars, preset="textbook")
    assert stored["forecast_close"][0] == pytest.approx(direct["forecast_close"][0], rel=1e-6)
    assert abs(stored["forecast_return"][0]) < 3 * walked["forecast_return"][-100:].abs().max()
