"""The command that finds a portfolio's risk."""

from pathlib import Path
from typing import Any

import click

from nextclose.cli import options
from nextclose.cli.output import exit_if_partial, print_json, print_summary
from nextclose.cli.pipeline import prepare
from nextclose.cli.report import report_option


@click.command()
@click.argument("holdings", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--level", type=float, default=99, metavar="N", help="In percent.  [default: 99]")
@click.option("--backtest", is_flag=True, help="Show how it held on past days instead.")
@click.option("--start", type=options.IsoDate(), help="The first day of that backtest.")
@options.as_of
@options.out("the contributions, or the backtest's days,")
@report_option
@options.preset
@options.project
@options.as_json
def risk(as_json: bool, **parameters: Any) -> None:
    """Find how much a portfolio may lose on the next trading day.

    HOLDINGS is a table with the columns symbol, and shares or value. A short position is negative.
    The symbols must be in the store.
    """
    from nextclose.evaluation.risk import Risk, risk_record
    from nextclose.evaluation.scenarios import Tail
    from nextclose.flows.risk import risk as flow
    from nextclose.tasks.runtime import call_flow

    Tail(parameters["level"])  # checks it
    prepare((), parameters["preset"], parameters["store"], parameters["config"])
    found = call_flow(flow, **parameters)
    if not as_json:
        print_summary(found.summary())
    elif isinstance(found, Risk):
        print_json(risk_record(found))
    else:
        print_json({"methods": found.methods(), "skipped": found.skipped, "notes": found.notes})
    exit_if_partial(found.skipped)
