"""The evening run's timing: its day, and its next attempt."""

import time
from datetime import UTC, date, datetime, timedelta
from typing import Any

import prefect
from prefect.client.schemas.objects import FlowRun
from prefect.client.schemas.responses import DeploymentResponse
from prefect.context import FlowRunContext
from prefect.runtime import flow_run
from prefect.states import Scheduled

from nextclose import clock
from nextclose.calendars.evenings import evening_day
from nextclose.calendars.trading_days import Calendar
from nextclose.config import ScheduleSettings
from nextclose.io.yahoo.newest_rows import hidden_until

QUEUED = "automatic"  # the tag of a run that `serve` has queued to make up for a missed one

_EARLY = timedelta(minutes=1)  # runners fetch a run ten seconds ahead
_BEFORE_OPEN = timedelta(hours=1)  # late for funds' prices, with time left to forecast


def is_paused(deployment: DeploymentResponse) -> bool:
    """Whether the user has paused the deployment, or switched off every schedule that it has."""
    switches = [schedule.active for schedule in deployment.schedules]
    return deployment.paused or (bool(switches) and not any(switches))


def is_follow_up(run: FlowRun) -> bool:
    """Whether a run is a further attempt, or makes up for a missed one."""
    given = run.parameters
    return QUEUED in run.tags or given.get("attempt", 1) != 1 or bool(given.get("only_funds"))


def was_paused_meanwhile() -> bool:
    """Whether this run was queued without being asked for, and its calendar is paused now."""
    context = FlowRunContext.get()
    run = context.flow_run if context else None
    if not (run and run.deployment_id and is_follow_up(run)):
        return False
    with prefect.get_client(sync_client=True) as client:
        return is_paused(client.read_deployment(run.deployment_id))


def day_of_run(calendar: Calendar, as_of: date | None) -> date:
    """The given day, or else that of the time for which this run was scheduled."""
    if as_of is None:
        slot = datetime.fromtimestamp(flow_run.scheduled_start_time.timestamp(), UTC)
        now = clock.now()
        if slot - now > _EARLY:  # someone has started a later day's run by hand
            return evening_day(calendar, now)
        time.sleep(max(0, (slot - now).total_seconds()))
        return evening_day(calendar, slot)
    calendar.check_closed(as_of, clock.now())
    return as_of


def try_again(
    calendar: Calendar, day: date, attempt: int, schedule: ScheduleSettings
) -> timedelta | None:
    """Queue the next attempt, if one is left. Gives the wait."""
    now = clock.now()
    then = now + timedelta(minutes=schedule.retry_minutes)
    wait = (hidden_until(calendar, day, then) or then) - now
    is_queued = attempt <= schedule.retries and _queue(wait, as_of=str(day), attempt=attempt + 1)
    return wait if is_queued else None


def try_funds_before_open(calendar: Calendar, day: date) -> bool:
    """Queue an attempt for the funds alone, unless its time has passed."""
    wait = calendar.next_open(day) - _BEFORE_OPEN - clock.now()
    return wait > timedelta(0) and _queue(wait, as_of=str(day), only_funds=True)


def _queue(wait: timedelta, **changes: Any) -> bool:
    """Queue this run again with other parameters, if it has a deployment that is not paused.

    It is a run of its own, so the wait holds no lock and no process, and outlasts a reboot.
    """
    context = FlowRunContext.get()
    run = context.flow_run if context else None
    if run is None or run.deployment_id is None:
        return False
    with prefect.get_client(sync_client=True) as client:
        if is_paused(client.read_deployment(run.deployment_id)):
            return False
        client.create_flow_run_from_deployment(
            run.deployment_id,
            parameters=run.parameters | changes,
            # The server goes by the real time, whatever NEXTCLOSE_NOW says.
            state=Scheduled(scheduled_time=datetime.now(UTC) + wait),
            idempotency_key=f"after {run.id}",
        )
    return True
