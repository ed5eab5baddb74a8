"""What the store knows about each symbol, in one file a shard."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date, datetime
from itertools import count
from typing import Any, NamedTuple

import pyarrow as pa
from toolz import groupby

from nextclose.storage.layout import shard_file
from nextclose.storage.schemas import SYMBOL_SCHEMA
from nextclose.storage.store import Store, Transaction
from nextclose.symbols import SourceKind, find_symbol

SHARD_SIZE = 64


class Doubt(NamedTuple):
    """Why the latest bars cannot be trusted, and the date that this concerns."""

    date: date
    reason: str


@dataclass(frozen=True)
class SymbolInfo:
    """A stored symbol. It has at least one bar, unless all were lost with damaged files."""

    symbol: str
    shard: int
    source: SourceKind
    calendar: str
    first_date: date
    last_date: date
    next_due: int = 0  # when the next bar should be final, in seconds since 1970
    calendar_from: str = "stated"  # as CalendarChoice.how, or "exchange"
    currency: str | None = None
    bars: int = 0
    missing_days: int = 0
    rejected: Mapping[str, int] = field(default_factory=dict, hash=False)  # bars for each reason
    doubted: Doubt | None = None
    retired: bool = False
    outside: bool = False  # stored only because features read it, so in no universe
    problem: str | None = None  # why the last ingest failed
    digest: str = "0" * 16  # changes if and only if the stored bars do
    basis: int = 0  # rises when old closes or volumes are restated; a dividend leaves it
    refreshed: date | None = None  # when the whole history was last downloaded or replaced
    fund: bool = False  # its price comes hours after the close
    holiday_warning: str | None = None  # the calendar's, for the day after the last bar
    replaced_at: datetime | None = None  # by --replace, so maybe with another security's bars

    def is_behind(self, now: datetime) -> bool:
        """Whether a trading day has finished since the last bar."""
        return now.timestamp() >= self.next_due


_parsed: dict[str, tuple[bytes, dict[str, SymbolInfo]]] = {}  # each file as it was last read


def read_symbols(store: Store, shard: int | None = None) -> dict[str, SymbolInfo]:
    """Every stored symbol, or those of one shard, retired ones included, in order of arrival."""
    paths = store.names("symbols") if shard is None else [shard_file("symbols", shard)]
    return {symbol: info for path in paths for symbol, info in _listed(store, path).items()}


def _listed(store: Store, path: str) -> dict[str, SymbolInfo]:
    """A run asks for each shard's list a dozen times, and making it takes most of the time."""
    if (content := store.content(path)) is None:
        return {}
    if (held := _parsed.get(path)) is None or held[0] != content:
        held = _parsed[path] = content, infos_of(store.parse(path, content))
    return held[1]


def stage_symbols(transaction: Transaction, shard: int, infos: Iterable[SymbolInfo]) -> None:
    """Replace a shard's list."""
    transaction.write(shard_file("symbols", shard), symbols_table(infos))


def infos_of(table: pa.Table) -> dict[str, SymbolInfo]:
    return {row["symbol"]: _from_row(row) for row in table.to_pylist()}


def symbols_table(infos: Iterable[SymbolInfo]) -> pa.Table:
    rows = []
    for info in infos:
        day, reason = info.doubted or (None, None)
        rows.append(vars(info) | {"doubted_date": day, "doubted_reason": reason})
    return pa.Table.from_pylist(rows, SYMBOL_SCHEMA)


def by_shard(infos: Iterable[SymbolInfo]) -> dict[int, list[SymbolInfo]]:
    return dict(groupby(lambda info: info.shard, infos))


def assign_shards(stored: Mapping[str, SymbolInfo], symbols: Iterable[str]) -> dict[int, list[str]]:
    """The symbols by shard. A stored one keeps its own, and a new one gets the first with room."""
    sizes = Counter(info.shard for info in stored.values())
    places = (shard for shard in count() for _ in range(SHARD_SIZE - sizes[shard]))
    return dict(groupby(lambda s: stored[s].shard if s in stored else next(places), symbols))


def find_symbols(stored: Mapping[str, SymbolInfo], names: Sequence[str]) -> list[SymbolInfo]:
    """The stored symbols that a user means, who may have typed them in lower case."""
    return [stored[s] for s in dict.fromkeys(find_symbol(n, stored, "the store") for n in names)]


def active_symbols(stored: Mapping[str, SymbolInfo]) -> set[str]:
    """Those that are not retired. The record may also name symbols that damage has taken away."""
    return {symbol for symbol, info in stored.items() if not info.retired}


def states(stored: Mapping[str, SymbolInfo], now: datetime) -> dict[str, str]:
    """Each symbol's state for `status`. A file's is `stale` if it lags others on its calendar."""
    newest: dict[str, date] = {}
    for info in stored.values():
        if info.source == "file" and not info.retired:
            newest[info.calendar] = max(info.last_date, newest.get(info.calendar, date.min))

    def state(info: SymbolInfo) -> str:
        if info.retired or info.doubted:
            return "retired" if info.retired else "doubted"
        if not info.is_behind(now):
            return "current"
        is_old = info.source == "file" and info.last_date == newest[info.calendar]
        return "old" if is_old else "stale"

    return {symbol: state(info) for symbol, info in stored.items()}


def holiday_warnings(infos: Iterable[SymbolInfo]) -> list[str]:
    """Each warning about unknown holidays once, without the cost of loading a calendar."""
    return sorted({i.holiday_warning for i in infos if i.holiday_warning and not i.retired})


def retire(store: Store, names: Sequence[str], retired: bool = True) -> list[str]:
    """Stop, or resume, updating and forecasting these symbols. Their bars and record stay."""
    with store.locked(), store.transaction() as transaction:
        chosen = find_symbols(read_symbols(store), names)
        for shard, infos in by_shard(info for info in chosen if info.retired != retired).items():
            changed = {info.symbol: replace(info, retired=retired, problem=None) for info in infos}
            stage_symbols(transaction, shard, (read_symbols(store, shard) | changed).values())
    return [info.symbol for info in chosen]


def _from_row(row: dict[str, Any]) -> SymbolInfo:
    day, reason = row.pop("doubted_date"), row.pop("doubted_reason")
    row["rejected"] = dict(row["rejected"])
    row["fund"] = bool(row["fund"])
    return SymbolInfo(**row, doubted=Doubt(day, reason) if day else None)
