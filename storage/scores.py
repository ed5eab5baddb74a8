"""The scores, and each symbol's running totals over its live forecasts."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import date
from typing import Unpack

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nextclose.arrays import Array
from nextclose.bars.precision import ROUNDING
from nextclose.evaluation.metrics import error_figures, error_terms
from nextclose.storage import tables
from nextclose.storage.layout import LIVE_TOTALS
from nextclose.storage.schemas import FORECAST_KEY
from nextclose.storage.store import Store
from nextclose.tabular import Row

_INSIDE = ("inside_80", "inside_95")
# Each stored total, and the term of `error_terms` that it sums
_SUMS = {"count": "forecasts", "squared_error": "model", "squared_return": "no_change"}
_SUMS |= {name: name for name in ("bounded", *_INSIDE)}
_TOTALS_SCHEMA = pa.schema(
    {"preset": pa.string(), "symbol": pa.string()} | dict.fromkeys(_SUMS, pa.float64())
)


def read_scores(store: Store, **which: Unpack[tables.RowFilter]) -> pa.Table:
    """Scores by preset, symbol and target date."""
    return tables.ordered(tables.read_months(store, "scores", **which), FORECAST_KEY)


def live_record(store: Store, preset: str) -> tuple[dict[str, Row], Row]:
    """How the live forecasts of the log return turned out: by symbol, and all together.

    Each row has their `count`, the `rmse`, the `naive_rmse` of forecasting no change, the
    `error_ratio` of the two, `r2`, `coverage_80` and `coverage_95`. None is an unknown figure.
    """
    totals = tables.narrowed(tables.read_or_empty(store, LIVE_TOTALS, _TOTALS_SCHEMA), preset, None)
    # Arrow's own way to NumPy imports pandas.
    sums = {term: np.array(totals[name].to_pylist()) for name, term in _SUMS.items()}
    *rows, overall = _figures({term: np.append(each, each.sum()) for term, each in sums.items()})
    by_symbol = zip(totals["symbol"].to_pylist(), rows, strict=True)
    return {symbol: row for symbol, row in by_symbol if row["count"]}, overall


def write_scores(store: Store, month: date, forecasts: pa.Table, scores: pa.Table) -> int:
    """Make `scores` the only scores of these forecasts of one month. Gives the number changed."""
    others, rivals = tables.split_month(store, "scores", month, forecasts)
    changed = tables.differ(scores, tables.aligned(rivals, scores, FORECAST_KEY), ROUNDING)
    void = tables.without(forecasts, scores.filter(pc.invert(changed)), FORECAST_KEY)
    staying = tables.without(rivals, void, FORECAST_KEY)
    added, dropped = scores.filter(changed), tables.without(rivals, staying, FORECAST_KEY)
    if len(added) or len(dropped):
        totals = tables.read_or_empty(store, LIVE_TOTALS, _TOTALS_SCHEMA)
        summed = _summed([totals, _terms(added, 1.0), _terms(dropped, -1.0)])
        with store.transaction() as transaction:
            path = tables.month_path("scores", month)
            transaction.write(path, pa.concat_tables([others, staying, added]))
            transaction.write(LIVE_TOTALS, summed)
    return len(added)


def live_totals(months: Iterable[pa.Table]) -> pa.Table:
    """The running totals of all these scores."""
    return _summed([_TOTALS_SCHEMA.empty_table(), *(_summed([_terms(m, 1.0)]) for m in months)])


def _summed(parts: Sequence[pa.Table]) -> pa.Table:
    series = pa.concat_tables(parts).group_by(["preset", "symbol"], use_threads=False)
    return series.aggregate([(name, "sum") for name in _SUMS]).rename_columns(_TOTALS_SCHEMA.names)


def _terms(scores: pa.Table, sign: float) -> pa.Table:
    """What each live score adds to the totals."""
    live = scores.filter(pc.and_(scores["live"], pc.is_valid(scores["error"])))
    actual, error, *inside = (
        live[name].cast(pa.float64()).to_numpy() for name in ("actual_return", "error", *_INSIDE)
    )
    terms = error_terms(actual, error, dict(zip(_INSIDE, inside, strict=True)))
    signed = (sign * terms[term] for term in _SUMS.values())
    return pa.table([live["preset"], live["symbol"], *signed], schema=_TOTALS_SCHEMA)


def _figures(sums: Mapping[str, Array]) -> list[Row]:
    figures = error_figures(sums) | {"count": sums["forecasts"].round().astype(int)}
    del figures["coverage_99"]  # which a live record is too short for
    naive = figures["naive_rmse"] = figures.pop("rmse_no_change")
    figures["error_ratio"] = figures["rmse"] / np.where(naive > ROUNDING, naive, np.nan)
    columns = (np.where(np.isnan(each), np.array(None), each).tolist() for each in figures.values())
    return [dict(zip(figures, row, strict=True)) for row in zip(*columns, strict=True)]
