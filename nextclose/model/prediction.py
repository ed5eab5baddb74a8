"""A batch's forecasts for the next trading day, from a trained model."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date

import numpy as np

from nextclose.arrays import Array, Index
from nextclose.bars.table import Bars
from nextclose.bars.thin_trading import STOPPED_AFTER, has_stopped
from nextclose.features.evaluate import Context, Evaluator
from nextclose.model.design import Design, build_design, evaluator_for
from nextclose.model.fitted import Model
from nextclose.model.forecasts import Forecasts, expectations, issue, quoted
from nextclose.model.regressions import PRICE
from nextclose.model.settings import Settings
from nextclose.reasons import Reason, stale
from nextclose.text import counted


@dataclass(frozen=True, eq=False)
class Prediction:
    """Forecasts, and the reason for each symbol that has none."""

    forecasts: Forecasts
    skipped: dict[str, Reason]


def predict_batch(
    model: Model, bars: Bars, context: Context, due: Mapping[str, date], levels: Sequence[float]
) -> Prediction:
    """Forecast from the newest bar of each symbol in `due`, unless it is older than that day."""
    chosen = model.regressions
    features = evaluator_for(bars, context, chosen)
    design = build_design(features, model.settings, chosen)
    first = design.grid.days.searchsorted(np.datetime64(min(due.values())))
    newest = design.since(min(int(first), len(design.grid.days) - 1))
    positions = np.array([model.position.get(symbol, 0) for symbol in bars.symbols], np.intp)
    predictions = {
        name: rows.predict(_coefficients(model, name, positions))
        for name, rows in newest.rows.items()
    }
    expected = expectations(newest, predictions)
    later = newest.present[:, ::-1].cumsum(axis=1)[:, ::-1]
    cells, skipped = newest.present & (later == 1), {}
    is_sound = (cells & newest.ready & ~np.isnan(expected[PRICE])).any(axis=1)
    last_bars = np.maximum(bars.starts[1:] - 1, 0)
    last_days = bars.date[last_bars].tolist() if len(bars) else [date.min] * len(last_bars)
    for i, symbol in enumerate(bars.symbols):
        is_usable = is_sound[i] and symbol in model.position and symbol not in model.problems
        if symbol in due and not (is_usable and last_days[i] >= due[symbol]):
            skipped[symbol] = _obstacle(model, features, design, i, due[symbol])
        cells[i] &= symbol in due and symbol not in skipped
    shapes = None if model.shapes is None else model.shapes[:, positions, None]
    forecasts = issue(newest, model.settings.name, cells, expected, shapes, levels)
    forecasts.columns["origin_volume"] = bars.volume[last_bars[forecasts.counts > 0]]
    return Prediction(quoted(forecasts, features, cells), skipped)


def _coefficients(model: Model, name: str, positions: Index) -> Array:
    """In raw units: (terms,) if one group serves all symbols, else (terms, symbols, 1)."""
    theta = model.fits[name].coefficients
    return theta[0] if len(theta) == 1 else theta[positions].T[:, :, None]


def _obstacle(model: Model, features: Evaluator, design: Design, i: int, due: date) -> Reason:
    """Why symbol i gets no forecast."""
    origins, settings, symbol = np.flatnonzero(design.present[i]), model.settings, design.symbols[i]
    if not len(origins):
        return Reason("stale", f"stale: no bar for {due}")
    origin, day = origins[-1], design.grid.days[origins[-1]].item()
    if day < due:
        return stale(day, due)
    if len(origins) < settings.min_bars:
        needs = f"{counted(len(origins), 'bar')}, and the model needs {settings.min_bars}"
        return Reason("short_history", f"too short a history: {needs}")
    if reason := _lapse(settings, features, i, origin):
        return reason
    if symbol not in model.position:
        return Reason("no_fit", f"model {model.id} was not trained on it")
    if problem := model.problems.get(symbol):
        return Reason("no_fit", problem)
    for feature, column in zip(model.features, design.rows[PRICE].columns, strict=True):
        if not np.isfinite(column[i, origin] if column.ndim == 2 else column[origin]):
            return Reason("missing_feature", f"the feature {feature} has no value on {day}")
    return Reason("implausible", "the model's forecast is no plausible price")


def _lapse(settings: Settings, features: Evaluator, i: int, origin: int) -> Reason | None:
    """Whether symbol i's trading, or a series that it reads, has ended by its newest bar."""
    bars = features.panel.bars
    if has_stopped(bars.select([bars.symbols[i]]))[-1]:
        return Reason(
            "stopped_trading",
            f"it has stopped trading: its last {STOPPED_AFTER} bars or more show no trade",
        )
    for series in settings.needed_series:
        last = np.broadcast_to(features.expired(series), features.panel.present.shape)[i, origin]
        if not np.isnat(last):
            return Reason(
                "expired_series",
                f"the series {series.arguments[0]} has expired: its last value is dated {last}. "
                "Update its file, or set its `expires` to more days",
            )
    return None
