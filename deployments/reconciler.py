"""Keeps the server's deployments in step with the settings and the store."""

import os
from dataclasses import dataclass, field
from uuid import UUID

from prefect.client.orchestration import PrefectClient
from prefect.client.schemas import filters
from prefect.client.schemas.responses import DeploymentResponse
from prefect.client.schemas.schedules import CronSchedule
from prefect.deployments.runner import RunnerDeployment
from prefect.exceptions import ObjectNotFound
from prefect.runner import Runner

from nextclose.calendars.evenings import evening_day
from nextclose.calendars.trading_days import get_calendar
from nextclose.config import Config
from nextclose.deployments import definitions, schedules
from nextclose.deployments.recovery import crash_interrupted_runs
from nextclose.deployments.watcher import Attempts, unseen
from nextclose.errors import InputError
from nextclose.pipeline.catch_up import day_states
from nextclose.pipeline.ingest.request import IngestRequest, make_request
from nextclose.pipeline.scope import scope
from nextclose.progress import progress
from nextclose.storage.store import Store
from nextclose.symbols import split_symbols
from nextclose.tasks.notify import LAST_NAMED, QUIET

_PROJECT = ("store", "config")


@dataclass
class Reconciler:
    """Keeps the deployments in step with the settings and the store.

    `parameters` has the store and, if `serve` was given them, the settings file and preset.
    """

    client: PrefectClient
    runner: Runner
    parameters: dict[str, str]
    attempts: Attempts
    _manual: dict[str, UUID] = field(default_factory=dict)
    _scheduled: dict[str, CronSchedule] | None = None
    _ingest: UUID | None = None

    async def begin(self) -> None:
        """Clear up after the last `serve`, and deploy each flow. Call it before any run starts."""
        for deployment in await self._deployments():
            await crash_interrupted_runs(self.client, deployment.id)
            if any(deployment.parameters.get(p) != self.parameters.get(p) for p in _PROJECT):
                await self.client.delete_deployment(deployment.id)  # and its queued runs
        for flow in definitions.FLOWS:
            self._manual[flow.name] = await self._add(definitions.manual(flow, self.parameters))

    async def look(self) -> None:
        """Read the settings, the watched files and the store afresh, and act on any change."""
        request = make_request(store=self.parameters["store"], config=self.parameters.get("config"))
        store = Store.open(request.config.store)
        os.environ[LAST_NAMED] = request.config.notify or ""
        await self._keep_schedules(store, request.config)
        await self._ingest_unseen(store, request)

    async def _keep_schedules(self, store: Store, project: Config) -> None:
        wanted = {
            code: schedules.schedule_for(get_calendar(code), project.schedule)
            for code in _calendars(store, project)
        }
        if wanted == self._scheduled:
            return
        held = self._scheduled or {}
        for code, schedule in wanted.items():
            if schedule != held.get(code):
                deployment = definitions.scheduled(code, schedule, self.parameters)
                deployment_id = await self._add(deployment)
                slots = [f"{s:%a %Y-%m-%d %H:%M}" for s in await schedules.next_slots(schedule, 3)]
                times = "paused" if deployment.paused else f"next runs {', '.join(slots)}"
                print(f"{deployment.full_name}: {times} ({schedule.timezone})", flush=True)
                if code not in held and not deployment.paused:
                    await self._make_up(deployment_id, code, schedule, store, project)
        for old in await self._deployments():
            if old.name != "manual" and old.parameters.get("calendar") not in (*wanted, None):
                await self.client.delete_deployment(old.id)
        if not wanted:
            progress("Nothing is scheduled yet. A calendar gets its schedule with its first bars.")
        self._scheduled = wanted

    async def _make_up(
        self, deployment_id: UUID, code: str, schedule: CronSchedule, store: Store, project: Config
    ) -> None:
        """Start the run that was last due, unless its day is complete."""
        if slot := await schedules.last_slot(schedule):
            day = get_calendar(code).last_trading_day(evening_day(get_calendar(code), slot))
            presets = split_symbols(self.parameters.get("preset", "")) or project.preset
            if any(day_states(store, name, code).get(day) != "completed" for name in presets):
                await self.client.create_flow_run_from_deployment(
                    deployment_id, parameters={"as_of": str(day)}
                )

    async def _ingest_unseen(self, store: Store, request: IngestRequest) -> None:
        if self._ingest and not await self._has_ended(self._ingest):
            return
        self._ingest, waiting = None, unseen(store, request)
        if self.attempts.is_due(waiting):
            run = await self.client.create_flow_run_from_deployment(
                self._manual["ingest"],
                parameters={"only_new": True},
                tags=[QUIET] if waiting == self.attempts.tried else [],
            )
            self.attempts.note(waiting)
            self._ingest = run.id

    async def _has_ended(self, run_id: UUID) -> bool:
        try:
            state = (await self.client.read_flow_run(run_id)).state
        except ObjectNotFound:
            return True
        return state is not None and state.is_final()

    async def _add(self, deployment: RunnerDeployment) -> UUID:
        try:  # Prefect would undo a pause that the user has set.
            held = await self.client.read_deployment_by_name(deployment.full_name)
            deployment.paused = held.paused
        except ObjectNotFound:
            pass
        deployment_id: UUID = await self.runner.aadd_deployment(deployment)
        return deployment_id

    async def _deployments(self) -> list[DeploymentResponse]:
        tagged = filters.DeploymentFilter(tags=filters.DeploymentFilterTags(all_=[definitions.TAG]))
        return await self.client.read_deployments(deployment_filter=tagged)


def _calendars(store: Store, project: Config) -> list[str]:
    try:
        return [each.calendar.code for each in scope(store, project, []).universes]
    except InputError:  # no bars yet
        return []
