"""Backtests from a frame of bars, and what they show."""

import warnings
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from toolz import merge

from nextclose.api.arguments import When, as_date, chosen_presets, source_of, universes_of, warn
from nextclose.bars.table import as_flags, as_numbers
from nextclose.errors import InputError
from nextclose.evaluation.comparison import Losses, compared
from nextclose.evaluation.evidence import Evidence, evaluate, sum_errors
from nextclose.evaluation.leaks import is_too_good
from nextclose.evaluation.long_short import Entry, Signals
from nextclose.evaluation.trading import USUAL_COST, Terms, Trading, weigh_trading
from nextclose.io.events import EventsLike
from nextclose.model.cautions import read_suspects
from nextclose.model.forecasts import BACKTEST_COLUMNS, BACKTEST_VALUES, Forecasts, as_frame
from nextclose.model.settings import PRESETS, Settings
from nextclose.pipeline.backtesting import Period, replay
from nextclose.pipeline.runner import Threads


def backtest(
    bars: pd.DataFrame,
    start: When = None,
    end: When = None,
    refit_every: int = 1,
    *,
    train_until: When = None,
    estimator: Any = None,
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
        train_until: Fit once, to the bars up to this date, and test on the later ones.
        estimator: A scikit-learn regressor, to take the place of one preset's price regression. It
            gets the unscaled features, and is fitted anew at each refit, so raise `refit_every`.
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
    presets = chosen_presets(preset, settings)
    if estimator is not None:
        presets = [_challenger(estimator, presets)]
    span, split = (
        (as_date(start, "start"), as_date(end, "end")),
        as_date(train_until, "train_until"),
    )
    period = Period(*span, refit_every, train_until=split, estimator=estimator)
    source = source_of(bars, period.end, calendar, presets)
    parts: list[Forecasts] = []
    unfit: dict[str, str] = {}
    for universe in universes_of(source, presets, period.end, events):
        for done in replay(Threads(), universe, presets, period, lambda forecasts: forecasts):
            parts += done.kept
            unfit |= done.unfit
    if not any(part.counts.any() for part in parts):
        raise period.emptiness(unfit)
    order = [each.name for each in presets]
    frame = as_frame(sorted(parts, key=lambda part: order.index(part.preset)), BACKTEST_COLUMNS)
    if unfit:
        frame.attrs["skipped"] = unfit
    if cautions := read_suspects(merge(part.suspects for part in parts)):
        frame.attrs["cautions"] = cautions
    warn([*cautions, *source.notes], "No backtest", unfit)
    return frame


def evidence(backtested: pd.DataFrame, against: str | None = None) -> Evidence:
    """Measure a backtest's skill and coverage, and judge whether it beats "no change".

    Args:
        backtested: What `backtest` returned, or the file of `nextclose backtest --out` as a frame.
        against: One of its presets, to test each other one against. `.overall` then gains
            r2_vs_against and dm_p_against, and `.comparisons` says which is better.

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
    _check(backtested, BACKTEST_VALUES)
    if lacking := [name for name in ("constant_return", "thin") if name not in backtested]:
        warnings.warn(
            f"This backtest lacks the column {lacking[0]!r}, so nothing in it can get "
            "beats_naive. Run the backtest again.",
            stacklevel=2,
        )
        backtested = backtested.assign(constant_return=np.nan, thin=False)
    parts = list(_parts(backtested, (*BACKTEST_COLUMNS, "constant_return")))
    found = evaluate(list(map(sum_errors, parts)))
    found = replace(found, cautions=backtested.attrs.get("cautions") or _cautions(found.symbols))
    return found if against is None else compared(found, list(map(Losses.of, parts)), against)


def trading(
    backtested: pd.DataFrame, cost_bps: float = USUAL_COST, entry: Entry = "open"
) -> Trading:
    """Find what it would have paid to buy a backtest's highest forecasts and sell its lowest.

    Args:
        backtested: A backtest of at least ten symbols, as for `evidence`.
        cost_bps: What a trade costs, in basis points of its amount.
        entry: "open" trades at the next open. "close" trades at the close that the forecast used,
            which no one can do.

    Returns:
        `.overall` has a row for each preset, with rank_ic, the returns by fifth, sharpe_gross,
        sharpe_net, drawdown, turnover and break_even_bps. `.daily` has the days, and `.plot()`
        draws them. docs/decisions.md defines each.

    Raises:
        InputError: The frame is no backtest, has too few symbols, or has no opens to enter at.

    Example:
        >>> import numpy as np
        >>> import pandas as pd
        >>> import nextclose
        >>> days = pd.bdate_range("2022-01-01", "2023-12-31")
        >>> moves = np.random.default_rng(0).normal(0, 0.01, (len(days), 10))
        >>> closes = pd.DataFrame(100 * np.exp(moves.cumsum(0)), days, list("ABCDEFGHIJ"))
        >>> bars = closes.stack().rename_axis(["date", "symbol"]).reset_index(name="close")
        >>> past = nextclose.backtest(bars, calendar="24/5")
        >>> row = nextclose.trading(past, cost_bps=10, entry="close").overall.iloc[0]
        >>> print(row.sharpe_net < row.sharpe_gross)
        True
    """
    terms, outcomes = Terms(cost_bps, entry), ("forecast_return", "actual_return")
    _check(backtested, outcomes)
    parts = _parts(backtested, (*outcomes, "actual_overnight"))
    return weigh_trading(list(map(Signals.of, parts)), terms)


def _cautions(symbols: pd.DataFrame) -> list[str]:
    """From the figures alone, for a frame that has lost its attributes, as joined ones do."""
    days, errors = symbols["forecasts"], (symbols["mae"], symbols["mae_no_change"])
    flagged = is_too_good(*errors, symbols["hit_rate"] * days, days, symbols["horizon"])
    rows = symbols[flagged & ~symbols["thin"]]
    return read_suspects(dict(zip(rows["symbol"], "preset " + rows["preset"], strict=True)))


def _challenger(estimator: Any, presets: Sequence[Settings]) -> Settings:
    """The one preset, under the estimator's name unless the user has given it one."""
    if isinstance(estimator, type) or not all(
        hasattr(estimator, n) for n in ("predict", "get_params")
    ):
        raise InputError("estimator must be a scikit-learn regressor, such as LinearRegression().")
    if len(presets) > 1:
        raise InputError(
            "An estimator takes one preset. Join several backtests with pandas.concat."
        )
    is_named = presets[0].name not in (*PRESETS, "custom")
    return (
        presets[0] if is_named else presets[0].model_copy(update={"name": type(estimator).__name__})
    )


def _check(backtested: pd.DataFrame, values: Sequence[str]) -> None:
    needed = ("calendar", *values, "preset", "symbol", "target_date")
    if missing := [c for c in needed if c not in backtested]:
        raise InputError(f"This is no backtest: it lacks the column {missing[0]!r}.")
    if backtested.empty:
        raise InputError("The backtest has no rows.")


def _parts(backtested: pd.DataFrame, wanted: Sequence[str]) -> Iterator[Forecasts]:
    numbers = [name for name in wanted if name in backtested]
    backtested = backtested if "thin" in backtested else backtested.assign(thin=False)
    for (preset, calendar), rows in backtested.groupby(["preset", "calendar"], sort=False):
        owner, symbols = pd.factorize(rows["symbol"])
        days = rows["target_date"].to_numpy().astype("datetime64[D]")
        order = np.lexsort((days, owner))
        if ((np.diff(owner[order]) == 0) & (days[order][1:] == days[order][:-1])).any():
            raise InputError(
                f"Preset {preset} has several forecasts of one symbol and day. If backtests were "
                "joined, give each its own name, as in Settings(name=...)."
            )
        columns: dict[str, np.ndarray] = {name: as_numbers(rows[name])[order] for name in numbers}
        columns |= {"target_date": days[order], "thin": as_flags(rows["thin"])[order]}
        horizon = int(rows["horizon"].iloc[0]) if "horizon" in rows else 1
        yield Forecasts(
            str(preset), str(calendar), horizon, tuple(symbols), np.bincount(owner), columns
        )
