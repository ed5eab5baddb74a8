"""Rows from price files, parked until every file has been read.

A file may hold any symbols in any order, whereas a shard is written once. Parking lets a bad file
stop the run before anything is stored. Rows wait in memory while there is room, and then on disk.

There they are NumPy records, so that a symbol's are one plain read. Arrow IPC slices a batch
only through a memory map: for one symbol of 2,400 in 1,000 one-day files, that made the whole
154 MB resident, and collecting took 1.4 times as long.
"""

from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cache
from itertools import groupby
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np

from nextclose.bars.arrivals import Delivery
from nextclose.bars.grouping import end_to_end
from nextclose.bars.table import ROW_FIELDS, Bars
from nextclose.outfile import writing

HELD_ROWS = 13_000_000  # in memory, at some 60 bytes each

_BLOCK = 8192  # rows, whose records stay in the processor's cache while they are filled
_ROW = np.dtype(
    [(name, {"date": "datetime64[D]", "rebased": "?"}.get(name, "f8")) for name in ROW_FIELDS],
    align=True,
)


class Piece(NamedTuple):
    """Consecutive parked rows of one symbol, from one price file.

    They lie in `place`: some bars from the row `offset` on, or a spill file from that byte on.
    """

    origin: Path
    saved: datetime
    place: Bars | str
    offset: int
    rows: int


@dataclass
class Parking:
    """An open spill file, and for how many more rows there is `room` in memory."""

    spill: BinaryIO
    room: int

    def park(self, origin: Path, saved: datetime, chunks: Iterable[Bars]) -> dict[str, list[Piece]]:
        """Take a price file's rows, and say where each symbol's are."""
        pieces: dict[str, list[Piece]] = {}
        for bars in chunks:
            self.room -= len(bars)
            place: Bars | str = replace(bars, columns={})
            offsets = bars.starts[:-1]
            if self.room < 0:
                place, offsets = self.spill.name, self.spill.tell() + offsets * _ROW.itemsize
                self._spill(bars)
            for symbol, at, count in zip(
                bars.symbols, offsets.tolist(), bars.counts.tolist(), strict=True
            ):
                pieces.setdefault(symbol, []).append(Piece(origin, saved, place, at, count))
        return pieces

    def _spill(self, bars: Bars) -> None:
        for start in range(0, len(bars), _BLOCK):
            rows = np.empty(min(_BLOCK, len(bars) - start), _ROW)
            for name in ROW_FIELDS:
                rows[name] = getattr(bars, name)[start : start + _BLOCK]
            with writing(Path(self.spill.name)):
                self.spill.write(rows.view(np.uint8).data)
                self.spill.flush()


def collect(symbol: str, pieces: Sequence[Piece]) -> tuple[Delivery, ...]:
    """A symbol's parked rows, file by file. The file that ends last, the newest basis, is last."""
    with ExitStack() as stack:
        opened = cache(lambda name: stack.enter_context(Path(name).open("rb")))
        files = [
            Delivery(_joined(symbol, [_load(piece, opened) for piece in own]), saved, str(origin))
            for (origin, saved), own in groupby(pieces, lambda piece: (piece.origin, piece.saved))
        ]
    files = sorted((f for f in files if len(f.bars)), key=lambda f: (f.bars.date[-1], f.saved))
    runs: list[list[Delivery]] = []
    for file in files:
        # Files of one day each simply continue each other, and there may be thousands.
        before, bars = (runs[-1][-1] if runs else file).bars, file.bars
        if not (len(before) == len(bars) == 1 and before.date[0] < bars.date[0]):
            runs.append([])
        runs[-1].append(file)
    return tuple(
        run[-1]._replace(
            bars=_joined(symbol, [[getattr(f.bars, n) for n in ROW_FIELDS] for f in run])
        )
        if run[1:]
        else run[0]
        for run in runs
    )


def _load(piece: Piece, opened: Callable[[str], BinaryIO]) -> list[np.ndarray]:
    """A piece's columns, in the order of ROW_FIELDS."""
    if isinstance(piece.place, Bars):
        own = slice(piece.offset, piece.offset + piece.rows)
        return [getattr(piece.place, name)[own] for name in ROW_FIELDS]
    opened(piece.place).seek(piece.offset)
    rows = np.frombuffer(opened(piece.place).read(piece.rows * _ROW.itemsize), _ROW)
    return [rows[name].copy() for name in ROW_FIELDS]


def _joined(symbol: str, parts: Sequence[Sequence[np.ndarray]]) -> Bars:
    """The bars of these parts' columns, oldest first."""
    bars = Bars.of_symbol(symbol, map(end_to_end, zip(*parts, strict=True)))
    days = bars.date.view(np.int64)
    return bars.in_order() if (days[1:] < days[:-1]).any() else bars
