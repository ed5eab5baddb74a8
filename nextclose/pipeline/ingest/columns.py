"""From the price files' further columns into the store, by way of a scratch folder."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from functools import cache
from pathlib import Path

import pyarrow as pa

from nextclose.bars.arrivals import Outcome
from nextclose.bars.table import Bars
from nextclose.storage import tables
from nextclose.storage.columns import COLUMN_SCHEMA, column_rows, write_columns
from nextclose.storage.store import Store
from nextclose.storage.symbols import by_shard, read_symbols


def parking_columns(chunks: Iterable[Bars], file: Path) -> Iterator[Bars]:
    """The same chunks. Their own columns, if they have any, are written to `file` meanwhile."""
    with ExitStack() as stack:
        opened = cache(lambda: stack.enter_context(pa.ipc.new_file(file, COLUMN_SCHEMA)))
        for bars in chunks:
            if bars.columns:
                opened().write(column_rows(bars))
            yield bars


def store_columns(
    store: Store,
    parked: Sequence[tuple[Path, Collection[str]]],
    outcomes: Mapping[str, Outcome],
    replaced: Collection[str],
) -> None:
    """Store the cells of the symbols whose bars were taken. `parked` has each file's symbols."""
    parked = [(file, symbols) for file, symbols in parked if file.exists()]
    if not (parked or replaced):
        return
    infos = read_symbols(store)
    taken = (infos[s] for s, outcome in outcomes.items() if s in infos and not outcome.problem)
    for shard, own in by_shard(taken).items():
        symbols, parts = {info.symbol for info in own}, [COLUMN_SCHEMA.empty_table()]
        for file in (file for file, held in parked if not symbols.isdisjoint(held)):
            with pa.memory_map(str(file)) as mapped:
                parts.append(tables.narrowed(pa.ipc.open_file(mapped).read_all(), None, symbols))
        write_columns(store, shard, pa.concat_tables(parts), symbols.intersection(replaced))
