"""Earnings reports and dividends, placed on a calendar's trading days."""

import hashlib
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date
from itertools import count

import numpy as np
import pandas as pd

from nextclose.arrays import Array, Days, Index
from nextclose.calendars.trading_days import Calendar, as_days
from nextclose.symbols import spelt_as

EARNINGS, DIVIDEND = "earnings", "dividend"
BEFORE_OPEN, AFTER_CLOSE = "before_open", "after_close"

NOTICE = np.timedelta64(30, "D")  # an event without `announced` counts from this long before
SAME_REPORT = np.timedelta64(45, "D")  # two dates this near are one quarter's report
SAME_DIVIDEND = np.timedelta64(20, "D")
_NEVER = np.datetime64(date.max)


@dataclass(frozen=True, eq=False)
class Dated:
    """The events of one kind, by symbol and then by day.

    `day` is the first trading day on or after an event's date. It counts at the origins from
    `known` to before `withdrawn`. A dividend's `value` is its cash. A report's is 1 if it comes
    after that day's close and else 0. NaN is unknown.
    """

    rows: Mapping[str, Index] = field(default_factory=dict)
    day: Days = field(default_factory=as_days)
    known: Days = field(default_factory=as_days)
    withdrawn: Days = field(default_factory=as_days)
    value: Array = field(default_factory=lambda: np.empty(0))

    def __len__(self) -> int:
        return len(self.day)

    def of(self, symbols: Sequence[str]) -> tuple[Index, Index]:
        """These symbols' rows, and for each row the position of its symbol among them."""
        own = [self.rows.get(symbol, np.empty(0, np.intp)) for symbol in symbols]
        return np.concatenate(own), np.repeat(np.arange(len(own)), [len(rows) for rows in own])

    def digest(self, last: date) -> str:
        """A digest of what was known on that day. Empty if nothing was."""
        is_known = self.known <= np.datetime64(last)
        ends = np.where(self.withdrawn <= np.datetime64(last), self.withdrawn, _NEVER)
        counts = {s: n for s, rows in self.rows.items() if (n := int(is_known[rows].sum()))}
        facts = (each[is_known].tobytes() for each in (self.day, self.known, ends, self.value))
        return hashlib.sha256(repr(counts).encode() + b"".join(facts)).hexdigest() if counts else ""


@dataclass(frozen=True, eq=False)
class Timetable:
    """The events of one calendar's symbols."""

    earnings: Dated = field(default_factory=Dated)
    dividends: Dated = field(default_factory=Dated)


def timetable(
    events: pd.DataFrame | None, symbols: Collection[str], calendar: Calendar
) -> Timetable:
    """Place these symbols' rows of a table of events, which has the columns of events/."""
    if events is None or events.empty:
        return Timetable()
    spellings = {name: spelt_as(name, symbols) for name in events["symbol"].unique()}
    own = events.assign(symbol=events["symbol"].map(spellings))
    own = own[own["symbol"].isin(symbols)].sort_values(["symbol", "date"], kind="stable")
    return Timetable(*(_dated(own[own["kind"] == kind], calendar) for kind in (EARNINGS, DIVIDEND)))


def _dated(events: pd.DataFrame, calendar: Calendar) -> Dated:
    if events.empty:
        return Dated()
    dates, announced = (events[name].to_numpy("datetime64[D]") for name in ("date", "announced"))
    known = np.where(np.isnat(announced), dates - NOTICE, announced)
    rows = {str(symbol): np.asarray(at) for symbol, at in events.groupby("symbol").indices.items()}
    day, withdrawn = calendar.after(dates - 1), _withdrawals(events, dates, known)
    if events["kind"].iloc[0] == DIVIDEND:
        return Dated(rows, day, known, withdrawn, events["amount"].to_numpy(float))
    return Dated(rows, day, known, withdrawn, _is_late(events["time"], dates, day, calendar))


def _withdrawals(events: pd.DataFrame, dates: Days, known: Days) -> Days:
    """When each row gives way to a later one for the same event. Other cash is another dividend."""
    symbols, cash = events["symbol"].to_numpy(), events["amount"].to_numpy(float)
    reach = SAME_DIVIDEND if events["kind"].iloc[0] == DIVIDEND else SAME_REPORT
    is_stated, withdrawn = events["announced"].notna().to_numpy(), np.full(len(dates), _NEVER)
    for apart in count(1):
        is_near = dates[apart:] - dates[:-apart] <= reach
        if not len(rivals := np.flatnonzero(is_near & (symbols[apart:] == symbols[:-apart]))):
            break
        rivals = rivals[~(np.abs(cash[rivals] - cash[rivals + apart]) > 0)]
        for old, new in ((rivals, rivals + apart), (rivals + apart, rivals)):
            is_news = is_stated[new] | (dates[new] == dates[old])
            moved = is_news & (known[new] > known[old]) & (known[new] <= dates[old])
            withdrawn[old[moved]] = np.minimum(withdrawn[old[moved]], known[new[moved]])
    return withdrawn


def _is_late(times: pd.Series, dates: Days, days: Days, calendar: Calendar) -> Array:
    """Whether each report comes after the close of its first trading day, or NaN if unknown."""
    late = times.map({BEFORE_OPEN: 0.0, AFTER_CLOSE: 1.0}).to_numpy(float, copy=True)
    late[dates < days] = 0.0
    if (timed := np.isnan(late) & times.notna().to_numpy()).any():
        written = [f"{day}T{time}" for day, time in zip(dates[timed], times[timed], strict=True)]
        moments = pd.DatetimeIndex(pd.to_datetime(written, format="ISO8601", utc=True))
        local = moments.tz_localize(None).tz_localize(
            calendar.timezone, ambiguous="NaT", nonexistent="NaT"
        )
        has_offset = (times[timed].str.len() > len("16:00")).to_numpy()
        utc = np.where(has_offset, moments.tz_convert(None), local.tz_convert(None))
        late[timed] = utc >= calendar.closes(days[timed])
    return np.asarray(late)
