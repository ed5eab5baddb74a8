"""Squared error against "no change", and coverage: for backtests, scores and reports alike."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from nextclose.arrays import Array
from nextclose.model.levels import LEVELS


def inside_bounds(rows: Mapping[str, Any], outcome: Array) -> dict[str, Array]:
    """`inside_80` and so on as 1 or 0, and NaN without bounds or an outcome."""
    inside = {}
    for level in (level for level in LEVELS if f"lower_{level}" in rows):
        lower, upper = rows[f"lower_{level}"], rows[f"upper_{level}"]
        is_inside = (lower <= outcome) & (outcome <= upper)
        inside[f"inside_{level}"] = np.where(np.isnan(lower + outcome), np.nan, is_inside)
    return inside


def error_terms(actual: Array, error: Array, inside: Mapping[str, Array]) -> dict[str, np.ndarray]:
    """What each scored forecast of a log return adds to the sums that `error_figures` takes."""
    terms: dict[str, np.ndarray] = {
        "forecasts": np.ones(len(actual)),
        "model": error**2,
        "no_change": actual**2,
    }
    for name, is_inside in inside.items():
        terms[name] = is_inside > 0
        terms.setdefault("bounded", ~np.isnan(is_inside))
    return terms


def error_figures(sums: Mapping[str, Any]) -> dict[str, Array]:
    """The root mean squared errors, the R² against "no change" and the coverage of summed terms."""
    return {
        "r2": 1 - ratio(sums, "model", "no_change"),
        "rmse": np.sqrt(ratio(sums, "model", "forecasts")),
        "rmse_no_change": np.sqrt(ratio(sums, "no_change", "forecasts")),
        **{f"coverage_{level}": ratio(sums, f"inside_{level}", "bounded") for level in LEVELS},
    }


def ratio(sums: Mapping[str, Any], top: str, bottom: str) -> Array:
    """One sum over another. NaN if either is absent, or if there is nothing to divide by."""
    absent = np.full(np.shape(sums["forecasts"]), np.nan)
    over, under = (np.asarray(sums.get(name, absent), float) for name in (top, bottom))
    return np.asarray(np.maximum(over, 0) / np.where(under > 0, under, np.nan))
