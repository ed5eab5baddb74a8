"""Whatever happens to a file, no command gives a wrong result, and `repair` restores the rest."""

import json
import os
import random
import shutil
from pathlib import Path

import pandas as pd
import pytest
from click.testing import CliRunner

from nextclose.cli import main
from tests.inline import inline_steps
from tests.simulate import market
from tests.yahoo_standin import YahooStandIn

STORE = Path("nextclose-store")
EVENINGS = ("2024-02-28", "2024-02-29", "2024-03-01")
KEYS = {
    "bars": ["symbol", "date"],
    "rejected": ["symbol", "date"],
    "forecasts": ["symbol", "target_date"],
    "scores": ["symbol", "target_date"],
    "skipped": ["symbol", "as_of"],
    "runs": ["as_of"],
    "events": ["symbol", "date"],
}
READERS = [
    "status",
    "forecasts",
    "model",
    "forecasts --start 2024-01-01",
    "regress --y AAA --x OWN",
]
FLOWS = ["ingest", "train", "predict", "run", "backtest"]
KINDS = [
    *("nextclose-store.json", "manifest.json", "bars/0000-2022.parquet", "bars/0000-2024.parquet"),
    *("bars/schema.parquet", "rejected/0000.parquet", "symbols/0000.parquet", "spares/symbols/*"),
    *("forecasts/2024-02.parquet", "forecasts/2024-03.parquet", "scores/2024-03.parquet"),
    *("skipped/2024-03.parquet", "runs/2024-03.parquet", "index/latest.parquet"),
    *("index/live.parquet", "index/files.parquet", "models/summaries/*0301*", "models/fits/*0301*"),
    *("models/evidence/*0301*", "features/*/rows/*", "scaled/*/rows/*", "walks/*/rows/*"),
    *("intervals/*/*", "events/events.parquet", "index/event_sources.parquet"),
]


def delete(file, seed):
    file.unlink()


def cut(file, seed):
    os.truncate(file, random.Random(seed).randrange(file.stat().st_size - 2))


def corrupt(file, seed):
    """Sixteen bytes in the first half, where Parquet has its pages."""
    content = bytearray(file.read_bytes())
    at = random.Random(seed).randrange(len(content) // 2)
    content[at : at + 16] = bytes(byte ^ 0xFF for byte in content[at : at + 16])
    file.write_bytes(content)


DAMAGES = (delete, cut, corrupt)
# The kinds take turns with the damages. EVERY_DAMAGE=1 gives each kind all three, in minutes.
CASES = [
    (kind, damage)
    for number, kind in enumerate(KINDS)
    for damage in (DAMAGES if os.environ.get("EVERY_DAMAGE") else [DAMAGES[number % 3]])
]


def command(line):
    return CliRunner().invoke(main, line.split(), catch_exceptions=False)


def tables(*folders):
    return {
        folder: pd.read_parquet(STORE / folder).sort_values(KEYS[folder], ignore_index=True)
        for folder in folders or KEYS
    }


def contents():
    files = (path for path in STORE.rglob("*") if path.is_file() and path.name != ".lock")
    return {path: path.read_bytes() for path in files}


def assert_kept(before, now):
    """Every row of `before` is among those of `now`."""
    assert len(before.drop_duplicates().merge(now.drop_duplicates())) == len(
        before.drop_duplicates()
    )


@pytest.fixture(scope="module")
def healthy(prefect_server, tmp_path_factory):
    """A project after three evenings, and what each command prints for it.

    AAA is downloaded, GONE is retired, OWN comes from a file, and NEW has too short a history.
    """
    folder = tmp_path_factory.mktemp("healthy")
    bars = market(["AAA", "GONE", "OWN", "NEW"], 100, start="2023-10-16")
    bars.loc[bars.date == "2023-11-01", "close"] = 0
    bars = bars[(bars.symbol != "NEW") | (bars.date > "2024-02-01")]
    with pytest.MonkeyPatch.context() as patch, YahooStandIn(bars) as yahoo:
        patch.chdir(folder)
        patch.setenv("NEXTCLOSE_YAHOO_URL", yahoo.url)
        inline_steps(patch)
        for day in EVENINGS:
            patch.setenv("NEXTCLOSE_NOW", f"{day}T22:00Z")
            own = bars[bars.symbol.isin(["OWN", "NEW"]) & (bars.date <= day)]
            own.to_parquet(f"{day}.parquet")
            if day == EVENINGS[0]:
                Path("events.csv").write_text("symbol,date,kind\nOWN,2024-01-10,earnings")
                command("ingest AAA GONE --events events.csv")
                command("remove GONE")
            assert command(f"run --files {day}.parquet --calendar XNYS").exit_code == 3
        shutil.copytree(STORE, "whole")
        lines = [*READERS, *FLOWS]
        yield folder, {line: command(f"{line} --json").stdout for line in lines}


@pytest.fixture
def printed(healthy, monkeypatch):
    """Puts the healthy store in place, with its source files, and gives the commands' results."""
    folder, results = healthy
    monkeypatch.chdir(folder)
    shutil.rmtree(STORE)
    shutil.copytree("whole", STORE)
    return results


@pytest.mark.parametrize(("kind", "damage"), CASES)
def test_a_damaged_file_is_named_and_repaired(printed, kind, damage):
    before, (file,) = tables(), STORE.glob(kind)
    damage(file, seed=kind)
    files = contents()
    is_working = kind.startswith(("features", "scaled", "walks", "intervals"))
    for line in [*READERS, *FLOWS]:
        result = command(f"{line} --json")
        if result.exit_code == 1:
            assert str(file) in result.stderr and "nextclose repair" in result.stderr
            assert not result.stdout and (is_working or contents() == files)
        elif (line, kind, damage) == ("model", "features/*/rows/*", delete):
            assert json.loads(result.stdout)["params"] == json.loads(printed[line])["params"]
        else:
            assert result.stdout == printed[line], line
            assert is_working or line in READERS or kind.startswith("models")

    repaired = command("repair")
    lost = kind.startswith(("forecasts", "skipped", "runs")) and "none lost" not in repaired.stdout
    assert repaired.exit_code == (3 if lost else 0), repaired.output
    if file in files and not kind.startswith("models"):
        assert files[file] in [path.read_bytes() for path in STORE.glob(f"damaged/*/{kind}")]
    assert command("repair").stdout == "Every file is whole.\n"
    assert command("run --json").stdout == printed["run"]
    assert command("status --json").stdout == printed["status"]
    for folder, now in tables().items():
        month = before[folder][KEYS[folder][-1]].astype(str).str[:7]
        assert_kept(before[folder][~(lost & (f"{folder}/" + month + ".parquet" == kind))], now)
    assert_kept(tables("forecasts")["forecasts"], before["forecasts"])


def test_damage_that_keeps_a_files_size_and_time_is_met_when_the_file_is_read(printed):
    file = STORE / "bars/0000-2022.parquet"
    status = file.stat()
    corrupt(file, seed=0)
    os.utime(file, ns=(status.st_atime_ns, status.st_mtime_ns))
    result = command("backtest")
    assert result.exit_code == 1 and f"{file} is damaged" in result.stderr
    assert command("repair").exit_code == 0
    assert command("backtest --json").stdout == printed["backtest"]


def test_lost_live_forecasts_are_counted_and_not_made_again(printed, set_now):
    (STORE / "forecasts/2024-03.parquet").unlink()
    set_now("2024-03-04T18:00Z")
    result = command("repair")
    assert result.exit_code == 3
    assert "2 rows recovered, and 2 lost, at least 2 of them live" in result.stdout
    assert result.stdout.splitlines()[0] in next(STORE.glob("damaged/*/findings.txt")).read_text()
    command("predict --start 2024-03-01 --end 2024-03-01")
    live = tables("forecasts")["forecasts"].groupby("target_date")["live"].any()
    assert live.tolist() == [True, False, True]


def test_a_month_from_a_backup_or_from_the_published_copy_is_taken_in(printed, tmp_path):
    before, file = tables(), STORE / "forecasts/2024-02.parquet"
    (tmp_path / "settings.toml").write_text(f"publish = 'copy'\nstore = '{STORE.absolute()}'")
    command(f"predict --config {tmp_path}/settings.toml")
    file.unlink()
    assert command(f"repair --config {tmp_path}/settings.toml").exit_code == 0
    assert tables()["forecasts"].equals(before["forecasts"])

    file.unlink()
    assert command("repair").exit_code == 3
    shutil.copy(Path("whole/forecasts", file.name), file)
    assert str(file) in command("status").stderr
    assert command("repair").exit_code == 0
    assert all(tables()[name].equals(before[name]) for name in ("forecasts", "scores"))


def test_bars_that_no_source_has_are_asked_for_and_give_no_forecast_meanwhile(printed, tmp_path):
    before, sources = tables(), list(Path().glob("*.parquet"))
    (STORE / "bars/0000-2022.parquet").unlink()
    for source in sources:
        shutil.move(source, tmp_path)
    try:
        result = command("repair")
    finally:
        for source in sources:
            shutil.copy(tmp_path / source, source)
    assert result.exit_code == 3
    assert "Supply the bars from 2023-10-16 to 2023-12-31 of OWN." in result.stdout
    assert [row["symbol"] for row in json.loads(command("run --json").stdout)] == ["AAA"]
    assert "lost_bars" in set(tables("skipped")["skipped"].query("symbol == 'OWN'").reason_code)
    assert json.loads(command("status OWN --json").stdout)[0]["state"] == "incomplete"
    assert_kept(before["scores"], tables()["scores"])

    command(f"ingest --files {EVENINGS[0]}.parquet")
    assert command("run --json").stdout == printed["run"]
    assert tables()["bars"].equals(before["bars"])


def test_a_loss_can_be_accepted(printed, yahoo):
    """This Yahoo no longer knows the symbols."""
    (STORE / "bars/0000-2022.parquet").unlink()
    assert "Supply the bars from 2023-10-16 to 2023-12-31 of AAA, GONE." in command("repair").stdout
    assert command("repair --accept-loss").exit_code == 0
    (status,) = json.loads(command("status AAA --json").stdout)
    assert (status["state"], status["first_date"], status["bars"]) == ("current", "2024-01-02", 42)


def test_whole_folders_can_be_lost_together(printed):
    before = tables()
    for folder in ("bars", "models", "scores", "spares"):
        shutil.rmtree(STORE / folder)
    assert command("repair").exit_code == 0
    assert command("run --json").stdout == printed["run"]
    assert all(tables()[name].equals(before[name]) for name in ("bars", "forecasts", "scores"))


def test_without_either_list_of_symbols_they_are_inferred_and_no_bar_is_lost(printed):
    before = tables()
    for folder in ("symbols", "spares"):
        shutil.rmtree(STORE / folder)
    assert command(f"ingest --files {EVENINGS[0]}.parquet").exit_code == 1
    assert "inferred" in command("repair").stdout
    command("remove GONE")
    assert command("run --json").stdout == printed["run"]
    sources = {row["symbol"]: row["source"] for row in json.loads(command("status --json").stdout)}
    assert sources == {"AAA": "yahoo", "GONE": "yahoo", "NEW": "file", "OWN": "file"}
    assert tables()["bars"].equals(before["bars"])


def test_a_stray_file_that_would_double_rows_is_set_aside(printed):
    before, stray = tables(), STORE / "forecasts/2024-03 (conflicted copy).parquet"
    shutil.copy(STORE / "forecasts/2024-03.parquet", stray)
    assert f"{stray} was not written by nextclose" in command("run").stderr
    assert command("repair").exit_code == 0
    assert tables()["forecasts"].equals(before["forecasts"])


def test_train_mends_a_damaged_model_by_itself(printed):
    (file,) = STORE.glob("models/fits/*0301*")
    file.unlink()
    result = command("train --json")
    assert file.name in result.stderr and result.stdout == printed["train"]
    assert command("model --json").stdout == printed["model"]


def test_a_run_reports_without_a_working_file_that_a_power_cut_emptied(printed):
    (file,) = STORE.glob("walks/*/rows/*")
    file.write_bytes(b"")
    said = command("run").stderr
    assert f"{file.relative_to(STORE)} is damaged" in said and "Report: " in said


def test_the_walk_forward_opens_as_one_table(printed):
    (folder,) = STORE.glob("walks/*")
    assert pd.read_parquet(folder).equals(pd.read_parquet(folder / "rows"))
