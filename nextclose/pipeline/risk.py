"""A book's risk on the next trading day."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from toolz import merge

from nextclose import clock
from nextclose.errors import InputError
from nextclose.evaluation.risk import Risk
from nextclose.evaluation.scenarios import contributions, scenarios
from nextclose.evaluation.track import Track, tracks_of
from nextclose.evaluation.verdicts import MIN_DAYS, read_bounds
from nextclose.model.fitted import Model
from nextclose.pipeline.book import (
    TOO_NEW,
    Book,
    errors_by_day,
    held_values,
    nothing_left,
    replayed,
    window,
)
from nextclose.pipeline.prediction import forecast_day
from nextclose.pipeline.runner import Runner
from nextclose.reasons import stale
from nextclose.text import listed


def assess(run: Runner, book: Book, model: Model, tracks: Mapping[str, Track]) -> Risk:
    """The risk on the next trading day. If `tracks` lack a holding, the past is walked again."""
    universe, tail = book.universe, book.tail
    day = run.result(forecast_day(run, universe, model, book.symbols, tail.levels))
    rows = day.forecasts.to_pandas().set_index("symbol")
    skipped = {**book.absent, **{symbol: why.text for symbol, why in day.skipped.items()}}
    if rows.empty:
        raise nothing_left(skipped)
    newest = rows.loc[rows["origin_date"].idxmax()]
    origins = rows.loc[rows["target_date"] < newest["target_date"], "origin_date"]
    skipped |= {s: stale(origin, newest["origin_date"]).text for s, origin in origins.items()}
    values = held_values(book, rows["origin_close"].drop(origins.index).to_dict())
    rows, days = rows.loc[values.index], window(universe, newest["target_date"])
    if not tracks.keys() >= set(values.index):
        tracks = merge(replayed(run, book, days[0].item(), tracks_of))
    errors = errors_by_day(tracks, list(values.index), days)
    profits = scenarios(values.to_numpy(), np.column_stack(tail.knots(rows)), errors, tail)
    if profits is None:
        raise InputError(f"{TOO_NEW}, and these have fewer. Add earlier bars.")
    alone = {"var_alone": tail.value_at_risk(profits)}
    parts = pd.DataFrame({"value": values, **contributions(profits, tail), **alone})
    cautions = [*book.holdings.notes]
    if young := list(values.index[np.isfinite(errors).sum(axis=1) < MIN_DAYS]):
        cautions.append(
            f"For {listed(young)}, there are under {MIN_DAYS} past forecasts. On the days without "
            "one, the holding is taken to lose when the rest of the book does."
        )
    total = profits.sum(axis=0)
    return Risk(
        tail.level,
        newest["target_date"],
        next((info.currency for info in book.infos if info.currency), None),
        *(float(tail.value_at_risk(total)), tail.shortfall(total), float(total.std())),
        parts.assign(earnings=rows["earnings"].astype("boolean")),
        len(total),
        skipped,
        cautions,
        _notes(book, rows),
    )


def _notes(book: Book, rows: pd.DataFrame) -> list[str]:
    records: list[Any] = rows.reset_index().to_dict("records")
    notes, universe = read_bounds(records), book.universe
    if thin := list(rows.index[rows["thin"]]):
        notes.append(f"Trading in {listed(thin)} is thin, so a sale may fetch less than the close.")
    target = rows["target_date"].max()
    if not universe.as_of and target <= universe.calendar.last_closed_day(clock.now()):
        notes.append(f"{target} has closed. For a later day, add newer bars.")
    return notes
