"""The risk of a portfolio, from a frame of bars."""

from collections.abc import Sequence
from datetime import date

import pandas as pd

from nextclose import clock
from nextclose.api.arguments import When, as_date, one_preset, source_of, universes_of, warn
from nextclose.evaluation.risk import Risk
from nextclose.evaluation.scenarios import Tail
from nextclose.io.events import EventsLike
from nextclose.io.holdings import HoldingsLike, read_holdings
from nextclose.model.settings import Settings
from nextclose.pipeline.book import Book, open_book
from nextclose.pipeline.risk import assess
from nextclose.pipeline.risk_backtest import count_breaches
from nextclose.pipeline.runner import Threads
from nextclose.pipeline.training import train
from nextclose.pipeline.workspace import MemoryWorkspace


def risk(
    bars: pd.DataFrame,
    holdings: HoldingsLike,
    level: float = 99,
    *,
    as_of: When = None,
    events: EventsLike = None,
    preset: str | None = None,
    settings: Settings | None = None,
    calendar: str | None = None,
) -> Risk:
    """Find how much a portfolio may lose on the next trading day.

    Args:
        bars: Daily bars, as for `forecast`. All of them are trained on.
        holdings: Each symbol's value in money, negative if short. Or a frame or file with symbol,
            and shares or value.
        level: The percentage of days on which the loss stays within the value at risk.
        as_of: Hide every bar after this date.
        events: Earnings reports and dividends, as for `forecast`.
        preset: A built-in preset that has bounds for one day.
        settings: Your own settings, in place of a preset.
        calendar: Every symbol's trading calendar, as for `forecast`.

    Returns:
        `.var`, `.es` and `.volatility` in money, and `.contributions`, a frame by symbol whose
        columns of those names add up to them. A holding without a forecast is named in a warning,
        and in `.skipped`.

    Raises:
        InputError: An argument is wrong, the holdings span calendars or currencies, or none of
            them has a year of past forecasts.

    Example:
        >>> import numpy as np
        >>> import pandas as pd
        >>> import nextclose
        >>> days = pd.bdate_range("2022-01-01", "2023-12-31")
        >>> moves = np.random.default_rng(0).normal(0, 0.01, (len(days), 10))
        >>> closes = pd.DataFrame(100 * np.exp(moves.cumsum(0)), days, list("ABCDEFGHIJ"))
        >>> bars = closes.stack().rename_axis(["date", "symbol"]).reset_index(name="close")
        >>> found = nextclose.risk(bars, {"A": 5000, "B": -3000}, calendar="24/5")
        >>> print(0 < found.volatility < found.var < found.es)
        True
        >>> print(np.isclose(found.contributions["var"].sum(), found.var))
        True
    """
    chosen, until, run = one_preset(preset, settings), as_date(as_of, "as_of"), Threads()
    book, notes = _book(bars, holdings, Tail(level), until, events, chosen, calendar)
    workspace = MemoryWorkspace(book.symbols)
    found = assess(run, book, train(run, book.universe, chosen, workspace), workspace.tracks)
    warn([*found.cautions, *notes], "No risk is counted", found.skipped, ".skipped")
    return found


def backtest_risk(
    bars: pd.DataFrame,
    holdings: HoldingsLike,
    level: float = 99,
    start: When = None,
    *,
    end: When = None,
    events: EventsLike = None,
    preset: str | None = None,
    settings: Settings | None = None,
    calendar: str | None = None,
) -> pd.DataFrame:
    """Give each past day the risk that `risk` would have found, and what the portfolio then made.

    Args:
        bars: Daily bars, as for `risk`.
        holdings: As for `risk`. The same amounts of money are held on every day.
        level: The level of the value at risk, in percent.
        start: The first target date.
        end: The last target date. Later bars are hidden.
        events: Earnings reports and dividends, as for `backtest`.
        preset: A built-in preset that has bounds for one day.
        settings: Your own settings, in place of a preset.
        calendar: Every symbol's trading calendar, as for `forecast`.

    Returns:
        A row for each day: target_date, var, es, actual_pnl, the number of holdings that had a
        forecast, and var_riskmetrics and var_historical to compare with. `.attrs["methods"]` has
        each method's breaches, tests and loss, and `.attrs["skipped"]` any holding left out.

    Raises:
        InputError: As for `risk`, or no day of the period has a year of forecasts before it.

    Example:
        >>> import numpy as np
        >>> import pandas as pd
        >>> import nextclose
        >>> days = pd.bdate_range("2022-01-01", "2023-12-31")
        >>> moves = np.random.default_rng(0).normal(0, 0.01, (len(days), 10))
        >>> closes = pd.DataFrame(100 * np.exp(moves.cumsum(0)), days, list("ABCDEFGHIJ"))
        >>> bars = closes.stack().rename_axis(["date", "symbol"]).reset_index(name="close")
        >>> past = nextclose.backtest_risk(bars, {"A": 5000}, start="2023-12-01", calendar="24/5")
        >>> print(len(past), list(past.columns[:4]))
        21 ['target_date', 'var', 'es', 'actual_pnl']
    """
    chosen, first = one_preset(preset, settings), as_date(start, "start")
    book, notes = _book(bars, holdings, Tail(level), as_date(end, "end"), events, chosen, calendar)
    found = count_breaches(Threads(), book, first)
    found.days.attrs = {"methods": found.methods(), "skipped": found.skipped}
    warn([*found.notes, *notes], "No risk is counted", found.skipped)
    return found.days


def _book(
    bars: pd.DataFrame,
    holdings: HoldingsLike,
    tail: Tail,
    until: date | None,
    events: EventsLike,
    settings: Settings,
    calendar: str | None,
) -> tuple[Book, Sequence[str]]:
    """The book, and the notes on the bars."""
    source = source_of(bars, until, calendar, [settings])
    held, universes = (
        read_holdings(holdings, source.every),
        universes_of(source, [settings], until, events),
    )
    book = open_book(held, universes, lambda _: "it has no usable bars", settings, tail)
    book.universe.calendar.check_closed(until, clock.now())
    return book, source.notes
