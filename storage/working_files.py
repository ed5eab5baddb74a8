"""A model's working files: its features, its scaled features and its recent walk-forward."""

import shutil
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, pairwise
from typing import Literal

import numpy as np
import pyarrow as pa

from nextclose.arrays import Array, Mask
from nextclose.bars.table import symbol_runs
from nextclose.evaluation.track import BOUNDS
from nextclose.features.panel import Grid
from nextclose.linear.moments import Rows
from nextclose.model.design import MARKS, Design
from nextclose.model.forecasts import Forecasts
from nextclose.model.regressions import CHANGE, PRICE, Regression
from nextclose.storage.layout import WORKING
from nextclose.storage.model_registry import ModelId, newest_by_market
from nextclose.storage.store import Store

Columns = dict[str, np.ndarray]
Folder = Literal["features", "scaled"]

# Such numbers neither repeat nor compress, and trying takes most of the time to write them.
_OPTIONS = {"compression": "none", "write_statistics": False}

_WALKED = ("symbol", "origin_date", "target_date", "forecast_return", "actual_return", *BOUNDS)


@dataclass(frozen=True)
class WorkingFiles:
    """The files of one batch of symbols, under one model."""

    store: Store
    model_id: ModelId
    number: int
    symbols: tuple[str, ...]

    def path(self, folder: str, table: str = "rows") -> str:
        return f"{folder}/{self.model_id}/{table}/{self.number:04d}.parquet"

    def write(self, folder: Folder, design: Design, regressions: Sequence[Regression]) -> None:
        """A row for each bar. The sizes' columns that all symbols share go once, by day."""
        present, grid = design.present, design.grid
        owner = np.repeat(np.arange(len(present), dtype=np.int32), present.sum(axis=1))
        rows = {
            "symbol": pa.DictionaryArray.from_arrays(owner, design.symbols),
            "origin_date": _dates(grid.days, present),
            "target_date": _dates(grid.targets, present),
            "ready": design.ready[present],
            "thin": design.thin[present],
            "still": design.still[present].astype(np.float32),
            "report": design.report[present].astype(np.float32),
        }
        shared = {"origin_date": grid.days}
        for regression in regressions:
            price = regression.name == PRICE
            for name, values in _columns(design, regression):
                if values.ndim == 1 and not price:
                    shared[name] = values
                elif name not in rows:
                    cells = np.broadcast_to(values, present.shape)[present]
                    rows[name] = cells.astype(float if price else np.float32, copy=False)
        for table, columns in (("rows", rows), ("shared", shared)):
            path = self.path(folder, table)
            self.store.write(path, pa.table(columns), False, use_dictionary=["symbol"], **_OPTIONS)

    def read(self, folder: Folder, grid: Grid, regressions: Sequence[Regression]) -> Design:
        names = {each.name: _names(each) for each in regressions}
        wanted = ["symbol", "origin_date", *MARKS, *chain(*names.values())]
        table = self.store.read(self.path(folder), list(dict.fromkeys(wanted)))
        shared = self.store.read(self.path(folder, "shared"))
        present = _presence(table, self.symbols, grid)

        def cells(name: str, absent: float = np.nan) -> Array:
            if name not in table.column_names:
                return np.asarray(shared[name].to_numpy())
            values = np.full(present.shape, absent)
            values[present] = table[name].to_numpy()
            return values

        rows, levels = {}, {}
        for regression, (*features, target, weight, level) in names.items():
            rows[regression] = Rows(list(map(cells, features)), cells(target), cells(weight, 0.0))
            if level in table.column_names:
                levels[regression] = cells(level)
        ready, thin = (cells(name, 0.0) > 0 for name in ("ready", "thin"))
        marks = present, ready, thin, cells("still", 0.0), cells("report", 0.0)
        return Design(self.symbols, grid, *marks, rows, levels, regressions[0].outcome == CHANGE)

    def write_walk(self, forecasts: Forecasts) -> None:
        """Out-of-sample forecasts, bounds and outcomes, all as log returns."""
        walk = forecasts.to_arrow()
        walk = walk.select([name for name in walk.column_names if name in _WALKED])
        self.store.write(self.path("walks"), walk, False, use_dictionary=["symbol"], **_OPTIONS)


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


def _names(regression: Regression) -> list[str]:
    """Its features, then its target, weight and level."""
    own = "" if regression.name == PRICE else f"{regression.name}: "
    features = map(str, regression.features)
    return [*features, *(f"{own}{name}" for name in ("target", "weight", "level"))]


def _columns(design: Design, regression: Regression) -> Iterator[tuple[str, Array]]:
    rows = design.rows[regression.name]
    values = (*rows.columns, rows.target, rows.weight, design.levels.get(regression.name))
    pairs = zip(_names(regression), values, strict=True)
    return ((name, column) for name, column in pairs if column is not None)


def _dates(days: np.ndarray, present: Mask) -> pa.Array:
    return pa.array(np.broadcast_to(days.astype(np.int32), present.shape)[present], pa.date32())


def _presence(table: pa.Table, symbols: tuple[str, ...], grid: Grid) -> Mask:
    present = np.zeros((len(symbols), len(grid.days)), bool)
    position = {symbol: i for i, symbol in enumerate(symbols)}
    for batch in table.select(["symbol", "origin_date"]).to_batches():
        named = np.array([position[symbol] for symbol in batch[0].dictionary.to_pylist()], np.intp)
        days = batch[1].cast(pa.int32()).to_numpy().astype("datetime64[D]")
        present[named[batch[0].indices.to_numpy()], grid.locate(days)] = True
    return present
