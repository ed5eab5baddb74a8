"""Models and forecasts from a frame of bars."""

from collections.abc import Sequence

import pandas as pd
from toolz import merge

from nextclose import clock
from nextclose.api.arguments import When, as_date, one_preset, source_of, universes_of, warn
from nextclose.api.models import FittedModel, forecasts_of
from nextclose.errors import InputError
from nextclose.features.functions import own_functions
from nextclose.io.events import EventsLike
from nextclose.model.levels import LEVELS, checked_levels
from nextclose.model.settings import Settings
from nextclose.pipeline.feature_table import training_table
from nextclose.pipeline.runner import Threads
from nextclose.pipeline.sources import FrameSource
from nextclose.pipeline.training import train
from nextclose.pipeline.universe import Universe
from nextclose.pipeline.workspace import MemoryWorkspace


def forecast(
    bars: pd.DataFrame,
    as_of: When = None,
    *,
    events: EventsLike = None,
    levels: Sequence[float] = LEVELS,
    preset: str | None = None,
    settings: Settings | None = None,
    calendar: str | None = None,
) -> pd.DataFrame:
    """Train on the bars up to `as_of`, and forecast each symbol's next trading day, or span.

    Args:
        bars: A row for each symbol and day, as `read_prices` gives them. It needs symbol, date
            and close, and uses open, high, low, adj_close and volume if it has them.
        as_of: Hide every bar after this date, which must have closed. By default it is the newest
            date among each calendar's finished bars.
        events: Earnings reports and dividends, as a frame or a file with symbol, date and kind, or
            a list of those. docs/events.md has the other columns.
        levels: Bounds to give beside those of 80, 95 and 99 percent, as lower_90 and upper_90.
        preset: "default", "week", "month", "autoregression" or "textbook".
        settings: Your own settings, in place of a preset.
        calendar: Every symbol's trading calendar, such as "XNYS" or "24/7". By default each one's
            spelling and dates decide.

    Returns:
        A row for each symbol, with the columns of the store's forecasts/: among them target_date,
        forecast_close, the bounds, volatility, prob_up and the verdicts. A symbol that gets no
        forecast is named in a warning, and its reason is in `.attrs["skipped"]`.

    Raises:
        InputError: An argument is wrong, or no bar is usable.

    Example:
        >>> import numpy as np
        >>> import pandas as pd
        >>> import nextclose
        >>> days = pd.bdate_range("2022-01-01", "2023-12-31")
        >>> close = 100 * np.exp(np.random.default_rng(0).normal(0, 0.01, len(days)).cumsum())
        >>> bars = pd.DataFrame({"symbol": "ABC", "date": days, "close": close})
        >>> row = nextclose.forecast(bars, as_of="2023-12-15", calendar="24/5").iloc[0]
        >>> print(row.symbol, row.target_date.date(), row.verdict)
        ABC 2023-12-18 no_evidence
        >>> print(row.lower_80 < row.forecast_close < row.upper_80)
        True
    """
    chosen, asked = one_preset(preset, settings), checked_levels(levels)
    source, universes = _opened(bars, as_of, events, chosen, calendar)
    model = _fitted(universes, chosen, events, calendar)
    frame = forecasts_of(model, source, universes, asked)
    warn([*_cautions(model), *source.notes], "No forecast", frame.attrs["skipped"])
    return frame


def fit(
    bars: pd.DataFrame,
    as_of: When = None,
    *,
    events: EventsLike = None,
    preset: str | None = None,
    settings: Settings | None = None,
    calendar: str | None = None,
) -> FittedModel:
    """Train on the bars up to `as_of`, and give the model. `forecast` is this and its `predict`.

    Args:
        bars: Daily bars, as for `forecast`.
        as_of: Hide every bar after this date.
        events: Earnings reports and dividends, as for `forecast`.
        preset: A built-in preset's name.
        settings: Your own settings, in place of a preset.
        calendar: Every symbol's trading calendar, as for `forecast`.

    Returns:
        The model, with `.params`, `.scaler`, `.costs`, `.summary()`, `.plot()` and
        `.predict(bars)`. A symbol whose fit has failed is named in a warning.

    Raises:
        InputError: An argument is wrong, no bar is usable, or every fit has failed.

    Example:
        >>> import numpy as np
        >>> import pandas as pd
        >>> import nextclose
        >>> days = pd.bdate_range("2022-01-01", "2023-12-31")
        >>> close = 100 * np.exp(np.random.default_rng(0).normal(0, 0.01, len(days)).cumsum())
        >>> bars = pd.DataFrame({"symbol": "ABC", "date": days, "close": close})
        >>> mine = nextclose.Settings(features=["lag(return, 1..2)"])
        >>> list(nextclose.fit(bars, settings=mine, calendar="24/5").params.index)
        ['const', 'lag(return, 1)', 'lag(return, 2)']
    """
    chosen = one_preset(preset, settings)
    source, universes = _opened(bars, as_of, events, chosen, calendar)
    model = _fitted(universes, chosen, events, calendar)
    problems = merge(each.problems for each in model.models)
    if len(problems) == sum(len(each.symbols) for each in model.models):
        raise InputError("No model for {}: {}.".format(*next(iter(problems.items()))))
    warn([*_cautions(model), *source.notes], "No model", problems, ".params")
    return model


def feature_table(
    bars: pd.DataFrame,
    as_of: When = None,
    *,
    events: EventsLike = None,
    preset: str | None = None,
    settings: Settings | None = None,
    calendar: str | None = None,
) -> pd.DataFrame:
    """Give the rows that `fit` learns the price regression from, unscaled.

    Args:
        bars: Daily bars, as for `forecast`.
        as_of: Hide every bar after this date.
        events: Earnings reports and dividends, as for `forecast`.
        preset: A built-in preset's name.
        settings: Your own settings, in place of a preset.
        calendar: Every symbol's trading calendar, as for `forecast`.

    Returns:
        A row for each symbol and origin that is trained on: symbol, origin_date, target_date, a
        column for each feature, and target. If the settings weigh the rows, `weight` follows.

    Raises:
        InputError: An argument is wrong, or no bar is usable.

    Example:
        >>> import numpy as np
        >>> import pandas as pd
        >>> import nextclose
        >>> days = pd.bdate_range("2022-01-01", "2023-12-31")
        >>> close = 100 * np.exp(np.random.default_rng(0).normal(0, 0.01, len(days)).cumsum())
        >>> bars = pd.DataFrame({"symbol": "ABC", "date": days, "close": close})
        >>> mine = nextclose.Settings("autoregression", features=["return"])
        >>> list(nextclose.feature_table(bars, settings=mine, calendar="24/5"))
        ['symbol', 'origin_date', 'target_date', 'return', 'target']
    """
    chosen = one_preset(preset, settings)
    source, universes = _opened(bars, as_of, events, chosen, calendar)
    table = pd.concat([training_table(each, chosen) for each in universes], ignore_index=True)
    warn(source.notes, "No rows", {})
    return table.drop(columns="weight") if chosen.weights == "none" else table


def _opened(
    bars: pd.DataFrame, as_of: When, events: EventsLike, settings: Settings, calendar: str | None
) -> tuple[FrameSource, list[Universe]]:
    source = source_of(bars, until := as_date(as_of, "as_of"), calendar, [settings])
    if not (universes := universes_of(source, [settings], until, events)):
        raise InputError(f"There are no usable bars up to {until or 'today'}.")
    for universe in universes:
        universe.calendar.check_closed(until, clock.now())
    return source, universes


def _fitted(
    universes: Sequence[Universe], settings: Settings, events: EventsLike, calendar: str | None
) -> FittedModel:
    models = [train(Threads(), universe, settings, MemoryWorkspace()) for universe in universes]
    return FittedModel(
        settings, models, universes, events, calendar, own_functions(settings.own_features)
    )


def _cautions(fitted: FittedModel) -> list[str]:
    return [caution for model in fitted.models for caution in model.cautions]
