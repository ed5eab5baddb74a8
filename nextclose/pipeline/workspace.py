"""Where training's steps leave their rows: in memory for the next, and in Parquet for users."""

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from typing import ClassVar

import numpy as np

from nextclose.evaluation.track import Track, tracks_of
from nextclose.evaluation.walk_forward import recent_days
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


@dataclass(frozen=True, eq=False)
class Workspace(ABC):
    """Holds the rows that later steps read, by batch. Those that it lacks are computed again.

    That is faster than to write them all and read them back, and serves on another machine too.
    """

    most_held: ClassVar[int] = 1_200_000_000  # bytes: some 4,000 symbols of 20 years, by default
    held: dict[int, Design] = field(default_factory=dict, kw_only=True)

    def clear(self) -> None:
        """Remove what an earlier training left."""
        self.held.clear()

    def hold(self, batch: Batch, design: Design, chosen: Sequence[Regression]) -> None:
        """Keep what is read again of a batch's rows for these regressions, if there is room."""
        kept = _for_walk(design, chosen)
        if _bytes(kept) / len(batch.infos) * batch.positions.stop <= self.most_held:
            self.held[batch.number] = kept

    @abstractmethod
    def write_rows(self, folder: Folder, batch: Batch, design: Design, price: Regression) -> None:
        """Write a batch's rows of the price regression."""

    @abstractmethod
    def write_walk(self, batch: Batch, forecasts: Forecasts) -> None:
        """Keep a batch's recent out-of-sample forecasts."""

    @abstractmethod
    def write_model(self, model: Model) -> Model:
        """Keep a finished model, and give it with its id."""


@dataclass(frozen=True, eq=False)
class StoreWorkspace(Workspace):
    """With the working files of one model."""

    most_held: ClassVar[int] = 800_000_000  # so that a run of any size stays under 2 GB
    store: Store
    model_id: ModelId

    def clear(self) -> None:
        super().clear()
        prune(self.store, self.model_id)

    def write_rows(self, folder: Folder, batch: Batch, design: Design, price: Regression) -> None:
        self._files(batch).write(folder, design, price)

    def write_walk(self, batch: Batch, forecasts: Forecasts) -> None:
        self._files(batch).write_walk(forecasts)

    def write_model(self, model: Model) -> Model:
        model = replace(model, id=str(self.model_id))
        write_model(self.store, self.model_id, model)
        self.clear()
        return model

    def _files(self, batch: Batch) -> WorkingFiles:
        return WorkingFiles(self.store, self.model_id, batch.number)


@dataclass(frozen=True, eq=False)
class MemoryWorkspace(Workspace):
    """Without files. `tracks` gets the walk-forward of the `tracked` symbols."""

    tracked: Collection[str] = ()
    tracks: dict[str, Track] = field(default_factory=dict)

    def write_rows(self, folder: Folder, batch: Batch, design: Design, price: Regression) -> None:
        pass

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
