"""Each feature's contribution to a forecast."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from nextclose.arrays import Array
from nextclose.bars.table import Bars
from nextclose.features.evaluate import Context, Evaluator
from nextclose.model.fitted import Model
from nextclose.model.regressions import CHANGE, in_money, price_outcome

_ROUNDING = 1e-8


@dataclass(frozen=True, eq=False)
class Contributions:
    """`base` is the forecast with every feature at its scaler's centre, and `parts` add to it.

    They are log returns, or money for a model of closes or of their change.
    """

    base: float
    parts: Array


def feature_contributions(
    model: Model, bars: Bars, context: Context, returns: Mapping[str, float]
) -> dict[str, Contributions]:
    """Split the forecasts made at the grid's last day, whose log returns were as given.

    A symbol is left out unless its contributions add up to that, as after its bars were revised.
    """
    features, fit = Evaluator(bars, context), model.price
    shape, names = features.panel.present.shape, model.features
    values = np.array([np.broadcast_to(features[name], shape)[:, -1] for name in names]).T
    groups = [model.group_of(symbol) for symbol in bars.symbols]
    theta, centre, spread = fit.theta[groups], fit.scaler.centre[groups], fit.scaler.spread[groups]
    parts = theta[:, 1:] * (values.reshape(centre.shape) - centre) / spread
    issued = np.array([returns[symbol] for symbol in bars.symbols])
    if in_money(model.settings):
        growth = np.expm1 if price_outcome(model.settings) == CHANGE else np.exp
        issued = features["close"][:, -1] * growth(issued)
    agree = np.isclose(theta[:, 0] + parts.sum(axis=1), issued, _ROUNDING, _ROUNDING)
    return {bars.symbols[i]: Contributions(theta[i, 0], parts[i]) for i in np.flatnonzero(agree)}
