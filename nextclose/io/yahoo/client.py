"""Daily bars from Yahoo, through yfinance."""

import atexit
import logging
import os
import shutil
import tempfile
import threading
from collections.abc import Callable
from datetime import UTC, date, datetime, timedelta
from email.utils import parsedate_to_datetime
from functools import cache
from itertools import count
from typing import Any, TypeVar
from urllib.parse import urlsplit

import numpy as np
import pandas as pd
import yfinance
from curl_cffi import CurlOpt, requests

from nextclose.bars.table import Bars
from nextclose.calendars.exchanges import calendar_of_exchange
from nextclose.config import YahooSettings
from nextclose.io.yahoo.newest_rows import Quote, Reply
from nextclose.io.yahoo.pacing import GaveUp, Pacer

_TRIES = 5  # for one symbol; being told to slow down does not count
_COLUMNS = ("Open", "High", "Low", "Close", "Adj Close", "Volume")
_LOOPBACK = ("127.0.0.1", "localhost", "::1")
_NO_BARS = "Yahoo sent no bars."

Answer = TypeVar("Answer")

# The `status` of this thread's latest chart request, and the `timeout` of an attempt under way
_last = threading.local()
_setup = threading.Lock()


class DownloadError(Exception):
    """One symbol's download failed. The message is the reason, for the user."""


class _Fault(Exception):
    """A failure that may pass. It is no OSError, since yfinance would swallow one."""

    def __init__(self, reason: str, retry_after: float = 0, slow_down: bool = False) -> None:
        super().__init__(reason)
        self.retry_after, self.slow_down = retry_after, slow_down


class Yahoo:
    """One run's downloads. Its threads share one pace, and one limit on waiting."""

    def __init__(self, settings: YahooSettings, now: datetime) -> None:
        self.settings, self.now = settings, now
        base = os.environ.get("NEXTCLOSE_YAHOO_URL") or None
        self.pacer = Pacer(request_interval(settings, base), settings.patience)
        with _setup:
            self._session = _session(base)

    def history(self, symbol: str, start: date | None = None) -> Reply:
        """The bars since about `start`, or all of them. Raises DownloadError."""
        delay, faults = 0.0, 0
        for attempt in count():
            try:
                self.pacer.wait_turn(delay)
                # yfinance fails if the first bar's day has no midnight, so retries start earlier.
                reply = self._request(symbol, start and start - timedelta(days=3 * faults))
                break
            except GaveUp as error:
                raise DownloadError(f"{error} Try again later.") from None
            except _Fault as fault:
                delay = self.settings.patience / 60 * 2 ** min(attempt, 4)
                faults += not fault.slow_down
                self.pacer.failed(
                    str(fault), max(fault.retry_after, delay if fault.slow_down else 0)
                )
                if faults == _TRIES:
                    raise DownloadError(f"{fault} Try again later.") from None
            except DownloadError:
                self.pacer.succeeded()  # Yahoo is up, whatever it says of this symbol
                raise
        self.pacer.succeeded()
        return reply

    def attempt(self, symbol: str, ask: Callable[[Any], Answer]) -> Answer | None:
        """Ask yfinance's ticker once, for what a forecast can do without. None if that fails."""
        try:
            self.pacer.wait_turn()
            _last.timeout = self.settings.timeout
            answer = ask(yfinance.Ticker(symbol, session=self._session))
        except yfinance.exceptions.YFRateLimitError:
            self.pacer.give_up("Yahoo is limiting requests.")
        except Exception as error:  # yfinance lets any kind through when a page has changed
            self.pacer.failed(type(error).__name__)
        else:
            self.pacer.succeeded()
            return answer
        finally:
            _last.timeout = None
        return None

    def _request(self, symbol: str, start: date | None) -> Reply:
        if yfinance.utils.is_isin(symbol):
            raise DownloadError("This is an ISIN. Give the symbol that Yahoo lists it under.")
        _last.status = None
        try:
            ticker = yfinance.Ticker(symbol, session=self._session)
            # The zone only serves to read `start`, and looking it up would cost a request.
            ticker._tz = "UTC"
            span = {"start": str(start - timedelta(days=1))} if start else {"period": "max"}
            frame = ticker.history(
                **span,
                interval="1d",
                auto_adjust=False,
                actions=True,
                keepna=True,
                repair=False,
                rounding=False,
                timeout=self.settings.timeout,
            )
            return _reply(symbol, frame, ticker.history_metadata)
        except (_Fault, DownloadError):
            raise
        except Exception as error:  # yfinance lets any kind through on a broken reply
            raise _explained(error, symbol) from error


def request_interval(settings: YahooSettings, base: str | None) -> float:
    """Seconds between requests. A server on this machine is paced only if the settings say so."""
    unpaced = _is_loopback(base) and "requests_per_second" not in settings.model_fields_set
    return 0 if unpaced else 1 / settings.requests_per_second


def _explained(error: Exception, symbol: str) -> Exception:
    """The error in our words, by the HTTP status: yfinance calls an outage a delisting too."""
    if isinstance(error, _Unknown):
        stem, _, suffix = symbol.rpartition(".")
        hint = f" Yahoo spells share classes with a dash: {stem}-{suffix}."
        return DownloadError(
            "Yahoo does not know this symbol: it is misspelt or delisted."
            + (hint if stem and suffix in ("A", "B", "C") else "")
        )
    if isinstance(error, requests.exceptions.Timeout):
        return _Fault("Yahoo did not answer in time.")
    if isinstance(error, requests.exceptions.RequestException):
        return _Fault("The connection to Yahoo failed.")
    if _last.status in (200, 400) and isinstance(error, yfinance.exceptions.YFPricesMissingError):
        return DownloadError(_NO_BARS)
    if _last.status not in (200, None):
        return _Fault(f"Yahoo answered HTTP {_last.status}.")
    return _Fault(f"Yahoo's reply cannot be read ({type(error).__name__}).")


def _reply(symbol: str, frame: pd.DataFrame, metadata: Any) -> Reply:
    if metadata["dataGranularity"] != "1d":
        raise _Fault("Yahoo sent bars that are not daily.")
    if frame["Close"].isna().all():
        raise DownloadError(_NO_BARS)
    days = pd.DatetimeIndex(frame.index).tz_localize(None).to_numpy("datetime64[D]")
    values = (frame[name].to_numpy(float) for name in _COLUMNS)
    splits = frame["Stock Splits"].to_numpy(float)
    paid, gains = frame.reindex(columns=["Dividends", "Capital Gains"]).to_numpy(float).T.copy()
    rest = np.where(splits > 0, splits, np.nan), np.zeros(len(days), bool), paid, gains
    session = (metadata.get("currentTradingPeriod") or {}).get("regular") or {}
    start, end = (_moment(session.get(name)) for name in ("start", "end"))
    return Reply(
        Bars.of_symbol(symbol, [days, *values, *rest]),
        dict(zip(days[paid != 0].tolist(), paid[paid != 0].tolist(), strict=True)),
        max(days[splits > 0].tolist(), default=date.min),
        metadata["currency"],
        calendar_of_exchange(metadata.get("exchangeName") or ""),
        metadata.get("instrumentType"),
        (start, end) if start and end else None,
        _quote(metadata),
    )


def _quote(metadata: Any) -> Quote | None:
    time = _moment(metadata.get("regularMarketTime"))
    given = (metadata.get(f"regularMarket{n}") for n in ("Price", "DayHigh", "DayLow", "Volume"))
    values = (value if isinstance(value, int | float) and value > 0 else np.nan for value in given)
    return Quote(time, *values) if time else None


def _moment(value: object) -> datetime | None:
    return value.to_pydatetime() if isinstance(value, pd.Timestamp) else None


class _Unknown(Exception):
    """Yahoo's own answer that it has no such symbol."""


class _Session(requests.Session):  # type: ignore[type-arg]
    """Raises on a chart's status, which yfinance would hide and answer with more requests."""

    def __init__(self, base: str | None) -> None:
        direct = {CurlOpt.NOPROXY: "*"} if _is_loopback(base) else {}
        super().__init__(impersonate="chrome", curl_options=direct)
        self._base = base

    def request(self, method: Any, url: str, **options: Any) -> Any:  # type: ignore[override]
        parts = urlsplit(url)
        if self._base:
            url = self._base.rstrip("/") + parts._replace(scheme="", netloc="").geturl()
            options["headers"] = {**(options.get("headers") or {}), "Host": parts.netloc}
            options["allow_redirects"] = False
        if timeout := getattr(_last, "timeout", None):
            options["timeout"] = timeout
        response = super().request(method, url, **options)
        if "/finance/chart/" in parts.path:
            status = _last.status = response.status_code
            if status == 404 and b'"chart"' in response.content:
                raise _Unknown
            if status == 429 or status >= 500:
                reason = "Yahoo is limiting requests" if status == 429 else "Yahoo is failing"
                wait = _seconds(response.headers.get("Retry-After"))
                raise _Fault(f"{reason} (HTTP {status}).", wait, slow_down=status == 429)
        return response


@cache
def _session(base: str | None) -> _Session:
    _configure()
    return _Session(base)


@cache
def _configure() -> None:
    """Make yfinance raise errors, and give it a cache of its own: shared ones get corrupted."""
    yfinance.config.debug.hide_exceptions = False
    logging.getLogger("yfinance").addFilter(lambda _: not getattr(_last, "timeout", None))
    folder = tempfile.mkdtemp(prefix="nextclose-yfinance-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    yfinance.set_tz_cache_location(folder)


def _is_loopback(base: str | None) -> bool:
    return bool(base) and urlsplit(base).hostname in _LOOPBACK


def _seconds(retry_after: str | None) -> float:
    """Retry-After is a number of seconds or a date."""
    try:
        if not retry_after or retry_after.strip().isdigit():
            return float(retry_after or 0)
        return (parsedate_to_datetime(retry_after) - datetime.now(UTC)).total_seconds()
    except (TypeError, ValueError):
        return 0
