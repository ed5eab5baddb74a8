"""The commands `ingest`, `remove` and `status`, on a real Prefect server."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from nextclose.io import prices
from nextclose.storage.record import write_forecasts
from nextclose.storage.store import Store
from tests.stores import offer, put, rewritten, snapshot, stored_bars, walk

STORE = Path("nextclose-store")


def outcomes(result):
    return {row["symbol"]: row["outcome"] for row in json.loads(result.stdout)}


def status(cli):
    return {row["symbol"]: row for row in json.loads(cli("status", "--json").stdout)}


def save(frame, path):
    Path(path).parent.mkdir(exist_ok=True)
    frame.to_csv(path, index=False)


@pytest.fixture
def watched(cli):
    """A folder that the settings name, with a file for A."""
    Path("nextclose.toml").write_text('files = ["inbox"]')
    save(walk(["A"]), "inbox/a.csv")
    return Path("inbox")


def test_a_long_file_in_date_order_is_stored_and_a_repeat_rewrites_nothing(cli, monkeypatch):
    frame = walk([f"S{i}" for i in range(70)], "2023-12-01")
    frame.sort_values("date").to_parquet("prices.parquet")
    monkeypatch.setattr(prices, "CHUNK_ROWS", 1000)
    result = cli("ingest", "--files", "prices.parquet")
    assert result.exit_code == 0 and result.stderr.splitlines()[-1] == "Symbols: 70 added"
    expected = frame[frame["symbol"] == "S69"].drop(columns=["symbol", "date"])
    np.testing.assert_array_equal(stored_bars(STORE, "S69"), expected)
    before = snapshot(STORE)
    assert set(outcomes(cli("ingest", "--files", "prices.parquet", "--json")).values()) == {
        "unchanged"
    }
    assert not rewritten(STORE, before)


def test_a_bad_file_that_is_named_stores_nothing(cli):
    save(walk(["A"]), "good.csv")
    Path("bad.csv").write_text("name,age\nAda,36\n")
    result = cli("ingest", "--files", "good.csv", "--files", "bad.csv")
    assert result.exit_code == 2 and result.stderr.splitlines()[-1].startswith("Error: bad.csv")
    assert "Traceback" not in result.stderr and pd.read_parquet(STORE / "bars").empty


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "Nothing to ingest"),
        (["--files", "absent.csv"], "no such file"),
        (["A/../B"], "no Yahoo symbol"),
        (["A", "--calendar", "XNYZ"], "Did you mean"),
        (["--symbol", "A"], "--files gives 0"),
        (["--replace"], "--replace needs"),
    ],
)
def test_a_typo_is_one_line_and_leaves_no_store(cli, arguments, message):
    result = cli("ingest", *arguments)
    (line,) = result.stderr.splitlines()
    assert result.exit_code == 2 and message in line and not STORE.exists()


def test_a_watched_folder_is_read_where_it_changed_and_a_bad_file_costs_only_itself(cli, watched):
    assert outcomes(cli("ingest", "--json")) == {"A": "added"}
    assert "Reading" not in cli("ingest").stderr
    (watched / "bad.csv").write_text("name,age\nAda,36\n")
    for number, (_, day) in enumerate(walk(["B"], "2024-03-04").groupby("date")):
        save(day, watched / f"day{9 - number}.csv")
    result = cli("ingest", "--json")
    assert (result.exit_code, outcomes(result)) == (3, {"A": "unchanged", "B": "added"})
    assert "Reading 6 files" in result.stderr and "bad.csv" in result.stderr
    assert len(stored_bars(STORE, "B")) == 5


def test_an_unfinished_bar_in_a_file_waits_for_the_close(cli, watched, set_now):
    save(walk(["B"]), watched / "saved-at-noon.csv")
    noon = pd.Timestamp("2024-03-08T17:00Z").timestamp()
    os.utime(watched / "saved-at-noon.csv", (noon, noon))
    for now, expected in (("20:59Z", ["07", "07"]), ("21:00Z", ["08", "07"])):
        set_now(f"2024-03-08T{now}")
        cli("ingest")
        assert [row["last_date"][-2:] for row in status(cli).values()] == expected


def test_a_retired_symbol_keeps_its_bars_and_returns_only_by_name(cli, watched, yahoo):
    cli("ingest")
    assert cli("remove", "a").exit_code == 0
    save(walk(["A"], last="2024-03-15").drop(columns="volume"), watched / "a.csv")
    assert outcomes(cli("ingest", "--json")) == {}
    assert [status(cli)["A"][name] for name in ("state", "last_date")] == ["retired", "2024-03-08"]
    assert outcomes(cli("ingest", "A", "--json")) == {"A": "updated"}
    assert status(cli)["A"]["state"] == "old" and not yahoo.requests
    result = cli("remove", "A", "ZZZ")
    assert result.exit_code == 2 and status(cli)["A"]["state"] == "old"


def test_which_symbols_are_downloaded(cli, yahoo, set_now):
    set_now("2024-03-08T22:00Z")
    yahoo.add(walk(["A", "B", "C", "F"]))
    put(Store.open(STORE, create=True), walk(["F"]))

    def asked_for(*arguments):
        yahoo.requests.clear()
        return cli("ingest", *arguments).exit_code, sorted(r.symbol for r in yahoo.charts())

    assert asked_for("a", "B", "F", "NOPE") == (3, ["A", "B", "NOPE"])
    assert asked_for() == (0, ["A", "B"])
    Path("nextclose.toml").write_text('symbols = ["A", "B", "C", "F"]\ncalendars.F = "24/5"')
    cli("remove", "B")
    assert asked_for() == (0, ["A", "C"])
    assert status(cli)["F"]["calendar"] == "24/5"
    assert asked_for("NOPE") == (1, ["NOPE"])


def test_status_shows_freshness_and_the_live_record_that_ingest_scored(cli, yahoo, set_now):
    frame = walk(["A", "B"])
    yahoo.add(frame.drop(index=[5, len(frame) - 1]))
    set_now("2024-03-07T22:00Z")
    cli("ingest", "A", "B")
    origin, target = frame.query("symbol == 'A'")["close"][-2:]
    write_forecasts(Store.open(STORE), offer(close=origin))
    set_now("2024-03-08T22:00Z")
    cli("ingest")
    a, b = status(cli).values()
    assert (a["state"], b["state"], a["missing_days"], b["live_count"]) == (
        "current",
        "stale",
        1,
        None,
    )
    actual = np.log(target / origin)
    assert a["live_error_ratio"] == pytest.approx(abs(1 - 0.001 / actual))
    assert cli("status", "a").stdout.splitlines()[1].split()[:3] == ["A", "current", "2024-03-08"]


def test_status_loads_no_heavy_library(cli):
    put(Store.open(STORE, create=True), walk(["A"]))
    code = (
        "import sys; from nextclose.cli import main; main(['status'], standalone_mode=False)\n"
        "print({'prefect', 'pandas', 'scipy', 'exchange_calendars'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).endswith("\nset()\n")


def test_an_ingest_says_once_what_it_took_and_merges_no_unlike_files(cli):
    Path("nextclose.toml").write_text('encoding = "cp1251"')
    Path("inbox").mkdir()
    frame = walk(["A", "B", "C"], "2023-12-01").rename(columns={"close": "Закрытие"})
    for name, (_, own) in zip(["A", "B", "B (1)"], frame.groupby("symbol"), strict=True):
        own[["date", "Закрытие"]].to_csv(f"inbox/{name}.csv", index=False, encoding="cp1251")
    result = cli("ingest", "--files", "inbox")
    assert result.stderr.count("took 'date' as date, 'Закрытие' as close.") == 1
    assert "B.csv" in (failure := result.stderr.splitlines()[-2]) and "B (1).csv" in failure
    assert result.exit_code == 3 and set(status(cli)) == {"A"}


def test_a_corrected_file_withdraws_a_repair(cli):
    frame = walk(["A"], "2023-10-02").assign(dividend=0.0)
    frame["adj_close"] = frame["close"]
    frame.loc[frame.index[-5] :, ["open", "high", "low", "close", "adj_close"]] *= 0.8
    for cash, reasons in ((0.2 * frame["close"].iloc[-6], ["wrong adjustment"]), (0, [])):
        frame.loc[frame.index[-5], "dividend"] = cash
        save(frame, "A.csv")
        assert cli("ingest", "--files", "A.csv").exit_code == 0
        assert pd.read_parquet(STORE / "rejected")["reason"].tolist()[:1] == reasons
        assert pd.read_parquet(STORE / "bars")["dividend"].max() == cash
    assert cli("repair").stdout == "Every file is whole.\n"


@pytest.mark.parametrize("room", [0, 300])
def test_rows_that_wait_on_disk_are_stored_as_those_in_memory_are(cli, monkeypatch, room):
    frame = walk(["A", "B", "C"], "2023-06-01")
    save(frame[frame["date"] < "2024-01-10"].sort_values("date"), "inbox/old.csv")
    save(frame[frame["date"] >= "2024-01-02"].iloc[::-1], "inbox/new.csv")
    cli("ingest", "--files", "inbox", "--store", "in-memory")
    monkeypatch.setattr(prices, "CHUNK_ROWS", 100)
    monkeypatch.setattr("nextclose.pipeline.ingest.files.HELD_ROWS", room)
    assert cli("ingest", "--files", "inbox").exit_code == 0
    stored = pd.read_parquet(STORE / "bars")
    assert len(stored) == len(frame)
    pd.testing.assert_frame_equal(stored, pd.read_parquet("in-memory/bars"))
