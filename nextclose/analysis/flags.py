"""True/False and category columns, and the 0/1 flags that stand for them in a regression."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from nextclose.arrays import Array
from nextclose.errors import InputError, suggestion
from nextclose.io.cells import filled, present
from nextclose.io.dates import looks_dated
from nextclose.io.numerals import looks_numeric

TRUTH = {"true": 1.0, "yes": 1.0, "false": 0.0, "no": 0.0}
MOST_LEVELS = 200  # room for every country, and far short of a column of IDs


@dataclass(frozen=True)
class Category:
    """A column's levels, in order. Each has a flag, but for the first if that is the base."""

    name: str
    levels: tuple[str, ...]
    has_base: bool = True

    @property
    def flags(self) -> tuple[str, ...]:
        return tuple(f"{self.name}[{level}]" for level in self.levels[self.has_base :])

    def codes(self, column: pd.Series) -> Array:
        """Each row's place among the levels, with NaN for a gap."""
        rows, values = pd.factorize(column)
        labels = [_label(value) for value in values]
        places = {level: place for place, level in enumerate(self.levels)} | {"": np.nan}
        if unseen := [label for label in labels if label not in places]:
            raise InputError(
                f"No fitted row has the level {unseen[0]!r} in the column {self.name!r}. "
                f"{suggestion(unseen[0], self.levels)}"
            )
        return np.array([*(places[label] for label in labels), np.nan])[rows]

    def flag_values(self, codes: Array) -> Array:
        """(rows, flags) of 0 and 1, from (rows,) codes. A gap gives NaN."""
        flags = codes[:, None] == np.arange(int(self.has_base), len(self.levels))
        return np.where(np.isnan(codes)[:, None], np.nan, flags)

    def among(self, codes: Array, has_base: bool) -> tuple["Category", Array]:
        """With only the levels of these complete rows, and the rows' codes among those."""
        used, places = np.unique(codes.astype(int), return_inverse=True)
        if len(used) > MOST_LEVELS or len(used) == len(codes):
            raise InputError(
                f"The column {self.name!r} has {len(used):,} levels in {len(codes):,} rows, like "
                f"an ID. A category takes up to {MOST_LEVELS}, and fewer than its rows. Group "
                "them, or leave the column out."
            )
        levels = tuple(self.levels[code] for code in used)
        return Category(self.name, levels, has_base), places.astype(float)

    def note(self, fitted: Sequence[str]) -> str:
        """What the flags among the `fitted` regressors are measured from."""
        rest = "" if set(self.flags) <= set(fitted) else " Levels whose flag was left out "
        if not self.has_base:
            words = f"Without an intercept, {self.name} has no base level."
            return words + (rest and f"{rest}add nothing.")
        if not self.flags:
            return f"{self.name} is {self.levels[0]} in every row, so it has no flag."
        return f"The base level of {self.name} is {self.levels[0]}.{rest and f'{rest}join it.'}"


def category_of(column: pd.Series, name: str) -> Category | None:
    """The levels of a category column or one of text, or None if it should hold numbers."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        if column.cat.categories.inferred_type == "boolean":
            return None
        labels = list(map(_label, column.cat.categories))
    elif truth_values(column) is None and holds_levels(column, name):
        labels = sorted(map(_label, column.dropna().unique()))
    else:
        return None
    return Category(name, tuple(dict.fromkeys(filter(None, labels))))


def truth_values(column: pd.Series) -> Array | None:
    """Text that is all true/false or yes/no as 1 and 0, with NaN for a gap. Else None."""
    if column.dtype.kind in "fiub" or pd.api.types.infer_dtype(column.astype(object)) != "string":
        return None
    rows, values = pd.factorize(column)
    words, meanings = [_label(value).lower() for value in values], TRUTH | {"": np.nan}
    if not all(word in meanings for word in words):
        return None
    return np.array([*(meanings[word] for word in words), np.nan])[rows]


def holds_levels(column: pd.Series, name: str) -> bool:
    """Whether a column is text, and not numbers with faults among them. Dates are an error."""
    column = column.dropna()
    kind = pd.api.types.infer_dtype(column)
    dated = len(column) > 0 and kind in ("date", "datetime", "datetime64", "period")
    if kind == "string":
        counts = column.value_counts()
        cells = filled(pa.chunked_array([counts.index.tolist()], pa.string()))
        rows = counts.to_numpy()[present(cells)]
        numeric = looks_numeric(cells.drop_null())
        # By rows, a typo among few values shows. By values, so does a frequent word for a gap.
        if 2 * rows[numeric].sum() >= rows.sum() or 2 * numeric.sum() > len(numeric):
            return False
        dated = 2 * rows[looks_dated(cells.drop_null())].sum() > rows.sum()
    if dated:
        raise InputError(
            f"The column {name!r} holds {str(column.iloc[0])!r}, and dates are neither numbers "
            "nor categories. Use a count of days, or the name of the weekday or month."
        )
    return kind == "string"


def _label(value: Any) -> str:
    """A level's name. A gap turns pandas' whole numbers into floats, so 2.0 is the level 2."""
    whole = isinstance(value, float | np.floating) and float(value).is_integer()
    return str(int(value) if whole else value).strip()
