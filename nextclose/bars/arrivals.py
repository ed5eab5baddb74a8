"""One symbol's new bars, from any source, laid over its stored ones."""

import shlex
from dataclasses import dataclass, field, replace
from datetime import date, datetime
from functools import lru_cache
from itertools import compress
from typing import Literal, NamedTuple

import numpy as np

from nextclose.arrays import Days
from nextclose.bars.calendar_choice import calendar_by_name, choose_calendars, misdated
from nextclose.bars.merge import Merged, is_next_bar, merge_bars
from nextclose.bars.rows import STRAY_ROWS, is_price
from nextclose.bars.table import ROW_FIELDS, Bars, within_days
from nextclose.calendars.trading_days import Calendar, as_days, as_time, get_calendar
from nextclose.symbols import SourceKind

State = Literal["added", "updated", "restated", "moved", "unchanged", "failed"]

# The median distance from open to close, as a share of the day's range, is about a half in
# trading. Over a year of nine of Yahoo's currency pairs it was under 0.03.
_NO_MOVE = 0.1
_YEAR = 250  # bars


class Delivery(NamedTuple):
    """Rows as received, with their file and when that was saved."""

    bars: Bars
    saved: datetime | None = None
    file: str = ""


class Listing(NamedTuple):
    """A symbol's calendar, and how it was found: as in CalendarChoice, or from the "exchange"."""

    calendar: str
    how: str
    currency: str | None = None


@dataclass(frozen=True)
class Arrival:
    """What a source gave for one symbol: parts to merge in order, or else a problem."""

    symbol: str
    source: SourceKind
    until: datetime  # a day that closes later is unfinished
    parts: tuple[Delivery, ...] = ()
    problem: str | None = None
    replaces: bool = False  # the parts stand for the whole history
    forced: bool = False  # the user said so, and nothing shows that it is the same security
    revives: bool = False
    outside: bool = False  # wanted by features, if at all, and not by the user
    refreshed: date | None = None
    withdrawn: Days = field(default_factory=as_days)  # stored days that are to go
    named: bool = False  # on the command line, so the source's listing may replace a guess
    listing: Listing | None = None  # as the user or the source states it
    default_calendar: str | None = None  # for a new symbol
    currency: str | None = None
    fund: bool = False
    share: bool = False  # of a company, which reports its earnings
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class Outcome:
    """What an arrival did to its symbol."""

    state: State
    problem: str | None = None
    notes: tuple[str, ...] = ()
    unfinished: bool = False  # some of the bars were left out, since their day has not closed


@dataclass(frozen=True)
class Received:
    """A symbol's rows as received, after an arrival. `bars` is None if they stay as stored."""

    outcome: Outcome
    listing: Listing | None = None
    bars: Bars | None = field(default=None, repr=False)
    since: date = date.min  # no earlier row has changed


def receive(
    arrival: Arrival, stored: Bars, known: Listing | None, forecast: bool = False
) -> Received:
    """Merge an arrival's finished bars into the symbol's stored rows, which are as received.

    `forecast` says whether the symbol has forecasts, whose targets rest on its known calendar.
    """
    symbol, parts = arrival.symbol, [part for part in arrival.parts if len(part.bars)]
    if arrival.problem or not parts:
        return Received(Outcome("failed", arrival.problem or "The source has no bars for it."))
    if arrival.replaces:
        stored = stored.newest(0)
    elif arrival.withdrawn.size:
        stored = stored.where(~np.isin(stored.date, arrival.withdrawn))
    listing, notes = _listing(arrival, stored, known, forecast)
    for part in parts:
        if part.file and (fault := misdated(part.bars, listing.calendar, listing.how)):
            return Received(Outcome("failed", fault))
    if known is None:
        notes += _currency_notes(parts[-1].bars)
    finished = [_finished(part, get_calendar(listing.calendar), arrival.until) for part in parts]
    unfinished = sum(map(len, finished)) < sum(len(part.bars) for part in parts)
    moved = known is None or known.calendar != listing.calendar or arrival.replaces
    bars, firsts = stored, [date.min] if moved else arrival.withdrawn.tolist()
    earlier = None  # the file that has given `bars` its newest rows
    for part, new in compress(zip(parts, finished, strict=True), map(len, finished)):
        repeated = _repeated(bars, new)
        merged = _extended(bars, new, repeated) or merge_bars(
            bars, new, (earlier, part.file) if earlier else None
        )
        earlier = part.file
        if merged.refused:
            return Received(Outcome("failed", merged.refused))
        if merged.note:
            notes.append(f"{symbol}: {merged.note}")
        if merged.bars is not bars:
            bars = merged.bars
            # The new bars may show that the few stored ones are strays.
            whole = merged.restated or len(stored) <= STRAY_ROWS
            firsts.append(date.min if whole else new.date[max(repeated - 1, 0)].item())
    if not len(bars) and moved:
        return Received(Outcome("failed", "None of its bars has closed yet.", unfinished=True))
    outcome = Outcome("unchanged", None, (*arrival.notes, *notes), unfinished)
    series = Received(outcome, listing)
    return replace(series, bars=bars, since=min(firsts)) if firsts else series


def _repeated(stored: Bars, new: Bars) -> int:
    """How many of the first new rows are stored already, to the bit."""
    at = int(np.searchsorted(stored.date, new.date[0]))
    count = min(len(stored) - at, len(new))
    for name in ROW_FIELDS if count else ():
        old, fresh = getattr(stored, name)[at : at + count], getattr(new, name)[:count]
        bits = f"u{old.itemsize}"
        if (differs := old.view(bits) != fresh.view(bits)).any():
            count = int(differs.argmax())
    return count


def _extended(stored: Bars, new: Bars, repeated: int) -> Merged | None:
    """The merge on an ordinary evening, with one new row, or the last ones `repeated`."""
    at = int(np.searchsorted(stored.date, new.date[0]))
    if repeated < len(stored) - at or not (repeated or is_next_bar(stored, new)):
        return None
    if repeated == len(new):
        return Merged(stored)
    if new.date[repeated] == stored.date[-1]:
        return None
    if not at:
        return Merged(new)
    columns = (np.concatenate([getattr(stored, n)[:at], getattr(new, n)]) for n in ROW_FIELDS)
    return Merged(Bars.of_symbol(new.symbols[0], columns))


def _listing(
    arrival: Arrival, stored: Bars, known: Listing | None, forecast: bool
) -> tuple[Listing, list[str]]:
    symbol, told = arrival.symbol, arrival.listing
    if known is None:
        if arrival.default_calendar and not (told and told.how == "stated"):
            told = None
        listing, note = _choose(arrival, stored, told, arrival.default_calendar)
    else:
        listing, note = _reconsidered(arrival, stored, known)
        is_named = told is not None and (told.how == "stated" or arrival.named)
        if listing.calendar == known.calendar:
            note = None
        elif is_named or (known.how == "tie-break" and not forecast):
            move = f"{symbol} has moved from the calendar {known.calendar} to {listing.calendar}."
            note = f"{move} {note}" if note else move
        else:
            note = (
                f"{symbol} is stored on the calendar {known.calendar}, but seems to trade on "
                f"{listing.calendar}. To move it, run `nextclose ingest {shlex.quote(symbol)} "
                f"--calendar {listing.calendar}`."
            )
            listing = known
    currency = arrival.currency or (known and known.currency) or listing.currency
    return listing._replace(currency=currency), [note] if note else []


def _reconsidered(arrival: Arrival, stored: Bars, known: Listing) -> tuple[Listing, str | None]:
    """The calendar that a stored symbol seems to have now. Only the user changes a stated one."""
    told = arrival.listing
    if known.how == "stated" and not (told and told.how == "stated"):
        return known, None
    if told and told.calendar == known.calendar:
        return known._replace(how=told.how), None
    if told or known.how == "tie-break":
        return _choose(arrival, stored, told, None)
    if len(stored) and (implied := calendar_by_name(stored, known.calendar)):
        return Listing(implied, "suffix"), None
    return known, None


def _choose(
    arrival: Arrival, stored: Bars, told: Listing | None, default: str | None
) -> tuple[Listing, str | None]:
    stated = {arrival.symbol: told.calendar} if told else None
    parts = [bars for bars in (stored, *(part.bars for part in arrival.parts)) if len(bars)]
    bars = Bars.concat(parts) if not (stated or default) and len(parts) > 1 else parts[-1]
    choice = choose_calendars(bars, stated, default)[arrival.symbol]
    return Listing(choice.code, told.how if told else choice.how, choice.currency), choice.note


def _currency_notes(bars: Bars) -> list[str]:
    symbol = bars.symbols[0]
    if not symbol.endswith("=X"):
        return []
    bars = bars.where((bars.high > bars.low) & is_price(bars.open) & is_price(bars.close))
    moves = (np.abs(bars.close - bars.open) / (bars.high - bars.low))[-_YEAR:]
    if len(moves) < 10 or np.median(moves) > _NO_MOVE:
        return []
    return [f"{symbol}: Yahoo's closes equal the open, or nearly, so they are not the day's last."]


@lru_cache
def _last_closed_day(calendar: Calendar, moment: datetime) -> date:
    return calendar.last_closed_day(moment)


def _finished(part: Delivery, calendar: Calendar, until: datetime) -> Bars:
    """The bars whose day had closed by `until`, and was not trading when their file was saved."""
    bars = part.bars
    keep = within_days(bars.date, None, _last_closed_day(calendar, until))
    # A file saved in the middle of a day's trading holds that moment's price for ever after.
    if part.saved and keep[-1] and abs(part.saved.date() - bars.date[-1].item()).days <= 1:
        last = bars.date[-1:]
        if calendar.opens(last)[0] <= as_time(part.saved) < calendar.closes(last)[0]:
            keep &= bars.date < last
    return bars.where(keep)
