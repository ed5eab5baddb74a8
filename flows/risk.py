"""The flow that finds a portfolio's risk."""

from datetime import date
from pathlib import Path

from prefect import State, flow
from prefect.states import Completed

from nextclose.config import load_config
from nextclose.evaluation.breaches import Breaches
from nextclose.evaluation.risk import Risk
from nextclose.outfile import PAGES, check_out, check_spares
from nextclose.pipeline.risk_backtest import count_breaches
from nextclose.pipeline.stored_book import assess_stored, stored_book
from nextclose.progress import progress
from nextclose.storage.inputs import inputs_of
from nextclose.storage.store import Store
from nextclose.tasks.forms import for_forms
from nextclose.tasks.notify import PARTIAL
from nextclose.tasks.report import report_risk
from nextclose.tasks.runner import flow_runner
from nextclose.tasks.runtime import FLOW_OPTIONS, with_temporary_server
from nextclose.text import with_reasons


@with_temporary_server
@flow(**FLOW_OPTIONS)
@for_forms
def risk(
    holdings: Path,
    level: float = 99,
    backtest: bool = False,
    start: date | None = None,
    as_of: date | None = None,
    preset: str | None = None,
    out: Path | None = None,
    report: Path | None = None,
    store: str | None = None,
    config: str | None = None,
) -> Risk | Breaches | State[Risk | Breaches]:
    """Find how much a portfolio of stored symbols may lose on the next trading day.

    Args:
        holdings: A table file with the columns symbol, and shares or value. Shorts are negative.
        level: The percentage of days on which the loss stays within the value at risk.
        backtest: Show how the value at risk held on past days instead.
        start: The first day of that backtest. Empty means as early as the bars allow.
        as_of: Hide every bar after this date.
        preset: Empty means the first of the settings that has bounds for one day, or the default.
        out: A .csv, .xlsx or .parquet file for the contributions, or the backtest's days.
        report: An HTML file to write a report to.
        store: The store's folder. Empty means that of the settings.
        config: The settings file. Empty means ./nextclose.toml.
    """
    project = load_config(config, store)
    file = check_out(out) if out else None
    page = check_out(report, "--report", PAGES) if report else None
    check_spares(file, [holdings, *inputs_of(project)] if file else ())
    opened, of_past = Store.open(project.store), bool(backtest or start)
    with (opened.at_rest if of_past else opened.locked)(progress), flow_runner(project) as run:
        book = stored_book(opened, project, holdings, level, preset, as_of)
        found = count_breaches(run, book, start) if of_past else assess_stored(run, opened, book)
        run.call(report_risk, found, file, page)
    if found.skipped:
        message = f"Left out: {with_reasons(found.skipped.items())}"
        return Completed(name=PARTIAL, message=message, data=found)
    return found
