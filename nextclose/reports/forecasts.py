"""The report of a store's newest forecasts."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date

from nextclose.evaluation.verdicts import (
    OUTDATED,
    SPAN,
    THIN,
    VERDICTS,
    read_bounds,
    read_gain,
    read_verdicts,
)
from nextclose.model.levels import TRACKED
from nextclose.reports.columns import FORECASTS, SYMBOL
from nextclose.reports.page import Page, PagePart, Tile
from nextclose.reports.symbols import Detail, symbol_parts
from nextclose.tabular import Column, DisplayTable, Row
from nextclose.text import counted, days_ahead

_GLOSSARY = {
    "forecast_return": "Return is the forecast against the last close, with any dividend.",
    "prob_up": "Rise is the chance of a gain, and volatility the standard deviation of the return.",
    "event": "An event is an earnings report or a dividend that is known to come by the target. "
    "The forecast and its bounds are less that dividend.",
    "lower_80": "The close should fall inside the 80% bounds on 4 days in 5, and inside the 95% "
    "bounds on 19 in 20.",
    "forecast_range": "Range is the expected gap from a day's low to its high.",
    "forecast_volume": "Volume is the expected number of shares traded in a day.",
    "verdict": "The verdict compares past forecasts, each made from earlier days only, with "
    f"repeating the last close, and with the drift alone. {SPAN}",
}
_SKIPPED = (SYMBOL, Column("As of", "as_of"), Column("Why", "reason", kind="words"))
_LIVE = (
    SYMBOL,
    Column("Forecasts", "count", ","),
    Column("Typical error", "rmse", ".3%"),
    Column("Of no change", "naive_rmse", ".3%"),
    Column("Ratio", "error_ratio", ".3f"),
    Column("In 80%", "coverage_80", ".0%"),
    Column("In 95%", "coverage_95", ".0%"),
)


@dataclass(frozen=True, eq=False)
class Outlook:
    """What the report shows. The first of `details` is open at the start.

    `forecasts` and `skipped` are rows of those folders. `live` has each symbol's live record, and
    `live_total` that of them all.
    """

    preset: str
    forecasts: Sequence[Row]
    skipped: Sequence[Row]
    live: Sequence[Row]
    live_total: Row
    details: Sequence[Detail]
    cautions: Sequence[str] = ()


def forecast_page(outlook: Outlook) -> Page:
    """The report of forecasts: an overview, the live record, and some symbols in detail."""
    targets = sorted({row["target_date"] for row in outlook.forecasts})
    origins = sorted({row["origin_date"] for row in outlook.forecasts})
    title, subtitle = "No forecasts", f"Preset {outlook.preset}"
    if targets:
        one_day = len(targets) == 1
        span = days_ahead(row["horizon"] for row in outlook.forecasts)
        title = f"Forecasts for {_day(targets[0]) if one_day else span}"
        first = "" if len(origins) == 1 else f"{origins[0]} to "
        subtitle += f", from the closes of {first}{origins[-1]}"
        if one_day and outlook.forecasts[0]["horizon"] > 1:
            subtitle += f", for {span}"
    parts = [_overview(outlook), *skipped_parts(outlook.skipped, "forecast"), _live(outlook)]
    alone = len(outlook.forecasts) == 1  # then its charts are the main thing, and come first
    details = symbol_parts(outlook.details, tiles=not alone)
    return Page(title, subtitle, parts, details, 1 if alone else len(parts))


def _day(day: date) -> str:
    return f"{day:%A} {day.day} {day:%B %Y}"


def _overview(outlook: Outlook) -> PagePart:
    rows = outlook.forecasts
    if not rows:
        return PagePart()
    verdicts = [row["verdict"] for row in rows]
    glossary = [words for key, words in _GLOSSARY.items() if any(r[key] is not None for r in rows)]
    if any(row.get("thin") for row in rows):
        glossary.append(THIN)
    one_day = len({row["target_date"] for row in rows}) == 1  # which the title then gives
    columns = [column for column in FORECASTS if not (one_day and column.key == "target_date")]
    small_print = [" ".join(glossary), *read_bounds(rows)]
    table = DisplayTable(columns, rows, "forecasts", sortable=True)
    if len(rows) == 1:
        return PagePart(cautions=outlook.cautions, table=table, small_print=small_print)
    if len(outlook.details) < len(rows):
        small_print.append(
            f"Charts are here for {counted(len(outlook.details), 'symbol')}, in blue. For others, "
            "run: nextclose report SYMBOL..."
        )
    counts = Counter(verdicts)
    tiles = [
        Tile("Forecasts", f"{len(rows):,}"),
        *(Tile(name, f"{counts[key]:,}") for key, name in VERDICTS.items() if key != OUTDATED),
        Tile("Without a forecast", f"{len(outlook.skipped):,}"),
    ]
    words = (
        f"{read_verdicts(verdicts)} At best, a forecast of the price is barely better than "
        "the last close."
    )
    if any(row["lower_80"] is not None for row in rows):
        words += " The bounds say more than the point."
    return PagePart(
        tiles=tiles, words=[words], cautions=outlook.cautions, table=table, small_print=small_print
    )


def skipped_parts(rows: Sequence[Row], what: str) -> list[PagePart]:
    """The table of the symbols that got no forecast or backtest, if there are any."""
    table = DisplayTable(_SKIPPED, rows, "skipped", sortable=True)
    return [PagePart(f"Without a {what}", table=table)] if rows else []


def _live(outlook: Outlook) -> PagePart:
    total, title = outlook.live_total, "The live record"
    what = "A forecast is live if it was stored before its days began, so hindsight cannot help it."
    if not outlook.live:
        return PagePart(title, words=[f"No live forecast has an outcome yet. {what}"])
    tiles = [
        Tile("Live forecasts scored", f"{total['count']:,}"),
        Tile("Typical error", f"{total['rmse']:.3%}", f"{total['naive_rmse']:.3%} for no change"),
        *(
            Tile(f"Inside the {level}% bounds", f"{share:.1%}")
            for level in TRACKED
            if (share := total[f"coverage_{level}"]) is not None
        ),
    ]
    if total["r2"] is not None:
        what += f" So far they have had {read_gain(total['r2'])}."
    words = f"{what} It takes years of days to tell a small edge from luck."
    small_print = "Typical error is the root mean square. A ratio under 1 beats “no change”."
    table = DisplayTable(_LIVE, outlook.live, "live", sortable=True)
    return PagePart(
        title, tiles, [words], table=table, small_print=[small_print], fold="Symbol by symbol"
    )
