"""The command that replays the past, and its tables."""

from typing import Any

import click

from nextclose.cli import options
from nextclose.cli.output import exit_if_partial, print_json, print_summary, print_table, say
from nextclose.cli.pipeline import prepare
from nextclose.cli.report import report_option
from nextclose.reports.columns import BY_SYMBOL, OVERALL
from nextclose.symbols import join_symbols
from nextclose.tabular import Column, DisplayTable, side_by_side

_MOST_SYMBOLS = 30  # about a screenful


@click.command()
@options.symbols
@options.span
@click.option("--refit-every", type=click.IntRange(1), default=1, metavar="N", help="In days.")
@click.option("--train-until", type=options.IsoDate(), help="Fit once, and test on the later days.")
@click.option("--against", metavar="PRESET", help="Say whether each other preset beats this one.")
@click.option(
    "--cost-bps",
    type=click.FloatRange(0, 1_000),
    metavar="N",
    help="Also trade on the forecasts, at this cost in basis points.",
)
@options.choice("--entry", ["open", "close"], "The price to trade at.  [default: the next open]")
@options.out("each forecast and its outcome")
@report_option
@options.presets
@options.project
@options.as_json
def backtest(
    symbols: tuple[str, ...], preset: str | None, as_json: bool, **parameters: Any
) -> None:
    """Forecast each past day from the stored bars before it, and weigh the evidence of skill.

    --start and --end are target dates. With --json, a record without a symbol is a preset's total.
    """
    from nextclose.flows.backtest import backtest as flow
    from nextclose.pipeline.backtesting import Period
    from nextclose.tasks.runtime import call_flow

    Period(parameters["start"], parameters["end"], parameters["refit_every"])  # checks them
    prepare(symbols, preset, parameters["store"], parameters["config"])
    parameters["out"] = parameters["out"] and str(parameters["out"])
    result = call_flow(flow, join_symbols(symbols), preset, **parameters)
    trading = None if isinstance(result.trading, str) else result.trading
    overall, by_symbol = result.evidence.records()
    if as_json:
        if trading:
            traded = trading.overall.set_index("preset").to_dict("index")
            overall = [{**row, "trading": traded[row["preset"]]} for row in overall]
        print_json([*({"symbol": None, **row} for row in overall), *by_symbol])
    else:
        if symbols or len(by_symbol) <= _MOST_SYMBOLS * len(overall):
            print_table(DisplayTable(BY_SYMBOL, by_symbol))
            click.echo()
        else:
            say("For each symbol's figures, name it or pass --json.")
        print_table(side_by_side([*OVERALL, Column("Verdict", "verdict")], overall))
        for sentence in result.evidence.comparisons:
            click.echo(f"\n{sentence}")
        if trading:
            click.echo()
            print_summary(trading.summary())
    asked = parameters["cost_bps"] is not None or parameters["entry"]
    exit_if_partial(result.skipped or (asked and not trading))
