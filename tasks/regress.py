"""Regressions as a task, with their summary as an artifact."""

from collections.abc import Sequence
from datetime import date
from typing import Any

from prefect import task

from nextclose.analysis.study import Study, StudyRequest
from nextclose.config import Config
from nextclose.model.configured import configured_presets
from nextclose.pipeline.studies import carry_out
from nextclose.progress import caution
from nextclose.reports.model_rows import inspect_model
from nextclose.storage.store import Store
from nextclose.storage.symbols import read_symbols
from nextclose.symbols import split_symbols
from nextclose.tasks.artifacts import summary_artifact
from nextclose.tasks.runner import UNCACHED


@task(task_run_name="fit regressions", **UNCACHED)
def fit_regressions(request: StudyRequest, config: str | None, store: str | None) -> Study:
    study = carry_out(request, config, store)
    summary_artifact("regression", study.summary())
    for target, reason in study.skipped.items():
        caution(f"Skipped {target}: {reason}")
    return study


@task(task_run_name="inspect models", **UNCACHED)
def show_regressions(
    project: Config, preset: str | None, symbols: str, as_of: date | None
) -> list[dict[Any, Any]]:
    """Show what `nextclose model` prints for each preset and symbol, and give it as records."""
    store = Store.open(project.store)
    named: Sequence[str | None] = split_symbols(symbols, read_symbols(store)) or [None]
    found = [
        inspect_model(store, settings.name, symbol, None, as_of)
        for settings in configured_presets(project, preset)
        for symbol in named
    ]
    summary_artifact("regression", *(each.summary() for each in found))
    return [each.to_dict() for each in found]
