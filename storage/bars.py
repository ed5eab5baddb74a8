"""The bars, in one file for each shard and period, so that an evening touches only the newest."""

from collections.abc import Container, Sequence
from datetime import date
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nextclose.arrays import Days
from nextclose.bars.grouping import Run, cut_run, join_runs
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
    runs: list[Run] = []
    for shard, held in by_shard(infos).items():
        first = max(min(info.first_date for info in held), span[0])
        last = min(max(info.last_date for info in held), span[1])
        symbols = {info.symbol for info in held}
        for year in range(period_start(first).year, last.year + 1, PERIOD_YEARS):
            table = store.read(bars_file(shard, year), read_dictionary=["symbol"])
            for batch in table.to_batches() if table else ():
                runs += _runs(batch, symbols, *span)
    return join_runs(runs, [info.symbol for info in infos])


def period_start(day: date) -> date:
    """The first day of the file that holds `day`."""
    return date(max(day.year - day.year % PERIOD_YEARS, 1), 1, 1)


def stage_bars(
    transaction: Transaction, shard: int, runs: Sequence[Run], symbols: Sequence[str], changed: Days
) -> None:
    """Replace the shard's files that cover the `changed` days. The runs are all that they hold."""
    days = pc.unique(pa.array(changed.view(np.int64))).to_numpy().view("datetime64[D]")
    years = days.astype("datetime64[Y]").view(np.int64) + 1970
    years = np.unique(years - years % PERIOD_YEARS)
    edges = (years[:, None] + [0, PERIOD_YEARS] - 1970).astype("datetime64[Y]").astype(days.dtype)
    parts = [cut_run(run, edges.ravel())[1::2] for run in runs]
    for year, own in zip(years.tolist(), zip(*parts, strict=True), strict=True):
        table = join_runs(own, symbols).to_arrow()
        transaction.write(bars_file(shard, year), table, **BARS_OPTIONS)


def _runs(batch: pa.RecordBatch, symbols: Container[str], start: date, end: date) -> list[Run]:
    """These symbols' rows from `start` to `end`. A few are copied, to let go of the rest."""
    names = batch["symbol"].dictionary.to_pylist()
    wanted = np.array([i if name in symbols else -1 for i, name in enumerate(names)], np.int32)
    days = batch["date"].view(pa.int32()).to_numpy().astype(np.int64).view("datetime64[D]")
    owners = wanted.take(batch["symbol"].indices.to_numpy())
    owners[~within_days(days, start, end)] = -1
    columns = [days, *(column_of(batch, name) for name in ROW_FIELDS[1:])]
    if np.count_nonzero(is_kept := owners >= 0) < len(owners) // 4:
        rows = np.flatnonzero(is_kept)
        owners, columns = owners[rows], [take_rows(column, rows) for column in columns]
    edges = [*np.flatnonzero(np.diff(owners, prepend=np.int32(-2))).tolist(), len(owners)]
    own = zip(owners[edges[:-1]].tolist(), pairwise(edges), strict=True)
    return [Run(names[owner], columns, *span) for owner, span in own if owner >= 0]
