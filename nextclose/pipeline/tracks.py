"""Symbols' past forecasts in a store: a model's walk-forward, and the record since."""

from collections.abc import Sequence
from datetime import date, timedelta

import numpy as np
import pandas as pd

from nextclose.evaluation.track import NO_FORECASTS, Track, as_walk
from nextclose.model.fitted import Model
from nextclose.storage.record import read_forecasts
from nextclose.storage.scores import read_scores
from nextclose.storage.store import Store
from nextclose.storage.working_files import Columns, working_rows


def stored_tracks(
    store: Store, model: Model, symbols: Sequence[str], until: date
) -> dict[str, Track]:
    """The tracks up to that day, of those symbols whose walk-forward is still on disk."""
    stored = scored_forecasts(store, model.settings.name, symbols, model.as_of, until)
    walks = working_rows(store, "walks", model.id, symbols)
    return {symbol: joined_track(walk, stored.get(symbol)) for symbol, walk in walks}


def scored_forecasts(
    store: Store, preset: str, symbols: Sequence[str], since: date, until: date
) -> dict[str, Columns]:
    """The scored forecasts with targets after `since`, as the columns of a walk-forward."""
    if since >= until:
        return {}
    forecasts, scores = (
        read(store, preset=preset, symbols=symbols, start=since + timedelta(1), end=until)
        for read in (read_forecasts, read_scores)
    )
    key = ["symbol", "target_date"]
    joined = forecasts.join(scores.select([*key, "actual_return"]), key, join_type="inner")
    frame: pd.DataFrame = joined.sort_by("target_date").to_pandas(date_as_object=False)
    columns = as_walk(frame)
    return {
        str(symbol): {name: values[rows] for name, values in columns.items()}
        for symbol, rows in frame.groupby("symbol").indices.items()
    }


def joined_track(walk: Columns | None, stored: Columns | None) -> Track:
    """The walk-forward, and after its last outcome the stored forecasts."""
    if walk and stored:
        known = walk["target_date"][~np.isnan(walk["actual_return"])]
        later = stored["target_date"] > known[-1] if len(known) else slice(None)
        walk = {
            name: np.concatenate([values, stored[name][later]]) for name, values in walk.items()
        }
    return Track(walk or stored or NO_FORECASTS)
