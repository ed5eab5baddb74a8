"""The report of a store's newest forecasts."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import expm1

from nextclose.evaluation.verdicts import (
    SPAN,
    THIN,
    read_bounds,
    read_gain,
    read_verdicts,
)
from nextclose.model.levels import TRACKED
from nextclose.reports.columns import FORECASTS, SKIPPED, SYMBOL, largest_first
from nextclose.reports.horizons import Horizons, horizons_parts
from nextclose.reports.morning import morning_tiles
from nextclose.reports.page import Page, PagePart, Tile
from nextclose.reports.standing import Standing
from nextclose.reports.symbols import Detail, symbol_parts
from nextclose.tabular import Column, DisplayTable, Row
from nextclose.text import days_ahead

_GLOSSARY = {
    "forecast_return": "Return is the forecast against the last close, with any dividend.",
    "prob_up": "Rise is the chance of a gain, and volatility the standard deviation of the return.",
    "event": "An event is an earnings report or a dividend that is known to come by the target. "
    "The forecast and its bounds are less that dividend.",
    "lower_80": "The close should fall inside the 80% bounds on 4 days in 5, and inside the 95% "
    "bounds on 19 in 20. Width is half the distance between those, and bounds sort by it.",
    "forecast_range": "Range is the expected gap from a day's low to its high.",
    "forecast_volume": "Volume is a day's expected volume, in the units of its source.",
    "verdict": "The verdict compares past forecasts, each made from earlier days only, with "
    f"repeating the last close, and with the drift alone. {SPAN}",
}
_LIVE = (
    SYMBOL,
    Column("Last return", "last_return", "+.2%"),
    Column("It fell", "fell"),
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

    `horizons` has every preset's forecasts from the same closes as this one's. `outcomes` are the
    scores for the last close. `live` has each symbol's live record, and `live_total` that of them
    all. The first current forecast `expires` at that time, in seconds since 1970.
    """

    preset: str
    standing: Standing
    horizons: Horizons
    outcomes: Sequence[Row]
    live: Sequence[Row]
    live_total: Row
    details: Sequence[Detail]
    cautions: Sequence[str] = ()
    expires: int | None = None


def forecast_page(outlook: Outlook, siblings: Sequence[str] = ()) -> Page:
    """The report of forecasts. `siblings` are the presets whose reports lie beside this one."""
    standing = outlook.standing
    order = [row["symbol"] for row in largest_first(standing.forecasts.values())]
    alone = len(order) == 1 and not standing.missing  # then its charts come first
    parts = [
        PagePart(
            tiles=() if alone else morning_tiles(standing, outlook.outcomes),
            cautions=outlook.cautions,
        ),
        *_forecast_parts(standing),
        *skipped_parts(list(standing.missing.values()), "forecast"),
        *horizons_parts(outlook.horizons, order),
        _live(outlook),
    ]
    details = symbol_parts(outlook.details, outlook.horizons, standing.expired)
    return Page(
        *_headings(outlook),
        parts,
        details if order or standing.missing else None,
        details_after=1 if alone else len(parts),
        siblings={name: name == outlook.preset for name in siblings} if siblings[1:] else None,
        expires=outlook.expires,
    )


def _headings(outlook: Outlook) -> tuple[str, str]:
    rows, subtitle = outlook.standing.freshest, f"Preset {outlook.preset}"
    if not rows:
        return "No forecasts", subtitle
    targets, origins = (sorted({row[k] for row in rows}) for k in ("target_date", "origin_date"))
    subtitle += f", from the closes of {' to '.join(map(str, sorted({origins[0], origins[-1]})))}"
    what = "Forecasts" if outlook.standing.current else "Expired forecasts"
    span = days_ahead(row["horizon"] for row in rows)
    if len(targets) > 1:
        return f"{what} for {span}", subtitle
    subtitle += f", for {span}" if rows[0]["horizon"] > 1 else ""
    return f"{what} for {targets[0]:%A} {targets[0].day} {targets[0]:%B %Y}", subtitle


def _forecast_parts(standing: Standing) -> list[PagePart]:
    """The table of the freshest forecasts with what they mean, and then that of older ones."""
    if not (rows := standing.freshest):
        return []
    glossary = [words for key, words in _GLOSSARY.items() if any(r[key] is not None for r in rows)]
    if any(row.get("thin") for row in rows):
        glossary.append(THIN)
    words = (
        f"{read_verdicts([row['verdict'] for row in rows])} At best, a forecast of the price is "
        "barely better than the last close."
    )
    if any(row["lower_80"] is not None for row in rows):
        words += " The bounds say more than the point."
    one_day = len({row["target_date"] for row in rows}) == 1  # which the title then gives
    columns = [column for column in FORECASTS if not (one_day and column.key == "target_date")]
    parts = [
        PagePart(
            "Current forecasts" if standing.current else "The last forecasts, now expired",
            words=[words],
            table=DisplayTable(columns, largest_first(rows), "forecasts", sortable=True),
            small_print=[" ".join(glossary), *read_bounds(rows)],
        )
    ]
    shown = {row["symbol"] for row in rows}
    if older := [row for symbol, row in standing.expired.items() if symbol not in shown]:
        words = "A later trading day has closed, and no run has forecast from it."
        table = DisplayTable(FORECASTS, largest_first(older), "expired", sortable=True)
        parts.append(PagePart("Expired forecasts", words=[words], table=table))
    return parts


def skipped_parts(rows: Sequence[Row], what: str) -> list[PagePart]:
    """The table of the symbols that got no forecast or backtest, if there are any."""
    table = DisplayTable(SKIPPED, rows, "skipped", sortable=True)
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
    last = {row["symbol"]: _outcome(row) for row in outlook.outcomes}
    rows = [{**row, **last.get(row["symbol"], {})} for row in outlook.live]
    table = DisplayTable(_LIVE, rows, "live", sortable=True)
    return PagePart(
        title, tiles, [words], table=table, small_print=[small_print], fold="Symbol by symbol"
    )


def _outcome(score: Row) -> Row:
    fell = next((f"inside {n}%" for n in TRACKED if score[f"inside_{n}"]), "outside 95%")
    return {
        "last_return": expm1(score["actual_return"]),
        "fell": None if score["inside_95"] is None else fell,
    }
