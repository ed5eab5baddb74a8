"""Skill that is too good to be true, and the features that carry it."""

from collections.abc import Mapping, Sequence

import numpy as np

from nextclose.arrays import Array, Mask
from nextclose.features.parser import Feature
from nextclose.model.design import Design
from nextclose.model.regressions import CONSTANT, PRICE
from nextclose.text import listed

# A liquid symbol's forecasts remove under 1% of the error. Absolute errors, squared once summed,
# keep one lucky crash from counting, and so does the allowance for few independent days.
_BELIEVABLE, _LUCK = 0.04, 20.0
_RIDGE = 0.01


def find_suspects(
    design: Design,
    cells: Mask,
    actual: Array,
    expected: Mapping[str, Array],
    features: Sequence[Feature],
) -> dict[str, str]:
    """The liquid symbols that are forecast too well, each with the features that do it."""
    own, plain = (np.abs(actual - expected[name]) for name in (PRICE, CONSTANT))
    scored = cells & ~design.thin & (own + plain > 0)
    errors, yardstick = (each.sum(axis=1, where=scored) for each in (own, plain))
    spans = np.maximum(np.count_nonzero(scored, axis=1), 1) / design.grid.horizon
    limit = np.sqrt(np.maximum(1 - _BELIEVABLE - _LUCK / spans, 0))
    suspects = np.flatnonzero(errors < limit * yardstick) if features else ()
    columns, shape = design.rows[PRICE].columns, actual.shape
    return {
        design.symbols[i]: _carriers(
            [np.broadcast_to(c, shape)[i] for c in columns], actual[i], scored[i], features
        )
        for i in suspects
    }


def _carriers(columns: list[Array], actual: Array, days: Mask, features: Sequence[Feature]) -> str:
    """The features with the largest standardised coefficients, in a fit to the returns."""
    values = np.column_stack(columns)[days]
    scores = (values - values.mean(axis=0)) / np.where(
        np.ptp(values, axis=0) > 0, values.std(axis=0), np.inf
    )
    gram = scores.T @ scores + _RIDGE * len(scores) * np.eye(len(columns))
    effects = np.abs(np.linalg.solve(gram, scores.T @ actual[days]))
    return listed(
        [str(f) for f, own in zip(features, effects, strict=True) if own >= effects.max() / 2]
    )
