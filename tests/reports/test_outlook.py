"""What the report takes from the store, and the flows that keep it current."""

import json
import shutil
from base64 import b64decode

import httpx
import pandas as pd
import pytest

from nextclose.reports import outlook
from nextclose.reports.outlook import gather_outlook
from nextclose.storage.store import Store
from tests.reports.names import ODD


def artifact(server, key):
    return httpx.get(f"{server}/artifacts/{key}/latest", trust_env=False).json()["data"]


def test_the_command_writes_the_page_that_the_flow_kept(evenings, command, tmp_path):
    result = command("report", "--store", evenings, "--out", "mine.html")
    assert result.stdout == f"{tmp_path / 'mine.html'}\n"
    assert (tmp_path / "mine.html").read_bytes() == (evenings / "reports/default.html").read_bytes()


def test_detail_goes_to_the_named_or_the_most_traded(evenings, command, monkeypatch):
    def charted(*symbols):
        result = command("report", *symbols, "--store", evenings, "--out", "r.html", "--json")
        return json.loads(result.stdout)["charted"]

    assert charted("aapl", "BAC") == ["AAPL"]
    assert charted() == ["AMD", "AAPL", ODD]
    monkeypatch.setattr(outlook, "MOST_DETAILS", 2)
    monkeypatch.setattr(outlook, "FEW_DETAILS", 1)
    assert charted() == ["AMD"]
    (detail,) = gather_outlook(Store.open(evenings), "default", first=["aapl"]).details
    assert detail.symbol == "AAPL"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["APPL"], "Did you mean 'AAPL'?"),
        (["BAC"], "BAC has no forecast to chart: too short a history"),
        (["--out", "bars.csv"], "End the name in .html"),
        (["--out", "nowhere/r.html"], "a folder that exists"),
        (["--preset", "../other"], "no forecasts of preset ../other"),
    ],
)
def test_bad_input_gets_one_line(evenings, command, arguments, message):
    result = command("report", "--store", evenings, *arguments)
    assert result.exit_code == 2
    assert message in result.stderr
    assert result.stderr.count("\n") == 1


def test_intervals_are_computed_once_for_a_model(copy):
    before = gather_outlook(Store.open(copy), "default").details[0].margins
    shutil.rmtree(copy / "features")
    assert (gather_outlook(Store.open(copy), "default").details[0].margins == before).all()


@pytest.mark.parametrize("damage", [lambda file: file.unlink(), lambda file: file.write_text("x")])
def test_without_working_files_it_shows_what_is_left_and_says_so(copy, command, damage):
    for file in [*copy.glob("features/**/*.parquet"), *copy.glob("walks/**/*.parquet")]:
        damage(file)
    shutil.rmtree(copy / "intervals")
    if file.exists():
        assert "0000.parquet is damaged" in command("report", "--store", copy).stderr
        command("repair", "--store", copy)
    detail = gather_outlook(Store.open(copy), "default").details[0]
    assert (len(detail.track), detail.margins) == (2, None)
    assert detail.shares is not None
    assert command("report", "--store", copy).exit_code == 0
    html = (copy / "reports/default.html").read_text()
    assert "no longer in the store" in html
    assert "The coefficients have no intervals" in html


def test_without_the_model_the_forecasts_are_still_shown(copy, command):
    shutil.rmtree(copy / "models")
    command("repair", "--store", copy)
    assert command("report", "--store", copy).exit_code == 0
    assert "is gone from the store" in (copy / "reports/default.html").read_text()


def test_a_retired_symbol_leaves_the_tables_and_keeps_its_record(copy, command):
    command("remove", "AMD", "BAC", "--store", copy)
    found = gather_outlook(Store.open(copy), "default")
    assert {
        row["symbol"]
        for row in [*found.standing.forecasts.values(), *found.standing.missing.values()]
    } == {"AAPL", ODD}
    assert (
        '<td class="symbol"><a href="#symbol=BAC"'
        not in (copy / "reports/default.html").read_text()
    )
    assert "AMD" in {row["symbol"] for row in found.live}


def test_a_failure_of_the_report_costs_no_forecast(copy, cli):
    shutil.rmtree(copy / "reports")
    (copy / "reports").write_text("in the way")
    result = cli("run", "AAPL", "--store", copy, "--preset", "autoregression")
    assert result.exit_code == 0
    assert "the report could not be written" in result.stderr
    for folder in ("forecasts", "runs"):
        assert "autoregression" in set(pd.read_parquet(copy / folder)["preset"])


def test_flows_leave_their_main_chart_in_the_ui(evenings, cli, prefect_server, tmp_path):
    result = cli("backtest", "AAPL", "--store", evenings, "--report", "past.html")
    assert f"Report: {tmp_path / 'past.html'}" in result.stderr
    assert "<h1>Backtest of default</h1>" in (tmp_path / "past.html").read_text()
    for key in ("chart-default", "chart-backtest-default"):
        image = artifact(prefect_server, key).partition("base64,")[2].partition(")")[0]
        assert b64decode(image).startswith(b"\x89PNG")
