"""A book of stored symbols, and its risk from the stored model."""

from datetime import date
from pathlib import Path

import numpy as np

from nextclose.config import Config
from nextclose.errors import InputError
from nextclose.evaluation.risk import Risk
from nextclose.evaluation.scenarios import Tail
from nextclose.io.holdings import read_holdings
from nextclose.model.configured import configured_presets
from nextclose.pipeline.book import Book, gives_risk, open_book
from nextclose.pipeline.risk import assess
from nextclose.pipeline.runner import Runner
from nextclose.pipeline.scope import scope
from nextclose.pipeline.stored_models import RETRAIN_AFTER, stored_model_id, train_if_changed
from nextclose.pipeline.tracks import stored_tracks
from nextclose.storage.models import read_model
from nextclose.storage.store import Store
from nextclose.storage.symbols import read_symbols
from nextclose.symbols import join_symbols

_UNKNOWN = "not in the store. Add its bars with `nextclose ingest`"


def stored_book(
    store: Store, project: Config, file: Path, level: float, preset: str | None, as_of: date | None
) -> Book:
    """Nothing is downloaded, since a new symbol would change the universe of every later run."""
    chosen = configured_presets(project, preset)
    if not preset:
        chosen = [*filter(gives_risk, chosen), *configured_presets(project, "default")][:1]
    if len(chosen) > 1:
        raise InputError("Risk takes one preset.")
    stored = read_symbols(store)
    held = read_holdings(file, stored, **project.formats)
    named = join_symbols(symbol for symbol in held.symbols if symbol in stored)
    found = scope(store, project, chosen, named, as_of).closed()
    absences = found.absences
    return open_book(
        held, found.universes, lambda s: absences.get(s, _UNKNOWN), chosen[0], Tail(level)
    )


def assess_stored(run: Runner, store: Store, book: Book) -> Risk:
    """With a model of the last week whose forecasts since have scores, or else with a new one."""
    universe, symbols = book.universe, list(book.symbols)
    if found := stored_model_id(store, universe, book.settings, RETRAIN_AFTER):
        model = read_model(store, found)
        tracks = stored_tracks(store, model, symbols, universe.last)
        since = universe.calendar.trading_days(model.as_of, universe.last)
        since = since[since > np.datetime64(model.as_of)]
        current = (tracks.get(i.symbol) for i in book.infos if i.last_date >= universe.last)
        if all(np.isin(since, track.targets).all() for track in current if track):
            return assess(run, book, model, tracks)
    model = train_if_changed(run, store, universe, book.settings)
    return assess(run, book, model, stored_tracks(store, model, symbols, universe.last))
