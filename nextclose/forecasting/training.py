"""The steps of training. The flow runs them as tasks over Parquet, and `train` in memory."""

import hashlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from nextclose.arrays import Array
from nextclose.features.evaluate import Context
from nextclose.features.panel import Grid
from nextclose.forecasting.bounds import BOUNDS
from nextclose.forecasting.design import Design, build_design
from nextclose.forecasting.evidence import Errors, sum_errors, weigh
from nextclose.forecasting.fitting import Fit, Tallies, combine, scale_and_fit, tally
from nextclose.forecasting.forecasts import Forecasts
from nextclose.forecasting.model import Model
from nextclose.forecasting.regressions import MOVE, PRICE, Regression, regressions
from nextclose.forecasting.settings import Settings
from nextclose.forecasting.universe import Batch, Universe
from nextclose.forecasting.walk_forward import Paths, Walk, pooled_path, walk
from nextclose.parallel import in_parallel

RECENT_DAYS = 750


@dataclass(frozen=True, eq=False)
class Appraisal:
    """What a walk-forward shows about some symbols. `multipliers` is (4, symbols)."""

    symbols: tuple[str, ...]
    errors: Errors
    multipliers: Array | None


def walked(settings: Settings) -> list[Regression]:
    """The regressions whose past forecasts give the verdict and the bounds."""
    return [each for each in regressions(settings) if each.name in (PRICE, MOVE)]


def tally_design(design: Design, settings: Settings) -> Tallies:
    return {
        each.name: tally(each, design.rows[each.name], design.grid, daily=each in walked(settings))
        for each in regressions(settings)
    }


def trace_paths(tallies: Tallies, settings: Settings, grid: Grid) -> Paths:
    return {
        each.name: pooled_path(each, daily, grid.settled)
        for each in regressions(settings)
        if (daily := tallies[each.name].daily)
    }


def appraise(design: Design, past: Walk, settings: Settings) -> Appraisal:
    cells = past.issued
    columns = {
        "target_date": np.broadcast_to(design.grid.targets, cells.shape)[cells],
        "forecast_return": past.expected[PRICE][cells],
        "actual_return": past.actual_return[cells],
    }
    calendar = design.grid.calendar.code
    forecasts = Forecasts(settings.name, calendar, design.symbols, cells.sum(axis=1), columns)
    newest = None if past.multipliers is None else past.multipliers[:, :, -1].copy()
    return Appraisal(design.symbols, sum_errors(forecasts), newest)


def recent_walk(design: Design, past: Walk) -> pa.Table:
    """The last days' out-of-sample forecasts, bounds and outcomes, all as log returns."""
    cells = past.issued & (np.arange(len(design.grid.days))[::-1] < RECENT_DAYS)
    owner, origin = np.nonzero(cells)
    columns = {
        "symbol": pa.array(design.symbols, pa.string()).take(owner),
        "origin_date": design.grid.days[origin],
        "target_date": design.grid.targets[origin],
        "forecast_return": past.expected[PRICE][cells],
        "actual_return": past.actual_return[cells],
    }
    for name, multiplier in zip(
        BOUNDS, () if past.multipliers is None else past.multipliers, strict=False
    ):
        columns[name] = columns["forecast_return"] + multiplier[cells] * past.expected[MOVE][cells]
    return pa.table(columns)


def assemble(
    model_id: str,
    settings: Settings,
    grid: Grid,
    fits: Mapping[str, Fit],
    tallies: Tallies,
    appraisals: Iterable[Appraisal],
) -> Model:
    parts = list(appraisals)
    multipliers = [part.multipliers for part in parts if part.multipliers is not None]
    spans = {}
    for name, fitted in fits.items():
        spans[name] = grid.targets.take(np.column_stack(tallies[name].span), mode="clip")
        spans[name][fitted.rows == 0] = np.datetime64("NaT", "D")
    return Model(
        id=model_id,
        settings=settings,
        calendar=grid.calendar.code,
        as_of=grid.days[-1].item(),
        symbols=tuple(symbol for part in parts for symbol in part.symbols),
        fits=dict(fits),
        spans=spans,
        multipliers=np.hstack(multipliers) if multipliers else None,
        evidence=weigh(part.errors for part in parts).symbols,
    )


def train(universe: Universe, context: Context, settings: Settings) -> Model:
    """Features are computed again for the walk-forward, so that memory holds only a few batches."""

    def sum_rows(batch: Batch) -> Tallies:
        design = build_design(batch.load(), context, settings)
        return tally_design(design, settings)

    def look_back(batch: Batch) -> Appraisal:
        design = build_design(batch.load(), context, settings, walked(settings))
        return appraise(design, walk(design, walked(settings), paths, grid.settled), settings)

    grid = context.grid
    tallies = combine(in_parallel(sum_rows, universe.batches), regressions(settings))
    fits = {r.name: scale_and_fit(r, tallies[r.name], settings) for r in regressions(settings)}
    paths = trace_paths(tallies, settings, grid)
    digest = hashlib.sha256(b"".join(fitted.theta.tobytes() for fitted in fits.values()))
    model_id = f"{settings.name}-memory-{digest.hexdigest()[:10]}"
    return assemble(
        model_id, settings, grid, fits, tallies, in_parallel(look_back, universe.batches)
    )
