"""The report of a backtest."""

from collections.abc import Mapping, Sequence

import pandas as pd

from nextclose.evaluation.charts import evidence_charts
from nextclose.evaluation.evidence import Evidence
from nextclose.evaluation.trading import Trading, trading_charts
from nextclose.evaluation.verdicts import THIN, VERDICTS, read_evidence, read_verdicts
from nextclose.reports.columns import BY_SYMBOL, OVERALL
from nextclose.reports.forecasts import skipped_parts
from nextclose.reports.page import Page, PagePart, Tile
from nextclose.tabular import DisplayTable, Row, side_by_side
from nextclose.text import number

_GLOSSARY = (
    "R² is the share of a plain rule's squared error that the forecasts remove; under zero, the "
    "rule was better. For returns, the rule is to repeat the last close. A small Clark-West p says "
    "that the model has found something, and a small Diebold-Mariano p that its errors differ from "
    "the rule's, for better or worse."
)
_CORRECTED = (
    "Verdicts rest on all the days of this backtest. The constant is the same model without its "
    "features, which knows only the drift. The corrected p tests the model against it, and allows "
    f"for the number of symbols, since luck favours some of many. {THIN}"
)


def backtest_page(evidence: Evidence, skipped: Mapping[str, str], trading: Trading | str) -> Page:
    """The report of a backtest.

    `skipped` has the reason for each symbol that got none. `trading` may be why there is none.
    """
    overall, symbols = evidence.records()
    tiles = _tiles(overall, evidence.symbols)
    pooled = ", all symbols pooled" if evidence.symbols["symbol"].nunique() > 1 else ""
    words = [f"{row['preset']}{pooled}: {read_evidence(row)}" for row in overall]
    verdicts = [
        f"{preset}: {read_verdicts(list(own))}"
        for preset, own in evidence.symbols.groupby("preset", sort=False)["verdict"]
    ]
    totals = side_by_side(OVERALL, overall, "overall")
    table = DisplayTable(BY_SYMBOL, symbols, "symbols", sortable=True)
    parts = [
        PagePart(
            tiles=tiles,
            words=[*words, *evidence.comparisons],
            cautions=evidence.cautions,
            charts=evidence_charts(evidence.symbols, evidence.daily),
        ),
        PagePart("All the figures", table=totals, small_print=[_GLOSSARY]),
        _trading_part(trading),
        PagePart("Symbol by symbol", words=verdicts, table=table, small_print=[_CORRECTED]),
        *skipped_parts([{"symbol": s, "reason": why} for s, why in skipped.items()], "backtest"),
    ]
    days = evidence.daily["target_date"]
    span = f"Target dates from {days.min():%Y-%m-%d} to {days.max():%Y-%m-%d}"
    return Page(f"Backtest of {', '.join(row['preset'] for row in overall)}", span, parts)


def _tiles(overall: Sequence[Row], symbols: pd.DataFrame) -> list[Tile]:
    """Each symbol counts once here, since one wild symbol can decide a pooled R²."""
    r2 = symbols.pivot_table("r2", "symbol", "preset")
    if len(r2) < 2:
        return [
            Tile(r["preset"], VERDICTS[r["verdict"]], f"R² {number(r['r2'], '+.3%')}")
            for r in overall
        ]
    tiles, is_alike = [], len({row["horizon"] for row in overall}) == 1
    best = r2.dropna().idxmax(axis=1) if len(overall) > 1 and is_alike else None
    for row in overall:
        remark = f"R² of the median symbol; {row['beats_naive']:,} of {len(r2):,} beat no change"
        if best is not None:
            remark += f"; the best preset for {(best == row['preset']).sum():,} of {len(best):,}"
        tiles.append(Tile(row["preset"], number(row["r2_median"], "+.3%"), remark))
    return tiles


def _trading_part(trading: Trading | str) -> PagePart:
    title = "Would trading on it pay?"
    if isinstance(trading, str):
        return PagePart(title, words=[trading])
    return PagePart(title, charts=trading_charts(trading), sections=trading.summary().sections)
