"""Any table file, with its dates and numbers read in one way for the whole file."""

from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from nextclose.arrays import Array, Days, Mask
from nextclose.errors import InputError, suggestion
from nextclose.io.cells import CellError, filled, is_text, matches, present, refuse, trimmed
from nextclose.io.columns import FIELDS, fold, named
from nextclose.io.dates import (
    ORDERS,
    OpenOrderError,
    Stamps,
    looks_dated,
    parse_dates,
    proven_order,
)
from nextclose.io.delimited import read_delimited
from nextclose.io.headers import footer_length
from nextclose.io.numerals import (
    customary_decimal,
    is_plain,
    looks_numeric,
    parse_numbers,
    proven_decimal,
)
from nextclose.io.parquet import read_parquet, sheet_of
from nextclose.io.sheets import Sheet
from nextclose.io.workbooks import WORKBOOKS, is_workbook, read_workbook
from nextclose.text import text_encoding

if TYPE_CHECKING:
    import pandas as pd

_PARQUET = (".parquet", ".pq")
EXTENSIONS = (".csv", ".tsv", ".txt", *_PARQUET, *WORKBOOKS)
_SAMPLE = 50  # rows that show whether a column holds dates, numbers or words
_HEAD = 500


@dataclass(frozen=True, eq=False)
class Table:
    """A file's named columns. `dates` and `decimal` settle only what the file leaves open.

    `mapped` has the file's header for each of our names, such as "date", that the user has mapped.
    """

    path: Path
    sheet: Sheet
    dates: str | None = None
    decimal: str | None = None
    mapped: Mapping[str, str] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.sheet.columns[0]) if self.sheet.columns else 0

    @cached_property
    def names(self) -> list[str]:
        """The header's text: "Close AAPL" under two rows of names, and "column 3" under none."""
        pairs = zip(self.sheet.header.names, self.sheet.header.owners, strict=True)
        return [
            " ".join(" ".join(pair).split()) or f"column {i}" for i, pair in enumerate(pairs, 1)
        ]

    def find(self, name: str) -> str:
        """The column's name as the file spells it."""
        if found := self.spelling(name):
            return found
        advice = suggestion(name, self.names) + self.sheet.encoding_hint
        raise InputError(f"{self.path}: no column {name!r}. {advice}")

    def spelling(self, name: str) -> str | None:
        """As `find`, but None if there is no such column."""
        if name in self._positions:
            return name
        for key in (_unspaced, fold):
            wanted = key(name)
            found = [own for own in self._positions if key(own) == wanted != ""]
            if len(found) > 1:
                raise InputError(
                    f"{self.path}: {name!r} could be the column {found[0]!r} or {found[1]!r}. "
                    "Spell it as the file does."
                )
            if found:
                return found[0]
        return self.mapped.get(name)

    def cells(self, name: str) -> pa.ChunkedArray:
        """The column as the file holds it."""
        position = self._positions[self.find(name)]
        if position is None:
            raise InputError(
                f"{self.path}: several columns are named {name!r}. Rename all but one."
            )
        return self.sheet.columns[position]

    def numbers(self, name: str, infinite: bool = False) -> Array:
        """A column as floats, with NaN for a blank. Text may say `inf` only if `infinite`."""
        cells = self.cells(name)
        with self.blaming(name):
            if is_text(cells):
                values = parse_numbers(cells, self._decimal)
            elif pa.types.is_decimal(cells.type):  # by way of text, the nearest float is found
                values = parse_numbers(cells.cast(pa.string()), ".")
            elif _holds_numbers(cells):
                values = np.asarray(cells.cast(pa.float64(), safe=False))
            else:
                raise CellError(0, "is no number. Choose another column.")
            if not infinite and (self.sheet.separator or is_text(cells)):
                refuse(np.isinf(values), "is no finite number. Correct it, or leave it empty.")
        return values

    def is_numeric(self, name: str) -> bool:
        """Whether the column holds mostly numbers. `numbers` reports any cell that is none."""
        return _holds_numbers(self.cells(name))

    def times(self, name: str) -> Stamps:
        """The column's `.utc` times, with `.has_offset`."""
        cells = self.cells(name)
        with self.blaming(name):
            with suppress(OpenOrderError):
                return parse_dates(cells)
            try:
                return parse_dates(cells, self._order)
            except OpenOrderError as error:
                raise InputError(
                    f"{self.path}: every date fits both day-first and month-first "
                    f"({cells[error.row].as_py().strip()}). "
                    "Pass --dates day-first or --dates month-first."
                ) from None

    def days(self, name: str) -> Days:
        """Each date's local day, and NaT for a blank."""
        return self.times(name).days

    def text(self, name: str) -> NDArray[Any]:
        """Trimmed strings, with "" for an empty cell. `NA` and `TRUE` are text like any other."""
        return np.asarray(self.strings(name), object)

    def strings(self, name: str) -> pa.ChunkedArray:
        """As `text`, in Arrow's form."""
        with self.blaming(name):
            try:
                return trimmed(self.cells(name).cast(pa.string()).fill_null(""))
            except pa.ArrowException:
                raise CellError(0, "is no text. Choose another column.") from None

    @cached_property
    def date_column(self) -> str | None:
        """The column that is named like a date and starts with one, else the first of dates."""
        if "date" in self.mapped:
            return self.mapped["date"]
        columns, by_name = self.sheet.columns, named("date", self.names)
        sure = (i for i in by_name if fold(self.names[i]) == "date" or _starts_dated(columns[i]))
        others = (i for i in (*by_name, *range(len(columns))[:20]) if _holds_dates(columns[i]))
        return next((self.names[i] for i in chain(sure, others)), None)

    @cached_property
    def symbol_column(self) -> str | None:
        """The column that is named like a symbol and holds neither prices nor row numbers."""
        if "symbol" in self.mapped:
            return self.mapped["symbol"]
        for name in (self.names[i] for i in named("symbol", self.names)):
            if name != self.date_column and not (self.is_numeric(name) and self._measures(name)):
                return name
        return None

    def with_columns(self, columns: Mapping[str, str]) -> "Table":
        """With the entries of the settings' [columns] whose headers this file has."""
        for name in columns:
            if name not in FIELDS:
                raise InputError(f"columns: unknown name {name!r}. {suggestion(name, FIELDS)}")
        found = {name: own for name, header in columns.items() if (own := self.spelling(header))}
        return replace(self, mapped=found) if found else self

    def where(self, keep: Mask) -> "Table":
        """The marked rows."""
        if keep.all():
            return self
        rows, place = np.flatnonzero(keep), self.sheet.place
        mask = pa.array(keep)
        columns = [cells.filter(mask) for cells in self.sheet.columns]
        sheet = replace(self.sheet, columns=columns, place=lambda row: place(int(rows[row])))
        return replace(self, sheet=sheet)

    @cached_property
    def head(self) -> "Table":
        """Enough of the first rows to show what each column holds."""
        columns = [cells.slice(0, _HEAD) for cells in self.sheet.columns]
        return replace(self, sheet=replace(self.sheet, columns=columns))

    @contextmanager
    def blaming(self, name: str) -> Iterator[None]:
        """Word a fault in a cell of this column for the user."""
        try:
            yield
        except CellError as error:
            where, value = f"{self.path}", "its content"
            if error.row < len(self):
                where += f", {self.sheet.place(error.row)}"
                with suppress(OverflowError, ValueError):
                    value = repr(str(self.cells(name)[error.row].as_py() or "").strip()[:70])
            hint = "" if value.isascii() else self.sheet.encoding_hint
            raise InputError(f"{where}, column {name!r}: {value} {error}{hint}") from None

    def _measures(self, name: str) -> bool:
        """Whether a column of numbers holds quantities. Whole ones may be symbols, as in Tokyo."""
        fractions = matches(self.strings(name).slice(0, _SAMPLE), r"\d([.,]|e-)\d")
        return fold(name) == "index" or bool(fractions.any())

    @cached_property
    def _positions(self) -> dict[str, int | None]:
        counts = Counter(self.names)
        return {name: i if counts[name] == 1 else None for i, name in enumerate(self.names)}

    @cached_property
    def _decimal(self) -> str | None:
        texts = [cells for cells in self.sheet.columns if is_text(cells)]
        if self.sheet.separator and len(texts) < len(self.names):
            return "."  # some columns were converted as they were read
        rows = 1 + 5000 // len(texts)
        if mark := proven_decimal(_joined([cells.slice(0, rows) for cells in texts])):
            return mark
        numeric = filter(_holds_numbers, texts)
        if not self.decimal and self.sheet.separator != ";" and all(map(is_plain, numeric)):
            return "."  # the answer of the search below, much sooner
        everything = _joined(texts)
        return (
            proven_decimal(everything)
            or self.decimal
            or customary_decimal(everything, self.sheet.separator)
        )

    @cached_property
    def _order(self) -> str | None:
        dated = (cells for cells in self.sheet.columns if is_text(cells) and _holds_dates(cells))
        return self.dates or next(filter(None, map(proven_order, dated)), None)


def read_table(path: str | Path, **formats: str | None) -> Table:
    """The table in a text file, Parquet file or workbook, without titles, blank rows and totals.

    `formats` are `dates`, `decimal` and `encoding`, for what the file leaves open.
    """
    (table,) = read_parts(path, None, False, **formats)
    if not len(table):
        raise InputError(f"{table.path}: the file has no rows of data.")
    return table


def read_parts(
    path: str | Path,
    rows: int | None,
    footer: bool = False,
    *,
    dates: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
) -> Iterator[Table]:
    """A Parquet file in parts of so many rows, and any other file whole.

    With `footer`, the last rows stay even if they look like notes or totals.
    """
    for option, value, choices in (("dates", dates, ORDERS), ("decimal", decimal, (".", ","))):
        if value is not None and value not in choices:
            raise InputError(f"{option} is {value!r}. Choose {choices[0]!r} or {choices[1]!r}.")
    file, encoding = Path(path).expanduser(), encoding and text_encoding(encoding)
    suffix = file.suffix.lower()
    try:
        if not file.is_file():
            cause = "this is no regular file" if file.exists() else "no such file"
            raise InputError(f"{file}: {cause}. Name a CSV, Parquet or Excel file.")
        if suffix in _PARQUET:
            yield from (Table(file, sheet, dates, decimal) for sheet in read_parquet(file, rows))
        else:
            sheet = read_workbook(file) if is_workbook(file) else read_delimited(file, encoding)
            yield _without_filler(Table(file, sheet, dates, decimal), footer)
    except OSError as error:
        raise InputError(f"{file}: {error.strerror or 'it cannot be read'}.") from None


def frame_as_table(frame: "pd.DataFrame", name: str) -> Table:
    """A caller's frame as a file's table, so that one reader serves both."""
    frame = frame.reset_index(drop=all(n is None or n in frame for n in frame.index.names))
    mixed = [label for label, kind in frame.dtypes.items() if kind.kind == "O"]
    columns = [pa.array(cells) for _, cells in frame.astype(dict.fromkeys(mixed, "str")).items()]
    return Table(
        Path(name), sheet_of(Path(name), pa.table(columns, names=list(map(str, frame.columns))))
    )


def _unspaced(text: str) -> str:
    return "".join(text.casefold().split())


def _without_filler(table: Table, footer: bool) -> Table:
    """Drop blank rows, repeats of the header, a footer, and columns with no name or content."""
    header, columns = table.sheet.header, table.sheet.columns
    blank = _rows_like(columns, [""] * len(columns))
    table = table.where(~(blank | _rows_like(columns, header.written or [""] * len(columns))))
    columns, length = table.sheet.columns, len(table)
    last = min(length, max(5, 5000 // max(len(columns), 1)), _SAMPLE)
    if length and any(pa.types.is_date(c.type) and c[-1].is_valid for c in columns):
        last = 0  # the last row was read as a dated one
    tail = (cells.slice(length - last).cast(pa.string()).fill_null("") for cells in columns if last)
    rows = zip(*(cells.to_pylist() for cells in tail), strict=True)
    length -= 0 if footer else footer_length([list(row) for row in rows])
    columns = [cells.slice(0, length) for cells in columns]
    kept = [i for i, cells in enumerate(columns) if header.names[i] or len(_sample(cells, 1))]
    header = replace(
        header, names=[header.names[i] for i in kept], owners=[header.owners[i] for i in kept]
    )
    sheet = replace(table.sheet, header=header, columns=[columns[i] for i in kept])
    return replace(table, sheet=sheet)


def _rows_like(columns: list[pa.ChunkedArray], row: list[str]) -> Mask:
    alike = np.ones(len(columns[0]) if columns else 0, bool)
    # A converted column rules rows out sooner than one of text.
    for cells, text in sorted(zip(columns, row, strict=True), key=lambda pair: is_text(pair[0])):
        if not alike.any():
            break
        if is_text(cells):
            alike &= np.asarray(pc.equal(pc.utf8_trim(cells, " \t\xa0\ufeff\x1a"), text))
        else:
            alike &= ~present(cells) if cells.null_count else False
    return alike


def _joined(columns: list[pa.ChunkedArray]) -> pa.ChunkedArray:
    return pa.chunked_array([chunk for cells in columns for chunk in cells.chunks], pa.string())


def _sample(cells: pa.ChunkedArray, count: int = _SAMPLE) -> pa.ChunkedArray:
    """The first cells that are not blank."""
    for part in (cells.slice(0, count), cells):
        sample = (filled(part) if is_text(part) else part).drop_null()
        if len(sample) >= count:
            break
    return sample.slice(0, count)


def _holds_numbers(cells: pa.ChunkedArray) -> bool:
    if not is_text(cells):
        kinds = (pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal)
        return pa.types.is_boolean(cells.type) or any(kind(cells.type) for kind in kinds)
    sample = _sample(cells)
    return bool(2 * looks_numeric(sample).sum() > len(sample))


def _starts_dated(cells: pa.ChunkedArray) -> bool:
    for count in (1, _SAMPLE):  # only the steps between some numbers show them to be dates
        with suppress(CellError):
            return len(parse_dates(_sample(cells, count), ORDERS[0]).local) > 0
    return False


def _holds_dates(cells: pa.ChunkedArray) -> bool:
    if not is_text(cells):
        return bool(pa.types.is_timestamp(cells.type) or pa.types.is_date(cells.type))
    sample = _sample(cells)
    return bool(2 * looks_dated(sample).sum() > len(sample))
