"""Kills evening runs at random moments, runs several at once, and fills the disk.

    python -m scripts.kill_test [--kills 50] [--seed 0] [--small-disk FOLDER]

After each mishap the store must be readable, with nothing lost or doubled, and the next run must
work. FOLDER is on a file system of its own, such as a tmpfs of 64 MB, which gets filled.
"""

import argparse
import multiprocessing
import os
import random
import shutil
import sys
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from pandas.testing import assert_frame_equal

from tests.stores import walk
from tests.yahoo_standin import VALUES, YahooStandIn

SYMBOLS = [f"S{number}" for number in range(70)]  # more than one shard
KEYS = {
    "bars": ["symbol", "date"],
    "rejected": ["symbol", "date"],
    "forecasts": ["preset", "symbol", "target_date"],
    "scores": ["preset", "symbol", "target_date"],
    "skipped": ["preset", "symbol", "as_of"],
}
PROCESSES = multiprocessing.get_context("forkserver")


def command(log, now, arguments):
    """In a process of its own: a command, or with no arguments the evening flow."""
    os.environ["NEXTCLOSE_NOW"] = now
    os.dup2(os.open(log, os.O_WRONLY | os.O_CREAT | os.O_TRUNC), 2)
    os.dup2(2, 1)
    from nextclose.cli import main
    from nextclose.flows.evening import evening
    from nextclose.tasks.runtime import call_flow

    main(arguments) if arguments else sys.exit(call_flow(evening).is_partial)


class Trial:
    """A project in the working directory, whose clock moves on one evening at a time."""

    def __init__(self, yahoo, store, chance):
        self.yahoo, self.store, self.chance = yahoo, store, chance
        bars = walk(SYMBOLS, "2021-06-01", "2025-06-30")
        noise = np.random.default_rng(0).normal(0, 0.005, (3, len(bars)))
        bars[["high", "low"]] *= np.exp(np.abs(noise[:2]).T * [1, -1])
        bars["open"] *= np.exp(noise[2] / 4)
        yahoo.add(bars)
        self.coming = iter(bars["date"][bars["date"] >= "2024-01-02"].dt.date.unique())
        self.days, self.held = [], {}
        Path("nextclose.toml").write_text(
            f"symbols = {SYMBOLS}\nstore = '{store}'\n[yahoo]\nrequests_per_second = 1000"
        )

    def next_evening(self):
        """With a split and a dividend, each of which rewrites several files."""
        self.days.append(day := next(self.coming))
        self.yahoo.now = f"{day}T23:00Z"
        first, second = self.chance.sample(SYMBOLS, 2)
        self.yahoo.dividend(first, day, 0.25)
        halved = dict.fromkeys(VALUES, lambda prices: prices / 2)
        self.yahoo.revise(second, slice(None), **halved | {"volume": lambda shares: shares * 2})
        self.yahoo.split(second, day, 2)

    def start(self, *arguments, log="log"):
        process = PROCESSES.Process(target=command, args=(log, self.yahoo.now, arguments))
        process.start()
        return process

    def finish(self, process, log="log"):
        process.join()
        assert process.exitcode == 0, Path(log).read_text()
        self.check()

    def check(self):
        if not (self.store / "runs").exists():
            assert not self.held
            return
        for file in self.store.glob("[!.]*/**/*.parquet"):
            pd.read_parquet(file)
        now = {name: pd.read_parquet(self.store / name).set_index(KEYS[name]) for name in KEYS}
        # Otherwise pandas chooses its type by whether any value is null.
        now["forecasts"] = now["forecasts"].astype({"earnings": "boolean"})
        for name, frame in now.items():
            assert frame.index.is_unique, f"{name} has a row twice"
        for name in ("bars", "forecasts", "scores") if self.held else ():
            assert self.held[name].index.isin(now[name].index).all(), f"{name} lost a row"
        if self.held:
            frozen = self.held["forecasts"].query("origin_date < @self.days[-1]")
            assert_frame_equal(now["forecasts"].loc[frozen.index], frozen, check_index_type=False)
        counts = Counter(now["forecasts"]["origin_date"])
        for day in pd.read_parquet(self.store / "runs").query("state == 'completed'")["as_of"]:
            assert counts[day] == len(SYMBOLS), f"runs/ calls {day} complete"
        self.held = now

    def check_whole(self):
        self.finish(self.start("ingest", "--store", "fresh"))
        fresh = pd.read_parquet("fresh/bars").set_index(KEYS["bars"]).sort_index()
        assert_frame_equal(self.held["bars"].sort_index(), fresh, check_exact=True)
        for name, days in (("forecasts", self.days), ("scores", self.days[:-1])):
            assert Counter(self.held[name]["origin_date"]) == dict.fromkeys(days, len(SYMBOLS))
        runs = pd.read_parquet(self.store / "runs").query("state == 'completed'")
        assert set(runs["as_of"]) == set(self.days) and self.held["skipped"].empty
        print(f"{len(self.days)} days: a fresh download's bars, and each forecast and score once")


def kill(trial, count):
    """The first kills hit the first download. Later, some days get no whole run at all."""
    steps, usual = Counter(), 4.0
    trial.next_evening()
    while steps.total() < count:
        process = trial.start()
        process.join(trial.chance.uniform(0.1, 1.1) * usual)
        if process.is_alive():
            process.kill()
            process.join()
            lines = Path("log").read_text().splitlines() or ["(start)"]
            steps[lines[-1].split()[0]] += 1
            trial.check()
        else:
            trial.finish(process)
        if steps.total() < 4:
            continue
        if len(trial.days) == 1 or trial.chance.random() < 0.7:
            trial.finish(trial.start())
        trial.next_evening()
        if steps.total() % 10 == 4:
            began = time.monotonic()
            (process := trial.start()).join()
            usual = time.monotonic() - began
            trial.finish(process)
            trial.next_evening()
    trial.finish(trial.start())
    print(f"{count} kills, by the first word of the run's last line: {dict(steps)}")


def race(trial, rounds=3):
    for _ in range(rounds):
        trial.next_evening()
        rivals = {"a": (), "b": (), "c": ("run",)}
        for log, process in [(log, trial.start(*a, log=log)) for log, a in rivals.items()]:
            process.join()
            assert process.exitcode == 0, Path(log).read_text()
        assert any("Waiting for another run" in Path(log).read_text() for log in rivals)
        trial.check()
    print(f"{rounds} times three runs at once")


def fill_disk(trial, rounds=10):
    ballast, failed = trial.store.with_name("ballast"), 0
    for number in range(rounds):
        trial.next_evening()
        room = number and int(2 ** trial.chance.uniform(12, 24))
        with ballast.open("wb") as file, suppress(OSError):
            os.posix_fallocate(file.fileno(), 0, shutil.disk_usage(ballast).free - room)
        (process := trial.start("run")).join()
        said = Path("log").read_text()
        assert "Traceback" not in said and (not process.exitcode or "No space" in said), said
        failed += bool(process.exitcode)
        trial.check()
        ballast.unlink()
        trial.finish(trial.start())
    assert failed
    print(f"{rounds} runs on a full or nearly full disk, of which {failed} failed")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=50)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--small-disk", type=lambda name: Path(name).resolve())
    options = parser.parse_args()
    if options.small_disk and shutil.disk_usage(options.small_disk).total > 2**30:
        parser.error("--small-disk gets filled, so it must be on a file system of 1 GB or less.")
    with (
        TemporaryDirectory() as folder,
        TemporaryDirectory(dir=options.small_disk) as disk,
        YahooStandIn() as yahoo,
    ):
        os.environ.update(PREFECT_HOME=f"{folder}/prefect", NEXTCLOSE_YAHOO_URL=yahoo.url)
        os.environ["DO_NOT_TRACK"] = "1"
        os.environ["PYTHONPATH"] = str(Path(__file__).parents[1])
        os.chdir(folder)
        from nextclose.tasks.temporary_server import temporary_server

        # isort: split
        from prefect.settings import get_current_settings

        with temporary_server():
            os.environ.update(get_current_settings().to_environment_variables(exclude_unset=True))
            PROCESSES.set_forkserver_preload(["nextclose.flows.evening"])
            trial = Trial(yahoo, Path(disk, "store"), random.Random(options.seed))
            kill(trial, options.kills)
            race(trial)
            if options.small_disk:
                fill_disk(trial)
            trial.check_whole()


if __name__ == "__main__":
    main()
