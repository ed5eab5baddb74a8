"""Models as three Parquet tables each. A model is written once and never changed."""

import json
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from nextclose import clock
from nextclose.arrays import Array
from nextclose.errors import InputError
from nextclose.evaluation.verdicts import current_verdict
from nextclose.features.parser import parse_feature
from nextclose.linear.descent import Descent
from nextclose.linear.scalers import Scaler
from nextclose.model.distribution import Distribution, shape_through
from nextclose.model.fitted import Model
from nextclose.model.fitting import Fit
from nextclose.model.levels import TRACKED
from nextclose.model.regressions import PRICE, Regression, regressions
from nextclose.model.settings import Settings
from nextclose.storage.model_registry import ModelId, list_models, read_summary
from nextclose.storage.model_schemas import MODEL_SCHEMAS, MULTIPLIERS, SHAPE
from nextclose.storage.store import Store


def write_model(store: Store, model_id: ModelId, model: Model) -> None:
    summary = {
        "model_id": model.id,
        "preset": model.settings.name,
        "calendar": model.calendar,
        "as_of": model.as_of,
        "trained_at": clock.now(),
        "sequence": len(list_models(store)) + 1,
        "settings": model.settings.model_dump_json(),
        "universe": list(model.symbols),
    }
    fits = [row for each in model.regressions for row in _fit_rows(model, each)]
    evidence = model.evidence.assign(model_id=model.id, **_shape_columns(model))
    schema = MODEL_SCHEMAS["evidence"]
    tables = {
        "evidence": pa.Table.from_pandas(evidence, schema, False).replace_schema_metadata(),
        "fits": pa.Table.from_pylist(fits, MODEL_SCHEMAS["fits"]),
        "summaries": pa.Table.from_pylist([summary], MODEL_SCHEMAS["summaries"]),
    }
    with store.transaction() as transaction:
        for name, table in tables.items():
            transaction.write(model_id.path(name), table, compression="zstd")


def find_model(store: Store, name: str) -> ModelId:
    known = {str(each): each for each in list_models(store)}
    if name not in known:
        hint = f"The newest is {list(known)[-1]}." if known else "Run `nextclose train` first."
        raise InputError(f"There is no model {name!r} in {store.root}. {hint}")
    return known[name]


def read_model(store: Store, model_id: ModelId) -> Model:
    summary = read_summary(store, model_id)
    settings = Settings(**json.loads(summary["settings"]))
    figures = store.read(model_id.path("evidence")).to_pylist()
    figures = [{**row, "verdict": current_verdict(row)} for row in figures]
    evidence = pa.Table.from_pylist(figures, MODEL_SCHEMAS["evidence"]).to_pandas()
    rows = store.read(model_id.path("fits")).to_pylist()
    chosen, fits, spans = [], {}, {}
    for each in regressions(settings):
        own = [row for row in rows if row["regression"] == each.name]
        if each.baseline and own[0]["terms"] != _terms(each):
            # A size is forecast from the features that it was fitted to.
            each = replace(
                each, features=tuple(map(parse_feature, own[0]["terms"][1:])), offset=None
            )
        # A fit that names no outcome is of the settings' target itself.
        outcome = own[0]["outcome"] or settings.target
        if (
            own[0]["terms"] != _terms(each)
            or own[0]["definition"] not in (None, each.definition)
            or (each.name == PRICE and outcome != str(each.outcome))
        ):
            raise InputError(f"Model {model_id} has other features than this version. Train again.")
        chosen.append(each)
        fits[each.name] = _fit(own)
        dates = [(row["first_target"], row["last_target"]) for row in own]
        spans[each.name] = np.array(dates, "datetime64[D]")
    return Model(
        id=str(model_id),
        settings=settings,
        calendar=summary["calendar"],
        as_of=summary["as_of"],
        symbols=tuple(summary["universe"]),
        regressions=chosen,
        fits=fits,
        spans=spans,
        shapes=_shapes(evidence) if "bounds" in settings.outputs else None,
        evidence=evidence,
    )


def _shape_columns(model: Model) -> dict[str, Any]:
    if model.shapes is None:
        return dict.fromkeys((*SHAPE, *MULTIPLIERS), np.nan)
    bounds = Distribution.of(np.zeros(1), np.ones(1), model.shapes).bounds(TRACKED)
    multipliers = {f"multiplier_{name}": values for name, values in bounds.items()}
    return dict(zip(SHAPE, model.shapes, strict=True)) | multipliers


def _shapes(evidence: pd.DataFrame) -> Array:
    """A model of an older format has only the multipliers."""
    if evidence[SHAPE].notna().any(axis=None):
        return evidence[SHAPE].to_numpy().T
    return shape_through(*evidence[["multiplier_lower_80", "multiplier_upper_80"]].to_numpy().T)


def _terms(regression: Regression) -> list[str]:
    return ["const", *map(str, regression.features)]


def _fit_rows(model: Model, regression: Regression) -> Iterator[dict[str, Any]]:
    fit, terms = model.fits[regression.name], _terms(regression)
    raw, descent = fit.coefficients, fit.descent
    for group, (first, last) in enumerate(model.spans[regression.name].tolist()):
        row = {
            "model_id": model.id,
            "regression": regression.name,
            "symbol": None if regression.pooled else model.symbols[group],
            "first_target": first,
            "last_target": last,
            "rows": int(fit.rows[group]),
            "ridge": fit.penalty[group],
            "lasso": fit.lasso[group],
            "excess_cost": fit.excess[group] if regression.steps else None,
            "terms": terms,
            "definition": regression.definition,
            "coefficients": raw[group],
            "scaled_coefficients": fit.theta[group],
            "centre": np.append(0.0, fit.scaler.centre[group]),
            "spread": np.append(1.0, fit.scaler.spread[group]),
            "varies": np.append(False, fit.scaler.varies[group]),
            "problem": fit.problems[group],
            "outcome": str(regression.outcome),
        }
        if descent:
            taken = np.searchsorted(descent.recorded, descent.steps[group]) + 1
            row |= {name: getattr(descent, name)[group] for name in ("converged", "diverged")}
            row["steps"], row["costs"] = descent.steps[group], descent.costs[group, :taken]
            row["cost_steps"] = np.minimum(descent.recorded[:taken], descent.steps[group])
        yield row


def _fit(rows: list[dict[str, Any]]) -> Fit:
    def column(name: str) -> np.ndarray:
        return np.array([row[name] for row in rows])

    theta, descent = column("scaled_coefficients"), None
    if rows[0]["steps"] is not None:
        recorded = max((row["cost_steps"] for row in rows), key=len)
        costs = [
            row["costs"] + row["costs"][-1:] * (len(recorded) - len(row["costs"])) for row in rows
        ]
        flags = column("converged"), column("diverged")
        descent = Descent(theta, column("steps"), *flags, np.array(recorded), np.array(costs))
    scaler = Scaler(*(column(name)[:, 1:] for name in ("centre", "spread", "varies")))
    problems = [row["problem"] for row in rows]
    counts, lasso, excess = (column(n).astype(float) for n in ("rows", "lasso", "excess_cost"))
    return Fit(
        scaler, theta, counts, column("ridge"), problems, descent, np.nan_to_num(lasso), excess
    )
