"""Which scores are out of date: for each symbol, the first target date to score again.

Whoever changes bars or forecasts says so in the same transaction, so that scoring reads only what
changed and misses nothing after a kill.
"""

from collections.abc import Sequence
from datetime import date
from pathlib import Path

import pyarrow as pa

from nextclose.storage import tables
from nextclose.storage.store import Store, Transaction

_FOLDER = "index/unscored"
_SCHEMA = pa.schema({"symbol": pa.string(), "since": pa.date32()})


def stage_unscored(
    store: Store,
    transaction: Transaction,
    writer: str,
    symbols: Sequence[str] | pa.ChunkedArray,
    since: Sequence[date] | pa.ChunkedArray,
) -> None:
    """Each `writer` has a file of its own, so that writers can work side by side."""
    path = f"{_FOLDER}/{writer}.parquet"
    parts = [tables.read_or_empty(store, path, _SCHEMA), pa.table([symbols, since], schema=_SCHEMA)]
    transaction.write(path, _earliest(parts))


def read_unscored(store: Store) -> pa.Table:
    return _earliest([_SCHEMA.empty_table(), *(store.read(path) for path in _files(store))])


def clear_unscored(store: Store) -> None:
    for path in _files(store):
        path.unlink()


def _files(store: Store) -> list[Path]:
    return list((store.root / _FOLDER).glob("*.parquet"))


def _earliest(parts: Sequence[pa.Table]) -> pa.Table:
    grouped = pa.concat_tables(parts).group_by("symbol", use_threads=False)
    return grouped.aggregate([("since", "min")]).rename_columns(_SCHEMA.names)
