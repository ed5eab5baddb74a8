"""What an evening run is about: its downloads, its days, and the bars that it still waits for."""

from dataclasses import dataclass, replace
from datetime import date, timedelta

from nextclose.calendars.trading_days import Calendar
from nextclose.config import Config
from nextclose.model.settings import Settings
from nextclose.pipeline.catch_up import keeping_stored, missed_days
from nextclose.pipeline.plan import Plan
from nextclose.pipeline.prediction import Day
from nextclose.pipeline.scope import Scope
from nextclose.pipeline.stored_models import RETRAIN_AFTER
from nextclose.pipeline.universe import Universe
from nextclose.storage.store import Store
from nextclose.storage.symbols import read_symbols

_HOPE = timedelta(days=7)  # a symbol with no bar for longer is taken to have stopped trading


@dataclass(frozen=True, eq=False)
class EveningPlan(Plan):
    """A plan that replaces no stored forecast, except of its own day unless that `is_overdue`."""

    is_overdue: bool = False

    def _amend(self, universe: Universe, day: Day) -> Day:
        day = replace(day, deferred=deferred(universe) & self.scope.wanted)
        if universe.as_of == self.as_of:
            day = self._with_absent(day)
            if not self.is_overdue:
                return day
        return keeping_stored(self.store, universe, self.settings.horizon, day)


def plan_evening(
    project: Config, store: Store, settings: Settings, found: Scope, day: date, is_overdue: bool
) -> Plan:
    """The plan for the missed days in order, and then for `day`."""
    longest = project.schedule.catch_up_days
    origins = [
        universe.at(origin)
        for universe in found.universes
        for origin in [*missed_days(store, universe, settings.name, longest), day]
    ]
    return EveningPlan(
        project, store, settings, found, origins, day, RETRAIN_AFTER, is_overdue=is_overdue
    )


def not_to_download(
    store: Store, calendar: Calendar, done: date | None, only_funds: bool
) -> set[str]:
    """The symbols that this run is not about, and those that have the bar of the day `done`."""
    return {
        info.symbol
        for info in read_symbols(store).values()
        if info.calendar != calendar.code
        or (done and info.last_date >= done)
        or (only_funds and not info.fund)
    }


def funds_of(found: Scope) -> Scope:
    """The scope narrowed to its funds. The model stays that of the whole calendar."""
    funds = {info.symbol for universe in found.universes for info in universe.infos if info.fund}
    return replace(found, wanted=found.wanted & funds, absent={})


def deferred(universe: Universe) -> frozenset[str]:
    """The funds whose price for the universe's day is still to come."""
    day = universe.day
    return frozenset(
        info.symbol
        for info in universe.infos
        if info.fund and not info.doubted and day - _HOPE <= info.last_date < day
    )


def awaited(found: Scope, day: date) -> list[str]:
    """The symbols whose bar may come soon. One that has long lagged the others' will not."""
    infos = [i for universe in found.universes for i in universe.infos if i.symbol in found.wanted]
    newest = min(day, max((info.last_date for info in infos), default=day))
    return [
        info.symbol
        for info in infos
        if newest - _HOPE <= info.last_date < day
        and not (info.fund or (info.doubted and info.doubted.date >= day))
    ]
