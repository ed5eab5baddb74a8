"""A seeded market on New York's trading days, with spells of calm and of turbulence."""

from collections.abc import Iterator
from datetime import date
from itertools import chain
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet as pq
from scipy.signal import lfilter

from nextclose.arrays import Array, Days
from nextclose.calendars.trading_days import get_calendar

LAST_DAY, NEXT_DAY = date(2024, 3, 7), date(2024, 3, 8)
_BLOCK = 100
_YIELD = 0.006


def write_market(symbols: int, years: int, history: Path, next_day: Path) -> None:
    """Some years of bars up to LAST_DAY, and apart from them those of NEXT_DAY."""
    newest = []
    blocks = _blocks(symbols, years)
    first = next(blocks)
    writer = pyarrow.csv.CSVWriter if history.suffix == ".csv" else pq.ParquetWriter
    options = {"use_dictionary": ["symbol"]} if writer is pq.ParquetWriter else {}
    with writer(history, first.schema, **options) as out:
        for block in chain([first], blocks):
            out.write_table(block.filter(pc.field("date") <= LAST_DAY))
            newest.append(block.filter(pc.field("date") == NEXT_DAY))
    pq.write_table(pa.concat_tables(newest), next_day)


def write_dividend_day(history: Path, next_day: Path, file: Path) -> None:
    """NEXT_DAY's bars if every hundredth symbol goes ex-dividend.

    As from Yahoo, those symbols come with their whole history, whose adjusted closes are lower.
    """
    newest = pd.read_parquet(next_day)
    payers = newest["symbol"][::100].tolist()
    past = pd.read_parquet(history, filters=[("symbol", "in", payers)])
    newest["dividend"] = newest["symbol"].map(_YIELD * past.groupby("symbol")["close"].last())
    past["adj_close"] *= 1 - _YIELD
    pd.concat([past, newest]).sort_values(["symbol", "date"]).to_parquet(file, index=False)


def write_folder(symbols: int, years: int, folder: Path) -> None:
    """A CSV file for each symbol, with Yahoo's columns."""
    folder.mkdir()
    for block in _blocks(symbols, years):
        names = pc.unique(block["symbol"]).to_pylist()
        rows = block.drop_columns("symbol")
        rows = rows.rename_columns([name.replace("_", " ").title() for name in rows.column_names])
        days, options = len(rows) // len(names), pyarrow.csv.WriteOptions(quoting_header="none")
        for i, name in enumerate(names):
            pyarrow.csv.write_csv(rows.slice(i * days, days - 1), folder / f"{name}.csv", options)


def _blocks(symbols: int, years: int) -> Iterator[pa.Table]:
    first_day = NEXT_DAY.replace(year=NEXT_DAY.year - years)
    days = get_calendar("XNYS").trading_days(first_day, NEXT_DAY)
    random = np.random.default_rng(0)
    market = 0.008 * np.exp(_spells(random, (len(days),))) * random.standard_normal(len(days))
    for first in range(0, symbols, _BLOCK):
        names = [f"S{number:04}" for number in range(first, min(first + _BLOCK, symbols))]
        yield _bars(random, names, days, market)


def _spells(random: np.random.Generator, shape: tuple[int, ...]) -> Array:
    """The logarithm of a volatility that wanders about its usual level."""
    return np.asarray(lfilter([0.06], [1, -0.98], random.standard_normal(shape)))


def _bars(random: np.random.Generator, names: list[str], days: Days, market: Array) -> pa.Table:
    shape, each = (len(names), len(days)), (len(names), 1)
    spells = _spells(random, shape)
    volatility = random.uniform(0.006, 0.016, each) * np.exp(spells)
    own = volatility * random.standard_t(8, shape)
    returns = 0.0003 + random.uniform(0.5, 1.5, each) * market + own
    close = random.uniform(20, 200, each) * np.exp(returns.cumsum(axis=1))
    opened = close * np.exp(-returns * random.uniform(0.4, 1, shape))
    above, below = np.exp(volatility * random.exponential(0.4, (2, *shape)))
    prices = {
        "open": opened,
        "high": np.maximum(opened, close) * above,
        "low": np.minimum(opened, close) / below,
        "close": close,
        "adj_close": close,
    }
    volume = np.exp(random.uniform(12, 17, each) + spells + random.normal(0, 0.25, shape))
    return pa.table(
        {
            "symbol": pa.array(names).take(np.repeat(np.arange(len(names)), len(days))),
            "date": np.tile(days, len(names)),
            **{name: values.ravel().round(6) for name, values in prices.items()},
            "volume": volume.ravel().astype(np.int64),
        }
    )
