"""The charts of forecasts and of their record."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from nextclose.analysis.residuals import Residuals, residual_charts
from nextclose.arrays import Array, Days
from nextclose.charts.chart import MOST_LABELS, Axis, Chart, Mark, named_axis, thinned
from nextclose.charts.colours import BLUE, INK, ORANGE, SKY, colour_of
from nextclose.evaluation.track import (
    COVERAGE_DAYS,
    FEWEST_DAYS,
    Track,
    running_coverage,
    running_gain,
)
from nextclose.linear.diagnostics import SeriesRows
from nextclose.model.levels import TRACKED

PRICE_DAYS = 90
_LINE_POINTS = 400
_QUANTILES = 120
_SIDES = ("lower", "upper")

# For each preset, the columns of `Evidence.daily`
Dailies = Mapping[str, Mapping[str, np.ndarray]]


def price_chart(
    symbol: str, days: Days, closes: Array, track: Track, coming: Mapping[str, Any] | None = None
) -> Chart:
    """The last closes with the forecasts that they had. `coming` is a row of forecasts/."""
    days, closes = days[-PRICE_DAYS:], closes[-PRICE_DAYS:]
    _, rows, at = np.intersect1d(track.origins, days, True, return_indices=True)
    targets, marks = track.targets[rows], []
    for level, colour in ((95, SKY), (80, BLUE)) if track.bounds and len(rows) > 1 else ():
        low, high = (closes[at] * np.exp(track.bounds[f"{end}_{level}"][rows]) for end in _SIDES)
        marks.append(Mark("band", targets, None, f"{level}% bounds", colour, low, high))
    marks.append(Mark("line", days, closes, "Close", INK))
    if len(rows):
        marks.append(Mark("cloud", targets, closes[at] * np.exp(track.forecast[rows]), "Forecast"))
    note = (
        "Each forecast was made from earlier days, and stays near the last close that it saw: "
        "following the price is not skill."
    )
    currency = coming and coming["currency"]
    if coming:
        day = np.array([coming["target_date"]], "datetime64[D]")
        value, low, high = (
            np.array([coming[name]], float) for name in ("forecast_close", "lower_95", "upper_95")
        )
        marks.append(Mark("dots", day, value, "Next", ORANGE, low, high))
        if coming["lower_95"] is not None:
            note += f" The next one, for {coming['target_date']}, is shown with its 95% bounds."
    y = Axis(f"Price ({currency})" if currency else "Price")
    return Chart(f"{symbol}: prices and forecasts", note, Axis("Date"), y, marks, wide=True)


def record_charts(dailies: Dailies) -> list[Chart]:
    """The error against no change, and the coverage of each preset that has bounds."""
    gains, coverages, several = [], [], len(dailies) > 1
    for number, (preset, daily) in enumerate(dailies.items()):
        shown = thinned(len(daily["target_date"]), _LINE_POINTS)
        days = daily["target_date"][shown]
        gain = 100 * running_gain(daily["model"], daily["no_change"])[shown]
        gains.append(Mark("line", days, gain, preset if several else "", colour_of(number)))
        bounded = "bounded" in daily and len(shown) >= FEWEST_DAYS and daily["bounded"].sum() > 0
        for level in TRACKED if bounded else ():
            share = 100 * running_coverage(daily[f"inside_{level}"], daily["bounded"])[shown]
            name = f"{preset}, {level}%" if several else f"{level}% bounds"
            colour = colour_of(number + (0 if level == 80 else max(len(dailies), 2)))
            coverages.append(Mark("line", days, share, name, colour))
    charts = [
        Chart(
            "Cumulative error against “no change”",
            "The squared error saved so far, as a share of all that “no change” made. It rises "
            "while the model does better, and ends at the period's R².",
            Axis("Date"),
            Axis("Squared error saved (%)", guides=(0,), covers=(-1, 1)),
            gains,
        ),
        Chart(
            "Coverage over time",
            f"How many closes of the last {COVERAGE_DAYS} days fell inside the bounds. Honest "
            "bounds keep near their dotted lines.",
            Axis("Date"),
            Axis("Inside the bounds (%)", guides=TRACKED, covers=(65, 100)),
            coverages,
        ),
    ]
    return [chart for chart in charts if chart.marks]


def error_charts(track: Track) -> list[Chart]:
    """The four charts of a symbol's out-of-sample errors."""
    runs = SeriesRows.single(len(track))
    residuals = Residuals(track.targets, 100 * track.forecast, 100 * track.errors, runs, _QUANTILES)
    return residual_charts(residuals, "Error", "Forecast", "log return, %")


def evidence_charts(symbols: pd.DataFrame, daily: pd.DataFrame) -> list[Chart]:
    """A backtest's presets side by side, from the frames `Evidence.symbols` and `.daily`."""
    presets, dailies = list(symbols["preset"].unique()), {}
    for preset in presets:
        own = daily[daily["preset"] == preset]
        dailies[preset] = {name: own[name].to_numpy() for name in own.columns}
    r2 = 100 * symbols.pivot_table("r2", "symbol", "preset").reindex(columns=presets)
    return [*record_charts(dailies), *([_symbols_chart(r2)] if len(r2) > 1 else [])]


def _symbols_chart(r2: pd.DataFrame) -> Chart:
    """Chart R², given a row for each symbol and a column for each preset."""
    places, named, marks = np.arange(len(r2)), len(r2) <= MOST_LABELS, []
    for number, preset in enumerate(r2.columns):
        values, look = r2[preset].to_numpy(), (preset, colour_of(number))
        ranked = Mark("cloud", places + 1, np.sort(values), *look)
        marks.append(Mark("dots", values, places, *look) if named else ranked)
    skill = Axis("R² against “no change” (%)", guides=(0,), covers=(-1, 1))
    x, y = (skill, named_axis(r2.index)) if named else (Axis("Symbols, from worst to best"), skill)
    note = (
        "Beyond zero, a symbol's forecasts had less squared error than “no change”. Luck alone "
        "puts some there."
    )
    return Chart("R² of each symbol", note, x, y, marks, wide=True)


def outlook_chart(forecasts: pd.DataFrame, among: int = 0) -> Chart:
    """Each row's forecast change, with its bounds. They may be the widest `among` so many."""
    places = np.arange(len(forecasts))
    days = sorted({f"{day:%Y-%m-%d}" for day in forecasts["target_date"]})
    title = f"Forecasts for {' to '.join(sorted({days[0], days[-1]}))}"
    if among > len(forecasts):
        title += f": the {len(forecasts)} widest of {among:,}"

    def change(name: str) -> Array:
        return np.asarray(100 * (forecasts[name] / forecasts["origin_close"] - 1), float)

    value = change("forecast_close")
    marks = [
        Mark("dots", value, places, f"{n}% bounds", colour, *(change(f"{s}_{n}") for s in _SIDES))
        for n, colour in ((95, SKY), (80, BLUE))
        if forecasts[f"lower_{n}"].notna().any()
    ]
    return Chart(
        title,
        "The dot is the forecast, and the lines are its bounds.",
        Axis("Change from the last close (%)", guides=(0,)),
        named_axis(forecasts["symbol"]),
        marks or [Mark("dots", value, places)],
        wide=True,
    )
