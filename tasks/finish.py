"""How a run that forecasts ends: publishing, the report, the artifacts, and its final state."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from prefect import State, task
from prefect.states import Completed

from nextclose.config import S3Settings
from nextclose.errors import NextcloseError
from nextclose.pipeline.plan import Plan
from nextclose.pipeline.record import Predicted
from nextclose.progress import caution, progress
from nextclose.storage import publishing
from nextclose.storage.store import Store
from nextclose.tasks.artifacts import announce
from nextclose.tasks.notify import PARTIAL
from nextclose.tasks.report import refresh_report
from nextclose.tasks.runner import UNCACHED, Tasks
from nextclose.text import counted, with_reasons


def _may_pass(_task: Any, _run: Any, state: State[Any]) -> bool:
    """Whether the network or a disk failed, as opposed to the settings."""
    return isinstance(getattr(state.data, "__context__", None), OSError)


# The waits are short, since the store stays locked, and the next run tries again in any case.
@task(
    task_run_name="publish",
    retries=2,
    retry_delay_seconds=[1, 3],
    retry_condition_fn=_may_pass,
    **UNCACHED,
)
def publish(store: Store, where: str, s3: S3Settings) -> None:
    """Copy the forecasts, scores and runs that have changed to where the settings say."""
    copied = publishing.publish(store, where, s3)
    progress(f"Published {counted(len(copied), 'file')} to {publishing.shown(where)}")


def finish(run: Tasks, plans: Sequence[Plan], result: Predicted) -> Predicted:
    """Publish, report and show the recorded forecasts. A failure to publish joins the result."""
    plan = plans[0]
    try:
        if where := plan.project.publish:
            run.call(publish, plan.store, where, plan.project.s3)
    except NextcloseError as error:
        caution(f"{error} The store has everything, and the next run tries again.")
        result = replace(result, unpublished=str(error))
    presets = [plan.settings.name for plan in plans]
    for plan in plans:
        run.call(refresh_report, plan.store, plan.settings.name, plan.scope.named, presets)
    announce(plan.store, result)
    return result


def final_state(result: Predicted) -> Predicted | State[Predicted]:
    """What the flow returns. It fails if nothing was forecast, and is Partial after any trouble."""
    reasons = with_reasons((symbol, why) for symbol, _, why in result.skipped)
    if not (count := len(result.forecasts)):
        raise NextcloseError(f"No symbol got a forecast. {reasons}".strip())
    if not result.is_partial:
        return result
    sentences = [f"{counted(count, 'forecast')}, {len(result.skipped):,} skipped", reasons[:-1]]
    skipped = {symbol for symbol, _, _ in result.skipped}
    if troubles := [trouble for trouble in result.troubles if trouble[0] not in skipped]:
        sentences.append(f"Not ingested: {with_reasons(troubles)[:-1]}")
    sentences += (f"Preset {name} failed: {why.rstrip('.')}" for name, why in result.failed.items())
    if result.unpublished:
        has_more = replace(result, unpublished=None).is_partial
        sentences = [*sentences, result.unpublished] if has_more else [result.unpublished]
    return Completed(name=PARTIAL, message=". ".join(filter(None, sentences)), data=result)
