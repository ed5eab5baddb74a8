"""Downloaded shares' events from Yahoo: asked for seldom, and checked against the bars."""

from collections.abc import Mapping, Sequence
from datetime import date, timedelta

import numpy as np
import pandas as pd

from nextclose.bars.event_merge import YAHOO, has_passed, with_yahoo
from nextclose.bars.events import DIVIDEND, EARNINGS, NOTICE, SAME_REPORT, timetable
from nextclose.bars.returns import dividends_paid
from nextclose.bars.table import Bars
from nextclose.calendars.trading_days import Calendar, get_calendar
from nextclose.features.earnings import check_dates
from nextclose.features.evaluate import Context, Evaluator
from nextclose.features.panel import Grid
from nextclose.io.yahoo.client import Yahoo
from nextclose.io.yahoo.events import Listed, ask_events
from nextclose.meters import Counted, Meter
from nextclose.pipeline.ingest.events import last_bars
from nextclose.pipeline.ingest.request import Ingested, IngestRequest
from nextclose.progress import progress
from nextclose.storage.bars import read_bars
from nextclose.storage.events import event_stamps, stored_events, write_events
from nextclose.storage.store import Store
from nextclose.storage.symbols import SymbolInfo, by_shard, read_symbols
from nextclose.text import counted, some

_MOST_ASKED = 250  # shares in one run, so that the forecasts wait for four minutes at most
_FAILURES = 5  # shares in a row without any answer, after which the run stops asking
# The days until a share is asked for again: usually, and after a failure or near a report
_SELDOM, _SOON = timedelta(days=7), timedelta(days=3)


def download_events(store: Store, request: IngestRequest, shares: Sequence[str]) -> Ingested:
    """Ask for the shares whose turn it is. A failure leaves a note, and the stored events."""
    infos, stamps, today = read_symbols(store), event_stamps(store), request.now.date()
    turns = {symbol: _turn(infos[symbol], stamps.get(symbol)) for symbol in shares}
    due = sorted((s for s in shares if turns[s] <= today), key=turns.__getitem__)[:_MOST_ASKED]
    if not due:
        return Ingested()
    progress(f"Asking Yahoo for the events of {counted(len(due), 'share')}")
    with Meter("Download events", len(due)) as meter:
        asked = Counted([infos[symbol] for symbol in due], meter.advance)
        answers = _ask(Yahoo(request.config.yahoo, request.now), asked)
    new: list[pd.DataFrame] = []
    for own in by_shard(infos[symbol] for symbol in answers).values():
        bars = read_bars(store, own)
        new += (_events(bars.select([i.symbol]), i, answers[i.symbol]) for i in own)
    held, newest = stored_events(store), last_bars(infos)
    if new:
        held = with_yahoo(
            held[~_is_void(held, answers, newest)], pd.concat(new, ignore_index=True), newest
        )
    stamps = {s: f"{today + _wait(each, today)} {infos[s].basis}" for s, each in answers.items()}
    write_events(store, held, stamps)
    dated = set(held.loc[held["kind"] == EARNINGS, "symbol"])
    lacking = [symbol for symbol in due if symbol not in dated]
    note = f"Yahoo gave no earnings dates for {some(lacking)}, so they are unknown."
    return Ingested(notes=[note] if lacking else [])


def _turn(info: SymbolInfo, stamp: str | None) -> date:
    """When to ask for a share: at once if it is new, or if a split has changed its dividends."""
    day, _, basis = (stamp or "").partition(" ")
    return date.fromisoformat(day) if basis == str(info.basis) else date.min


def _wait(listed: Listed, today: date) -> timedelta:
    coming = (day - today for day in (*listed.reports, listed.unconfirmed) if day and day >= today)
    is_sure = listed.has_page or listed.has_calendar
    return _SELDOM if is_sure and min(coming, default=timedelta.max) > _SELDOM + _SOON else _SOON


def _ask(yahoo: Yahoo, infos: Sequence[SymbolInfo]) -> dict[str, Listed]:
    answers, failures = {}, 0
    for info in infos:
        if failures == _FAILURES or yahoo.pacer.gave_up:
            break
        listed = ask_events(yahoo, info.symbol, get_calendar(info.calendar).timezone)
        answers[info.symbol] = listed
        failures = 0 if listed.has_page or listed.has_calendar else failures + 1
    return answers


def _is_void(
    held: pd.DataFrame, answers: Mapping[str, Listed], newest: Mapping[str, date]
) -> pd.Series:
    """The stored events from Yahoo that the answers replace, whether they list them or not."""
    facts = {
        symbol: (min(each.reports) if each.has_page and each.reports else None, each.has_calendar)
        for symbol, each in answers.items()
    }
    own = pd.DataFrame(facts.values(), list(facts), ["first", "calendar"]).reindex(held["symbol"])
    is_listed = held["date"] >= pd.to_datetime(own["first"]).to_numpy()
    is_settled = has_passed(held, newest) | own["calendar"].eq(True).to_numpy()
    is_own = (held["source"] == YAHOO) & held["symbol"].isin(answers)
    return is_own & is_settled & (is_listed | (held["kind"] == DIVIDEND))


def _events(bars: Bars, info: SymbolInfo, listed: Listed) -> pd.DataFrame:
    """A share's reports, the dividends that its bars show, and its coming one."""
    reports = _rows(info, EARNINGS, list(listed.reports), time=list(listed.reports.values()))
    paid = dividends_paid(bars)
    dividends = _rows(info, DIVIDEND, bars.date[paid > 0], amount=paid[paid > 0].round(4))
    coming = [listed.ex_date] if listed.ex_date and listed.ex_date > info.last_date else []
    checked = _checked(reports, bars, get_calendar(info.calendar))
    events = pd.concat([checked, dividends, _rows(info, DIVIDEND, coming)], ignore_index=True)
    # A date that is known this early need not wait for the usual notice.
    is_early = events["date"] > np.datetime64(info.last_date) + NOTICE
    return events.assign(announced=events["announced"].mask(is_early, pd.Timestamp(info.last_date)))


def _rows(info: SymbolInfo, kind: str, days: object, **columns: object) -> pd.DataFrame:
    rows = {"date": np.array(days, "datetime64[D]"), "time": None, "amount": np.nan, **columns}
    events = pd.DataFrame(rows).assign(symbol=info.symbol, kind=kind, announced=None)
    return events.astype({"time": "str", "announced": "datetime64[s]"}).sort_values("date")


def _checked(reports: pd.DataFrame, bars: Bars, calendar: Calendar) -> pd.DataFrame:
    """Without the past reports that left no mark on the bars. Those a day off are put right."""
    if reports.empty or not len(bars):
        return reports
    dated = timetable(reports, bars.symbols, calendar).earnings
    features = Evaluator(bars, Context(Grid.covering(calendar, bars.date)))
    shifts = check_dates(features.panel, dated, features["activity"])
    dates = reports["date"].to_numpy("datetime64[D]", copy=True)
    for step in (-1, 1):
        dates[shifts == step] = calendar.after(dated.day[shifts == step], step)
    kept = reports.assign(date=dates)[~np.isnan(shifts)]
    is_repeat = kept["date"].diff() <= pd.Timedelta(SAME_REPORT)
    is_next = (kept["date"] >= bars.date[-1]).cumsum() == 1  # no past report displaces it
    return kept[np.asarray(~is_repeat | is_next)]
