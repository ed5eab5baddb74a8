"""A run's result at a glance: narrow tables with the verdict in view, and one chart."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import pandas as pd

from nextclose.charts.chart import Chart
from nextclose.evaluation.charts import outlook_chart
from nextclose.evaluation.evidence import Evidence
from nextclose.evaluation.verdicts import current_verdict
from nextclose.model.fitted import Model
from nextclose.reports.columns import (
    BY_SYMBOL,
    SYMBOL,
    VERDICT,
    forecast_column,
    largest_first,
    shown_forecasts,
    with_currency,
)
from nextclose.reports.details import Gatherer
from nextclose.storage.store import Store
from nextclose.storage.symbols import SymbolInfo, read_symbols
from nextclose.tabular import Column, DisplayTable, Row

_MOST_CHARTED = 15
_PRICE = forecast_column("forecast_close")
_FORECASTS = (
    *(SYMBOL, VERDICT, forecast_column("target_date")),
    replace(_PRICE, show=lambda row: with_currency(_PRICE.text(row), row)),
    *map(forecast_column, ("lower_95", "volatility", "event")),
)
_PRESET, _COUNT = Column("Preset", "preset"), Column("Forecasts", "forecasts", ",")
_SKILL = (_COUNT, *(column for column in BY_SYMBOL if column.key in ("r2", "coverage_95")))
_OVERALL = (_PRESET, VERDICT, *_SKILL, Column("Median R²", "r2_median", "+.3%"))
_INGESTED = (
    *(SYMBOL, Column("Outcome", "outcome"), Column("Last bar", "last_date")),
    *(Column("Bars", "bars", ","), Column("Calendar", "calendar")),
)


def forecasts_table(rows: Sequence[Row]) -> DisplayTable:
    """Of one preset's rows of forecasts/: the last day first, and then the largest moves."""
    shown = sorted(
        largest_first(shown_forecasts(rows)), key=lambda r: -r["target_date"].toordinal()
    )
    return DisplayTable(_FORECASTS, shown)


def forecasts_chart(store: Store, rows: Sequence[Row]) -> Chart:
    """The last day of one preset's rows: a lone symbol's prices, or the largest moves."""
    last = {row["symbol"]: row for row in sorted(rows, key=lambda row: row["target_date"])}
    shown = largest_first(shown_forecasts(list(last.values())))
    if len(shown) == 1:
        gatherer = Gatherer(store, read_symbols(store), keep=False)
        return gatherer.price_chart(shown[0])
    return outlook_chart(pd.DataFrame(shown[:_MOST_CHARTED]), len(shown))


def models_table(models: Sequence[Model]) -> DisplayTable:
    """Each symbol's record in its model's walk-forward."""
    rows: list[Row] = []
    for model in models:
        own: Sequence[Row] = model.evidence.to_dict("records")
        rows += ({**row, "verdict": current_verdict(row), "as_of": model.as_of} for row in own)
    return DisplayTable([SYMBOL, VERDICT, *_SKILL, Column("Trained up to", "as_of")], rows)


def evidence_tables(evidence: Evidence) -> tuple[DisplayTable, DisplayTable]:
    """A backtest's row for each preset, and its row for each symbol."""
    overall, symbols = evidence.records()
    columns = [SYMBOL, *[_PRESET][: len(overall) - 1], VERDICT, *_SKILL]
    return DisplayTable(_OVERALL, overall), DisplayTable(columns, symbols)


def ingested_table(outcomes: Mapping[str, str], stored: Mapping[str, SymbolInfo]) -> DisplayTable:
    """What became of each symbol, with those that did not change last."""
    rows = [
        {**(vars(stored[symbol]) if symbol in stored else {}), "symbol": symbol, "outcome": outcome}
        for symbol, outcome in sorted(outcomes.items(), key=lambda pair: pair[1] == "unchanged")
    ]
    return DisplayTable(_INGESTED, rows)
