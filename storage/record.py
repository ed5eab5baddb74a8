"""The forecasts, kept so that the live record cannot be rewritten."""

from dataclasses import dataclass
from typing import Unpack

import pyarrow as pa
import pyarrow.compute as pc

from nextclose import clock
from nextclose.storage import tables
from nextclose.storage.layout import LATEST
from nextclose.storage.pending_scores import PENDING_SCHEMA, stage_pending_scores
from nextclose.storage.schemas import FORECAST_KEY, FORECAST_SCHEMA
from nextclose.storage.store import Store

_SERIES = ("preset", "symbol")
_PROVENANCE = ["model_id", "issued_at", "live", "freezes_at", "origin_volume"]
_ROUNDING = 1e-10


@dataclass(frozen=True)
class WrittenForecasts:
    """What became of the offered forecasts. Both tables have FORECAST_SCHEMA."""

    written: pa.Table  # the offered rows that were stored
    differing: pa.Table  # the stored rows that stay although the offer says otherwise


def write_forecasts(store: Store, table: pa.Table) -> WrittenForecasts:
    """Store forecasts by the rule of the record. The caller holds the lock.

    A forecast with the same numbers as the stored one is not written. Any other replaces it,
    unless the stored one is live and either has frozen or would give way to one that is not live.
    """
    now = pa.scalar(clock.now(), FORECAST_SCHEMA.field("freezes_at").type)
    written, differing = [FORECAST_SCHEMA.empty_table()], [FORECAST_SCHEMA.empty_table()]
    with store.transaction() as transaction:
        for month, offered in tables.by_month(_conformed(table, now), "forecasts"):
            others, rivals = tables.split_month(store, "forecasts", month, offered)
            kept = _judge(offered, tables.aligned(rivals, offered, FORECAST_KEY), now)
            written.append(kept.written)
            differing.append(kept.differing)
            if len(kept.written):
                staying = tables.without(rivals, kept.written, FORECAST_KEY)
                path = tables.month_path("forecasts", month)
                transaction.write(path, pa.concat_tables([others, staying, kept.written]))
        new = pa.concat_tables(written)
        if len(new):
            latest = tables.read_or_empty(store, LATEST, FORECAST_SCHEMA)
            transaction.write(LATEST, newest_of_each(pa.concat_tables([new, latest])))
            pending = pa.table([new["symbol"], new["target_date"]], schema=PENDING_SCHEMA)
            stage_pending_scores(store, transaction, "forecasts", pending)
    return WrittenForecasts(new, pa.concat_tables(differing))


def read_forecasts(
    store: Store, *, latest: bool = False, **which: Unpack[tables.RowFilter]
) -> pa.Table:
    """Forecasts by preset, symbol and target date. `latest` keeps each series' newest in range."""
    if latest and not (which.get("start") or which.get("end")):
        newest = tables.read_or_empty(store, LATEST, FORECAST_SCHEMA)
        found = tables.narrowed(newest, which.get("preset"), which.get("symbols"))
    else:
        found = tables.read_months(store, "forecasts", **which)
        found = newest_of_each(found) if latest else found
    return tables.ordered(found, FORECAST_KEY)


def _conformed(table: pa.Table, now: pa.Scalar) -> pa.Table:
    """The rows with the stored types, null for NaN, and not live once the target has frozen."""
    table = table.select(FORECAST_SCHEMA.names).cast(FORECAST_SCHEMA)
    if len(table.group_by(FORECAST_KEY).aggregate([])) < len(table):
        raise ValueError("Two forecasts have the same preset, symbol and target date.")
    columns = {
        name: pc.if_else(pc.is_nan(column), None, column) if column.type == pa.float64() else column
        for name, column in zip(table.column_names, table.columns, strict=True)
    }
    columns["live"] = pc.and_(table["live"], pc.less(now, table["freezes_at"]))
    return pa.table(columns, schema=FORECAST_SCHEMA)


def _judge(offered: pa.Table, stored: pa.Table, now: pa.Scalar) -> WrittenForecasts:
    """The rule of the record. `stored` has each offered row's rival, or nulls."""
    differs = tables.differ(offered.drop_columns(_PROVENANCE), stored, _ROUNDING)
    still_open = pc.and_(offered["live"], pc.less(now, stored["freezes_at"]))
    protected = pc.and_not(stored["live"], still_open).fill_null(False)
    return WrittenForecasts(
        written=offered.filter(pc.and_not(differs, protected)),
        differing=stored.filter(pc.and_(differs, protected)),
    )


def newest_of_each(table: pa.Table) -> pa.Table:
    """Each series' row with the latest origin. Of two such rows the first wins."""
    return tables.first_of_each(
        table.sort_by([(day, "descending") for day in ("origin_date", "target_date")]), _SERIES
    )
