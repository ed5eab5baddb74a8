"""Where a table starts and ends among a file's rows, and what its columns are called."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, compress

import numpy as np
import pyarrow as pa

from nextclose.io.cells import BLANKS
from nextclose.io.columns import field_of
from nextclose.io.dates import looks_dated
from nextclose.io.numerals import looks_numeric

Row = list[str]

_ONES = str.maketrans("023456789", "1" * 9)
_SEEN: dict[str, str] = {}  # the letter of each short pattern, up to _MOST_SEEN of them
_MOST_SEEN = 10_000
_LEVELS = 3  # the most rows between a header and its data
_TOTAL = re.compile(r"(grand )?(totals?|sum|summe|gesamt|average|mean|合計|合计):?", re.IGNORECASE)


@dataclass(frozen=True)
class Header:
    """Each column's name, and its symbol where a second row gives one. Either may be empty."""

    names: Row
    owners: Row
    start: int = 0  # the first row of data
    written: Row | None = None  # the row of names as it stands in the file
    above: Sequence[Row] = ()  # the rows before it
    below: Sequence[Row] = ()  # the rows between it and the data, such as units


def shapes(rows: Sequence[Row]) -> list[str]:
    """A letter for each cell of each row: d for a date, n a number, w words, a space for blank."""
    # Which digits a cell has hardly matters, so a table has few distinct cells, and so do many.
    patterns = [[cell.translate(_ONES) for cell in row] for row in rows]
    letters = _letters(frozenset(cell for row in patterns for cell in row))
    return ["".join(map(letters.__getitem__, row)).rstrip() for row in patterns]


def _letters(patterns: frozenset[str]) -> dict[str, str]:
    if unseen := [cell for cell in patterns if cell not in _SEEN]:
        cells = pa.chunked_array([unseen], pa.string())
        blank = np.array([cell.strip() in BLANKS for cell in unseen], bool)
        kinds = np.select([blank, looks_dated(cells), looks_numeric(cells)], [" ", "d", "n"], "w")
        new = dict(zip(unseen, kinds.tolist(), strict=True))
        if len(_SEEN) < _MOST_SEEN:
            _SEEN.update((cell, kind) for cell, kind in new.items() if len(cell) < 40)
        return {cell: new.get(cell) or _SEEN[cell] for cell in patterns}
    return _SEEN


def has_values(shape: str) -> bool:
    return "d" in shape or "n" in shape


def find_header(head: Sequence[Row]) -> Header:
    """The header among a file's first rows: the row above the data that best names columns."""
    rows = [[cell.strip() for cell in row] for row in head]
    kinds = shapes(rows)
    counts = Counter(kind for kind in kinds if has_values(kind))
    usual = max(counts, key=lambda kind: counts[kind] * len(re.findall("[dn]", kind)), default="")
    first = kinds.index(usual) if usual else len(rows)
    blanks_above = list(accumulate(not any(row) for row in rows))
    merits = {i: merit for i in range(first) if (merit := _merit(rows[i], kinds[i], usual))}
    if not merits:
        width = len(rows[first]) if usual else 0
        data = (i for i in range(first) if has_values(kinds[i]) and len(rows[i]) == width)
        return Header([""] * width, [""] * width, next(data, first))
    at = rows.index(rows[max(merits, key=lambda i: (*merits[i], blanks_above[i], -i))])
    start = next((i for i in range(at + 1, first) if _is_data(kinds[i], usual)), first)
    below = [row for row in rows[at + 1 : start] if any(row)]
    if len(below) > _LEVELS or not usual:
        start, below = at + 1, []
    header = _join_levels(rows[at], rows[max(at - 1, 0) : at], below, start)
    return replace(header, above=rows[:at], below=below)


def _merit(row: Row, shape: str, usual: str) -> tuple[int, ...] | None:
    """How much a row is like the header of rows of the usual shape. None for a title."""
    words = {cell for cell, kind in zip(row, shape, strict=False) if kind == "w"}
    fields = {field_of(word) for word in words} - {None}
    # A row of tickers may hold LOW and OPEN, but a row of fields is mostly fields.
    known = len(fields) if len(fields) > 1 and 4 * len(fields) >= len(words) else 0
    filled = sum(map(bool, row))
    if not words or "d" in shape or (not known and 2 * filled < len(usual.replace(" ", ""))):
        return None
    return known, len(words), not has_values(shape), filled, len(fields)


def _is_data(shape: str, usual: str) -> bool:
    """Whether a row has values, or else has words only where the usual row has."""
    under_words = {other for kind, other in zip(shape, usual, strict=False) if kind == "w"}
    return has_values(shape) or under_words == {"w"}


def _join_levels(written: Row, above: list[Row], below: list[Row], start: int) -> Header:
    """One header from several rows, such as pandas' fields, symbols and name of the index."""
    names, index = list(written), 0
    others = [(row + [""] * len(names))[: len(names)] for row in (*below, *above)]
    for row in others[: len(below)]:
        name = "".join(row)
        if name in row and field_of(name) == "date":
            index = row.index(name)
            names[index] = name
    for row in others:
        fields, owners = _spread(names, row), _spread(row, names)
        priced = [i != index and field_of(name) != "date" for i, name in enumerate(fields)]
        pairs = list(compress(zip(fields, owners, strict=True), priced))
        if _names_symbols(pairs, titled=field_of(row[index]) == "symbol"):
            owners = [owner if keep else "" for owner, keep in zip(owners, priced, strict=True)]
            return Header(fields, owners, start, written)
    return Header(names, [""] * len(names), start, written)


def _names_symbols(pairs: list[tuple[str, str]], titled: bool) -> bool:
    """Whether the text beside the names is symbols, and not units or the names of groups."""
    pairs = [(name, owner) for name, owner in pairs if field_of(name)]
    fields, owners = {field_of(name) for name, _ in pairs}, {owner for _, owner in pairs}
    if not {"close", "adj_close"} & fields or "" in owners:
        return False
    if titled or len({name for name, _ in pairs}) < len(pairs):
        return len(set(pairs)) == len(pairs)
    return "volume" in fields and len(owners) == 1 and owners.pop().isupper()


def _spread(row: Row, beside: Row) -> Row:
    """With each merged cell's text repeated over the columns that it spans."""
    spread = list(row)
    for i in range(2, len(row)):
        if not row[i] and beside[i]:
            spread[i] = spread[i - 1]
    return spread


def footer_length(tail: Sequence[Row]) -> int:
    """How many of a table's last rows are notes or totals."""
    kinds = shapes(tail)
    usual = next(filter(has_values, kinds), "")
    for count, (row, kind) in enumerate(zip(reversed(tail), reversed(kinds), strict=True)):
        label = next((cell.strip() for cell in row if cell.strip()), "")
        # A row with several of the usual words is one whose date or numbers are missing.
        is_row = has_values(kind) or (kind.count("w") > 1 and _is_data(kind, usual))
        if is_row and ("d" in kind or not _TOTAL.fullmatch(label) or _is_kind(label, tail)):
            return count
    return 0


def _is_kind(label: str, tail: Sequence[Row]) -> bool:
    """Whether a label comes several times, and so names a kind of row and no total."""
    return sum(label in row for row in tail) > 1
