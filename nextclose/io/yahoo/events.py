"""What Yahoo lists of a share's earnings reports and of its next dividend."""

from dataclasses import dataclass
from datetime import date, timedelta
from typing import Any

import pandas as pd

from nextclose.bars.events import SAME_REPORT
from nextclose.io.yahoo.client import Yahoo

_MOST_REPORTS = 100  # on Yahoo's page


@dataclass(frozen=True, eq=False)
class Listed:
    """Each report's date with its time of day, if it has one, and the next or last ex-date.

    Yahoo's page has past and coming reports, and its calendar has what is next. Either may fail,
    and a limit on requests can look like a page without dates. `unconfirmed` is the first day of a
    report that is only an estimate, which is left out.
    """

    reports: dict[date, str | None]
    ex_date: date | None
    unconfirmed: date | None
    has_page: bool
    has_calendar: bool


def ask_events(yahoo: Yahoo, symbol: str, timezone: str) -> Listed:
    """Make two requests. Times of day are given in the exchange's `timezone`."""
    page = yahoo.attempt(symbol, lambda ticker: _page(ticker, timezone))
    calendar = yahoo.attempt(symbol, lambda ticker: dict(ticker.calendar))
    reports, facts = page or {}, calendar or {}
    days, unconfirmed = sorted(set(facts.get("Earnings Date") or ())), None
    if days:
        same = [day for day in reports if abs(day - days[0]) <= SAME_REPORT.item()]
        if len(days) > 1 or facts.get("Is Earnings Date Estimate"):
            unconfirmed = days[0]
            reports = {d: t for d, t in reports.items() if d not in same or d < yahoo.now.date()}
        elif not any(abs(day - days[0]) <= timedelta(days=1) for day in same):
            # The calendar cuts its dates in UTC, so within a day the page is the more exact.
            reports = {d: t for d, t in reports.items() if d not in same} | {days[0]: None}
    return Listed(reports, facts.get("Ex-Dividend Date"), unconfirmed, bool(page), bool(calendar))


def _page(ticker: Any, timezone: str) -> dict[date, str | None]:
    ticker._data.cache_get.cache_clear()  # or a process that lives for days would see the old page
    table = ticker.get_earnings_dates(_MOST_REPORTS)
    reports: dict[date, str | None] = {}
    for moment in () if table is None else pd.DatetimeIndex(table.index).dropna().sort_values():
        local = moment.tz_convert(timezone)
        is_timed = moment.hour > 0  # midnight in New York stands for a time that is not known
        reports[(local if is_timed else moment).date()] = f"{local:%H:%M}" if is_timed else None
    return reports
