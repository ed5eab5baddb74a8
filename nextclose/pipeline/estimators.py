"""A scikit-learn regressor walked forward in the place of the price regression."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from nextclose.arrays import Array, Index
from nextclose.errors import InputError
from nextclose.linear.moments import Rows
from nextclose.model.regressions import Regression


def walk_estimator(
    estimator: Any, regression: Regression, batches: Iterable[Rows], seen: Index, first: int
) -> Array:
    """Its predictions from the origin at `first` on, each from a fit to `seen` days' rows.

    They are (symbols, days), for all the batches' symbols, whose rows are held in memory.
    """
    if not regression.features:
        raise InputError("An estimator needs at least one feature.")
    parts = [
        np.stack(np.broadcast_arrays(*r.columns, r.target, r.weight), axis=-1) for r in batches
    ]
    cells = np.concatenate(parts).swapaxes(0, 1)  # (days, symbols, values)
    predicted = np.full(cells.shape[:2], np.nan)
    symbols = range(cells.shape[1])
    for group in [slice(None)] if regression.pooled else [slice(i, i + 1) for i in symbols]:
        _walk(estimator, regression, cells[:, group], seen, first, predicted[:, group])
    return predicted.T


def _walk(
    estimator: Any, regression: Regression, cells: Array, seen: Index, first: int, predicted: Array
) -> None:
    from sklearn.base import clone
    from sklearn.utils.validation import has_fit_parameter

    used, complete = cells[..., -1] > 0, np.isfinite(cells[..., :-2].sum(axis=-1))
    rows, before = cells[used], np.append(0, used.sum(axis=1).cumsum())
    is_weighted = regression.weighted and has_fit_parameter(estimator, "sample_weight")
    ends, starts = np.unique(seen[first:], return_index=True)
    for end, start, stop in zip(ends, first + starts, [*(first + starts[1:]), None], strict=True):
        known = rows[before[max(end - (regression.window or end), 0)] : before[end]].copy()
        due = complete[start:stop]
        if len(known) >= 2 * (len(regression.features) + 1) and due.any():
            options = {"sample_weight": known[:, -1] / known[:, -1].mean()} if is_weighted else {}
            fitted = clone(estimator).fit(known[:, :-2], known[:, -2], **options)
            predicted[start:stop][due] = np.ravel(fitted.predict(cells[start:stop][due][:, :-2]))
