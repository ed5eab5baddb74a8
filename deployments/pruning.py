"""Deletes nextclose's own old runs from Prefect's history."""

from contextlib import suppress
from datetime import UTC, datetime, timedelta
from uuid import UUID

from prefect.client.orchestration import PrefectClient
from prefect.client.schemas import filters
from prefect.client.schemas.objects import TERMINAL_STATES
from prefect.exceptions import ObjectNotFound

from nextclose.tasks.forms import SERVED
from nextclose.tasks.runtime import FLOW_VERSION

# A run gets the flow's version as it starts, and its deployment's tag even if it never does.
_MARKS = ({"flow_version": {"any_": [FLOW_VERSION]}}, {"tags": {"all_": [SERVED]}})


async def prune_runs(client: PrefectClient, days: int) -> None:
    """Delete our runs that ended more than `days` ago, except subflows of other flows' runs."""
    old = {
        "state": {"type": {"any_": list(TERMINAL_STATES)}},
        # By the real time, as the server goes by that.
        "end_time": {"before_": datetime.now(UTC) - timedelta(days=days)},
        "parent_task_run_id": {"is_null_": True},
    }
    for mark in _MARKS:
        await _delete_runs(client, filters.FlowRunFilter.model_validate(old | mark))


async def _delete_runs(client: PrefectClient, which: filters.FlowRunFilter) -> None:
    """Prefect deletes a run's tasks and logs with it, but not its subflows or artifacts.

    The run goes last, so that the next pruning finishes one that was cut short.
    """
    while runs := await client.read_flow_runs(flow_run_filter=which):
        for run in runs:
            inner = filters.FlowRunFilterParentFlowRunId(any_=[run.id])
            await _delete_runs(client, filters.FlowRunFilter(parent_flow_run_id=inner))
            await _delete_artifacts(client, run.id)
            with suppress(ObjectNotFound):
                await client.delete_flow_run(run.id)


async def _delete_artifacts(client: PrefectClient, run_id: UUID) -> None:
    own = filters.ArtifactFilter(flow_run_id=filters.ArtifactFilterFlowRunId(any_=[run_id]))
    while artifacts := await client.read_artifacts(artifact_filter=own):
        for artifact in artifacts:
            with suppress(ObjectNotFound):
                await client.delete_artifact(artifact.id)
