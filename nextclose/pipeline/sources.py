"""Where a pipeline's bars come from: a store, or a caller's frame."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from itertools import compress
from typing import Protocol

import pandas as pd
from toolz import groupby, partition_all

from nextclose import clock
from nextclose.bars.calendar_choice import choose_calendars, misdated, with_weekends
from nextclose.bars.checks import check_bars, date_notes, missing_days
from nextclose.bars.grouping import combine
from nextclose.bars.table import Bars
from nextclose.calendars.trading_days import as_days, get_calendar
from nextclose.errors import InputError
from nextclose.io.columns import fold
from nextclose.parallel import in_parallel
from nextclose.storage.bars import read_bars
from nextclose.storage.columns import with_columns
from nextclose.storage.store import Store
from nextclose.storage.symbols import SHARD_SIZE, Doubt, SymbolInfo, by_shard


class BarSource(Protocol):
    """Holds checked bars."""

    def read(self, infos: Sequence[SymbolInfo], start: date | None, end: date | None) -> Bars:
        """These symbols' bars from `start` to `end`, both included."""


@dataclass(frozen=True)
class StoreSource:
    """The bars that ingest has stored, with these of the user's own columns."""

    store: Store
    columns: Sequence[str] = ()

    def read(self, infos: Sequence[SymbolInfo], start: date | None, end: date | None) -> Bars:
        bars = read_bars(self.store, infos, start=start, end=end)
        return with_columns(self.store, infos, bars, self.columns) if self.columns else bars


class FrameSource:
    """A long frame's bars, checked as ingest would check them.

    Bars after `until`, and today's unfinished ones, are hidden before the checks. `listed` names
    the symbols whose first row is not hidden. `every` describes all symbols, and `infos` those
    with a usable bar. `notes` are remarks on the bars' dates. `calendars` places some symbols,
    and `calendar` the others.
    """

    def __init__(
        self,
        frame: pd.DataFrame,
        until: date | None,
        calendar: str | None,
        columns: Sequence[str] = (),
        calendars: Mapping[str, str] | None = None,
    ) -> None:
        received = Bars.from_frame(frame, {name: _column(frame, name) for name in columns})
        if not len(received):
            raise InputError("The frame of bars has no rows.")
        is_listed = received.date[received.starts[:-1]] <= as_days(until or date.max)
        self.listed = list(compress(received.symbols, is_listed))
        self._received, self._until = received, until or date.max
        self._choices = choose_calendars(received, calendars, calendar)
        for symbol in with_weekends(received):
            choice = self._choices[symbol]
            if fault := misdated(received.select([symbol]), choice.code, choice.how):
                raise InputError(f"{symbol}: {fault}")
        members = groupby(lambda s: get_calendar(self._choices[s].code).code, self._choices)
        groups = [part for own in members.values() for part in partition_all(SHARD_SIZE, own)]
        self._shards, infos, notes = zip(
            *in_parallel(self._check, [*enumerate(groups)]), strict=True
        )
        self.every: dict[str, SymbolInfo] = {info.symbol: info for own in infos for info in own}
        self.infos = {symbol: info for symbol, info in self.every.items() if info.bars}
        self.notes: list[str] = [words for own in notes for words in own]

    def read(self, infos: Sequence[SymbolInfo], start: date | None, end: date | None) -> Bars:
        shards = by_shard(infos).items()
        parts = [self._shards[shard].select([i.symbol for i in own]) for shard, own in shards]
        return combine([part.between(start, end) for part in parts], [i.symbol for i in infos])

    def _check(self, numbered: tuple[int, list[str]]) -> tuple[Bars, list[SymbolInfo], list[str]]:
        shard, symbols = numbered
        calendar = get_calendar(self._choices[symbols[0]].code)
        last = min(calendar.last_closed_day(clock.now()), self._until)
        checked = check_bars(self._received.select(symbols).between(None, last), calendar)
        bars, infos = checked.bars, []
        for symbol, missing in zip(symbols, missing_days(bars, calendar).tolist(), strict=True):
            days, doubt = bars.date[bars.rows_of(symbol)], checked.doubted.get(symbol)
            first, newest = days[[0, -1]].tolist() if len(days) else (date.max, date.max)
            infos.append(
                SymbolInfo(
                    *(symbol, shard, "file", calendar.code, first, newest),
                    currency=self._choices[symbol].currency,
                    bars=len(days),
                    missing_days=missing,
                    doubted=doubt and Doubt(*doubt),
                )
            )
        return bars, infos, [words for *_, words in date_notes(checked, calendar)]


def _column(frame: pd.DataFrame, name: str) -> pd.Series:
    """One of the user's own, by a name that may differ in case, spaces and punctuation."""
    labels = [str(label) for label in getattr(frame, "columns", ())]
    for key in (str, fold):
        if len(found := [i for i, label in enumerate(labels) if key(label) == key(name)]) == 1:
            return frame.iloc[:, found[0]]
    raise InputError(
        f"A feature reads the column {name!r}, and the bars have {len(found) or 'none'} so named. "
        f"`read_prices` gives a file's further columns only with keep=[{name!r}]."
    )
