"""What to ask Yahoo for, and whether to believe it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import date, timedelta

import numpy as np

from nextclose import clock
from nextclose.arrays import Days
from nextclose.bars.arrivals import Arrival, Delivery, Listing
from nextclose.bars.basis import Overlap
from nextclose.bars.merge import same_basis
from nextclose.bars.rows import is_price, usable
from nextclose.bars.table import Bars
from nextclose.calendars.trading_days import SETTLING_TIME, get_calendar
from nextclose.io.yahoo.client import DownloadError, Yahoo
from nextclose.io.yahoo.newest_rows import Reply, finished, readjusted, with_quoted_close

OVERLAP = timedelta(days=14)

_SHORTEST = 0.9  # the share of the stored days that a new history must have
_FALSE_JUMP = 0.2


@dataclass(frozen=True)
class Held:
    """A symbol as the store has it. Its bars are as received."""

    last_date: date
    calendar: str
    currency: str | None
    recent: Bars  # at least the overlap
    whole: Callable[[], Bars]
    refresh_due: bool


def download(yahoo: Yahoo, symbol: str, held: Held | None) -> Arrival:
    """A symbol's new bars, or the reason why there are none. An ordinary day costs one request."""
    try:
        if held:
            return _update(yahoo, symbol, held)
        reply = _history(yahoo, symbol)
        return replace(_arrival(yahoo, reply, None), replaces=True, refreshed=yahoo.now.date())
    except DownloadError as error:
        return Arrival(symbol, "yahoo", yahoo.now, problem=str(error))


def _history(yahoo: Yahoo, symbol: str, start: date | None = None) -> Reply:
    # A long run may last into the next session of futures, so the clock is read afresh.
    reply = finished(yahoo.history(symbol, start), clock.now())
    if not len(reply.bars):
        raise DownloadError("None of its bars has closed yet.")
    return reply


def _update(yahoo: Yahoo, symbol: str, held: Held) -> Arrival:
    start = held.last_date - OVERLAP
    reply = _history(yahoo, symbol, None if held.refresh_due else start)
    recent = replace(reply, bars=reply.bars.between(start, None))
    continues = (
        len(recent.bars) > 0
        and same_basis(held.recent, recent.bars)
        and reply.currency == held.currency
        and max(reply.dividends, default=date.min) <= held.last_date
    )
    ordinary = replace(
        _arrival(yahoo, recent, held), withdrawn=_withdrawn(held.recent, recent.bars, held.calendar)
    )
    if not held.refresh_due:
        if continues:
            return ordinary
        reply = _history(yahoo, symbol)
    stored = held.whole()
    withdrawn = _withdrawn(stored, reply.bars, held.calendar)
    stored = stored.where(~np.isin(stored.date, withdrawn))
    if fault := _fault(stored, reply.bars):
        if not continues:
            raise DownloadError(f"{fault} The stored bars were kept; --replace takes Yahoo's.")
        return replace(ordinary, notes=(f"{symbol}: {fault} It was not used.",))
    if not continues:
        reply = replace(reply, bars=_with_gaps_filled(reply, stored))
    whole = _arrival(yahoo, reply, held)
    return replace(whole, replaces=not continues, refreshed=yahoo.now.date(), withdrawn=withdrawn)


def _arrival(yahoo: Yahoo, reply: Reply, held: Held | None) -> Arrival:
    # A quote has fewer digits than a bar, so it never revises a stored one.
    is_stored = held and reply.quote and reply.quote.time.date() <= held.last_date
    return Arrival(
        reply.bars.symbols[0],
        "yahoo",
        yahoo.now - SETTLING_TIME,
        (Delivery(reply.bars if is_stored else with_quoted_close(reply)),),
        listing=Listing(reply.calendar, "exchange") if reply.calendar else None,
        currency=reply.currency,
        fund=reply.is_fund,
        share=reply.instrument == "EQUITY",
    )


def _withdrawn(stored: Bars, sent: Bars, calendar: str) -> Days:
    """The stored days on which the calendar is shut, and for which Yahoo no longer has a price."""
    held, given = (bars.date[is_price(bars.close)] for bars in (stored, sent))
    gone = np.setdiff1d(held[held > given[0]], given) if given.size else given
    return np.asarray(gone[~get_calendar(calendar).is_trading_day(gone)]) if gone.size else gone


def _fault(stored: Bars, whole: Bars) -> str | None:
    """Why a whole history must not replace the stored one, if it must not."""
    overlap = Overlap(usable(stored), usable(whole))
    shared, held = len(overlap.days), len(overlap.stored)
    if shared < _SHORTEST * held:
        return f"Yahoo's history has only {shared:,} of the {held:,} stored days."
    if overlap.is_unrelated():
        return "Yahoo's history does not match the stored one, as if of another security."
    # A lasting step between the two is a split or a unit that one of them has not applied.
    steps = np.flatnonzero(np.abs(np.diff(overlap.ratio("close").levels)) > _FALSE_JUMP)
    old, new = np.abs(np.diff(np.log(overlap.values("close"))))[:, steps]
    if (false := steps[new > old + _FALSE_JUMP]).size:
        return f"Yahoo's history has a jump on {overlap.days[false[0] + 1]} that the stored lacks."
    return None


def _with_gaps_filled(reply: Reply, stored: Bars) -> Bars:
    """A whole history with the stored bars of the days that it lacks, moved to its basis."""
    whole, overlap = reply.bars, Overlap(usable(stored), usable(reply.bars))
    gaps = overlap.stored.where(~np.isin(overlap.stored.date, overlap.days))
    if not len(gaps):
        return whole
    filled = Bars.concat([whole.where(~np.isin(whole.date, gaps.date)), overlap.rescale(gaps, 1)])
    # No shared day follows the newest gaps, to show whether a dividend fell before or after them.
    for row in np.flatnonzero(np.isin(filled.date, gaps.date[gaps.date > overlap.days[-1]])):
        if is_price(filled.close[row - 1 : row])[0]:
            filled = readjusted(filled, int(row), reply.dividends)
    return filled
