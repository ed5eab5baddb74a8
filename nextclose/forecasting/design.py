"""A batch's rows for each regression. Training, prediction and backtests all start here."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from nextclose.arrays import Array, Mask
from nextclose.features.evaluate import Context, Evaluator
from nextclose.features.panel import Grid
from nextclose.forecasting.regressions import PRICE, Regression, regressions
from nextclose.forecasting.settings import Settings
from nextclose.market.bars import Bars
from nextclose.regression.moments import Rows

WARM_UP = 10  # bars before a symbol's recent volatility means anything
CALMEST = 0.01  # a calmer symbol weighs no more than one that moves this much a day
OUTLIER = 3.0  # a move of more volatilities than this weighs less in proportion


@dataclass(frozen=True, eq=False)
class Design:
    """Arrays are (symbols, days), by origin.

    `ready` marks the origins that may get a forecast. A regression's level is what its prediction
    is relative to: the origin's close for a model of closes, or a size's usual logarithm.
    """

    symbols: tuple[str, ...]
    grid: Grid
    present: Mask
    ready: Mask
    rows: dict[str, Rows]
    levels: dict[str, Array]

    def as_return(self, prices: Array) -> Array:
        """The price regression's targets or predictions, as log returns."""
        if PRICE not in self.levels:
            return prices
        return np.log(np.where(prices > 0, prices, np.nan) / self.levels[PRICE])


def build_design(
    bars: Bars, context: Context, settings: Settings, only: Sequence[Regression] = ()
) -> Design:
    return design_from(Evaluator(bars, context), settings, only)


def design_from(features: Evaluator, settings: Settings, only: Sequence[Regression] = ()) -> Design:
    panel = features.panel
    seen = panel.present.cumsum(axis=1, dtype=np.int32)
    rows, levels = {}, {}
    for regression in only or regressions(settings):
        rows[regression.name] = _rows(features, regression, seen > WARM_UP)
        if regression.baseline:
            levels[regression.name] = features[regression.baseline]
    if settings.target == "close":
        levels[PRICE] = features["close"]
    ready = panel.present & (seen >= settings.min_bars) & ~panel.overtaken
    return Design(panel.bars.symbols, panel.grid, panel.present, ready, rows, levels)


def _rows(features: Evaluator, regression: Regression, warm: Mask) -> Rows:
    columns = [features[feature] for feature in regression.features]
    outcome = features.panel.at_target(features[regression.outcome])
    target = outcome - features[regression.baseline] if regression.baseline else outcome
    usable = np.isfinite(target)
    for column in columns:
        usable &= np.isfinite(column)
    if not (regression.baseline or regression.weighted):
        return Rows(columns, target, usable.astype(float))
    weight = features["liquidity"] ** 2
    if regression.weighted:
        weight *= _steadying_weights(features)
    return Rows(columns, target, np.where(usable & warm, weight, 0.0))


def _steadying_weights(features: Evaluator) -> Array:
    """Less weight for wild spells and for outliers."""
    volatility = features["volatility"]
    shock = np.abs(features.panel.at_target(features["return"])) / volatility
    calmness = CALMEST / np.maximum(volatility, CALMEST)
    return np.asarray(calmness**2 * OUTLIER / np.maximum(shock, OUTLIER))
