"""Training's tasks. Each reads what the one before it wrote, a batch at a time."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from nextclose.features.evaluate import Context
from nextclose.forecasting import training
from nextclose.forecasting.design import Design, build_design
from nextclose.forecasting.fitting import Fit, Tallies, combine, fit
from nextclose.forecasting.model import Model
from nextclose.forecasting.regressions import Regression, regressions
from nextclose.forecasting.settings import Settings
from nextclose.forecasting.training import Appraisal, tally_design, walked
from nextclose.forecasting.universe import Batch, Universe
from nextclose.forecasting.walk_forward import Paths, walk
from nextclose.regression.scalers import Scaler
from nextclose.storage.catalogue import ModelId
from nextclose.storage.matrices import Part, prune
from nextclose.storage.models import write_model
from nextclose.storage.store import Store
from nextclose.tasks.runtime import task


@dataclass(frozen=True, eq=False)
class Work:
    """A batch, its files, and its symbols' positions in the universe."""

    batch: Batch
    part: Part
    positions: slice


@dataclass(frozen=True, eq=False)
class Job:
    """The training of one model."""

    store: Store
    model_id: ModelId
    settings: Settings
    context: Context

    @property
    def regressions(self) -> list[Regression]:
        return regressions(self.settings)

    def divide(self, universe: Universe) -> list[Work]:
        """Also clears the way of what an interrupted training left."""
        prune(self.store, self.model_id)
        works, start = [], 0
        for number, batch in enumerate(universe.batches):
            part = Part(self.store, self.model_id, number, batch.symbols)
            works.append(Work(batch, part, slice(start, start := start + len(batch.symbols))))
        return works


@task
def extract_features(works: Sequence[Work], job: Job) -> Tallies:
    """Write features/, and give the statistics that the scalers need."""

    def extract(work: Work) -> Tallies:
        design = build_design(work.batch.load(), job.context, job.settings)
        work.part.write("features", design, job.regressions)
        return tally_design(design, job.settings)

    return combine(map(extract, works), job.regressions)


def fit_scalers(tallies: Sequence[Tallies], job: Job) -> dict[str, Scaler]:
    whole = combine(tallies, job.regressions)
    return {name: tally.scaler(job.settings) for name, tally in whole.items()}


@task
def scale_features(works: Sequence[Work], job: Job, scalers: Mapping[str, Scaler]) -> None:
    """Read features/, and write scaled/."""
    for work in works:
        design = work.part.read("features", job.context.grid, job.regressions)
        work.part.write("scaled", _scaled(design, job, scalers, work.positions), job.regressions)


@task
def sum_rows(works: Sequence[Work], job: Job) -> Tallies:
    """Read scaled/, and give the sums that least squares needs."""
    designs = (work.part.read("scaled", job.context.grid, job.regressions) for work in works)
    daily = walked(job.settings)
    return combine((tally_design(d, job.settings, daily) for d in designs), job.regressions)


@task
def fit_model(tallies: Tallies, job: Job, scalers: Mapping[str, Scaler]) -> dict[str, Fit]:
    return {
        each.name: fit(each, scalers[each.name], tallies[each.name].moments, job.settings)
        for each in job.regressions
    }


@task
def walk_forward(works: Sequence[Work], job: Job, paths: Paths) -> list[Appraisal]:
    """Forecast each past day from the days before it, for the verdict and the bounds."""
    grid, chosen, appraisals = job.context.grid, walked(job.settings), []
    for work in works:
        design = work.part.read("scaled", grid, chosen)
        past = walk(design, chosen, paths, grid.settled)
        work.part.write_walk(training.recent_walk(design, past))
        appraisals.append(training.appraise(design, past, job.settings))
    return appraisals


def keep_model(
    job: Job, fits: Mapping[str, Fit], tallies: Tallies, appraisals: Sequence[list[Appraisal]]
) -> Model:
    parts = (appraisal for batch in appraisals for appraisal in batch)
    grid = job.context.grid
    model = training.assemble(str(job.model_id), job.settings, grid, fits, tallies, parts)
    write_model(job.store, job.model_id, model)
    prune(job.store, job.model_id)
    return model


def _scaled(design: Design, job: Job, scalers: Mapping[str, Scaler], symbols: slice) -> Design:
    rows = {}
    for each in job.regressions:
        scaler, own = scalers[each.name], design.rows[each.name]
        columns = (scaler if each.pooled else scaler[symbols]).scale(own.columns)
        rows[each.name] = replace(own, columns=columns)
    return replace(design, rows=rows)
