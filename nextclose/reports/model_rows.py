"""A model's working files, and the inference that they allow."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import date

import numpy as np
import pyarrow as pa

from nextclose.arrays import Array
from nextclose.errors import InputError, NextcloseError
from nextclose.model.fitted import Model
from nextclose.model.regressions import PRICE
from nextclose.parallel import thread_pools
from nextclose.reports.inspection import Inspection, TrainingRows
from nextclose.storage.model_registry import newest_by_market, read_summary
from nextclose.storage.models import find_model, read_model
from nextclose.storage.store import Store
from nextclose.storage.working_files import Columns, working_rows
from nextclose.symbols import find_symbol

_MOST_CELLS = 40_000_000  # about 600 MB, so that the memory of a run does not grow with its pool
_MARGINS = pa.schema({"group": pa.int64(), "margins": pa.list_(pa.float64())})


def inspect_model(
    store: Store, preset: str, symbol: str | None, name: str | None, as_of: date | None = None
) -> Inspection:
    """The named model, or else the preset's newest for the symbol, up to `as_of`."""
    ids = [find_model(store, name)] if name else newest_by_market(store, preset, as_of)
    if not ids:
        by = f" trained by {as_of}" if as_of else ""
        raise InputError(
            f"{store.root} has no model of preset {preset}{by}. "
            f"Run `nextclose train --preset {preset}`."
        )
    if symbol:
        homes = {s: each for each in ids for s in read_summary(store, each)["universe"]}
        ids = [homes[symbol := find_symbol(symbol, homes, "the model's universe")]]
    if len(ids) > 1:
        raise InputError(
            f"Each calendar has its own model. Name a symbol, or pass --model {ids[0]}."
        )
    model = read_model(store, ids[0])
    if not symbol and len(model.symbols) == 1:
        symbol = model.symbols[0]
    if not (symbol or model.settings.pooled):
        raise InputError(f"Each symbol has its own fit. Name one, such as {model.symbols[0]}.")
    if problem := model.price.problems[model.group_of(symbol)]:
        raise NextcloseError(f"Model {model.id} has no fit for {symbol or 'its pool'}: {problem}.")
    rows = next(_training_rows(store, model, [symbol or model.symbols[0]]), None)
    return Inspection(model, symbol, rows.summarise() if rows else None)


def margins(store: Store, model: Model, symbols: Sequence[str], keep: bool) -> dict[int, Array]:
    """The half-widths of the coefficients' intervals, by the fit's group.

    They take a pass over the training rows, so a writer of the store should `keep` them.
    """
    path, known = f"intervals/{model.id}/0000.parquet", {}
    if (table := store.read(path)) is not None:
        known = {row["group"]: np.array(row["margins"], float) for row in table.to_pylist()}
    lacking = [symbol for symbol in symbols if model.group_of(symbol) not in known]
    if model.price.rows.max() * (len(model.features) + 5) > _MOST_CELLS:
        return known
    found = _training_rows(store, model, lacking) if lacking else ()
    # These matrices are too narrow to gain from BLAS's threads.
    with thread_pools().limit(limits=1, user_api="blas"):
        new = {rows.group: rows.margins() for rows in found}
    known |= new
    if keep and new:
        store.write(path, pa.table([list(known), list(known.values())], schema=_MARGINS), False)
    return known


def _training_rows(store: Store, model: Model, symbols: Sequence[str]) -> Iterator[TrainingRows]:
    """For each fit that serves these symbols, if they allow inference."""
    names = [*model.features, "target", "weight", "target_date"]
    pooled = model.settings.pooled
    read = working_rows(store, "features", model.id, model.symbols if pooled else symbols, names)
    parts = ((symbol, _trained_on(model, symbol, columns)) for symbol, columns in read)
    for symbol, columns in [(symbols[0], _pooled(model, parts))] if pooled else parts:
        if columns and (rows := TrainingRows(model, symbol, columns)).allow_inference:
            yield rows


def _trained_on(model: Model, symbol: str, columns: Mapping[str, np.ndarray]) -> Columns:
    first, last = model.spans[PRICE][model.group_of(symbol)]
    days = columns["target_date"]
    used = (columns["weight"] > 0) & (days >= first) & (days <= last)
    return {name: values[used] for name, values in columns.items()}


def _pooled(model: Model, parts: Iterable[tuple[str, Columns]]) -> Columns:
    """Filled as the files are read, so that the rows are held only once."""
    whole: Columns = {}
    size, end = int(model.price.rows[0]), 0
    for symbol, columns in parts:
        count = len(columns["target"])
        start, end = end, end + count
        if end > size:
            return {}
        columns["symbol"] = np.full(count, model.position[symbol], np.int32)
        whole = whole or {name: np.empty(size, values.dtype) for name, values in columns.items()}
        for name, values in columns.items():
            whole[name][start:end] = values
    return whole if end == size else {}
