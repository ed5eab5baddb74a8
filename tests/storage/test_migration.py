"""A store that the released version wrote opens whole. scripts/write_format_1.py made it."""

import json
import os
import shutil
from pathlib import Path

import pandas as pd
import pyarrow.parquet as pq
import pytest

from nextclose.storage.record import read_forecasts
from nextclose.storage.schemas import FORECAST_KEY, FORMAT
from nextclose.storage.store import Store

STORE = Path("nextclose-store")
FOLDERS = ["bars", "rejected", "forecasts", "scores", "skipped", "runs", "symbols"]
FOLDERS += ["models/summaries", "models/fits", "models/evidence"]


@pytest.fixture
def old(tmp_path, monkeypatch, set_now):
    """The store's tables as they were."""
    monkeypatch.chdir(tmp_path)
    set_now("2024-03-01T23:00Z")
    shutil.unpack_archive(Path(__file__).with_name("format-1.zip"), STORE)
    return {folder: pq.read_table(STORE / folder) for folder in FOLDERS}


def contents(root=STORE):
    return {path: path.read_bytes() for path in root.rglob("*") if path.is_file()}


def assert_whole(old, root=STORE):
    """Every old value is as it was, and each folder has the one schema of a new store."""
    assert json.loads((root / "nextclose-store.json").read_text()) == {"format": FORMAT}
    for folder, table in old.items():
        now = pq.read_table(root / folder).select(table.column_names)
        assert repr(now.to_pylist()) == repr(table.to_pylist())
        assert (
            len({pq.read_schema(file).remove_metadata() for file in (root / folder).iterdir()}) == 1
        )


def test_reading_commands_leave_it_as_it_is(cli, old, tmp_path):
    before = contents()
    status = {row["symbol"]: row for row in json.loads(cli("status", "--json").stdout)}
    assert [status[s]["state"] for s in ("AAA", "GONE", "LATE")] == ["current", "retired", "stale"]
    assert status["AAA"]["live_count"] == 2
    forecasts = json.loads(cli("forecasts", "--start", "2024-01-01", "--json").stdout)
    assert len(forecasts) == len(old["forecasts"]) == 13 and all(row["live"] for row in forecasts)
    for line in ("model", "backtest", "regress --y AAA --x OWN", f"report --out {tmp_path}/r.html"):
        result = cli(*line.split())
        assert result.exit_code == 0, result.stderr
    assert contents() == before


def test_the_first_write_migrates_it_and_the_record_goes_on(cli, old):
    result = cli("remove", "LATE")
    assert "from format 1 to" in result.stderr
    assert_whole({folder: table for folder, table in old.items() if folder != "symbols"})
    assert pd.read_parquet(STORE / "bars")["dividend"].isna().all()
    assert pd.read_parquet(STORE / "skipped")["reason_code"].tolist() == ["stale"]
    assert "forecast_return" in pd.read_parquet(*STORE.glob("walks/*"))

    stored = old["models/summaries"]["model_id"][-1].as_py()
    assert cli("predict", "AAA", "--model", stored).exit_code == 0
    assert cli("predict").exit_code == 0
    for folder in FOLDERS:
        assert (
            len({pq.read_schema(file).remove_metadata() for file in (STORE / folder).iterdir()})
            == 1
        )
    assert cli("repair").stdout == "Every file is whole.\n"


def test_a_kill_at_any_step_of_the_migration_loses_nothing(old, tmp_path, monkeypatch):
    """A copy of the folder, taken at a step, is what a kill at that step would leave."""
    before, copies = contents(), []

    def copying(step):
        def run(*args, **kwargs):
            copies.append(shutil.copytree(STORE, tmp_path / f"copy{len(copies)}"))
            return step(*args, **kwargs)

        return run

    with monkeypatch.context() as patch:
        for name in ("rename", "replace"):
            patch.setattr(os, name, copying(getattr(os, name)))
        with Store.open(STORE).locked():
            pass
    assert len(copies) > 20
    for copy in copies:
        if json.loads((copy / "nextclose-store.json").read_text())["format"] == 1:
            assert all((copy / p.relative_to(STORE)).read_bytes() == b for p, b in before.items())
        with Store.open(copy).locked():
            assert_whole(old, copy)


@pytest.mark.parametrize(
    "name",
    [
        "bars/0000-2022.parquet",
        "symbols/0000.parquet",
        "forecasts/2024-02.parquet",
        "index/live.parquet",
    ],
)
def test_a_file_lost_before_the_migration_is_noticed_all_the_same(cli, old, name):
    (STORE / name).unlink()
    before = contents()
    for line in ("status", "remove AAA"):
        result = cli(*line.split())
        assert result.exit_code == 1 and f"{name} is missing" in result.stderr
    assert contents() == before
    Path("nextclose.toml").write_text("[yahoo]\npatience = 0.01")
    assert name in cli("repair").stdout
    assert cli("status").exit_code == 0
    assert_whole({f: table for f, table in old.items() if f not in (name.split("/")[0], "symbols")})


def test_a_reader_beside_the_migration_finds_no_damage(old, monkeypatch):
    reader, seen, rename = Store.open(STORE), [], os.replace

    def look(source, target):
        if len(seen) < 3:
            seen.append((reader.faults(), len(read_forecasts(reader))))
        rename(source, target)

    monkeypatch.setattr(os, "replace", look)
    with Store.open(STORE).locked():
        assert seen == [({}, 13)] * 3


def test_a_backup_from_before_the_migration_is_taken_in(cli, old):
    file = STORE / "forecasts/2024-02.parquet"
    backup = file.read_bytes()
    cli("remove", "LATE")
    file.write_bytes(backup)
    assert "none lost" in cli("repair").stdout
    now = pq.read_table(STORE / "forecasts").select(old["forecasts"].column_names)
    key = [(name, "ascending") for name in FORECAST_KEY]
    assert now.sort_by(key).equals(old["forecasts"].sort_by(key))


def test_files_that_nextclose_did_not_write_are_set_aside_and_not_migrated(cli, old):
    shutil.copy(STORE / "forecasts/2024-02.parquet", STORE / "forecasts/2024-02 (copy).parquet")
    pd.DataFrame({"note": ["mine"]}).to_parquet(STORE / "runs/2020-01.parquet")
    assert cli("remove", "LATE").exit_code == 1
    cli("repair")
    assert len(list(STORE.glob("damaged/*/*/*.parquet"))) == 2
    assert_whole(old)
