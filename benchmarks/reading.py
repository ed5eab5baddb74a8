"""Reading a clean CSV: `read_prices` beside `pandas.read_csv`."""

from collections.abc import Iterator

import pandas as pd

from benchmarks import table
from benchmarks.harness import Bench
from benchmarks.timing import Timing, timed
from nextclose import read_prices


def job(bench: Bench, symbols: int = 200) -> Iterator[table.Row]:
    symbols = bench.size(symbols)
    file = bench.market(symbols, ".csv")
    ours, theirs = bench.work(our_reading, file), bench.work(their_reading, file)
    file.unlink()
    table.agree(ours.answer, theirs.answer, atol=0, rtol=1e-9)
    title = f"`read_prices`, a CSV of {ours.answer[0]:,} rows"
    yield table.within(title, ours, "`pandas.read_csv`", theirs)
    tenth = bench.market(max(symbols // 10, 1), ".csv")
    few = bench.work(our_reading, tenth)
    tenth.unlink()
    yield table.within("The same", ours, f"{few.answer[0]:,} rows", few)


def our_reading(file: str) -> Timing:
    return timed(lambda: read_prices(file), _totals)


def their_reading(file: str) -> Timing:
    return timed(lambda: pd.read_csv(file, parse_dates=["date"]), _totals)


def _totals(bars: pd.DataFrame) -> list[float]:
    return [len(bars), *(bars[name].sum() for name in ("open", "high", "low", "close", "volume"))]
