"""Whole processes, on a running Prefect server."""

import sys
import tempfile
from collections.abc import Iterator
from itertools import product
from pathlib import Path

import pandas as pd
import pyarrow.dataset

from benchmarks import forecasts, table
from benchmarks.harness import Bench, Failed
from benchmarks.market import LAST_DAY, NEXT_DAY, write_dividend_day, write_folder
from benchmarks.peers import pandas_folder
from benchmarks.projects import NEXTCLOSE, empty_flow, new_project
from benchmarks.report import write_report
from benchmarks.timing import Timing
from nextclose.model.settings import PRESETS
from nextclose.storage.layout import WORKING

_SCRIPT = "an mlforecast script that writes its features"


def run(bench: Bench) -> Iterator[table.Row]:
    symbols, empty = bench.size(2_400), empty_flow(bench)
    theirs = _script(bench, symbols)

    def pooled(command: str, *before: str) -> Timing:
        with new_project(bench, symbols) as project:
            for each in before:
                project.nextclose(each)
            ours = project.nextclose(command, "--preset", "pooled")
            ours = ours._replace(answer=forecasts.as_answer(project.forecasts(LAST_DAY, symbols)))
        table.forecasts_agree(ours, theirs, forecasts.TOLERANCE)
        return ours

    title = f"`nextclose run`, pooled with bounds, {symbols:,} symbols"
    yield table.faster(title, pooled("run"), _SCRIPT, theirs)
    title = "Train and predict from the stored bars, less an empty flow"
    yield table.faster(title, pooled("predict", "ingest").less(empty), "that script", theirs)
    yield table.alone("An empty flow", empty)


def evening(bench: Bench) -> Iterator[table.Row]:
    symbols, empty = bench.size(2_400), empty_flow(bench)
    script, dividends = _script(bench, symbols), bench.scratch / "dividend-day.parquet"
    write_dividend_day(bench.market(symbols), bench.next_day(symbols), dividends)
    usual, paying = (_evening(bench, symbols, 20, file).less(empty) for file in (None, dividends))
    short = _evening(bench, symbols, 5).less(empty)
    title = f"The evening, {symbols:,} symbols of 20 years, less an empty flow"
    yield table.within(title, usual, "the mlforecast script", script)
    yield table.within("The same, when 1% pay a dividend", paying, "that script", script)
    yield table.within("The evening with 20 years", usual, "with 5 years", short)
    yield table.size("Working files of `default`, for each bar", usual.answer)


def folder(bench: Bench) -> Iterator[table.Row]:
    symbols, years = bench.size(5_000), 10
    if not (files := bench.scratch / "folder").exists():
        write_folder(symbols, years, files)
    bench.start_server()
    with tempfile.TemporaryDirectory(dir=bench.scratch) as work:
        ours = bench.process(NEXTCLOSE, "ingest", "--files", files, folder=Path(work))
        theirs = bench.script(pandas_folder.script, files, folder=Path(work))
        stored = _rows(Path(work, "nextclose-store", "bars"))
        table.agree(stored, _rows(Path(work, "prices.parquet")), atol=0)
    title = f"`nextclose ingest`, {symbols:,} CSV files of {years} years"
    yield table.faster(title, ours, "pandas, which writes one Parquet file", theirs)


def startup(bench: Bench) -> Iterator[table.Row]:
    """On a store of three symbols, and a file of a hundred rows."""
    with new_project(bench, 3) as project:
        project.nextclose("run")
        small = pd.read_parquet(bench.market(3), columns=["open", "high", "volume"]).head(100)
        small.set_axis(["y", "a", "b"], axis=1).to_csv(project.folder / "small.csv", index=False)
        pandas = bench.process(sys.executable, "-c", "import pandas", runs=5)
        for command in ("--help", "forecasts", "status", "regress small.csv --y y"):
            ours = project.nextclose(*command.split(), runs=5)
            yield table.within(f"`nextclose {command}`", ours, "`import pandas`", pandas)


def scale(bench: Bench) -> Iterator[table.Row]:
    few, many = bench.size(500), bench.size(5_000)
    timings: dict[str, list[Timing]] = {}
    for symbols, preset in product((many, few), PRESETS):
        with new_project(bench, symbols) as project:
            command = f"run --preset {preset}"
            timings.setdefault(command, []).append(project.nextclose(*command.split()))
            project.forecasts(LAST_DAY, symbols)
            if preset == "default":
                timings.setdefault("backtest", []).append(project.nextclose("backtest"))
    for command, (large, small) in timings.items():
        title = f"`nextclose {command}`, {many:,} symbols of 20 years"
        yield table.within(title, large, f"{few:,} symbols", small)


def risk(bench: Bench) -> Iterator[table.Row]:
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


def report(bench: Bench, symbols: int = 240) -> Iterator[table.Row]:
    symbols = bench.size(symbols)
    with new_project(bench, symbols) as project:
        project.nextclose("ingest")
        training = project.nextclose("train")
        project.nextclose("predict")
        first = bench.work(write_report, project.store, "first")
        later = bench.work(write_report, project.store)
    training = training.less(empty_flow(bench))
    beside = "`nextclose train`, less an empty flow"
    yield table.within(f"A model's first report, {symbols:,} symbols", first, beside, training)
    yield table.within("Its later reports", later, beside, training)
    yield table.size("The report's size", later.answer)


def _script(bench: Bench, symbols: int) -> Timing:
    with tempfile.TemporaryDirectory(dir=bench.scratch) as work:
        arguments = bench.market(symbols), forecasts.PEER_FEATURES
        return bench.script("mlforecast:script", *arguments, folder=Path(work))


def _evening(bench: Bench, symbols: int, years: int, file: Path | None = None) -> Timing:
    """The evening after a first run. The answer is the working files' bytes for each bar."""
    with new_project(bench, symbols, years) as project:
        project.nextclose("run")
        working = (path for name in WORKING for path in (project.store / name).rglob("*.parquet"))
        size = sum(path.stat().st_size for path in working) / _rows(project.store / "bars")
        project.receive(file or bench.next_day(symbols, years), NEXT_DAY)
        command = sys.executable, "-m", "benchmarks.evening", NEXT_DAY
        later = bench.process(*command, folder=project.folder)
        models = [set(project.forecasts(day, symbols)["model_id"]) for day in (LAST_DAY, NEXT_DAY)]
    if models[0] != models[1]:
        raise Failed("The evening run did not use the stored model.")
    return later._replace(answer=size)


def _rows(parquet: Path) -> int:
    return int(pyarrow.dataset.dataset(parquet).count_rows())
