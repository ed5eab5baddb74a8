"""Daily bars from files, as received: the checks on bars come later."""

import warnings
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from nextclose import limits
from nextclose.arrays import Array, Days
from nextclose.bars.grouping import combine
from nextclose.bars.table import OWN, Bars
from nextclose.errors import InputError
from nextclose.io.cells import CellError, filled, is_text, matches, present, refuse
from nextclose.io.dates import Stamps
from nextclose.io.filenames import symbol_from_name
from nextclose.io.layouts import Fields, Layout, find_layout
from nextclose.io.spacing import check_daily, check_local
from nextclose.io.tables import EXTENSIONS, Table, read_parts
from nextclose.text import some

CHUNK_ROWS = 1 << 20

_SKIPPED = (".", "_", "~$", "readme", "license")
_EVENT = r"(?i)\d.*(dividend|split|capital gain)"  # a row of Yahoo's web table that is no bar
_RATIO = r"^(?P<new>\d+(?:\.\d+)?) ?[:/] ?(?P<old>\d+(?:\.\d+)?)"
_SHARE_SERIES = ("EQ", "BE", "BZ", "SM", "ST")  # NSE lists block deals and bonds beside these
_SYMBOL_RULE = f"is no symbol. Use 1 to {limits.MAX_SYMBOL_LENGTH} printable characters."


def price_files(path: str | Path) -> list[Path]:
    """The file itself, or a folder's price files by name. A folder with none is searched deeper."""
    top = Path(path).expanduser()
    try:
        if not top.exists():
            raise InputError(f"{top}: no such file or folder.")
        files = _files_in(top) if top.is_dir() else [top]
    except OSError as error:
        raise InputError(f"{error.filename}: {error.strerror}.") from None
    if not files:
        raise InputError(f"{top}: the folder has no price files ({', '.join(EXTENSIONS)}).")
    return files


def _files_in(folder: Path) -> list[Path]:
    entries = sorted(e for e in folder.iterdir() if not e.name.lower().startswith(_SKIPPED))
    files = [entry for entry in entries if entry.suffix.lower() in EXTENSIONS and entry.is_file()]
    below = (entry for entry in entries if entry.is_dir() and not entry.is_symlink())
    return files or [file for entry in below for file in _files_in(entry)]


def read_prices(
    path: str | Path,
    *,
    symbol: str | None = None,
    dates: str | None = None,
    columns: Mapping[str, str] | None = None,
    decimal: str | None = None,
    keep: Sequence[str] = (),
) -> pd.DataFrame:
    """Read the daily bars in a CSV, Parquet or xlsx file, or in a folder of them.

    Args:
        path: The file or folder.
        symbol: The name for a file's one symbol. By default it comes from a column, or else from
            the file's name.
        dates: "day-first" or "month-first", for a file whose dates fit both.
        columns: The file's header for each of our names that is not recognised, such as
            `{"close": "Settlement"}`.
        decimal: "." or ",", for a file whose numbers fit both.
        keep: Further columns to give, such as a signal for the feature `column(NAME)`.

    Returns:
        A row for each bar that has a close, grouped by symbol and oldest first. The columns are
        symbol, date, open, high, low, close, adj_close, volume, split and rebased, with NaN for a
        value that the file lacks. The bars are not checked yet.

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
    files = price_files(path)
    if symbol is not None and len(files) > 1:
        raise InputError(
            f"{path}: --symbol names one file's symbol, but here are {len(files)} files."
        )
    keep = [keep] if isinstance(keep, str) else keep
    read = partial(read_chunks, symbol=symbol, dates=dates, columns=columns, decimal=decimal)
    parts = [part for file in files for part in read(file, keep=keep)]
    if lacking := [name for name in keep if not any(name in part.columns for part in parts)]:
        raise InputError(f"{path}: there is no column {lacking[0]!r} to keep.")
    symbols = dict.fromkeys(name for part in parts for name in part.symbols)
    limits.check_limit(path, len(symbols), limits.MAX_SYMBOLS, "symbols", "Read fewer at once.")
    bars = combine(parts, list(symbols))
    if len(parts) > 1:  # files may overlap, and come in any order
        bars = bars.in_order()
    bars = bars.where(~np.isnan(bars.close))
    if empty := [name for name, count in zip(bars.symbols, bars.counts, strict=True) if not count]:
        warnings.warn(f"{path}: no prices for {some(empty)}.", stacklevel=2)
    return bars.to_frame()


def read_chunks(
    file: str | Path,
    *,
    symbol: str | None = None,
    dates: str | None = None,
    columns: Mapping[str, str] | None = None,
    decimal: str | None = None,
    keep: Sequence[str] = (),
) -> Iterator[Bars]:
    """One file's rows, with empty ones, duplicates and bad prices. A symbol may span chunks."""
    if symbol is not None and not _is_symbol(symbol := symbol.strip()):
        raise InputError(f"{symbol[:70]!r} {_SYMBOL_RULE}")
    layout = None
    seen: dict[str, None] = {}
    for table in read_parts(file, CHUNK_ROWS, dates=dates, decimal=decimal):
        if not len(table):
            if table.sheet.header.written is None and table.symbol_column:
                return  # a store keeps an empty Parquet file, so that its folder always opens
            raise InputError(f"{table.path}: the file has no rows of prices.")
        layout = layout or find_layout(table, columns)
        bars = _bars(
            table, layout, first=not seen, name=symbol or symbol_from_name(table.path), keep=keep
        )
        seen |= dict.fromkeys(bars.symbols)
        limits.check_limit(table.path, len(seen), limits.MAX_SYMBOLS, "symbols")
        if symbol is not None and len(seen) > 1:
            raise InputError(
                f"{table.path}: the file names several symbols ({some(list(seen))}), so --symbol "
                "cannot name it. Leave the option out."
            )
        yield bars if symbol is None else replace(bars, symbols=(symbol,))


def _bars(table: Table, layout: Layout, first: bool, name: str, keep: Sequence[str]) -> Bars:
    table, splits = _without_events(_shares_only(table), layout)
    stamps = table.times(layout.date)
    if (undated := np.isnat(stamps.local)).any():
        _refuse_undated_closes(table.where(undated), layout)
        table = table.where(~undated)
        stamps = Stamps(stamps.local[~undated], stamps.offset[~undated])
    if not len(table):
        raise InputError(f"{table.path}: the file has no rows of prices.")
    days = stamps.days
    date = pa.array(days)
    own = {OWN + name: _own(table, found) for name in keep if (found := table.spelling(name))}
    parts = []
    for owner, fields in layout.groups.items():
        values = _values(table, fields)
        for day, ratio in splits:
            values["split"] = np.where(days == day, ratio, values.get("split", np.nan))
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
    return bars


def _values(table: Table, fields: Fields) -> dict[str, np.ndarray]:
    values: dict[str, np.ndarray] = {}
    for field, name in fields.items():
        if field == "rebased":
            values[field] = matches(table.strings(name), "(?i)^(true|1)$")
        elif field == "split":
            values[field] = _splits(table, name)
        else:
            values[field] = table.numbers(name)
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


def _without_events(table: Table, layout: Layout) -> tuple[Table, list[tuple[Days, float]]]:
    """The rows that are bars, and the day and ratio of each split among the others."""
    name = layout.groups.get("", {}).get("open")
    if name is None or layout.symbol or not is_text(table.cells(name)):
        return table, []
    events = matches(table.cells(name), _EVENT)
    if not events.any():
        return table, []
    days, ratios = table.days(layout.date)[events], _ratios(table.where(events).strings(name))
    return table.where(~events), [(d, r) for d, r in zip(days, ratios, strict=True) if r > 0]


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
    return pa.repeat(symbol, len(table))


def _times_a_day(table: Table, layout: Layout, stamps: Stamps) -> float:
    clock = pd.factorize(table.text(layout.time))[0] if layout.time else 0
    written = pd.DataFrame({"local": stamps.local, "clock": clock})
    return len(written.drop_duplicates()) / len(np.unique(stamps.days))
