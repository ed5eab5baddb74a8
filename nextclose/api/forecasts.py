"""Forecasts from a frame of bars."""

from collections.abc import Sequence

import pandas as pd
import pyarrow as pa

from nextclose import clock
from nextclose.api.arguments import When, as_date, one_preset, source_of, universes_of, warn
from nextclose.errors import InputError
from nextclose.io.events import EventsLike
from nextclose.model.levels import LEVELS, checked_levels
from nextclose.model.settings import Settings
from nextclose.pipeline.prediction import forecast_day
from nextclose.pipeline.runner import Threads
from nextclose.pipeline.training import train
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
    chosen = one_preset(preset, settings)
    until, asked, run = as_date(as_of, "as_of"), checked_levels(levels), Threads()
    source = source_of(bars, until, calendar, [chosen])
    skipped = {
        symbol: "it has no usable bars" for symbol in source.listed if symbol not in source.infos
    }
    tables = []
    for universe in universes_of(source, [chosen], until, events):
        universe.calendar.check_closed(until, clock.now())
        model = train(run, universe, chosen, MemoryWorkspace())
        day = forecast_day(run, universe, model, frozenset(model.symbols), asked)
        tables.append(day.forecasts)
        skipped |= {symbol: why.text for symbol, why in day.skipped.items()}
    if not tables:
        raise InputError(f"There are no usable bars up to {until or 'today'}.")
    frame: pd.DataFrame = (
        pa.concat_tables(tables, promote_options="default")
        .sort_by("symbol")
        .to_pandas(date_as_object=False)
    )
    frame["earnings"] = frame["earnings"].astype("boolean")
    frame.attrs["skipped"] = skipped
    warn(source.notes, "No forecast", skipped)
    return frame
