"""Results go to standard output, and everything else to standard error."""

import json
import math
import sys
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import date
from typing import Any

import click

from nextclose.tabular import Column, DisplayTable, Row
from nextclose.text import printable

_MOST_ROWS, _FIRST_ROWS = 300, 30


def say(message: str) -> None:
    """Print a message on standard error."""
    click.echo(printable(message), err=True)


def print_json(result: Any) -> None:
    """Print a result as JSON, with ISO dates and null for NaN."""
    click.echo(json.dumps(_plain(result), indent=1, allow_nan=False))


def print_records(records: Sequence[Row], columns: Sequence[Column], as_json: bool) -> None:
    """Print a table of the columns that have values, or as JSON every field of each record."""
    if as_json:
        print_json(records)
    else:
        print_table(DisplayTable(columns, records))


def print_table(table: DisplayTable) -> None:
    """Print every row, but to a terminal only the first of very many."""
    table, count = table.without_empty_columns(), len(table.rows)
    if is_cut(count):
        table = replace(table, rows=table.rows[:_FIRST_ROWS])
    if lines := table.lines():
        click.secho(lines[0], bold=True)
        click.echo("\n".join(lines[1:]))
    if is_cut(count):
        say(f"... and {count - _FIRST_ROWS:,} more rows. A pipe, a file or --json gets them all.")


def is_cut(rows: int) -> bool:
    """Whether a table of so many rows is printed only in part."""
    return rows > _MOST_ROWS and sys.stdout.isatty()


def print_summary(summary: str) -> None:
    """Print a summary with its headings, the lines that are not indented, in bold."""
    for line in summary.splitlines():
        click.secho(line, bold=not line.startswith(" ") or None)


def exit_if_partial(left_out: object) -> None:
    """End with status 3, "done for some symbols only", if anything was left out."""
    if left_out:
        sys.exit(3)


def _plain(value: Any) -> Any:
    if isinstance(value, str):
        return value
    if isinstance(value, Mapping):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, date):
        return value.isoformat()
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    return _plain(value.tolist()) if hasattr(value, "tolist") else value
