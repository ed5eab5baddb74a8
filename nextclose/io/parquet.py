"""Parquet files."""

import re
from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from nextclose import limits
from nextclose.errors import InputError
from nextclose.io.cells import is_text, matches
from nextclose.io.columns import field_of
from nextclose.io.headers import Header
from nextclose.io.sheets import Sheet

_LEVELS = re.compile(r"\('(.*)', '(.*)'\)")  # how pandas flattens two rows of names
_OPEN_SPELLING = r"\d,\d|^\D*\d+\.\d{3}\b|^\d\d?[-/. ]\d\d?[-/. ]"  # 1,5 or 1.234 or 03/04/2024


def read_parquet(path: Path, rows: int | None = None) -> Iterator[Sheet]:
    """The file whole, or in parts of so many rows."""
    limits.check_limit(path, path.stat().st_size, limits.MAX_PARQUET_BYTES, "bytes")
    try:
        with path.open("rb") as source:
            about = pq.read_metadata(source)
            limits.check_limit(path, about.num_rows, limits.MAX_ROWS, "rows")
            limits.check_limit(path, about.num_columns, limits.MAX_COLUMNS, "columns")
            file = pq.ParquetFile(
                source,
                metadata=about,
                read_dictionary=[c.path for c in about.schema if c.physical_type == "BYTE_ARRAY"],
                pre_buffer=False,
                buffer_size=1 << 20,
            )
            first = 0
            for table in _parts(path, file, rows):
                table.validate(full=True)
                yield sheet_of(path, table, first)
                first += len(table)
    except (InputError, PermissionError):
        raise
    except (pa.ArrowException, OSError, ValueError) as error:
        cause = str(error).partition("\n")[0][:100].rstrip(". ")
        raise InputError(
            f"{path}: this is no readable Parquet file ({cause!r}). Write or copy it again."
        ) from None


def _parts(path: Path, file: pq.ParquetFile, rows: int | None) -> Iterator[pa.Table]:
    length, width = file.metadata.num_rows, file.metadata.num_columns
    if rows is None or length <= rows or _needs_whole_file(path, file):
        limits.check_limit(path, length * width, limits.MAX_CELLS, "cells")
        yield file.read()
    else:
        limits.check_limit(path, rows * width, limits.MAX_CELLS, "cells")
        for batch in file.iter_batches(rows):
            yield pa.Table.from_batches([batch])


def _needs_whole_file(path: Path, file: pq.ParquetFile) -> bool:
    """Whether dates or numbers are text, in a format that only the whole file can settle."""
    columns = _plain_columns(path, pa.Table.from_batches([next(file.iter_batches(10_000))]))
    return any(is_text(cells) and matches(cells, _OPEN_SPELLING).any() for cells in columns)


def sheet_of(path: Path, table: pa.Table, first: int = 0) -> Sheet:
    """Arrow's columns as a sheet, whose rows are numbered from `first`."""
    names, owners = [], []
    for written in table.column_names:
        name, owner = found.groups() if (found := _LEVELS.fullmatch(written)) else (written, "")
        if field_of(owner) and (not field_of(name) or name.isupper()):
            name, owner = owner, name
        names.append("" if name.startswith("__index_level_") else name.strip())
        owners.append(owner)
    columns = _plain_columns(path, table)
    return Sheet(Header(names, owners), columns, lambda row: f"row {first + row + 1}")


def _plain_columns(path: Path, table: pa.Table) -> list[pa.ChunkedArray]:
    """The columns unpacked. Text is measured first, since one long value can fill every row."""
    size = sum(
        pc.sum(pc.binary_length(chunk.dictionary).take(chunk.indices), min_count=0).as_py()
        for cells in table.columns
        for chunk in cells.chunks
        if pa.types.is_dictionary(cells.type) and is_text(chunk.dictionary)
    )
    limits.check_limit(path, size, limits.MAX_TEXT_BYTES, "bytes of text")
    return [_plain(cells) for cells in table.columns]


def _plain(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    """The column without a dictionary, and with one type for all text."""
    if pa.types.is_dictionary(cells.type):
        cells = cells.cast(cells.type.value_type)
    textual = cells.type in (pa.large_string(), pa.string_view(), pa.null())
    return cells.cast(pa.string()) if textual else cells
