"""The bars, in one file for each shard and period, so that an evening touches only the newest."""

from collections.abc import Sequence
from datetime import date

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from nextclose.arrays import Index
from nextclose.market.bars import SCHEMA, VALUES, Bars
from nextclose.storage.store import Store, Transaction
from nextclose.storage.symbols import SymbolInfo, by_shard

PERIOD_YEARS = 2

Hashes = NDArray[np.uint64]

_FIELDS = SCHEMA.names[1:]
# Prices seldom repeat, so a dictionary of them costs time and saves no space.
_OPTIONS = {"compression": "lz4", "use_dictionary": ["symbol", "date"]}


def read_bars(
    store: Store,
    infos: Sequence[SymbolInfo],
    *,
    start: date | None = None,
    end: date | None = None,
) -> Bars:
    """The bars of these symbols in this order, from `start` to `end` inclusive."""
    tables = []
    for shard, held in by_shard(infos).items():
        first = max(min(info.first_date for info in held), start or date.min)
        last = min(max(info.last_date for info in held), end or date.max)
        for year in range(period_start(first).year, last.year + 1, PERIOD_YEARS):
            table = store.read(_path(shard, year), read_dictionary=["symbol"])
            if table is not None and len(table):
                tables.append(table)
    return _gather(tables, tuple(info.symbol for info in infos), start, end)


def period_start(day: date) -> date:
    """The first day of the file that holds `day`."""
    return date(max(day.year - day.year % PERIOD_YEARS, 1), 1, 1)


def stage_bars(
    transaction: Transaction, shard: int, bars: Bars, changed: NDArray[np.int64]
) -> None:
    """Replace the shard's files for the `changed` periods. `bars` holds all that belongs there."""
    periods = periods_of(bars)
    for period in changed:
        table = bars.where(periods == period).to_arrow()
        transaction.write(_path(shard, int(period)), table, **_OPTIONS)


def periods_of(bars: Bars) -> NDArray[np.int64]:
    """The first year of each row's period."""
    if not len(bars):
        return np.zeros(0, np.int64)
    first = bars.date.min()
    # Finding the year is slow, so it is done once for each day and not for each row.
    years = np.arange(first, bars.date.max() + 1).astype("datetime64[Y]").astype(np.int64) + 1970
    return np.take(years - years % PERIOD_YEARS, (bars.date - first).view(np.int64))


def row_hashes(bars: Bars) -> Hashes:
    """64 bits for each bar. A digest is their sum, so it is updated from the changed bars alone."""
    mixed = bars.date.view(np.uint64) * np.uint64(2) + bars.rebased
    for name in (*VALUES, "split"):
        values = getattr(bars, name)
        mixed = _scramble(mixed) ^ np.where(np.isnan(values), np.nan, values).view(np.uint64)
    return _scramble(_scramble(mixed))


def _scramble(bits: Hashes) -> Hashes:
    bits ^= bits >> np.uint64(32)
    bits *= np.uint64(0x9E3779B97F4A7C15)
    bits ^= bits >> np.uint64(29)
    return bits


def _path(shard: int, year: int) -> str:
    return f"bars/{shard:04d}-{year:04d}.parquet"


def _gather(
    tables: Sequence[pa.Table], symbols: tuple[str, ...], start: date | None, end: date | None
) -> Bars:
    """Join the files' runs of rows by symbol. A shard's files come oldest first."""
    if not tables:
        return Bars.from_arrow(SCHEMA.empty_table()).select(symbols)
    position = {symbol: i for i, symbol in enumerate(symbols)}
    owners = []
    for chunk in (chunk for table in tables for chunk in table["symbol"].chunks):
        known = [position.get(symbol, -1) for symbol in chunk.dictionary.to_pylist()]
        owners.append(np.array(known, np.int32)[chunk.indices.to_numpy()])
    owner, joined = np.concatenate(owners), pa.concat_tables(tables)
    days = joined["date"].cast(pa.int32()).to_numpy().astype("datetime64[D]")
    if start or end:
        owner[
            (days < np.datetime64(start or date.min)) | (days > np.datetime64(end or date.max))
        ] = -1
    rows = _rows_by_owner(owner)
    starts = np.searchsorted(owner[rows], np.arange(len(symbols) + 1, dtype=np.int32))
    columns = {name: joined[name].to_numpy()[rows] for name in _FIELDS if name != "date"}
    return Bars(symbols, starts, date=days[rows], **columns)


def _rows_by_owner(owner: NDArray[np.int32]) -> Index:
    """A stable argsort that drops -1, and sorts whole runs instead of rows."""
    edges = np.flatnonzero(np.diff(owner, prepend=-2, append=-2))
    begins, lengths = edges[:-1], np.diff(edges)
    order = np.argsort(owner[begins], kind="stable")
    order = order[owner[begins[order]] >= 0]
    begins, lengths = begins[order], lengths[order]
    shifts = np.repeat(begins - (np.cumsum(lengths) - lengths), lengths)
    return np.asarray(shifts + np.arange(len(shifts)))
