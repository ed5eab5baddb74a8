"""Which models the store holds. A model's id says what it is for, so listing them reads no file."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import Any

from toolz import groupby

from nextclose.storage.layout import MODEL_TABLES
from nextclose.storage.store import Store
from nextclose.symbols import split_symbols

_ID = re.compile(r"([\w.-]+)-(\w+)-(\d{8})-([0-9a-f]{8})([0-9a-f]{8})", re.ASCII)


@dataclass(frozen=True)
class ModelId:
    """A model's name. `recipe` digests its settings and universe, and `data` its training bars."""

    preset: str
    market: str
    as_of: date
    recipe: str
    data: str

    def __str__(self) -> str:
        return f"{self.preset}-{self.market}-{self.as_of:%Y%m%d}-{self.recipe}{self.data}"

    @classmethod
    def parse(cls, text: str) -> "ModelId | None":
        if found := _ID.fullmatch(text):
            with suppress(ValueError):
                return cls(found[1], found[2], date.fromisoformat(found[3]), found[4], found[5])
        return None

    def path(self, table: str) -> str:
        return f"models/{table}/{self}.parquet"


def market_name(calendar: str) -> str:
    """A calendar's code as it stands in a model's id."""
    return re.sub(r"\W", "_", calendar)


def list_models(store: Store, preset: str | None = None) -> list[ModelId]:
    """The models that have all their tables, by as-of date."""
    names = ({Path(path).stem for path in store.names(f"models/{t}")} for t in MODEL_TABLES)
    ids = map(ModelId.parse, set.intersection(*names))
    wanted = [each for each in ids if each and preset in (None, each.preset)]
    return sorted(wanted, key=lambda each: (each.as_of, str(each)))


def meant_presets(store: Store, named: str | None, configured: Sequence[str]) -> list[str]:
    """The named presets; else the only one that the store has trained; else the settings' own."""
    trained = {each.preset for each in list_models(store)}
    return split_symbols(named or "") or [*(trained if len(trained) == 1 else configured)]


def newest(store: Store, ids: list[ModelId]) -> ModelId | None:
    """Of the models with the latest as-of date, the one that was trained last."""
    latest = [each for each in ids if each.as_of == ids[-1].as_of]
    if len(latest) < 2:
        return latest[0] if latest else None
    return max(latest, key=lambda each: read_summary(store, each)["sequence"])


def newest_by_market(store: Store, preset: str, as_of: date | None = None) -> list[ModelId]:
    earlier = (each for each in list_models(store, preset) if each.as_of <= (as_of or date.max))
    markets = groupby(lambda each: each.market, earlier)
    return [found for ids in markets.values() if (found := newest(store, ids))]


def from_other_models(store: Store, forecasts: Sequence[Mapping[str, Any]]) -> list[str]:
    """Of one preset's forecasts, the symbols whose model has another recipe than the newest."""
    ids = {name: ModelId.parse(name or "") for name in {row["model_id"] for row in forecasts}}
    used = {name: each for name, each in ids.items() if each}
    recipe_of = {each.market: each.recipe for each in used.values()}
    if all(each.recipe == recipe_of[each.market] for each in used.values()):
        return []
    recipes = {each.recipe for each in newest_by_market(store, forecasts[0]["preset"])}
    others = {name for name, each in used.items() if each.recipe not in recipes}
    return list(dict.fromkeys(row["symbol"] for row in forecasts if row["model_id"] in others))


def read_summary(store: Store, model_id: ModelId) -> dict[str, Any]:
    summary: dict[str, Any] = store.read(model_id.path("summaries")).to_pylist()[0]
    return summary


def latest_evidence(store: Store, preset: str) -> dict[str, dict[str, Any]]:
    """Each symbol's walk-forward figures in its newest model, with `model_id` and `model_as_of`."""
    return {
        row["symbol"]: {**row, "model_as_of": model_id.as_of}
        for model_id in newest_by_market(store, preset)
        for row in store.read(model_id.path("evidence")).to_pylist()
    }
