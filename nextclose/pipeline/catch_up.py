"""Which past days an evening run has to make up for, and how it leaves stored forecasts alone."""

from dataclasses import replace
from datetime import date, timedelta

import pyarrow as pa
import pyarrow.compute as pc

from nextclose.calendars.trading_days import as_days
from nextclose.pipeline.prediction import SUBSET, Day
from nextclose.pipeline.universe import Universe
from nextclose.reasons import AWAITING_A_BAR
from nextclose.storage.bars import read_bars
from nextclose.storage.record import read_forecasts
from nextclose.storage.runs import read_runs, read_skipped
from nextclose.storage.store import Store


def day_states(store: Store, preset: str, calendar: str) -> dict[date, str]:
    """How the last run over a calendar's whole universe ended, for each as-of date."""
    runs = read_runs(store, preset=preset).select(["as_of", "calendar", "state"]).to_pylist()
    return {
        run["as_of"]: run["state"]
        for run in runs
        if run["calendar"] == calendar and run["state"] != SUBSET
    }


def missed_days(store: Store, universe: Universe, preset: str, longest: int) -> list[date]:
    """The days since the calendar's first run that had no run, or that lacked a bar now stored."""
    states = day_states(store, preset, universe.calendar.code)
    first = max(min(states, default=universe.day), universe.day - timedelta(days=longest))
    if first >= universe.day:
        return []
    days = universe.calendar.trading_days(first, universe.day - timedelta(days=1)).tolist()
    mended = _days_with_late_bars(store, universe, preset, first)
    return [day for day in days if (day not in states or day in mended) and universe.at(day).infos]


def keeping_stored(store: Store, universe: Universe, horizon: int, day: Day) -> Day:
    """With the stored forecast of each symbol that has one, in place of the new one."""
    target = universe.calendar.after(as_days(day.as_of), horizon).item()
    symbols = [*day.forecasts["symbol"].to_pylist(), *day.skipped]
    stored = read_forecasts(store, preset=day.preset, symbols=symbols, start=target, end=target)
    new = day.forecasts.filter(pc.invert(pc.is_in(day.forecasts["symbol"], stored["symbol"])))
    held = set(stored["symbol"].to_pylist())
    skipped = {symbol: reason for symbol, reason in day.skipped.items() if symbol not in held}
    return replace(day, forecasts=pa.concat_tables([stored, new]), skipped=skipped)


def _days_with_late_bars(store: Store, universe: Universe, preset: str, first: date) -> set[date]:
    infos = {info.symbol: info for info in universe.infos}
    lacked = {
        (row["symbol"], row["as_of"])
        for row in read_skipped(store, preset=preset, start=first).to_pylist()
        if row["symbol"] in infos and row["reason_code"] in AWAITING_A_BAR
    }
    symbols = {symbol for symbol, _ in lacked}
    bars = read_bars(store, [infos[symbol] for symbol in symbols], start=first)
    held = {symbol: set(bars.select([symbol]).date.tolist()) for symbol in symbols}
    return {day for symbol, day in lacked if day in held[symbol]}
