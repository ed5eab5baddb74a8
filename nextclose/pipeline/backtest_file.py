"""A backtest's rows on their way to one Parquet file, so that memory holds only a few batches."""

from collections.abc import Sequence
from itertools import chain
from pathlib import Path
from uuid import uuid4

import pyarrow as pa
import pyarrow.parquet as pq

from nextclose.evaluation.evidence import ErrorSums, sum_errors
from nextclose.model.forecasts import BACKTEST_COLUMNS, Forecasts
from nextclose.outfile import replacing


def score_and_park(
    wanted: frozenset[str], folder: Path | None, forecasts: Forecasts
) -> tuple[ErrorSums, Path | None]:
    """Sum the errors, and write the wanted symbols' rows to a new file in `folder`, if any.

    Every symbol is scored, since verdicts are corrected across all.
    """
    file = folder / f"{uuid4().hex}.arrow" if folder else None
    if file:
        table = forecasts.only(wanted).to_arrow(BACKTEST_COLUMNS)
        with pa.ipc.new_file(file, table.schema) as writer:
            writer.write(table)
    return sum_errors(forecasts, wanted), file


def join_files(files: Sequence[Path], out: Path) -> None:
    """Write the parked rows to one Parquet file, which appears whole or not at all."""
    tables = (pa.ipc.open_file(pa.OSFile(str(file))).read_all() for file in files)
    first = next(tables)
    repetitive = ["preset", "symbol", "calendar", "origin_date", "target_date"]
    with (
        replacing(out) as new,
        pq.ParquetWriter(new, first.schema, use_dictionary=repetitive) as writer,
    ):
        for table in chain([first], tables):
            writer.write(table)
