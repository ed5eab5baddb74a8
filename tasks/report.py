"""The reports that flows write, and their main chart in the Prefect UI."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import pyarrow as pa
from prefect import task

from nextclose.errors import DamageError
from nextclose.evaluation.breaches import Breaches
from nextclose.evaluation.charts import evidence_charts
from nextclose.evaluation.evidence import Evidence
from nextclose.evaluation.risk import Risk, risk_chart
from nextclose.evaluation.trading import Trading
from nextclose.export import export
from nextclose.progress import caution, progress
from nextclose.reports.backtests import backtest_page
from nextclose.reports.books import risk_page
from nextclose.reports.outlook import gather_outlook, write_outlook
from nextclose.reports.page import write_page
from nextclose.storage.layout import WORKING
from nextclose.storage.repair.mend import drop_damaged
from nextclose.storage.store import Store
from nextclose.tasks.artifacts import chart_artifact, summary_artifact
from nextclose.tasks.runner import UNCACHED
from nextclose.text import first_line


@task(task_run_name="report", **UNCACHED)
def refresh_report(
    store: Store, preset: str, symbols: Sequence[str] = (), presets: Sequence[str] = ()
) -> Path | None:
    """Write reports/<preset>.html, which opens at the first of `symbols`, and say where it is.

    It links to those of the run's other `presets`. A failure is told and never raised, since the
    forecasts are stored.
    """
    try:
        with store.locked(progress):
            try:
                outlook = gather_outlook(store, preset, first=symbols, keep=True)
            except DamageError:  # a power cut can empty a working file, and the page can do without
                drop_damaged(store, WORKING, progress)
                outlook = gather_outlook(store, preset, first=symbols, keep=True)
            file = write_outlook(store, outlook, coming=presets)
    except Exception as error:
        caution(
            f"The forecasts are stored, but the report could not be written: {first_line(error)}"
        )
        return None
    progress(f"Report: {file}")
    return file


@task(task_run_name="report", **UNCACHED)
def report_backtest(
    evidence: Evidence, skipped: Mapping[str, str], trading: Trading | str, file: Path | None
) -> None:
    """Write a backtest's page, if asked to, and show its main chart in the UI."""
    if file:
        write_page(backtest_page(evidence, skipped, trading), file)
        progress(f"Report: {file}")
    chart = evidence_charts(evidence.symbols, evidence.daily)[0]
    chart_artifact(f"backtest-{evidence.overall['preset'].iloc[0]}", chart)


@task(task_run_name="report", **UNCACHED)
def report_risk(found: Risk | Breaches, out: Path | None, page: Path | None) -> None:
    """Write the table and the page that were asked for, and show the summary in the UI."""
    if out:
        rows = (
            found.days.assign(target_date=found.days["target_date"].dt.date)
            if isinstance(found, Breaches)
            else found.contributions.reset_index()
        )
        export([pa.Table.from_pandas(rows, preserve_index=False)], out)
        progress(f"Wrote {out}")
    if page:
        write_page(risk_page(found), page)
        progress(f"Report: {page}")
    summary_artifact(
        name := "risk-backtest" if isinstance(found, Breaches) else "risk", found.summary()
    )
    chart_artifact(name, found.chart() if isinstance(found, Breaches) else risk_chart(found))
