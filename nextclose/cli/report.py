"""`report` and `model`, neither of which starts Prefect, and other commands' --report."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from nextclose.cli import options
from nextclose.cli.output import print_json, print_summary, say
from nextclose.cli.project import open_project
from nextclose.outfile import PAGES, check_out
from nextclose.symbols import join_symbols, split_symbols
from nextclose.text import printable

if TYPE_CHECKING:
    from nextclose.reports.page import Page


def _checked(context: click.Context, option: click.Parameter, name: str | None) -> Path | None:
    return None if name is None else check_out(name, option.opts[0], PAGES)


_html_option = partial(click.option, metavar="FILE.html", callback=_checked)
report_option = _html_option("--report", help="Write a report with charts.")


def write_report(page: "Page", file: Path) -> None:
    from nextclose.reports.page import write_page

    write_page(page, file)
    say(f"Report: {file}")


@click.command()
@options.symbols
@_html_option("--out", help="[default: reports/PRESET.html in the store]")
@options.preset
@options.project
@options.as_json
def report(symbols: tuple[str, ...], out: Path | None, as_json: bool, **project: Any) -> None:
    """Write the newest forecasts as one HTML file that opens offline, and print its path.

    Its table has every symbol. Charts are for the named ones; or else for all, and where there
    are hundreds, for the most traded and those that may move most.
    """
    from nextclose.reports.outlook import gather_outlook, write_outlook
    from nextclose.storage.symbols import read_symbols

    opened, preset = open_project(**project)
    named = split_symbols(join_symbols(symbols), read_symbols(opened))
    outlook = gather_outlook(opened, preset, only=named)
    path = str(write_outlook(opened, outlook, out))
    if as_json:
        print_json({"path": path, "charted": [detail.symbol for detail in outlook.details]})
    else:
        click.echo(printable(path))


@click.command()
@click.argument("symbol", required=False)
@click.option("--model", "name", metavar="ID", help="A stored model.  [default: the newest]")
@options.preset
@options.project
@options.as_json
def model(symbol: str | None, name: str | None, as_json: bool, **project: Any) -> None:
    """Show a trained model's coefficients, diagnostics and evidence of skill.

    Name a SYMBOL for its own evidence, and where each symbol or calendar has its own fit.
    """
    from nextclose.reports.model_rows import inspect_model

    inspection = inspect_model(*open_project(**project), symbol, name)
    if as_json:
        print_json(inspection.to_dict())
    else:
        print_summary(inspection.summary())
