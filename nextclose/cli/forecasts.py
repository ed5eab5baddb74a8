"""The table of forecasts, and the command that shows the stored ones."""

from collections.abc import Sequence
from datetime import UTC, date
from typing import Any

import click
from toolz import groupby

from nextclose.cli import options
from nextclose.cli.output import print_json, print_table, say
from nextclose.cli.project import open_presets
from nextclose.evaluation.verdicts import SPAN, THIN, read_bounds
from nextclose.reports.columns import FORECASTS_IN_TERMINAL, shown_forecasts
from nextclose.tabular import DisplayTable, Row
from nextclose.text import listed, some


def show_forecasts(records: Sequence[Row], as_json: bool) -> None:
    """Print rows of forecasts/, and say what their verdicts rest on."""
    if as_json:
        print_json(records)
        return
    by_preset = groupby("preset", records)
    for number, (preset, rows) in enumerate(by_preset.items()):
        if len(by_preset) > 1:
            click.secho(("\n" if number else "") + f"Preset {preset}", bold=True)
        print_table(DisplayTable(FORECASTS_IN_TERMINAL, shown_forecasts(rows)))
    for words in read_bounds(records):
        say(words)
    if any(row.get("thin") is not None for row in records):
        say(SPAN)
    if any(row.get("thin") for row in records):
        say(THIN)


@click.command()
@options.symbols
@options.span
@options.presets
@options.project
@options.as_json
def forecasts(
    symbols: tuple[str, ...], start: date | None, end: date | None, as_json: bool, **project: Any
) -> None:
    """Show each symbol's newest stored forecast, or all for a range of target dates."""
    from nextclose.storage.model_registry import from_other_models
    from nextclose.storage.record import read_forecasts
    from nextclose.storage.symbols import (
        active_symbols,
        find_symbols,
        holiday_warnings,
        read_symbols,
    )

    opened, chosen = open_presets(**project, check=False)
    stored, latest = read_symbols(opened), not (start or end)
    named = [info.symbol for info in find_symbols(stored, symbols)]
    wanted = named or (active_symbols(stored) if latest else None)
    found = _records(read_forecasts(opened, symbols=wanted, start=start, end=end, latest=latest))
    presets = sorted({row["preset"] for row in found})
    shown = [row for name in chosen for row in found if row["preset"] == name]
    show_forecasts(shown, as_json)
    by_preset = groupby("preset", shown).values()
    if outdated := [
        *dict.fromkeys(s for rows in by_preset for s in from_other_models(opened, rows))
    ]:
        say(
            f"The forecasts of {some(outdated)} come from a model of other settings or symbols "
            "than the newest. `nextclose run` renews those that have not frozen."
        )
    for warning in holiday_warnings(
        stored[row["symbol"]] for row in found if row["symbol"] in stored
    ):
        say(warning)
    if others := [name for name in presets if name not in chosen]:
        say(f"This is preset {listed(chosen)}. Use --preset for: {', '.join(others)}.")
    elif not found:
        say("The store has no such forecasts. Make some with `nextclose run`.")


def _records(table: Any) -> list[Row]:
    """An Arrow table's rows. Times get their zone here, since Arrow would import pandas for it."""
    columns = {}
    for name, column in zip(table.column_names, table.columns, strict=True):
        if getattr(column.type, "tz", None):
            times = column.cast("timestamp[us]").to_pylist()
            columns[name] = [time and time.replace(tzinfo=UTC) for time in times]
        else:
            columns[name] = column.to_pylist()
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
