"""The evening run's timing: its day, the bars that it still waits for, and its next attempt."""

import time
from datetime import UTC, date, datetime, timedelta
from typing import Any

import prefect
from prefect.context import FlowRunContext
from prefect.runtime import flow_run
from prefect.states import Scheduled

from nextclose import clock
from nextclose.errors import InputError
from nextclose.market.calendars import Calendar
from nextclose.market.evenings import evening_day
from nextclose.market.schedule_settings import ScheduleSettings
from nextclose.storage.store import Store
from nextclose.storage.symbols import read_symbols
from nextclose.tasks.markets import Scope

_EARLY = timedelta(minutes=1)  # runners fetch a run ten seconds ahead
_HOPE = timedelta(days=7)  # a symbol with no bar for longer is taken to have stopped trading


def day_of_run(calendar: Calendar, as_of: date | None) -> date:
    """The given day, or else that of the time for which this run was scheduled."""
    if as_of is None:
        slot = datetime.fromtimestamp(flow_run.scheduled_start_time.timestamp(), UTC)
        now = clock.now()
        if slot - now > _EARLY:  # someone has started a later day's run by hand
            return evening_day(calendar, now)
        time.sleep(max(0, (slot - now).total_seconds()))
        return evening_day(calendar, slot)
    if as_of > calendar.last_closed_day(clock.now()):
        raise InputError(f"{as_of} has not closed on {calendar.code}. Give an earlier date.")
    return as_of


def not_to_download(store: Store, calendar: Calendar, done: date | None) -> set[str]:
    """The symbols of other calendars, and those that have the bar of the day `done`."""
    return {
        info.symbol
        for info in read_symbols(store).values()
        if info.calendar != calendar.code or (done and info.last_date >= done)
    }


def awaited(found: Scope, day: date) -> list[str]:
    """The symbols whose bar may still come. One that has long lagged the others' will not."""
    infos = [i for market in found.markets for i in market.infos if i.symbol in found.wanted]
    newest = min(day, max((info.last_date for info in infos), default=day))
    return [
        info.symbol
        for info in infos
        if newest - _HOPE <= info.last_date < day
        and not (info.doubted and info.doubted.date >= day)
    ]


def try_again(day: date, attempt: int, schedule: ScheduleSettings) -> bool:
    """Queue the next attempt, if one is left and this run has a deployment.

    It is a run of its own, so the wait holds no lock and no process, and outlasts a reboot.
    """
    context = FlowRunContext.get()
    run = context.flow_run if context else None
    if attempt > schedule.retries or run is None or run.deployment_id is None:
        return False
    parameters: dict[str, Any] = run.parameters | {"as_of": str(day), "attempt": attempt + 1}
    # The server goes by the real time, whatever NEXTCLOSE_NOW says.
    later = datetime.now(UTC) + timedelta(minutes=schedule.retry_minutes)
    with prefect.get_client(sync_client=True) as client:
        client.create_flow_run_from_deployment(
            run.deployment_id,
            parameters=parameters,
            state=Scheduled(scheduled_time=later),
            idempotency_key=f"after {run.id}",
        )
    return True
