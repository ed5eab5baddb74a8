"""The steps of a backtest: sum the pooled rows by day, solve each day, then walk each batch."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import date
from functools import cached_property

import numpy as np

from nextclose.arrays import Array, Index, Mask
from nextclose.errors import InputError
from nextclose.features.evaluate import Context, Evaluator
from nextclose.features.history import History
from nextclose.forecasting.design import Design, design_from
from nextclose.forecasting.forecasts import Forecasts, issue
from nextclose.forecasting.regressions import Regression, regressions
from nextclose.forecasting.settings import Settings
from nextclose.forecasting.universe import Batch
from nextclose.forecasting.walk_forward import Paths, Walk, pooled_path, rows_seen, walk
from nextclose.regression.moments import Moments

# A pooled regression's sums for each day. Presets that share a regression share its sums.
DailySums = dict[Regression, Moments]


@dataclass(frozen=True)
class Period:
    """Target dates, inclusive."""

    start: date | None = None
    end: date | None = None
    refit_every: int = 1

    def __post_init__(self) -> None:
        if not isinstance(self.refit_every, int | np.integer) or self.refit_every < 1:
            raise InputError(f"refit_every is {self.refit_every!r}. Give a number of days from 1.")
        if self.start and self.end and self.start > self.end:
            raise InputError(f"The start, {self.start}, is after the end, {self.end}.")

    @property
    def emptiness(self) -> str:
        """What to tell the user when no forecast falls in the period."""
        return (
            f"No day from {self.start or 'the first bar'} to {self.end or 'the last bar'} has "
            "enough history before it for a forecast. Widen the dates, or add earlier bars."
        )


@dataclass(frozen=True, eq=False)
class Backtest:
    """Of one calendar's universe. Several presets are scored on the same symbols and days."""

    presets: Sequence[Settings]
    context: Context
    period: Period

    @cached_property
    def seen(self) -> Index:
        return rows_seen(self.context.grid, self.period.refit_every)

    @property
    def pools(self) -> bool:
        return any(each.pooled for preset in self.presets for each in regressions(preset))

    def sum_by_day(self, batch: Batch) -> DailySums:
        features, sums = Evaluator(batch.load(), self.context), DailySums()
        for preset in self.presets:
            pooled = [each for each in regressions(preset) if each.pooled and each not in sums]
            if pooled:
                design = design_from(features, preset, pooled)
                sums |= {each: design.rows[each.name].by_day() for each in pooled}
        return sums

    def path(self, daily: tuple[Regression, Moments]) -> Array:
        return pooled_path(*daily, self.seen)

    def forecasts(self, batch: Batch, paths: dict[Regression, Array]) -> list[Forecasts]:
        """One part for each preset."""
        features, grid = Evaluator(batch.load(), self.context), self.context.grid
        cells = features.panel.present & (grid.targets <= grid.days[-1])
        if self.period.start:
            cells &= grid.targets >= np.datetime64(self.period.start)
        walks = []
        for preset in self.presets:
            design = design_from(features, preset)
            own: Paths = {each.name: paths[each] for each in regressions(preset) if each.pooled}
            walks.append((preset, design, walk(design, regressions(preset), own, self.seen)))
            cells &= walks[-1][2].issued
        return [_scored(features, cells, *each) for each in walks]


def add_sums(batches: Iterable[DailySums]) -> DailySums:
    whole = DailySums()
    for sums in batches:
        for regression, daily in sums.items():
            whole[regression] = whole[regression].pool(daily) if regression in whole else daily
    return whole


def _scored(
    features: Evaluator, cells: Mask, preset: Settings, design: Design, past: Walk
) -> Forecasts:
    """The forecasts, with what happened and with the plain rules that they are to beat."""
    close = features.panel.spread(features.panel.bars.close)
    forecasts = issue(design, preset.name, cells, close, past.expected, past.multipliers)
    columns = forecasts.columns
    columns["actual_return"] = past.actual_return[cells]
    columns["actual_close"] = columns["origin_close"] * np.exp(columns["actual_return"])
    columns |= {name: values[cells] for name, values in _comparisons(features, design, past)}
    return forecasts


def _comparisons(features: Evaluator, design: Design, past: Walk) -> Iterator[tuple[str, Array]]:
    returns = History(features["return"])
    yield "usual_return", returns.recent(len(design.grid.days))
    for size in ("range", "volume"):
        yield f"actual_{size}", features.panel.at_target(features[size])
        if size in past.expected:
            yield f"usual_{size}", np.exp(design.levels[size])
