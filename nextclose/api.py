"""Forecasts and backtests from a frame of bars, without Prefect or a store."""

import warnings
from collections.abc import Iterator, Mapping, Sequence
from datetime import date, datetime

import numpy as np
import pandas as pd
import pyarrow as pa

from nextclose import clock
from nextclose.bars.table import as_flags, as_numbers
from nextclose.errors import InputError
from nextclose.evaluation.evidence import Evidence, evaluate, sum_errors
from nextclose.io.events import EventsLike, read_events
from nextclose.model.forecasts import BACKTEST_COLUMNS, BACKTEST_VALUES, Forecasts, as_frame
from nextclose.model.levels import LEVELS, checked_levels
from nextclose.model.settings import Settings, preset_settings
from nextclose.pipeline.backtesting import Period, replay
from nextclose.pipeline.prediction import forecast_day
from nextclose.pipeline.runner import Threads
from nextclose.pipeline.sources import FrameSource
from nextclose.pipeline.training import train
from nextclose.pipeline.universe import Universe, by_calendar
from nextclose.pipeline.workspace import MemoryWorkspace
from nextclose.symbols import spelt_as

When = date | str | np.datetime64 | None

_SHOWN = 3  # symbols named in a warning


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
    if not isinstance(preset, str | None) or not isinstance(settings, Settings | None):
        raise InputError("forecast takes one preset name, or one nextclose.Settings.")
    if preset and settings:
        raise InputError("Give preset= or settings=, not both. Settings(extends=...) does both.")
    (chosen,) = _chosen(preset, settings)
    until, asked, run = _as_date(as_of, "as_of"), checked_levels(levels), Threads()
    source = FrameSource(bars, until, calendar)
    skipped = {
        symbol: "it has no usable bars" for symbol in source.listed if symbol not in source.infos
    }
    tables = []
    for universe in _universes(source, [chosen], until, events):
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
    _warn(source.notes, "No forecast", skipped)
    return frame


def backtest(
    bars: pd.DataFrame,
    start: When = None,
    end: When = None,
    refit_every: int = 1,
    *,
    events: EventsLike = None,
    preset: str | Sequence[str] | None = None,
    settings: Settings | Sequence[Settings] | None = None,
    calendar: str | None = None,
) -> pd.DataFrame:
    """Forecast each past day from the days before it, and put what happened beside it.

    Args:
        bars: Daily bars, as for `forecast`.
        start: The first target date. Earlier bars are still trained on.
        end: The last target date. Later bars are hidden.
        refit_every: The trading days between refits, counted from the first bar.
        events: Earnings reports and dividends, as for `forecast`. Each counts from the date in its
            column `announced`, or else from 30 days before.
        preset: A built-in preset's name, or several. Those of one horizon get the same days.
        settings: Your own settings, or several with different names, beside any presets.
        calendar: Every symbol's trading calendar, as for `forecast`.

    Returns:
        A row for each preset, symbol and target date, with the forecast, its bounds, the outcome
        in the `actual_` columns, and the plain rules to beat. `evidence` sums it up. A symbol whose
        model cannot be trained gets no rows: see the warning, and `.attrs["skipped"]`.

    Raises:
        InputError: An argument is wrong, or no day of the period can be forecast.

    Example:
        >>> import numpy as np
        >>> import pandas as pd
        >>> import nextclose
        >>> days = pd.bdate_range("2022-01-01", "2023-12-31")
        >>> close = 100 * np.exp(np.random.default_rng(0).normal(0, 0.01, len(days)).cumsum())
        >>> bars = pd.DataFrame({"symbol": "ABC", "date": days, "close": close})
        >>> past = nextclose.backtest(bars, "2023-12-14", "2023-12-15", calendar="24/5")
        >>> past[["symbol", "origin_date", "target_date"]]
          symbol origin_date target_date
        0    ABC  2023-12-13  2023-12-14
        1    ABC  2023-12-14  2023-12-15
    """
    presets = _chosen(preset, settings)
    period = Period(_as_date(start, "start"), _as_date(end, "end"), refit_every)
    source = FrameSource(bars, period.end, calendar)
    parts: list[Forecasts] = []
    unfit: dict[str, str] = {}
    for universe in _universes(source, presets, period.end, events):
        for done in replay(Threads(), universe, presets, period, lambda forecasts: forecasts):
            parts += done.kept
            unfit |= done.unfit
    if not any(part.counts.any() for part in parts):
        raise period.emptiness(unfit)
    order = [each.name for each in presets]
    frame = as_frame(sorted(parts, key=lambda part: order.index(part.preset)), BACKTEST_COLUMNS)
    if unfit:
        frame.attrs["skipped"] = unfit
    _warn(source.notes, "No backtest", unfit)
    return frame


def evidence(backtested: pd.DataFrame) -> Evidence:
    """Measure a backtest's skill and coverage, and judge whether it beats "no change".

    Args:
        backtested: What `backtest` returned, or the file of `nextclose backtest --out` as a frame.

    Returns:
        The figures as three frames: `.overall` by preset, `.symbols` by preset and symbol, and
        `.daily` by preset and target date. `.plot()` draws them.

    Raises:
        InputError: The frame is no backtest, or has no rows.

    Example:
        >>> import numpy as np
        >>> import pandas as pd
        >>> import nextclose
        >>> days = pd.bdate_range("2022-01-01", "2023-12-31")
        >>> close = 100 * np.exp(np.random.default_rng(0).normal(0, 0.01, len(days)).cumsum())
        >>> bars = pd.DataFrame({"symbol": "ABC", "date": days, "close": close})
        >>> found = nextclose.evidence(nextclose.backtest(bars, "2023-01-01", calendar="24/5"))
        >>> found.symbols[["symbol", "forecasts", "verdict"]]
          symbol  forecasts      verdict
        0    ABC        260  no_evidence
    """
    needed = ("calendar", *BACKTEST_VALUES, "preset", "symbol", "target_date")
    if missing := [c for c in needed if c not in backtested]:
        raise InputError(f"This is no backtest: it lacks the column {missing[0]!r}.")
    if backtested.empty:
        raise InputError("The backtest has no rows.")
    if lacking := [name for name in ("constant_return", "thin") if name not in backtested]:
        warnings.warn(
            f"This backtest lacks the column {lacking[0]!r}, so nothing in it can get "
            "beats_naive. Run the backtest again.",
            stacklevel=2,
        )
        backtested = backtested.assign(constant_return=np.nan, thin=False)
    return evaluate([sum_errors(part) for part in _parts(backtested)])


def _warn(notes: Sequence[str], what: str, skipped: Mapping[str, str]) -> None:
    """One warning for the notes on the bars, and one for the symbols that are left out."""
    if notes:
        more = f" And {len(notes) - _SHOWN} more like these." if len(notes) > _SHOWN else ""
        warnings.warn(" ".join(notes[:_SHOWN]) + more, stacklevel=3)
    if skipped:
        shown = "; ".join(f"{symbol}: {why}" for symbol, why in list(skipped.items())[:_SHOWN])
        if len(skipped) > _SHOWN:
            shown += f"; and {len(skipped) - _SHOWN} more in .attrs['skipped']"
        warnings.warn(f"{what} for {shown}", stacklevel=3)


def _universes(
    source: FrameSource,
    presets: Sequence[Settings],
    as_of: date | None,
    events: EventsLike,
) -> list[Universe]:
    """A universe for each calendar. Notes on unknown holidays are added to the source's."""
    others = {}
    for name in (name for preset in presets for name in preset.named("of")):
        if (symbol := spelt_as(name, source.every)) not in source.every:
            raise InputError(f"A feature reads {name}, which is not among the bars. Add its rows.")
        others[name] = source.every[symbol]
    table = read_events(events, {symbol: info.last_date for symbol, info in source.infos.items()})
    named = [] if table is None else table["symbol"].unique().tolist()
    if named and not any(spelt_as(name, source.every) in source.every for name in named):
        source.notes.append(f"The events are of other symbols than the bars, such as {named[0]}.")
    universes = by_calendar(source, source.infos.values(), others, as_of, table)
    source.notes += filter(None, (each.calendar.holiday_warning(each.last) for each in universes))
    return universes


def _parts(backtested: pd.DataFrame) -> Iterator[Forecasts]:
    numbers = [name for name in (*BACKTEST_COLUMNS, "constant_return") if name in backtested]
    for (preset, calendar), rows in backtested.groupby(["preset", "calendar"], sort=False):
        owner, symbols = pd.factorize(rows["symbol"])
        days = rows["target_date"].to_numpy().astype("datetime64[D]")
        order = np.lexsort((days, owner))
        columns: dict[str, np.ndarray] = {name: as_numbers(rows[name])[order] for name in numbers}
        columns |= {"target_date": days[order], "thin": as_flags(rows["thin"])[order]}
        horizon = int(rows["horizon"].iloc[0]) if "horizon" in rows else 1
        yield Forecasts(
            str(preset), str(calendar), horizon, tuple(symbols), np.bincount(owner), columns
        )


def _chosen(
    preset: str | Sequence[str] | None, settings: Settings | Sequence[Settings] | None
) -> list[Settings]:
    names = [preset] if isinstance(preset, str) else list(preset or ())
    given = list(settings) if isinstance(settings, list | tuple) else [settings] if settings else []
    chosen = [*map(preset_settings, names), *given] or [preset_settings("default")]
    checked = [each for each in chosen if isinstance(each, Settings)]
    if len(checked) < len(chosen):
        raise InputError("settings must be a nextclose.Settings.")
    if len({each.name for each in checked}) < len(checked):
        raise InputError("Two presets have the same name. Give each Settings its own name=.")
    return checked


def _as_date(when: When, name: str) -> date | None:
    if when is None:
        return None
    try:
        day = datetime.fromisoformat(when) if isinstance(when, str) else when
        if isinstance(day, date | np.datetime64) and not pd.isna(day):
            return pd.Timestamp(day).date()
    except ValueError:
        pass
    raise InputError(f"{name} is {when!r}. Give a date, such as 2024-03-08.")
