"""A calendar's schedules and queued runs on the server, where the user may have changed them."""

from prefect.client.orchestration import PrefectClient
from prefect.client.schemas import filters
from prefect.client.schemas.actions import DeploymentScheduleCreate
from prefect.client.schemas.objects import DeploymentSchedule, FlowRun
from prefect.client.schemas.responses import DeploymentResponse
from prefect.client.schemas.schedules import CronSchedule

from nextclose.deployments.definitions import OWNED
from nextclose.tasks.evening import is_follow_up

SLUG = "set-in-nextclose-toml"


def own_schedule(deployment: DeploymentResponse) -> DeploymentSchedule | None:
    """The schedule that the settings own. Version 0.1.0 made one, and gave it no mark."""
    marked = [each for each in deployment.schedules if each.slug == SLUG]
    if marked or OWNED in (deployment.description or ""):
        return next(iter(marked), None)
    return min(deployment.schedules, key=lambda each: str(each.created), default=None)


def is_on(deployment: DeploymentResponse) -> bool:
    """Whether the settings' own schedule starts runs."""
    own = own_schedule(deployment)
    return bool(own and own.active) and not deployment.paused


async def set_schedule(
    client: PrefectClient, deployment: DeploymentResponse, wanted: CronSchedule
) -> bool:
    """Give the settings' schedule its time, and leave its switch. Says whether that changed it."""
    if (own := own_schedule(deployment)) is None:
        new = DeploymentScheduleCreate(schedule=wanted, slug=SLUG)
        await client.create_deployment_schedules(deployment.id, [new])
    elif (own.schedule, own.slug) != (wanted, SLUG):
        await client.update_deployment_schedule(deployment.id, own.id, schedule=wanted, slug=SLUG)
    return own is None or own.schedule != wanted


async def queued_runs(
    client: PrefectClient, deployment: DeploymentResponse, every: bool = False
) -> list[FlowRun]:
    """The waiting runs that no person has asked for, or else `every` one."""
    which = {"deployment_id": {"any_": [deployment.id]}, "state": {"type": {"any_": ["SCHEDULED"]}}}
    runs = await client.read_flow_runs(flow_run_filter=filters.FlowRunFilter.model_validate(which))
    return [run for run in runs if every or run.auto_scheduled or is_follow_up(run)]


async def drop_runs(
    client: PrefectClient, deployment: DeploymentResponse, every: bool = False
) -> None:
    """Delete the `queued_runs`. At a pause, Prefect leaves those that are late or are retries."""
    for run in await queued_runs(client, deployment, every):
        await client.delete_flow_run(run.id)
