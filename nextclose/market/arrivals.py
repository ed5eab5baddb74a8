"""One symbol's new bars, from any source, laid over its stored ones."""

from dataclasses import dataclass, field, replace
from datetime import date, datetime
from functools import lru_cache
from typing import Literal, NamedTuple

import numpy as np

from nextclose.market.bars import ROW_FIELDS, Bars
from nextclose.market.calendars import Calendar, as_time, get_calendar
from nextclose.market.exchanges import CalendarChoice, choose_calendars
from nextclose.market.merge import Merged, is_next_bar, merge_bars

Source = Literal["yahoo", "file"]
State = Literal["added", "updated", "restated", "unchanged", "failed"]


class Part(NamedTuple):
    """Rows as received, and when their file was saved."""

    bars: Bars
    saved: datetime | None = None


class Listing(NamedTuple):
    """A symbol's calendar, and how it was found: as in CalendarChoice, or from the "exchange"."""

    calendar: str
    how: str
    currency: str | None = None


@dataclass(frozen=True)
class Arrival:
    """What a source gave for one symbol: parts to merge in order, or else a problem."""

    symbol: str
    source: Source
    until: datetime  # a day that closes later is unfinished
    parts: tuple[Part, ...] = ()
    problem: str | None = None
    replaces: bool = False  # the parts stand for the whole history
    revives: bool = False
    outside: bool = False  # wanted by features, if at all, and not by the user
    refreshed: date | None = None
    listing: Listing | None = None  # as the user or the source states it
    default_calendar: str | None = None
    currency: str | None = None
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class Outcome:
    state: State
    problem: str | None = None
    notes: tuple[str, ...] = ()
    unfinished: bool = False  # some of the bars were left out, since their day has not closed


@dataclass(frozen=True)
class Series:
    """A symbol's rows as received, after an arrival. `bars` is None if they stay as stored."""

    outcome: Outcome
    listing: Listing | None = None
    bars: Bars | None = field(default=None, repr=False)
    since: date = date.min  # no earlier row has changed


def receive(arrival: Arrival, stored: Bars, known: Listing | None) -> Series:
    """Merge an arrival's finished bars into the symbol's stored rows, which are as received."""
    symbol, parts = arrival.symbol, [part for part in arrival.parts if len(part.bars)]
    if arrival.problem or not parts:
        return Series(Outcome("failed", arrival.problem or "The source has no bars for it."))
    if arrival.replaces:
        stored = stored.where(np.zeros(len(stored), bool))
    listing, notes = _listing(arrival, stored, known)
    finished = [_finished(part, get_calendar(listing.calendar), arrival.until) for part in parts]
    unfinished = sum(map(len, finished)) < sum(len(part.bars) for part in parts)
    moved = known is None or known.calendar != listing.calendar or arrival.replaces
    bars, firsts = stored, [date.min] * moved
    for new in filter(len, finished):
        merged = _extended(bars, new) or merge_bars(bars, new)
        if symbol in merged.refused:
            return Series(Outcome("failed", merged.refused[symbol]))
        notes += [f"{symbol}: {note}" for note in merged.notes.values()]
        if symbol in merged.changed:
            bars = merged.bars
            firsts.append(date.min if symbol in merged.restated else new.date[0].item())
    if not len(bars) and moved:
        return Series(Outcome("failed", "None of its bars has closed yet.", unfinished=True))
    outcome = Outcome("unchanged", None, (*arrival.notes, *notes), unfinished)
    series = Series(outcome, listing)
    return replace(series, bars=bars, since=min(firsts)) if firsts else series


def _extended(stored: Bars, new: Bars) -> Merged | None:
    """The merge on an ordinary evening, with one new row, or the last ones repeated to the bit."""
    at = int(np.searchsorted(stored.date, new.date[0]))
    shared = len(stored) - at
    pairs = [(getattr(stored, name), getattr(new, name)) for name in ROW_FIELDS]
    if not shared and not is_next_bar(stored, new):
        return None
    if any(old[at:].tobytes() != fresh[:shared].tobytes() for old, fresh in pairs):
        return None
    if shared == len(new):
        return Merged(stored)
    if new.date[shared] == stored.date[-1]:
        return None
    columns = (np.concatenate([old[:at], fresh]) for old, fresh in pairs)
    return Merged(Bars(new.symbols, np.array([0, at + len(new)]), *columns), set(new.symbols))


def _listing(arrival: Arrival, stored: Bars, known: Listing | None) -> tuple[Listing, list[str]]:
    stated = arrival.listing
    if known and not _is_open_to_change(known, arrival):
        listing, notes = known, []
    else:
        choice = _choose(arrival, stored)
        listing = Listing(choice.code, stated.how if stated else choice.how, choice.currency)
        notes = (
            [choice.note] if choice.note and not (known and known.calendar == choice.code) else []
        )
    currency = arrival.currency or (known and known.currency) or listing.currency
    return listing._replace(currency=currency), notes


def _choose(arrival: Arrival, stored: Bars) -> CalendarChoice:
    stated = {arrival.symbol: arrival.listing.calendar} if arrival.listing else None
    parts = [bars for bars in (stored, *(part.bars for part in arrival.parts)) if len(bars)]
    dates_matter = not (stated or arrival.default_calendar)
    bars = Bars.concat(parts) if dates_matter and len(parts) > 1 else parts[-1]
    return choose_calendars(bars, stated, arrival.default_calendar)[arrival.symbol]


def _is_open_to_change(known: Listing, arrival: Arrival) -> bool:
    """What the user once stated stands until they state something else."""
    told = arrival.listing or Listing(arrival.default_calendar or "", "default")
    if (known.calendar, known.how) == (told.calendar, told.how):
        return False
    if known.how == "stated":
        return arrival.listing is not None and arrival.listing.how == "stated"
    return bool(arrival.listing or arrival.default_calendar or known.how == "tie-break")


@lru_cache
def _last_closed_day(calendar: Calendar, moment: datetime) -> np.datetime64:
    return np.datetime64(calendar.last_closed_day(moment))


def _finished(part: Part, calendar: Calendar, until: datetime) -> Bars:
    bars = part.bars
    keep = bars.date <= _last_closed_day(calendar, until)
    # A file saved in the middle of a day's trading holds that moment's price for ever after.
    if part.saved and keep[-1] and abs(part.saved.date() - bars.date[-1].item()).days <= 1:
        last = bars.date[-1:]
        if calendar.opens(last)[0] <= as_time(part.saved) < calendar.closes(last)[0]:
            keep &= bars.date < last
    return bars.where(keep)
