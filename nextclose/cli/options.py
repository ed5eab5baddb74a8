"""Options that several commands share."""

from collections.abc import Callable
from datetime import date
from typing import Any, TypeVar

import click

from nextclose.outfile import check_out

Command = TypeVar("Command", bound=Callable[..., Any])


class IsoDate(click.ParamType[date]):
    name = "date"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> date:
        try:
            return date.fromisoformat(str(value))
        except ValueError:
            self.fail(f"{value!r} is no date. Write it as 2024-03-08.", param, ctx)


def together(*options: Callable[[Any], Any]) -> Callable[[Command], Command]:
    """One decorator for several options."""

    def decorate(command: Command) -> Command:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


def choice(name: str, values: list[str], help: str) -> Callable[[Command], Command]:
    """An option that takes one of a few words."""
    return click.option(name, type=click.Choice(values), help=help)


def out(what: str) -> Callable[[Command], Command]:
    """The option that writes a table. Its name is checked before the command starts."""
    return click.option(
        "--out",
        metavar="FILE",
        callback=lambda context, option, name: None if name is None else check_out(name),
        help=f"Write {what} to a .csv, .xlsx or .parquet file.",
    )


project = together(
    click.option("--store", metavar="DIR", help="The store.  [default: ./nextclose-store]"),
    click.option("--config", metavar="FILE", help="Settings.  [default: ./nextclose.toml]"),
)
as_json = click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
preset = click.option(
    "--preset", metavar="NAME", help="The model's preset.  [default: as in the settings]"
)
presets = click.option(
    "--preset",
    multiple=True,
    metavar="NAME",
    callback=lambda context, option, names: " ".join(names) or None,
    help="The model's preset. May be repeated.  [default: those of the settings]",
)
symbols = click.argument("symbols", nargs=-1, metavar="[SYMBOL]...")
as_of = click.option("--as-of", type=IsoDate(), help="Hide every bar after this date.")
span = together(
    click.option("--start", type=IsoDate(), help="The first date, inclusive."),
    click.option("--end", type=IsoDate(), help="The last date, inclusive."),
)
dates = choice(
    "--dates",
    ["day-first", "month-first"],
    "How to read a date such as 03/04/2024, where the file leaves it open.",
)
sources = together(
    click.option(
        "--files", multiple=True, metavar="PATH", help="A price file or a folder of them."
    ),
    click.option(
        "--events", multiple=True, metavar="PATH", help="A file of earnings dates and dividends."
    ),
    click.option("--symbol", metavar="NAME", help="The symbol of a file that does not name one."),
    click.option("--calendar", metavar="CODE", help="The trading calendar, such as XNYS or 24/7."),
    dates,
)
