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
from nextclose.config import Config, load_config
from nextclose.deployments import definitions, schedules, switches
from nextclose.deployments.recovery import crash_interrupted_runs
from nextclose.deployments.watcher import Attempts, unseen
from nextclose.errors import InputError
from nextclose.model.settings import PRESETS
from nextclose.pipeline.catch_up import day_states
from nextclose.pipeline.ingest.request import IngestRequest, make_request
from nextclose.pipeline.scope import scope
from nextclose.progress import caution, progress
from nextclose.storage.model_registry import market_name
from nextclose.storage.store import Store
from nextclose.symbols import split_symbols
from nextclose.tasks.evening import QUEUED, is_paused
from nextclose.tasks.forms import FIXED, SERVED
from nextclose.tasks.notify import LAST_NAMED, QUIET

_EDIT = "To change its time, edit `schedule` there. To run at other times too, add a schedule."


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
    _presets: list[str] | None = None  # that the forms offer
    _scheduled: dict[str, tuple[CronSchedule, bool]] | None = None  # and whether each is on
    _ingest: UUID | None = None

    async def begin(self) -> None:
        """Clear up after the last `serve`, and deploy each flow. Call it before any run starts."""
        for deployment in await self._deployments():
            await crash_interrupted_runs(self.client, deployment.id)
            is_other = any(deployment.parameters.get(p) != self.parameters.get(p) for p in FIXED)
            if is_other or is_paused(deployment):
                await switches.drop_runs(self.client, deployment, every=is_other)
        await self._keep_forms(load_config(self.parameters.get("config")))

    async def look(self) -> None:
        """Read the settings, the watched files and the store afresh, and act on any change."""
        request = make_request(store=self.parameters["store"], config=self.parameters.get("config"))
        store = Store.open(request.config.store)
        os.environ[LAST_NAMED] = request.config.notify or ""
        are_new = await self._keep_forms(request.config)
        await self._keep_schedules(store, request.config, are_new)
        await self._ingest_unseen(store, request)

    async def _keep_forms(self, project: Config) -> bool:
        """Deploy each flow with the presets to choose from, if those have changed."""
        if (presets := list(dict.fromkeys([*PRESETS, *project.presets]))) == self._presets:
            return False
        for flow in definitions.FLOWS:
            self._manual[flow.name] = await self._add(
                definitions.manual(flow, self.parameters, presets)
            )
        self._presets = presets
        return True

    async def _keep_schedules(self, store: Store, project: Config, has_new_forms: bool) -> None:
        wanted = {
            code: schedules.schedule_for(get_calendar(code), project.schedule)
            for code in _calendars(store, project)
        }
        if not wanted and self._scheduled != {}:
            progress("Nothing is scheduled yet. A calendar gets its schedule with its first bars.")
        known = self._scheduled = {c: s for c, s in (self._scheduled or {}).items() if c in wanted}
        # A copy that the user has made under another name is the user's.
        named = ((d.parameters.get("calendar") or "", d) for d in await self._deployments())
        held = {code: each for code, each in named if each.name == market_name(code)}
        for code, schedule in wanted.items():
            before = known.get(code)
            deployment = await self._scheduled_deployment(
                code, schedule, held.get(code), has_new_forms
            )
            if (now := (schedule, switches.is_on(deployment))) != before:
                await _tell_times(deployment, schedule)
                if now[1] and not (before and before[1]):
                    await self._make_up(deployment, schedule, store, project)
            if is_paused(deployment):
                await switches.drop_runs(self.client, deployment)
            known[code] = now
        for old in (deployment for code, deployment in held.items() if code not in wanted):
            await self._retire(old)

    async def _scheduled_deployment(
        self, code: str, schedule: CronSchedule, held: DeploymentResponse | None, is_stale: bool
    ) -> DeploymentResponse:
        """A calendar's deployment, with the settings' time and with whatever the user has added."""
        before = (self._scheduled or {}).get(code)
        has_changed = held is not None and await switches.set_schedule(self.client, held, schedule)
        if held and has_changed and not (before and before[0] != schedule):
            caution(
                f"evening/{held.name}: its first schedule is set to what the settings say. {_EDIT}"
            )
        if held and before and not (has_changed or is_stale):
            return held
        own_id = await self._add(definitions.scheduled(code, self.parameters, self._presets or ()))
        if held is None:
            await switches.set_schedule(
                self.client, await self.client.read_deployment(own_id), schedule
            )
        return await self.client.read_deployment(own_id)

    async def _retire(self, old: DeploymentResponse) -> None:
        """Delete a vanished calendar's deployment, but no pause or schedule of the user's."""
        own = switches.own_schedule(old)
        if not is_paused(old) and old.schedules in ([], [own]):
            await self.client.delete_deployment(old.id)
        elif own and switches.is_on(old):
            await self.client.delete_deployment_schedule(old.id, own.id)

    async def _make_up(
        self, deployment: DeploymentResponse, schedule: CronSchedule, store: Store, project: Config
    ) -> None:
        """Start the run that was last due, unless its day is complete or an attempt is queued."""
        if not (slot := await schedules.last_slot(schedule)):
            return
        calendar = get_calendar(deployment.parameters["calendar"])
        day = calendar.last_trading_day(evening_day(calendar, slot))
        presets = split_symbols(self.parameters.get("preset", "")) or project.preset
        if all(day_states(store, name, calendar.code).get(day) == "completed" for name in presets):
            return
        for run in await switches.queued_runs(self.client, deployment):
            is_for_day = run.parameters.get("as_of") == str(day) or run.expected_start_time == slot
            if is_for_day and not run.parameters.get("only_funds"):
                return
        await self.client.create_flow_run_from_deployment(
            deployment.id, parameters={"as_of": str(day)}, tags=[QUEUED]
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
        tagged = filters.DeploymentFilter(tags=filters.DeploymentFilterTags(all_=[SERVED]))
        return await self.client.read_deployments(deployment_filter=tagged)


async def _tell_times(deployment: DeploymentResponse, schedule: CronSchedule) -> None:
    slots = [f"{slot:%a %Y-%m-%d %H:%M}" for slot in await schedules.next_slots(schedule, 3)]
    times = f"next runs {', '.join(slots)}" if switches.is_on(deployment) else "paused"
    print(f"evening/{deployment.name}: {times} ({schedule.timezone})", flush=True)


def _calendars(store: Store, project: Config) -> list[str]:
    try:
        return [each.calendar.code for each in scope(store, project, []).universes]
    except InputError:  # no bars yet
        return []
