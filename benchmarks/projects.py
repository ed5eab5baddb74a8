"""A user's project, whose commands run as whole processes on a running Prefect server."""

import json
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import date
from pathlib import Path

import pandas as pd

from benchmarks import forecasts
from benchmarks.harness import Bench, Failed
from benchmarks.market import LAST_DAY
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
def new_project(bench: Bench, symbols: int, years: int = 20) -> Iterator[Project]:
    bench.start_server()
    with tempfile.TemporaryDirectory(dir=bench.scratch) as folder:
        project = Project(bench, Path(folder))
        (project.folder / "prices").mkdir()
        (project.folder / "nextclose.toml").write_text(_SETTINGS)
        project.receive(bench.market(symbols, years=years), LAST_DAY)
        yield project


def empty_flow(bench: Bench) -> Timing:
    """Prefect's fixed cost."""
    bench.start_server()
    return bench.process(sys.executable, "-m", "benchmarks.empty_flow", runs=2)
