"""The regressions that make up a model: one for the price, and one for each size."""

import hashlib
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import NamedTuple

from nextclose.bars import thin_trading
from nextclose.features.parser import Feature, parse_feature, parse_features
from nextclose.linear.scalers import ScalerName
from nextclose.model.settings import Penalty, Settings

METHOD = 3  # raise it when weights, bounds or verdicts change, so that models are trained again

PRICE = "price"
MOVE = "move"
CONSTANT = "constant"
WALKED = (PRICE, MOVE, CONSTANT)

# What a price regression can forecast
RETURN, CLOSE = parse_features(["return", "close"])
CHANGE, LOG_CHANGE = parse_features(["change(close, 1)", "change(log(close), 1)"])

LIQUIDITY, VOLATILITY = parse_features(["liquidity", "volatility"])
EARNINGS, EARNINGS_KNOWN, DIVIDEND = parse_features(["earnings", "earnings_known", "dividend"])

# These were chosen on half of a set of large US shares: see docs/backtest.md.
# {h} is the horizon. A busy day 13 or 52 weeks ago hints at a report, unless its date is known.
_NEWS = tuple(f"unless(earnings_known, weeks_ago(recent(news, {{h}}), {n}))" for n in (13, 52))
_COMMON = (
    *("recent(shock, 22)", "at_least(surprise(volume, 1, 22), 0)", *_NEWS),
    *("earnings", "before_earnings", "recent(after_earnings, 22)"),
    *("market(shock)", "market(clip(ratio(high_over_close, volatility), 4))"),
)
_MOVE_FEATURES = (
    *(f"surprise(move, {bars}, 22)" for bars in (2, 10, 63, 250)),
    *("log(volatility)", "abs(recent(shock, 5))", "abs(recent(shock, 22))", *_COMMON),
    *(f"market(surprise(move, {bars}, 22))" for bars in (5, 63)),
    *("at_most(market(shock), 0)", "recent(market(shock), 5)"),
    "market(clip(ratio(low_over_close, volatility), 4))",
)
_YEAR_AGO = "weeks_ago(recent(market(surprise(volume, 1, 5)), {h}), 52)"
_RANGE_FEATURES = (
    *(*_MOVE_FEATURES, "abs(shock)", "news", _YEAR_AGO),
    *(f"surprise(range, {bars}, 22)" for bars in (1, 5, 126)),
)
_VOLUME_FEATURES = (
    *(f"surprise(volume, {bars}, 22)" for bars in (1, 3, 10, 63, 126)),
    *("at_most(surprise(volume, 1, 22), -1)", "surprise(move, 3, 22)", *_COMMON),
    *("abs(shock)", "market(surprise(range, 1, 22))", _YEAR_AGO),
)
_MOVE_DAYS = (
    *("monday", "friday", "month_start", "january", "quarter_month", "year_end"),
    *("before_holiday", "after_holiday", "short_day"),
)
_VOLUME_DAYS = (
    *(*_MOVE_DAYS, "thursday", "saturday", "sunday", "month_end", "lag(short_day, 2)", "expiry"),
    *("times(expiry, quarter_month)", "lag(times(expiry, quarter_month), 2)"),
)


class _Size(NamedTuple):
    """What defines the regression of a size.

    Its outcome is the logarithm of `daily`, and `series` gives its usual level. Over a span, the
    days' values add up in this `power`. `days` are its features of the calendar. On a day that
    reacts to a report, a large US share's outcome is `reaction` above its usual level.
    """

    series: str
    daily: str
    power: int
    reaction: float
    features: tuple[str, ...]
    days: tuple[str, ...]


# Bounds are for the close, so its own move counts beside the day's true range.
_SIZES = {
    "bounds": _Size(
        MOVE, "plus(times(0.5, move), abs(return))", 2, 1.0, _MOVE_FEATURES, _MOVE_DAYS
    ),
    "range": _Size("range", "range", 1, 0.8, _RANGE_FEATURES, _MOVE_DAYS),
    "volume": _Size("volume", "volume", 1, 0.9, _VOLUME_FEATURES, _VOLUME_DAYS),
}
_SIZE_PRIOR = 60.0
_SIZE_SPREAD = 0.2
_SIZE_RIDGE = 1e-4  # for a universe of one, whose market features repeat its own


@dataclass(frozen=True)
class Regression:
    """Fits `outcome` over the span, less `baseline` and `offset` at the origin, to the features.

    The offset is what a report typically adds, so that it counts before any has been learnt from.
    """

    name: str
    outcome: Feature
    features: tuple[Feature, ...]
    baseline: Feature | None = None
    offset: Feature | None = None
    scaler: ScalerName = "standard"
    weighted: bool = False
    pooled: bool = True
    ridge: Penalty = 0.0
    lasso: Penalty = 0.0
    prior: float = 0.0
    usual_spread: tuple[float, ...] = ()
    window: int | None = None
    select: str | None = None
    criterion: str = "aic"
    steps: int | None = None  # of plain descent, at the learning rate, in place of the minimum
    learning_rate: float = 0.0

    @property
    def min_rows(self) -> int:
        """The fewest rows for a fit: twice the terms, or fewer with a penalty or a prior."""
        if self.prior:
            return 0
        return 2 if self.ridge or self.lasso else 2 * (len(self.features) + 1)

    @property
    def is_plain(self) -> bool:
        """Whether it is least squares on every feature and every row so far."""
        return not any((self.ridge, self.lasso, self.prior, self.window, self.select, self.steps))

    @property
    def definition(self) -> str:
        """A digest of how its features and its target are computed."""
        words = "".join(feature.definition for feature in self.inputs)
        return hashlib.sha256(words.encode()).hexdigest()[:16]

    @property
    def inputs(self) -> tuple[Feature, ...]:
        """Every feature that its rows and their weights are made from."""
        if self.baseline:
            return (
                *self.features,
                self.outcome,
                self.baseline,
                LIQUIDITY,
                *filter(None, [self.offset]),
            )
        weights = (LIQUIDITY, VOLATILITY, RETURN) if self.weighted else ()
        return (*self.features, self.outcome, *weights)


def regressions(settings: Settings) -> list[Regression]:
    """The price regression as the settings have it, then the sizes, which are always pooled."""
    price = Regression(
        PRICE,
        price_outcome(settings),
        parse_features(settings.features),
        scaler=settings.scaler,
        weighted=settings.weights == "volatility",
        pooled=settings.pooled,
        ridge=settings.ridge,
        lasso=settings.lasso,
        prior=settings.prior,
        window=settings.window,
        select=settings.select,
        criterion=settings.criterion,
        steps=settings.steps,
        learning_rate=settings.learning_rate or 0.0 if settings.steps else 0.0,
    )
    outputs = (name for name in _SIZES if name in settings.outputs)
    return [
        price,
        *(_size(_SIZES[name], settings.size_features, settings.horizon) for name in outputs),
    ]


def price_outcome(settings: Settings) -> Feature:
    """What the price regression forecasts.

    Penalties, prior and selection draw a forecast towards zero, which must mean "no change". With
    those, a model of closes forecasts the change in the close: in money if a feature has units,
    and else as a logarithm, so that it suits a price of any level.
    """
    if settings.target == "return":
        return RETURN
    if not (settings.ridge or settings.lasso or settings.prior or settings.select):
        return CLOSE
    has_units = any(feature.cares_about_units for feature in parse_features(settings.features))
    return CHANGE if has_units else LOG_CHANGE


def in_money(settings: Settings) -> bool:
    """Whether the price regression's predictions are in money, and not log returns."""
    return price_outcome(settings) in (CLOSE, CHANGE)


def with_constant(settings: Settings) -> list[Regression]:
    """The regressions, and last the verdict's yardstick: the price's with only its constant."""
    price, *sizes = regressions(settings)
    outcome = RETURN if settings.target == "return" else LOG_CHANGE
    constant = replace(price, name=CONSTANT, outcome=outcome, features=(), select=None)
    return [price, *sizes, replace(constant, scaler="standard", ridge=0.0, lasso=0.0, steps=None)]


def walked(settings: Settings) -> list[Regression]:
    """The regressions whose past forecasts give the verdict and the bounds."""
    return [each for each in with_constant(settings) if each.name in WALKED]


def inputs(settings: Settings) -> list[Feature]:
    return [feature for regression in regressions(settings) for feature in regression.inputs]


def cares_about_units(settings: Settings) -> bool:
    """Whether a split or a restatement makes a fitted model wrong."""
    return settings.target == "close" or any(f.cares_about_units for f in settings.own_features)


def lookback(settings: Settings) -> int:
    """How many of a symbol's newest bars a forecast reads."""
    features = (feature.lookback for feature in inputs(settings))
    return max(settings.min_bars, thin_trading.LOOKBACK, *features)


def _size(size: _Size, more: tuple[str, ...], horizon: int) -> Regression:
    """The regression of a size, with `more` features than its own."""
    own, added = _built_in_size(size, horizon), parse_features(more)
    spread = own.usual_spread + (0.0,) * len(added)
    return replace(own, features=(*own.features, *added), usual_spread=spread)


@lru_cache
def _built_in_size(size: _Size, horizon: int) -> Regression:
    usual, power = f"recent(log({size.series}), 22)", size.power
    surprise = f"times({power}, minus(log({size.daily}), lag({usual}, 2)))"
    lift = f"times({1 / power}, earnings_lift({surprise}, {power * size.reaction}))"
    names = [name.format(h=horizon) for name in size.features]
    # Each is 0 on an ordinary day, so 0 stands in where the bars cannot give it.
    filled = (f"or_else({name}, 0)" for name in (*names, *(f"ahead({day})" for day in size.days)))
    built_in = tuple(map(parse_feature, (*filled, lift)))
    return Regression(
        size.series,
        parse_feature(f"log({size.daily})"),
        built_in,
        baseline=parse_feature(usual),
        offset=parse_feature(lift),
        ridge=_SIZE_RIDGE,
        prior=_SIZE_PRIOR * horizon**0.5,
        usual_spread=(_SIZE_SPREAD,) * len(built_in),
    )
