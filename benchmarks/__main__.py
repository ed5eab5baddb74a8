"""Run the named jobs, or the usual ones, and print a Markdown table."""

import argparse
import os
import platform
import re
import sys
import tempfile
import time
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from benchmarks import (
    analysis,
    backtests,
    calendars,
    commands,
    fits,
    forecasts,
    garch,
    reading,
    table,
)
from benchmarks.harness import Bench, Failed
from nextclose.parallel import cores

USUAL = {
    "autoregression": backtests.autoregression,
    "backtest": backtests.default_model,
    "garch": garch.job,
    "fit": fits.job,
    "forecast": forecasts.job,
    "run": commands.run,
    "evening": commands.evening,
    "folder": commands.folder,
    "startup": commands.startup,
    "calendar": calendars.job,
    "scale": commands.scale,
    "risk": commands.risk,
    "report": commands.report,
    "reading": reading.job,
    "analysis": analysis.job,
}
ON_REQUEST = {
    "large-report": partial(commands.report, symbols=2_400),
    "large-reading": partial(reading.job, symbols=2_000),
}
JOBS = USUAL | ON_REQUEST


def hardware() -> str:
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    described = Path("/proc/cpuinfo")
    model = described.exists() and re.search(r"model name\s*: (.*)", described.read_text())
    return (
        f"{model[1] if model else platform.machine()}, {cores()} cores, "
        f"{memory / 1e9:.0f} GB of memory, {platform.system()}, "
        f"Python {platform.python_version()}."
    )


def main() -> int:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("jobs", nargs="*", metavar="JOB", help=", ".join(JOBS))
    parser.add_argument("--quick", action="store_true", help="a twentieth of the symbols")
    parser.add_argument("--runs", type=int, default=3, help="of each job; the median is shown")
    options = parser.parse_args()
    if unknown := [name for name in options.jobs if name not in JOBS]:
        parser.error(f"unknown job {unknown[0]!r}. Choose from {', '.join(JOBS)}.")
    status = 0
    with tempfile.TemporaryDirectory(prefix="nextclose-bench-") as scratch, ExitStack() as cleanup:
        bench = Bench(Path(scratch), cleanup, options.quick)
        real = "The 240 symbols are real, and other markets" if bench.has_real_bars else "Markets"
        quick = " This is a quick run, at a twentieth of the size." if options.quick else ""
        print(f"{hardware()}\n{real} are simulated.{quick}\n\n{table.header()}", flush=True)
        notes = []
        for name in options.jobs or USUAL:
            began = time.perf_counter()
            try:
                runs = [list(JOBS[name](bench)) for _ in range(options.runs)]
                for rows in zip(*runs, strict=True):
                    print(table.median_line(rows), flush=True)
            except Failed as error:
                print(f"The job {name} failed. {error}", file=sys.stderr)
                status = 1
            notes.append(f"{name} {time.perf_counter() - began:.0f} s")
    print(f"\nThe jobs took: {', '.join(notes)}.", file=sys.stderr)
    return status


if __name__ == "__main__":
    sys.exit(main())
