from dataclasses import replace

import exchange_calendars
import numpy as np
import pandas as pd
import pytest
from yfinance import const

from nextclose.bars import calendar_choice
from nextclose.bars.calendar_choice import CalendarChoice, choose_calendars
from nextclose.calendars.exchanges import EXCHANGES, calendar_of_exchange, market_of_symbol
from nextclose.errors import InputError
from tests.bars.made_bars import bars_of, read_bars, walk


def choose(frame, **options):
    (choice,) = choose_calendars(bars_of(frame), **options).values()
    return choice


@pytest.mark.parametrize(
    ("symbol", "market"),
    [
        ("VOD.L", ("XLON", None)),
        ("7203.t", ("XTKS", "JPY")),
        ("AAPL.US", ("XNYS", "USD")),
        ("^N225", ("XTKS", None)),
        ("EURGBP=X", ("24/5", "GBP")),
        ("JPY=X", ("24/5", "JPY")),
        ("EURUSD", ("24/5", "USD")),
        ("BTC-EUR", ("24/7", "EUR")),
        *((symbol, (None, None)) for symbol in ("BRK-B", "BRK.B", "T", "L", "GC=F")),
    ],
)
def test_what_a_spelling_implies(symbol, market):
    assert market_of_symbol(symbol) == market


def test_yahoos_exchange_codes():
    codes = map(calendar_of_exchange, ("NMS", "LSE", "NSI", "CCC", "CCY", "???"))
    assert list(codes) == ["XNYS", "XLON", "XBOM", "24/7", "24/5", None]


def test_every_exchange_that_yfinance_lists_has_a_calendar_unless_the_library_lacks_it():
    lists = const.EQUITY_SCREENER_EQ_MAP, const.FUND_SCREENER_EQ_MAP, const.ETF_SCREENER_EQ_MAP
    codes = {code for each in lists for some in each["exchange"].values() for code in some if code}
    assert {code for code in codes if not calendar_of_exchange(code)} == {"CCS", "CSE", "VSE"}
    library = exchange_calendars.get_calendar_names(include_aliases=False)
    for code, suffix in const._MIC_TO_YAHOO_SUFFIX.items():
        if suffix and code in library and code != "XEUR":  # .NX is Euronext
            assert market_of_symbol(f"A.{suffix}")[0] == code


@pytest.mark.parametrize(
    ("symbol", "code"), [("A.QA", "XQAT"), ("A.KW", "XKUW"), ("A.CA", "XCAI"), ("A", "SUN-THU")]
)
def test_a_file_that_trades_from_sunday_to_thursday(symbol, code):
    dates = pd.bdate_range("2022-01-02", periods=300, freq="C", weekmask="Sun Mon Tue Wed Thu")
    assert choose(walk(300, symbol=symbol).assign(date=dates)).code == code


def test_every_exchange_is_a_calendar_of_the_library():
    assert set(EXCHANGES) <= set(exchange_calendars.get_calendar_names(include_aliases=False))


def test_stated_beats_default_beats_suffix():
    frame = walk(5, symbol="A.T")
    assert choose(frame) == CalendarChoice("XTKS", "suffix", None, "JPY")
    assert choose(frame, default="24/5") == CalendarChoice("24/5", "default", None, "JPY")
    stated = choose(frame, stated={"A.T": "nyse"}, default="24/5")
    assert (stated.code, stated.how) == ("XNYS", "stated")
    with pytest.raises(InputError, match="Unknown calendar 'XNYZ'"):
        choose(frame, default="XNYZ")


def test_a_stated_calendar_stands_against_the_dates_with_a_note():
    choice = choose(walk(calendar="24/7"), default="XNYS")
    assert choice.code == "XNYS" and "is shut" in choice.note


@pytest.mark.parametrize("code", ["XNYS", "XLON", "XETR", "XTKS", "XTSE", "24/7"])
def test_dates_alone_find_the_exchange(code):
    choice = choose(walk(400, calendar=code))
    assert (choice.code, choice.how) == (code, "dates")


@pytest.mark.parametrize("code", ["XNYS", "XLON", "XTKS"])
def test_filler_and_missing_days_do_not_mislead(code):
    frame = walk(400, calendar=code)
    filled = frame.set_index("date").asfreq("D").ffill().reset_index()
    assert choose(filled).code == code
    assert choose(frame.sample(frac=0.85, random_state=0)).code == code


@pytest.mark.parametrize(
    ("count", "dates", "code"),
    [(1, "24/5", "XNYS"), (8, "XLON", "XNYS"), (15, "24/5", "24/5"), (400, "24/5", "24/5")],
)
def test_ties_go_to_new_york_then_weekdays_and_say_so(count, dates, code):
    choice = choose(walk(count, calendar=dates))
    assert (choice.code, choice.how) == (code, "tie-break")
    assert "--calendar" in choice.note


def test_a_symbol_without_prices_gets_a_calendar():
    bars = bars_of(walk().assign(close=np.nan)).select(["A", "NONE.L"])
    assert [choice.code for choice in choose_calendars(bars).values()] == ["XNYS", "XLON"]


@pytest.mark.parametrize("name", ["us_large", "us_rough"])
def test_us_stocks_need_no_other_calendar(shared, name, monkeypatch):
    monkeypatch.setattr(calendar_choice, "EXCHANGES", ("no such calendar",))
    assert {c.code for c in choose_calendars(read_bars(shared, name)).values()} == {"XNYS"}


def test_the_world(shared):
    bars = read_bars(shared, "world")
    choices = choose_calendars(bars)
    assert {s for s, choice in choices.items() if choice.note} == {"BP.L", "^STOXX", "^STOXX50E"}
    assert (choices["BP.L"].code, choices["BP.L"].currency) == ("XNYS", None)
    assert choices["^STOXX"].code == "XSWX"  # STOXX is a Swiss firm, and kept Zurich's holidays
    for symbol in ("BP.L", "^STOXX", "CDR.WA"):
        assert choose_calendars(bars.select([symbol]))[symbol] == choices[symbol]
    nameless = replace(bars.select(["HSBA.L", "7011.T", "DBK.DE"]), symbols=("a", "b", "c"))
    assert [c.code for c in choose_calendars(nameless).values()] == ["XLON", "XTKS", "XETR"]


def test_one_stray_day_does_not_unseat_new_york():
    frame = walk(400)
    stray = frame.tail(1).assign(date=pd.Timestamp("2021-07-05"))
    assert choose(pd.concat([frame, stray])) == CalendarChoice("XNYS", "dates")


def test_an_idle_row_before_other_symbols_does_not_move_their_dates():
    idle = walk(9, symbol="IDLE").assign(open=1.0, high=1.0, low=1.0, close=1.0, volume=0.0)
    week = pd.bdate_range("2010-05-01", periods=9, freq="C", weekmask="Sat Sun Mon Tue Wed")
    saudi = walk(9, symbol="SAUDI").assign(date=week)
    assert choose_calendars(bars_of(idle, saudi))["SAUDI"].code == "XSAU"
