"""A batch's rows for each regression. Training, prediction and backtests all start here."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from nextclose.arrays import Array, Mask
from nextclose.bars.table import Bars
from nextclose.bars.thin_trading import has_stopped, is_thin
from nextclose.features.evaluate import Context, Evaluator
from nextclose.features.panel import Grid, Panel
from nextclose.features.parser import Feature
from nextclose.linear.moments import Rows
from nextclose.model.regressions import (
    CHANGE,
    CLOSE,
    EARNINGS,
    MOVE,
    PRICE,
    RETURN,
    Regression,
    in_money,
    price_outcome,
)
from nextclose.model.settings import Settings

# The weights' constants were settled on backtests of large US shares: see docs/backtest.md.
WARM_UP = 10  # bars before a symbol's recent volatility means anything
CALMEST = 0.01  # a calmer symbol weighs no more than one that moves this much a day
OUTLIER = 3.0  # a move of more volatilities than this weighs less in proportion

MARKS = ("ready", "thin", "still", "report")  # what a design says of each origin, beside its rows


@dataclass(frozen=True, eq=False)
class Design:
    """Each regression's rows, by its name. Arrays are (symbols, days), by origin.

    `ready` marks the origins that may get a forecast, and `thin` those of thin trading, where
    `still` is the recent chance that a span leaves the close unchanged, if there are bounds.
    Elsewhere it is 0. `report` is the chance of an earnings report in the span.

    A regression's level is what its prediction is relative to: the origin's close for a model in
    money, or a size's usual logarithm with its offset. `of_change` says that a model in money adds
    to that close.
    """

    symbols: tuple[str, ...]
    grid: Grid
    present: Mask
    ready: Mask
    thin: Mask
    still: Array
    report: Array
    rows: dict[str, Rows]
    levels: dict[str, Array]
    of_change: bool

    def since(self, first: int) -> "Design":
        """Without the origins before the one at this position.

        Days are counted from the end, so that an array may hold only the last ones.
        """
        days = slice(first - len(self.grid.days), None)
        return replace(
            self,
            grid=self.grid.since(first),
            **{name: getattr(self, name)[:, days] for name in ("present", *MARKS)},
            rows={name: own.part(days=days) for name, own in self.rows.items()},
            levels={name: values[:, days] for name, values in self.levels.items()},
        )

    def as_return(self, prices: Array) -> Array:
        """The price regression's targets or predictions, as log returns."""
        if PRICE not in self.levels:
            return prices
        if self.of_change:
            prices = prices + self.levels[PRICE]
        return np.log(np.where(prices > 0, prices, np.nan) / self.levels[PRICE])


def evaluator_for(bars: Bars, context: Context, chosen: Sequence[Regression]) -> Evaluator:
    """An evaluator that keeps only what the rows of these regressions need."""
    once = {feature for each in chosen if each.name != PRICE for feature in each.features}
    kept = {f for each in chosen for f in each.inputs if each.name == PRICE or f not in once}
    kept |= {each.offset for each in chosen if each.offset}
    return Evaluator(bars, context, kept, once)


def build_design(features: Evaluator, settings: Settings, chosen: Sequence[Regression]) -> Design:
    """The rows of the chosen regressions, which are some of those of `settings`."""
    panel, rows = features.panel, build_rows(features, chosen)
    levels = {each.name: _level(features, each) for each in chosen if each.baseline}
    ready = panel.after_bars(settings.min_bars - 1) & ~panel.overtaken
    ready &= ~panel.mark(has_stopped(panel.bars))
    for series in settings.needed_series:
        ready &= np.isnat(features.expired(series))
    thin = panel.mark(is_thin(panel.bars))
    still: np.ndarray = np.broadcast_to(np.float32(0), thin.shape)
    if MOVE in levels and thin.any():
        usual = features[next(each.baseline for each in chosen if each.name == MOVE) or ""]
        still, floored = _thin_moves(panel, thin, usual)
        levels[MOVE] = levels[MOVE] + (floored - usual)
    report = np.broadcast_to(features.single_precision(EARNINGS), thin.shape)
    if in_money(settings):
        levels[PRICE] = features["close"]
    of_change, symbols = price_outcome(settings) == CHANGE, panel.bars.symbols
    marks = panel.present, ready, thin, still, report
    return Design(symbols, panel.grid, *marks, rows, levels, of_change)


def build_rows(features: Evaluator, chosen: Sequence[Regression]) -> dict[str, Rows]:
    """Each regression's rows by its name. A size's are in single precision."""
    horizon = features.panel.grid.horizon

    @cache
    def outcomes(feature: Feature) -> Array:
        return features.panel.at_target(features[feature], "last" if feature == CLOSE else "sum")

    @cache
    def weights(weighted: bool) -> Array:
        weight = features["liquidity"] ** 2
        if weighted:
            weight *= _steadying_weights(features["volatility"], outcomes(RETURN) / horizon**0.5)
        return weight

    def rows_of(regression: Regression) -> Rows:
        target: np.ndarray
        if regression.baseline:
            columns = [features.single_precision(feature) for feature in regression.features]
            target = (_log_size(features, regression) - _level(features, regression)).astype(
                np.float32
            )
        else:
            columns = [features[feature] for feature in regression.features]
            target = outcomes(regression.outcome)
        usable = np.isfinite(target)
        for column in columns:
            usable &= np.isfinite(column)
        if not (regression.baseline or regression.weighted):
            return Rows(columns, target, usable)
        usable &= features.panel.after_bars(WARM_UP)
        weight = np.where(usable, weights(regression.weighted), 0.0)
        return Rows(columns, target, weight.astype(target.dtype, copy=False))

    return {each.name: rows_of(each) for each in chosen}


def _level(features: Evaluator, size: Regression) -> Array:
    assert size.baseline
    usual = features[size.baseline]
    return usual + lift if size.offset and (lift := features[size.offset]).any() else usual


def _log_size(features: Evaluator, size: Regression) -> Array:
    """A size's outcome. A span counts as one day, whose move and return keep its variance."""
    panel, horizon = features.panel, features.panel.grid.horizon
    if horizon == 1:
        return panel.at_target(features[size.outcome])
    if size.name != MOVE:
        as_day = {size.name: panel.at_target(features[size.name], "mean")}
    else:
        as_day = {
            MOVE: np.sqrt(panel.at_target(features[MOVE] ** 2, "mean")),
            "return": panel.at_target(features[RETURN], "sum") / horizon**0.5,
        }
    return features.supposing(as_day)[size.outcome]


def _thin_moves(panel: Panel, thin: Mask, usual: Array) -> tuple[np.ndarray, Array]:
    """The share of unchanged closes on thin days, and the usual log move with a floor on them."""
    rows = np.flatnonzero(thin.any(axis=1))
    few = Evaluator(panel.bars.select([panel.bars.symbols[i] for i in rows]), Context(panel.grid))
    still, usual = np.zeros(thin.shape, np.float32), usual.copy()
    still[rows] = (
        np.where(thin[rows], few["recent(below(abs(return), 1e-6), 63)"], 0) ** panel.grid.horizon
    )
    # The usual move is a geometric mean, which days without a trade drag towards nothing.
    usual[rows] = np.fmax(usual[rows], np.where(thin[rows], few["log(recent(move, 63))"], np.nan))
    return still, usual


def _steadying_weights(volatility: Array, next_return: Array) -> Array:
    """Less weight for wild spells and for outliers."""
    calmness = CALMEST / np.maximum(volatility, CALMEST)
    return np.asarray(calmness**2 * OUTLIER / np.maximum(np.abs(next_return) / volatility, OUTLIER))
