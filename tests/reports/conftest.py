import os
import shutil

import pytest
from click.testing import CliRunner

from nextclose.cli import main
from tests.reports.names import ODD


def invoke(*args):
    return CliRunner().invoke(main, list(map(str, args)), catch_exceptions=False)


@pytest.fixture(scope="session")
def few_bars(us_large):
    """Three symbols that get a forecast, and one that is too young."""
    recent = us_large[us_large["date"] >= "2021-01-01"].astype({"symbol": str})
    young = (recent["symbol"] == "BAC") & (recent["date"] >= "2024-02-01")
    bars = recent[recent["symbol"].isin(["AAPL", "AMD", "MSFT"]) | young]
    return bars.replace({"symbol": {"MSFT": ODD}})


@pytest.fixture(scope="session")
def evenings(few_bars, prefect_server, tmp_path_factory):
    """A store with a model of 6 March, and live forecasts from that evening and the next two."""
    folder = tmp_path_factory.mktemp("evenings")
    few_bars.to_parquet(folder / "bars.parquet")
    where = ("--store", folder / "store", "--config", os.devnull)
    with pytest.MonkeyPatch.context() as patch:
        for day in (6, 7, 8):
            patch.setenv("NEXTCLOSE_NOW", f"2024-03-0{day}T23:00Z")
            invoke("ingest", "--files", folder / "bars.parquet", *where)
            result = invoke("predict", *where)
            assert f"Report: {folder / 'store/reports/default.html'}" in result.stderr
    return folder / "store"


@pytest.fixture(autouse=True)
def friday_night(set_now):
    set_now("2024-03-08T23:00Z")


@pytest.fixture
def copy(evenings, tmp_path):
    """That store, for a test that changes it."""
    return shutil.copytree(evenings, tmp_path / "store")


@pytest.fixture
def command(tmp_path, monkeypatch):
    """Runs a command that needs no Prefect, in an empty folder."""
    monkeypatch.chdir(tmp_path)
    return invoke
