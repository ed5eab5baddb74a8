"""What each run left undone, and the row that says it has finished."""

from collections.abc import Iterable
from datetime import date
from typing import Unpack

import pyarrow as pa

from nextclose import clock
from nextclose.reasons import Reason
from nextclose.storage import tables
from nextclose.storage.schemas import RUN_SCHEMA, SKIPPED_KEY, SKIPPED_SCHEMA
from nextclose.storage.store import Store


def write_skipped(
    store: Store,
    preset: str,
    rows: Iterable[tuple[str, date, Reason]],
    cleared: Iterable[tuple[str, date]] = (),
) -> None:
    """Store (symbol, as_of, reason) rows, and drop each (symbol, as_of) that now has a forecast."""
    reasons: dict[tuple[str, date], Reason | None] = dict.fromkeys(cleared)
    reasons |= {(symbol, as_of): reason for symbol, as_of, reason in rows}
    records = [
        {"preset": preset, "symbol": symbol, "as_of": as_of}
        | ({"reason": reason.text, "reason_code": reason.code} if reason else {})
        for (symbol, as_of), reason in reasons.items()
    ]
    for month, new in tables.by_month(pa.Table.from_pylist(records, SKIPPED_SCHEMA), "skipped"):
        path = tables.month_path("skipped", month)
        held = tables.read_or_empty(store, path, SKIPPED_SCHEMA)
        merged = tables.first_of_each(pa.concat_tables([new, held]), SKIPPED_KEY)
        table = tables.ordered(merged.filter(merged["reason"].is_valid()), SKIPPED_KEY)
        if not table.equals(held):
            store.write(path, table)


def read_skipped(store: Store, **which: Unpack[tables.RowFilter]) -> pa.Table:
    """The symbols that runs left without a forecast, with the reasons."""
    return tables.read_months(store, "skipped", **which)


def write_run(store: Store, as_of: date, **columns: object) -> None:
    """Add a run's row. Call it last: jobs downstream take it to mean that the day is complete."""
    path, row = tables.month_path("runs", as_of), {"as_of": as_of, "finished_at": clock.now()}
    held = tables.read_or_empty(store, path, RUN_SCHEMA)
    store.write(path, pa.concat_tables([held, pa.Table.from_pylist([row | columns], RUN_SCHEMA)]))


def read_runs(store: Store, **which: Unpack[tables.RowFilter]) -> pa.Table:
    """Runs by as-of date, and within a date in the order that they finished."""
    return tables.read_months(store, "runs", **which).sort_by("as_of")
