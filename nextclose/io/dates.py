"""Dates and times as people write them, read in one way for a whole column."""

from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from nextclose.arrays import Array, Days, Index, Mask, Times
from nextclose.io.cells import CellError, filled, is_text, matches, present, refuse
from nextclose.io.columns import fold

Integers = NDArray[np.int64]

ORDERS = ("day-first", "month-first")
_DAY = 86_400
_FIRST, _LAST = np.datetime64("1700-01-01", "s"), np.datetime64("2200-01-01", "s")
_NO_DATE = "is no date. Write it like 2024-03-08."

# How the months' names begin in English, German, Dutch, French, Italian, Spanish, Portuguese and
# Polish.
_MONTHS = (
    *("jan ene gen sty", "feb fev lut", "mar mrz maa mrt", "apr abr avr kwi"),
    *("may mai mag mei maj", "jun juin giu cze", "jul juil lug lip", "aug ago aou sie"),
    *("sep set wrz", "oct okt out ott paz", "nov lis", "dec dez dic gru"),
)
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? )?"
_GAP = r"(?:st|nd|rd|th)?(?: de |[-/., 年月년월]+)"
_CLOCK = (
    r"(?:(?:t|,? +)(?P<hour>\d\d?)[:.]?(?P<minute>\d\d)(?:[:.]?(?P<second>\d\d)(?:[.,]\d+)?)?"
    r" ?(?P<half>[ap]m)?)?"
    r" ?(?P<utc>z|utc|gmt)?(?:(?P<sign>[-+])(?P<hours>\d\d?):?(?P<minutes>\d\d)?| [a-z]{1,3}t)?"
)
_WORD = "[a-zà-ž]{3,}"
_DATE = (
    rf"^{_WEEKDAY}(?P<a>\d{{4}}|\d\d?|{_WORD}){_GAP}(?P<b>\d\d?|{_WORD}){_GAP}"
    rf"(?P<c>\d{{4}}|\d\d?)[.日일]?{_CLOCK}$"
)
_SPELL_OUT = (
    (r"^((?:1[789]|2[01])\d\d)([01]\d)([0-3]\d)(?:\.0)?($|[t ])", r"\1-\2-\3\4"),
    (r"^(\d\d?)([a-z]{3})(\d{2,4})", r"\1-\2-\3"),
)
# Dates as numbers: the range that tells them apart, seconds for each unit, and 1970-01-01.
_COUNTS = (
    (1e4, 8e4, _DAY, 25_569),  # a spreadsheet's days
    *((1e8 * unit, 5e9 * unit, 1 / unit, 0) for unit in (1, 1e3, 1e6, 1e9)),  # Unix time
)


class OpenOrderError(CellError):
    """Nothing in the column says whether the day or the month comes first."""


@dataclass(frozen=True)
class Stamps:
    """Times as written, and their offsets from UTC in seconds: NaN where none is written."""

    local: Times
    offset: Array

    @cached_property
    def days(self) -> Days:
        return self.local.astype("datetime64[D]")

    @property
    def utc(self) -> Times:
        """The times in UTC. One without an offset is as written."""
        return np.asarray(self.local - np.nan_to_num(self.offset).astype("timedelta64[s]"))

    @property
    def has_offset(self) -> bool:
        """Whether every date has an offset."""
        known = ~np.isnat(self.local)
        return bool(known.any() and not np.isnan(self.offset[known]).any())


def looks_dated(cells: pa.ChunkedArray) -> Mask:
    """Which cells have the shape of a date, bare numbers aside."""
    return matches(pc.utf8_lower(filled(cells)), _DATE)


def parse_dates(cells: pa.ChunkedArray, order: str | None = None) -> Stamps:
    """A column's dates, with NaT for a blank. `order` settles 03/04/2024 if the column does not."""
    if pa.types.is_temporal(cells.type):
        stamps = _from_typed(cells)
    else:
        stamps = _from_text(filled(cells if is_text(cells) else _spelt(cells)), order)
    refuse((stamps.local < _FIRST) | (stamps.local >= _LAST), "is not between 1700 and 2200.")
    return stamps


def proven_order(cells: pa.ChunkedArray) -> str | None:
    """The order of day and month, if only one fits the column."""
    parts = _DateParts(pc.unique(filled(cells)).drop_null())
    fits = [order for order in ORDERS if not np.isnat(parts.days(order)).any()]
    return fits[0] if len(fits) == 1 else None


def _spelt(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    try:
        return cells.cast(pa.string())
    except pa.ArrowException:
        raise CellError(0, _NO_DATE) from None


def _from_typed(cells: pa.ChunkedArray) -> Stamps:
    if not (pa.types.is_timestamp(cells.type) or pa.types.is_date(cells.type)):
        raise CellError(0, _NO_DATE)
    if getattr(cells.type, "tz", None) is None:
        return Stamps(_seconds(cells), np.broadcast_to(np.nan, len(cells)))
    local = _seconds(pc.local_timestamp(cells))
    return Stamps(local, (local - _seconds(cells)) / np.timedelta64(1, "s"))


def _seconds(cells: pa.ChunkedArray) -> Times:
    return np.asarray(cells.cast(pa.timestamp("s"), safe=False))


def _from_text(cells: pa.ChunkedArray, order: str | None) -> Stamps:
    """Parse dates in text, each distinct spelling once."""
    distinct = pc.unique(cells).drop_null()
    rows = np.asarray(pc.index_in(cells, distinct).fill_null(len(distinct)))
    try:
        stamps = _from_distinct(distinct, order)
    except CellError as error:
        error.row = int((rows == error.row).argmax())
        raise
    local = np.append(stamps.local, np.datetime64("NaT", "s"))
    return Stamps(local[rows], np.append(stamps.offset, np.nan)[rows])


def _from_distinct(cells: pa.Array, order: str | None) -> Stamps:
    with suppress(pa.ArrowInvalid):
        return _from_typed(cells.cast(pa.date32()))
    if counted := _from_six_digits(cells) or _from_counts(cells):
        return counted
    if matches(cells, r"^\d{4}-\d\d$").all():
        cells = pc.binary_join_element_wise(cells, "01", "-")
    parts = _DateParts(cells)
    return Stamps(parts.settle(order) + parts.clock(), parts.offset())


def _from_counts(cells: pa.Array) -> Stamps | None:
    try:
        counts = np.asarray(pc.replace_substring(cells, ",", ".").cast(pa.float64()))
    except pa.ArrowInvalid:
        return None
    # Before 1973, only the steps between Unix times show their unit.
    daily = [(-high, high, s, 0) for _, high, s, _ in _COUNTS[1:] if _are_days_apart(counts * s)]
    for low, high, seconds, epoch in daily or _COUNTS:
        within = (counts >= low) & (counts < high)
        if within.mean() > 0.5:
            refuse(~within, _NO_DATE)
            local = np.round((counts - epoch) * seconds).astype(np.int64).view("datetime64[s]")
            return Stamps(local, np.full(len(local), np.nan if epoch else 0.0))
    return None


def _are_days_apart(seconds: Array) -> bool:
    """Whether most of these moments follow each other by one to four whole days."""
    with np.errstate(all="ignore"):
        steps = np.abs(np.diff(seconds)).round() / _DAY
    return bool(2 * np.isin(steps, (1, 2, 3, 4)).sum() > len(steps))


def _from_six_digits(cells: pa.Array) -> Stamps | None:
    """Dates such as 231113, in the one order in which they follow each other day by day."""
    if not matches(cells, r"^\d{6}$").all():
        return None
    readings = []
    for spelling in (r"\3/\2/\1", r"\1/\2/\3", r"\2/\1/\3"):
        spelt = pc.replace_substring_regex(cells, r"(..)(..)(..)", spelling)
        days = _DateParts(spelt).days("day-first").astype("datetime64[s]")
        if not np.isnat(days).any() and _are_days_apart(days.view(np.int64).astype(float)):
            readings.append(days)
    if len(readings) != 1:
        raise CellError(0, "is a date whose year may come first or last. Write it like 2024-03-08.")
    return Stamps(readings[0], np.full(len(cells), np.nan))


class _DateParts:
    """Dates taken apart into three parts, a, b and c, and a clock."""

    def __init__(self, cells: pa.Array) -> None:
        self.cells = pc.utf8_lower(pc.utf8_normalize(cells, "NFKC"))
        for pattern, replacement in _SPELL_OUT:
            self.cells = pc.replace_substring_regex(self.cells, pattern, replacement)
        self.found = pc.extract_regex(self.cells, _DATE)
        self.year_first = self.has("a", r"\d{4}")
        self.named_first, self.named_second = self.has("a", _WORD), self.has("b", _WORD)
        self.open = present(self.found) & ~(self.year_first | self.named_first | self.named_second)

    def has(self, part: str, pattern: str = ".") -> Mask:
        return matches(pc.struct_field(self.found, part), pattern)

    def number(self, part: str) -> Integers:
        """A part of each date as a number: 0 where it is absent, or names no month."""
        coded = pc.struct_field(self.found, part).fill_null("").dictionary_encode()
        words = coded.dictionary.to_pylist()
        values = np.array([int(w) if w.isdecimal() else _month(w) for w in words], np.int64)
        rows: Index = np.asarray(coded.indices)
        return values[rows]

    def days(self, order: str) -> Days:
        """The days that the parts give in this order, or NaT."""
        a, b, c = (self.number(part) for part in "abc")
        month_first = self.named_first | (self.open & (order == "month-first"))
        year = np.where(self.year_first, a, c)
        year += np.where(self.year_first | (year > 99), 0, np.where(year < 50, 2000, 1900))
        month = np.where(month_first, a, b)
        day = np.where(self.year_first, c, np.where(month_first, b, a))
        months = ((year - 1970) * 12 + month - 1).astype("datetime64[M]")
        days = months.astype("datetime64[D]") + (day - 1).astype("timedelta64[D]")
        valid = (month >= 1) & (month <= 12) & (days.astype("datetime64[M]") == months)
        valid &= ~(self.named_first & self.named_second)
        return np.where(valid, days, np.datetime64("NaT", "D"))

    def settle(self, order: str | None) -> Days:
        """The days in the one order that fits them all."""
        if self.open.any() and self.year_first.any():
            # A spreadsheet converts the dates that fit its own order, swapping day and month.
            refuse(
                min(self.open, self.year_first, key=np.count_nonzero),
                "is spelt unlike the other dates, so a spreadsheet may have swapped days and "
                "months in some. Download the file again, or write every date like 2024-03-08.",
            )
        readings = {name: self.days(name) for name in ORDERS}
        best, other = sorted(
            ORDERS, key=lambda name: (np.isnat(readings[name]).sum(), name != order)
        )
        like = f"is no date in a file whose dates are {best}. Correct it."
        bad = np.isnat(readings[best])
        refuse(bad & ~self.open, _NO_DATE)
        refuse(bad, like)
        if self._year_may_lead(readings[best]):
            raise CellError(0, "seems to start with a two-digit year. Write dates like 2024-03-08.")
        differ = readings[best] != readings[other]
        dotted = matches(self.cells, r"^\d+\. ?\d+\.").all()  # nobody writes these month-first
        if differ.any() and not (order or dotted or np.isnat(readings[other]).any()):
            raise OpenOrderError(int(differ.argmax()), "")
        return readings[best]

    def _year_may_lead(self, days: Days) -> bool:
        """Whether dates such as 24-01-16 are in order only if their year comes first."""
        if not self.open.all() or self.has("c", r"\d{4}").any():
            return False
        key = self.number("a") * 10_000 + self.number("b") * 100 + self.number("c")
        return len(days) > 10 and _in_order(key) and not _in_order(days)

    def clock(self) -> Times:
        hour, minute, second = (self.number(part) for part in ("hour", "minute", "second"))
        refuse((hour > 23) | (minute > 59) | (second > 60), "has no valid time of day.")
        hour = np.where(self.has("half"), hour % 12 + 12 * self.has("half", "p"), hour)
        return np.asarray(hour * 3600 + minute * 60 + np.minimum(second, 59), "timedelta64[s]")

    def offset(self) -> Array:
        size = self.number("hours") * 3600 + self.number("minutes") * 60
        refuse(size > 14 * 3600, "has no valid offset from UTC.")
        signed = np.where(self.has("sign", "-"), -size, size)
        return np.where(self.has("sign") | self.has("utc"), signed, np.nan)


def _in_order(values: np.ndarray) -> bool:
    return bool((values[1:] >= values[:-1]).all() or (values[1:] <= values[:-1]).all())


def _month(word: str) -> int:
    folded = fold(word)
    found = (n for n, names in enumerate(_MONTHS, 1) if folded.startswith(tuple(names.split())))
    return next(found, 0)
