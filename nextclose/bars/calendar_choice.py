"""Choose each symbol's calendar: from what is stated, from its spelling, or from its dates."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date
from functools import lru_cache
from itertools import compress, pairwise
from typing import Literal, NamedTuple

import numpy as np

from nextclose.arrays import Days, Index
from nextclose.bars.rows import is_price, repeats, stray_dates, superseded
from nextclose.bars.table import Bars
from nextclose.calendars.exchanges import EXCHANGES, market_of_symbol
from nextclose.calendars.trading_days import (
    EVERY_DAY,
    FROM_SUNDAY,
    NEW_YORK,
    WEEKDAYS,
    get_calendar,
)

How = Literal["stated", "default", "suffix", "dates", "tie-break"]

OWN_ZONE = "Write the dates in the exchange's own time zone."

_RECENT = 500  # rows that are compared with a calendar
_WEEKS = 15  # rows that have each day of the week among them, whatever the holidays
_TELLING = 4  # holidays, all kept, that mark a calendar out from the rest
_MOST_HOLIDAYS = 22  # weekdays of a year on which any exchange is shut
_YEAR = 240  # trading days, at the least
_REMEDY = "If that is wrong, name it with --calendar, or under `calendars` in the settings."
_DAYS_OF = {
    NEW_YORK: "New York's days",
    WEEKDAYS: "every weekday",
    FROM_SUNDAY: "every day from Sunday to Thursday",
}


@dataclass(frozen=True)
class CalendarChoice:
    """A symbol's calendar, and how it was found.

    `how` is "tie-break" where the dates fit other calendars too, so more dates may change it.
    """

    code: str
    how: How
    note: str | None = None
    currency: str | None = None


def choose_calendars(
    bars: Bars, stated: Mapping[str, str] | None = None, default: str | None = None
) -> dict[str, CalendarChoice]:
    """A calendar for every symbol, from its own rows only. Bars may be as received."""
    choices = {}
    for symbol, dates in zip(bars.symbols, _recent_dates(bars), strict=True):
        implied, currency = market_of_symbol(symbol)
        if own := (stated or {}).get(symbol):
            choices[symbol] = _as_told(symbol, dates, own, "stated", currency)
        elif default:
            choices[symbol] = _as_told(symbol, dates, default, "default", currency)
        elif implied:
            choices[symbol] = _from_suffix(symbol, dates, implied, currency)
        else:
            choices[symbol] = _from_dates(symbol, dates)
    return choices


def calendar_by_name(bars: Bars, current: str) -> str | None:
    """The calendar that one symbol's spelling implies, if its dates fit `current` no better."""
    implied, _ = market_of_symbol(bars.symbols[0])
    if implied is None or implied == current:
        return None
    (dates,) = _recent_dates(bars)
    return implied if _match(dates, implied).strays <= _match(dates, current).strays else None


def with_weekends(bars: Bars) -> list[str]:
    """The symbols that have a Saturday or a Sunday among their last rows."""
    rows = np.maximum(bars.starts[1:, None] - np.arange(1, _WEEKS + 1), bars.starts[:-1, None])
    weekdays = np.is_busday(bars.date.take(rows, mode="clip"))
    return list(compress(bars.symbols, ~weekdays.all(axis=1)))


def misdated(bars: Bars, code: str, how: str) -> str | None:
    """Why one symbol's bars cannot be used, if they fit their calendar only a day apart."""
    if code == EVERY_DAY or not with_weekends(bars):
        return None
    (dates,) = _recent_dates(bars)
    is_guess = code == FROM_SUNDAY and how in ("dates", "tie-break")
    code = (market_of_symbol(bars.symbols[0])[0] or NEW_YORK) if is_guess else code
    strays = _match(dates, code).strays
    for step, side in ((1, "early"), (-1, "late")):
        moved = (dates.traded + step).tobytes()
        fit = _match(_Dates(moved, moved), code)
        is_sure = fit.is_convincing or not is_guess
        if strays >= max(2, len(dates.traded) / 8) and fit.strays <= strays / 8 and is_sure:
            return (
                f"Its bars seem to be dated a day {side}: {strays} recent ones fall on days when "
                f"{code} is shut. {OWN_ZONE} If they are right, state another calendar."
            )
    return None


class _Match(NamedTuple):
    """How well a calendar fits a symbol's dates."""

    code: str
    strays: int  # days with trading on which the calendar is shut
    missing: int  # trading days without a row
    holidays: int  # weekdays on which the calendar is shut

    @property
    def misfit(self) -> int:
        """Lower is better. Strays weigh more: rows often go missing, but seldom appear."""
        return 4 * self.strays + self.missing

    @property
    def is_convincing(self) -> bool:
        return self.holidays >= _TELLING and self.strays <= self.holidays / 8

    @property
    def is_contradicted(self) -> bool:
        return self.strays >= max(3, self.holidays / 4)


@dataclass(frozen=True)
class _Dates:
    """One symbol's recent days: those with a row, and those of them that show trading.

    They are held as bytes, so that the many symbols with the same days share one cached search.
    """

    listed_bytes: bytes
    traded_bytes: bytes

    @property
    def traded(self) -> Days:
        return np.frombuffer(self.traded_bytes, "datetime64[D]")

    @property
    def is_long(self) -> bool:
        return len(self.traded) >= _YEAR

    def trades_at_weekends(self) -> bool:
        """Whether Friday, Saturday and Sunday all trade; currencies trade on only some of them."""
        return all(
            np.is_busday(self.traded, weekmask=day).sum() > len(self.traded) / 14
            for day in ("Fri", "Sat", "Sun")
        )


@lru_cache(256)
def _match(dates: _Dates, code: str) -> _Match:
    traded, listed = dates.traded, np.frombuffer(dates.listed_bytes, "datetime64[D]")
    if not traded.size:
        return _Match(code, 0, 0, 0)
    days = get_calendar(code).trading_days(traded[0], traded[-1])
    kept = _count_among(traded, days)
    # In a short span an idle row may as well be a thin day as filler, so it fits either way.
    present = kept if dates.is_long else _count_among(listed, days)
    holidays = int(np.busday_count(traded[0], traded[-1] + 1)) - len(days)
    return _Match(code, len(traded) - kept, len(days) - present, holidays)


def _count_among(some: Days, days: Days) -> int:
    return int(np.isin(some.view(np.int64), days.view(np.int64)).sum())


def _recent_dates(bars: Bars) -> list[_Dates]:
    recent = bars.newest(_RECENT)
    if not is_price(recent.close).all():
        recent = bars.where(is_price(bars.close)).newest(_RECENT)
    recent = recent.without(superseded(recent))
    recent = recent.without(stray_dates(recent))
    idle = repeats(recent)
    traded = _split(np.delete(recent.date, idle), recent.starts - idle.searchsorted(recent.starts))
    return list(map(_Dates, _split(recent.date, recent.starts), traded))


def _split(days: Days, starts: Index) -> list[bytes]:
    return [days[start:stop].tobytes() for start, stop in pairwise(starts.tolist())]


@lru_cache(64)
def _best_fit(dates: _Dates) -> _Match:
    """The calendar that fits best. Each is slow to build, so the search ends as soon as it can."""
    new_york = _match(dates, NEW_YORK)
    if new_york.is_convincing or not new_york.misfit:
        return new_york
    if dates.trades_at_weekends():
        return _match(dates, EVERY_DAY)
    best = min(new_york, _match(dates, WEEKDAYS), key=lambda fit: fit.misfit)
    if best.strays > 1:
        best = min(best, _match(dates, FROM_SUNDAY), key=lambda fit: fit.misfit)
    if best.misfit < len(dates.traded) / 100:  # every exchange has more holidays than that
        return best
    # Over a short span some exchange's holidays will fall on missing days by chance.
    allowed = best.misfit - max(2, 0 if dates.is_long else best.misfit // 2)
    for code in EXCHANGES:
        if allowed < 0:
            break
        if _is_ruled_out(dates, code, allowed):
            continue
        fit = _match(dates, code)
        if fit.misfit <= allowed and not fit.is_contradicted:
            best, allowed = fit, fit.misfit - 1
    return best


def _is_ruled_out(dates: _Dates, code: str, allowed: int) -> bool:
    """Whether the symbol traded on so many of an exchange's holidays that it cannot fit."""
    from nextclose.calendars.rules import holidays_by_rule  # exchange_calendars is slow to load

    traded, shut = set(dates.traded.tolist()), set[date]()
    first, last = min(traded), max(traded)
    most = _MOST_HOLIDAYS * ((last - first).days / 365 + 0.25)
    for days in holidays_by_rule(code, first, last):
        shut.update(days[np.is_busday(days)].tolist())
        fit = _Match(code, len(shut & traded), 0, int(most))
        if fit.misfit > allowed or fit.is_contradicted:
            return True
    return _Match(code, len(shut & traded), 0, len(shut)).is_contradicted


def _as_told(
    symbol: str, dates: _Dates, code: str, how: How, currency: str | None
) -> CalendarChoice:
    fit = _match(dates, get_calendar(code).code)
    note = (
        f"{symbol} traded on {fit.strays} recent days on which its calendar, {fit.code}, is shut. "
        "Those bars are kept, but its forecasts may be for the wrong day."
    )
    return CalendarChoice(fit.code, how, note if fit.is_contradicted else None, currency)


def _from_dates(symbol: str, dates: _Dates) -> CalendarChoice:
    fit = _best_fit(dates)
    if fit.code == EVERY_DAY or (fit.code == NEW_YORK and fit.is_convincing):
        return CalendarChoice(fit.code, "dates")
    if fit.is_convincing:
        return CalendarChoice(
            fit.code, "dates", f"{symbol} is taken to trade on {fit.code}, by its dates. {_REMEDY}"
        )
    name = _DAYS_OF.get(fit.code, fit.code)
    note = f"The dates of {symbol} single out no exchange, so it is taken to trade on {name}."
    return CalendarChoice(fit.code, "tie-break", f"{note} {_REMEDY}")


def _from_suffix(symbol: str, dates: _Dates, code: str, currency: str | None) -> CalendarChoice:
    """The suffix's calendar, unless the dates plainly contradict it."""
    if code not in (WEEKDAYS, EVERY_DAY):
        fit = _match(dates, code)
        if fit.is_contradicted:
            best = _best_fit(dates)
            if best.misfit < fit.misfit / 2:
                note = (
                    f"{symbol} is named for {code}, but its dates are those of {best.code}, "
                    "which is used: check that these are the prices of the listing you meant."
                )
                return CalendarChoice(best.code, "dates", note)
    return CalendarChoice(code, "suffix", None, currency)
