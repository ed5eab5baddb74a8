"""A run's forecasts, and their way into the store's record."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date
from functools import cached_property

import pyarrow as pa
from toolz import groupby

from nextclose.calendars.trading_days import get_calendar
from nextclose.meters import Meter
from nextclose.pipeline.prediction import Day
from nextclose.pipeline.runner import Runner
from nextclose.progress import caution
from nextclose.storage.record import WrittenForecasts, write_forecasts
from nextclose.storage.runs import write_run, write_skipped
from nextclose.storage.schemas import FORECAST_SCHEMA
from nextclose.storage.scoring import update_scores
from nextclose.storage.store import Store
from nextclose.storage.tables import ordered


@dataclass(frozen=True, eq=False)
class Predicted:
    """What a run forecast. `differing` has the stored rows that stay although it says otherwise.

    `troubles` are failures that cost no forecast, such as a file that could not be read, each
    with its symbol, if any.
    `unpublished` says why the results were not published, if that failed. `failed` has the
    error of each preset that one stopped, while others went on.
    """

    days: Sequence[Day]
    differing: pa.Table = field(default_factory=FORECAST_SCHEMA.empty_table)
    troubles: Sequence[tuple[str, str]] = ()
    unpublished: str | None = None
    failed: Mapping[str, str] = field(default_factory=dict)

    @cached_property
    def forecasts(self) -> pa.Table:
        """Preset by preset, and then by symbol and target date."""
        by_preset = groupby(lambda day: day.preset, self.days).values()
        tables = (pa.concat_tables(day.forecasts for day in days) for days in by_preset)
        in_order = (ordered(table, ("symbol", "target_date")) for table in tables)
        return pa.concat_tables([FORECAST_SCHEMA.empty_table(), *in_order])

    @property
    def skipped(self) -> list[tuple[str, date, str]]:
        """Each symbol left without a forecast, with the as-of date and the reason."""
        return [(s, day.as_of, why.text) for day in self.days for s, why in day.skipped.items()]

    @property
    def is_partial(self) -> bool:
        return bool(self.troubles or self.unpublished or self.failed) or any(
            day.is_partial for day in self.days
        )


def record(run: Runner, store: Store, days: Iterable[Day], count: int) -> Predicted:
    """Store and score each of so many days as it comes."""
    done, differing = [], [FORECAST_SCHEMA.empty_table()]
    with Meter("Forecast each day", count) as meter:
        for day in days:
            kept = run.submit(store_forecasts, store, day)
            run.result(run.submit(score, store, day, kept))
            done.append(day)
            differing.append(run.result(kept).differing)
            meter.advance()
    warnings = (get_calendar(d.calendar).holiday_warning(d.as_of) for d in done if d.calendar)
    for warning in filter(None, dict.fromkeys(warnings)):
        caution(warning)
    return Predicted(done, pa.concat_tables(differing))


def store_forecasts(store: Store, day: Day) -> WrittenForecasts:
    """Write a day's forecasts, and the reason for each symbol that has none."""
    kept = write_forecasts(store, day.forecasts)
    reasons = [(symbol, day.as_of, reason) for symbol, reason in day.skipped.items()]
    cleared = [(symbol, day.as_of) for symbol in day.forecasts["symbol"].to_pylist()]
    write_skipped(store, day.preset, reasons, cleared)
    return kept


def score(store: Store, day: Day, kept: WrittenForecasts) -> None:
    """Score the forecasts whose outcome is known, and last write the day's row in runs/."""
    update_scores(store)
    write_run(
        store,
        as_of=day.as_of,
        preset=day.preset,
        state=day.state,
        calendar=day.calendar,
        model_id=day.model_id,
        forecasts=len(day.forecasts),
        written=len(kept.written),
        skipped=len(day.skipped),
    )
