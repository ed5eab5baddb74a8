"""The commands that change which bars the store holds."""

from typing import TYPE_CHECKING, Any

import click

from nextclose.cli import options
from nextclose.cli.output import exit_if_partial, print_json, print_records, say
from nextclose.tabular import Column

if TYPE_CHECKING:
    from pathlib import Path

    from nextclose.pipeline.ingest.request import Ingested

_COLUMNS = (
    Column("Symbol", "symbol"),
    Column("Outcome", "outcome"),
    Column("Calendar", "calendar"),
    Column("Bars", "bars", ","),
    Column("First", "first_date"),
    Column("Last", "last_date"),
    Column("Problem", "problem"),
)


@click.command()
@options.symbols
@options.sources
@click.option("--replace", is_flag=True, help="Discard these symbols' stored bars for the new.")
@options.project
@options.as_json
def ingest(symbols: tuple[str, ...], files: tuple[str, ...], as_json: bool, **rest: Any) -> None:
    """Store daily bars from Yahoo or from price files.

    With no symbols, it updates those of the settings, or else all that were downloaded before.
    """
    from nextclose.flows.ingest import ingest as flow
    from nextclose.pipeline.ingest.request import IngestFailed, make_request
    from nextclose.symbols import join_symbols
    from nextclose.tasks.runtime import call_flow

    parameters = {"symbols": join_symbols(symbols), "files": list(files), **rest}
    parameters["events"] = list(rest["events"])
    root = make_request(**parameters).config.store  # so that a typo fails before Prefect starts
    try:
        result = call_flow(flow, **parameters)
    except IngestFailed as failure:
        _show(failure.result, root, as_json)
        raise
    _show(result, root, as_json)
    exit_if_partial(result.is_partial)


@click.command()
@click.argument("symbols", nargs=-1, required=True, metavar="SYMBOL...")
@options.project
@options.as_json
def remove(symbols: tuple[str, ...], store: str | None, config: str | None, as_json: bool) -> None:
    """Retire symbols: stop updating and forecasting them, and keep their bars and record.

    To bring one back, name it to `ingest`.
    """
    from nextclose.config import load_config
    from nextclose.storage.store import Store
    from nextclose.storage.symbols import retire

    project = load_config(config, store)
    retired = retire(opened := Store.open(project.store), symbols)
    if as_json:
        print_json([{"symbol": symbol, "retired": True} for symbol in retired])
    say(f"Retired {', '.join(retired)}. The bars, forecasts and scores stay in the store.")
    if any(opened.root.glob("reports/*.html")):  # else the slow imports are spared
        from nextclose.features.functions import load_plugins
        from nextclose.reports.outlook import rewrite_reports

        load_plugins(project.plugins)
        rewrite_reports(opened)


def _show(result: "Ingested", root: "Path", as_json: bool) -> None:
    from nextclose.storage.store import Store
    from nextclose.storage.symbols import read_symbols

    stored = read_symbols(Store.open(root))
    facts = ("source", "calendar", "bars", "first_date", "last_date")
    records = [
        {"symbol": symbol, "outcome": state, "problem": result.failures.get(symbol)}
        | {name: getattr(stored.get(symbol), name, None) for name in facts}
        for symbol, state in result.outcomes.items()
    ]
    print_records(records, _COLUMNS, as_json)
