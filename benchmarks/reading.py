"""Reading a clean CSV: `read_prices` beside `pandas.read_csv`, at two sizes.

Run as `python -m benchmarks.reading`.
"""

import tempfile
import timeit
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

from nextclose import read_prices

DAYS = 5_000
SIZES = (1_000_000, 10_000_000)


def write_bars(file: Path, rows: int) -> None:
    """A long CSV of random walks, with six decimals as in Yahoo's downloads."""
    random = np.random.default_rng(0)
    days = np.busday_offset("2004-01-02", np.arange(DAYS))
    with file.open("wb") as out:
        out.write(b"Symbol,Date,Open,High,Low,Close,Adj Close,Volume\n")
        for number in range(rows // DAYS):
            close = 50 * np.exp(random.normal(0, 0.02, DAYS).cumsum())
            spread = np.exp(random.uniform(0, 0.02, DAYS))
            prices = (close * spread**0.5, close * spread, close / spread, close, close * 0.9)
            columns = [
                pa.repeat(f"S{number:04}", DAYS),
                days,
                *(price.round(6) for price in prices),
                random.integers(10_000, 50_000_000, DAYS),
            ]
            options = pyarrow.csv.WriteOptions(include_header=False, quoting_style="none")
            pyarrow.csv.write_csv(pa.table(columns, names=list("abcdefgh")), out, options)


def best_time(work: Callable[[], object]) -> float:
    return min(timeit.repeat(work, number=1, repeat=3))


def main() -> None:
    ours = []
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder) / "bars.csv"
        for rows in SIZES:
            write_bars(file, rows)
            ours.append(best_time(partial(read_prices, file)))
            theirs = best_time(partial(pd.read_csv, file, parse_dates=["Date"]))
            print(
                f"{rows:>12,} rows: read_prices {ours[-1]:.2f} s, pandas.read_csv {theirs:.2f} s, "
                f"ratio {ours[-1] / theirs:.2f} (target: at most 1.5)"
            )
    print(f"Ten times the rows take {ours[1] / ours[0]:.1f} times as long.")


if __name__ == "__main__":
    main()
