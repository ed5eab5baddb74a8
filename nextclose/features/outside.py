"""Outside series: macro figures, fundamentals or sentiment, read with the time of publication."""

import re
from dataclasses import replace
from datetime import timedelta
from pathlib import Path
from typing import Any, Literal, Self
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
from pydantic import Field, InstanceOf, field_serializer, field_validator, model_validator

from nextclose.arrays import Days, Index, Times
from nextclose.calendars.trading_days import get_calendar
from nextclose.errors import InputError
from nextclose.features.point_in_time import PointInTimeSeries
from nextclose.io.tables import Table, frame_as_table, read_table
from nextclose.validation import Checked

# A value lasts three usual gaps, so that two releases may be missed. The shortest life spans any
# run of holidays, and the first values get that of a yearly figure, as their spacing is unknown.
_GAPS_ALLOWED, _GAPS_SEEN, _FEWEST_GAPS = 3, 12, 3
_SHORTEST_LIFE, _FIRST_LIFE = 14, 400


class Series(Checked):
    """A table of outside values, and when each became public, for `Settings(series=...)`.

    Give one of `published`, `delay` and `at_close`. A file is read when a forecast needs it.

    Args:
        file: A CSV, Parquet or Excel table, or a pandas frame or series. With a symbol column,
            each symbol has its own values.
        column: The column of values, if several could be.
        published: The column with the date or time of each value's publication.
        delay: The days from a row's date to its publication. It counts from the day after.
        at_close: True if each value is known by every symbol's close on its own date. Or the
            calendar by whose close it is known, such as "XNYS".
        expires: The days for which a published value counts, if no newer one comes. By default
            that follows from the gaps between the series' earlier values.
        date_column: The column of dates, if it is not recognised.
        symbol_column: The column of symbols, if it is not recognised.
        timezone: That of publication times without an offset, such as "America/New_York".
        dates: "day-first" or "month-first", for a file whose dates fit both.
        decimal: "." or ",", for a file whose numbers fit both.
        encoding: Such as "cp1250", for a text file whose encoding is guessed wrongly.

    Raises:
        InputError: An argument is wrong, or not exactly one of those three is given.

    Example:
        >>> import nextclose
        >>> jobless = nextclose.Series(file="UNRATE.csv", delay=40)
        >>> macro = nextclose.Settings(features=["outside(jobless)"], series={"jobless": jobless})
        >>> macro.series["jobless"].delay
        40
    """

    file: Path | InstanceOf[Table]
    column: str | None = None
    published: str | None = None
    delay: int | None = Field(default=None, ge=0, le=10_000)
    at_close: bool | str = False
    expires: int | None = Field(default=None, ge=1, le=100_000)
    date_column: str | None = None
    symbol_column: str | None = None
    timezone: str | None = None
    dates: Literal["day-first", "month-first"] | None = None
    decimal: Literal[".", ","] | None = None
    encoding: str | None = None

    def __init__(self, /, file: Any = None, **values: Any) -> None:
        if isinstance(file, pd.DataFrame | pd.Series):
            frame = pd.DataFrame(file)
            is_dated = isinstance(frame.index, pd.DatetimeIndex) and frame.index.name is None
            file = frame_as_table(frame.rename_axis("date") if is_dated else frame, "the series")
        elif not isinstance(file, str | Path | Table):
            raise InputError("the setting 'file' is missing. Give a path, or in Python a frame.")
        super().__init__(file=file, **values)

    @property
    def path(self) -> Path:
        return self.file if isinstance(self.file, Path) else self.file.path

    @field_serializer("file")
    def _as_path(self, _: object) -> str:
        return str(self.path)

    @field_validator("delay", "expires", mode="before")
    @classmethod
    def _in_days(cls, delay: object) -> object:
        if isinstance(delay, timedelta):
            return -(-delay // timedelta(days=1))
        written = re.fullmatch(r"(\d+) *(d|days?)", str(delay).strip().lower())
        return int(written[1]) if written else delay

    @model_validator(mode="after")
    def _says_when(self) -> Self:
        if (self.published is not None) + (self.delay is not None) + bool(self.at_close) != 1:
            raise InputError(
                f"say when the values in {self.path.name} became public, since a row's date is "
                'often weeks earlier. Give one of published = "COLUMN" and delay = DAYS, such as '
                "delay = 40 for a monthly figure dated by the month's first day. For a daily "
                "signal that is known by that day's close, give at_close = true."
            )
        try:
            ZoneInfo(self.timezone or "UTC")
        except (KeyError, ValueError, OSError):
            raise InputError(f"timezone {self.timezone!r} is not like America/New_York.") from None
        return self


def read_series(series: Series) -> PointInTimeSeries | dict[str, PointInTimeSeries]:
    """One series for all symbols, or one for each."""
    if isinstance(series.file, Table):
        table = replace(series.file, dates=series.dates, decimal=series.decimal)
    else:
        table = read_table(
            series.file, dates=series.dates, decimal=series.decimal, encoding=series.encoding
        )
    symbol = table.find(series.symbol_column) if series.symbol_column else table.symbol_column
    dated = table.find(series.date_column) if series.date_column else table.date_column
    published = table.find(series.published) if series.published else None
    when = published or dated
    if when is None:
        raise InputError(f'{table.path}: no column of dates. Name it with date_column = "...".')
    values = table.numbers(_value_column(table, series, {symbol, dated, published}))
    if not np.isfinite(values).any():
        raise InputError(f"{table.path}: the column of values is empty.")
    periods = table.days(dated or when)
    times, by_day = _publication(table, series, when)
    if (undated := np.isnat(times) & np.isfinite(values)).any():
        raise InputError(f"{table.path}: {undated.sum()} values have nothing in {when!r}.")

    def in_order(rows: Index) -> PointInTimeSeries:
        rows = rows[np.lexsort((periods[rows], times[rows]))]
        # A late revision of an old period does not replace the newest period's value.
        numbers = periods[rows].view(np.int64)
        rows = rows[numbers == np.maximum.accumulate(numbers)]
        lasts = np.timedelta64(series.expires, "D") if series.expires else _lifetimes(times[rows])
        return PointInTimeSeries(times[rows], values[rows], periods[rows], lasts, by_day)

    rows = np.flatnonzero(np.isfinite(values))
    if symbol is None:
        return in_order(rows)
    owners = np.asarray(table.text(symbol), str)
    rows = rows[np.argsort(owners[rows], kind="stable")]
    names, starts = np.unique(owners[rows], return_index=True)
    return dict(zip(names.tolist(), map(in_order, np.split(rows, starts[1:])), strict=False))


def _lifetimes(times: Times | Days) -> np.ndarray:
    """For how long each value counts, from the gaps between the publications up to its own."""
    days, position = np.unique(times.astype("datetime64[D]").view(np.int64), return_inverse=True)
    usual = pd.Series(days).diff().rolling(_GAPS_SEEN, min_periods=_FEWEST_GAPS).quantile(0.75)
    lives = (_GAPS_ALLOWED * usual).clip(lower=_SHORTEST_LIFE).fillna(_FIRST_LIFE)
    return lives.to_numpy(np.int64)[position].astype("timedelta64[D]")


def _value_column(table: Table, series: Series, taken: set[str | None]) -> str:
    if series.column:
        return table.find(series.column)
    others = [name for name in table.names if name not in taken]
    if len(others) != 1:
        raise InputError(
            f'{table.path}: name the values with column = "...", one of: {", ".join(others)}.'
        )
    return others[0]


def _publication(table: Table, series: Series, column: str) -> tuple[Times | Days, bool]:
    """When each row became public, and whether only the day is known."""
    stamps = table.times(column)
    if isinstance(series.at_close, str):
        times, dated = np.full(len(table), np.datetime64("NaT", "s")), ~np.isnat(stamps.days)
        times[dated] = get_calendar(series.at_close).closes(stamps.days[dated])
        return times, False
    if series.at_close:
        return stamps.days - 1, True
    if series.delay is not None:
        return stamps.days + series.delay, True
    if not (stamps.local > stamps.days).any() or not (stamps.has_offset or series.timezone):
        return stamps.days, True
    # Midnight is what programs add to a bare day, so such a row counts from that day's end.
    bare = stamps.local == stamps.days
    stamps = replace(stamps, local=np.where(bare, stamps.days + 1, stamps.local))
    if stamps.has_offset:
        return stamps.utc, False
    # In the hour that comes twice, take the later one.
    local = pd.DatetimeIndex(stamps.local).tz_localize(
        series.timezone, ambiguous=np.zeros(len(table), bool), nonexistent="shift_forward"
    )
    return local.tz_convert(None).to_numpy("datetime64[s]"), False
