"""The command that shows the state of each stored symbol."""

from collections import Counter
from datetime import date
from typing import TYPE_CHECKING, Any

import click

from nextclose.cli import options
from nextclose.cli.output import print_records, say
from nextclose.cli.project import open_project
from nextclose.evaluation.drift import drift
from nextclose.evaluation.verdicts import SPAN, current_verdict
from nextclose.tabular import Column, Row

if TYPE_CHECKING:
    from nextclose.storage.store import Store

_FACTS = ["source", "calendar", "currency", "first_date", "last_date", "bars", "missing_days"]
_LIVE = ["count", "rmse", "naive_rmse", "error_ratio", "coverage_80", "coverage_95"]
_COLUMNS = (
    Column("Symbol", "symbol"),
    Column("State", "state"),
    Column("Last bar", "last_date"),
    Column("Source", "source"),
    Column("Calendar", "calendar"),
    Column("Bars", "bars", ","),
    Column("Missing", "missing_days", ","),
    Column("Rejected", "rejected", ","),
    Column("Model age", "model_age_days", lambda record: f"{record['model_age_days']} d"),
    Column("Verdict", "verdict"),
    Column("Bounds", "bounds_verdict"),
    Column("Live", "live_count", ","),
    Column("Error/naive", "live_error_ratio", ".3f"),
    Column("In 80%", "live_coverage_80", ".0%"),
    Column("In 95%", "live_coverage_95", ".0%"),
    Column("Drift", "drift"),
    Column("Problem", "problem"),
)


@click.command()
@options.symbols
@options.preset
@options.project
@options.as_json
def status(symbols: tuple[str, ...], as_json: bool, **project: Any) -> None:
    """Show each symbol's bars and model, and how its live forecasts have turned out.

    Error/naive is the live root mean squared error over that of forecasting no change.
    """
    from nextclose.storage.symbols import holiday_warnings, read_symbols

    opened, preset = open_project(**project)
    records = _records(opened, preset, symbols)
    print_records(records, _COLUMNS, as_json)
    for warning in holiday_warnings(read_symbols(opened).values()):
        say(warning)
    if not records:
        say("The store has no symbols yet. Add some with `nextclose ingest`.")
    if not as_json and any(record["verdict"] for record in records):
        say(SPAN)
    reasons = sum((Counter(record["rejected_by_reason"]) for record in records), Counter[str]())
    if reasons:
        listed = "; ".join(f"{reason}: {count:,}" for reason, count in reasons.most_common())
        say(f"Bars set aside or repaired, kept in rejected/: {listed}")


def _records(store: "Store", preset: str, names: tuple[str, ...]) -> list[Row]:
    from nextclose import clock
    from nextclose.storage.losses import read_losses
    from nextclose.storage.model_registry import latest_evidence
    from nextclose.storage.scores import live_record
    from nextclose.storage.symbols import find_symbols, read_symbols, states

    stored, live = read_symbols(store), live_record(store, preset)[0]
    state, evidence = states(stored, clock.now()), latest_evidence(store, preset)
    lost = {symbol: str(loss) for symbol, loss in read_losses(store).items()}
    state |= {symbol: "incomplete" for symbol in lost if not stored[symbol].retired}
    return [
        {"symbol": info.symbol, "state": state[info.symbol]}
        | {name: getattr(info, name) for name in _FACTS}
        | {
            "rejected": sum(info.rejected.values()),
            "rejected_by_reason": info.rejected,
            "problem": lost.get(info.symbol)
            or info.problem
            or (info.doubted and "{}: {}".format(*info.doubted)),
        }
        | {f"live_{name}": live.get(info.symbol, {}).get(name) for name in _LIVE}
        | _model(evidence.get(info.symbol, {}), live.get(info.symbol, {}), clock.now().date())
        for info in find_symbols(stored, names or sorted(stored))
    ]


def _model(evidence: Row, live: Row, today: date) -> dict[str, Any]:
    """A symbol's model, verdict and drift. A model's age is that of the last bar it learnt from."""
    as_of, r2 = evidence.get("model_as_of"), evidence.get("r2")
    return {
        "model_id": evidence.get("model_id"),
        "model_as_of": as_of,
        "model_age_days": as_of and (today - as_of).days,
        "verdict": current_verdict(evidence),
        "bounds_verdict": evidence.get("bounds_verdict"),
        "backtest_r2": r2,
        "drift": drift(live, r2, evidence.get("horizon") or 1),
    }
