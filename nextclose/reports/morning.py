"""The head of the report of forecasts: what a reader asks first."""

from collections.abc import Sequence
from math import expm1

from toolz import interleave

from nextclose.reports.columns import largest_first
from nextclose.reports.page import Link, Tile
from nextclose.reports.standing import Standing
from nextclose.tabular import Row
from nextclose.text import counted, number, short_date

_MOST = 6  # symbols on a tile


def morning_tiles(standing: Standing, outcomes: Sequence[Row]) -> list[Tile]:
    """`outcomes` are the scores of the forecasts for the last close."""
    rows = largest_first(standing.freshest)
    return [*_movers(rows), _events(rows), _gaps(standing), _outcomes(outcomes)]


def _tile(title: str, figure: str, remark: str, links: Sequence[Link]) -> Tile:
    more = f"and {len(links) - _MOST:,} more" if len(links) > _MOST else ""
    return Tile(title, figure, remark, links[:_MOST], more)


def _movers(rows: Sequence[Row]) -> list[Tile]:
    if not (rows := [row for row in rows if row["volatility"] is not None]):
        return []
    links = [Link(row["symbol"], f"{row['volatility']:.1%}") for row in rows[:_MOST]]
    median = f"the highest volatility; the median is {rows[len(rows) // 2]['volatility']:.1%}"
    return [Tile("May move most", f"{links[0].symbol}, {links[0].words}", median, links)]


def _events(rows: Sequence[Row]) -> Tile:
    reports, dividends = ([row for row in rows if row[key]] for key in ("earnings", "dividend"))
    coming = {
        row["symbol"]: Link(row["symbol"], row["event"]) for row in interleave([reports, dividends])
    }
    figure = f"{counted(len(reports), 'report')}, {counted(len(dividends), 'dividend')}"
    unknown = sum(row["earnings"] is None for row in rows)
    remark = f"report dates are unknown for {unknown:,}" if unknown else "by the target's close"
    return _tile(
        "Earnings and ex-dividend", figure if coming else "None known", remark, [*coming.values()]
    )


def _gaps(standing: Standing) -> Tile:
    missing, expired = standing.missing, standing.expired
    links = [Link(symbol, "no forecast") for symbol in missing]
    links += (Link(symbol, f"for {row['target_date']}") for symbol, row in expired.items())
    figure = f"{len(missing):,} missing, {len(expired):,} expired" if links else "None"
    return _tile("Missing or expired", figure, f"{len(standing.current):,} current", links)


def _outcomes(scores: Sequence[Row]) -> Tile:
    title = "How the last ones did"
    if not scores:
        return Tile(title, "No outcome yet", "no stored forecast was for the last close")
    day = f"on {short_date(max(row['target_date'] for row in scores))}"
    by_error = sorted(scores, key=lambda row: -abs(row["error"]))
    if bounded := [row for row in by_error if row["inside_95"] is not None]:
        shown = [row for row in bounded if not row["inside_95"]]
        figure = f"{len(bounded) - len(shown):,} of {len(bounded):,} inside"
        remark = f"the 95% bounds {day}{'. Outside:' if shown else ''}"
    else:
        shown = by_error[:_MOST]
        nearer = sum(abs(row["error"]) < abs(row["actual_return"]) for row in scores)
        figure = f"{nearer:,} of {len(scores):,} nearer"
        remark = f"than no change {day}. The largest errors:"
    links = [Link(row["symbol"], number(expm1(row["actual_return"]), "+.1%")) for row in shown]
    return _tile(title, figure, remark, links)
