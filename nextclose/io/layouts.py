"""Which of a table's columns hold which prices, and whose."""

import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from nextclose.arrays import Array
from nextclose.bars.table import CASH, VALUES
from nextclose.errors import InputError
from nextclose.io import likeness
from nextclose.io.columns import LETTERS, field_of, fold, named, split_name
from nextclose.io.filenames import is_filler, looks_like_ticker, symbol_from_name
from nextclose.io.tables import Table

Fields = dict[str, str]  # our name, and the file's

_OHLC = ("open", "high", "low", "close")
_ALSO_TICKERS = ("LOW", "OPEN", "NAV", "MAX", "MIN", "VOL", "BAS")
_VOLUME_IN = re.compile(
    r"(?i:volume)[ _](?!.?MA$|AVG|CHG|PCT)[A-Z][A-Z0-9]{1,9}"
)  # as in Volume BTC
_QUOTES = ("bid", "ask", "mid", "offer")
_IDENTIFIERS = ("permno", "gvkey")  # which, unlike tickers, are never shared or used again
_MOST_COMPARED, _MOST_SEEN = 12, 500  # columns
_MAP_IT = 'Name it in nextclose.toml, under [columns]: {} = "its header".'


@dataclass(frozen=True)
class Layout:
    """A table's columns by role. `groups` has each symbol's, under "" if the header names none."""

    date: str
    time: str | None
    symbol: str | None
    groups: dict[str, Fields]


def find_layout(table: Table, columns: Mapping[str, str] | None = None) -> Layout:
    """`columns` has the user's header for each of our names."""
    table = table.with_columns({**_letters(table), **table.with_columns(columns or {}).mapped})
    mapped = {ours: own for ours, own in table.mapped.items() if ours not in ("date", "symbol")}
    date, symbol = table.date_column, _symbol_column(table)
    if date is None and not any(table.sheet.header.names):
        date = table.names[0]
    if date is None:
        raise _lacks(table, "date")
    if not any(table.sheet.header.names) and not mapped:
        return _by_position(table, date)
    rest = [i for i, name in enumerate(table.names) if name not in (date, symbol)]
    time = next((table.names[i] for i in rest if fold(table.names[i]) == "time"), None)
    free = [i for i in rest if table.names[i] not in mapped.values()]
    groups = _by_name(table, free, mapped, may_be_wide=symbol is None)
    if not groups:
        raise _lacks(table, "close")
    if "" in groups and "volume" not in mapped:
        groups[""] |= _volume(table, groups[""], [table.names[i] for i in free])
    return Layout(date, time, symbol, groups)


def sample_of(table: Table, name: str) -> Array | None:
    """A column's first numbers, or None if it holds something else."""
    with suppress(InputError):
        return table.head.numbers(name) if table.head.is_numeric(name) else None
    return None


def _lacks(table: Table, field: str) -> InputError:
    listed = ", ".join(repr(name[:30]) for name in table.names[:12])
    listed += ", ..." if len(table.names) > 12 else ""
    advice = _MAP_IT.format(field)
    if field == "close" and not table.symbol_column:
        advice = f"Nor do they look like different securities' prices. {advice}"
    advice += table.sheet.encoding_hint
    return InputError(f"{table.path}: no column of {field}s among {listed}. {advice}")


def _letters(table: Table) -> Fields:
    """The fields of a table that names each by a letter."""
    for spell in (str.lower, str.upper):
        found = {field: spell(x) for field, x in LETTERS.items() if spell(x) in table.names}
        if found.keys() >= set(_OHLC) and _is_a_bar(table, [found[field] for field in _OHLC]):
            symbols = [x for x in "TS" if x in table.names and x not in found.values()]
            return found | ({"symbol": symbols[0]} if symbols else {})
    return {}


def _symbol_column(table: Table) -> str | None:
    """The column of symbols. The file's name beats a lone number under `name`."""
    name = table.symbol_column
    for other in filter(None, map(table.spelling, _IDENTIFIERS)):
        if name and "symbol" not in table.mapped and not _tells_apart(table, name, other):
            return other
    if name and fold(name) == "name" and "symbol" not in table.mapped and table.is_numeric(name):
        is_named = symbol_from_name(table.path) != table.path.stem or _ticker_in_name(table)
        return None if is_named and len(table.strings(name).unique()) == 1 else name
    return name


def _tells_apart(table: Table, tickers: str, identifiers: str) -> bool:
    """Whether every security has a ticker, and no two have the same."""
    pairs = pa.table({"ticker": table.strings(tickers), "id": table.strings(identifiers)})
    distinct = pairs.group_by(["ticker", "id"]).aggregate([])["ticker"].to_pylist()
    return "" not in distinct and len(set(distinct)) == len(distinct)


def _ticker_in_name(table: Table) -> str | None:
    symbol = symbol_from_name(table.path)
    is_written = looks_like_ticker(symbol) and symbol in table.path.stem
    return symbol if is_written and not is_filler(symbol) else None


def _may_be_a_symbol(name: str, ticker: str) -> bool:
    """Whether a lone column's name, in a file named for a ticker, may be more than its "close"."""
    is_short = len(name) <= 5 and looks_like_ticker(name.upper())
    return is_short or looks_like_ticker(name) or "/" in name or fold(name) == fold(ticker)


def _volume(table: Table, fields: Fields, free: list[str]) -> Fields:
    """The column of shares traded, where the one that is named like it holds their cost."""
    name = fields.get("volume") or next(filter(_VOLUME_IN.fullmatch, free), None)
    others = [other for other in free if other not in (name, *fields.values())][:_MOST_COMPARED]
    if name is None or not others:
        return {"volume": name} if name else {}
    values, close = sample_of(table, name), sample_of(table, fields["close"])
    if values is None or close is None:
        return {}
    samples = ((other, sample_of(table, other)) for other in others)
    shares = (
        o for o, own in samples if own is not None and likeness.is_turnover(values, own, close)
    )
    return {"volume": next(shares, name)}


def _by_name(table: Table, free: list[int], mapped: Fields, may_be_wide: bool) -> dict[str, Fields]:
    header = table.sheet.header
    if any(header.owners):
        return _grouped({table.names[i]: (header.names[i], header.owners[i]) for i in free})
    names = [table.names[i] for i in free if header.names[i]]
    if may_be_wide and not mapped and _are_tickers(names):
        return _closes_only(table, names)
    if fields := _with_close(_fields({name: name for name in names}) | mapped):
        return {"": fields}
    if not may_be_wide:
        return {}
    if groups := _grouped({name: pair for name in names if (pair := split_name(name))}):
        closes = {owner: fields["close"] for owner, fields in groups.items()}
        if len(groups) == 1 and " " in (owner := next(iter(groups))) and not owner[0].isupper():
            return {"": groups[owner]}  # as in NAV per Share
        return groups if len(groups) == 1 or _are_securities(table, closes) else {}
    return {} if any(field_of(name) in VALUES for name in names) else _closes_only(table, names)


def _fields(meanings: Mapping[str, str]) -> Fields:
    """From each column's name in the table, and the part of it that names a field."""
    columns, words = list(meanings), list(meanings.values())
    wanted = (*VALUES, "split", "rebased", *CASH)
    return {field: columns[found[0]] for field in wanted if (found := named(field, words))}


def _with_close(fields: Fields) -> Fields:
    """The fields if they have a close. An adjusted one serves, without the raw open and range."""
    if "close" in fields:
        return fields
    if "adj_close" not in fields:
        return {}
    kept = {field: name for field, name in fields.items() if field not in (*_OHLC, "split", *CASH)}
    return kept | {"close": fields["adj_close"]}


def _grouped(pairs: Mapping[str, tuple[str, str]]) -> dict[str, Fields]:
    meanings: dict[str, dict[str, str]] = {}
    for name, (word, owner) in pairs.items():
        meanings.setdefault(owner, {})[name] = word
    groups = {owner: _with_close(_fields(own)) for owner, own in meanings.items() if owner}
    return {owner: fields for owner, fields in groups.items() if fields}


def _are_tickers(names: list[str]) -> bool:
    """Whether the names are all tickers. One such as LOW counts where it stands among others."""
    known = [name for name in names if field_of(name) in VALUES]
    return (
        all(map(looks_like_ticker, names))
        and 2 * len(known) <= len(names)
        and all(name in _ALSO_TICKERS for name in known)
        and not any(field_of(pair[0]) == "close" for pair in map(split_name, names) if pair)
    )


def _closes_only(table: Table, names: list[str]) -> dict[str, Fields]:
    """One column of closes for each symbol, or none if they are not that.

    A column of words, such as weekdays, is passed over.
    """
    names = [
        name
        for name in names
        if looks_like_ticker(name)
        or (fold(name) not in ("index", "unnamed0") and table.is_numeric(name))
    ]
    if not names or not _are_securities(table, {name: name for name in names}):
        return {}
    ticker = _ticker_in_name(table)
    if ticker and len(names) == 1 and not _may_be_a_symbol(names[0], ticker):
        return {"": {"close": names[0]}}
    return {name: {"close": name} for name in names}


def _are_securities(table: Table, closes: Mapping[str, str]) -> bool:
    """Whether these symbols' columns look like different securities' prices.

    Tickers get more credit, since funds that track one index have them.
    """
    samples = (sample_of(table, name) for name in list(closes.values())[-_MOST_SEEN:])
    columns = [values for values in samples if values is not None]
    are_quotes = 2 * sum(fold(symbol) in _QUOTES for symbol in closes) > len(closes)
    if are_quotes or any(map(likeness.is_like_volume, columns)):
        return False
    odd, few = sum(not likeness.is_like_price(c) for c in columns), columns[:_MOST_COMPARED]
    if likeness.are_one_bar(few):
        return False
    if all(map(looks_like_ticker, closes)):
        return 3 * odd <= len(columns)
    return 10 * odd <= len(columns) and not likeness.are_of_one_security(few)


def _is_a_bar(table: Table, names: list[str]) -> bool:
    """Whether four columns can be the open, high, low and close."""
    if not all(map(table.is_numeric, names)):
        return False
    first, high, low, last = map(table.numbers, names)
    return bool(np.mean((np.maximum(first, last) > high) | (np.minimum(first, last) < low)) < 0.1)


def _by_position(table: Table, date: str) -> Layout:
    """Without a header: a date, perhaps a time, then a close, or open to close and a volume."""
    at = table.names.index(date)
    before, after = table.names[:at], table.names[at + 1 :]
    symbol = before[0] if before and not table.is_numeric(before[0]) else None
    time = after.pop(0) if after and ":" in table.strings(after[0])[0].as_py() else None
    if len(after) == 1:
        return Layout(date, time, symbol, {"": {"close": after[0]}})
    if len(after) < 4 or not _is_a_bar(table, after[:4]):
        raise InputError(
            f"{table.path}: the columns have no names, and are not date, open, high, low, close. "
            "Add a header row."
        )
    fields = dict(zip((*_OHLC, "volume"), after, strict=False))
    if len(after) == 6:
        fields = {field: fields[field] for field in _OHLC} | _last_two(table, *after[3:])
    return Layout(date, time, symbol, {"": fields})


def _last_two(table: Table, closes: str, *names: str) -> Fields:
    """Yahoo's adjusted close and volume, in either order, or MetaTrader's two volumes."""
    close, fields = table.numbers(closes), Fields()
    for name in names:
        values = table.numbers(name)
        if (
            np.array_equal(values, close, True)
            or likeness.part_of_bar(values, close) == "adj_close"
        ):
            fields.setdefault("adj_close", name)
        elif np.array_equal(values, values.round(), True) and np.nansum(values):
            fields.setdefault("volume", name)
    return fields
