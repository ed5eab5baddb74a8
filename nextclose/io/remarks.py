"""What a user is told of how a price file was read."""

import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from toolz import groupby

from nextclose.io.columns import field_of, fold
from nextclose.io.layouts import Fields, Layout, sample_of
from nextclose.io.likeness import is_like_volume, moves_with, part_of_bar
from nextclose.io.tables import Table
from nextclose.text import counted, listed

_MOST_COLUMNS = 50  # of those that are not used, so many are looked at

# What each field is called in a sentence, and what its names in other layouts have in them
_PARTS = {
    "adj_close": ("an adjusted close", "adj|ajust|berein|tot(al)?ret|調整|调整|复权"),
    "volume": ("a volume", "volum|qty|quantity|量"),
    "open": ("an open", "^open(?!int)|open$"),
    "high": ("a high", "^high|high$"),
    "low": ("a low", "^low|(?<!f)low$"),
}
# Columns that are known to be none of these, though they may look it
_OTHERS = re.compile(
    "turnover|amount|value|cap$|trades|transactions|interest|openint|prev|vwap|52w|unadj|bid|ask|"
    r"[sew]?ma\d|band|金额|成交额|^(n|vw|[sew]ma)$"
)


@dataclass(frozen=True)
class Remark:
    """A sentence on one file. A warning is of something that the user may want to change."""

    file: Path
    words: str
    is_warning: bool = True


def each_once(remarks: Iterable[Remark]) -> list[str]:
    """A line for each distinct remark, with the files that it is about."""
    lines = []
    for words, same in groupby(lambda r: r.words, remarks).items():
        more = len({remark.file for remark in same}) - 1
        others = f" and {counted(more, 'more file')}" if more else ""
        lines.append(f"{same[0].file}{others}: {words}")
    return lines


def on_layout(table: Table, layout: Layout, keep: Collection[str]) -> Iterator[Remark]:
    """Which column was taken for what, and which of the others look as if they should be."""
    hint = table.sheet.encoding_hint
    yield Remark(table.path, _taken(layout) + hint, is_warning=False)
    if fields := layout.groups.get(""):
        taken = {layout.date, layout.time, layout.symbol, *map(table.spelling, keep)}
        free = [name for name in table.names if name not in {*taken, *fields.values()}]
        for words in _unused(table, fields, free[:_MOST_COLUMNS]):
            yield Remark(table.path, words + ("" if words.isascii() else hint))
    elif name := _unused_volume(table, layout):
        advice = "If so, name each such column like Volume_AAPL."
        yield Remark(table.path, f"not used, though {name!r} looks like a volume. {advice}")


def _unused_volume(table: Table, layout: Layout) -> str | None:
    """Of a table with several columns for each symbol."""
    groups = layout.groups.values()
    taken = {layout.date, *(name for fields in groups for name in fields.values())}
    free = [name for name in table.names if name not in taken][:_MOST_COLUMNS]
    for name in () if any("volume" in fields for fields in groups) else free:
        if (values := sample_of(table, name)) is not None and is_like_volume(values):
            return name
    return None


def _taken(layout: Layout) -> str:
    keys = {"symbol": layout.symbol, "date": layout.date}
    owner, fields = next(iter(layout.groups.items()))
    pairs = ", ".join(f"{name!r} as {field}" for field, name in (keys | fields).items() if name)
    others = list(layout.groups)[1:]
    whose = f" of {owner}" if owner else ""
    return f"took {pairs}{whose}" + (f", and likewise for {listed(others)}." if others else ".")


def _unused(table: Table, fields: Fields, free: list[str]) -> Iterator[str]:
    lacking = [field for field in _PARTS if field not in fields]
    if fields["close"] == fields.get("adj_close") and (raw := _raw_prices(free)):
        free = [name for name in free if name not in raw]
        yield (
            f"{listed(raw)} not used, as the only close is an adjusted one. If they are adjusted "
            f'too, write close = "{fields["close"]}" under [columns] in nextclose.toml.'
        )
    found: dict[str, str] = {}
    for name in free if lacking else ():
        if (field := _seeming_field(table, name, fields["close"])) in lacking:
            found.setdefault(field, name)
    if found:
        seen = [f"{name!r} looks like {_PARTS[field][0]}" for field, name in found.items()]
        entries = ", ".join(f'{field} = "{name}"' for field, name in found.items())
        yield (
            f"not used, though {listed(seen)}. If so, write under [columns] in nextclose.toml: "
            f"{entries}."
        )


def _raw_prices(free: list[str]) -> list[str]:
    return [name for name in free if field_of(name) in ("open", "high", "low")]


def _seeming_field(table: Table, name: str, close: str) -> str | None:
    if field_of(name) or _OTHERS.search(fold(name)) or "%" in name:
        return None
    if (values := sample_of(table, name)) is None or (closes := sample_of(table, close)) is None:
        return None
    named = [field for field, (_, part) in _PARTS.items() if re.search(part, fold(name))]
    if named == ["adj_close"]:  # and no factor, flag or adjusted open
        return "adj_close" if moves_with(values, closes) else None
    if len(named) == 1 and np.nanmin(values, initial=0) >= 0 and np.nanmax(values, initial=0) > 0:
        return named[0]
    return None if named else part_of_bar(values, closes)
