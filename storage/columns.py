"""The columns of price files that presets name, in one long table for each shard."""

from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from nextclose.bars.rows import keys
from nextclose.bars.table import OWN, Bars
from nextclose.errors import InputError
from nextclose.storage import tables
from nextclose.storage.layout import shard_file
from nextclose.storage.store import Store
from nextclose.storage.symbols import SymbolInfo, by_shard

_KEY = ("name", "symbol", "date")
COLUMN_SCHEMA = pa.schema(
    {"symbol": pa.string(), "date": pa.date32(), "name": pa.string()}
    | {"value": pa.float64(), "text": pa.string()}
)


def column_rows(bars: Bars) -> pa.Table:
    """The cells of the bars' own columns that are not blank."""
    parts, keyed = [COLUMN_SCHEMA.empty_table()], bars.to_arrow().columns[:2]
    for name, values in bars.columns.items():
        cells, none = pa.array(values, from_pandas=True), pa.nulls(len(bars))
        pair = (none, cells) if values.dtype == object else (cells, none)
        rows = pa.table([*keyed, pa.repeat(name, len(bars)), *pair], schema=COLUMN_SCHEMA)
        parts.append(rows.filter(pc.is_valid(cells)))
    return pa.concat_tables(parts)


def write_columns(store: Store, shard: int, new: pa.Table, replaced: Collection[str]) -> None:
    """Lay new cells over a shard's. The last of a key wins, and `replaced` symbols start anew."""
    held = tables.read_or_empty(store, path := shard_file("columns", shard), COLUMN_SCHEMA)
    kept = held.filter(pc.invert(pc.is_in(held["symbol"], tables.texts(replaced))))
    if len(new):
        kept = tables.ordered(tables.first_of_each(pa.concat_tables([kept, new])[::-1], _KEY), _KEY)
    if not kept.equals(held):
        with store.transaction() as transaction:
            transaction.write(path, kept, use_dictionary=[*_KEY, "text"])


def check_stored(store: Store, names: Collection[str]) -> None:
    """Refuse a column that the store has for no symbol."""
    lacking = set(names)
    for path in store.names("columns") if names else ():
        if lacking:
            lacking -= set(pc.unique(store.read(path, ["name"])["name"]).to_pylist())
    if lacking:
        raise InputError(
            f"A feature reads the column {min(lacking)!r}, which the store lacks. Ingest price "
            "files that have it, again if the feature is new."
        )


def with_columns(
    store: Store, infos: Sequence[SymbolInfo], bars: Bars, names: Sequence[str]
) -> Bars:
    """The bars with these stored columns, which are NaN where a bar has no cell."""
    paths = (shard_file("columns", shard) for shard in by_shard(infos))
    held = [tables.read_or_empty(store, path, COLUMN_SCHEMA) for path in paths]
    rows = tables.narrowed(
        pa.concat_tables([COLUMN_SCHEMA.empty_table(), *held]), None, bars.symbols
    )
    columns, wanted = {}, keys(bars)
    for name in names:
        own = rows.filter(pc.equal(rows["name"], name))
        is_text = own["text"].null_count < len(own)
        cells = (
            pc.coalesce(own["text"], own["value"].cast(pa.string())) if is_text else own["value"]
        )
        found = Bars.from_arrow(own.select(["symbol", "date"]).append_column(OWN, cells))
        found = found.select(bars.symbols)
        at = pd.Index(keys(found)).get_indexer(pd.Index(wanted))
        columns[name] = np.append(found.columns[""], np.nan)[at]
    return replace(bars, columns=columns)
