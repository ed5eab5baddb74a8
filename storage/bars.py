"""The bars, in one file for each shard and period, so that an evening touches only the newest."""

from collections.abc import Sequence
from datetime import date

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nextclose.arrays import Days
from nextclose.bars.grouping import combine, group_rows
from nextclose.bars.table import ROW_FIELDS, Bars, column_of, take_rows, within_days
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
    return _gather(pa.concat_tables(tables), symbols, *span) if tables else combine([], symbols)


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


def _gather(table: pa.Table, symbols: tuple[str, ...], start: date, end: date) -> Bars:
    """These symbols' bars from `start` to `end`, from rows that come oldest first for each."""
    position = {symbol: i for i, symbol in enumerate(symbols)}
    owners = []
    for chunk in table["symbol"].chunks:
        known = [position.get(symbol, -1) for symbol in chunk.dictionary.to_pylist()]
        owners.append(np.take(known, chunk.indices.to_numpy()))
    days = table["date"].cast(pa.int32()).to_numpy().astype("datetime64[D]")
    wanted = within_days(days, start, end)
    rows, starts = group_rows(np.where(wanted, np.concatenate(owners), -1), len(symbols))
    values = (take_rows(column_of(table, name), rows) for name in ROW_FIELDS[1:])
    return Bars(symbols, starts, days[rows], *values)
