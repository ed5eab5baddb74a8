"""A column's cells as text: which are blank, and which one is at fault."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nextclose.arrays import Mask

# How each source writes "no value". Each mark also counts in capitals, and in small letters.
_MARKS = {
    "people": ("", ".", "..", "-", "--", "---", "\N{EN DASH}", "\N{EM DASH}", "n/a", "n.a.", "nd"),
    "people, abroad": ("n/d", "n.d.", "k.A.", "\N{FULLWIDTH HYPHEN-MINUS}"),
    "programs": ("null", "na", "NaN", "NaT", "None", "<NA>", "\\N", "-nan"),
    "Excel": ("#N/A", "#NV", "#N/D", "#N/B", "#I/T", "#SAKNAS!", "#YOK"),
    "Bloomberg": (
        *("#N/A N/A", "#N/A N.A.", "#N/A N Ap", "#N/A History", "#N/A Field Not Applicable"),
        *("#N/A Invalid Security", "#N/A Invalid Field"),
    ),
}
BLANKS = frozenset(
    spell(mark)
    for marks in _MARKS.values()
    for mark in marks
    for spell in (str, str.lower, str.upper, str.capitalize)
)
_BLANKS = pa.array(sorted(BLANKS))


class CellError(Exception):
    """A cell cannot be read. The table that holds it adds the file, line, column and value."""

    def __init__(self, row: int, complaint: str) -> None:
        super().__init__(complaint)
        self.row = row


def refuse(bad: Mask, complaint: str) -> None:
    if bad.any():
        raise CellError(int(bad.argmax()), complaint)


def is_text(cells: pa.ChunkedArray) -> bool:
    return cells.type in (pa.string(), pa.large_string())


def trimmed(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    """The cells with plain spaces inside, and none around."""
    held = [np.frombuffer(chunk.buffers()[2] or b"", np.int8) for chunk in cells.chunks]
    if all(text.min(initial=127) > ord(" ") for text in held):
        return cells
    return pc.utf8_trim_whitespace(pc.replace_substring(cells, "\xa0", " "))


def filled(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    """The cells trimmed, with null for every spelling of "no value"."""
    cells = trimmed(cells)
    blank = pc.is_in(cells, _BLANKS)
    return pc.if_else(blank, None, cells) if pc.any(blank).as_py() else cells


def matches(cells: pa.ChunkedArray, pattern: str) -> Mask:
    """Which cells match a regular expression. A null does not."""
    return np.asarray(pc.match_substring_regex(cells, pattern).fill_null(False), bool)


def present(cells: pa.ChunkedArray) -> Mask:
    return np.asarray(pc.is_valid(cells), bool)
