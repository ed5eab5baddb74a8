"""A model's working files: its features, its scaled features and its recent walk-forward."""

import shutil
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Literal

import numpy as np
import pyarrow as pa

from nextclose.arrays import Mask
from nextclose.bars.table import symbol_runs
from nextclose.evaluation.track import BOUNDS
from nextclose.model.design import Design
from nextclose.model.forecasts import Forecasts
from nextclose.model.regressions import PRICE, Regression
from nextclose.storage.layout import WORKING
from nextclose.storage.model_registry import ModelId, newest_by_market
from nextclose.storage.store import Store

Columns = dict[str, np.ndarray]
Folder = Literal["features", "scaled"]

# Such numbers neither repeat nor compress, and trying takes most of the time to write them.
_OPTIONS: dict[str, Any] = {
    "compression": "none",
    "write_statistics": False,
    "write_batch_size": 1 << 17,
    "max_rows_per_page": 1 << 17,
    "column_encoding": dict.fromkeys(("origin_date", "target_date"), "DELTA_BINARY_PACKED"),
}

_WALKED = ("symbol", "origin_date", "target_date", "forecast_return", "actual_return", *BOUNDS)


@dataclass(frozen=True)
class WorkingFiles:
    """The files of one batch of symbols, under one model."""

    store: Store
    model_id: ModelId
    number: int

    def path(self, folder: str) -> str:
        return f"{folder}/{self.model_id}/rows/{self.number:04d}.parquet"

    def write(self, folder: Folder, design: Design, price: Regression) -> None:
        """The price regression's row for each bar.

        Scaled rows get single precision, unless a feature has units: prices are nearly collinear.
        """
        present, grid, own = design.present, design.grid, design.rows[PRICE]
        owner = np.repeat(np.arange(len(present), dtype=np.int32), present.sum(axis=1))
        numbers = dict(zip(map(str, price.features), own.columns, strict=True))
        numbers |= {"target": own.target, "weight": own.weight}
        numbers |= {"level": design.levels[PRICE]} if PRICE in design.levels else {}
        has_units = any(feature.cares_about_units for feature in price.inputs)
        kind = np.float32 if folder == "scaled" and not has_units else np.float64
        rows = {
            "symbol": pa.DictionaryArray.from_arrays(owner, design.symbols),
            "origin_date": pa.array(_by_bar(grid.days, present, np.int32), pa.date32()),
            "target_date": pa.array(_by_bar(grid.targets, present, np.int32), pa.date32()),
            **{name: _by_bar(values, present, kind) for name, values in numbers.items()},
            "ready": design.ready[present],
            "thin": design.thin[present],
        }
        repeating = [name for name, values in numbers.items() if values.ndim == 1]
        self._write(folder, pa.table(rows), repeating)

    def write_walk(self, forecasts: Forecasts) -> None:
        """Out-of-sample forecasts, bounds and outcomes, all as log returns."""
        walk = forecasts.to_arrow()
        walk = walk.select([name for name in walk.column_names if name in _WALKED])
        self._write("walks", walk)

    def _write(self, folder: str, table: pa.Table, repeating: Sequence[str] = ()) -> None:
        options = _OPTIONS | {"use_dictionary": ["symbol", *repeating]}
        required = (field.with_nullable(folder == "walks") for field in table.schema)
        self.store.write(self.path(folder), table.cast(pa.schema(required)), False, **options)


def working_rows(
    store: Store,
    folder: str,
    model_id: str,
    symbols: Collection[str],
    names: list[str] | None = None,
) -> Iterator[tuple[str, Columns]]:
    """Each symbol's rows in a working folder. A file that is gone gives none."""
    wanted = set(symbols)
    for path in store.names(f"{folder}/{model_id}/rows"):
        owners = store.read(path, ["symbol"], read_dictionary=["symbol"])
        rows = {} if owners is None else _rows_of(owners["symbol"], wanted)
        if rows and (table := store.read(path, names, read_dictionary=["symbol"])) is not None:
            columns = {n: table[n].to_numpy() for n in table.column_names if n != "symbol"}
            for symbol, own in rows.items():
                yield symbol, {name: values[own] for name, values in columns.items()}


def _rows_of(owners: pa.ChunkedArray, wanted: set[str]) -> dict[str, slice]:
    """Where each wanted symbol's rows are, given that they lie together."""
    symbols, _, edges = symbol_runs(owners)
    return {
        s: slice(*span) for s, span in zip(symbols, pairwise(edges), strict=True) if s in wanted
    }


def prune(store: Store, kept: ModelId) -> None:
    """Of this preset and calendar, spare only the files of `kept` and of the newest model."""
    family = (kept.preset, kept.market)
    spared = (kept, *newest_by_market(store, kept.preset))
    for folder in WORKING:
        for path in (store.root / folder).glob("*"):
            owner = ModelId.parse(path.name)
            if owner and (owner.preset, owner.market) == family and owner not in spared:
                shutil.rmtree(path)


def _by_bar(values: np.ndarray, present: Mask, kind: type) -> np.ndarray:
    """From (symbols, days) or (days,) to one value a bar."""
    cells: np.ndarray = np.broadcast_to(values.astype(kind, copy=False), present.shape)
    return cells.ravel() if present.all() else cells[present]
