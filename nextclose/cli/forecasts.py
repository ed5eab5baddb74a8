"""The table of forecasts, and the command that shows the stored ones."""

from collections.abc import Sequence
from datetime import UTC, date
from pathlib import Path
from typing import Any

import click
from toolz import groupby

from nextclose.cli import options
from nextclose.cli.output import is_cut, print_json, print_table, say
from nextclose.cli.project import open_presets
from nextclose.errors import InputError, suggestion
from nextclose.evaluation.verdicts import SPAN, THIN, current_verdict, read_bounds, read_verdicts
from nextclose.outfile import check_spares
from nextclose.reports.columns import FORECASTS, FORECASTS_IN_TERMINAL, shown_forecasts
from nextclose.tabular import DisplayTable, Row
from nextclose.text import counted, listed, one_line, some


def show_forecasts(records: Sequence[Row], as_json: bool) -> None:
    """Print rows of forecasts/, and say what their verdicts rest on."""
    if as_json:
        print_json(records)
        return
    by_preset = groupby("preset", records)
    for number, (preset, rows) in enumerate(by_preset.items()):
        if len(by_preset) > 1:
            click.secho(("\n" if number else "") + f"Preset {preset}", bold=True)
        if is_cut(len(rows)):
            click.echo(f"{_overview(rows)}\n")
        print_table(DisplayTable(FORECASTS_IN_TERMINAL, shown_forecasts(rows)))
    for words in read_bounds(records):
        say(words)
    if any(row.get("thin") is not None for row in records):
        say(SPAN)
    if any(row.get("thin") for row in records):
        say(THIN)


def _overview(rows: Sequence[Row]) -> str:
    """One preset's forecasts in a few lines."""
    symbols, days = ({row[key] for row in rows} for key in ("symbol", "target_date"))
    span = " to ".join(map(str, sorted({min(days), max(days)})))
    lines = [f"{len(rows):,} forecasts of {counted(len(symbols), 'symbol')} for {span}."]
    if moves := sorted((row["volatility"], row["symbol"]) for row in rows if row["volatility"]):
        reports, dividends = (
            sum(bool(row[key]) for row in rows) for key in ("earnings", "dividend")
        )
        lines += [
            f"The median volatility is {moves[len(moves) // 2][0]:.1%}, and the highest "
            f"{moves[-1][0]:.1%}, for {one_line(moves[-1][1])}.",
            f"They have {counted(reports, 'known report')} and {counted(dividends, 'dividend')}.",
        ]
    verdicts = {row["symbol"]: current_verdict(row) for row in rows}
    return "\n".join([*lines, read_verdicts(list(verdicts.values()))])


@click.command()
@options.symbols
@options.span
@click.option(
    "--sort", metavar="COLUMN", help="Order by a column of --json. With -COLUMN, largest first."
)
@options.out("the forecasts, with every column,")
@options.presets
@options.project
@options.as_json
def forecasts(
    symbols: tuple[str, ...],
    start: date | None,
    end: date | None,
    sort: str | None,
    out: Path | None,
    as_json: bool,
    **project: Any,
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
    table = read_forecasts(opened, symbols=wanted, start=start, end=end, latest=latest)
    found = _records(table := table.sort_by([_order(sort, table.column_names)]) if sort else table)
    presets = sorted({row["preset"] for row in found})
    rows = [at for name in chosen for at, row in enumerate(found) if row["preset"] == name]
    shown = [found[at] for at in rows]
    if out:
        _export(table.take(rows) if rows else table.slice(0, 0), out, project)
    if as_json or not out:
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


def _order(sort: str, names: Sequence[str]) -> tuple[str, str]:
    """Arrow's sort key. A column may also be named by its title in the terminal."""
    titles = {
        column.title.lower(): str(column.key) for column in (*FORECASTS, *FORECASTS_IN_TERMINAL)
    }
    typed = sort.removeprefix("-").strip().lower()
    if (name := (titles | {"event": "earnings"}).get(typed, typed)) not in names:
        raise InputError(f"--sort: there is no column {typed!r}. {suggestion(typed, names)}")
    return name, "descending" if sort.startswith("-") else "ascending"


def _export(table: Any, out: Path, project: dict[str, Any]) -> None:
    from nextclose.config import load_config
    from nextclose.export import export
    from nextclose.storage.inputs import inputs_of

    check_spares(out, inputs_of(load_config(project["config"], project["store"])))
    export([table], out)
    say(f"Wrote {counted(len(table), 'forecast')} to {out}")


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
