"""A child of `serve`: starts each run in a new process, and keeps deployments and history."""

import asyncio
import sys
from collections.abc import Awaitable, Callable

import httpx
import prefect
from prefect.deployments.runner import DeploymentApplyError
from prefect.runner import Runner

from nextclose.config import load_config
from nextclose.deployments.pruning import prune_runs
from nextclose.deployments.reconciler import Reconciler
from nextclose.deployments.watcher import Attempts
from nextclose.errors import NextcloseError
from nextclose.progress import caution

_PRUNE_SECONDS = 3600


async def main(parameters: dict[str, str]) -> None:
    # Unpaused, the server keeps the runs that fall due while we are away.
    runner = Runner("nextclose", pause_on_shutdown=False, prefetch_seconds=0)
    async with prefect.get_client() as client, asyncio.TaskGroup() as group:
        reconciler = Reconciler(client, runner, parameters, Attempts(runner.query_seconds))
        await reconciler.begin()

        async def prune() -> None:
            await prune_runs(client, load_config(parameters.get("config")).keep_runs_days)

        chores = [
            (reconciler.look, runner.query_seconds, "The schedules stay as they are."),
            (prune, _PRUNE_SECONDS, "Old runs stay in Prefect's history for now."),
        ]
        repeating = [group.create_task(_repeat(*chore)) for chore in chores]
        await runner.start()
        for task in repeating:
            task.cancel()


async def _repeat(chore: Callable[[], Awaitable[None]], seconds: float, if_failed: str) -> None:
    """Do a chore at intervals. A failure, such as of a half-edited settings file, is told once."""
    told = None
    while True:
        try:
            await chore()
            told = None
        except (NextcloseError, OSError, httpx.HTTPError, DeploymentApplyError) as error:
            if str(error) != told:
                told = str(error)
                caution(f"{if_failed} {told}")
        await asyncio.sleep(seconds)


if __name__ == "__main__":
    given = zip(("store", "config", "preset"), sys.argv[1:], strict=True)
    asyncio.run(main({name: value for name, value in given if value}))
