"""Numbers as people write them: `$1,234.50`, `1.234,5`, `20,53,847`, `68.9M`, `(3.5)`."""

from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nextclose.arrays import Array, Mask
from nextclose.io.cells import filled, matches, present, refuse

_CODES = "USD|EUR|GBP|GBp|GBX|JPY|CHF|CAD|AUD|NZD|HKD|CNY|INR|BRL|PLN|SEK|NOK|DKK|KRW|MXN|ZAR"
_CURRENCY = rf"(?:[A-Z]{{0,2}}\p{{Sc}}|{_CODES}|Rs\.?|kr\.?|zł|円|元)"
_POWERS = {"%": -2, "k": 3, "K": 3, "M": 6, "Mio": 6, "B": 9, "bn": 9, "Mrd": 9, "T": 12}

# Rewritings, in order, that leave a sign, digits, marks and an exponent.
_TIDY = (
    (r"[\x{2212}\x{2013}]", "-"),
    (rf"^([-+(]?){_CURRENCY} ?| ?{_CURRENCY}(\)?)$", r"\1\2"),
    (r"^\((\d.*)\)$|^(\d.*)-$", r"-\1\2"),
)
_SUFFIX = rf"^(?P<digits>.*?\d) ?(?P<suffix>{'|'.join(_POWERS)})\.?$"
_INFINITE = "^[-+]?(inf|Inf|INF|Infinity)$"
_SPACES = r" '\x{2019}"


def _grammar(decimal: str) -> str:
    group = f"[{',' if decimal == '.' else '.'}{_SPACES}]"
    lakhs = r"|[1-9]\d?(,\d\d)+,\d{3}" if decimal == "." else ""
    whole = rf"(\d+|[1-9]\d{{0,2}}({group}\d{{3}})+{lakhs})"
    return rf"^[-+]?({whole}([{decimal}]\d*)?|[{decimal}]\d+)([eE][-+]?\d+)?$|{_INFINITE}"


def _tidied(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    """Without currency signs, and with a suffix as an exponent, which keeps 68.9M exact."""
    if not matches(cells, r"[^\d.,]").any():
        return cells
    cells = pc.utf8_normalize(cells, "NFKC")
    for pattern, replacement in _TIDY:
        cells = pc.replace_substring_regex(cells, pattern, replacement)
    if not matches(cells, _SUFFIX).any():
        return cells
    parts = pc.extract_regex(cells, _SUFFIX)
    which = pc.index_in(pc.struct_field(parts, "suffix"), pa.array(list(_POWERS)))
    power = pa.array([str(power) for power in _POWERS.values()]).take(which)
    return pc.coalesce(pc.binary_join_element_wise(pc.struct_field(parts, 0), power, "e"), cells)


def _readings(cells: pa.ChunkedArray) -> tuple[Mask, Mask]:
    """Which cells are numbers with a decimal point, and which with a decimal comma."""
    tidy = _tidied(filled(cells))
    return matches(tidy, _grammar(".")), matches(tidy, _grammar(","))


def looks_numeric(cells: pa.ChunkedArray) -> Mask:
    point, comma = _readings(cells)
    return point | comma


def is_plain(cells: pa.ChunkedArray) -> bool:
    """Whether every cell is blank, or a number as programs write it."""
    try:
        filled(cells).cast(pa.float64())
    except pa.ArrowInvalid:
        return False
    return True


def proven_decimal(cells: pa.ChunkedArray) -> str | None:
    """The decimal mark, if any cell can be read in one way only. The majority wins."""
    point, comma = _readings(cells)
    lead = int(point.sum()) - int(comma.sum())
    return None if (point == comma).all() else "." if lead >= 0 else ","


def customary_decimal(cells: pa.ChunkedArray, separator: str | None) -> str | None:
    """The decimal mark where all marked numbers are like 1.234 or 1,234, if custom settles it."""
    numbers = cells.filter(looks_numeric(cells))
    points, commas = (matches(numbers, f"[{mark}]").any() for mark in ".,")
    if separator == "," or not (commas or (points and separator == ";")):
        return "."
    if points != commas and matches(numbers, r"\d{5}").any():  # thousands go unmarked here
        return "." if points else ","
    return None


def parse_numbers(cells: pa.ChunkedArray, decimal: str | None) -> Array:
    """A column's numbers, with NaN for a blank. Without `decimal`, an ambiguous one is refused."""
    cells = filled(cells)
    if decimal == ".":
        with suppress(pa.ArrowInvalid):
            return np.asarray(cells.cast(pa.float64()))
    cells = _tidied(cells)
    if decimal is None:
        refuse(
            matches(cells, r"\d[.,]\d{3}"),
            "fits both a decimal mark and a thousands mark, as do all such numbers in the file. "
            'Set decimal = "." or decimal = ",".',
        )
    mark = decimal or "."
    like = f"1234{mark}5"
    refuse(
        present(cells) & ~matches(cells, _grammar(mark)),
        f"is no number. Write it like {like}, as in the rest of the file, or leave it empty.",
    )
    cells = pc.replace_substring_regex(cells, f"[{_SPACES}{',' if mark == '.' else '.'}]", "")
    return np.asarray(pc.replace_substring(cells, ",", ".").cast(pa.float64()))
