import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import nextclose
from nextclose.model.configured import configured_presets
from tests.linear.problems import worked_example
from tests.simulate import market

STORE = Path("nextclose-store")
NUMBERS = ["forecast_return", "lower_95", "upper_80", "forecast_range", "forecast_volume"]


@pytest.fixture
def bars(cli):
    """Five symbols in prices.parquet, in the command's folder."""
    frame = market(5, 700)
    frame.to_parquet("prices.parquet")
    return frame


def printed(result, status=0):
    assert result.exit_code == status, result.stderr
    return pd.DataFrame(json.loads(result.stdout))


def assert_same_forecasts(one, other):
    assert list(one["symbol"]) == list(other["symbol"])
    assert list(pd.to_datetime(one["target_date"])) == list(pd.to_datetime(other["target_date"]))
    mine, theirs = (frame[NUMBERS].to_numpy(float) for frame in (one, other))
    np.testing.assert_allclose(mine, theirs, rtol=1e-6, atol=1e-12)


def files(*folders):
    paths = (path for folder in folders for path in (STORE / folder).rglob("*.parquet"))
    return {path: path.stat().st_mtime_ns for path in paths}


def test_the_worked_example_goes_through_features_and_scaled(cli):
    worked_example().to_csv("AAPL.csv", index=False)
    result = cli("run", "--preset", "textbook", "--files", "AAPL.csv")
    assert result.exit_code == 0
    assert "2023-06-23" in result.stdout and "187.5881" in result.stdout

    rows, scaled = (
        pd.read_parquet(*STORE.glob(f"{name}/*/rows")) for name in ("features", "scaled")
    )
    row = rows.set_index("target_date").loc[pd.Timestamp("2023-06-20").date()]
    assert list(row[["weekday", "lag(close, 1)", "lag(close, 2)"]]) == [2, 184.92, 186.01]
    used = scaled.loc[scaled["weight"] > 0, "lag(close, 1)"]
    assert (len(used), used.mean(), np.ptp(used)) == pytest.approx((15, 0, 1), abs=1e-12)

    fit = pd.read_parquet(STORE / "models" / "fits").set_index("regression").loc["price"]
    expected = [128.6815, 0, 0, 0.259995, 0.272447, 0.346058, -0.071474]
    assert list(fit["coefficients"]) == pytest.approx(expected, rel=1e-5)
    assert fit["costs"][-1] == pytest.approx(0.800841, abs=1e-6)
    assert (str(fit["first_target"]), str(fit["last_target"])) == ("2023-06-01", "2023-06-22")


@pytest.mark.slow
def test_240_real_symbols_and_an_as_of_date_before_a_holiday(cli, shared, us_large):
    today = printed(cli("run", "--files", shared / "bars" / "us_large.parquet", "--json"))
    assert len(today) == 240 and set(today["target_date"]) == {"2024-03-11"}
    assert today[NUMBERS].notna().all().all()

    earlier = printed(cli("run", "--as-of", "2023-11-22", "--json"))
    assert set(earlier["target_date"]) == {"2023-11-24"}
    assert_same_forecasts(earlier, nextclose.forecast(us_large[us_large["date"] <= "2023-11-22"]))


@pytest.mark.parametrize(
    "settings",
    [
        {"extends": "textbook", "scaler": "minmax"},
        {"extends": "autoregression", "window": 200, "select": "forward", "scaler": "none"},
        {"features": ["rsi(14)", "macd(12, 26)", "lag(market(return), 2)"], "solver": "exact"},
    ],
)
def test_the_flows_give_what_python_gives_in_any_batches(cli, bars, settings, monkeypatch):
    lines = [f"{name} = {json.dumps(value)}" for name, value in settings.items()]
    Path("nextclose.toml").write_text("\n".join(['preset = "mine"', "[presets.mine]", *lines]))
    monkeypatch.setattr("nextclose.pipeline.universe.BATCH_CELLS", 800)
    stored = printed(cli("run", "--files", "prices.parquet", "--json"))
    assert_same_forecasts(stored, nextclose.forecast(bars, settings=nextclose.Settings(**settings)))


@pytest.mark.usefixtures("inline")
def test_yahoo_gives_the_files_forecasts_and_an_unknown_symbol_costs_only_itself(
    cli, yahoo, set_now, us_large
):
    real = us_large[us_large["symbol"].isin(["AAPL", "JNJ"]) & (us_large["date"] >= "2021")]
    yahoo.add(real)
    set_now("2024-03-08T18:00Z")  # the last day is still trading
    result = cli("run", "aapl", "JNJ", "NOPE", "--json")
    forecasts = printed(result, status=3)
    assert_same_forecasts(forecasts, nextclose.forecast(real, as_of="2024-03-07"))
    assert set(forecasts["currency"]) == {"USD"} and not forecasts["live"].any()
    assert list(pd.read_parquet(STORE / "skipped")["symbol"]) == ["NOPE"]


@pytest.mark.usefixtures("inline")
def test_a_security_that_features_read_is_fetched_but_not_forecast(cli, yahoo, set_now, us_large):
    yahoo.add(us_large[us_large["symbol"].isin(["AAPL", "JNJ"]) & (us_large["date"] >= "2023")])
    set_now("2024-03-08T23:00Z")
    Path("nextclose.toml").write_text('[presets.default]\nfeatures = ["of(JNJ, return)"]')
    assert list(printed(cli("run", "AAPL", "--json"))["live"]) == [True]
    assert list(printed(cli("run", "--json"))["symbol"]) == ["AAPL"]


@pytest.mark.usefixtures("inline")
def test_the_same_command_twice_changes_nothing_and_old_working_files_go(cli, bars):
    days = sorted(bars["date"].unique())
    cli("run", "--files", "prices.parquet", "--as-of", days[-2].date())
    first = printed(cli("run", "--files", "prices.parquet", "--json"))
    before = files("bars", "forecasts", "models", "features", "scaled")
    assert cli("run", "--files", "prices.parquet").exit_code == 0
    assert files("bars", "forecasts", "models", "features", "scaled") == before
    assert [path.name for path in (STORE / "features").iterdir()] == [first["model_id"][0]]
    assert_same_forecasts(printed(cli("forecasts", "--json")), first)
    assert set(printed(cli("status", "--json"))["model_id"]) == {first["model_id"][0]}


@pytest.mark.usefixtures("inline")
def test_short_and_stale_symbols_cost_only_themselves(cli, bars):
    short, stale, *rest = bars["symbol"].unique()
    days = sorted(bars["date"].unique())
    gone = ((bars["symbol"] == short) & (bars["date"] < days[-30])) | (
        (bars["symbol"] == stale) & (bars["date"] > days[-3])
    )
    bars[~gone].to_parquet("prices.parquet")
    result = cli("run", "--files", "prices.parquet", "--json")
    assert list(printed(result, status=3)["symbol"]) == rest
    reasons = pd.read_parquet(STORE / "skipped").set_index("symbol")["reason"]
    assert reasons[short].startswith("too short a history: 30 bars")
    assert reasons[stale].startswith("stale") and reasons[stale] in result.stderr


def test_a_diverging_fit_is_reported_and_never_used(cli, bars):
    Path("nextclose.toml").write_text("[presets.default]\nlearning_rate = 50")
    result = cli("run", "--files", "prices.parquet")
    assert result.exit_code == 1 and "diverged at learning_rate = 50" in result.stderr
    assert pd.read_parquet(STORE / "forecasts").empty


@pytest.mark.parametrize(
    ("settings", "arguments", "cause"),
    [
        ("symbol = ['A']", [], "Did you mean 'symbols'?"),
        ("[presets.mine]\nscalar = 'none'", [], "Did you mean 'scaler'?"),
        ("[presets.mine]\nfeatures = ['close_lag_2']", [], "Did you mean 'lag(close, 2)'?"),
        ("[series.jobs]\nfile = 'UNRATE.csv'", [], "delay = DAYS"),
        (
            "[series.jobs]\nfile = 'gone.csv'\ndelay = 1\n"
            "[presets.default]\nfeatures = ['outside(jobs)']",
            [],
            "gone.csv",
        ),
        ("", ["--preset", "texbook"], "Did you mean 'textbook'?"),
        ("", ["--files", "gone.csv"], "gone.csv"),
    ],
)
def test_a_mistake_is_one_line_and_stores_nothing(cli, bars, settings, arguments, cause):
    Path("nextclose.toml").write_text(settings)
    result = cli("run", "--files", "prices.parquet", *arguments)
    assert result.exit_code == 2 and cause in result.stderr and result.stderr.count("\n") == 1
    assert not STORE.exists()


@pytest.mark.usefixtures("inline")
def test_no_forecast_comes_from_a_model_that_saw_later_bars(cli, bars):
    days = [day.date() for day in sorted(bars["date"].unique())]
    cli("ingest", "--files", "prices.parquet")
    newest = printed(cli("train", "--json"))["model_id"][0]
    filled = printed(cli("predict", "--start", days[-8], "--end", days[-1], "--json"))
    assert sorted(set(filled["target_date"])) == list(map(str, days[-8:]))
    learnt = pd.read_parquet(STORE / "models" / "summaries").set_index("model_id")["as_of"]
    assert (filled["model_id"].map(learnt).astype(str) <= filled["origin_date"]).all()
    assert filled["model_id"].nunique() == 2
    assert len(pd.read_parquet(STORE / "scores")) == len(filled) == 40

    before = files("forecasts", "runs")
    refused = cli("predict", "--model", newest, "--as-of", days[-5])
    assert refused.exit_code == 2 and "has seen bars up to" in refused.stderr
    assert len(printed(cli("predict", "--model", filled["model_id"][0], "--json"))) == 5
    assert files("forecasts", "runs") == before


def test_the_backtest_command_gives_pythons_rows_and_evidence(cli, bars, monkeypatch):
    monkeypatch.setattr("nextclose.pipeline.universe.BATCH_CELLS", 800)
    cli("ingest", "--files", "prices.parquet")
    start, presets = bars["date"].iloc[300].date(), ["default", "autoregression"]
    options = ["--start", start, "--out", "b.parquet", *(f"--preset={name}" for name in presets)]
    figures = printed(cli("backtest", *options, "--json"))
    expected = nextclose.backtest(bars, start, preset=presets)
    key = ["preset", "symbol", "target_date"]
    assert_same_forecasts(pd.read_parquet("b.parquet").sort_values(key), expected.sort_values(key))
    overall = figures[figures["symbol"].isna()]
    assert list(overall["r2"]) == pytest.approx(list(nextclose.evidence(expected).overall["r2"]))

    one = bars["symbol"].iloc[0]
    narrowed = printed(cli("backtest", one, *options, "--json"))
    assert set(pd.read_parquet("b.parquet")["symbol"]) == {one}
    assert list(narrowed["r2"][2:]) == list(figures.loc[figures["symbol"] == one, "r2"])


@pytest.mark.usefixtures("inline")
def test_rough_and_world_symbols_get_a_plausible_forecast_or_a_reason(cli, shared):
    for name, least in (("us_rough", 65), ("world", 36)):
        file = shared / "bars" / f"{name}.parquet"
        result = cli("run", "--files", file, "--store", name, "--json")
        forecasts = printed(result, status=3).set_index("symbol")
        explained = {*forecasts.index, *pd.read_parquet(f"{name}/skipped")["symbol"]}
        assert len(forecasts) >= least and explained == set(pd.read_parquet(file)["symbol"])
        assert (forecasts["forecast_return"].abs() < 0.05).all()
        ordered = forecasts[["lower_95", "lower_80", "forecast_close", "upper_80", "upper_95"]]
        assert (np.diff(ordered, axis=1) >= 0).all()
    targets = forecasts.loc[["HSBA.L", "DBK.DE", "7011.T", "BTC-USD", "JPY=X"], "target_date"]
    assert list(targets) == ["2020-12-31", "2021-01-04", "2025-04-14", "2026-05-21", "2021-01-01"]
    assert "BP.L is named for XLON" in result.stderr


def test_init_writes_settings_that_work_with_every_example_turned_on(cli):
    assert cli("init").exit_code == 0 and cli("init").exit_code == 2
    from nextclose.config import load_config

    assert configured_presets(load_config()) == [nextclose.Settings(name="default")]
    lines = Path("nextclose.toml").read_text().splitlines()
    examples = [
        line[2:] if line.startswith("# [") or " = " in line[:22] else line for line in lines
    ]
    Path("all.toml").write_text(
        "\n".join(e for e, line in zip(examples, lines, strict=True) if line[:1] == "#")
    )
    Path("signals.py").touch()
    assert configured_presets(load_config("all.toml"), "mine")[0].window == 1250


def test_the_demo_on_the_temporary_server_prints_a_table_and_no_traceback(tmp_path):
    environment = {name: value for name, value in os.environ.items() if name != "PREFECT_API_URL"}
    environment["PREFECT_HOME"] = str(tmp_path / "prefect")
    command = [sys.executable, "-m", "nextclose", "demo"]
    done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert done.returncode == 0 and "Traceback" not in done.stderr, done.stderr
    assert done.stdout.splitlines()[1].split()[:3] == ["GOOG", "2008-10-15", "362.71"]
