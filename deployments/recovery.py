"""Runs that a reboot cut short, which would otherwise show as running for ever."""

from uuid import UUID

from prefect.client.orchestration import PrefectClient
from prefect.client.schemas import filters
from prefect.client.schemas.objects import FlowRun
from prefect.states import Crashed

from nextclose.deployments.definitions import FLOWS
from nextclose.tasks.notify import notify

_MESSAGE = "The machine or `nextclose serve` stopped during this run."
_UNDER_WAY = {"state": {"type": {"any_": ["PENDING", "RUNNING", "CANCELLING"]}}}


async def crash_interrupted_runs(client: PrefectClient, deployment_id: UUID) -> None:
    """Mark a deployment's unfinished runs, and their subflows, as crashed, and notify."""
    for run in await _crash(client, "deployment_id", deployment_id):
        await _crash(client, "parent_flow_run_id", run.id)
        name = (await client.read_flow(run.flow_id)).name
        for flow in (flow for flow in FLOWS if flow.name == name):
            await notify(flow, run, Crashed(message=_MESSAGE))


async def _crash(client: PrefectClient, field: str, value: UUID) -> list[FlowRun]:
    which = filters.FlowRunFilter.model_validate({field: {"any_": [value]}, **_UNDER_WAY})
    runs = await client.read_flow_runs(flow_run_filter=which)
    for run in runs:
        await client.set_flow_run_state(run.id, Crashed(message=_MESSAGE), force=True)
    return runs
