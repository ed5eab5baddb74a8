"""A book's risk on each past day, beside what it then made or lost."""

from collections.abc import Sequence
from datetime import date
from functools import partial

import numpy as np
import pandas as pd
from toolz import merge

from nextclose import limits
from nextclose.arrays import Array, Days
from nextclose.errors import InputError
from nextclose.evaluation.breaches import Breaches, rivals
from nextclose.evaluation.scenarios import DAYS, Tail, scenarios
from nextclose.evaluation.track import tracks_of
from nextclose.model.forecasts import Forecasts
from nextclose.pipeline.book import (
    TOO_NEW,
    Book,
    errors_by_day,
    held_values,
    nothing_left,
    replayed,
    window,
)
from nextclose.pipeline.runner import Runner, split
from nextclose.text import counted, listed


def count_breaches(run: Runner, book: Book, start: date | None) -> Breaches:
    """Each past day's risk and outcome, had the book held today's amounts on each."""
    universe, tail, most = book.universe, book.tail, limits.MAX_BACKTESTED_HOLDINGS
    limits.check_limit(book.holdings.source, len(book.infos), most, "holdings", "Take the largest.")
    since = max(min(start or date.min, universe.last), universe.first)
    days = universe.calendar.trading_days(window(universe, since)[0], universe.last)
    histories = merge(replayed(run, book, days[0].item(), partial(_history, tail, days)))
    young = dict.fromkeys(sorted(book.symbols - histories.keys()), "it has no past forecasts")
    skipped = {**book.absent, **young}
    if not histories:
        raise nothing_left(skipped)
    values = held_values(
        book, {s: close for s, close in _last_closes(book).items() if s in histories}
    )
    cells = np.stack([histories.pop(symbol) for symbol in values.index])
    frame = _walk(run, values.to_numpy(), cells, days, start, tail)
    notes = [*book.holdings.notes]
    shown = days.searchsorted(frame["target_date"].to_numpy("datetime64[D]"))
    lacking = pd.Series(np.isnan(cells[:, 1, shown]).sum(axis=1), values.index)
    skipped |= dict.fromkeys(lacking.index[lacking == len(shown)], "it has no day in the period")
    if len(gappy := lacking[lacking.between(1, len(shown) - 1)].sort_values(ascending=False)):
        named = [f"{symbol} on {counted(count, 'day')}" for symbol, count in gappy.items()]
        notes.append(f"The book is without {listed(named)}, for lack of a forecast or a bar.")
    return Breaches(frame, tail, skipped, notes)


def _walk(
    run: Runner, values: Array, cells: Array, days: Days, start: date | None, tail: Tail
) -> pd.DataFrame:
    """`cells` is (holdings, rows, days), with the rows of `_history`."""
    returns = cells[:, 1]
    traded = np.flatnonzero(np.isfinite(returns).any(axis=0))
    actual = values @ np.nan_to_num(returns[:, traded])
    due = traded[days[traded] >= np.datetime64(start or date.min)].tolist()
    parts = run.result(run.map(weigh_past_days, split(due, run.slots), values, cells, tail))
    risks = np.vstack([np.full((len(traded) - len(due), 3), np.nan), *parts])
    columns = {"target_date": days[traded].astype("datetime64[s]"), "var": risks[:, 0]}
    columns |= {"es": risks[:, 1], "actual_pnl": actual, "holdings": risks[:, 2]}
    frame = pd.DataFrame(columns | rivals(actual, tail)).dropna(ignore_index=True)
    if frame.empty:
        raise InputError(
            f"{TOO_NEW}, and no day from {start or 'the first bar'} on has so many before it. "
            "Widen the dates, or add earlier bars."
        )
    return frame.astype({"holdings": int})


def weigh_past_days(days: Sequence[int], values: Array, cells: Array, tail: Tail) -> Array:
    """Value at risk, expected shortfall and the number of holdings, at each of these positions."""
    errors, knots, risks = cells[:, 0], cells[:, 2:], np.full((len(days), 3), np.nan)
    for row, day in enumerate(days):
        held = np.isfinite(knots[:, 0, day])
        past = errors[held, max(day - DAYS, 0) : day]
        if (profits := scenarios(values[held], knots[held, :, day], past, tail)) is not None:
            total = profits.sum(axis=0)
            risks[row] = tail.value_at_risk(total), tail.shortfall(total), held.sum()
    return risks


def _history(tail: Tail, days: Days, forecasts: Forecasts) -> dict[str, Array]:
    """By symbol, (rows, days): its standardised error, its simple return, and then its knots."""
    tracks, columns = tracks_of(forecasts), forecasts.columns
    rows = (np.expm1(columns["actual_return"]), *tail.knots(columns))
    cells = np.stack([forecasts.by_day(values, days).T for values in rows], axis=1)
    own = zip(
        tracks, errors_by_day(tracks, list(tracks), days), cells[forecasts.counts > 0], strict=True
    )
    return {symbol: np.vstack(history) for symbol, *history in own}


def _last_closes(book: Book) -> dict[str, float]:
    bars = book.universe.source.read(book.infos, None, book.universe.last)
    return dict(zip(bars.symbols, bars.close[bars.starts[1:] - 1].tolist(), strict=True))
