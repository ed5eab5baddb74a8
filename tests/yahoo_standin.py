"""An HTTP server on loopback that serves a frame of bars as Yahoo would at NEXTCLOSE_NOW.

with YahooStandIn(frame) as yahoo:  # point NEXTCLOSE_YAHOO_URL at yahoo.url
    yahoo.split("AAPL", "2024-02-01", 4)
    yahoo.fail("429", times=3)

Its newest row is as awkward as Yahoo's, by the kind of security:

- a share's has volume but no prices, from midnight until the next open;
- a future's holds the next session from 18:00 in New York until midnight, on Sundays too;
- a fund's repeats the price of the day before until 20:05;
- any other is stamped with its last trade, which is 22:00 in Frankfurt, and for a currency's week.

From a shell: python -m tests.yahoo_standin prices.parquet [PORT]
"""

import json
import sys
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from math import inf
from urllib.parse import parse_qsl, unquote, urlsplit

import numpy as np
import pandas as pd

from nextclose import clock
from nextclose.calendars.trading_days import get_calendar

QUOTES = ["open", "high", "low", "close"]
VALUES = [*QUOTES, "adj_close", "volume"]
EARNINGS_PAGE = "/calendar/earnings"
MINUTE = np.timedelta64(60, "s")
PART_OF_A_DAY = [1, 0.99, 0.99, 0.99, 0.99, 0.3]

# Yahoo's kind of security and time zone, and the hours from the day's midnight there. They are
# stated here, and not taken from the calendars under test.
FUTURE = "FUTURE", "America/New_York", (-6, 17)
EXCHANGES = {
    **dict.fromkeys(["CME", "CMX", "NYM", "CBT", "NYB"], FUTURE),
    **dict.fromkeys(["FRA", "STU", "MUN"], ("EQUITY", "Europe/Berlin", (8, 22))),
    "DOH": ("EQUITY", "Asia/Qatar", (9.5, 13.25)),
    "NAS": ("MUTUALFUND", None, None),
    "CCY": ("CURRENCY", "Europe/London", (0, 24)),
    "CCC": ("CRYPTOCURRENCY", None, None),
}


def _chart(result=None, code=None, description=None):
    error = code and {"code": code, "description": description}
    return json.dumps({"chart": {"result": result and [result], "error": error}})


# Besides these there are "cut", "half", "drop" and "hang", which spoil a good reply.
FAULTS = {
    "401": (401, '{"finance": {"result": null, "error": {"code": "Unauthorized"}}}'),
    "404": (404, _chart(code="Not Found", description="No data found, symbol may be delisted")),
    "400": (400, _chart(code="Bad Request", description="Data doesn't exist for startDate = 0")),
    "429": (429, "Too Many Requests"),
    "500": (500, '{"finance": {"result": null, "error": {"code": "Internal Server Error"}}}'),
    "503": (503, "<html>Service Unavailable</html>"),
    "maintenance": (200, "<html>Will be right back</html>"),
}


@dataclass(frozen=True)
class Request:
    symbol: str | None  # None unless it asks for a chart
    path: str
    query: dict
    time: float  # by time.monotonic

    @property
    def start(self):
        return pd.Timestamp(int(self.query.get("period1", 0)), unit="s")

    @property
    def is_whole(self):
        return self.start.year < 1970


@dataclass
class _Fault:
    kind: str
    times: float
    symbol: str | None
    after: int
    retry_after: object


@dataclass
class _Listing:
    bars: pd.DataFrame  # by date, on the basis that follows every split
    meta: dict
    calendar: str
    hours: tuple | None
    hollow: bool
    splits: dict = field(default_factory=dict)
    dividends: dict = field(default_factory=dict)
    edit: object = None
    reports: list = field(default_factory=list)  # times in New York
    upcoming: dict | None = None  # the reply of calendarEvents

    @property
    def kind(self):
        return self.meta["instrumentType"]

    def at(self, days, hours):
        """So many hours after each day's midnight on the exchange's clock, in UTC."""
        local = pd.DatetimeIndex(days) + pd.Timedelta(hours=hours)
        aware = local.tz_localize(self.meta["exchangeTimezoneName"], nonexistent="shift_forward")
        return aware.tz_convert(None).to_numpy("datetime64[s]")

    def opens(self, days):
        if self.hours:
            return self.at(days, self.hours[0])
        return get_calendar(self.calendar).opens(np.asarray(days, "datetime64[D]"))

    def closes(self, days):
        if self.hours:
            return self.at(days, self.hours[1])
        return get_calendar(self.calendar).closes(np.asarray(days, "datetime64[D]"))

    def last_trade(self, day):
        if self.kind == "CURRENCY":
            return self.at([day], 22)[0] if day.day_of_week == 4 else self.closes([day])[0] - MINUTE
        delay = {"MUTUALFUND": 245 * MINUTE, "CRYPTOCURRENCY": -MINUTE}
        return self.closes([day])[0] + delay.get(self.kind, np.timedelta64(1, "s"))

    def day_of(self, moment):
        local = pd.Timestamp(moment, tz="UTC").tz_convert(self.meta["exchangeTimezoneName"])
        return pd.Timestamp(local.date())

    def stamps(self, days):
        """Yahoo stamps a bar with its day's open, and a future's with midnight."""
        return (self.at(days, 0) if self.kind == "FUTURE" else self.opens(days)).view("i8")


class YahooStandIn:
    """`requests` logs what was asked. `now`, if set, replaces the clock for this server only.

    `events_reply`, if set, is the status and body that every request for events gets.
    """

    def __init__(self, bars=None, port=0):
        self.requests, self.now, self.events_reply = [], None, None
        self._listings, self._faults = {}, []
        self._lock, self._stopping = threading.Lock(), threading.Event()
        self._server = ThreadingHTTPServer(("127.0.0.1", port), _Handler)
        self._server.standin = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        if bars is not None:
            self.add(bars)

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *error):
        self._stopping.set()
        self._server.shutdown()
        self._server.server_close()

    def add(
        self, bars, exchange="NMS", calendar="XNYS", currency="USD", timezone=None, hollow=True
    ):
        """List, or list anew, the symbols of a long frame. `exchange` decides their kind."""
        kind, zone, hours = EXCHANGES.get(exchange, ("EQUITY", None, None))
        meta = {
            "currency": currency,
            "exchangeName": exchange,
            "instrumentType": kind,
            "exchangeTimezoneName": timezone or zone or get_calendar(calendar).timezone,
            "dataGranularity": "1d",
            "validRanges": ["1d", "5d", "1mo", "1y", "max"],
            "priceHint": 2,
        }
        for symbol, rows in bars.groupby("symbol", sort=False):
            values = rows.set_index(pd.DatetimeIndex(rows["date"])).reindex(columns=VALUES)
            self._listings[symbol] = _Listing(
                values.astype(float), dict(meta), calendar, hours, hollow
            )

    def split(self, symbol, day, ratio):
        """Until `day` opens, prices are `ratio` times those added and volumes are less."""
        self._listings[symbol].splits[pd.Timestamp(day)] = ratio

    def dividend(self, symbol, day, amount):
        """Once `day` opens, it lowers every earlier adjusted close."""
        self._listings[symbol].dividends[pd.Timestamp(day)] = amount

    def list_events(self, symbol, reports=(), coming=(), ex_date=None, estimate=False):
        """Put reports, as times in New York, on the symbol's page, and fill in its calendar."""
        listing = self._listings[symbol]
        listing.reports = [pd.Timestamp(each, tz="America/New_York") for each in reports]
        days = [int(pd.Timestamp(f"{day}T21:00Z").timestamp()) for day in coming]
        listing.upcoming = {"earnings": {"earningsDate": days, "isEarningsDateEstimate": estimate}}
        if ex_date:
            listing.upcoming["exDividendDate"] = int(pd.Timestamp(ex_date, tz="UTC").timestamp())

    def asked_for_events(self):
        return [r.query["symbol"] for r in self.requests if r.path == EARNINGS_PAGE]

    def _events_reply(self, request):
        """The status and body of the page of reports, or of the calendar."""
        listing = self._listings.get(request.query.get("symbol"))
        if self.events_reply or not (listing and listing.upcoming):
            return self.events_reply or (404, "")
        if request.path != EARNINGS_PAGE:
            result = [{"calendarEvents": listing.upcoming}]
            return 200, json.dumps({"quoteSummary": {"result": result, "error": None}})
        times = [f"{each:%B %d, %Y at %I %p %Z}" for each in sorted(listing.reports, reverse=True)]
        table = pd.DataFrame(
            {"Symbol": "X", "Company": "X", "Earnings Date": times, "Surprise (%)": "-"}
        )
        return 200, f"<html>{table.to_html(index=False) if times else ''}</html>"

    def revise(self, symbol, days, **values):
        """From now on serve these values on a day, or on a slice of days. A function maps them."""
        bars = self._listings[symbol].bars
        for name, value in values.items():
            bars.loc[days, name] = value(bars.loc[days, name]) if callable(value) else value

    def withdraw(self, symbol, day):
        listing = self._listings[symbol]
        listing.bars = listing.bars.drop(pd.Timestamp(day))

    def edit(self, symbol, change):
        """Let `change(result)` alter each reply's JSON in place. None ends that."""
        self._listings[symbol].edit = change

    def fail(self, kind, times=inf, symbol=None, after=0, retry_after=None):
        """Let `after` chart requests pass, then answer `times` of them with a fault."""
        self._faults.append(_Fault(kind, times, symbol, after, retry_after))

    def recover(self):
        self._faults.clear()

    def charts(self, symbol=None):
        return [r for r in self.requests if r.symbol and symbol in (None, r.symbol)]

    def history(self, symbol):
        """The rows that Yahoo has now, by date. The last is off the mark while its day trades."""
        listing, now = self._listings[symbol], self._now()
        bars = listing.bars
        begun = listing.opens(bars.index) <= now
        values = bars.to_numpy()[begun]
        index = bars.index[begun]
        for day, amount in listing.dividends.items():
            if self._has_begun(listing, day) and (earlier := index < day).any():
                values[earlier, 4] *= 1 - amount / values[earlier, 3][-1]
        for day, ratio in listing.splits.items():
            if not self._has_begun(listing, day):
                values *= [*[ratio] * 5, 1 / ratio]
        values[listing.closes(index) > now] *= PART_OF_A_DAY
        values[:, 5] = values[:, 5].round()
        return pd.DataFrame(values, index, VALUES)

    def _now(self):
        return (
            pd.Timestamp(self.now or clock.now()).tz_convert(None).to_datetime64().astype("M8[s]")
        )

    def _has_begun(self, listing, day):
        return listing.opens([day])[0] <= self._now()

    def _served(self, listing, bars):
        """The rows with the newest as Yahoo sends it, their stamps, and the quote."""
        now, priced = self._now(), bars.dropna(subset="close")
        if priced.empty:
            return bars, listing.stamps(bars.index), {}
        last, today = priced.index[-1], listing.day_of(now)
        row, time = priced.iloc[-1].copy(), min(now, listing.last_trade(last))
        if listing.kind == "MUTUALFUND" and time == now and len(priced) > 1:
            row, time = priced.iloc[-2], listing.last_trade(priced.index[-2])
            bars.loc[last] = row
        elif listing.kind == "FUTURE" and last > today:
            bars = bars.drop([last, today], errors="ignore")
            bars.loc[today] = row
        elif listing.kind == "EQUITY" and listing.hollow and last < today:
            following = get_calendar(listing.calendar).after(np.array([last], "datetime64[D]"))
            if now < listing.opens(following)[0]:
                bars.loc[last, [*QUOTES, "adj_close"]] = np.nan
        stamps = listing.stamps(bars.index)
        if listing.day_of(time) == bars.index[-1] and (today - last).days < 3:
            stamps[-1] = time.view("i8")
        names = {"Price": "close", "DayHigh": "high", "DayLow": "low", "Volume": "volume"}
        quote = {f"regularMarket{n}": round(row[c], 3) for n, c in names.items() if row[c] > 0}
        return bars, stamps, quote | {"regularMarketTime": int(time.view("i8"))}

    def _result(self, request):
        listing, first = self._listings[request.symbol], int(request.query.get("period1", 0))
        bars, stamps, quote = self._served(listing, self.history(request.symbol))
        wanted = (stamps >= first) & (stamps < int(request.query.get("period2", 2**62)))
        if "range" in request.query:
            wanted = stamps == stamps.max(initial=0)
        columns = {
            name: np.where(np.isnan(values), None, values).tolist()
            for name, values in zip(VALUES, bars.to_numpy()[wanted].T, strict=True)
        }
        adjusted = {"adjclose": columns.pop("adj_close")}
        result = {
            "meta": listing.meta | {"symbol": request.symbol} | quote | self._session(listing),
            "indicators": {"quote": [{}], "adjclose": [{}]},
        }
        if wanted.any():
            result["timestamp"] = stamps[wanted].tolist()
            result["indicators"] = {"quote": [columns], "adjclose": [adjusted]}
            result["events"] = self._events(listing, first)
        if listing.edit:
            listing.edit(result)
        return result

    def _events(self, listing, first):
        kinds = {
            "dividends": {day: {"amount": amount} for day, amount in listing.dividends.items()},
            "splits": {d: {"numerator": r, "denominator": 1} for d, r in listing.splits.items()},
        }
        events = {}
        for kind, listed in kinds.items():
            for day, facts in listed.items():
                stamp = int(listing.stamps([day])[0])
                if stamp >= first and self._has_begun(listing, day):
                    events.setdefault(kind, {})[str(stamp)] = {"date": stamp, **facts}
        return events

    def _session(self, listing):
        """Today's, or else the last. A future's is the whole of today."""
        day = np.array([listing.day_of(self._now())], "datetime64[D]")
        if listing.kind == "FUTURE":
            hours = listing.at(day, 0), listing.at(day, 24) - MINUTE
        else:
            day = get_calendar(listing.calendar).on_or_before(day)
            hours = listing.opens(day), listing.closes(day)
        start, end = (int(moment.view("i8")[0]) for moment in hours)
        period = {"start": start, "end": end, "gmtoffset": 0, "timezone": "GMT"}
        return {"currentTradingPeriod": dict.fromkeys(("pre", "regular", "post"), period)}

    def _fault_for(self, request):
        with self._lock:
            self.requests.append(request)
            for fault in self._faults if request.symbol else ():
                if fault.symbol in (None, request.symbol) and fault.times:
                    if fault.after:
                        fault.after -= 1
                    else:
                        fault.times -= 1
                        return fault
        return _Fault("", 0, None, 0, None)


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        standin, url = self.server.standin, urlsplit(self.path)
        symbol = unquote(url.path.partition("/v8/finance/chart/")[2]) or None
        request = Request(symbol, url.path, dict(parse_qsl(url.query)), time.monotonic())
        fault = standin._fault_for(request)
        if url.path == "/":
            self._send(404, "", {"Set-Cookie": "A3=a; Domain=.yahoo.com; Path=/; Max-Age=86400"})
        elif url.path == EARNINGS_PAGE or "/quoteSummary/" in url.path:
            self._send(*standin._events_reply(request))
        elif not symbol:
            self._send(*((200, "crumb") if url.path.endswith("getcrumb") else (404, "")))
        elif fault.kind in FAULTS:
            self._send(*FAULTS[fault.kind], {"Retry-After": fault.retry_after})
        elif symbol not in standin._listings:
            self._send(*FAULTS["404"])
        elif fault.kind == "hang":
            standin._stopping.wait()
        elif fault.kind != "drop":
            body = _chart(standin._result(request))
            sent = body[: len(body) // 2] if fault.kind in ("cut", "half") else body
            self._send(200, sent, {"Content-Length": len(body if fault.kind == "cut" else sent)})

    def do_POST(self):
        self._send(404, "")

    def _send(self, status, body, headers=None):
        with suppress(ConnectionError):
            self.send_response(status)
            for name, value in ({"Content-Length": len(body)} | (headers or {})).items():
                if value is not None:
                    self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body.encode())

    def log_message(self, *args):
        pass


if __name__ == "__main__":
    from nextclose.io.prices import read_prices

    with YahooStandIn(read_prices(sys.argv[1]), *map(int, sys.argv[2:])) as server:
        print(f"NEXTCLOSE_YAHOO_URL={server.url}", flush=True)
        with suppress(KeyboardInterrupt):
            threading.Event().wait()
