"""Where the columns of a regression come from: a table file, or symbols."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from nextclose.analysis.columns import complete_rows, row_label
from nextclose.analysis.flags import holds_levels, truth_values
from nextclose.analysis.histories import PriceHistories, side_by_side
from nextclose.analysis.regression import Wording
from nextclose.errors import InputError
from nextclose.io.cells import filled, is_text
from nextclose.io.tables import Table, read_table
from nextclose.symbols import split_symbols
from nextclose.text import listed

EVERY = "*"

_ON_RETURNS = "Next, run the same fit with --on returns."
_AS_FLAGS = "To use a True/False or category column, name it in --x."
_BATCH = 256  # symbols that are in memory together

Frames = Iterator[tuple[str, Callable[[], pd.DataFrame]]]


@dataclass(frozen=True)
class SymbolSource:
    """Symbols as the columns of a regression: their closes, or their log returns."""

    prices: PriceHistories
    returns: bool

    def names(self) -> Sequence[str]:
        """Every column that can be fitted."""
        return self.prices.symbols

    def find(self, typed: str) -> list[str]:
        """The columns that a name, or a list with commas or spaces, stands for."""
        return [self.prices.find(name) for name in split_symbols(typed, self.prices.symbols)]

    def frames(self, targets: Sequence[str], regressors: Sequence[str]) -> Frames:
        """For each target, a call that gives it and the regressors, oldest row first."""
        shared = self.prices.histories(regressors)
        for first in range(0, len(targets), _BATCH):
            for target in self.prices.histories(targets[first : first + _BATCH]):
                others = [one for one in shared if one.symbol != target.symbol]
                yield target.symbol, partial(side_by_side, [target, *others], self.returns)

    def wording(self, used: Sequence[str] | None) -> Wording:
        """What a summary calls the data. `used` has the columns, if no regressors were named."""
        values = "daily log returns" if self.returns else "closing prices"
        return Wording(values, on_returns=_ON_RETURNS)


@dataclass(frozen=True)
class TableSource:
    """A table file's columns, or their log returns, with the methods of `SymbolSource`."""

    table: Table
    returns: bool
    weights: str | None = None

    def names(self) -> Sequence[str]:
        table = self.table
        return [n for n in table.names if n != table.date_column and table.is_numeric(n)]

    def find(self, typed: str) -> list[str]:
        is_one = typed in self.table.names or "," not in typed
        if is_one and (whole := self.table.spelling(typed)):
            return [whole]
        names = _split(typed)
        if is_one and all(map(self.table.spelling, typed.split())):
            names = typed.split()
        return [self.table.find(name) for name in names]

    def frames(self, targets: Sequence[str], regressors: Sequence[str]) -> Frames:
        shared = {name: self._column(name, levels=name != self.weights) for name in regressors}
        for target in targets:
            yield target, partial(self._frame, target, shared)

    def wording(self, used: Sequence[str] | None) -> Wording:
        known = {*self.names(), *used, self.table.date_column} if used else set(self.table.names)
        text = [name for name in self.table.names if name not in known]
        notes = (f"Left out, as they hold no numbers: {listed(text)}.", _AS_FLAGS) if text else ()
        return Wording("log returns" if self.returns else "", on_returns=_ON_RETURNS, notes=notes)

    @cached_property
    def _index(self) -> pd.Index:
        """Dates if every row has one, else row numbers."""
        if self.table.date_column:
            times = pd.DatetimeIndex(self.table.times(self.table.date_column).local)
            if not times.hasnans:
                return times.normalize() if times.normalize().is_unique else times
        return pd.RangeIndex(1, len(self.table) + 1)

    def _column(self, name: str, levels: bool) -> Any:
        """Floats, True/False, or with `levels` a category."""
        cells = self.table.cells(name)
        if pa.types.is_boolean(cells.type):
            return pd.Series(self.table.numbers(name), dtype="boolean").array
        if not self.table.is_numeric(name) and (is_text(cells) or pa.types.is_temporal(cells.type)):
            column = (filled(cells) if is_text(cells) else cells).to_pandas()
            if (truth := truth_values(column)) is not None:
                return pd.Series(truth, dtype="boolean").array
            if levels and holds_levels(column, name):
                return pd.Categorical(column)
        return self.table.numbers(name)

    def _frame(self, target: str, shared: dict[str, Any]) -> pd.DataFrame:
        frame = pd.DataFrame({target: self._column(target, levels=False), **shared}, self._index)
        if self._index.is_unique:
            frame = frame.sort_index()
        return self._log_returns(frame) if self.returns else frame

    def _log_returns(self, frame: pd.DataFrame) -> pd.DataFrame:
        """Each price's log return from one complete row to the next. Flags and weights stay."""
        if not frame.index.is_unique:
            twice = row_label(frame.index[frame.index.duplicated()][0])
            raise InputError(
                f"{self.table.path}: {twice} has several rows, and returns need one for each date."
            )
        numbers = frame.select_dtypes(float)
        complete = complete_rows(numbers.to_numpy(), tuple(numbers.columns), frame.index)
        complete = complete & frame.notna().all(axis=1).to_numpy()
        prices = numbers.drop(columns=self.weights or [], errors="ignore")
        if (wrong := prices <= 0).any(axis=None):
            name = wrong.any().idxmax()
            raise InputError(
                f"{self.table.path}: the column {name!r} is not positive in row "
                f"{row_label(wrong[name].idxmax())}, so it is no price. Leave out --on returns."
            )
        logs = prices.apply(np.log)
        # An incomplete row keeps its own returns, so that a gap shows in the column that has it.
        returns = logs.diff()
        returns.loc[complete] = logs.loc[complete].diff()
        frame[prices.columns] = returns
        return frame.iloc[1:]


ColumnSource = SymbolSource | TableSource


def open_file(
    path: Path, names: Sequence[str], on: str | None, weights: str | None, **formats: Any
) -> ColumnSource:
    """The file's columns as they are, or its symbols' returns if `names` are symbols in it.

    `formats` may have `columns`, `dates`, `decimal` and `encoding`, as for `read_prices`.
    """
    columns = formats.pop("columns", None)
    if not path.is_dir():
        table = read_table(path, **formats).with_columns(columns or {})
        if not _names_symbols(table, [name for typed in names for name in _words(table, typed)]):
            return TableSource(table, on == "returns", weights and table.find(weights))
    return SymbolSource(PriceHistories.of_files(path, columns=columns, **formats), on != "prices")


def _names_symbols(table: Table, names: Sequence[str]) -> bool:
    if not (table.symbol_column and table.date_column) or any(map(table.spelling, names)):
        return False
    symbols = {symbol.upper() for symbol in table.strings(table.symbol_column).unique().to_pylist()}
    misspelt = bool(table.spelling("close")) and all(name.isupper() for name in names)
    return misspelt or any(name.upper() in symbols for name in names)


def _words(table: Table, typed: str) -> list[str]:
    """The names in a list, which are taken for symbols unless they are columns."""
    names = _split(typed)
    if any(map(table.spelling, names)) or not table.symbol_column:
        return names
    return split_symbols(typed, table.strings(table.symbol_column).unique().to_pylist())


def _split(typed: str) -> list[str]:
    return [name.strip() for name in typed.split(",") if name.strip()]
