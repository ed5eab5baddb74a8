"""Rows from price files, parked on disk until every file has been read.

A file may hold any symbols in any order, whereas a shard is written once. Parking keeps memory
bounded, and lets a bad file stop the run before anything is stored.

Rows are parked as NumPy records, so that a symbol's are one plain read. Arrow IPC slices a batch
only through a memory map: for one symbol of 2,400 in 1,000 one-day files, that made the whole
154 MB resident, and collecting took 1.4 times as long.
"""

from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack
from datetime import datetime
from functools import cache
from itertools import groupby
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np

from nextclose.bars.arrivals import Delivery
from nextclose.bars.table import ROW_FIELDS, Bars
from nextclose.outfile import writing

_ROW = np.dtype(
    [(name, {"date": "datetime64[D]", "rebased": "?"}.get(name, "f8")) for name in ROW_FIELDS],
    align=True,
)


class Piece(NamedTuple):
    """Consecutive parked rows of one symbol, from one price file."""

    origin: Path
    saved: datetime
    spill: str
    offset: int
    rows: int


def park(
    spill: BinaryIO, origin: Path, saved: datetime, chunks: Iterable[Bars]
) -> dict[str, list[Piece]]:
    """Append a price file's rows to an open spill file, and say where each symbol's are."""
    pieces: dict[str, list[Piece]] = {}
    for bars in chunks:
        rows = np.empty(len(bars), _ROW)
        for name in ROW_FIELDS:
            rows[name] = getattr(bars, name)
        offsets = (spill.tell() + bars.starts[:-1] * _ROW.itemsize).tolist()
        for symbol, offset, count in zip(bars.symbols, offsets, bars.counts.tolist(), strict=True):
            pieces.setdefault(symbol, []).append(Piece(origin, saved, spill.name, offset, count))
        with writing(Path(spill.name)):
            spill.write(rows.view(np.uint8).data)
            spill.flush()
    return pieces


def collect(symbol: str, pieces: Sequence[Piece]) -> tuple[Delivery, ...]:
    """A symbol's parked rows, file by file. The file that ends last, the newest basis, is last."""
    with ExitStack() as stack:
        opened = cache(lambda name: stack.enter_context(Path(name).open("rb")))
        by_file = groupby(pieces, lambda piece: (piece.origin, piece.saved))
        files = [(saved, _load(own, opened), str(origin)) for (origin, saved), own in by_file]
    files = sorted((f for f in files if len(f[1])), key=lambda f: (f[1]["date"][-1], f[0]))
    runs: list[list[tuple[datetime, np.ndarray, str]]] = []
    for saved, rows, origin in files:
        # Files of one day each simply continue each other, and there may be thousands.
        before = runs[-1][-1][1] if runs else rows
        if not (len(before) == len(rows) == 1 and before["date"][0] < rows["date"][0]):
            runs.append([])
        runs[-1].append((saved, rows, origin))
    return tuple(
        Delivery(_bars(symbol, [rows for _, rows, _ in run]), run[-1][0], run[-1][2])
        for run in runs
    )


def _load(pieces: Iterable[Piece], opened: Callable[[str], BinaryIO]) -> np.ndarray:
    """One price file's rows of one symbol, oldest first."""
    parts = []
    for piece in pieces:
        opened(piece.spill).seek(piece.offset)
        parts.append(opened(piece.spill).read(piece.rows * _ROW.itemsize))
    rows = np.frombuffer(b"".join(parts), _ROW)
    days = rows["date"].view(np.int64)
    return rows[np.argsort(days, kind="stable")] if (days[1:] < days[:-1]).any() else rows


def _bars(symbol: str, parts: Sequence[np.ndarray]) -> Bars:
    rows = np.frombuffer(b"".join(part.view(np.uint8).data for part in parts), _ROW)
    return Bars.of_symbol(symbol, (rows[name].copy() for name in ROW_FIELDS))
