"""Workbooks: Excel's, old and new, and OpenDocument's."""

import zipfile
from collections.abc import Iterator
from decimal import Decimal
from itertools import islice
from math import isfinite
from pathlib import Path

from python_calamine import (
    CalamineError,
    CalamineSheet,
    CalamineWorkbook,
    CellError,
    SheetVisibleEnum,
)

from nextclose import limits
from nextclose.errors import InputError
from nextclose.io.columns import field_of
from nextclose.io.headers import Row, find_header, has_values, shapes
from nextclose.io.sheets import HEAD_ROWS, Sheet, head_of, to_columns

WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".xlsb", ".ods")


def read_workbook(path: Path) -> Sheet:
    """The one sheet that holds a table, or else the one that holds prices."""
    try:
        limits.check_limit(
            path, _size(path), limits.MAX_WORKBOOK_BYTES, "bytes unpacked", "Save it as CSV."
        )
        with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
            return _read_sheet(path, _choose_sheet(path, book))
    except (CalamineError, zipfile.BadZipFile) as error:
        raise InputError(
            f"{path}: this is no readable workbook ({str(error)[:100]!r}). Save it again as xlsx "
            "or CSV."
        ) from None


def is_workbook(path: Path) -> bool:
    """By its name. Some sites call their tab-separated text `.xls`, which Excel opens too."""
    if path.suffix.lower() != ".xls":
        return path.suffix.lower() in WORKBOOKS
    with path.open("rb") as file:
        return file.read(2) in (b"\xd0\xcf", b"PK")


def _size(path: Path) -> int:
    if not zipfile.is_zipfile(path):
        return path.stat().st_size
    with zipfile.ZipFile(path) as archive:
        return sum(entry.file_size for entry in archive.infolist())


def _choose_sheet(path: Path, book: CalamineWorkbook) -> CalamineSheet:
    def sheet(name: str) -> CalamineSheet:
        return book.get_sheet_by_name(name, load_merged_cells=False)

    shown = [one.name for one in book.sheets_metadata if one.visible == SheetVisibleEnum.Visible]
    if not shown:
        raise InputError(f"{path}: every sheet is hidden. Show the one that holds the table.")
    if len(shown) == 1:
        return sheet(shown[0])
    merits = [_merit(head_of(_rows(path, sheet(name), HEAD_ROWS))) for name in shown]
    best = [name for name, merit in zip(shown, merits, strict=True) if merit == max(merits)]
    if len(best) > 1 and any(max(merits)):
        raise InputError(
            f"{path}: the sheets {best[0]!r} and {best[1]!r} both hold a table. "
            "Save each as a file of its own."
        )
    return sheet(best[0])


def _merit(head: list[Row]) -> tuple[bool, ...]:
    rows = sum(has_values(shape) and len(shape) > 1 for shape in shapes(head))
    fields = {field_of(name) for name in find_header(head).names}
    return rows > 0 and {"date", "close"} <= fields, rows > 2, rows > 0


def _read_sheet(path: Path, sheet: CalamineSheet) -> Sheet:
    rows = list(_rows(path, sheet))
    header = find_header(head_of(rows))
    columns = to_columns(islice(rows, header.start, None), len(header.names))
    return Sheet(header, columns, lambda row: f"row {header.start + row + 1}")


def _rows(path: Path, sheet: CalamineSheet, count: int | None = None) -> Iterator[Row]:
    last_row, last_column = sheet.end or (-1, -1)
    limits.check_limit(path, (last_row + 1) * (last_column + 1), limits.MAX_WORKBOOK_CELLS, "cells")
    characters = 0
    for values in sheet.to_python(skip_empty_area=False, nrows=count, preserve_errors=True):
        row = [_text(value) for value in values]
        characters += sum(map(len, row))  # one long text, stored once, can fill every cell
        limits.check_limit(path, characters, limits.MAX_WORKBOOK_BYTES, "characters")
        yield row


def _text(value: object) -> str:
    """A cell as text. A number gets no decimal mark, so it reads rightly in either convention."""
    if not isinstance(value, float) or not isfinite(value):
        return value.value if isinstance(value, CellError) else str(value)
    if value.is_integer():
        return str(int(value))
    sign, digits, exponent = Decimal(repr(value)).as_tuple()
    return f"{'-' if sign else ''}{''.join(map(str, digits))}e{exponent}"
