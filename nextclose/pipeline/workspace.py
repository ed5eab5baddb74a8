"""Where training's steps leave their rows for the next: in memory, or in the store's Parquet."""

import hashlib
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field, replace
from typing import Protocol

import numpy as np

from nextclose.evaluation.track import Track, tracks_of
from nextclose.evaluation.walk_forward import recent_days
from nextclose.features.panel import Grid
from nextclose.linear.moments import Rows
from nextclose.model.design import Design
from nextclose.model.fitted import Model
from nextclose.model.forecasts import Forecasts
from nextclose.model.regressions import MOVE, PRICE, WALKED, Regression
from nextclose.model.sums import has_daily_sums
from nextclose.pipeline.universe import Batch
from nextclose.storage.model_registry import ModelId
from nextclose.storage.models import write_model
from nextclose.storage.store import Store
from nextclose.storage.working_files import Folder, WorkingFiles, prune

# Gives a batch's rows for some regressions
Loader = Callable[[Sequence[Regression]], Design]

HELD_BYTES = 1_200_000_000  # some 4,000 symbols of 20 years, with the default preset


class Workspace(Protocol):
    """Keeps what one step of training leaves for the next."""

    def clear(self) -> None:
        """Remove what an interrupted training left."""

    def write_features(self, batch: Batch, chosen: Sequence[Regression], load: Loader) -> Design:
        """Load and keep a batch's rows for these regressions, and give them."""

    def write_scaled(self, batch: Batch, chosen: Sequence[Regression], load: Loader) -> None:
        """Keep a batch's scaled rows."""

    def read(
        self, folder: Folder, batch: Batch, chosen: Sequence[Regression], grid: Grid
    ) -> Design:
        """A batch's rows for at least these regressions."""

    def write_walk(self, batch: Batch, forecasts: Forecasts) -> None:
        """Keep a batch's recent out-of-sample forecasts."""

    def write_model(self, model: Model) -> Model:
        """Keep a finished model, and give it with its id."""


@dataclass(frozen=True)
class StoreWorkspace:
    """The working files of one model."""

    store: Store
    model_id: ModelId

    def clear(self) -> None:
        prune(self.store, self.model_id)

    def write_features(self, batch: Batch, chosen: Sequence[Regression], load: Loader) -> Design:
        self._files(batch).write("features", design := load(chosen), chosen)
        return design

    def write_scaled(self, batch: Batch, chosen: Sequence[Regression], load: Loader) -> None:
        self._files(batch).write("scaled", load(chosen), chosen)

    def read(
        self, folder: Folder, batch: Batch, chosen: Sequence[Regression], grid: Grid
    ) -> Design:
        return self._files(batch).read(folder, grid, chosen)

    def write_walk(self, batch: Batch, forecasts: Forecasts) -> None:
        self._files(batch).write_walk(forecasts)

    def write_model(self, model: Model) -> Model:
        model = replace(model, id=str(self.model_id))
        write_model(self.store, self.model_id, model)
        self.clear()
        return model

    def _files(self, batch: Batch) -> WorkingFiles:
        return WorkingFiles(self.store, self.model_id, batch.number, batch.symbols)


@dataclass(frozen=True, eq=False)
class MemoryWorkspace:
    """Holds the features up to HELD_BYTES, and computes the rest again when they are read.

    Rows are scaled as they are read, which is as fast as to copy them. `tracks` gets the
    walk-forward of the `tracked` symbols.
    """

    tracked: Collection[str] = ()
    tracks: dict[str, Track] = field(default_factory=dict)
    loaders: dict[tuple[Folder, int], Loader] = field(default_factory=dict)

    def clear(self) -> None:
        self.loaders.clear()

    def write_features(self, batch: Batch, chosen: Sequence[Regression], load: Loader) -> Design:
        held = _for_walk(design := load(chosen), chosen)
        fits = _bytes(held) / len(batch.infos) * batch.positions.stop <= HELD_BYTES
        self.loaders["features", batch.number] = (lambda _: held) if fits else load
        return design

    def write_scaled(self, batch: Batch, chosen: Sequence[Regression], load: Loader) -> None:
        self.loaders["scaled", batch.number] = load

    def read(
        self, folder: Folder, batch: Batch, chosen: Sequence[Regression], grid: Grid
    ) -> Design:
        return self.loaders[folder, batch.number](chosen)

    def write_walk(self, batch: Batch, forecasts: Forecasts) -> None:
        if self.tracked:
            self.tracks.update(tracks_of(forecasts.only(self.tracked)))

    def write_model(self, model: Model) -> Model:
        self.clear()
        digest = hashlib.sha256(b"".join(fit.theta.tobytes() for fit in model.fits.values()))
        return replace(model, id=f"{model.settings.name}-memory-{digest.hexdigest()[:10]}")


def _for_walk(design: Design, chosen: Sequence[Regression]) -> Design:
    """Only what is read again.

    Once a regression has its daily sums, that is its features on the days that are walked.
    """
    rows = {each.name: design.rows[each.name] for each in chosen if each.name in WALKED}
    levels = {name: values for name, values in design.levels.items() if name in rows}
    recent = design.since(recent_days(design)[1])
    nothing = np.broadcast_to(0.0, recent.present.shape)
    for each in chosen:
        if each.name in rows.keys() - {PRICE} and has_daily_sums(each, design.grid):
            rows[each.name] = Rows(
                [*map(np.copy, recent.rows[each.name].columns)], nothing, nothing
            )
    if MOVE in levels:
        levels[MOVE] = recent.levels[MOVE].copy()
    still, report = (m.copy() if m.any() else nothing for m in (recent.still, recent.report))
    return replace(design, rows=rows, levels=levels, still=still, report=report)


def _bytes(design: Design) -> int:
    """The memory under its rows and levels. Lags are views of one array, which counts once."""
    arrays = [a for rows in design.rows.values() for a in (*rows.columns, rows.target, rows.weight)]
    owners = (a if a.base is None else a.base for a in (*arrays, *design.levels.values()))
    return sum({id(owner): owner.nbytes for owner in owners}.values())
