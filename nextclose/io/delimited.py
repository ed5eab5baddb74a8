"""Text files: CSV, TSV and the like."""

import csv
import re
from collections import deque
from collections.abc import Iterator
from functools import lru_cache
from itertools import groupby, islice
from pathlib import Path
from typing import NamedTuple

import chardet
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from nextclose import limits
from nextclose.bars.table import CASH, VALUES
from nextclose.errors import InputError
from nextclose.io.cells import BLANKS, is_text
from nextclose.io.columns import field_of
from nextclose.io.headers import Header, Row, find_header
from nextclose.io.sheets import HEAD_ROWS, SET_ENCODING, Sheet, head_of, to_columns

# A table has too few letters to tell more apart: among all encodings, German was taken for Thai.
_ENCODINGS = (
    *("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"),
    *("cp1252", "gb18030", "cp932"),
)
_SEPARATORS = "\t;|,"  # on a tie the comma loses, since it may be a decimal mark
_FEW_LINES = 20
_NARROW = 16  # columns
_BLOCK = 1 << 21  # bytes that Arrow gives each thread
_PLAIN_NUMBERS = re.compile(r"(-?\d+(\.\d+)?(e[-+]?\d+)? )+")
_ISO_DATES = re.compile(r"(\d{4}-\d\d-\d\d )+")
_BARE_NUMBER = re.compile(r"\W*\d[\d.,]*\s*")


class _Text(NamedTuple):
    """A text file, and the encoding in which it is read."""

    path: Path
    encoding: str


def read_delimited(path: Path, encoding: str | None = None) -> Sheet:
    """The table in a text file. Without `encoding`, that is guessed."""
    size = path.stat().st_size
    limits.check_limit(path, size, limits.MAX_TEXT_BYTES, "bytes")
    text = _Text(path, encoding or _guess_encoding(path))
    count = _FEW_LINES if _names_prices(next(_lines(text), "")[:1000]) else HEAD_ROWS
    first_lines = [line[:100_000] for line in islice(_lines(text), count // 2) if line.strip()]
    separator = _find_separator(first_lines)
    head = head_of(row for _, row in islice(_records(text, separator), count))
    limits.check_limit(path, max(map(len, head), default=0), limits.MAX_COLUMNS, "columns")
    header = find_header(head)

    def line(row: int) -> int:
        return next(islice(_records(text, separator), header.start + row, None))[0]

    width = len(header.names)
    if width > _NARROW or size > limits.MAX_CELLS:  # even a blank line becomes a whole row
        limits.check_limit(path, width * _count_lines(path), limits.MAX_CELLS, "cells")
    columns: list[pa.ChunkedArray] = []
    sample = head[header.start :]
    if sample and separator != " ":
        for types in (_plain_types(header, sample, separator), [pa.string()] * width):
            if types and not columns:
                columns = _read_regular(text, separator, line(0) - 1, types)
    # Arrow takes a quote after a space for text.
    if any(pc.any(pc.starts_with(cells, ' "')).as_py() for cells in columns if is_text(cells)):
        columns = []
    columns = columns or to_columns(_checked_rows(text, separator, header), width)
    if any("\n" in cell for cells in columns if is_text(cells) for cell in cells[-1:].to_pylist()):
        deque(_records(text, separator, strict=True), 0)  # an open quote runs to the file's end
    guess = None if encoding or text.encoding.startswith("utf") else text.encoding
    return Sheet(header, columns, lambda row: f"line {line(row)}", separator, guess)


@lru_cache(maxsize=64)
def _names_prices(line: str) -> bool:
    """Whether a line is the header of plain bars, so that no table is sought further down."""
    return {"date", "open", "close"} <= set(map(field_of, line.strip().split(",")))


def _guess_encoding(path: Path) -> str:
    with path.open("rb") as file:
        start = file.read(chardet.DEFAULT_MAX_BYTES + 1)
    guess = chardet.detect(start, include_encodings=_ENCODINGS, compat_names=False)["encoding"]
    return "utf-8" if guess in (None, "ascii") else str(guess)


def _lines(text: _Text) -> Iterator[str]:
    path = text.path
    try:
        with path.open(encoding=text.encoding, newline="") as file:
            while line := file.readline(limits.MAX_LINE_LENGTH + 1):
                limits.check_limit(path, len(line), limits.MAX_LINE_LENGTH, "characters in a line")
                yield line.removeprefix("\ufeff")
    except UnicodeError:
        raise InputError(f"{path}: this is no text in {text.encoding}. {SET_ENCODING}") from None


def _count_lines(path: Path) -> int:
    with path.open("rb") as file:
        blocks = (np.frombuffer(block, np.uint8) for block in iter(lambda: file.read(1 << 20), b""))
        return sum(max(int(np.count_nonzero(block == end)) for end in b"\n\r") for block in blocks)


def _find_separator(first_lines: list[str]) -> str:
    """The mark that splits the longest run of lines into the same number of cells."""
    lines = [re.sub(r'"[^"]*"', "x", line) for line in first_lines]

    def longest_run(mark: str) -> int:
        counts = (len(line.split(mark.strip(" ") or None)) for line in lines)
        return max((len(list(run)) for count, run in groupby(counts) if count > 1), default=0)

    best = max(_SEPARATORS, key=longest_run)
    if longest_run(" ") > 2 * longest_run(best) and 2 * sum(best in x for x in lines) < len(lines):
        return " "
    return best if longest_run(best) else ","


def _records(text: _Text, separator: str, strict: bool = False) -> Iterator[tuple[int, Row]]:
    """Each row, with the line on which it starts."""
    lines = (line.strip() + "\n" for line in _lines(text)) if separator == " " else _lines(text)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)
    line = 1
    try:
        for row in reader:
            yield line, row
            line = reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"{text.path}, line {line}: {error}. Is a quote left open?") from None


def _plain_types(header: Header, sample: list[Row], separator: str) -> list[pa.DataType]:
    """Types for a CSV that starts as programs write it. Converting while reading is faster."""
    if separator != "," or any("," in cell for row in sample for cell in row):
        return []
    rows = [row for row in sample if len(row) == len(header.names)]
    types = []
    for name, *cells in zip(header.names, *rows, strict=True):
        text = " ".join(cell for cell in cells if cell not in BLANKS) + " "
        field = field_of(name)
        # Whole numbers may be codes, such as 0700, unless the name says otherwise.
        measured = field in (*VALUES, *CASH) or ("." in text and field != "symbol")
        plain = pa.float64() if measured and _PLAIN_NUMBERS.fullmatch(text) else pa.string()
        types.append(pa.date32() if _ISO_DATES.fullmatch(text) else plain)
    return types if pa.float64() in types else []


def _read_regular(
    text: _Text, separator: str, skip: int, types: list[pa.DataType]
) -> list[pa.ChunkedArray]:
    """The columns at Arrow's speed, or none if a row does not fit the types."""
    names = [str(i) for i in range(len(types))]
    all_text = set(types) == {pa.string()}
    try:
        table = pyarrow.csv.read_csv(
            pa.input_stream(text.path, compression=None),
            pyarrow.csv.ReadOptions(
                column_names=names,
                skip_rows=skip,
                block_size=max(_BLOCK, len(types) << 12),
                encoding=text.encoding,
                use_threads=text.path.stat().st_size > _BLOCK,
            ),
            pyarrow.csv.ParseOptions(
                delimiter=separator, ignore_empty_lines=False, newlines_in_values=all_text
            ),
            pyarrow.csv.ConvertOptions(
                column_types=dict(zip(names, types, strict=True)), null_values=list(BLANKS)
            ),
        )
    except (pa.ArrowInvalid, UnicodeError):
        return []
    return list(table.columns)


def _checked_rows(text: _Text, separator: str, header: Header) -> Iterator[Row]:
    """The rows of data. A note may be short, but numbers must stay in their columns."""
    width = len(header.names)
    named = max((i + 1 for i, name in enumerate(header.names) if name), default=width)
    if named and field_of(header.names[named - 1]) == "volume":
        named -= 1  # Stooq leaves it off where it has none
    for line, row in islice(_records(text, separator), header.start, None):
        long = len(row) > width and any(cell.strip() for cell in row[width:])
        if long or (len(row) < named and any(map(_BARE_NUMBER.fullmatch, row[1:]))):
            cause = f"a {separator!r} inside a cell" if long else "a line that was cut short"
            raise InputError(
                f"{text.path}, line {line}: {len(row)} cells, where the table has {width} "
                f"columns. Look for {cause}."
            )
        yield row
