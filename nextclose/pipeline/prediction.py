"""Prediction: a universe's forecasts for its next trading day, from a trained model."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date

import pyarrow as pa

from nextclose import clock
from nextclose.calendars.trading_days import as_time, get_calendar
from nextclose.features.evaluate import Context
from nextclose.model.fitted import Model
from nextclose.model.levels import LEVELS
from nextclose.model.prediction import Prediction, predict_batch
from nextclose.pipeline.context import gather_context
from nextclose.pipeline.runner import Runner, split
from nextclose.pipeline.universe import Batch, Universe
from nextclose.reasons import Reason
from nextclose.storage.schemas import FORECAST_SCHEMA

SUBSET = "subset"  # the state of a run that was about only some of a day's symbols


@dataclass(frozen=True, eq=False)
class Day:
    """One preset's forecasts for a calendar, from one as-of date.

    `skipped` has the reason for each that is missing. `deferred` are the skipped symbols whose bar
    is not expected yet, so that nothing is amiss.
    """

    preset: str
    as_of: date
    calendar: str | None = None
    model_id: str | None = None
    forecasts: pa.Table = field(default_factory=FORECAST_SCHEMA.empty_table)
    skipped: Mapping[str, Reason] = field(default_factory=dict)
    is_subset: bool = False
    deferred: frozenset[str] = frozenset()

    @property
    def is_partial(self) -> bool:
        return not self.deferred.issuperset(self.skipped)

    @property
    def state(self) -> str:
        if self.is_subset:
            return SUBSET
        if len(self.forecasts):
            return "partial" if self.is_partial else "completed"
        return SUBSET if self.deferred and not self.is_partial else "failed"


def forecast_day(
    run: Runner,
    universe: Universe,
    model: Model,
    wanted: frozenset[str],
    levels: Sequence[float] = LEVELS,
) -> Day:
    """The wanted symbols' forecasts, maybe as a future. It reads all symbols' newest days."""
    skipped = {symbol: reason for symbol, reason in universe.behind().items() if symbol in wanted}
    due = {s: day for s, day in universe.due.items() if s in wanted and s not in skipped}
    is_subset = not wanted.issuperset(universe.due) or len(set(universe.due.values())) > 1
    day = Day(model.settings.name, universe.day, universe.calendar.code, model.id)
    day = replace(day, skipped=skipped, is_subset=is_subset)
    if not due:
        return day
    recent, presets = universe.recent(model.reading), [model.reading]
    context = gather_context(run, recent, presets)
    batches = [each for each in recent.batches(presets) if not due.keys().isdisjoint(each.symbols)]
    predictions = run.map(predict_batches, split(batches, run.slots), model, context, due, levels)
    currencies = {info.symbol: info.currency for info in universe.infos}
    return run.submit(collect_forecasts, predictions, day, model, currencies)


def predict_batches(
    batches: Sequence[Batch],
    model: Model,
    context: Context,
    due: Mapping[str, date],
    levels: Sequence[float],
) -> list[Prediction]:
    """Forecast each symbol in `due` from its bar of that day."""
    return [predict_batch(model, batch.load(), context, due, levels) for batch in batches]


def collect_forecasts(
    groups: Sequence[list[Prediction]], day: Day, model: Model, currencies: Mapping[str, str | None]
) -> Day:
    """Make the batches' forecasts into the day's rows of forecasts/, as issued now."""
    predictions, now = [each for group in groups for each in group], clock.now()
    table = pa.concat_tables(each.forecasts.to_arrow() for each in predictions).sort_by("symbol")
    symbols = table["symbol"].to_pylist()
    evidence = model.evidence.iloc[[model.position[symbol] for symbol in symbols]]
    verdicts = evidence["verdict"].to_numpy(object, copy=True)
    # A symbol may have become thin since the model was trained.
    verdicts[table["thin"].to_numpy() & (verdicts == "beats_naive")] = "no_evidence"
    freezes = get_calendar(model.calendar).freezes(table["origin_date"].to_numpy())
    columns = dict.fromkeys(FORECAST_SCHEMA.names, pa.nulls(len(table)))
    columns |= dict(zip(table.column_names, table.columns, strict=True))
    columns |= {
        "verdict": verdicts,
        "bounds_verdict": pa.array(evidence["bounds_verdict"], pa.string()),
        "model_id": pa.repeat(model.id, len(table)),
        "issued_at": pa.repeat(now, len(table)),
        "live": as_time(now) < freezes,
        "currency": [currencies[symbol] for symbol in symbols],
        "dividends": pa.repeat(model.settings.target == "return", len(table)),
        "freezes_at": freezes,
    }
    skipped = {symbol: why for each in predictions for symbol, why in each.skipped.items()}
    more = [(name, pa.float64()) for name in columns if name not in FORECAST_SCHEMA.names]
    rows = pa.table(columns).cast(
        pa.schema([*FORECAST_SCHEMA, *more])
    )  # the bounds of other levels
    return replace(day, forecasts=rows, skipped={**day.skipped, **skipped})
