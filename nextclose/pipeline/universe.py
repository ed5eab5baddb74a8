"""A universe: the symbols of one calendar as they stood on a date, read in batches."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from functools import cached_property

import pandas as pd
from toolz import groupby

from nextclose import clock
from nextclose.bars.events import Timetable, timetable
from nextclose.bars.table import Bars
from nextclose.calendars.trading_days import SETTLING_TIME, Calendar, get_calendar
from nextclose.features import dividends, earnings
from nextclose.io.yahoo.newest_rows import hidden_until
from nextclose.model.regressions import cares_about_units, inputs, lookback
from nextclose.model.settings import Settings
from nextclose.pipeline.sources import BarSource
from nextclose.reasons import Reason, stale
from nextclose.storage.symbols import SymbolInfo

BATCH_CELLS = 200_000  # symbols times days: large enough to vectorise, and about 100 MB
_MANY_SYMBOLS = 1024  # from here on, a batch is small beside its universe even at twice the size
_USUAL_FEATURES = 80  # a few more than the default preset has


@dataclass(frozen=True, eq=False)
class Batch:
    """Symbols that are worked on together. `positions` are theirs in the universe."""

    source: BarSource
    infos: Sequence[SymbolInfo]
    span: tuple[date, date]
    number: int
    positions: slice

    @property
    def symbols(self) -> tuple[str, ...]:
        return tuple(info.symbol for info in self.infos)

    def load(self) -> Bars:
        """The checked bars, and none after the universe's last day."""
        return self.source.read(self.infos, *self.span)


@dataclass(frozen=True, eq=False)
class Universe:
    """The symbols that one model is trained on. Bars after `as_of` and before `since` are hidden.

    `others` are the securities that features read, under the names that the features give. If
    `exact`, a download too needs the as-of day's bar, although that may not have settled yet.
    """

    source: BarSource
    calendar: Calendar
    members: Sequence[SymbolInfo]
    others: Mapping[str, SymbolInfo]
    as_of: date | None = None
    exact: bool = False
    since: date = date.min
    events: Timetable = field(default_factory=Timetable)

    def at(self, as_of: date | None) -> "Universe":
        """As it stood on another date."""
        return replace(self, as_of=as_of)

    @cached_property
    def infos(self) -> list[SymbolInfo]:
        """The members that had a bar by the as-of date."""
        return [info for info in self.members if info.first_date <= self._cut]

    @cached_property
    def first(self) -> date:
        """No bar before this day is seen."""
        return max(self.since, min(info.first_date for info in self.infos))

    @cached_property
    def last(self) -> date:
        """No bar after this day is seen."""
        if (newest := max(info.last_date for info in self.members)) <= self._cut:
            return newest
        if (day := self.calendar.last_trading_day(self._cut)) == self._cut:
            return day
        # As it was before later bars came, so that the model keeps its id.
        return max([day, *self.source.read(self.infos, day, self._cut).date.tolist()])

    @cached_property
    def due(self) -> dict[str, date]:
        """The trading day whose bar each symbol needs for a forecast."""
        doubted = [info.doubted.date for info in self.infos if info.doubted]
        newest = min(self._cut, max([self.last, *doubted]))
        settled = self.calendar.last_closed_day(clock.now() - SETTLING_TIME)
        days = {
            "file": self.calendar.last_trading_day(self._cut if self.as_of else newest),
            "yahoo": self.calendar.last_trading_day(max(min(self._cut, settled), self.last)),
        }
        return {info.symbol: days["file" if self.exact else info.source] for info in self.infos}

    @property
    def day(self) -> date:
        """The run's as-of date."""
        return max(self.due.values(), default=self.calendar.last_trading_day(self._cut))

    def behind(self) -> dict[str, Reason]:
        """The reason for each symbol whose bars end before its due day."""
        late = (info for info in self.infos if info.last_date < self.due[info.symbol])
        return {info.symbol: self._why_behind(info, self.due[info.symbol]) for info in late}

    def recent(self, settings: Settings) -> "Universe":
        """With only as many days as a forecast reads."""
        if cares_about_units(settings):
            return self  # prices are in the units of a symbol's first bar
        needed = lookback(settings)
        if len(self.events.earnings):  # a window over a feature of reports reads further back still
            own = (feature.lookback for feature in settings.own_features if feature.reads_events)
            needed = max(needed, earnings.LOOKBACK + max(own, default=0))
        if len(self.events.dividends):
            needed = max(needed, dividends.LOOKBACK + settings.horizon)
        needed += max(info.missing_days for info in self.infos)
        days = self.calendar.trading_days(self.first, self.last)
        return replace(self, since=days[-needed].item()) if needed < len(days) else self

    def batches(self, presets: Sequence[Settings]) -> list[Batch]:
        """Its symbols, in batches that leave room in memory for these presets' features."""
        span = self.first, self.last
        days = max(1, len(self.calendar.trading_days(*span)))
        # A power of two, so that a batch is whole shards or an even part of one.
        size = 1 << max(0, (batch_cells(presets, len(self.infos)) // days).bit_length() - 1)
        parts = (slice(at, at + size) for at in range(0, len(self.infos), size))
        return [Batch(self.source, self.infos[at], span, i, at) for i, at in enumerate(parts)]

    def _why_behind(self, info: SymbolInfo, due: date) -> Reason:
        if info.doubted and info.doubted.date >= due:
            day, why = info.doubted
            return Reason(
                "doubted", f"its bar of {day} is in doubt ({why}); the next bar will settle it"
            )
        cause = None
        if info.problem:
            cause = info.problem.rstrip(".")
        elif info.fund:
            cause = "a fund's price comes hours after the close"
        elif info.source == "yahoo" and (back := hidden_until(self.calendar, due, clock.now())):
            cause = f"Yahoo shows the next session in its place until {back:%H:%M} in New York"
        return stale(info.last_date, due, cause)

    @cached_property
    def _cut(self) -> date:
        return min(self.as_of or date.max, self.calendar.last_closed_day(clock.now()))


def by_calendar(
    source: BarSource,
    infos: Iterable[SymbolInfo],
    others: Mapping[str, SymbolInfo],
    as_of: date | None,
    events: pd.DataFrame | None = None,
) -> list[Universe]:
    """These symbols as one universe for each calendar."""
    members = groupby(lambda info: info.calendar, infos)
    universes = []
    for code, own in members.items():
        dates = timetable(events, {info.symbol for info in own}, calendar := get_calendar(code))
        universes.append(Universe(source, calendar, own, others, as_of, events=dates))
    return universes


def batch_cells(presets: Iterable[Settings], symbols: int = 1) -> int:
    """How many symbols times days a batch may have.

    Each feature takes an array of that size, and with many the sums need room too.
    """
    features = {feature for settings in presets for feature in inputs(settings)}
    if len(features) <= _USUAL_FEATURES:
        return BATCH_CELLS * (2 if symbols >= _MANY_SYMBOLS else 1)
    return int(BATCH_CELLS / (len(features) / _USUAL_FEATURES) ** 1.75)
