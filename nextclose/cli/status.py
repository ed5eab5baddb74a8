"""The command that shows the state of each stored symbol."""

from collections import Counter
from typing import TYPE_CHECKING, Any

import click

from nextclose.cli import options
from nextclose.cli.output import Column, Record, print_table, say

if TYPE_CHECKING:
    from nextclose.storage.store import Store

_FACTS = ["source", "calendar", "currency", "first_date", "last_date", "bars", "missing_days"]
_COLUMNS = (
    Column("Symbol", "symbol"),
    Column("State", "state"),
    Column("Last bar", "last_date"),
    Column("Source", "source"),
    Column("Calendar", "calendar"),
    Column("Bars", "bars", ","),
    Column("Missing", "missing_days", ","),
    Column("Rejected", "rejected", ","),
    Column("Live", "live_count", ","),
    Column("Error/naive", "live_error_ratio", ".3f"),
    Column("In 80%", "live_coverage_80", ".0%"),
    Column("In 95%", "live_coverage_95", ".0%"),
    Column("Problem", "problem"),
)


@click.command()
@options.symbols
@options.preset
@options.project
@options.as_json
def status(
    symbols: tuple[str, ...],
    preset: str | None,
    store: str | None,
    config: str | None,
    as_json: bool,
) -> None:
    """Show each symbol's bars, and how its live forecasts have turned out.

    Error/naive is the live root mean squared error over that of forecasting no change.
    """
    from nextclose.config import load_config
    from nextclose.storage.store import Store

    settings = load_config(config, store)
    records = _records(Store.open(settings.store), preset or settings.preset, symbols)
    print_table(records, _COLUMNS, as_json)
    if not records:
        say("The store has no symbols yet. Add some with `nextclose ingest`.")
    reasons: Counter[str] = Counter()
    for record in records:
        reasons.update(record["rejected_by_reason"])
    if reasons:
        listed = "; ".join(f"{reason}: {count:,}" for reason, count in reasons.most_common())
        say(f"Bars set aside or repaired, kept in rejected/: {listed}")


def _records(store: "Store", preset: str, names: tuple[str, ...]) -> list[Record]:
    from dataclasses import fields

    from nextclose import clock
    from nextclose.storage.scores import LiveRecord, live_record
    from nextclose.storage.symbols import find_symbols, read_symbols, states

    stored, live = read_symbols(store), live_record(store, preset)
    state = states(stored, clock.now())
    figures = [field.name for field in fields(LiveRecord)]
    return [
        {"symbol": info.symbol, "state": state[info.symbol]}
        | _pick(info, _FACTS)
        | {
            "rejected": sum(info.rejected.values()),
            "rejected_by_reason": info.rejected,
            "problem": info.problem or (info.doubted and "{}: {}".format(*info.doubted)),
        }
        | _pick(live.get(info.symbol), figures, prefix="live_")
        for info in find_symbols(stored, names or sorted(stored))
    ]


def _pick(source: object, names: list[str], prefix: str = "") -> dict[str, Any]:
    return {prefix + name: getattr(source, name, None) for name in names}
