import pickle
from datetime import UTC, date, datetime

import exchange_calendars
import numpy as np
import pandas as pd
import pytest

from nextclose.calendars.rules import holidays_by_rule, within
from nextclose.calendars.trading_days import Calendar, as_days, get_calendar
from nextclose.errors import InputError

NEW_YORK = get_calendar("XNYS")


def days(*spelt):
    return np.array(spelt, "datetime64[D]")


def test_trading_days_are_those_on_which_a_stock_traded(us_large):
    traded = us_large.loc[us_large.symbol == "AAPL", "date"].to_numpy("datetime64[D]")
    assert np.array_equal(NEW_YORK.trading_days(traded[0], traded[-1]), traded)


def test_thanksgiving():
    week = days("2023-11-22", "2023-11-23", "2023-11-24", "2023-11-25")
    assert NEW_YORK.is_trading_day(week).tolist() == [True, False, True, False]
    assert NEW_YORK.is_short(week).tolist() == [False, False, True, False]
    assert np.array_equal(NEW_YORK.on_or_before(week), week[[0, 0, 2, 2]])
    assert np.array_equal(NEW_YORK.after(week[1:3]), days("2023-11-24", "2023-11-27"))
    assert NEW_YORK.closes(week[:3]).astype(str).tolist() == [
        "2023-11-22T21:00:00",
        "2023-11-23T21:00:00",
        "2023-11-24T18:00:00",
    ]


@pytest.mark.parametrize(
    ("code", "now", "finished"),
    [
        ("XNYS", "2024-03-11T19:59", "2024-03-08"),
        ("XNYS", "2024-03-11T20:00", "2024-03-11"),
        ("XTKS", "2024-03-11T06:01", "2024-03-11"),
        ("24/7", "2024-03-10T23:59", "2024-03-09"),
        ("24/5", "2024-03-11T12:00", "2024-03-08"),
    ],
)
def test_last_finished(code, now, finished):
    moment = datetime.fromisoformat(now).replace(tzinfo=UTC)
    assert str(get_calendar(code).last_finished(moment)) == finished


def test_a_forecast_freezes_at_the_open_or_where_there_is_none_at_the_close():
    assert str(NEW_YORK.freezes(days("2024-03-08"))[0]) == "2024-03-11T13:30:00"
    assert str(get_calendar("24/7").freezes(days("2024-03-10"))[0]) == "2024-03-12T00:00:00"


def test_a_schedule_grows_to_the_days_asked_for():
    calendar = Calendar("XNYS")
    assert calendar.is_trading_day(days()).tolist() == []
    assert calendar.after(days("2001-09-10"))[0] == np.datetime64("2001-09-17")
    assert calendar.timezone == "America/New_York"


def test_weekdays_trade_beyond_the_years_that_the_library_knows():
    last = exchange_calendars.exchange_calendar_xshg.XSHGExchangeCalendar.bound_max().year
    span = as_days(date(last + 1, 1, 1), date(last + 1, 12, 31))
    assert len(Calendar("XSHG").trading_days(*span)) == np.busday_count(span[0], span[1] + 1)


@pytest.mark.parametrize(
    ("code", "monday", "week"),
    [
        ("XSAU", "2012-03-05", "Mon Tue Wed Sat Sun"),
        ("XSAU", "2019-03-04", "Mon Tue Wed Thu Sun"),
        ("XSAU", "2090-03-06", "Mon Tue Wed Thu Sun"),
        ("XDFM", "2021-03-01", "Mon Tue Wed Thu Sun"),
        ("XDFM", "2090-03-06", "Mon Tue Wed Thu Fri"),
        *((code, "2024-03-04", "Mon Tue Wed Thu Sun") for code in ("XQAT", "XKUW", "XCAI")),
    ],
)
def test_an_exchange_keeps_its_own_week_where_no_holidays_are_known(code, monday, week):
    found = Calendar(code).trading_days(np.datetime64(monday), np.datetime64(monday) + 6)
    assert " ".join(f"{day:%a}" for day in found.tolist()) == week


@pytest.mark.parametrize("code", ["CMES", "IEPA"])
def test_futures_have_new_yorks_days_and_a_holidays_trading_belongs_to_the_next(code):
    futures, span = get_calendar(code), days("2020-01-01", "2025-12-31")
    assert np.array_equal(futures.trading_days(*span), NEW_YORK.trading_days(*span))
    origins = days("2024-01-11", "2024-01-12", "2024-03-08")
    opens = ["2024-01-11T23:00:00", "2024-01-14T23:00:00", "2024-03-10T22:00:00"]
    assert futures.freezes(origins).astype(str).tolist() == opens
    closes = futures.closes(days("2024-01-16", "2023-11-24")).astype(str).tolist()
    assert closes == ["2024-01-16T22:00:00", "2023-11-24T22:00:00"]


def test_frankfurt_closed_at_eight_until_november_2021():
    closes = get_calendar("XFRA").closes(days("2021-11-26", "2021-11-29"))
    assert closes.astype(str).tolist() == ["2021-11-26T19:00:00", "2021-11-29T21:00:00"]


@pytest.mark.parametrize(
    ("code", "day", "following"),
    [
        ("XNYS", "0001-01-05", "0001-01-08"),
        ("XNYS", "2924-01-03", "2924-01-04"),
        ("24/7", "0001-01-05", "0001-01-06"),
    ],
)
def test_a_mistyped_year_is_no_error(code, day, following):
    assert Calendar(code).after(days(day))[0] == np.datetime64(following)


def test_one_calendar_under_every_name_and_in_every_process():
    assert get_calendar("nasdaq") is NEW_YORK
    assert pickle.loads(pickle.dumps(NEW_YORK)) is NEW_YORK
    with pytest.raises(InputError, match="Did you mean 'XLON'"):
        get_calendar("xlond")


@pytest.mark.parametrize("code", ["XNYS", "XLON", "XTKS"])
def test_a_calendar_built_for_some_years_has_the_librarys_own_days_and_hours(code):
    span = {"start": date(2019, 1, 1), "end": date(2021, 12, 31)}
    expected = exchange_calendars.get_calendar(code, **span)
    assert within(code, **span).schedule.equals(expected.schedule)
    ruled = np.concatenate([*holidays_by_rule(code, *span.values())])
    shut = np.setdiff1d(pd.bdate_range(**span), expected.sessions).astype("datetime64[D]")
    assert set(ruled[np.is_busday(ruled)]) == set(shut)
