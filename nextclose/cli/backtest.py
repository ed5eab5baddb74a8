"""The command that replays the past, and its tables."""

import sys
from typing import TYPE_CHECKING, Any

import click

from nextclose.cli import options
from nextclose.cli.output import Column, print_json, print_table, say
from nextclose.cli.pipeline import prepare

if TYPE_CHECKING:
    from nextclose.forecasting.evidence import Evidence

_MOST_SYMBOLS = 30

_OVERALL = (
    Column("Symbols", "symbols", ","),
    Column("Forecasts", "forecasts", ","),
    Column("R² of returns against no change", "r2", "+.3%"),
    Column("  for the median symbol", "r2_median", "+.3%"),
    Column("  against the historical mean", "r2_vs_mean", "+.3%"),
    Column("Mean absolute error", "mae", ".4%"),
    Column("  of no change", "mae_no_change", ".4%"),
    Column("  of the historical mean", "mae_mean", ".4%"),
    Column("Root mean squared error", "rmse", ".4%"),
    Column("  of no change", "rmse_no_change", ".4%"),
    Column("  of the historical mean", "rmse_mean", ".4%"),
    Column("Direction right", "hit_rate", ".1%"),
    Column("  for always up", "always_up", ".1%"),
    Column("Diebold-Mariano p", "dm_p", ".3f"),
    Column("Clark-West p", "cw_p", ".3f"),
    Column("Inside the 80% bounds", "coverage_80", ".1%"),
    Column("Inside the 95% bounds", "coverage_95", ".1%"),
    Column("R² of range against last month's", "range_r2", "+.1%"),
    Column("R² of volume against last month's", "volume_r2", "+.1%"),
    Column("Symbols that beat no change", "beats_naive", ","),
    Column("Verdict", "verdict"),
)
_BY_SYMBOL = (
    Column("Symbol", "symbol"),
    Column("Preset", "preset"),
    Column("Forecasts", "forecasts", ","),
    Column("R²", "r2", "+.3%"),
    Column("Direction", "hit_rate", ".1%"),
    Column("Always up", "always_up", ".1%"),
    Column("Corrected p", "cw_q", ".3f"),
    Column("In 80%", "coverage_80", ".1%"),
    Column("In 95%", "coverage_95", ".1%"),
    Column("Range R²", "range_r2", "+.1%"),
    Column("Volume R²", "volume_r2", "+.1%"),
    Column("Verdict", "verdict"),
)


@click.command()
@options.symbols
@options.span
@click.option("--refit-every", type=click.IntRange(1), default=1, metavar="N", help="In days.")
@click.option("--out", metavar="FILE.parquet", help="Write each forecast and its outcome.")
@click.option("--preset", multiple=True, metavar="NAME", help="Give several to compare them.")
@options.project
@options.as_json
def backtest(
    symbols: tuple[str, ...], preset: tuple[str, ...], as_json: bool, **parameters: Any
) -> None:
    """Forecast each past day from the stored bars before it, and weigh the evidence of skill.

    --start and --end are target dates. With --json, a record without a symbol is a preset's total.
    """
    from nextclose.flows.backtest import backtest as flow
    from nextclose.market.symbols import split_symbols
    from nextclose.tasks.runtime import call_flow

    names = " ".join(preset)
    prepare(symbols, [*split_symbols(names)] or [None], parameters["store"], parameters["config"])
    result = call_flow(flow, " ".join(symbols), names, **parameters)
    _show(result.evidence, as_json, every_symbol=bool(symbols))
    if result.skipped:
        sys.exit(options.PARTIAL)


def _show(evidence: "Evidence", as_json: bool, every_symbol: bool) -> None:
    overall: list[Any] = evidence.overall.to_dict("records")
    symbols: list[Any] = evidence.symbols.sort_values("symbol", kind="stable").to_dict("records")
    if as_json:
        print_json([*({"symbol": None, **row} for row in overall), *symbols])
        return
    if every_symbol or len(symbols) <= _MOST_SYMBOLS * len(overall):
        print_table(symbols, _BY_SYMBOL, as_json)
        click.echo()
    else:
        say("For each symbol's figures, name it or pass --json.")
    lines = [
        {"": figure.title, **cells}
        for figure in _OVERALL
        if set((cells := {row["preset"]: figure.cell(row) for row in overall}).values()) != {"-"}
    ]
    columns = [Column("", ""), *(Column(row["preset"], row["preset"], "s") for row in overall)]
    print_table(lines, columns, as_json)
