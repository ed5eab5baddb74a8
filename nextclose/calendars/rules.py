"""Where nextclose's calendars depart from those of exchange_calendars, or add to them."""

from collections.abc import Iterator
from datetime import date, time, timedelta
from functools import cache, partial
from typing import Any
from zoneinfo import ZoneInfo

import exchange_calendars
import numpy as np
from exchange_calendars.calendar_utils import global_calendar_dispatcher
from pandas import DatetimeIndex, Timestamp

_MARGIN = timedelta(days=400)
_SUNDAY_TO_THURSDAY = "1111001"
_SATURDAY_TO_WEDNESDAY = "1110011"

# For the years before the library's first: the day on which each week ended, newest first.
EARLIER_WEEKS = {
    "XSAU": (("2013-06-29", _SATURDAY_TO_WEDNESDAY),),
    "XDFM": (("2022-01-01", _SUNDAY_TO_THURSDAY),),
}


# The library gives Frankfurt the hours of Xetra. Its own are in Xetra circular 057/21.
_FRANKFURT = {
    "open_times": ((None, time(8)),),
    "close_times": ((None, time(20)), (Timestamp("2021-11-29"), time(22))),
}


def _from_sunday(zone: str, opens: time, closes: time) -> dict[str, Any]:
    hours = {"open_times": ((None, opens),), "close_times": ((None, closes),), "close_offset": 0}
    return hours | {"tz": ZoneInfo(zone), "weekmask": _SUNDAY_TO_THURSDAY}


# Each calendar as one of the library's, and the attributes in which it differs.
_CHANGED: dict[str, tuple[str, dict[str, Any]]] = {
    "XFRA": ("XFRA", _FRANKFURT),
    "XQAT": ("24/5", _from_sunday("Asia/Qatar", time(9, 30), time(13, 15))),
    "XKUW": ("24/5", _from_sunday("Asia/Kuwait", time(9), time(13, 15))),
    "XCAI": ("24/5", _from_sunday("Africa/Cairo", time(10), time(14, 30))),
    "SUN-THU": ("24/5", {"weekmask": _SUNDAY_TO_THURSDAY}),
}


def names() -> dict[str, str]:
    """The code of the calendar that each name or alias stands for."""
    known = exchange_calendars.get_calendar_names()
    codes = {name: exchange_calendars.resolve_alias(name) for name in known}
    return codes | {code: code for code in _CHANGED}


@cache
def rules(code: str) -> Any:
    """The exchange_calendars class that has this calendar's holidays and hours."""
    base, changes = _CHANGED.get(code, (code, {}))
    factory = global_calendar_dispatcher._calendar_factories[base]
    return type(factory.__name__, (factory,), {"name": code, **changes}) if changes else factory


def within(code: str, start: date, end: date) -> Any:
    """The library's calendar for these days. By itself it would list the holidays up to 2200."""
    factory = rules(code)

    def regular_holidays(self: Any) -> Any:
        if (own := factory.regular_holidays.fget(self)) is not None:
            span = Timestamp(start - _MARGIN), Timestamp(end + _MARGIN)
            own.holidays = partial(_clipped, own.holidays, span)
        return own

    narrow = type(factory.__name__, (factory,), {"regular_holidays": property(regular_holidays)})
    return narrow(start=start, end=end)


def _clipped(
    holidays: Any,
    span: tuple[Timestamp, Timestamp],
    start: Any = None,
    end: Any = None,
    **rest: Any,
) -> Any:
    first, last = Timestamp(start or span[0]), Timestamp(end or span[1])
    return holidays(max(first, span[0]), min(last, span[1]), **rest)


def holidays_by_rule(code: str, first: date, last: date) -> Iterator[np.ndarray]:
    """The days that each rule gives between these two, at a fraction of a calendar's cost."""
    bare = object.__new__(rules(code))
    days = DatetimeIndex(list(bare.adhoc_holidays)).to_numpy("datetime64[D]")
    yield days[(days >= np.datetime64(first)) & (days <= np.datetime64(last))]
    for rule in getattr(bare.regular_holidays, "rules", ()):
        yield DatetimeIndex(rule.dates(first, last)).to_numpy("datetime64[D]")
