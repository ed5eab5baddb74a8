"""Bring together rows of bars that lie in several places."""

from collections.abc import Sequence

import numpy as np
import pyarrow.compute as pc

from nextclose.arrays import Index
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
