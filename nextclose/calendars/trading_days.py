"""Trading days and their hours, from exchange_calendars."""

import threading
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime, timedelta
from functools import cache, cached_property

import numpy as np

from nextclose.arrays import Days, Index, Mask, Times
from nextclose.errors import InputError, suggestion

NEW_YORK = "XNYS"
WEEKDAYS = "24/5"
EVERY_DAY = "24/7"
FROM_SUNDAY = "SUN-THU"
FUTURES = ("CMES", "IEPA")
WITHOUT_HOLIDAYS = ("XQAT", "XKUW", "XCAI")  # exchanges that exchange_calendars lacks

# Yahoo's quotes lag by up to half an hour, so a downloaded bar is not final at the bell.
SETTLING_TIME = timedelta(minutes=30)

_MARGIN = np.timedelta64(200, "D")  # longer than any closure, so a next trading day always exists
_RULED_YEARS = 1880, 2100  # a mistyped year far outside would overflow the library's timestamps


@dataclass(frozen=True)
class _Schedule:
    """The trading days of whole years, with the hours of each."""

    years: range
    timezone: str
    days: Days
    opens: Times
    closes: Times
    short: Mask


class Calendar:
    """One exchange's trading days. Methods take arrays of days, from any era."""

    def __init__(self, code: str) -> None:
        self.code = code
        self.never_shuts = code in (WEEKDAYS, EVERY_DAY, FROM_SUNDAY)
        self._schedule: _Schedule | None = None
        self._lock = threading.Lock()

    def __reduce__(self) -> tuple[object, tuple[str]]:
        return get_calendar, (self.code,)

    @property
    def timezone(self) -> str:
        """The IANA name of the exchange's time zone."""
        return (self._schedule or self._covering(as_days(date(2020, 7, 1)))).timezone

    def trading_days(self, first: date | np.datetime64, last: date | np.datetime64) -> Days:
        """The trading days from `first` to `last`, inclusive."""
        span = as_days(first, last)
        days = self._covering(span).days
        return days[np.searchsorted(days, span[0]) : np.searchsorted(days, span[1], "right")]

    def is_trading_day(self, days: Days) -> Mask:
        return np.asarray(self.on_or_before(days) == days)

    def last_trading_day(self, day: date) -> date:
        """The day itself if the calendar trades on it, and else the trading day before."""
        found: date = self.on_or_before(as_days(day)).item()
        return found

    def on_or_before(self, days: Days) -> Days:
        schedule, at = self._locate(days)
        return schedule.days[at]

    def after(self, days: Days, count: int = 1) -> Days:
        """The first trading day after each day, or the one so many trading days on or back."""
        self._covering(days + 2 * count if days.size else as_days(date(2020, 7, 1)))
        schedule, at = self._locate(days)
        return schedule.days[at + count]

    def is_short(self, days: Days) -> Mask:
        """Whether the exchange closes early."""
        schedule, at = self._locate(days)
        return np.asarray(schedule.short[at] & (schedule.days[at] == days))

    def opens(self, days: Days) -> Times:
        """When each day opens. A day that the calendar lacks has the hours of the day before."""
        schedule, at = self._locate(days)
        return np.asarray(schedule.opens[at] + (days - schedule.days[at]))

    def closes(self, days: Days) -> Times:
        schedule, at = self._locate(days)
        return np.asarray(schedule.closes[at] + (days - schedule.days[at]))

    def freezes(self, origins: Days) -> Times:
        """When a forecast from each origin stops being open to change: as the next day opens."""
        return (self.closes if self.never_shuts else self.opens)(self.after(origins))

    def next_open(self, day: date) -> datetime:
        """When the first trading day after `day` opens."""
        opens: datetime = self.opens(self.after(as_days(day))).item()
        return opens.replace(tzinfo=UTC)

    def holiday_warning(self, origin: date) -> str | None:
        """A warning if the day after `origin` may be a holiday that the calendar does not know."""
        guess = "Every day of its usual week is taken to trade, so a target may be a holiday."
        if self.code in WITHOUT_HOLIDAYS:
            return f"The holidays of {self.code} are not known. {guess}"
        last = self._last_known_day
        if last is None or self.after(as_days(origin)).item() <= last:
            return None
        return (
            f"The holidays of {self.code} are known only up to {last}. {guess} "
            "Run `pip install --upgrade exchange_calendars`."
        )

    @cached_property
    def _last_known_day(self) -> date | None:
        from nextclose.calendars.rules import rules

        last = rules(self.code).bound_max()
        return last.date() if last else None

    def last_closed_day(self, now: datetime) -> date:
        """The last day, trading or not, whose bar is complete at `now`."""
        days = as_days(now.astimezone(UTC).date()) + np.arange(-3, 2)
        closed: date = days[self.closes(days) <= as_time(now)][-1].item()
        return closed

    def check_closed(self, as_of: date | None, now: datetime) -> None:
        """Refuse an as-of date whose trading day has not closed at `now`."""
        if as_of and as_of >= self.after(as_days(self.last_closed_day(now))).item():
            raise InputError(f"{as_of} has not closed on {self.code}. Give an earlier date.")

    def last_finished(self, now: datetime) -> date:
        """The last trading day that has closed at `now`."""
        return self.last_trading_day(self.last_closed_day(now))

    def _locate(self, days: Days) -> tuple[_Schedule, Index]:
        schedule = self._covering(days if days.size else as_days(date(2020, 7, 1)))
        return schedule, np.searchsorted(schedule.days, days, "right") - 1

    def _covering(self, days: Days) -> _Schedule:
        first, last = _year(days.min() - _MARGIN), _year(days.max() + _MARGIN)
        with self._lock:
            held = self._schedule
            if held is None or first not in held.years or last not in held.years:
                if held is not None:
                    first, last = min(first, held.years[0]), max(last, held.years[-1])
                # Whole decades, so that a schedule is seldom built twice.
                years = range(first // 10 * 10 - 1, last // 10 * 10 + 11)
                build = _futures if self.code in FUTURES else _from_rules
                held = self._schedule = build(self.code, years)
            return held


def as_days(*days: date | np.datetime64) -> Days:
    return np.array(days, "datetime64[D]")


def as_time(moment: datetime) -> np.datetime64:
    return np.datetime64(moment.astimezone(UTC).replace(tzinfo=None), "s")


@cache
def get_calendar(code: str) -> Calendar:
    """The calendar with this name or alias, in any letter case."""
    from nextclose.calendars.rules import names  # exchange_calendars is slow to load

    codes = {name.upper(): known for name, known in names().items()}
    if code.upper() not in codes:
        raise InputError(f"Unknown calendar {code!r}. {suggestion(code.upper(), names())}")
    name = codes[code.upper()]
    return Calendar(name) if name == code else get_calendar(name)


def _year(day: np.datetime64) -> int:
    return int(day.astype("datetime64[Y]").astype(int)) + 1970


def _futures(code: str, years: range) -> _Schedule:
    """US futures settle on New York's trading days, from 18:00 the evening before until 17:00.

    Trading on a holiday is part of the next day's bar, which therefore opens with it.
    """
    own, stocks = _from_rules("CMES", years), _from_rules(NEW_YORK, years)
    days = np.intersect1d(own.days, stocks.days)
    at = np.searchsorted(own.days, days)
    first = np.append(at[0], at[:-1] + 1)
    # Products close early at different times, so a short day too is finished only at 17:00.
    closes = own.opens[at] + np.timedelta64(23, "h")
    schedule = replace(own, days=days, opens=own.opens[first], closes=closes, short=own.short[at])
    return schedule if code == "CMES" else replace(schedule, timezone=stocks.timezone)


def _from_rules(code: str, years: range) -> _Schedule:
    """Outside the years that the library knows for an exchange, its whole week trades."""
    from nextclose.calendars.rules import EARLIER_WEEKS, rules, within

    factory = rules(code)
    first, last = np.clip([years[0], years[-1]], *_RULED_YEARS)
    lowest, highest = factory.bound_min(), factory.bound_max()
    start, end = date(first, 1, 1), date(last, 12, 31)
    if lowest is not None:
        start, end = max(start, lowest.date()), max(end, lowest.date() + timedelta(days=30))
    if highest is not None:
        start, end = min(start, highest.date() - timedelta(days=30)), min(end, highest.date())
    known = within(code, start, end)
    days = known.sessions.to_numpy("datetime64[D]")
    opens, closes = (
        hours.dt.tz_localize(None).to_numpy("datetime64[s]") - days
        for hours in (known.opens, known.closes)
    )
    span = np.arange(*as_days(*(np.datetime64(y - 1970, "Y") for y in (years.start, years.stop))))
    usual = np.is_busday(span, weekmask=known.weekmask)
    for until, week in EARLIER_WEEKS.get(code, ()):
        usual = np.where(span < np.datetime64(until), np.is_busday(span, weekmask=week), usual)
    unknown = span[((span < as_days(start)) | (span > as_days(end))) & usual]
    every = np.union1d(days, unknown)
    nearest = np.searchsorted(days, every).clip(max=len(days) - 1)
    short = np.isin(every, known.early_closes.to_numpy("datetime64[D]"))
    return _Schedule(
        years, str(known.tz), every, every + opens[nearest], every + closes[nearest], short
    )
