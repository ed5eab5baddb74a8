"""What to ask Yahoo for, and whether to believe it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import date, timedelta

import numpy as np

from nextclose.market.arrivals import Arrival, Listing, Part
from nextclose.market.bars import Bars
from nextclose.market.basis import Overlap
from nextclose.market.calendars import SETTLING_TIME
from nextclose.market.merge import merge_bars, same_basis
from nextclose.market.rows import is_price, superseded
from nextclose.market.yahoo import DownloadError, Reply, Yahoo

OVERLAP = timedelta(days=14)

_SHORTEST = 0.9  # the share of the stored days that a new history must have
_FALSE_JUMP = 0.2


@dataclass(frozen=True)
class Held:
    """A symbol as the store has it. Its bars are as received."""

    last_date: date
    currency: str | None
    recent: Bars  # at least the overlap
    whole: Callable[[], Bars]
    refresh_due: bool


def download(yahoo: Yahoo, symbol: str, held: Held | None) -> Arrival:
    """A symbol's new bars, or the reason why there are none. An ordinary day costs one request."""
    try:
        if held:
            return _update(yahoo, symbol, held)
        reply = yahoo.history(symbol)
        whole = _arrival(yahoo, reply, replaces=True, refreshed=yahoo.now.date())
        return replace(whole, notes=_warnings(reply.bars))
    except DownloadError as error:
        return Arrival(symbol, "yahoo", yahoo.now, problem=str(error))


def _update(yahoo: Yahoo, symbol: str, held: Held) -> Arrival:
    start = held.last_date - OVERLAP
    reply = yahoo.history(symbol, None if held.refresh_due else start)
    recent = replace(reply, bars=reply.bars.where(reply.bars.date >= np.datetime64(start)))
    continues = (
        len(recent.bars) > 0
        and same_basis(held.recent, recent.bars)[symbol]
        and reply.currency == held.currency
        and not (reply.dividends > np.datetime64(held.last_date)).any()
    )
    if not held.refresh_due:
        if continues:
            return _arrival(yahoo, recent)
        reply = yahoo.history(symbol)
    stored = held.whole()
    if fault := _fault(stored, reply.bars):
        if not continues:
            raise DownloadError(f"{fault} The stored bars were kept; --replace takes Yahoo's.")
        return replace(_arrival(yahoo, recent), notes=(f"{symbol}: {fault} It was not used.",))
    if not continues:
        reply = replace(reply, bars=_with_gaps_filled(reply.bars, stored))
    return _arrival(yahoo, reply, replaces=not continues, refreshed=yahoo.now.date())


def _arrival(
    yahoo: Yahoo, reply: Reply, replaces: bool = False, refreshed: date | None = None
) -> Arrival:
    bars = reply.bars
    if reply.unfinished:
        bars = bars.where(bars.date < np.datetime64(reply.unfinished))
    return Arrival(
        bars.symbols[0],
        "yahoo",
        yahoo.now - SETTLING_TIME,
        (Part(bars),),
        replaces=replaces,
        refreshed=refreshed,
        listing=Listing(reply.calendar, "exchange") if reply.calendar else None,
        currency=reply.currency,
    )


def _priced(bars: Bars) -> Bars:
    bars = bars.where(is_price(bars.close))
    return bars.where(~np.isin(np.arange(len(bars)), superseded(bars)))


def _fault(stored: Bars, whole: Bars) -> str | None:
    """Why a whole history must not replace the stored one, if it must not."""
    overlap = Overlap(_priced(stored), _priced(whole))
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


def _with_gaps_filled(whole: Bars, stored: Bars) -> Bars:
    """With the stored bars of the days that it lacks, moved to its basis."""
    gaps = np.setdiff1d(_priced(stored).date, _priced(whole).date)
    if not gaps.size:
        return whole
    merged = merge_bars(stored, whole).bars
    parts = whole.where(~np.isin(whole.date, gaps)), merged.where(np.isin(merged.date, gaps))
    return Bars.concat(parts)


def _warnings(bars: Bars) -> tuple[str, ...]:
    symbol, copies = bars.symbols[0], (bars.open == bars.close) & (bars.high > bars.low)
    if symbol.endswith("=X") and copies[-250:].mean() > 0.5:
        return (
            f"{symbol}: most of Yahoo's closes equal the open, so they are not the day's last.",
        )
    return ()
