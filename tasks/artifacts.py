"""The tables and charts that a run leaves in the Prefect UI."""

import re
from base64 import b64encode
from collections.abc import Iterable, Mapping, Sequence
from textwrap import indent
from typing import Any

from prefect.artifacts import create_markdown_artifact, create_table_artifact
from toolz import groupby

from nextclose.charts.chart import Chart
from nextclose.charts.figures import picture
from nextclose.model.forecasts import FORECAST_VALUES
from nextclose.pipeline.record import Predicted
from nextclose.progress import progress, tell_reasons
from nextclose.text import some

_MOST_ROWS = 1_000  # more would make the UI's page crawl; the store has them all
_SHOWN = (
    *("symbol", "target_date", "volatility", "prob_up", "earnings", "dividend", *FORECAST_VALUES),
    *("verdict", "bounds_verdict", "thin", "live"),
)


def announce(result: Predicted) -> None:
    """Log what was left out, and leave the tables as artifacts."""
    tell_reasons("No forecast", ((symbol, reason) for symbol, _, reason in result.skipped))
    if len(result.differing):
        progress(
            f"The record keeps the live forecasts of {some(result.differing['symbol'].to_pylist())}"
            ", which differ from those shown here."
        )
    for preset, days in groupby(lambda day: day.preset, result.days).items():
        own = Predicted(days)
        forecasts = own.forecasts.select(_SHOWN).slice(0, _MOST_ROWS)
        table_artifact("forecasts", preset, forecasts.to_pylist())
        skipped = [
            dict(zip(("symbol", "as_of", "reason"), row, strict=True)) for row in own.skipped
        ]
        table_artifact("skipped", preset, skipped[:_MOST_ROWS])


def skipped_artifact(name: str, reasons: Iterable[tuple[str, str]]) -> None:
    rows = [{"symbol": symbol, "reason": reason} for symbol, reason in reasons]
    table_artifact("skipped", name, rows[:_MOST_ROWS])


def table_artifact(what: str, preset: str, rows: Sequence[Mapping[Any, Any]]) -> None:
    if rows:
        key = _key(what, preset)
        create_table_artifact([_plain(row) for row in rows], key, description=what.capitalize())


def summary_artifact(key: str, summary: str) -> None:
    """Show plain text as an indented block, which is code in Markdown, and no name can end."""
    create_markdown_artifact(indent(summary, "    "), key=key)


def chart_artifact(name: str, chart: Chart) -> None:
    """Show a chart as a picture, in which no name can be read as Markdown."""
    image = f"![Chart](data:image/png;base64,{b64encode(picture(chart)).decode()})"
    create_markdown_artifact(f"{image}\n\n{chart.note}", _key("chart", name), "Chart")


def _key(what: str, preset: str) -> str:
    return re.sub(r"[^a-z0-9]+", "-", f"{what}-{preset}".lower())


def _plain(row: Mapping[str, Any]) -> dict[str, Any]:
    def cell(value: Any) -> Any:
        if isinstance(value, float):
            return float(f"{value:.6g}") if value == value else None
        return value if isinstance(value, int | None) else str(value)

    return {name: cell(value) for name, value in row.items()}
