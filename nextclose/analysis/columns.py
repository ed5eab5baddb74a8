"""A caller's columns, checked and lined up as one sample with names."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from nextclose.analysis.flags import Category, category_of, truth_values
from nextclose.arrays import Array, Index, Mask
from nextclose.errors import InputError
from nextclose.linear.least_squares import Sample

CONSTANT = "const"
_LARGEST = 1e100  # beyond it, squares and their products overflow


@dataclass(frozen=True, eq=False)
class NamedSample:
    """A regression's complete rows and their names. `kept` marks them among those passed."""

    sample: Sample
    y_name: str
    x_names: tuple[str, ...]
    index: pd.Index
    kept: Mask
    gappiest: str | None  # the column with the most gaps, if any has one
    inputs: tuple[str, ...]  # the caller's columns that `x_names` come from
    categories: Mapping[str, Category]

    @property
    def terms(self) -> tuple[str, ...]:
        return (CONSTANT, *self.x_names) if self.sample.intercept else self.x_names

    def only(self, wanted: Mask) -> "NamedSample":
        """The same rows, with only the marked columns of X."""
        data = self.sample.data[:, np.concatenate([[True], wanted, [True]])]
        names = tuple(name for name, keep in zip(self.x_names, wanted, strict=True) if keep)
        inputs = tuple(name for name in self.inputs if set(self.terms_of(name)) & set(names))
        categories = {name: each for name, each in self.categories.items() if name in inputs}
        sample = replace(self.sample, data=data)
        return replace(self, sample=sample, x_names=names, inputs=inputs, categories=categories)

    def terms_of(self, name: str) -> tuple[str, ...]:
        """A category's flags, or any other name by itself."""
        return self.categories[name].flags if name in self.categories else (name,)

    def base_notes(self) -> list[str]:
        """A sentence on the base level of each category."""
        return [category.note(self.x_names) for category in self.categories.values()]

    def new_rows(self, given: Any, index: pd.Index | None) -> Array:
        """(rows, regressors), from a table of the `inputs` in their order."""
        names, table = _read_table(given, "X", None)
        if len(names) != len(self.inputs):
            raise InputError(f"X has {len(names)} columns, and the fit uses {len(self.inputs)}.")
        values = _values(table, self.inputs, self.categories)
        complete_rows(values, self.inputs, pd.RangeIndex(len(values)) if index is None else index)
        if not self.categories:
            return values
        terms, values = _flagged(self.inputs, values, self.categories)
        return values[:, [terms.index(name) for name in self.x_names]]

    def codes(self, labels: Any, name: str) -> Index:
        """Number the complete rows' labels from 0. `labels` has one for each row passed."""
        values = labels if isinstance(labels, pd.Series | pd.Index) else np.asarray(labels)
        if values.shape != self.kept.shape:
            raise InputError(f"{name} needs one label for each of the {len(self.kept)} rows.")
        codes: Index = pd.factorize(values[self.kept])[0]
        if codes.min() < 0:
            raise InputError(f"{name} has missing labels. Give every row one.")
        return codes

    def require_rows(self, coefficients: int) -> None:
        if len(self.sample) <= coefficients:
            raise InputError(_too_few(self.y_name, len(self.sample), coefficients + 1))


def line_up(
    y: Any, x: Any, intercept: bool, weights: Any, *, fewest: int | None = None
) -> NamedSample:
    """Match rows by label where both sides have labels, and drop those with a gap or no weight.

    `fewest` is the number of complete rows needed: by default, one more than the coefficients.
    """
    index = next((v.index for v in (y, x) if isinstance(v, pd.Series | pd.DataFrame)), None)
    y_name, target = _one_column(y, "y", index)
    x_names, regressors, categories = _read_regressors(x, index)
    if intercept and CONSTANT in x_names:
        x_names, regressors = _without_constant(x_names, regressors)
    if not (intercept or x_names):
        raise InputError("X has no columns and there is no intercept, so there is nothing to fit.")
    weight = None if weights is None else _one_column(weights, "weights", index)[1]
    for name, values in (("X", regressors), ("weights", weight)):
        if values is not None and len(values) != len(target):
            raise InputError(f"y has {len(target)} rows and {name} has {len(values)}.")
    data = np.empty((len(target), len(x_names) + 2), order="F")
    data[:, 0], data[:, 1:-1], data[:, -1] = 1, regressors, target
    index = pd.RangeIndex(len(data)) if index is None else index
    names = (CONSTANT, *x_names, y_name)
    kept = complete_rows(data, names, index) & _weighted_rows(weight, index)
    needed = fewest or len(x_names) + intercept + 1  # `_with_flags` counts the flags
    gaps = np.zeros(1, int) if kept.all() else np.isnan(data).sum(axis=0)
    gappiest = names[gaps.argmax()] if gaps.any() else None
    if kept.sum() < needed:
        cause = f" {gappiest!r} has a gap in {gaps.max()} rows." if gappiest else ""
        raise InputError(_too_few(y_name, int(kept.sum()), needed, cause))
    if not kept.all():
        data, index, weight = data[kept], index[kept], None if weight is None else weight[kept]
    if np.ptp(data[:, -1]) == 0:
        raise InputError(
            f"{y_name!r} is {data[0, -1]:g} in every row: there is nothing to explain."
        )
    sample = Sample(data, intercept, weight)
    columns = NamedSample(sample, y_name, x_names, index, kept, gappiest, x_names, {})
    return _with_flags(columns, categories, fewest) if categories else columns


def complete_rows(data: Array, names: tuple[str, ...], index: pd.Index) -> Mask:
    """The rows without a gap. An infinite value is an error."""
    if not data.size or (data.min() > -_LARGEST and data.max() < _LARGEST):
        return np.ones(len(data), bool)
    if (huge := (data >= _LARGEST) | (data <= -_LARGEST)).any():
        row, column = np.argwhere(huge)[0]
        raise InputError(
            f"The column {names[column]!r} has the value {data[row, column]:g} in row "
            f"{row_label(index[row])}. Correct it, or leave it empty to drop the row."
        )
    return np.asarray(~np.isnan(data).any(axis=1))


def row_label(label: Any) -> str:
    """A row's label for a message: a date has no time if it is midnight."""
    return str(label).removesuffix(" 00:00:00")


def _read_table(
    given: Any, role: str, index: pd.Index | None
) -> tuple[tuple[str, ...], Array | pd.DataFrame]:
    """Names and (rows, columns) values, from a frame, a series, a dict of columns or an array.

    Plain numbers come as an array, and anything else as a frame that keeps each column's type.
    """
    if isinstance(given, pd.Series | pd.DataFrame) and index is not None:
        given = _in_order_of(index, given, role)
    try:
        table = pd.DataFrame(given) if isinstance(given, dict) else given
        values = np.asarray(table)
    except ValueError as error:
        raise InputError(f"{role} is no table: {error}") from None
    if values.ndim not in (1, 2):
        raise InputError(f"{role} must be a column or a table, and has {values.ndim} dimensions.")
    values = values[:, None] if values.ndim == 1 else values
    names = _names(table, role, values.shape[1])
    types = table.dtypes if isinstance(table, pd.DataFrame) else [getattr(table, "dtype", None)]
    categorical = any(isinstance(kind, pd.CategoricalDtype) for kind in types)
    if values.dtype.kind in "fiub" and not categorical:
        return names, values.astype(float, copy=False)
    if categorical or isinstance(table, pd.DataFrame):
        return names, pd.DataFrame(table)
    if values.dtype.kind == "U":  # NumPy has spelt out any NaN among the text
        values = np.asarray(table, object).reshape(values.shape)
    return names, pd.DataFrame(values)


def _read_regressors(
    given: Any, index: pd.Index | None
) -> tuple[tuple[str, ...], Array, dict[str, Category]]:
    names, table = _read_table(given, "X", index)
    categories = {}
    if isinstance(table, pd.DataFrame):
        found = (category_of(table.iloc[:, at], name) for at, name in enumerate(names))
        categories = {category.name: category for category in found if category}
    return names, _values(table, names, categories), categories


def _values(
    table: Array | pd.DataFrame, names: tuple[str, ...], categories: Mapping[str, Category]
) -> Array:
    """(rows, columns) numbers, in which a category is one column of codes."""
    if isinstance(table, np.ndarray) and not categories:
        return table
    values = np.empty(table.shape, order="F")
    for at, (name, (_, column)) in enumerate(zip(names, pd.DataFrame(table).items(), strict=True)):
        coded = categories[name].codes(column) if name in categories else truth_values(column)
        values[:, at] = _numbers(column, name) if coded is None else coded
    return values


def _flagged(
    names: tuple[str, ...], values: Array, categories: Mapping[str, Category]
) -> tuple[tuple[str, ...], Array]:
    """The names and columns, with each category's flags in place of its codes."""
    terms, parts = list[str](), []
    for name, column in zip(names, values.T, strict=True):
        category = categories.get(name)
        terms += category.flags if category else [name]
        parts.append(category.flag_values(column) if category else column)
    if len(set(terms)) < len(terms):
        twice = next(term for term in terms if terms.count(term) > 1)
        raise InputError(f"The column {twice!r} has the name of a flag. Rename or drop it.")
    return tuple(terms), np.column_stack(parts)


def _with_flags(
    columns: NamedSample, found: Mapping[str, Category], fewest: int | None
) -> NamedSample:
    """Turn codes into flags. The rows are complete, so a level of dropped rows gets none."""
    sample, categories = columns.sample, dict[str, Category]()
    x = sample.data[:, 1:-1].copy()
    for at, name in enumerate(columns.inputs):
        if name in found:
            has_base = bool(sample.intercept or categories)
            categories[name], x[:, at] = found[name].among(x[:, at], has_base)
    names, x = _flagged(columns.inputs, x, categories)
    if not fewest:
        columns.require_rows(len(names) + sample.intercept)
    data = np.asfortranarray(np.column_stack([sample.data[:, 0], x, sample.y]))
    return replace(columns, sample=replace(sample, data=data), x_names=names, categories=categories)


def _names(table: Any, role: str, count: int) -> tuple[str, ...]:
    if isinstance(table, pd.DataFrame):
        names = tuple(map(str, table.columns.tolist()))
    elif isinstance(table, pd.Series) and table.name is not None:
        names = (str(table.name),)
    else:
        names = tuple(f"x{i + 1}" if role == "X" else role for i in range(count))
    if len(set(names)) < count:
        twice = next(name for name in names if names.count(name) > 1)
        raise InputError(f"{role} has two columns named {twice!r}. Rename or drop one.")
    return names


def _one_column(given: Any, role: str, index: pd.Index | None) -> tuple[str, Array]:
    names, table = _read_table(given, role, index)
    if len(names) != 1:
        raise InputError(f"{role} must be one column, and has {len(names)}.")
    return names[0], _values(table, names, {})[:, 0]


def _in_order_of(index: pd.Index, given: Any, role: str) -> Any:
    if given.index.equals(index):
        return given
    if not (index.is_unique and given.index.is_unique and index.isin(given.index).any()):
        raise InputError(
            f"The row labels of {role} do not match those of y. Give both the same index, or "
            "pass arrays to match rows by position."
        )
    return given.reindex(index)


def _numbers(values: pd.Series, name: str) -> Array:
    if values.dtype.kind in "fiub":
        return values.to_numpy(float, na_value=np.nan)
    column = values.astype(object)
    numbers = pd.to_numeric(column, errors="coerce")
    wrong = column[numbers.isna() & column.notna()]
    if len(wrong) or numbers.dtype.kind == "c":
        raise InputError(
            f"The column {name!r} holds {str([*wrong, *column][0])!r}, which is no real number. "
            "Correct it, or leave the column out."
        )
    return numbers.to_numpy(float, na_value=np.nan)


def _without_constant(names: tuple[str, ...], x: Array) -> tuple[tuple[str, ...], Array]:
    """Drop a column of ones named "const", which statsmodels' users add for the intercept."""
    at = names.index(CONSTANT)
    if (x[~np.isnan(x[:, at]), at] != 1).any():
        raise InputError(f"The column {CONSTANT!r} has the intercept's name. Rename it.")
    return names[:at] + names[at + 1 :], np.delete(x, at, axis=1)


def _weighted_rows(weights: Array | None, index: pd.Index) -> Mask | bool:
    if weights is None:
        return True
    complete_rows(weights[:, None], ("weights",), index)
    if (weights < 0).any():
        raise InputError(f"The weight of row {row_label(index[weights < 0][0])} is negative.")
    return weights > 0


def _too_few(y_name: str, rows: int, needed: int, cause: str = "") -> str:
    return (
        f"Too few rows to fit {y_name!r}: {rows} complete, and it takes at least {needed}.{cause} "
        "Use more rows or fewer columns."
    )
