"""What is kept of a backtest's rows, so that memory holds only a few batches of them."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from uuid import uuid4

import pyarrow as pa

from nextclose.evaluation.comparison import Losses
from nextclose.evaluation.evidence import ErrorSums, sum_errors
from nextclose.evaluation.long_short import Signals
from nextclose.export import export
from nextclose.model.forecasts import BACKTEST_COLUMNS, Forecasts
from nextclose.pipeline.scope import Scope


@dataclass(frozen=True, eq=False)
class Parked:
    """A batch's sums of errors and, if they were asked for, its signals, losses and rows."""

    errors: ErrorSums
    signals: Signals | None
    losses: Losses | None
    file: Path | None


def score_and_park(
    wanted: frozenset[str], folder: Path | None, trades: bool, compares: bool, forecasts: Forecasts
) -> Parked:
    """Sum the errors, and write the wanted symbols' rows to a new file in `folder`, if any.

    Every symbol is scored, since verdicts are corrected across all.
    """
    file, own = folder / f"{uuid4().hex}.arrow" if folder else None, forecasts.only(wanted)
    if file:
        table = own.to_arrow(BACKTEST_COLUMNS)
        with pa.ipc.new_file(file, table.schema) as writer:
            writer.write(table)
    signals, losses = Signals.of(own) if trades else None, Losses.of(own) if compares else None
    return Parked(sum_errors(forecasts, wanted), signals, losses, file)


def join_files(parked: Sequence[Parked], out: Path) -> None:
    """Write the parked rows to one file."""
    export((pa.ipc.open_file(pa.OSFile(str(each.file))).read_all() for each in parked), out)


def most_rows(found: Scope, start: date | None) -> int:
    """How many rows one preset's backtest can have."""
    return sum(
        len(universe.calendar.trading_days(first, last))
        for universe in found.universes
        for info in universe.infos
        if info.symbol in found.wanted
        and (first := max(info.first_date, start or date.min))
        <= (last := min(info.last_date, universe.last))
    )
