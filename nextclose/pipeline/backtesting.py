"""A backtest: sum the pooled rows by day, refit at each day, then walk each batch forward."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date
from functools import cached_property
from typing import Any, Generic, TypeVar

import numpy as np
from toolz import groupby

from nextclose.arrays import Array, Index, Mask
from nextclose.bars.returns import quoted_returns
from nextclose.errors import InputError
from nextclose.evaluation.walk_forward import CoefficientHistory, Walk, rows_seen, walk
from nextclose.features.evaluate import Context, Evaluator
from nextclose.features.rolling import Rolling
from nextclose.linear.moments import Rows
from nextclose.meters import effort
from nextclose.model.design import build_design, build_rows, evaluator_for
from nextclose.model.distribution import first_origin_needed
from nextclose.model.fitting import scale_and_fit
from nextclose.model.forecasts import Forecasts, quoted
from nextclose.model.levels import LEVELS
from nextclose.model.regressions import MOVE, PRICE, Regression, regressions, with_constant
from nextclose.model.settings import MAX_DAYS, Settings
from nextclose.model.sums import Sums, TrainingSums, add_sums, sum_rows
from nextclose.pipeline.context import gather_context
from nextclose.pipeline.estimators import walk_estimator
from nextclose.pipeline.refits import pool_sums, refit_history
from nextclose.pipeline.runner import Runner, split
from nextclose.pipeline.universe import Batch, Universe

Kept = TypeVar("Kept")

_SELDOM = 250  # days between an estimator's fits before a split, which only shape the bounds


@dataclass(frozen=True)
class Period:
    """Target dates, inclusive, and how their forecasts are made."""

    start: date | None = None
    end: date | None = None
    refit_every: int = 1
    levels: Sequence[float] = LEVELS
    train_until: date | None = None  # no fit sees a later bar, and no forecast starts earlier
    estimator: Any = None  # a scikit-learn regressor, in place of the price regression

    def __post_init__(self) -> None:
        every = self.refit_every
        if not isinstance(every, int | np.integer) or not 1 <= every <= MAX_DAYS:
            raise InputError(f"refit_every is {every!r}. Give 1 to {MAX_DAYS:,} days.")
        if self.start and self.end and self.start > self.end:
            raise InputError(f"The start, {self.start}, is after the end, {self.end}.")
        if self.train_until and self.end and self.train_until >= self.end:
            raise InputError(f"No day is left to test on after {self.train_until}.")

    def emptiness(self, unfit: Mapping[str, str]) -> InputError:
        """The error for a period without any forecast, given the symbols that have no model."""
        if unfit:
            symbol, problem = next(iter(unfit.items()))
            return InputError(f"No backtest, as the model cannot be trained. {symbol}: {problem}.")
        first = self.start or self.train_until or "the first bar"
        return InputError(
            f"No day from {first} to {self.end or 'the last bar'} has "
            "enough history before it, trading and every feature. Widen the dates, or add "
            "earlier bars."
        )


@dataclass(frozen=True, eq=False)
class Backtest:
    """What every step of one universe's backtest is given."""

    context: Context
    presets: Sequence[Settings]
    batches: Sequence[Batch]
    period: Period
    prices: Array | None = None  # the estimator's predictions, for all symbols

    @cached_property
    def last_fit(self) -> int | None:
        """The position of the origin at which training ends, if it does."""
        if not (until := self.period.train_until):
            return None
        return max(int(self.context.grid.days.searchsorted(np.datetime64(until), "right")) - 1, 0)

    @cached_property
    def seen(self) -> Index:
        every = self.period.refit_every
        if self.period.train_until and self.period.estimator is not None:
            every = max(every, _SELDOM)
        return rows_seen(self.context.grid, every, self.last_fit)

    @cached_property
    def start(self) -> int:
        """The position of the first origin whose target may be in the period."""
        first = self.context.grid.targets.searchsorted(np.datetime64(self.period.start or date.min))
        return min(max(int(first), self.last_fit or 0), len(self.seen) - 1)

    @cached_property
    def first(self) -> int:
        """The position of the first origin to walk. Bounds need the errors of earlier ones."""
        has_bounds = any("bounds" in preset.outputs for preset in self.presets)
        first = first_origin_needed(self.seen, self.start, self.context.grid.horizon)
        return first if has_bounds else self.start

    @cached_property
    def chosen(self) -> list[Regression]:
        return list(dict.fromkeys(r for preset in self.presets for r in with_constant(preset)))

    @property
    def refitted(self) -> list[Regression]:
        return [each for each in self.chosen if each.pooled]

    @property
    def refit_days(self) -> Index:
        return self.seen[self.first :]

    def rows(self, regression: Regression) -> Iterator[Rows]:
        for batch in self.batches:
            features = evaluator_for(batch.load(), self.context, [regression])
            yield build_rows(features, [regression])[regression.name]


@dataclass(frozen=True, eq=False)
class Replay(Generic[Kept]):
    """What was kept of each batch's and preset's forecasts, and why any symbol has no model."""

    kept: list[Kept]
    unfit: dict[str, str]


def replay(
    run: Runner,
    universe: Universe,
    presets: Sequence[Settings],
    period: Period,
    keep: Callable[[Forecasts], Kept],
) -> list[Replay[Kept]]:
    """Forecast each day of the period from the days before it. The results may be futures.

    Presets of one horizon get the same symbols and days. `keep` is handed a batch's forecasts as
    soon as they are made, so that a caller need not hold them all.
    """
    alike = groupby(lambda preset: preset.horizon, presets).values()
    return [part for some in alike for part in _replay(run, universe, some, period, keep)]


def _replay(
    run: Runner,
    universe: Universe,
    presets: Sequence[Settings],
    period: Period,
    keep: Callable[[Forecasts], Kept],
) -> list[Replay[Kept]]:
    batches, context = universe.batches(presets), gather_context(run, universe, presets)
    groups = split(batches, run.slots)
    job = run.submit(prepare_backtest, context, presets, batches, period)
    sums = run.submit(pool_sums, run.map(sum_by_day, groups, job))
    problem = run.submit(check_pools, sums, job)
    return run.map(walk_batches, groups, job, refit_history(run, job, sums), problem, keep)


def prepare_backtest(
    context: Context, presets: Sequence[Settings], batches: Sequence[Batch], period: Period
) -> Backtest:
    """Put together what the later steps share."""
    job = Backtest(context, presets, batches, period)
    if job.last_fit is not None and job.last_fit < (needed := presets[0].min_bars):
        raise InputError(
            f"The bars of {context.grid.calendar.code} begin on {context.grid.days[0]}, which "
            f"leaves under {needed} days to train on until {period.train_until}. Try a later day."
        )
    if period.estimator is None:
        return job
    price = regressions(presets[0])[0]
    prices = walk_estimator(period.estimator, price, job.rows(price), job.seen, job.first)
    return replace(job, prices=prices)


@effort(3)
def sum_by_day(batches: Sequence[Batch], job: Backtest) -> Sums:
    """Sum each day's rows of the pooled regressions."""

    def sum_batch(batch: Batch) -> Sums:
        features, sums = evaluator_for(batch.load(), job.context, job.refitted), Sums()
        for preset in job.presets:
            new = [each for each in with_constant(preset) if each.pooled and each not in sums]
            rows = build_rows(features, new)
            sums |= {each: sum_rows(each, rows[each.name], job.context.grid, True) for each in new}
        return sums

    return add_sums(map(sum_batch, batches if job.refitted else ()))


def check_pools(sums: Sums, job: Backtest) -> str | None:
    """Say why a pooled preset cannot be trained, if one cannot."""
    pooled = (preset for preset in job.presets if preset.pooled and job.prices is None)
    problems = (_problems(preset, sums[regressions(preset)[0]]) for preset in pooled)
    return next((each[0] for each in problems if each), None)


@effort(5)
def walk_batches(
    batches: Sequence[Batch],
    job: Backtest,
    history: CoefficientHistory,
    problem: str | None,
    keep: Callable[[Forecasts], Kept],
) -> Replay[Kept]:
    """Make each preset's forecasts for the period, and hand them to `keep`."""
    if problem:
        return Replay([], {symbol: problem for batch in batches for symbol in batch.symbols})
    done = Replay[Kept]([], {})
    for batch in batches:
        done.kept.extend(map(keep, _forecasts(batch, job, history, done.unfit)))
    return done


def _forecasts(
    batch: Batch, job: Backtest, history: CoefficientHistory, unfit: dict[str, str]
) -> list[Forecasts]:
    """A batch's forecasts for each preset. A symbol without a model is added to `unfit`."""
    features, grid = evaluator_for(batch.load(), job.context, job.chosen), job.context.grid
    targets = grid.targets[job.start :]
    is_due = (targets <= grid.days[-1]) & (targets >= np.datetime64(job.period.start or date.min))
    cells, walks = features.panel.present[:, job.start :] & is_due, []
    prices = None if job.prices is None else job.prices[batch.positions]
    for preset in job.presets:
        chosen = with_constant(preset)
        design = build_design(features, preset, chosen)
        walks.append(walk(design, chosen, history, job.seen, job.first, prices))
        cells &= walks[-1].issued[:, job.start - job.first :]
        if not preset.pooled and prices is None:
            problems = _problems(preset, sum_rows(chosen[0], design.rows[PRICE], grid))
            unfit |= {batch.symbols[i]: why for i, why in problems.items()}
            cells[list(problems)] = False
    return [
        _scored(features, cells, *each, job.period.levels)
        for each in zip(job.presets, walks, strict=True)
    ]


def _problems(preset: Settings, rows: TrainingSums) -> dict[int, str]:
    """The groups for which training's descent fails on the last day, each with the remedy.

    The walk-forward solves exactly, so by itself it would score a model that no one can train.
    """
    price = regressions(preset)[0]
    fitted = scale_and_fit(price, rows, preset)
    return {
        group: f"preset {preset.name}: {problem}"
        for group, problem in enumerate(fitted.problems)
        if problem and fitted.rows[group] >= price.min_rows
    }


def _scored(
    features: Evaluator, cells: Mask, preset: Settings, past: Walk, levels: Sequence[float]
) -> Forecasts:
    """The forecasts, with what happened and with the plain rules that they are to beat."""

    def marked(values: Array) -> Array:
        return values[:, -cells.shape[1] :][cells]

    forecasts = past.forecasts(preset.name, cells, past.shapes(cells.shape[1]), levels)
    forecasts, panel = quoted(forecasts, features, cells), features.panel
    columns = forecasts.columns
    usual = marked(Rolling(features["return"]).recent(len(panel.grid.days)))
    columns["usual_return"] = usual * preset.horizon
    change = marked(panel.at_target(panel.spread(quoted_returns(panel.bars)), "sum"))
    columns["actual_close"] = columns["origin_close"] * np.exp(
        change + 0 * columns["actual_return"]
    )
    columns["actual_overnight"] = marked(panel.at_target(features["overnight"], "first"))
    for size in ("range", "volume"):
        columns[f"actual_{size}"] = marked(panel.at_target(features[size], "mean"))
    for each in regressions(preset):
        if each.baseline and each.name != MOVE:
            columns[f"usual_{each.name}"] = np.exp(marked(features[each.baseline]))
    return forecasts
