"""Which stored model serves a universe, and training one when none does."""

import hashlib
from collections.abc import Iterable
from datetime import timedelta

import pandas as pd
from pandas.util import hash_pandas_object

from nextclose.bars.revisions import digests
from nextclose.bars.table import Bars
from nextclose.errors import InputError
from nextclose.features.outside import read_series
from nextclose.features.parser import within
from nextclose.model.fitted import Model
from nextclose.model.regressions import METHOD, cares_about_units, regressions
from nextclose.model.settings import Settings, own_columns
from nextclose.pipeline.runner import Runner
from nextclose.pipeline.training import train
from nextclose.pipeline.universe import Universe
from nextclose.pipeline.workspace import StoreWorkspace
from nextclose.progress import progress
from nextclose.storage.model_registry import ModelId, list_models, market_name, newest
from nextclose.storage.models import read_model
from nextclose.storage.store import Store
from nextclose.storage.symbols import SymbolInfo, by_shard
from nextclose.text import counted

RETRAIN_AFTER = timedelta(days=7)


def train_if_changed(run: Runner, store: Store, universe: Universe, settings: Settings) -> Model:
    """Train, unless the store has the model that these bars and settings give."""
    wanted = model_id(universe, settings)
    if wanted in list_models(store, settings.name):
        progress(f"Model {wanted} is up to date")
        return read_model(store, wanted)
    progress(
        f"Fitting model {wanted}: {counted(len(universe.infos), 'symbol')} up to {universe.last}"
    )
    return run.result(train(run, universe, settings, StoreWorkspace(store, wanted)))


def stored_model_id(
    store: Store, universe: Universe, settings: Settings, max_age: timedelta | None
) -> ModelId | None:
    """The newest model of these settings and symbols that saw nothing after the as-of date."""
    wanted = market_name(universe.calendar.code), recipe(universe, settings)
    fitting = [
        each
        for each in list_models(store, settings.name)
        if (each.market, each.recipe) == wanted
        and timedelta(0) <= universe.last - each.as_of < (max_age or timedelta.max)
    ]
    rivals = [each for each in fitting if each.as_of == universe.last]
    if len(rivals) > 1 and (ideal := model_id(universe, settings)) in rivals:
        fitting = [ideal]
    return newest(store, fitting)


def check_model(model: Model, chosen: ModelId, universe: Universe) -> None:
    """Refuse a model that the user chose, if it would give a forecast that cannot be trusted."""
    if chosen.as_of > universe.last:
        raise InputError(
            f"Model {model.id} has seen bars up to {chosen.as_of}, so it cannot forecast from "
            f"{universe.last}. Choose an earlier model, or leave out --model."
        )
    if recipe(universe, model.settings) != chosen.recipe and cares_about_units(model.settings):
        raise InputError(
            f"Model {model.id} depends on price units, and the stored prices or symbols have "
            "changed since. Leave out --model."
        )


def recipe(universe: Universe, settings: Settings) -> str:
    """A digest of all but the bars' values that makes a model. It starts the model's id."""
    infos = _inputs(universe, settings)
    parts = [str(METHOD), settings.model_dump_json()]
    parts += [each.definition for each in regressions(settings)]
    parts += [f"{info.symbol} {info.replaced_at}" for info in infos]
    if universe.events.earnings.digest(universe.last):
        parts.append("earnings")  # so that the first dates do not wait for the weekly training
    if cares_about_units(settings):
        parts += [f"{info.basis} {info.first_date}" for info in infos]
    return _digest(parts)


def model_id(universe: Universe, settings: Settings) -> ModelId:
    """The id of the model that training would give. It changes only if that model would."""
    infos, calendar, last = _inputs(universe, settings), universe.calendar, universe.last
    sums = {info.symbol: int(info.digest, 16) for info in infos}
    later = {info.symbol: info for info in infos if info.last_date > last}
    for shard in by_shard(later.values()).values():
        hidden = universe.source.read(shard, last + timedelta(days=1), None)
        for symbol, digest in zip(hidden.symbols, digests(hidden).tolist(), strict=True):
            sums[symbol] = (sums[symbol] - digest) % 2**64
    data = [*map(str, sums.values()), universe.events.earnings.digest(last)]
    if within(settings.own_features, "dividend"):
        data.append(universe.events.dividends.digest(last))
    for series in map(read_series, settings.series.values()):
        for name, each in series.items() if isinstance(series, dict) else [("", series)]:
            data += [name + digest] if (digest := each.digest(calendar, last)) else []
    if own_columns([settings]):
        data += (_columns_digest(batch.load()) for batch in universe.batches([settings]))
    market = market_name(calendar.code)
    return ModelId(settings.name, market, last, recipe(universe, settings), _digest(data))


def _columns_digest(bars: Bars) -> str:
    return str(hash_pandas_object(pd.DataFrame(bars.columns)).to_numpy().sum())


def _inputs(universe: Universe, settings: Settings) -> list[SymbolInfo]:
    return [*universe.infos, *(universe.others[symbol] for symbol in settings.named("of"))]


def _digest(parts: Iterable[str]) -> str:
    return hashlib.sha256("\0".join(parts).encode()).hexdigest()[:8]
