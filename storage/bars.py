"""The bars, in one file for each shard and period, so that an evening touches only the newest."""

from collections.abc import Sequence
from datetime import date
from itertools import pairwise
from operator import itemgetter

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nextclose.arrays import Days
from nextclose.bars.grouping import combine
from nextclose.bars.table import ROW_FIELDS, Bars, column_of, within_days
from nextclose.storage.layout import BARS_OPTIONS, PERIOD_YEARS, bars_file
from nextclose.storage.store import Store, Transaction
from nextclose.storage.symbols import SymbolInfo, by_shard


def read_bars(
    store: Store,
    infos: Sequence[SymbolInfo],
    *,
    start: date | None = None,
    end: date | None = None,
) -> Bars:
    """The bars of these symbols in this order, from `start` to `end` inclusive."""
    span = start or date.min, end or date.max
    tables = []
    for shard, held in by_shard(infos).items():
        first = max(min(info.first_date for info in held), span[0])
        last = min(max(info.last_date for info in held), span[1])
        for year in range(period_start(first).year, last.year + 1, PERIOD_YEARS):
            table = store.read(bars_file(shard, year), read_dictionary=["symbol"])
            if table is not None and len(table):
                tables.append(table)
    symbols = tuple(info.symbol for info in infos)
    return _gather(tables, symbols, *span)


def period_start(day: date) -> date:
    """The first day of the file that holds `day`."""
    return date(max(day.year - day.year % PERIOD_YEARS, 1), 1, 1)


def stage_bars(transaction: Transaction, shard: int, bars: Bars, changed: Days) -> None:
    """Replace the shard's files that cover the `changed` days. `bars` is all that they hold."""
    days = pc.unique(pa.array(changed.view(np.int64))).to_numpy().view("datetime64[D]")
    years = days.astype("datetime64[Y]").view(np.int64) + 1970
    for year in np.unique(years - years % PERIOD_YEARS).tolist():
        held = bars.between(date(max(year, 1), 1, 1), date(year + PERIOD_YEARS - 1, 12, 31))
        transaction.write(bars_file(shard, year), held.to_arrow(), **BARS_OPTIONS)


def _gather(tables: Sequence[pa.Table], symbols: tuple[str, ...], start: date, end: date) -> Bars:
    """These symbols' bars from `start` to `end`, from rows that come oldest first for each."""
    position = {symbol: i for i, symbol in enumerate(symbols)}
    runs: list[tuple[int, int, slice]] = []  # each has an owner, and rows of one of the `parts`
    parts: list[list[np.ndarray]] = []
    for batch in (batch for table in tables for batch in table.to_batches()):
        known = [position.get(symbol, -1) for symbol in batch["symbol"].dictionary.to_pylist()]
        days = batch["date"].view(pa.int32()).to_numpy().astype(np.int64).view("datetime64[D]")
        owners = np.array(known, np.int32).take(batch["symbol"].indices.to_numpy())
        owners[~within_days(days, start, end)] = -1
        edges = [0, *(np.flatnonzero(owners[1:] != owners[:-1]) + 1).tolist(), len(owners)]
        own = zip(owners[edges[:-1]].tolist(), pairwise(edges), strict=True)
        runs += ((owner, len(parts), slice(*span)) for owner, span in own if owner >= 0)
        parts.append([days, *(column_of(batch, name) for name in ROW_FIELDS[1:])])
    if not runs:
        return combine([], symbols)
    runs.sort(key=itemgetter(0))
    counts = np.zeros(len(symbols) + 1, np.intp)
    for owner, _, rows in runs:
        counts[owner + 1] += rows.stop - rows.start

    def joined(column: Sequence[np.ndarray]) -> np.ndarray:
        if all(values.strides == (0,) for values in column):
            return np.broadcast_to(column[0][:1], counts.sum())
        return np.concatenate([column[part][rows] for _, part, rows in runs])

    return Bars(symbols, counts.cumsum(), *map(joined, zip(*parts, strict=True)))
