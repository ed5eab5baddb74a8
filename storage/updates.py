"""Take new bars into a shard: merge, check, and stage what changed in one transaction."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date, timedelta
from functools import cached_property
from itertools import chain
from statistics import median_low

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nextclose import clock
from nextclose.bars.arrivals import Arrival, Listing, Outcome, Received, State, receive
from nextclose.bars.checks import (
    LOOKBACK,
    REJECTED_SCHEMA,
    as_received,
    check_bars,
    date_notes,
    missing_days,
)
from nextclose.bars.grouping import combine, runs_of
from nextclose.bars.revisions import Revision
from nextclose.bars.table import Bars
from nextclose.calendars.trading_days import SETTLING_TIME, as_days, get_calendar
from nextclose.storage import tables
from nextclose.storage.bars import period_start, read_bars, stage_bars
from nextclose.storage.layout import shard_file
from nextclose.storage.pending_scores import PENDING_SCHEMA, stage_pending_scores
from nextclose.storage.record import read_forecasts
from nextclose.storage.store import Store, Transaction
from nextclose.storage.symbols import Doubt, SymbolInfo, read_symbols, stage_symbols

_LOOKBACK_SPAN = timedelta(days=LOOKBACK * 8 // 5)  # calendar days that hold so many bars
_SLACK = timedelta(days=30)


@dataclass(frozen=True)
class _Window:
    """A shard's bars from `since` on, and its rejected bars of all time."""

    infos: Mapping[str, SymbolInfo]
    since: date
    bars: Bars
    rejected: pa.Table

    def holds_all_of(self, symbol: str) -> bool:
        is_young = symbol not in self.infos or self.infos[symbol].first_date >= self.since
        return is_young and symbol not in self._rejected_earlier

    @cached_property
    def _rejected_earlier(self) -> set[str]:
        earlier = self.rejected.filter(pc.less(self.rejected["date"], self.since))
        return set(earlier["symbol"].unique().to_pylist())

    def settles(self, arrival: Arrival, series: Received) -> bool:
        """Whether a merge into these bars stands. A refusal or advice needs the whole history."""
        said = series.outcome
        if said.problem != arrival.problem or not set(said.notes) <= set(arrival.notes):
            return self.holds_all_of(arrival.symbol)
        return self.is_enough_for(arrival.symbol, series)

    def is_enough_for(self, symbol: str, series: Received) -> bool:
        if self.holds_all_of(symbol):
            return True
        if symbol not in self.infos:  # but it has rejected rows, which outlasted a repair
            return False
        if self.infos[symbol].calendar_from == "tie-break" and series.listing:
            return False
        earlier = np.searchsorted(self.bars.date[self.bars.rows_of(symbol)], as_days(series.since))
        return series.bars is None or bool(earlier[0] >= LOOKBACK)


@dataclass(frozen=True)
class _CalendarUpdate:
    """The new state of the symbols on one calendar that have changed."""

    since: date  # the revision's first day
    revision: Revision
    rejected: pa.Table  # of all time
    infos: dict[str, SymbolInfo]
    notes: dict[str, list[str]]


def update_shard(store: Store, shard: int, arrivals: Sequence[Arrival]) -> dict[str, Outcome]:
    """Store arrivals that belong to this shard. A file that would not change is not touched."""
    with store.transaction() as transaction:
        return stage_arrivals(store, transaction, shard, arrivals)


def stage_arrivals(
    store: Store, transaction: Transaction, shard: int, arrivals: Sequence[Arrival]
) -> dict[str, Outcome]:
    """As `update_shard`, within a transaction that other shards may share."""
    series: dict[str, Received] = {}
    groups: list[_CalendarUpdate] = []
    for files, window, received in _receive_all(store, shard, arrivals):
        series |= received
        calendars: dict[str, dict[str, Received]] = {}
        for symbol, one in received.items():
            if one.listing and one.bars is not None:
                calendars.setdefault(one.listing.calendar, {})[symbol] = one
        groups += (_check(window, shard, code, group) for code, group in calendars.items())
        whole = replace(window, bars=files)
    checked = {symbol: info for group in groups for symbol, info in group.infos.items()}
    notes = {symbol: own for group in groups for symbol, own in group.notes.items()}
    infos, outcomes = dict(whole.infos), {}
    for arrival in arrivals:
        symbol = arrival.symbol
        old, one = infos.get(symbol), series[symbol]
        if one.bars is not None and symbol not in checked:
            one = Received(Outcome("failed", "None of its bars has a usable close."))
        outcomes[symbol] = one.outcome
        if info := checked.get(symbol, old):
            infos[symbol] = _with_source(info, arrival, one)
            if not one.outcome.problem:
                noted = replace(one.outcome, notes=(*one.outcome.notes, *notes.get(symbol, ())))
                outcomes[symbol] = _outcome(noted, old, infos[symbol])
    _stage(store, transaction, shard, whole, groups, infos)
    return outcomes


def read_received(store: Store, infos: Sequence[SymbolInfo], start: date = date.min) -> Bars:
    """Some of one shard's symbols, with their bars as they were before the checks."""
    bars = read_bars(store, infos, start=start)
    return _as_received(bars, _read_rejected(store, infos[0].shard), start) if infos else bars


def recounted(info: SymbolInfo, bars: Bars) -> SymbolInfo:
    """A symbol's dates, counts and digest afresh, from all of its checked bars."""
    blank = replace(info, bars=0, missing_days=0, digest=SymbolInfo.digest)
    if not len(bars):
        return blank
    none = bars.newest(0)
    window = _Window({info.symbol: blank}, date.min, none, REJECTED_SCHEMA.empty_table())
    return _recount(window, info.shard, info.calendar, Revision(none, bars))[0]


def _receive_all(
    store: Store, shard: int, arrivals: Sequence[Arrival]
) -> Iterator[tuple[Bars, _Window, dict[str, Received]]]:
    """Merge the arrivals into recent bars, and then those that need it into their whole history.

    Each turn gives all the bars of the files that it read, its window on them, and its merges.
    """
    infos, rejected = read_symbols(store, shard), _read_rejected(store, shard)
    forecast = _guessed_and_forecast(store, infos)
    needs = {arrival.symbol: _needed_from(arrival) for arrival in arrivals}
    for since in (_recent_start(list(needs.values())), date.min):
        files = read_bars(store, [*infos.values()], start=period_start(since))
        window = _Window(infos, since, files.between(since, None), rejected)
        tried = [a for a in arrivals if needs[a.symbol] >= since]
        stored = _as_received(window.bars.select([a.symbol for a in tried]), rejected, since)
        series = {
            a.symbol: receive(
                a, stored.select([a.symbol]), _listing(infos.get(a.symbol)), a.symbol in forecast
            )
            for a in tried
        }
        series = {a.symbol: series[a.symbol] for a in tried if window.settles(a, series[a.symbol])}
        for part in _by_need(window, series):
            yield files, *part
        if not (arrivals := [a for a in arrivals if a.symbol not in series]):
            return


def _by_need(
    window: _Window, series: dict[str, Received]
) -> Iterator[tuple[_Window, dict[str, Received]]]:
    """Give a shorter window to the merges that changed only recent bars, as a daily export does."""
    changed = {s: one for s, one in series.items() if one.bars is not None}
    since = _recent_start([_looking_back(one.since) for one in changed.values()])
    if changed and _looking_back(since) > window.since:
        short = replace(window, since=since, bars=window.bars.between(since, None))
        recent = {
            symbol: replace(one, bars=one.bars.between(since, None))
            for symbol, one in changed.items()
            if one.bars and _looking_back(one.since) >= since and short.is_enough_for(symbol, one)
        }
        yield short, recent
        series = {symbol: one for symbol, one in series.items() if symbol not in recent}
    yield window, series


def _needed_from(arrival: Arrival) -> date:
    """From which day on the stored bars will probably do to check an arrival's."""
    days = (part.bars.date[0].item() for part in arrival.parts if len(part.bars))
    return _looking_back(min(days, default=date.max))


def _looking_back(day: date) -> date:
    return max(day, date.min + _LOOKBACK_SPAN) - _LOOKBACK_SPAN


def _recent_start(needs: Sequence[date]) -> date:
    """The first day that most arrivals need, with room for some that lag or lack bars."""
    return max(median_low(needs or [date.max]), date.min + _SLACK) - _SLACK


def _guessed_and_forecast(store: Store, infos: Mapping[str, SymbolInfo]) -> set[str]:
    """The symbols whose calendar is only a guess, but has been used for a forecast."""
    guessed = [symbol for symbol, info in infos.items() if info.calendar_from == "tie-break"]
    if not guessed:
        return set()
    return set(read_forecasts(store, symbols=guessed, latest=True)["symbol"].to_pylist())


def _check(
    window: _Window, shard: int, code: str, group: Mapping[str, Received]
) -> _CalendarUpdate:
    """Check one calendar's changed symbols. Bars before a first change keep their verdicts."""
    received = combine([one.bars for one in group.values() if one.bars], list(group))
    checked = check_bars(received, get_calendar(code))
    since = as_days(*(one.since for one in group.values()))
    old, new = window.bars.select(list(group)), checked.bars
    after = combine(
        [old.where(old.date < since[old.owner]), new.where(new.date >= since[new.owner])],
        list(group),
    )
    usable = [symbol for symbol, count in zip(group, after.counts, strict=True) if count]
    cuts = {symbol: group[symbol].since for symbol in usable}
    earlier, later = _split_at(window.rejected, cuts)[0], _split_at(checked.rejected, cuts)[1]
    rejected = pa.concat_tables([earlier, later])
    revision = Revision(old.select(usable), after.select(usable))
    reasons = count_reasons(rejected)
    infos = {
        info.symbol: replace(
            info,
            rejected=reasons.get(info.symbol, {}),
            doubted=Doubt(*doubt) if (doubt := checked.doubted.get(info.symbol)) else None,
        )
        for info in _recount(window, shard, code, revision)
    }
    notes: dict[str, list[str]] = {}
    for symbol, day, words in date_notes(checked, get_calendar(code)):
        if day >= group[symbol].since:
            notes.setdefault(symbol, []).append(words)
    return _CalendarUpdate(window.since, revision, rejected, infos, notes)


def _recount(window: _Window, shard: int, code: str, revision: Revision) -> list[SymbolInfo]:
    """Each symbol's dates, counts and digest, from the change within the window."""
    before, after, calendar = revision.before, revision.after, get_calendar(code)
    was_missing, missing = (missing_days(bars, calendar).tolist() for bars in (before, after))
    firsts = after.date[after.starts[:-1]].tolist()
    lasts = after.date[after.starts[1:] - 1].tolist()
    added, restated = (after.counts - before.counts).tolist(), revision.restated().tolist()
    closes = calendar.closes(calendar.after(as_days(*lasts)))
    dues = (closes + np.timedelta64(SETTLING_TIME.seconds, "s")).astype(np.int64).tolist()
    infos, changes = [], revision.digest_changes()
    for i, symbol in enumerate(after.symbols):
        # What a new symbol's source says of it is filled in later.
        info = window.infos.get(symbol) or SymbolInfo(
            symbol, shard, "file", code, firsts[i], lasts[i], outside=True
        )
        whole = window.holds_all_of(symbol)
        infos.append(
            replace(
                info,
                first_date=firsts[i] if whole else info.first_date,
                last_date=lasts[i],
                next_due=dues[i],
                bars=info.bars + added[i],
                missing_days=missing[i] + (0 if whole else info.missing_days - was_missing[i]),
                digest=f"{(int(info.digest, 16) + changes[i]) % 2**64:016x}",
                basis=info.basis + restated[i],
            )
        )
    return infos


def _with_source(info: SymbolInfo, arrival: Arrival, series: Received) -> SymbolInfo:
    if series.listing is None:
        return replace(info, problem=series.outcome.problem)
    return replace(
        info,
        source=arrival.source,
        calendar=series.listing.calendar,
        calendar_from=series.listing.how,
        currency=series.listing.currency,
        retired=info.retired and not arrival.revives,
        outside=info.outside and arrival.outside,
        problem=None,
        refreshed=arrival.refreshed or info.refreshed,
        fund=arrival.fund,
        replaced_at=clock.now() if arrival.forced else info.replaced_at,
        holiday_warning=get_calendar(series.listing.calendar).holiday_warning(info.last_date),
    )


def _stage(
    store: Store,
    transaction: Transaction,
    shard: int,
    held: _Window,
    groups: Sequence[_CalendarUpdate],
    infos: Mapping[str, SymbolInfo],
) -> None:
    """`held` has all the bars of every file that may change."""
    cuts = {symbol: group.since for group in groups for symbol in group.infos}
    others = [symbol for symbol in held.infos if symbol not in cuts]
    unscored = {s: day for g in groups for s, day in g.revision.first_new_outcomes().items()}
    rejected = [tables.narrowed(held.rejected, None, others), *(g.rejected for g in groups)]
    table = tables.ordered(pa.concat_tables(rejected), ["symbol", "date"])
    if cuts:
        ends = as_days(*(cuts.get(symbol, date.max) for symbol in held.bars.symbols))
        revised = (runs_of(group.revision.after) for group in groups)
        runs = [*runs_of(held.bars, ends), *chain(*revised)]
        changed = np.concatenate([group.revision.changed_days() for group in groups])
        stage_bars(transaction, shard, runs, list(infos), changed)
    if not table.equals(held.rejected):
        transaction.write(shard_file("rejected", shard), table)
    if infos != held.infos:
        stage_symbols(transaction, shard, infos.values())
    if unscored:
        pending = pa.table([[*unscored], [*unscored.values()]], schema=PENDING_SCHEMA)
        stage_pending_scores(store, transaction, f"{shard:04d}", pending)


def _outcome(merged: Outcome, old: SymbolInfo | None, new: SymbolInfo) -> Outcome:
    notes = merged.notes
    if new.holiday_warning and not (old and old.holiday_warning):
        notes = (*notes, new.holiday_warning)
    return replace(merged, state=_state(old, new), notes=notes)


def _state(old: SymbolInfo | None, new: SymbolInfo) -> State:
    if old is None:
        return "added"
    if new.calendar != old.calendar:
        return "moved"
    if new.basis != old.basis:
        return "restated"
    return "unchanged" if new.digest == old.digest else "updated"


def _listing(info: SymbolInfo | None) -> Listing | None:
    return Listing(info.calendar, info.calendar_from, info.currency) if info else None


def _read_rejected(store: Store, shard: int) -> pa.Table:
    return tables.read_or_empty(store, shard_file("rejected", shard), REJECTED_SCHEMA)


def _as_received(bars: Bars, rejected: pa.Table, start: date) -> Bars:
    rejected = tables.narrowed(rejected, None, bars.symbols)
    return as_received(bars, rejected.filter(pc.greater_equal(rejected["date"], start)))


def _split_at(rows: pa.Table, cuts: Mapping[str, date]) -> tuple[pa.Table, pa.Table]:
    """These symbols' rows before each one's date, and from it on."""
    at = pc.index_in(rows["symbol"], tables.texts(cuts))
    is_earlier = pc.less(rows["date"], pa.array(cuts.values(), pa.date32()).take(at))
    return rows.filter(is_earlier), rows.filter(pc.invert(is_earlier))


def count_reasons(rejected: pa.Table) -> dict[str, dict[str, int]]:
    """For each symbol, how many of its bars were rejected for each reason."""
    counts: dict[str, dict[str, int]] = {}
    pairs = zip(rejected["symbol"].to_pylist(), rejected["reason"].to_pylist(), strict=True)
    for (symbol, reason), count in sorted(Counter(pairs).items()):
        counts.setdefault(symbol, {})[reason] = count
    return counts
