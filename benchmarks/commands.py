"""Whole processes, on a running Prefect server."""

import json
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import date
from pathlib import Path

import pandas as pd

from benchmarks import forecasts, table
from benchmarks.harness import Bench, Failed
from benchmarks.market import LAST_DAY, NEXT_DAY
from benchmarks.report import write_report
from benchmarks.timing import Timing

NEXTCLOSE = Path(sys.executable).with_name("nextclose")
_POOLED = "".join(f"{name} = {json.dumps(value)}\n" for name, value in forecasts.POOLED.items())
_SETTINGS = f'files = ["prices"]\ncalendar = "XNYS"\n\n[presets.pooled]\n{_POOLED}'


@dataclass(frozen=True)
class Project:
    """A folder whose settings watch a folder of price files."""

    bench: Bench
    folder: Path

    @property
    def store(self) -> Path:
        return self.folder / "nextclose-store"

    def receive(self, file: Path, day: date) -> None:
        """The file arrives, and the clock says the evening of its last day."""
        (self.folder / "prices" / file.name).hardlink_to(file)
        self.bench.env["NEXTCLOSE_NOW"] = f"{day}T23:00:00Z"

    def nextclose(self, *arguments: object, runs: int = 1) -> Timing:
        return self.bench.process(NEXTCLOSE, *arguments, folder=self.folder, runs=runs)

    def forecasts(self, origin: date, symbols: int) -> pd.DataFrame:
        made = pd.read_parquet(self.store / "forecasts", filters=[("origin_date", "==", origin)])
        if len(made) != symbols:
            raise Failed(f"{len(made):,} of {symbols:,} symbols have a forecast from {origin}.")
        return made


@contextmanager
def new_project(bench: Bench, symbols: int) -> Iterator[Project]:
    bench.start_server()
    with tempfile.TemporaryDirectory(dir=bench.scratch) as folder:
        project = Project(bench, Path(folder))
        (project.folder / "prices").mkdir()
        (project.folder / "nextclose.toml").write_text(_SETTINGS)
        project.receive(bench.market(symbols), LAST_DAY)
        yield project


def run(bench: Bench) -> Iterator[str]:
    symbols = bench.size(2_400)
    with new_project(bench, symbols) as project:
        empty = _empty_flow(bench)
        ours = project.nextclose("run", "--preset", "pooled")
        ours = ours._replace(answer=forecasts.as_answer(project.forecasts(LAST_DAY, symbols)))
        shutil.rmtree(project.store)
        arguments = bench.market(symbols), forecasts.PEER_FEATURES
        theirs = bench.script("mlforecast:script", *arguments, folder=project.folder)
    table.forecasts_agree(ours, theirs, forecasts.TOLERANCE)
    title = f"`nextclose run`, pooled with bounds, {symbols:,} symbols"
    yield table.faster(title, ours, "an mlforecast script that writes its features", theirs)
    yield table.alone("Of which an empty flow", empty)


def evening(bench: Bench) -> Iterator[str]:
    symbols = bench.size(2_400)
    with new_project(bench, symbols) as project:
        empty = _empty_flow(bench)
        first = project.nextclose("run")
        project.receive(bench.next_day(symbols), NEXT_DAY)
        command = sys.executable, "-m", "benchmarks.evening", NEXT_DAY
        later = bench.process(*command, folder=project.folder)
        models = [set(project.forecasts(day, symbols)["model_id"]) for day in (LAST_DAY, NEXT_DAY)]
    if models[0] != models[1]:
        raise Failed("The evening run did not use the stored model.")
    later, first = (each._replace(seconds=each.seconds - empty.seconds) for each in (later, first))
    title = f"Evening update and predict, {symbols:,} symbols, less an empty flow"
    yield table.within(title, later, "the first run, less an empty flow", first)
    yield table.alone("An empty flow", empty)


def startup(bench: Bench) -> Iterator[str]:
    """On a store of three symbols, and a file of a hundred rows."""
    with new_project(bench, 3) as project:
        project.nextclose("run")
        small = pd.read_parquet(bench.market(3), columns=["open", "high", "volume"]).head(100)
        small.set_axis(["y", "a", "b"], axis=1).to_csv(project.folder / "small.csv", index=False)
        pandas = bench.process(sys.executable, "-c", "import pandas", runs=5)
        for command in ("--help", "forecasts", "status", "regress small.csv --y y"):
            ours = project.nextclose(*command.split(), runs=5)
            yield table.within(f"`nextclose {command}`", ours, "`import pandas`", pandas)


def scale(bench: Bench) -> Iterator[str]:
    few, many = bench.size(500), bench.size(5_000)
    timings = {}
    for symbols in (few, many):
        with new_project(bench, symbols) as project:
            timings["run", symbols] = project.nextclose("run")
            project.forecasts(LAST_DAY, symbols)
            timings["backtest", symbols] = project.nextclose("backtest")
    for command in ("run", "backtest"):
        large, small = timings[command, many], timings[command, few]
        title = f"`nextclose {command}`, {many:,} symbols of 20 years"
        yield table.within(title, large, f"{few:,} symbols", small)


def risk(bench: Bench) -> Iterator[str]:
    """Every second symbol is held short."""
    symbols = bench.size(500)
    with new_project(bench, symbols) as project:
        project.nextclose("run")
        held = project.forecasts(LAST_DAY, symbols)[["symbol"]]
        held.assign(shares=100 - 150 * (held.index % 2)).to_csv(project.folder / "held.csv")
        ours = project.nextclose("risk", "held.csv", runs=3)
        predict = project.nextclose("predict", runs=3)
    yield table.within(
        f"`nextclose risk`, {symbols:,} holdings", ours, "`nextclose predict`", predict
    )


def report(bench: Bench, symbols: int = 240) -> Iterator[str]:
    symbols = bench.size(symbols)
    with new_project(bench, symbols) as project:
        project.nextclose("ingest")
        training = project.nextclose("train")
        project.nextclose("predict")
        first = bench.work(write_report, project.store, "first")
        later = bench.work(write_report, project.store)
    training = training._replace(seconds=training.seconds - _empty_flow(bench).seconds)
    beside = "`nextclose train`, less an empty flow"
    yield table.within(f"A model's first report, {symbols:,} symbols", first, beside, training)
    yield table.within("Its later reports", later, beside, training)
    yield table.size("The report's size", later.answer)


def _empty_flow(bench: Bench) -> Timing:
    return bench.process(sys.executable, "-m", "benchmarks.empty_flow", runs=2)
