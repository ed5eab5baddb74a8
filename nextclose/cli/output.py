"""Results go to standard output, and everything else to standard error."""

import json
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from typing import Any

import click

from nextclose.text import printable

Record = Mapping[str, Any]


@dataclass(frozen=True)
class Column:
    """A column of a printed table. `show` is a format for the field `key`, or takes the record."""

    title: str
    key: str
    show: str | Callable[[Record], str] = ""

    def cell(self, record: Record) -> str:
        value = record[self.key]
        if _plain(value) is None:
            return "-"
        return printable(self.show(record) if callable(self.show) else format(value, self.show))


def say(message: str) -> None:
    click.echo(printable(message), err=True)


def print_json(result: Any) -> None:
    """With ISO dates, and null for NaN."""
    click.echo(json.dumps(_plain(result), indent=1, allow_nan=False))


def print_table(records: Sequence[Record], columns: Sequence[Column], as_json: bool) -> None:
    """One line a record, never cut or wrapped. JSON has every field of each record."""
    if as_json:
        print_json(records)
        return
    padded = []
    for column in columns:
        cells = [column.title, *(column.cell(record) for record in records)]
        if records and set(cells[1:]) != {"-"}:
            align = str.rjust if column.show else str.ljust
            width = max(map(len, cells))
            padded.append([align(cell, width) for cell in cells])
    for number, line in enumerate(zip(*padded, strict=True)):
        click.secho("  ".join(line).rstrip(), bold=number == 0 or None)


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
