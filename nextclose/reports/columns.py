"""The columns of the tables of forecasts and of backtests, for the terminal and the reports."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from math import expm1, floor, log10

from nextclose.evaluation.verdicts import VERDICTS, current_verdict
from nextclose.model.levels import TRACKED, bound_names
from nextclose.tabular import Column, Row
from nextclose.text import number


def _prices(*keys: str, between: str = " to ", least: int = 2) -> Callable[[Row], str]:
    """A format for a row's prices, with the decimals that give its last close five figures.

    It has at `least` so many.
    """

    def show(row: Row) -> str:
        decimals = max(least, 4 - floor(log10(row["origin_close"])))
        return between.join(f"{row[key]:.{decimals}f}" for key in keys)

    return show


def _bounds(level: int) -> Column:
    keys = bound_names([level])
    return Column(
        f"{level}% bounds",
        keys[0],
        _prices(*keys),
        in_terminal=_prices(*keys, between="-", least=0),
        sort_key=f"width_{level}",
    )


def shown_forecasts(records: Sequence[Row]) -> list[Row]:
    """Rows of forecasts/ with their verdicts as they stand now, and their `event` in words.

    `width_95` is half the distance between those bounds, as a share of the last close.
    """
    has_dates = any(row["earnings"] is not None for row in records)
    return [
        {**row, "verdict": current_verdict(row), "event": _event(row, has_dates)}
        | {f"width_{level}": _width(row, level) for level in TRACKED}
        for row in records
    ]


def largest_first(rows: Iterable[Row]) -> list[Row]:
    """Rows of `shown_forecasts`, by the size of their moves and then by symbol."""
    return sorted(rows, key=lambda r: (-(r["volatility"] or r["width_95"] or 0), r["symbol"]))


def forecast_column(key: str) -> Column:
    return next(column for column in FORECASTS if column.key == key)


def _width(row: Row, level: int) -> float | None:
    lower, upper = (row[name] for name in bound_names([level]))
    return None if lower is None else (upper - lower) / 2 / row["origin_close"]


def with_currency(text: str, row: Row) -> str:
    return f"{text} {row['currency']}" if row["currency"] else text


def _event(row: Row, has_dates: bool) -> str | None:
    if row["earnings"]:
        return "report, div" if row["dividend"] else "report"
    if row["dividend"]:
        return f"div {number(row['dividend'])}"
    return "unknown" if has_dates and row["earnings"] is None else None


def _change(row: Row) -> str:
    """A row's forecast return, as a percentage change in the price."""
    return number(expm1(row["forecast_return"]), "+.2%")


def _volume(row: Row) -> str:
    """A row's forecast volume, as in "12.3M"."""
    shares = row["forecast_volume"]
    size, mark = next(
        ((s, m) for s, m in ((1e9, "B"), (1e6, "M"), (1e3, "K")) if shares >= s), (1, "")
    )
    return f"{shares / size:.1f}{mark}"


_BRIEF = {"report": "report", "report, div": "both", "unknown": "?"}

SYMBOL = Column("Symbol", "symbol", kind="symbol")
SKIPPED = (SYMBOL, Column("As of", "as_of"), Column("Why", "reason", kind="words"))
VERDICT = Column(
    "Verdict",
    "verdict",
    lambda row: _marked(VERDICTS[row["verdict"]], row),
    kind="verdict",
    in_terminal=lambda row: _marked(row["verdict"], row),
)
FORECASTS = (
    SYMBOL,
    Column("Target", "target_date"),
    Column(
        "Last close",
        "origin_close",
        lambda row: with_currency(_prices("origin_close")(row), row),
        in_terminal=_prices("origin_close"),
    ),
    Column("Forecast", "forecast_close", _prices("forecast_close"), in_terminal=".4f"),
    Column("Return", "forecast_return", _change),
    Column("Rise", "prob_up", ".0%"),
    Column("Volatility", "volatility", ".1%"),
    *map(_bounds, TRACKED),
    Column("Width", "width_95", lambda row: f"±{row['width_95']:.1%}"),
    Column("Range", "forecast_range", ".1%"),
    Column("Volume", "forecast_volume", _volume),
    Column("Event", "event", in_terminal=lambda row: _BRIEF.get(row["event"], "div")),
    VERDICT,
)
# With shorter titles, and without the change and the width, which other columns give
_SHORTER = {"origin_close": "Close", "volatility": "Vol"}
FORECASTS_IN_TERMINAL = tuple(
    replace(column, title=_SHORTER.get(str(column.key), column.title))
    for column in FORECASTS
    if column.key not in ("forecast_return", "width_95")
)

# A backtest's figures: for each preset, and for each symbol.
OVERALL = (
    Column("Trading days ahead", "horizon", ","),
    Column("Symbols", "symbols", ","),
    Column("  that are thin", "thin", ","),
    Column("First target", "first_target", "%Y-%m-%d"),
    Column("Last target", "last_target", "%Y-%m-%d"),
    Column("Forecasts", "forecasts", ","),
    Column("R² of returns against no change", "r2", "+.3%"),
    Column("  for the median symbol", "r2_median", "+.3%"),
    Column("  against the historical mean", "r2_vs_mean", "+.3%"),
    Column("  against the constant alone", "r2_vs_constant", "+.3%"),
    Column("  against the rival preset", "r2_vs_against", "+.3%"),
    Column("Mean absolute error", "mae", ".4%"),
    Column("  of no change", "mae_no_change", ".4%"),
    Column("  of the historical mean", "mae_mean", ".4%"),
    Column("Root mean squared error", "rmse", ".4%"),
    Column("  of no change", "rmse_no_change", ".4%"),
    Column("  of the historical mean", "rmse_mean", ".4%"),
    Column("Direction right", "hit_rate", ".1%"),
    Column("  for always up", "always_up", ".1%"),
    Column("Diebold-Mariano p", "dm_p", ".3f"),
    Column("  against the rival preset", "dm_p_against", ".3f"),
    Column("Clark-West p", "cw_p", ".3f"),
    Column("  against the constant alone", "cw_constant_p", ".3f"),
    Column("Inside the 80% bounds", "coverage_80", ".1%"),
    Column("Inside the 95% bounds", "coverage_95", ".1%"),
    Column("Inside the 99% bounds", "coverage_99", ".1%"),
    Column("R² of range against last month's", "range_r2", "+.1%"),
    Column("R² of volume against last month's", "volume_r2", "+.1%"),
    Column("Symbols that beat no change", "beats_naive", ","),
)
BY_SYMBOL = (
    SYMBOL,
    Column("Preset", "preset"),
    Column("Forecasts", "forecasts", ","),
    Column("R²", "r2", "+.3%"),
    Column("Against constant", "r2_vs_constant", "+.3%"),
    Column("Direction", "hit_rate", ".1%"),
    Column("Always up", "always_up", ".1%"),
    Column("Corrected p", "cw_constant_q", ".3f"),
    Column("In 80%", "coverage_80", ".1%"),
    Column("In 95%", "coverage_95", ".1%"),
    Column("Range R²", "range_r2", "+.1%"),
    Column("Volume R²", "volume_r2", "+.1%"),
    VERDICT,
)


def _marked(verdict: str, row: Row) -> str:
    return f"{verdict} (thin)" if row.get("thin") else verdict
