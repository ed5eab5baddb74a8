"""Keyed tables kept in one file a month.

Reading stays clear of `pa.array` and `pa.scalar`, which import pandas and so would double the
time that `forecasts` and `status` take.
"""

from array import array
from collections.abc import Iterable, Iterator, Sequence
from datetime import date
from itertools import accumulate

import pyarrow as pa
import pyarrow.compute as pc

from nextclose.storage.store import Store


def texts(values: Iterable[str]) -> pa.Array:
    encoded = [value.encode() for value in values]
    offsets = array("i", accumulate(map(len, encoded), initial=0))
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(b"".join(encoded))]
    return pa.Array.from_buffers(pa.string(), len(encoded), buffers)


def read_or_empty(store: Store, path: str, schema: pa.Schema) -> pa.Table:
    table = store.read(path)
    return pa.Table.from_batches([], schema) if table is None else table


def keys(table: pa.Table, names: Sequence[str]) -> pa.Array:
    """One text for each row, equal where the named columns are."""
    columns = (table[name].cast(pa.string()) for name in names)
    return pc.binary_join_element_wise(*columns, texts(["\0"])[0]).combine_chunks()


def without(table: pa.Table, other: pa.Table, key: Sequence[str]) -> pa.Table:
    """The rows whose key `other` lacks."""
    return table.filter(pc.invert(pc.is_in(keys(table, key), keys(other, key))))


def upsert(table: pa.Table, new: pa.Table, key: Sequence[str]) -> pa.Table:
    return pa.concat_tables([without(table, new, key), new])


def aligned(table: pa.Table, other: pa.Table, key: Sequence[str]) -> pa.Table:
    """For each row of `other`, the row of `table` with its key, or nulls."""
    return table.take(pc.index_in(keys(other, key), keys(table, key)))


def ordered(table: pa.Table, names: Sequence[str]) -> pa.Table:
    return table.sort_by([(name, "ascending") for name in names])


def narrowed(table: pa.Table, preset: str | None, symbols: Sequence[str] | None) -> pa.Table:
    for name, wanted in (("preset", None if preset is None else [preset]), ("symbol", symbols)):
        if wanted is not None:
            table = table.filter(pc.is_in(table[name], texts(wanted)))
    return table


def differ(first: pa.Table, second: pa.Table, tolerance: float) -> pa.ChunkedArray:
    """Which rows differ in any column of `first`. Numbers may be apart by a relative tolerance."""
    found = pa.chunked_array([pa.repeat(False, len(first))])
    for name in first.column_names:
        a, b = first[name], second[name]
        if pa.types.is_floating(a.type):
            # Returns lie near zero, where only an absolute tolerance means anything.
            allowed = pc.multiply(pc.max_element_wise(pc.abs(a), 1.0), tolerance)
            apart = pc.greater(pc.abs(pc.subtract(a, b)), allowed)
        else:
            apart = pc.not_equal(a, b)
        found = pc.or_(found, pc.coalesce(apart, pc.xor(pc.is_null(a), pc.is_null(b))))
    return found


def month_path(folder: str, day: date) -> str:
    return f"{folder}/{day.isoformat()[:7]}.parquet"


def by_month(table: pa.Table, column: str) -> Iterator[tuple[date, pa.Table]]:
    months = pc.floor_temporal(table[column], unit="month")
    for month in pc.unique(months).sort():
        yield month.as_py(), table.filter(pc.equal(months, month))


def read_months(
    store: Store,
    folder: str,
    schema: pa.Schema,
    column: str,
    *,
    preset: str | None = None,
    symbols: Sequence[str] | None = None,
    start: date | None = None,
    end: date | None = None,
) -> pa.Table:
    """The matching rows of a monthly folder, where `column` is the date that names the month."""
    span = (start or date.min, end or date.max)
    first, last = texts(day.isoformat() for day in span).cast(pa.date32())
    parts = [pa.Table.from_batches([], schema)]
    for path in store.names(folder):
        if month_path(folder, span[0]) <= path <= month_path(folder, span[1]):
            table = narrowed(store.read(path), preset, symbols)
            days = table[column]
            parts.append(
                table.filter(pc.and_(pc.greater_equal(days, first), pc.less_equal(days, last)))
            )
    return pa.concat_tables(parts)
