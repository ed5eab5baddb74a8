"""Tables as the CSV, Excel or Parquet file that --out names."""

import codecs
from collections.abc import Iterable
from itertools import chain
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from nextclose import limits
from nextclose.outfile import replacing

_FORMULA = r"^([=+\-@\t\r])"  # how a cell of a CSV file begins that a spreadsheet would run


def check_rows(out: Path, rows: int) -> None:
    """Refuse more rows than the kind of file can hold."""
    if out.suffix.lower() == ".xlsx":
        remedy = "Narrow the dates or the symbols, or end the name in .csv or .parquet."
        limits.check_limit(out, rows, limits.MAX_SHEET_ROWS, "rows", remedy)


def export(tables: Iterable[pa.Table], out: Path) -> None:
    """Write one or more tables of one schema to a file, which appears whole or not at all."""
    write = {".csv": _write_csv, ".xlsx": _write_workbook, ".parquet": _write_parquet}
    rest = iter(tables)
    first = next(rest)
    with replacing(out) as new:
        write[out.suffix.lower()](chain([first], rest), first.schema, new)


def _write_parquet(tables: Iterable[pa.Table], schema: pa.Schema, file: Path) -> None:
    import pyarrow.parquet as pq

    repetitive = [field.name for field in schema if not pa.types.is_floating(field.type)]
    with pq.ParquetWriter(file, schema, use_dictionary=repetitive) as writer:
        for table in tables:
            writer.write(table)


def _write_csv(tables: Iterable[pa.Table], schema: pa.Schema, file: Path) -> None:
    from pyarrow.csv import CSVWriter

    with file.open("wb") as sink:
        sink.write(codecs.BOM_UTF8)  # without which Excel guesses another encoding
        with CSVWriter(sink, schema) as writer:
            for table in tables:
                writer.write(pa.table([*map(_without_formulas, table.columns)], schema=schema))


def _without_formulas(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    is_text = cells.type in (pa.string(), pa.large_string())
    return pc.replace_substring_regex(cells, _FORMULA, r"'\1") if is_text else cells


def _write_workbook(tables: Iterable[pa.Table], schema: pa.Schema, file: Path) -> None:
    from xlsxwriter import Workbook
    from xlsxwriter.exceptions import FileCreateError

    options = {"constant_memory": True, "tmpdir": file.parent, "use_zip64": True}
    options |= {"remove_timezone": True, "nan_inf_to_errors": True}
    try:
        with Workbook(file, options) as book:
            _fill(book, tables, schema, file)
    except FileCreateError as error:
        raise error.args[0] from None  # the system's own error, such as a full disk


def _fill(book: Any, tables: Iterable[pa.Table], schema: pa.Schema, file: Path) -> None:
    sheet, row = book.add_worksheet(), 0
    sheet.add_write_handler(str, type(sheet).write_string)  # never a formula or a link
    for at, field in enumerate(schema):
        is_time = pa.types.is_timestamp(field.type)
        style = {"num_format": "yyyy-mm-dd" + " hh:mm:ss" * is_time}
        dated = book.add_format(style) if pa.types.is_temporal(field.type) else None
        sheet.set_column(at, at, max(len(field.name) + 2, 19 if is_time else 11), dated)
    sheet.write_row(0, 0, schema.names, book.add_format({"bold": True}))
    sheet.freeze_panes(1, 0)
    for table in tables:
        check_rows(file, row + len(table))
        for batch in table.to_batches(10_000):
            for values in zip(*batch.to_pydict().values(), strict=True):
                sheet.write_row(row := row + 1, 0, values)
