"""The scheduled flow: one calendar's work after its close."""

from datetime import date
from typing import Any

from prefect import State, flow
from prefect.states import Completed

from nextclose import clock
from nextclose.calendars.trading_days import Calendar, get_calendar
from nextclose.config import load_config
from nextclose.flows.ingest import ingest
from nextclose.flows.run import train_and_predict
from nextclose.model.configured import configured_presets
from nextclose.model.settings import Settings, other_securities
from nextclose.pipeline.evening import awaited, funds_of, not_to_download, plan_evening
from nextclose.pipeline.ingest.request import IngestFailed, make_request
from nextclose.pipeline.plan import Plan
from nextclose.pipeline.record import Predicted
from nextclose.pipeline.scope import scope
from nextclose.progress import caution, progress
from nextclose.storage.store import Store
from nextclose.symbols import spelt_as
from nextclose.tasks.evening import (
    day_of_run,
    try_again,
    try_funds_before_open,
    was_paused_meanwhile,
)
from nextclose.tasks.finish import final_state
from nextclose.tasks.forms import for_forms
from nextclose.tasks.runner import flow_runner
from nextclose.tasks.runtime import FLOW_OPTIONS, with_temporary_server
from nextclose.text import counted, some


@with_temporary_server
@flow(**FLOW_OPTIONS)
@for_forms
def evening(
    calendar: str = "XNYS",
    symbols: str = "",
    preset: str | None = None,
    as_of: date | None = None,
    attempt: int = 1,
    store: str | None = None,
    config: str | None = None,
    only_funds: bool = False,
) -> Predicted | State[Predicted]:
    """Update one calendar's bars, score, make up for missed days, and forecast. Retrains weekly.

    Args:
        calendar: The trading calendar, such as XNYS or 24/7.
        symbols: Only these symbols, such as "AAPL MSFT". Empty means all of the calendar's.
        preset: One preset or several, such as "default week". Empty means those of the settings.
        as_of: The trading day to forecast from. Empty means the last to close by the run's time.
        attempt: Leave it at 1. A run that finds a bar missing queues the next attempt itself.
        store: The store's folder. Empty means that of the settings.
        config: The settings file. Empty means ./nextclose.toml.
        only_funds: Leave it off. A run that finds a fund's price missing queues this attempt.
    """
    if was_paused_meanwhile():
        return _told("Skipped", f"The calendar {calendar} is paused.", Predicted([]))
    project, exchange = load_config(config, store), get_calendar(calendar)
    presets, day = configured_presets(project, preset), day_of_run(exchange, as_of)
    if exchange.last_trading_day(day) != day:
        message = f"{exchange.code} does not trade on {day}."
        return _told("Skipped", message, Predicted([]))
    others = other_securities(presets)
    sources: dict[str, Any] = {"also": " ".join(others), "store": store, "config": config}
    make_request(symbols, **sources)
    opened = Store.open(project.store, create=True)
    with opened.locked(progress), flow_runner(project) as run:
        is_overdue = day < exchange.last_finished(clock.now())
        done = day if is_overdue or attempt > 1 else None
        spared = not_to_download(opened, exchange, done, only_funds)
        spared -= {spelt_as(name, spared) for name in others}
        try:
            ingested = run.subflow(ingest, spared, symbols=symbols, **sources)
        except IngestFailed as failure:  # the stored bars may serve
            ingested = failure.result

        def plan_for(settings: Settings) -> Plan:
            found = scope(opened, project, [settings], symbols, day, ingested.failures).on(exchange)
            found = funds_of(found) if only_funds else found
            return plan_evening(project, opened, settings, found, day, is_overdue)

        plans, result = train_and_predict(run, presets, plan_for, ingested, symbols, day)
    progress(f"{exchange.code}, as of {day}: {counted(len(result.forecasts), 'forecast')}")
    late = [] if is_overdue else awaited(plans[0].scope, day)
    if late and (wait := try_again(exchange, day, attempt, project.schedule)) is not None:
        minutes = round(wait.total_seconds() / 60, 1)
        message = f"No bar of {day} yet for {some(late)}. Trying again in {minutes:g} minutes."
        return _told("Postponed", message, result)
    return _conclude(result, exchange, only_funds)


def _told(name: str, message: str, result: Predicted) -> State[Predicted]:
    (progress if name == "Skipped" else caution)(message)
    return Completed(name=name, message=message, data=result)


def _conclude(
    result: Predicted, exchange: Calendar, only_funds: bool
) -> Predicted | State[Predicted]:
    """Leave the funds without a price to the morning. A run that had only those has not failed."""
    last = result.days[-1]
    if last.deferred and not only_funds and try_funds_before_open(exchange, last.as_of):
        progress(f"Trying {some(sorted(last.deferred))} again before the next open.")
    is_idle = (last.deferred or only_funds) and not len(result.forecasts)
    return result if is_idle and not result.is_partial else final_state(result)
