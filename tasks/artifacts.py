"""The tables and charts that a run leaves in the Prefect UI."""

import re
from base64 import b64encode
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial

from prefect.artifacts import create_markdown_artifact, create_table_artifact
from toolz import groupby

from nextclose.analysis.document import Summary
from nextclose.charts.chart import Chart
from nextclose.charts.figures import picture
from nextclose.evaluation.evidence import Evidence
from nextclose.model.fitted import Model
from nextclose.pipeline.ingest.request import Ingested
from nextclose.pipeline.record import Predicted
from nextclose.progress import caution, tell_reasons
from nextclose.reports import glances
from nextclose.reports.columns import SKIPPED
from nextclose.reports.model_charts import descent_chart
from nextclose.storage.store import Store
from nextclose.storage.symbols import read_symbols
from nextclose.tabular import Column, DisplayTable, Row
from nextclose.tasks.forms import in_form_words
from nextclose.text import counted, first_line, printable, some

_MOST_ROWS = 1_000  # more would make the UI's page crawl; the store has them all
_MOST_CURVES = 3


def announce(store: Store, result: Predicted) -> None:
    """Log what was left out, and show the run's own forecasts, as tables and a chart."""
    tell_reasons("No forecast", ((symbol, reason) for symbol, _, reason in result.skipped))
    if len(result.differing):
        caution(
            f"The record keeps the live forecasts of {some(result.differing['symbol'].to_pylist())}"
            ", which differ from those shown here."
        )
    for preset, rows in show_forecasts(result).items():
        chart_artifact(preset, partial(glances.forecasts_chart, store, rows))


def show_forecasts(result: Predicted) -> dict[str, list[Row]]:
    """Show each preset's forecasts and skipped symbols, and give the forecasts by preset."""
    shown = {}
    for preset, days in groupby(lambda day: day.preset, result.days).items():
        own = Predicted(days)
        if rows := own.forecasts.to_pylist():
            table_artifact(f"forecasts-{preset}", glances.forecasts_table(rows))
            shown[preset] = rows
        skipped = [{"symbol": s, "as_of": day, "reason": why} for s, day, why in own.skipped]
        table_artifact(f"skipped-{preset}", DisplayTable(SKIPPED, skipped))
    return shown


def show_ingested(store: Store, result: Ingested) -> None:
    table_artifact("ingested", glances.ingested_table(result.outcomes, read_symbols(store)))
    skipped_artifact("ingest", result.troubles)


def show_models(preset: str, models: Sequence[Model]) -> None:
    """Show each symbol's verdict, and the cost curve of each model's first fit."""
    table_artifact(f"models-{preset}", glances.models_table(models))
    for model in models[:_MOST_CURVES]:
        symbol = next((s for s in model.symbols if s not in model.problems), None)
        if symbol and (chart := descent_chart(model, symbol)):
            whose = f"the pool of {model.calendar}" if model.is_pool else printable(symbol)
            titled = replace(chart, title=f"{chart.title} for {whose}, up to {model.as_of}")
            chart_artifact(f"descent-{preset}-{model.calendar}", titled)


def show_evidence(name: str, evidence: Evidence) -> None:
    overall, symbols = glances.evidence_tables(evidence)
    table_artifact(f"backtest-{name}", overall)
    table_artifact(f"backtest-symbols-{name}", symbols)


def skipped_artifact(name: str, reasons: Iterable[tuple[str, str]]) -> None:
    rows = [{"symbol": symbol or None, "reason": reason} for symbol, reason in reasons]
    table_artifact(f"skipped-{name}", DisplayTable(SKIPPED, rows))


def table_artifact(name: str, table: DisplayTable) -> None:
    """Show a table's first rows as the report words them, under its headings."""
    first = replace(table, rows=table.rows[:_MOST_ROWS]).without_empty_columns()
    rows = [{c.title: _cell(c, row) for c in first.columns} for row in first.rows]
    if rows:
        cut = f"The first {len(rows):,} of " if table.rows[_MOST_ROWS:] else ""
        create_table_artifact(rows, _key(name), cut + counted(len(table.rows), "row"))


def _cell(column: Column, row: Row) -> str:
    return in_form_words(column.text(row)) if column.kind == "words" else column.text(row)


def summary_artifact(name: str, *summaries: Summary) -> None:
    sections = [section for summary in summaries for section in summary.sections]
    text = in_form_words("\n\n".join(section.markdown() for section in sections))
    create_markdown_artifact(text, _key(name), "Summary")


def chart_artifact(name: str, chart: Chart | Callable[[], Chart]) -> None:
    """Show a chart as a picture, in which no name can be read as Markdown. It fails no run."""
    try:
        drawn = chart if isinstance(chart, Chart) else chart()
        image = f"![Chart](data:image/png;base64,{b64encode(picture(drawn)).decode()})"
        create_markdown_artifact(f"{image}\n\n{drawn.note}", _key(f"chart-{name}"), "Chart")
    except Exception as error:
        caution(f"The chart could not be shown in the Prefect UI: {first_line(error)}")


def _key(name: str) -> str:
    return re.sub(r"[^a-z0-9]+", "-", name.lower())
