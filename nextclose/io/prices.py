"""Daily bars from files, as received: the checks on bars come later."""

import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from nextclose import limits
from nextclose.arrays import Array, Days
from nextclose.bars.grouping import combine
from nextclose.bars.merge import merge_bars
from nextclose.bars.rows import superseded
from nextclose.bars.table import CASH, OWN, Bars
from nextclose.errors import InputError
from nextclose.io.cells import CellError, filled, is_text, matches, present, refuse
from nextclose.io.columns import SIGNED, fold
from nextclose.io.dates import Stamps
from nextclose.io.filenames import symbol_from_name
from nextclose.io.folders import price_files
from nextclose.io.layouts import Fields, Layout, find_layout
from nextclose.io.remarks import Remark, each_once, on_layout
from nextclose.io.spacing import check_daily, check_local, check_week, days_late
from nextclose.io.tables import Table, read_parts
from nextclose.text import MOST_NAMED, some

CHUNK_ROWS = 1 << 20

_EVENT = r"(?i)\d.*(dividend|split|capital gain)"  # a row of Yahoo's web table that is no bar
_RATIO = r"^(?P<new>\d+(?:\.\d+)?) ?[:/] ?(?P<old>\d+(?:\.\d+)?)"
_SHARE_SERIES = ("EQ", "BE", "BZ", "SM", "ST")  # NSE lists block deals and bonds beside these
_DAY_LATE = (
    "its bars are stamped in the small hours of Tuesday to Saturday, as a western market's closes "
    "are in an eastern time zone. Each is taken for the day before."
)
_SYMBOL_RULE = f"is no symbol. Use 1 to {limits.MAX_SYMBOL_LENGTH} printable characters."


def read_prices(
    path: str | Path,
    *,
    symbol: str | None = None,
    dates: str | None = None,
    columns: Mapping[str, str] | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    keep: Sequence[str] = (),
) -> pd.DataFrame:
    """Read the daily bars in a CSV, Parquet or Excel file, or in a folder of them.

    Args:
        path: The file or folder.
        symbol: The name for a file's one symbol. By default it comes from a column, or else from
            the file's name.
        dates: "day-first" or "month-first", for a file whose dates fit both.
        columns: The file's header for each of our names that is not recognised, such as
            `{"close": "Settlement"}`.
        decimal: "." or ",", for a file whose numbers fit both.
        encoding: Such as "cp1250", for a text file whose encoding is guessed wrongly.
        keep: Further columns to give, such as a signal for the feature `column(NAME)`.

    Returns:
        A row for each bar that has a close, grouped by symbol and oldest first. The columns are
        symbol, date, open, high, low, close, adj_close, volume, split, rebased, dividend and
        capital_gain, with NaN for a value that the file lacks. The bars are not checked yet.
        A warning names any column that looks like a part of the bar and is not used.

    Raises:
        InputError: A file cannot be read, or is ambiguous. The message says where, and what to do.

    Example:
        >>> from pathlib import Path
        >>> import nextclose
        >>> _ = Path("ACME.csv").write_text("Date;Close\\n08.03.2024;12,5\\n07.03.2024;12,25\\n")
        >>> nextclose.read_prices("ACME.csv")[["symbol", "date", "close"]]
          symbol       date  close
        0   ACME 2024-03-07  12.25
        1   ACME 2024-03-08  12.50
    """
    keep, remarks = [keep] if isinstance(keep, str) else keep, list[Remark]()
    formats = {"dates": dates, "decimal": decimal, "encoding": encoding}
    bars = read_files(path, remarks, symbol=symbol, columns=columns, keep=keep, **formats)
    if lacking := [name for name in keep if name not in bars.columns]:
        raise InputError(f"{path}: there is no column {lacking[0]!r} to keep.")
    bars = bars.where(~np.isnan(bars.close))
    if empty := [name for name, count in zip(bars.symbols, bars.counts, strict=True) if not count]:
        remarks.append(Remark(Path(path), f"no prices for {some(empty)}."))
    for line in each_once(remark for remark in remarks if remark.is_warning)[:MOST_NAMED]:
        warnings.warn(line, stacklevel=2)
    return bars.to_frame()


def read_files(path: str | Path, remarks: list[Remark], **options: Any) -> Bars:
    """The rows of a file or a folder. `options` are those of `read_chunks`."""
    files = price_files(path)
    if options.get("symbol") is not None and len(files) > 1:
        raise InputError(
            f"{path}: --symbol names one file's symbol, but here are {len(files)} files."
        )
    parts = {file: list(read_chunks(file, remarks, **options)) for file in files}
    chunks = [chunk for own in parts.values() for chunk in own]
    symbols = dict.fromkeys(name for chunk in chunks for name in chunk.symbols)
    limits.check_limit(path, len(symbols), limits.MAX_SYMBOLS, "symbols", "Read fewer at once.")
    bars = combine(chunks, list(symbols))
    if len(chunks) > 1:  # they may overlap, and come in any order
        bars = bars.in_order()
    if len(files) == 1 or not (repeated := np.unique(bars.owner[superseded(bars)])).size:
        return bars
    merged = [_merged(bars.select([bars.symbols[i]]), parts, remarks) for i in repeated]
    return combine([bars.where(~np.isin(bars.owner, repeated)), *merged], bars.symbols)


def _merged(rows: Bars, parts: Mapping[Path, list[Bars]], remarks: list[Remark]) -> Bars:
    """One symbol's rows from files that overlap, merged as an ingest merges them."""
    (symbol,) = rows.symbols
    held = {file: [c for c in chunks if symbol in c.position] for file, chunks in parts.items()}
    versions = {
        file: combine(chunks, [symbol]).in_order() for file, chunks in held.items() if chunks
    }
    files = sorted(versions, key=lambda file: (versions[file].date[-1], file.stat().st_mtime))
    bars = versions[files[0]]
    for earlier, file in pairwise(files):
        merged = merge_bars(bars, versions[file], (str(earlier), str(file)))
        if merged.refused:
            raise InputError(f"{symbol}: {merged.refused}")
        if merged.note:
            remarks.append(Remark(file, f"{symbol} is in {earlier} too. {merged.note}"))
        bars = merged.bars
    at = rows.date.searchsorted(bars.date, "right") - 1
    return replace(bars, columns={name: values[at] for name, values in rows.columns.items()})


def read_chunks(
    file: str | Path,
    remarks: list[Remark],
    *,
    symbol: str | None = None,
    columns: Mapping[str, str] | None = None,
    keep: Sequence[str] = (),
    **formats: str | None,
) -> Iterator[Bars]:
    """One file's rows, with empty ones, duplicates and bad prices. A symbol may span chunks.

    What the user should know of the reading is added to `remarks`. `formats` are as for
    `read_table`.
    """
    if symbol is not None and not _is_symbol(symbol := symbol.strip()):
        raise InputError(f"{symbol[:70]!r} {_SYMBOL_RULE}")
    layout = None
    seen: dict[str, None] = {}
    for table in read_parts(file, CHUNK_ROWS, False, **formats):
        if not len(table):
            if table.sheet.header.written is None and table.symbol_column:
                return  # a store keeps an empty Parquet file, so that its folder always opens
            raise InputError(f"{table.path}: the file has no rows of prices.")
        if layout is None:
            layout = find_layout(table, columns)
            remarks += on_layout(table, layout, keep)
        name = symbol or symbol_from_name(table.path)
        bars = _bars(table, layout, not seen, name, keep, remarks)
        if not all(map(str.isascii, bars.symbols)) and (hint := table.sheet.encoding_hint):
            remarks.append(Remark(table.path, f"check the letters of its symbols.{hint}"))
        seen |= dict.fromkeys(bars.symbols)
        limits.check_limit(table.path, len(seen), limits.MAX_SYMBOLS, "symbols")
        if symbol is not None and len(seen) > 1:
            raise InputError(
                f"{table.path}: the file names several symbols ({some(list(seen))}), so --symbol "
                "cannot name it. Leave the option out."
            )
        yield bars if symbol is None else replace(bars, symbols=(symbol,))


def _bars(
    table: Table, layout: Layout, first: bool, name: str, keep: Sequence[str], remarks: list[Remark]
) -> Bars:
    table, events = _without_events(_shares_only(table), layout)
    stamps = table.times(layout.date)
    if (undated := np.isnat(stamps.local)).any():
        _refuse_undated_closes(table.where(undated), layout)
        table = table.where(~undated)
        stamps = Stamps(stamps.local[~undated], stamps.offset[~undated])
    if not len(table):
        raise InputError(f"{table.path}: the file has no rows of prices.")
    days = stamps.days
    if (late := days_late(table.path, stamps)).any():
        days = days - late.astype("timedelta64[D]")
        remarks.append(Remark(table.path, _DAY_LATE))
    date = pa.array(days)
    own = {OWN + name: _own(table, found) for name in keep if (found := table.spelling(name))}
    parts = []
    for owner, fields in layout.groups.items():
        values = _values(table, fields)
        for field, day, value in events:
            values[field] = np.where(days == day, value, values.get(field, np.nan))
        owners = (
            read_symbols_column(table, layout.symbol)
            if layout.symbol
            else _only(table, owner or name)
        )
        parts.append(pa.table({"symbol": owners, "date": date, **values, **own}))
    bars = Bars.from_arrow(pa.concat_tables(parts, promote_options="default"))
    if first:
        check_daily(table.path, bars, lambda: _times_a_day(table, layout, stamps))
        check_local(table.path, stamps)
        check_week(table.path, bars)
    return bars


def _values(table: Table, fields: Fields) -> dict[str, np.ndarray]:
    values: dict[str, np.ndarray] = {}
    for field, name in fields.items():
        if field == "rebased":
            values[field] = matches(table.strings(name), "(?i)^(true|1)$")
        elif field == "split":
            values[field] = _splits(table, name)
        elif field in CASH:
            with suppress(InputError):  # it only serves a check, so words in it stop no reading
                values[field] = table.numbers(name)
        else:  # the checks blank an infinite value, but no bar stands without its close
            numbers = table.numbers(name, field != "close" or name == fields.get("adj_close"))
            values[field] = np.abs(numbers) if fold(name) in SIGNED else numbers
    return values


def _own(table: Table, name: str) -> pa.ChunkedArray:
    """A column of the user's own, as numbers if it holds mostly those or flags, else as text."""
    if table.is_numeric(name):
        return pa.chunked_array([table.numbers(name)])
    text = filled(table.strings(name))
    if (matches(text, "(?i)^(true|false)$") == present(text)).all():
        return text.cast(pa.bool_()).cast(pa.float64())
    return text


def _splits(table: Table, name: str) -> Array:
    """Each day's split ratio, or NaN. Vendors write 0 or 1 on a day without a split."""
    ratios = table.numbers(name) if table.is_numeric(name) else _ratios(table.strings(name))
    return np.where((ratios > 0) & (ratios != 1), ratios, np.nan)


def _ratios(cells: pa.ChunkedArray) -> Array:
    """4 for "4:1", and NaN for any other text."""
    found = pc.extract_regex(cells, _RATIO)
    new, old = (np.asarray(pc.struct_field(found, i).cast(pa.float64())) for i in (0, 1))
    ratios: Array = new / np.where(old > 0, old, np.nan)
    return ratios


def _shares_only(table: Table) -> Table:
    if name := table.spelling("series") or table.spelling("SctySrs"):
        shares = np.asarray(pc.is_in(table.strings(name), pa.array(_SHARE_SERIES)))
        return table.where(shares) if shares.any() else table
    return table


def _without_events(table: Table, layout: Layout) -> tuple[Table, list[tuple[str, Days, float]]]:
    """The rows that are bars, and the field, day and value of each event among the others."""
    name = layout.groups.get("", {}).get("open")
    if name is None or layout.symbol or not is_text(table.cells(name)):
        return table, []
    events = matches(table.cells(name), _EVENT)
    if not events.any():
        return table, []
    days, cells = table.days(layout.date)[events], table.where(events).strings(name)
    columns = {"split": _ratios(cells)}
    for field in CASH:
        found = pc.extract_regex(cells, rf"(?i)^(?P<cash>\d*\.?\d+) ?{field.replace('_', ' ')}")
        columns[field] = np.asarray(pc.struct_field(found, 0).cast(pa.float64()))
    listed = [(f, days[i], own[i]) for f, own in columns.items() for i in np.flatnonzero(own > 0)]
    return table.where(~events), listed


def _refuse_undated_closes(undated: Table, layout: Layout) -> None:
    closes = [undated.numbers(fields["close"]) for fields in layout.groups.values()]
    with undated.blaming(layout.date):
        refuse(
            np.isfinite(closes).sum(axis=0) > 0,
            "is no date, yet the row has a close. Add its date.",
        )


def _is_symbol(text: str) -> bool:
    return 0 < len(text) <= limits.MAX_SYMBOL_LENGTH and text.isprintable()


def read_symbols_column(table: Table, name: str) -> pa.ChunkedArray:
    """The column's text, once every cell is seen to be a symbol."""
    symbols = table.strings(name)
    distinct = pc.unique(symbols)
    limits.check_limit(table.path, len(distinct), limits.MAX_SYMBOLS, "symbols")
    for symbol in distinct.to_pylist():
        if not _is_symbol(symbol):
            with table.blaming(name):
                raise CellError(pc.index(symbols, symbol).as_py(), _SYMBOL_RULE)
    return symbols


def _only(table: Table, symbol: str) -> pa.Array:
    if not _is_symbol(symbol):
        raise InputError(f"{table.path}: {symbol[:70]!r} {_SYMBOL_RULE}")
    return pa.DictionaryArray.from_arrays(np.zeros(len(table), np.int32), [symbol], safe=False)


def _times_a_day(table: Table, layout: Layout, stamps: Stamps) -> float:
    clock = pd.factorize(table.text(layout.time))[0] if layout.time else 0
    written = pd.DataFrame({"local": stamps.local, "clock": clock})
    return len(written.drop_duplicates()) / len(np.unique(stamps.days))
