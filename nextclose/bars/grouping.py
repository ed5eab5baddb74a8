"""Bring together rows of bars that lie in several places."""

from collections.abc import Iterable, Sequence
from itertools import pairwise
from operator import attrgetter
from typing import NamedTuple

import numpy as np
import pyarrow.compute as pc
from toolz import groupby

from nextclose.arrays import Days, Index
from nextclose.bars.table import ROW_FIELDS, Bars, take_rows


def combine(parts: Sequence[Bars], symbols: Sequence[str]) -> Bars:
    """These symbols' rows from all the parts. Of each symbol, earlier parts hold earlier days.

    Joining the parts as Arrow tables and calling `sort_by` took four times as long.
    """
    parts = [part for part in parts if len(part)]
    if len(parts) < 2:
        return (parts[0] if parts else Bars.concat([])).select(symbols)
    position = {symbol: i for i, symbol in enumerate(symbols)}
    owners = [np.repeat([position.get(s, -1) for s in part.symbols], part.counts) for part in parts]
    rows, starts = group_rows(np.concatenate(owners), len(symbols))
    names = dict.fromkeys(name for part in parts for name in part.columns)
    columns = (end_to_end([getattr(part, name) for part in parts]) for name in ROW_FIELDS)
    own = {name: np.concatenate([part.column(name) for part in parts])[rows] for name in names}
    return Bars(tuple(symbols), starts, *(take_rows(c, rows) for c in columns), columns=own)


def end_to_end(columns: Sequence[np.ndarray]) -> np.ndarray:
    """Parts of a column as one. If every part lacks it, it goes on taking no memory."""
    if len(columns) == 1:
        return columns[0]
    if any(column.strides != (0,) for column in columns):
        return np.concatenate(columns)
    return np.broadcast_to(columns[0][:1], sum(map(len, columns)))


def group_rows(owner: Index, count: int) -> tuple[Index | slice, Index]:
    """The rows in order of owner, without those of -1, and where each of `count` owners starts.

    Each owner's rows keep their order. If none has to move, they are a slice.
    """
    starts = np.cumsum(np.bincount(owner + 1, minlength=count + 1))
    if (owner[1:] >= owner[:-1]).all():
        return slice(int(starts[0]), None), starts - starts[0]
    return pc.sort_indices(owner).to_numpy().view(np.intp)[starts[0] :], starts - starts[0]


class Run(NamedTuple):
    """Consecutive rows of one symbol, in some columns that are in the order of ROW_FIELDS."""

    symbol: str
    columns: Sequence[np.ndarray]
    start: int
    stop: int


def runs_of(bars: Bars, ends: Days | None = None) -> list[Run]:
    """Each symbol's rows, or those before its day in `ends`."""
    columns, edges = [getattr(bars, name) for name in ROW_FIELDS], bars.starts.tolist()
    runs = [Run(s, columns, *span) for s, span in zip(bars.symbols, pairwise(edges), strict=True)]
    if ends is None:
        return runs
    return [cut_run(run, ends[i : i + 1])[0] for i, run in enumerate(runs)]


def cut_run(run: Run, days: Days) -> list[Run]:
    """The parts before the first of some rising days, between them, and from the last one on."""
    own = run.columns[0][run.start : run.stop].view(np.int64)
    edges = [run.start, *(run.start + own.searchsorted(days.view(np.int64))).tolist(), run.stop]
    return [Run(run.symbol, run.columns, *span) for span in pairwise(edges)]


def join_runs(runs: Iterable[Run], symbols: Sequence[str]) -> Bars:
    """These symbols' bars from their runs, oldest first. It beats `combine` where runs are long."""
    own = groupby(attrgetter("symbol"), runs)
    ordered = [run for symbol in symbols for run in own.get(symbol, ()) if run.stop > run.start]
    if not ordered:
        return combine([], symbols)
    counts = (sum(run.stop - run.start for run in own.get(symbol, ())) for symbol in symbols)
    starts, tables = np.cumsum([0, *counts]), {id(run.columns): run.columns for run in ordered}

    def joined(field: int) -> np.ndarray:
        if all(columns[field].strides == (0,) for columns in tables.values()):
            return np.broadcast_to(ordered[0].columns[field][:1], starts[-1])
        return np.concatenate([columns[field][start:stop] for _, columns, start, stop in ordered])

    return Bars(tuple(symbols), starts, *map(joined, range(len(ROW_FIELDS))))
