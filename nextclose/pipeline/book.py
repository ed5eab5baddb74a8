"""A book: holdings within their universe, and their past errors."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from functools import partial
from typing import TypeVar

import numpy as np
import pandas as pd

from nextclose.arrays import Array, Days
from nextclose.calendars.trading_days import as_days
from nextclose.errors import InputError
from nextclose.evaluation.scenarios import DAYS, Tail
from nextclose.evaluation.track import Track
from nextclose.evaluation.verdicts import MIN_DAYS
from nextclose.io.holdings import Holdings, mixed_currencies
from nextclose.model.forecasts import Forecasts
from nextclose.model.settings import Settings
from nextclose.pipeline.backtesting import Period, replay
from nextclose.pipeline.runner import Runner
from nextclose.pipeline.universe import Universe
from nextclose.storage.symbols import SymbolInfo
from nextclose.text import by_reason, listed

Kept = TypeVar("Kept")

TOO_NEW = f"How holdings move together takes {MIN_DAYS} days of past forecasts to tell"


@dataclass(frozen=True, eq=False)
class Book:
    """Holdings, and the one universe that has them. `absent` says why it lacks any."""

    holdings: Holdings
    universe: Universe
    infos: Sequence[SymbolInfo]
    absent: Mapping[str, str]
    settings: Settings
    tail: Tail

    @property
    def symbols(self) -> frozenset[str]:
        return frozenset(info.symbol for info in self.infos)


def gives_risk(settings: Settings) -> bool:
    """Whether it has bounds on the next day's return."""
    return "bounds" in settings.outputs and (settings.horizon, settings.target) == (1, "return")


def open_book(
    holdings: Holdings,
    universes: Sequence[Universe],
    why_absent: Callable[[str], str],
    settings: Settings,
    tail: Tail,
) -> Book:
    """Refuse what cannot be judged rightly."""
    if not gives_risk(settings):
        raise InputError(
            f"Risk needs bounds on the next day's return, which preset {settings.name} does not "
            "give. Use the default preset."
        )
    held = set(holdings.symbols)
    homes = {u: own for u in universes if (own := [i for i in u.infos if i.symbol in held])}
    found = {info.symbol for infos in homes.values() for info in infos}
    absent = {symbol: why_absent(symbol) for symbol in holdings.symbols if symbol not in found}
    if not homes:
        raise nothing_left(absent)
    if len(homes) > 1:
        places = [f"{u.calendar.code} ({infos[0].symbol})" for u, infos in homes.items()]
        raise InputError(
            f"The holdings trade on {listed(places)}, whose days end at different times, so their "
            "moves do not add up by day. Give each calendar's holdings by themselves."
        )
    ((universe, infos),) = homes.items()
    if len(units := {info.currency for info in infos if info.currency}) > 1:
        raise mixed_currencies(units)
    return Book(holdings, universe, infos, absent, settings, tail)


def held_values(book: Book, closes: Mapping[str, float]) -> pd.Series:
    """The money in each symbol that has a close, without those whose lots cancel out."""
    values = book.holdings.values(closes)
    if not values.any():
        raise InputError(f"{book.holdings.source}: the holdings cancel out, so there is no risk.")
    return values[values != 0]


def window(universe: Universe, target: date) -> Days:
    """The trading days whose errors count for a target."""
    first, last = (universe.calendar.after(as_days(target), -count)[0] for count in (DAYS, 1))
    return universe.calendar.trading_days(first, last)


def errors_by_day(tracks: Mapping[str, Track], symbols: Sequence[str], days: Days) -> Array:
    """The standardised errors, (symbols, days)."""
    errors = np.full((len(symbols), len(days)), np.nan)
    for row, symbol in zip(errors, symbols, strict=True):
        if track := tracks.get(symbol):
            inside = (track.targets >= days[0]) & (track.targets <= days[-1])
            row[days.searchsorted(track.targets[inside])] = track.standardised[inside]
    return errors


def replayed(run: Runner, book: Book, start: date, keep: Callable[[Forecasts], Kept]) -> list[Kept]:
    """What `keep` makes of each batch's backtest of the holdings, from that target date on."""
    period = Period(start, levels=book.tail.levels)
    parts = replay(run, book.universe, [book.settings], period, partial(_of, book.symbols, keep))
    return [kept for part in run.result(parts) for kept in part.kept]


def nothing_left(skipped: Mapping[str, str]) -> InputError:
    reasons = [f"{named}: {why.rstrip('.')}." for why, named in by_reason(skipped.items()).items()]
    return InputError(f"No holding has a forecast. {' '.join(reasons[:3])}")


def _of(symbols: frozenset[str], keep: Callable[[Forecasts], Kept], forecasts: Forecasts) -> Kept:
    return keep(forecasts.only(symbols))
