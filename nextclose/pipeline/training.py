"""Training: extract features, scale them, fit, and judge the model by a walk-forward.

Each step is a plain function. `nextclose.forecast` runs them on threads, and the `train` flow runs
the same ones as tasks, which also write the rows to Parquet.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from toolz import merge

from nextclose.arrays import Array, Index
from nextclose.evaluation.evidence import ErrorSums, judge_symbols, sum_errors
from nextclose.evaluation.walk_forward import CoefficientHistory, recent_days, recent_walk
from nextclose.features.evaluate import Context
from nextclose.linear.moments import Rows
from nextclose.linear.scalers import Scaler
from nextclose.meters import effort
from nextclose.model.design import Design, build_design, evaluator_for
from nextclose.model.fitted import Model
from nextclose.model.fitting import Fit, fit, scale_and_fit
from nextclose.model.regressions import PRICE, Regression, regressions, walked, with_constant
from nextclose.model.settings import Settings
from nextclose.model.sums import Sums, add_sums, sum_rows
from nextclose.pipeline.context import gather_context
from nextclose.pipeline.refits import pool_sums, refit_history
from nextclose.pipeline.runner import Runner, split
from nextclose.pipeline.universe import Batch, Universe
from nextclose.pipeline.workspace import Workspace


@dataclass(frozen=True, eq=False)
class Training:
    """What every step of one model's training is given."""

    context: Context
    settings: Settings
    batches: Sequence[Batch]
    workspace: Workspace

    @property
    def price(self) -> Regression:
        return regressions(self.settings)[0]

    @property
    def refitted(self) -> list[Regression]:
        return [each for each in walked(self.settings) if each.pooled]

    @property
    def refit_days(self) -> Index:
        return self.context.grid.settled

    def compute(self, batch: Batch, chosen: Sequence[Regression]) -> Design:
        """A batch's rows for some regressions, from its bars."""
        features = evaluator_for(batch.load(), self.context, chosen)
        return build_design(features, self.settings, chosen)

    def read(self, batch: Batch, chosen: Sequence[Regression]) -> Design:
        """A batch's rows for at least these regressions, from the workspace if it holds them."""
        return self.workspace.held.get(batch.number) or self.compute(batch, chosen)

    def rows(self, regression: Regression) -> Iterator[Rows]:
        designs = (self.read(batch, [regression]) for batch in self.batches)
        return (design.rows[regression.name] for design in designs)


@dataclass(frozen=True, eq=False)
class Evaluation:
    """What a walk-forward shows about a batch. `shapes` is (5, symbols), for the distribution."""

    errors: ErrorSums
    shapes: Array | None


def train(run: Runner, universe: Universe, settings: Settings, workspace: Workspace) -> Model:
    """Train a model on all the universe's bars. The result may be a future."""
    batches, context = universe.batches([settings]), gather_context(run, universe, [settings])
    groups = split(batches, run.slots)
    job = run.submit(prepare_training, context, settings, batches, workspace)
    sums = run.submit(pool_sums, run.map(extract_features, groups, job))
    scaler = run.submit(fit_scaler, sums, job)
    scaled = run.map(scale_features, groups, job, scaler)
    fits = run.submit(fit_model, scaled, sums, job, scaler)
    evaluations = run.map(walk_forward, groups, job, refit_history(run, job, sums))
    return run.submit(store_model, fits, evaluations, sums, job)


def prepare_training(
    context: Context, settings: Settings, batches: Sequence[Batch], workspace: Workspace
) -> Training:
    """Clear the workspace of what an interrupted training left."""
    workspace.clear()
    return Training(context, settings, batches, workspace)


@effort(4)
def extract_features(batches: Sequence[Batch], job: Training) -> Sums:
    """Compute and write the features, and give the sums of the unscaled rows."""
    chosen, daily = with_constant(job.settings), walked(job.settings)

    def extract(batch: Batch) -> Sums:
        design = job.compute(batch, chosen)
        job.workspace.write_rows("features", batch, design, job.price)
        job.workspace.hold(batch, design, chosen)
        sums = {r: sum_rows(r, design.rows[r.name], design.grid, r in daily) for r in chosen}
        first = recent_days(design)[1]
        return {r: replace(each, first_walked=first) for r, each in sums.items()}

    return add_sums(map(extract, batches))


def fit_scaler(sums: Sums, job: Training) -> Scaler:
    """Find each feature's centre and spread in the price regression's training rows."""
    return sums[job.price].scaler(job.price)


def scale_features(batches: Sequence[Batch], job: Training, scaler: Scaler) -> Sums:
    """Scale and write the price regression's rows, and give the sums that least squares needs."""
    plain = replace(job.price, ridge=0.0, lasso=0.0)  # "auto" has chosen from the unscaled rows

    def scale(batch: Batch) -> Sums:
        design = job.read(batch, [job.price])
        own, rows = scaler if job.price.pooled else scaler[batch.positions], design.rows[PRICE]
        rows = replace(rows, columns=own.scale(rows.columns))
        job.workspace.write_rows("scaled", batch, replace(design, rows={PRICE: rows}), job.price)
        return {job.price: sum_rows(plain, rows, design.grid)}

    return add_sums(map(scale, batches))


def fit_model(scaled: Sequence[Sums], sums: Sums, job: Training, scaler: Scaler) -> dict[str, Fit]:
    """Fit each regression with the settings' solver, by default gradient descent.

    The sizes' features have no units and are never written scaled, so their sums are scaled here.
    """
    price, *sizes = regressions(job.settings)
    moments, penalties = add_sums(scaled)[price].moments, sums[price].penalties(price)
    fits = {PRICE: fit(price, scaler, moments, job.settings, penalties)}
    return fits | {each.name: scale_and_fit(each, sums[each], job.settings) for each in sizes}


def walk_forward(
    batches: Sequence[Batch], job: Training, history: CoefficientHistory
) -> list[Evaluation]:
    """Forecast recent days from the days before them, for the verdict and the bounds."""
    chosen = walked(job.settings)

    def evaluate(batch: Batch) -> Evaluation:
        design = job.read(batch, chosen)
        forecasts, shapes = recent_walk(design, chosen, history, job.settings.name)
        job.workspace.write_walk(batch, forecasts)
        return Evaluation(sum_errors(forecasts, only=()), shapes)

    return list(map(evaluate, batches))


def store_model(
    fits: Mapping[str, Fit], evaluations: Sequence[list[Evaluation]], sums: Sums, job: Training
) -> Model:
    """Give each symbol its verdict, and keep the model in the workspace."""
    parts, grid = [each for group in evaluations for each in group], job.context.grid
    shapes = [part.shapes for part in parts if part.shapes is not None]
    spans = {}
    for each in regressions(job.settings):
        spans[each.name] = grid.targets.take(np.column_stack(sums[each].span), mode="clip")
        spans[each.name][fits[each.name].rows == 0] = np.datetime64("NaT", "D")
    evidence = judge_symbols([part.errors for part in parts])
    suspects = merge(part.errors.suspects for part in parts)
    model = Model(
        id="",
        settings=job.settings,
        calendar=grid.calendar.code,
        as_of=grid.days[-1].item(),
        symbols=tuple(symbol for batch in job.batches for symbol in batch.symbols),
        regressions=regressions(job.settings),
        fits=dict(fits),
        spans=spans,
        shapes=np.hstack(shapes) if shapes else None,
        evidence=evidence.assign(suspect=evidence["symbol"].map(suspects).astype("str")),
    )
    return job.workspace.write_model(model)
