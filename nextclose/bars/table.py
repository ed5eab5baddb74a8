"""Daily bars of many symbols, as flat arrays."""

import datetime
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from nextclose.arrays import Array, Days, Index, Mask
from nextclose.calendars.trading_days import as_days
from nextclose.errors import InputError

PRICES = ("open", "high", "low", "close", "adj_close")
VALUES = (*PRICES, "volume")
CASH = ("dividend", "capital_gain")
ROW_FIELDS = ("date", *VALUES, "split", "rebased", *CASH)
OWN = "own: "
_MISSING = ("", "nan", "none", "null", "<na>")  # what missing values become when turned into text
_TEXT = (pa.string(), pa.large_string())

SCHEMA = pa.schema(
    [
        ("symbol", pa.string()),
        ("date", pa.date32()),
        *((name, pa.float64()) for name in (*VALUES, "split")),
        ("rebased", pa.bool_()),
        *((name, pa.float64()) for name in CASH),
    ]
)


@dataclass(frozen=True, eq=False)
class Bars:
    """Rows grouped by symbol, oldest first. NaN is a missing value. A symbol may have no rows.

    Symbol i has rows `starts[i]:starts[i + 1]`. `split` is the ratio of a split that the source
    lists on that day. `rebased` marks a bar whose prices are in other units than those of the bar
    before it, so that the move between the two is no return. `dividend` and `capital_gain` are the
    cash that the source lists as going ex that day, and serve only to check the adjusted close.
    `columns` are the user's own, as floats, or as objects if they hold text.
    """

    symbols: tuple[str, ...]
    starts: Index
    date: Days
    open: Array
    high: Array
    low: Array
    close: Array
    adj_close: Array
    volume: Array
    split: Array
    rebased: Mask
    dividend: Array
    capital_gain: Array
    columns: Mapping[str, np.ndarray] = field(default_factory=dict, kw_only=True)

    def __len__(self) -> int:
        return len(self.date)

    @property
    def counts(self) -> Index:
        """The number of rows of each symbol."""
        return np.diff(self.starts)

    @cached_property
    def owner(self) -> Index:
        """For each row, the position of its symbol."""
        return np.repeat(np.arange(len(self.symbols)), self.counts)

    @cached_property
    def position(self) -> dict[str, int]:
        return {symbol: i for i, symbol in enumerate(self.symbols)}

    def rows_of(self, symbol: str) -> slice:
        i = self.position[symbol]
        return slice(int(self.starts[i]), int(self.starts[i + 1]))

    def column(self, name: str) -> np.ndarray:
        """One of the user's own, or all NaN if these bars lack it."""
        return self.columns.get(name, np.broadcast_to(np.nan, len(self)))

    def symbol_at(self, row: int | np.integer) -> str:
        return self.symbols[self.starts.searchsorted(row, "right") - 1]

    def where(self, keep: Mask) -> "Bars":
        """The marked rows, with every symbol kept."""
        if keep.all():
            return self
        rows = np.flatnonzero(keep)
        return self._take(self.symbols, np.searchsorted(rows, self.starts), rows)

    def between(self, first: datetime.date | None, last: datetime.date | None) -> "Bars":
        """The rows from one day to another, both included. None is no limit."""
        return self.where(within_days(self.date, first, last))

    def without(self, rows: Index) -> "Bars":
        keep = np.ones(len(self), bool)
        keep[rows] = False
        return self.where(keep)

    def with_values(self, rows: Index | int, **values: Any) -> "Bars":
        """A copy with these columns' values written in `rows`."""
        columns = {name: getattr(self, name).copy() for name in values}
        for name, value in values.items():
            columns[name][rows] = value
        return replace(self, **columns)

    def select(self, symbols: Sequence[str]) -> "Bars":
        """These symbols in this order; one that is absent has no rows. Neighbours are views."""
        spans = [self.rows_of(s) if s in self.position else slice(0, 0) for s in symbols]
        starts = np.cumsum([0, *(span.stop - span.start for span in spans)])
        first = spans[0].start if spans else 0
        if all(span.start == first + at for span, at in zip(spans, starts, strict=False)):
            return self._take(symbols, starts, slice(first, first + starts[-1]))
        rows = np.concatenate([np.arange(span.start, span.stop) for span in spans])
        return self._take(symbols, starts, rows)

    def newest(self, count: int) -> "Bars":
        """Each symbol's last `count` rows."""
        starts = np.append(0, np.cumsum(counts := np.minimum(self.counts, count)))
        if starts[-1] == len(self):
            return self
        if len(counts) == 1:
            return self._take(self.symbols, starts, slice(len(self) - starts[-1], None))
        rows = np.arange(starts[-1]) + np.repeat(self.starts[1:] - starts[1:], counts)
        return self._take(self.symbols, starts, rows)

    def in_order(self) -> "Bars":
        """With each symbol's rows sorted by date. Rows of one date keep their order."""
        order = np.argsort((self.owner << 32) + self.date.view(np.int64), kind="stable")
        return self._take(self.symbols, self.starts, order)

    def _take(self, symbols: Sequence[str], starts: Index, rows: Index | slice) -> "Bars":
        columns = (take_rows(getattr(self, name), rows) for name in ROW_FIELDS)
        own = {name: values[rows] for name, values in self.columns.items()}
        return Bars(tuple(symbols), starts, *columns, columns=own)

    @classmethod
    def of_symbol(cls, symbol: str, columns: Iterable[np.ndarray]) -> "Bars":
        """One symbol's bars from its columns, in the order of ROW_FIELDS."""
        held = list(columns)
        return cls((symbol,), np.array([0, len(held[0])]), *held)

    @classmethod
    def from_arrow(cls, table: pa.Table) -> "Bars":
        """From a table with `symbol`, `date` and any other columns of SCHEMA, in any row order.

        Symbols come in order of first appearance. Rows with the same key keep their order. A
        column whose name begins with OWN is one of the user's.
        """
        symbols, codes, edges = symbol_runs(table["symbol"])
        columns = {name: column_of(table, name) for name in ROW_FIELDS}
        marked = (name for name in table.column_names if name.startswith(OWN))
        own = {name.removeprefix(OWN): table[name].to_numpy() for name in marked}
        day = columns["date"].view(np.int64)
        falls = np.flatnonzero(day[1:] < day[:-1]) + 1
        if len(codes) == len(symbols) and (edges[edges.searchsorted(falls)] == falls).all():
            return cls(symbols, edges, columns=own, **columns)
        owner = np.repeat(codes.astype(np.int64), np.diff(edges))
        order = np.argsort((owner << 32) + day, kind="stable")
        starts = np.append(0, np.cumsum(np.bincount(owner)))
        return cls(symbols, edges, columns=own, **columns)._take(symbols, starts, order)

    @classmethod
    def from_frame(cls, frame: pd.DataFrame, own: Mapping[str, pd.Series] = {}) -> "Bars":
        """From a long frame such as `read_prices` gives. A date with an offset keeps its day."""
        if not isinstance(frame, pd.DataFrame):
            raise InputError(f"Bars must be a DataFrame, not a {type(frame).__name__}.")
        if missing := [name for name in ("symbol", "date", "close") if name not in frame]:
            raise InputError(
                f"The bars lack the column {missing[0]!r}. Pass a long frame with symbol, date "
                "and close, as nextclose.read_prices gives."
            )
        names = [name for name in SCHEMA.names if name in frame]
        if twice := [name for name in names if list(frame.columns).count(name) > 1]:
            raise InputError(f"The bars have the column {twice[0]!r} twice. Drop one of them.")
        more = {OWN + name: _numbers_or_text(column) for name, column in own.items()}
        return cls.from_arrow(pa.table({name: _typed(frame[name]) for name in names} | more))

    @classmethod
    def concat(cls, parts: Iterable["Bars"]) -> "Bars":
        tables = [SCHEMA.empty_table(), *(part.to_arrow() for part in parts)]
        return cls.from_arrow(pa.concat_tables(tables))

    def to_arrow(self) -> pa.Table:
        """A table with SCHEMA, where a missing value is null."""
        symbol = pa.array(self.symbols, pa.string()).take(self.owner)
        values = (_to_arrow(getattr(self, name)) for name in ROW_FIELDS)
        return pa.table([symbol, *values], schema=SCHEMA)

    def to_frame(self) -> pd.DataFrame:
        frame: pd.DataFrame = self.to_arrow().to_pandas(date_as_object=False)
        return frame.assign(**self.columns)


def within_days(days: Days, first: datetime.date | None, last: datetime.date | None) -> Mask:
    """Which days lie in a span. NumPy compares integers several times as fast as dates."""
    low, high = as_days(first or datetime.date.min, last or datetime.date.max).view(np.int64)
    return np.asarray((days.view(np.int64) >= low) & (days.view(np.int64) <= high))


def as_numbers(column: pd.Series) -> Array:
    """A caller's column of any dtype as floats, with NaN for every kind of missing value."""
    if not pd.api.types.is_numeric_dtype(column):
        column = _as_text(column).astype(float)
    return column.to_numpy(float, na_value=np.nan)


def as_flags(column: pd.Series) -> Mask:
    """A caller's column of true and false, as such or as numbers or text. Missing is false."""
    if column.dtype == bool:
        return column.to_numpy()
    if not pd.api.types.is_numeric_dtype(column):
        column = _as_text(column).replace({"true": "1", "false": "0"})
    return np.abs(as_numbers(column)) > 0


def _to_arrow(column: np.ndarray) -> pa.Array:
    """With null for NaN. Arrow's own search for it, and its conversion of dates, are slower."""
    if column.dtype.kind == "M":
        return pa.array(column.view(np.int64).astype(np.int32)).view(pa.date32())
    if column.dtype.kind == "f" and column.strides == (0,):
        return pa.nulls(len(column), pa.float64())
    return pa.array(column, from_pandas=bool(np.isnan(column.min(initial=0))))


def _numbers_or_text(column: pd.Series) -> pa.Array:
    try:
        return pa.array(np.nan_to_num(as_numbers(column), nan=np.nan, posinf=np.nan, neginf=np.nan))
    except (TypeError, ValueError):
        if pd.api.types.infer_dtype(column) == "boolean":
            return pa.array(column.astype("boolean")).cast(pa.float64())
        text = column.astype("str").str.strip()
        return pa.array(text.mask(text == ""))


def take_rows(column: np.ndarray, rows: Index | slice) -> np.ndarray:
    """A column that the source lacks is one value, broadcast, and goes on taking no memory."""
    if isinstance(rows, slice) or column.strides != (0,):
        return column[rows]
    return np.broadcast_to(column[:1], len(rows))


def _as_text(column: pd.Series) -> pd.Series:
    text = column.astype("str").str.strip().str.lower()
    return text.mask(text.isin(_MISSING))


def symbol_runs(symbols: pa.ChunkedArray) -> tuple[tuple[str, ...], np.ndarray, Index]:
    """The distinct symbols; each run's position among them; and the rows that bound the runs."""
    if not len(symbols):
        return (), np.zeros(0), np.zeros(1, np.intp)
    only: Any = getattr(symbols.chunk(0), "dictionary", ())
    if symbols.num_chunks == len(only) == 1 and not symbols.null_count:
        return (only[0].as_py(),), np.zeros(1, np.int32), np.array([0, len(symbols)])
    # Comparing neighbours takes half the time of `run_end_encode`, and copies no text.
    same = symbols
    if pa.types.is_dictionary(symbols.type):
        same = pa.chunked_array([symbols.combine_chunks().indices])
    changes = pc.not_equal(same[1:], same[:-1])
    firsts = pa.chunked_array(symbols[:1].chunks + symbols[1:].filter(changes).chunks)
    coded = firsts.cast(pa.string()).combine_chunks().dictionary_encode()
    inner = pc.indices_nonzero(changes.combine_chunks()).to_numpy().view(np.intp) + 1
    edges = np.concatenate([[0], inner, [len(symbols)]])
    return tuple(coded.dictionary.to_pylist()), coded.indices.to_numpy(), edges


def column_of(table: pa.Table | pa.RecordBatch, name: str) -> np.ndarray:
    """One of ROW_FIELDS. If the table has no value of it, it takes no memory."""
    if name not in table.column_names or 0 < table[name].null_count == len(table):
        return np.broadcast_to(False if name == "rebased" else np.nan, len(table))
    values: np.ndarray = table[name].to_numpy(zero_copy_only=False)
    if pa.types.is_timestamp(table[name].type):  # five times as fast as NumPy's conversion
        ticks = np.timedelta64(1, "D") // np.timedelta64(1, table[name].type.unit)
        return np.asarray(values.view(np.int64) // ticks).view("datetime64[D]")
    kind = {"date": "datetime64[D]", "rebased": "bool"}.get(name, "float64")
    return values.astype(kind, copy=False)


def _typed(column: pd.Series) -> pa.Array:
    """A caller's column in the type that `from_arrow` reads."""
    name = column.name
    try:
        if name == "symbol":
            typed = pa.array(column)
            if not (pa.types.is_dictionary(typed.type) and typed.type.value_type in _TEXT):
                typed = typed.cast(pa.large_string())
        elif name == "date":
            typed = _dates(column)
        else:
            return pa.array(as_flags(column) if name == "rebased" else as_numbers(column))
    except (TypeError, ValueError, pa.ArrowException) as error:
        cause = str(error).splitlines()[0]
        raise InputError(f"The bars' column {name!r} cannot be read: {cause}") from None
    if typed.null_count:
        raise InputError(f"The bars' column {name!r} has {typed.null_count} missing values.")
    return typed


def _dates(column: pd.Series) -> pa.Array:
    """A caller's dates, or times in their own zone. Plain times are not copied."""
    if pd.api.types.is_numeric_dtype(column):
        raise TypeError("it holds numbers")
    if isinstance(column.dtype, np.dtypes.DateTime64DType):
        ticks = column.to_numpy().view(np.int64)
        if ticks.min(initial=0) > np.iinfo(np.int64).min:  # no NaT, which Arrow is slow to seek
            return pa.array(ticks).view(pa.timestamp(column.dt.unit))
    if pd.api.types.infer_dtype(column) == "date":
        return pa.array(column)
    if not pd.api.types.is_datetime64_any_dtype(column):
        column = pd.to_datetime(column, format="ISO8601")
    return pa.array(column.dt.tz_localize(None))
