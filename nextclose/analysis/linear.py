"""Regressions on named columns: fitted here, selected here, or fitted elsewhere."""

from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from nextclose.analysis.columns import NamedSample, line_up
from nextclose.analysis.regression import Search, Wording
from nextclose.analysis.result import RegressionResult
from nextclose.arrays import Array
from nextclose.errors import InputError, suggestion
from nextclose.linear.covariance import COV_TYPES, CovarianceType, newey_west_lags
from nextclose.linear.diagnostics import SeriesRows, centred_squares
from nextclose.linear.inference import fit_sample, summarise
from nextclose.linear.selection import Selection, select_columns

_COV_TYPES = {name.lower(): name for name in COV_TYPES} | {"newey-west": "HAC"}
POOLED = Wording(cluster="day", series="symbol")


def ols(
    y: Any,
    X: Any,
    intercept: bool = True,
    *,
    weights: Any = None,
    cov_type: str | None = None,
    maxlags: int | None = None,
    clusters: Any = None,
) -> RegressionResult:
    """Regress y on the columns of X by least squares. Rows with a gap are dropped and counted.

    Args:
        y: The target: a series, or anything with one number or True/False for each row.
        X: The regressors: a frame, a series, a dict of columns, or an array, whose columns are
            then x1, x2 and so on. Rows of pandas objects are matched by label. True/False counts
            as 1/0. A category or text column gives a 0/1 flag, such as "region[North]", for each
            level but the first.
        intercept: Whether to fit a constant, named "const".
        weights: Each row's weight. A row of weight 0 is dropped.
        cov_type: The standard errors: "nonrobust", "HC0" to "HC3", "HAC" (Newey-West) or
            "cluster". The default is the first, unless `maxlags` or `clusters` is given.
        maxlags: Newey-West's lags. The default is 4 (n / 100)^(2/9), rounded down.
        clusters: A label for each row. Errors with the same label may move together.

    Returns:
        The fit, with statsmodels' attribute names. It prints as its summary.

    Example:
        >>> import nextclose
        >>> fit = nextclose.ols([2, 4, 5, 4, 5], {"x": [1, 2, 3, 4, 5]})
        >>> fit.params.round(2).to_dict(), round(fit.rsquared, 2)
        ({'const': 2.2, 'x': 0.6}, 0.6)
    """
    columns = line_up(y, X, intercept, weights)
    return _describe(columns, _errors(columns, cov_type, maxlags, clusters))


def summarise_fit(
    y: Any,
    X: Any,
    params: Any = None,
    intercept: bool = True,
    *,
    weights: Any = None,
    ridge: float = 0.0,
    clusters: Any = None,
    series: Any = None,
    cov_type: str | None = None,
    maxlags: int | None = None,
    wording: Wording = POOLED,
) -> RegressionResult:
    """Give the result of `ols` for coefficients that were fitted to these rows elsewhere.

    Args:
        y, X, intercept: As for `ols`.
        params: The coefficients in raw units, with the intercept first or named "const". They
            minimise the weighted mean squared error plus ridge · Σ variance · coefficient², and
            are fitted here if None.
        ridge: That penalty.
        series: A label for the time series that each row is part of, such as its symbol. Each
            series has its oldest row first.
        wording: What the summary calls the data.
        weights, cov_type, maxlags, clusters: As for `ols`.

    Returns:
        The fit, whose standard errors and intervals allow for the penalty.

    Example:
        >>> from nextclose.analysis.linear import summarise_fit
        >>> fit = summarise_fit([2, 4, 5, 4, 5], {"x": [1, 2, 3, 4, 5]}, [3.1, 0.3], ridge=1)
        >>> round(fit.df_model, 2), round(fit.rsquared, 2)
        (0.5, 0.45)
    """
    if not 0 <= ridge < np.inf:
        raise InputError(f"ridge is {ridge!r}. Give zero or a positive number.")
    columns = line_up(y, X, intercept, weights)
    errors = _errors(columns, cov_type, maxlags, clusters)
    runs = None if series is None else SeriesRows.of(columns.codes(series, "series"))
    if errors.kind == "HAC" and runs is not None and len(runs) > 1:
        raise InputError("Newey-West errors suit one series. For several, pass clusters.")
    given = None if params is None else _in_term_order(params, columns.terms)
    result = _describe(columns, errors, runs, ridge=ridge, params=given)
    return replace(result, ridge=ridge, wording=wording)


def stepwise(
    y: Any,
    X: Any,
    criterion: str = "aic",
    *,
    direction: str = "forward",
    intercept: bool = True,
    keep: Any = (),
    weights: Any = None,
    cov_type: str | None = None,
    maxlags: int | None = None,
    clusters: Any = None,
) -> RegressionResult:
    """Regress y on the columns of X that a search by an information criterion chooses.

    Every candidate is judged on the same rows, so a gap in any column of X drops the row.

    Args:
        y, X, intercept: As for `ols`.
        criterion: "aic", "bic" or "adjr2".
        direction: "forward", "backward", "both", or "exhaustive" for up to 16 columns.
        keep: The names of columns that always stay. A category's name keeps all its flags.
        weights, cov_type, maxlags, clusters: As for `ols`.

    Returns:
        The fit on the chosen columns, its `x_names`. Its `steps` show the way there.

    Example:
        >>> import numpy as np
        >>> import nextclose
        >>> a, b, c, noise = np.random.default_rng(0).normal(size=(4, 200))
        >>> nextclose.stepwise(a - c + noise, {"a": a, "b": b, "c": c}, "bic").x_names
        ['a', 'c']
    """
    columns = line_up(y, X, intercept, weights, fewest=None if direction == "backward" else 3)
    keep, terms = [keep] if isinstance(keep, str) else list(keep), columns.terms
    keep = [term for name in keep for term in columns.terms_of(name)]
    if unknown := [name for name in keep if name not in terms]:
        known = [*columns.categories, *terms]
        raise InputError(f"keep names no column {unknown[0]!r}. {suggestion(unknown[0], known)}")
    sample = columns.sample
    root = sample.root()
    forced = np.array([name in keep for name in terms])
    columns.require_rows(int(forced.sum()) + intercept)
    # The intercept stays, also one that the caller added. The search skips any further constants.
    forced |= (centred_squares(root) == 0)[sample.terms]
    selection = select_columns(
        root[None, :, sample.terms.start :],
        np.array([len(sample)]),
        forced=forced,
        direction=direction,
        criterion=criterion,
    )
    chosen = columns.only(selection.chosen[0, int(intercept) :])
    result = _describe(chosen, _errors(chosen, cov_type, maxlags, clusters))
    steps = _steps(selection, columns, result, direction)
    left_out = tuple(name for name in columns.x_names if name not in chosen.x_names)
    return replace(result, search=Search(direction, criterion, steps, left_out))


def _describe(
    columns: NamedSample, errors: CovarianceType, runs: SeriesRows | None = None, **fitting: Any
) -> RegressionResult:
    runs = runs or SeriesRows.single(len(columns.sample))
    fit = fit_sample(columns.sample, errors, **fitting)
    return RegressionResult(**vars(summarise(fit, runs)), columns=columns, fit=fit, runs=runs)


def _errors(
    columns: NamedSample, cov_type: str | None, maxlags: int | None, clusters: Any
) -> CovarianceType:
    implied = "cluster" if clusters is not None else "nonrobust" if maxlags is None else "HAC"
    kind, rows = _COV_TYPES.get(str(cov_type or implied).lower()), len(columns.sample)
    if kind is None:
        raise InputError(f"Unknown cov_type {cov_type!r}. {suggestion(str(cov_type), COV_TYPES)}")
    if (kind == "cluster") != (clusters is not None):
        raise InputError("Clustered errors need clusters, and no other cov_type takes them.")
    if maxlags is not None and kind != "HAC":
        raise InputError(f"maxlags is for Newey-West (HAC) errors, and these are {kind}.")
    if kind == "HAC":
        lags = newey_west_lags(rows) if maxlags is None else maxlags
        if not (isinstance(lags, Integral) and 0 <= int(lags) < rows):
            raise InputError(f"maxlags is {lags!r}. Give a whole number from 0 to {rows - 1}.")
        return CovarianceType(kind, int(lags))
    codes = None if clusters is None else columns.codes(clusters, "clusters")
    if codes is not None and not codes.any():
        raise InputError("All rows are in one cluster. Clustered errors need several.")
    return CovarianceType(kind, 0, codes)


def _in_term_order(params: Any, terms: tuple[str, ...]) -> Array:
    if isinstance(params, dict | pd.Series):
        params = [params.get(name, np.nan) for name in terms]
    values = np.array(params, float)
    if values.shape != (len(terms),) or not np.isfinite(values).all():
        raise InputError(f"params needs one number for each of: {', '.join(terms)}.")
    return values


def _steps(
    selection: Selection, columns: NamedSample, result: RegressionResult, direction: str
) -> pd.DataFrame:
    names, slopes = np.array(columns.x_names, object), slice(int(columns.sample.intercept), None)
    records, before = [], None
    for mask, ssr in zip(selection.path[:, 0], selection.ssr[:, 0], strict=True):
        held, action, column = mask[slopes], "best" if direction == "exhaustive" else "start", ""
        if before is not None and direction != "exhaustive":
            action, column = "add" if held.sum() > before.sum() else "drop", names[held ^ before][0]
        if ssr < np.inf:
            step = {"action": action, "column": column, "columns": list(names[held]), "ssr": ssr}
            records.append(step | result.fit.criteria(float(ssr), int(mask.sum())))
        before = held
    return pd.DataFrame(records)
