"""Regressions as a task, with their summary as an artifact."""

from prefect import task

from nextclose.analysis.study import Study, StudyRequest
from nextclose.pipeline.studies import carry_out
from nextclose.progress import progress
from nextclose.tasks.artifacts import summary_artifact
from nextclose.tasks.runner import UNCACHED


@task(task_run_name="fit regressions", **UNCACHED)
def fit_regressions(request: StudyRequest, config: str | None, store: str | None) -> Study:
    study = carry_out(request, config, store)
    summary_artifact("regression", study.summary())
    for target, reason in study.skipped.items():
        progress(f"Skipped {target}: {reason}")
    return study
