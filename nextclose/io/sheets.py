"""The cells of a file, under their header: what the readers of every format share."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import islice

import pyarrow as pa

from nextclose.io.headers import Header, Row

SET_ENCODING = 'Set `encoding` in nextclose.toml, such as "cp1250", or save it as "CSV UTF-8".'

_HEAD_CELLS = 20_000
HEAD_ROWS = 200  # how far down a header is looked for


@dataclass(frozen=True)
class Sheet:
    """`place` words a row of `columns` as the user's editor counts it: "line 12"."""

    header: Header
    columns: list[pa.ChunkedArray]
    place: Callable[[int], str]
    separator: str | None = None
    guessed_encoding: str | None = None  # None for Unicode, which is no guess

    @property
    def encoding_hint(self) -> str:
        """For the end of a message that quotes the file's words."""
        if not self.guessed_encoding:
            return ""
        return f" It was read as {self.guessed_encoding}, which is a guess. {SET_ENCODING}"


def head_of(rows: Iterable[Row]) -> list[Row]:
    """Enough of the first rows to find the header in."""
    head: list[Row] = []
    cells = 0
    for row in islice(rows, HEAD_ROWS):
        head.append(row)
        cells += len(row)
        if cells > _HEAD_CELLS and len(head) > 10:
            break
    return head


def to_columns(rows: Iterator[Row], width: int) -> list[pa.ChunkedArray]:
    """Text columns from rows, which are padded or cut to the width."""
    chunks: list[list[pa.Array]] = [[] for _ in range(width)]
    while batch := list(islice(rows, 1 + 500_000 // max(width, 1))):
        even = (row if len(row) == width else (row + [""] * width)[:width] for row in batch)
        for held, cells in zip(chunks, zip(*even, strict=True), strict=True):
            held.append(pa.array(cells, pa.string()))
    return [pa.chunked_array(held, pa.string()) for held in chunks]
