"""What it costs a new process to find that a symbol's dates fit no exchange's calendar."""

import sys
import warnings
from collections.abc import Iterator

import numpy as np
import pandas as pd

import nextclose
from benchmarks import table
from benchmarks.harness import Bench, Failed


def job(bench: Bench) -> Iterator[table.Row]:
    command = sys.executable, "-m", "benchmarks.calendars"
    searched, stated = (bench.process(*command, *told, runs=3) for told in ((), ("24/5",)))
    pandas = bench.process(sys.executable, "-c", "import pandas", runs=3)
    title = "What a symbol that fits no calendar adds to `forecast`"
    yield table.within(title, searched.less(stated), "`import pandas`", pandas)


def main(calendar: str | None = None) -> None:
    """Forecast from five years of weekdays, of which one in twelve is missing."""
    random = np.random.default_rng(1)
    days = pd.bdate_range("2019-03-08", "2024-03-07")
    days = days[random.random(len(days)) > 1 / 12]
    close = 50 * np.exp(random.normal(0, 0.01, len(days)).cumsum())
    bars = pd.DataFrame({"symbol": "ODD", "date": days, "close": close})
    warnings.simplefilter("ignore")
    if (found := nextclose.forecast(bars, calendar=calendar)["calendar"][0]) != "24/5":
        raise Failed(f"The dates were taken for those of {found}.")


if __name__ == "__main__":
    main(*sys.argv[1:])
