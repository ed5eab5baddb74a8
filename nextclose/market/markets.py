"""What a symbol's spelling, or Yahoo's code for its exchange, says of its calendar."""

import re
from typing import NamedTuple

from nextclose.market.calendars import EVERY_DAY, NEW_YORK, WEEKDAYS


class _Market(NamedTuple):
    """Names are separated by spaces. A currency is given only if all listings share it."""

    calendar: str
    currency: str | None
    suffixes: str
    yahoo_codes: str
    indices: str = ""


# In order of preference, where the dates fit several calendars alike.
_MARKETS = (
    _Market(
        NEW_YORK,
        "USD",
        "US",
        "NYQ NMS NGM NCM NAS ASE PCX BTS PNK OQX OQB SNP DJI NIM NYS CXI CGI WCB",
        "^GSPC ^SPX ^DJI ^IXIC ^NDX ^RUT ^NYA",
    ),
    _Market("XLON", None, "L IL UK", "LSE IOB FGI", "^FTSE ^FTMC"),
    _Market("XETR", "EUR", "DE", "GER", "^GDAXI ^MDAXI"),
    _Market("XPAR", "EUR", "PA", "PAR", "^FCHI"),
    _Market("XSWX", None, "SW", "EBS ZRH", "^SSMI"),
    _Market("XTKS", "JPY", "T JP", "JPX OSA", "^N225"),
    _Market("XTSE", None, "TO V CN NE", "TOR VAN CNQ NEO", "^GSPTSE"),
    _Market("XHKG", None, "HK", "HKG", "^HSI"),
    _Market("XBOM", "INR", "NS BO", "NSI BSE", "^NSEI ^NSEBANK ^BSESN"),
    _Market("XASX", "AUD", "AX", "ASX", "^AXJO ^AORD"),
    _Market("XSHG", None, "SS SZ", "SHH SHZ"),
    _Market("BVMF", "BRL", "SA", "SAO", "^BVSP"),
    _Market("XWAR", "PLN", "WA", "WSE"),
    _Market("XMIL", "EUR", "MI", "MIL"),
    _Market("XMAD", "EUR", "MC", "MCE", "^IBEX"),
    _Market("XAMS", None, "AS", "AMS", "^AEX"),
    _Market("XSTO", "SEK", "ST", "STO", "^OMX"),
    _Market("XOSL", "NOK", "OL", "OSL"),
    _Market("XCSE", "DKK", "CO", "CPH"),
    _Market("XHEL", "EUR", "HE", "HEL"),
    _Market("XFRA", "EUR", "F", "FRA"),
    _Market("XBRU", "EUR", "BR", "BRU", "^BFX"),
    _Market("XLIS", "EUR", "LS", "LIS"),
    _Market("XWBO", "EUR", "VI", "VIE", "^ATX"),
    _Market("XDUB", "EUR", "IR", "ISE"),
    _Market("ASEX", "EUR", "AT", "ATH"),
    _Market("XPRA", "CZK", "PR", "PRA"),
    _Market("XBUD", None, "BD HU", "BUD"),
    _Market("XIST", "TRY", "IS", "IST"),
    _Market("XTAI", "TWD", "TW TWO", "TAI TWO", "^TWII"),
    _Market("XSES", None, "SI", "SES", "^STI"),
    _Market("XIDX", "IDR", "JK", "JKT", "^JKSE"),
    _Market("XKLS", "MYR", "KL", "KLS", "^KLSE"),
    _Market("XBKK", "THB", "BK", "SET"),
    _Market("XNZE", "NZD", "NZ", "NZE", "^NZ50"),
    _Market("XMEX", "MXN", "MX", "MEX", "^MXX"),
    _Market("XBUE", None, "BA", "BUE", "^MERV"),
    _Market("XSGO", None, "SN", "SGO"),
    _Market("XJSE", None, "JO", "JNB"),
    _Market("XTAE", None, "TA", "TLV"),
    _Market("XSAU", "SAR", "SR", "SAU"),
    _Market("XKRX", "KRW", "KS KQ", "KSC KOE", "^KS11"),
)
EXCHANGES = tuple(market.calendar for market in _MARKETS)

_BY_SUFFIX = {name: market for market in _MARKETS for name in market.suffixes.split()}
_BY_INDEX = {name: market.calendar for market in _MARKETS for name in market.indices.split()}
_BY_YAHOO_CODE = {
    **{name: market.calendar for market in _MARKETS for name in market.yahoo_codes.split()},
    **dict.fromkeys(("CME", "CMX", "NYM", "CBT"), "CMES"),
    "NYB": "IEPA",
    "CCC": EVERY_DAY,
    "CCY": WEEKDAYS,
}

_MONEY = "USD|EUR|GBP|JPY|CHF|CAD|AUD|NZD|SEK|NOK|DKK|PLN|CNY|HKD|SGD|INR|KRW|MXN|BRL|ZAR|TRY"
_PAIRS = (
    (re.compile(r"(?:[A-Z]{3})?([A-Z]{3})=X"), WEEKDAYS),
    (re.compile(rf"(?:{_MONEY})/?({_MONEY})"), WEEKDAYS),
    (re.compile(rf"[A-Z0-9]+-({_MONEY}|USDT|BTC|ETH)"), EVERY_DAY),
)


def calendar_of_exchange(yahoo_code: str) -> str | None:
    """The calendar for the `exchangeName` in Yahoo's reply, if it is a known one."""
    return _BY_YAHOO_CODE.get(yahoo_code.upper())


def market_of_symbol(symbol: str) -> tuple[str | None, str | None]:
    """The calendar and the currency that the spelling implies, where it does."""
    symbol = symbol.upper()
    stem, _, suffix = symbol.rpartition(".")
    if stem and (market := _BY_SUFFIX.get(suffix)):
        return market.calendar, market.currency
    for pattern, calendar in _PAIRS:
        if pair := pattern.fullmatch(symbol):
            return calendar, pair[1]
    return _BY_INDEX.get(symbol), None
