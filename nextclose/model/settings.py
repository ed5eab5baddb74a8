"""A model's settings, and the presets."""

from collections.abc import Iterable, Mapping
from typing import Annotated, Any, Final, Literal, Self

from pydantic import Field, TypeAdapter, field_validator, model_validator

from nextclose.errors import InputError, suggestion
from nextclose.features.outside import Series
from nextclose.features.parser import Feature, parse_features, within
from nextclose.linear.scalers import ScalerName
from nextclose.linear.solvers import SOLVERS
from nextclose.validation import Checked

Output = Literal["bounds", "range", "volume"]

MAX_DAYS = 1_000_000  # for a setting that counts days or bars
MAX_HORIZON = 63  # a quarter
_LARGEST = 1e12

AUTO: Final = "auto"
_NUMBER = TypeAdapter(Annotated[float, Field(ge=0, le=_LARGEST, allow_inf_nan=False)])
Penalty = float | Literal["auto"]

_PLAIN = {"weights": "none", "ridge": 0.0, "prior": 0.0, "pooled": False}

PRESETS: dict[str, dict[str, Any]] = {
    "default": {},
    "autoregression": {**_PLAIN, "features": ("lag(return, 1..10)",), "outputs": ()},
    "textbook": {
        **_PLAIN,
        "target": "close",
        "features": ("year", "month", "day", "weekday", "lag(close, 1..2)"),
        "scaler": "mean",
        "min_bars": 16,
    },
    # The signal is a day's, and the noise grows with the days, so the ridge does too.
    "week": {"horizon": 5, "ridge": 1.0},
    "month": {"horizon": 21, "ridge": 4.0},
}


class Settings(Checked):
    """A model's settings, to pass as `settings=` to `forecast` or `backtest`.

    They describe the price regression, and cannot be changed once made. docs/models.md gives the
    defaults and limits.

    Args:
        extends: The built-in preset that supplies whatever is not given.
        name: What the `preset` column of the results says.
        horizon: The trading days from the origin to the target, from 1 to 63.
        target: Forecast the log "return", with dividends, or the "close".
        features: Features as docs/features.md writes them, such as "lag(return, 1..5)".
        add_features: Features beside those of the preset that it extends.
        scaler: "standard", "minmax", "mean" or "none".
        solver: "descent", which is conjugate gradients, or "exact".
        learning_rate: Makes descent the plain kind, which steps by this times the gradient.
        max_steps: The steps before descent is given up.
        steps: Take exactly so many steps at the learning rate, and use the result.
        ridge: The L2 penalty, relative to each feature's variance, or "auto".
        lasso: The L1 penalty, as scikit-learn's alpha on standard scores, or "auto".
        prior: The days of "no change" that the fit starts from.
        weights: "volatility" for less weight on wild spells, outliers and thin trading, or "none".
        pooled: One fit for all the symbols of a calendar, and not one for each.
        window: Learn from this many last trading days only.
        select: Choose among the features: "forward", "backward" or "both".
        criterion: What selection goes by: "aic", "bic" or "adjr2".
        min_bars: The fewest bars that get a forecast.
        outputs: What to forecast beside the close: any of "bounds", "range" and "volume".
        size_features: More features for the regressions of those three.
        series: The `Series` for each name that a feature `outside(NAME)` reads.

    Raises:
        InputError: A setting is unknown or out of range, or a feature cannot be read.

    Example:
        >>> import nextclose
        >>> mine = nextclose.Settings(extends="autoregression", learning_rate=0.1)
        >>> mine.features, mine.pooled, mine.learning_rate
        (('lag(return, 1..10)',), False, 0.1)
    """

    name: str = Field(default="custom", pattern=r"^[A-Za-z0-9][A-Za-z0-9_.-]{0,63}$")
    horizon: int = Field(default=1, ge=1, le=MAX_HORIZON, strict=True)
    target: Literal["return", "close"] = "return"
    features: tuple[str, ...] = (
        "lag(capped(return), 1..2)",
        "recent(capped(return), 5)",
        "capped(mid_over_close)",
        "market(capped(return))",
        "recent(market(capped(return)), 5)",
        "market(capped(overnight))",
    )
    scaler: ScalerName = "standard"
    solver: str = "descent"
    learning_rate: float | None = Field(default=None, gt=0, le=_LARGEST)
    max_steps: int | None = Field(default=None, ge=1, le=10_000_000)
    steps: int | None = Field(default=None, ge=1, le=10_000_000)
    ridge: Penalty = 0.2
    lasso: Penalty = 0.0
    prior: float = Field(default=2000.0, ge=0, le=_LARGEST)
    weights: Literal["none", "volatility"] = "volatility"
    pooled: bool = True
    window: int | None = Field(default=None, ge=2, le=MAX_DAYS)
    select: Literal["forward", "backward", "both"] | None = None
    criterion: Literal["aic", "bic", "adjr2"] = "aic"
    min_bars: int = Field(default=60, ge=2, le=MAX_DAYS)
    outputs: tuple[Output, ...] = ("bounds", "range", "volume")
    size_features: tuple[str, ...] = ()
    series: dict[str, Series] = Field(default_factory=dict)

    def __init__(self, /, extends: str = "default", **values: Any) -> None:
        if not isinstance(extends, str) or extends not in PRESETS:
            raise InputError(f"unknown preset {extends!r}. {suggestion(str(extends), PRESETS)}")
        values = {**PRESETS[extends], **values}
        if added := _several(values.pop("add_features", ())):
            own = values.get("features", Settings.model_fields["features"].default)
            values["features"] = (*_several(own), *added)
        super().__init__(**values)

    @field_validator("features", "size_features", mode="before")
    @classmethod
    def _by_name(cls, given: object) -> object:
        """A function that `feature` has decorated may stand for its name."""
        is_list = isinstance(given, list | tuple)
        return [getattr(each, "__name__", each) for each in _several(given)] if is_list else given

    @field_validator("features", "size_features")
    @classmethod
    def _readable(cls, names: tuple[str, ...]) -> tuple[str, ...]:
        parse_features(names)
        return names

    @field_validator("solver")
    @classmethod
    def _is_a_solver(cls, name: str) -> str:
        if name not in SOLVERS:
            raise InputError(f"{name!r} is unknown. {suggestion(name, SOLVERS)}")
        return name

    @field_validator("ridge", "lasso", mode="before")
    @classmethod
    def _is_a_penalty(cls, given: object) -> object:
        return given if isinstance(given, str) and given == AUTO else _NUMBER.validate_python(given)

    @model_validator(mode="after")
    def _steps_are_plain(self) -> Self:
        if self.steps and (not self.learning_rate or self.solver != "descent" or self.lasso):
            raise InputError(
                "steps is for plain descent. Give a learning_rate, and neither lasso nor solver."
            )
        return self

    @model_validator(mode="after")
    def _series_are_defined(self) -> Self:
        for name in self.named("outside"):
            if name not in self.series:
                raise InputError(f"outside({name}) needs a [series.{name}] table.")
        return self

    @property
    def own_features(self) -> tuple[Feature, ...]:
        """Every feature that these settings name."""
        return (*parse_features(self.features), *parse_features(self.size_features))

    @property
    def needed_series(self) -> list[Feature]:
        """The outside series without which there is no forecast."""
        return list(dict.fromkeys(series for each in self.own_features for series in each.needs))

    def named(self, kind_name: Literal["of", "outside"]) -> list[str]:
        """The other securities, or the outside series, that the features read."""
        return sorted({str(f.arguments[0]) for f in within(self.own_features, kind_name)})


def preset_settings(
    name: str,
    presets: Mapping[str, Mapping[str, Any]] | None = None,
    series: Mapping[str, Series] | None = None,
) -> Settings:
    """A built-in preset or one of the user's, which may extend each other or amend a built-in."""
    waiting, values, base = dict(presets or {}), dict[str, Any](), name
    while base in waiting:
        table = dict(waiting.pop(base))
        base = str(table.pop("extends", base if base in PRESETS else "default"))
        inherited = () if "features" in values else _several(table.get("add_features", ()))
        added = (*inherited, *_several(values.get("add_features", ())))
        values = {**table, **values, "add_features": added}
    if base not in PRESETS:
        if base in (presets or {}):
            raise InputError(f"preset {name!r} extends itself by way of {base!r}.")
        raise InputError(f"unknown preset {base!r}. {suggestion(base, {**PRESETS, **waiting})}")
    try:
        settings = Settings(base, **{"series": series or {}, **values, "name": name})
    except InputError as error:
        raise InputError(f"preset {name!r}: {error}") from None
    used = {key: settings.series[key] for key in settings.named("outside")}
    return settings.model_copy(update={"series": used})


def _several(given: object) -> tuple[Any, ...]:
    return tuple(given) if isinstance(given, list | tuple) else (given,)


def other_securities(presets: Iterable[Settings]) -> list[str]:
    """The symbols that these presets' features read."""
    return sorted({name for settings in presets for name in settings.named("of")})


def own_columns(presets: Iterable[Settings]) -> tuple[str, ...]:
    """The user's own columns of the bars that these presets' features read."""
    features = (feature for settings in presets for feature in settings.own_features)
    return tuple(sorted({name for feature in features for name in feature.columns}))
