"""Skill that is too good to be true, and the features that carry it."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from nextclose.arrays import Array, Mask
from nextclose.features.parser import Feature
from nextclose.model.design import Design
from nextclose.model.regressions import CONSTANT, PRICE
from nextclose.text import listed

# Each limit is what a liquid symbol may show, and an allowance for few independent days. Neither
# measure squares a single error, so one lucky crash does not count.
_GAIN, _GAIN_LUCK = 0.04, 20.0
_AGREEMENT, _AGREEMENT_LUCK = 0.2, 3.5
_RIDGE = 0.01


def find_suspects(
    design: Design,
    cells: Mask,
    actual: Array,
    expected: Mapping[str, Array],
    features: Sequence[Feature],
) -> dict[str, str]:
    """The liquid symbols that are forecast too well, each with the features that do it."""
    surprise, bet = actual - expected[CONSTANT], expected[PRICE] - expected[CONSTANT]
    own, plain = np.abs(surprise - bet), np.abs(surprise)
    scored = cells & ~design.thin & (own + plain > 0)
    errors, yardstick = (each.sum(axis=1, where=scored) for each in (own, plain))
    days, right = (np.count_nonzero(m, axis=1) for m in (scored, scored & (surprise * bet > 0)))
    flagged = is_too_good(errors, yardstick, right, days, design.grid.horizon)
    suspects = np.flatnonzero(flagged) if features else ()
    columns, shape = design.rows[PRICE].columns, actual.shape
    return {
        design.symbols[i]: _carriers(
            [np.broadcast_to(c, shape)[i] for c in columns], actual[i], scored[i], features
        )
        for i in suspects
    }


def is_too_good(errors: Any, yardstick: Any, right: Any, days: Any, horizon: Any) -> Any:
    """From sums of absolute errors, and the days with the right sign, which no ridge can hide."""
    spans = np.maximum(days, 1) / horizon
    is_close = errors**2 < (1 - _GAIN - _GAIN_LUCK / spans) * yardstick**2
    return is_close | (2 * right - days > (_AGREEMENT + _AGREEMENT_LUCK / spans**0.5) * days)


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
