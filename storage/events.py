"""The stored events, and when each of their sources was last read or asked."""

from collections.abc import Mapping

import pandas as pd
import pyarrow as pa

from nextclose.storage import tables
from nextclose.storage.layout import EVENT_SOURCES, EVENTS
from nextclose.storage.schemas import EVENT_SCHEMA
from nextclose.storage.store import Store

_SOURCES_SCHEMA = pa.schema({"source": pa.string(), "stamp": pa.string()})


def stored_events(store: Store) -> pd.DataFrame:
    """The rows of events/."""
    table = tables.read_or_empty(store, EVENTS, EVENT_SCHEMA)
    events: pd.DataFrame = table.to_pandas(date_as_object=False)
    return events


def event_stamps(store: Store) -> dict[str, str]:
    """By a file's path or a downloaded symbol, a text that tells when to look at it again."""
    rows = tables.read_or_empty(store, EVENT_SOURCES, _SOURCES_SCHEMA).to_pylist()
    return {row["source"]: row["stamp"] for row in rows}


def write_events(store: Store, events: pd.DataFrame, stamps: Mapping[str, str]) -> None:
    """Replace the events, and add to the stamps. A file that would not change is not touched."""
    rows = events.sort_values(["symbol", "date", "kind", "amount"])[EVENT_SCHEMA.names]
    table = pa.Table.from_pandas(rows, EVENT_SCHEMA, False).replace_schema_metadata()
    held = event_stamps(store)
    with store.transaction() as transaction:
        if not table.equals(tables.read_or_empty(store, EVENTS, EVENT_SCHEMA)):
            transaction.write(EVENTS, table)
        if (every := {**held, **stamps}) != held:
            sources = pa.table([list(every), list(every.values())], schema=_SOURCES_SCHEMA)
            transaction.write(EVENT_SOURCES, sources)
