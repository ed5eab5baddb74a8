"""Tomorrow's risk of a book, in figures, words and a chart."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from typing import Any

import numpy as np
import pandas as pd

from nextclose.analysis.document import Note, Section, Summarised, Summary
from nextclose.charts.chart import MOST_LABELS, Axis, Chart, Mark, named_axis
from nextclose.tabular import Column, DisplayTable
from nextclose.text import by_reason, counted

MEASURES = {"var": "Value at risk", "es": "Expected shortfall", "volatility": "Volatility"}


def money(largest: float) -> str:
    """The format for amounts up to this one."""
    return ",.0f" if largest >= 1_000 else ",.2f" if largest >= 1 else ".4f"


def caveats(skipped: Mapping[str, str], notes: Sequence[str]) -> list[Note]:
    """The holdings that a result leaves out, and then the other remarks."""
    reasons = by_reason(skipped.items()).items()
    left = (f"These figures leave out {named}: {why.rstrip('.')}." for why, named in reasons)
    return [*(Note(words, "!") for words in left), *map(Note, notes)]


@dataclass(frozen=True, eq=False, repr=False)
class Risk(Summarised):
    """A book's risk on `target_date`, in money. `var` and `es` are positive losses.

    Attributes:
        contributions: By symbol, its `value`; its parts of `var`, `es` and `volatility`, which add
            up to the book's; its `var_alone`; and whether `earnings` move it that day.
        scenarios: The number of past days that the figures rest on.
        skipped: The reason for each holding that they leave out.
        cautions: What was assumed of the holdings. `notes` has remarks on their forecasts.
    """

    level: float
    target_date: date
    currency: str | None
    var: float
    es: float
    volatility: float
    contributions: pd.DataFrame
    scenarios: int
    skipped: Mapping[str, str]
    cautions: Sequence[str]
    notes: Sequence[str]

    def summary(self, most: int = 50) -> Summary:
        """The book's figures, and the holdings that add the most to its value at risk.

        Args:
            most: How many holdings to list.

        Returns:
            Text, which a notebook shows as HTML.

        Example:
            >>> import numpy as np
            >>> import pandas as pd
            >>> import nextclose
            >>> days = pd.bdate_range("2022-01-01", "2023-12-31")
            >>> moves = np.random.default_rng(0).normal(0, 0.01, (len(days), 10))
            >>> closes = pd.DataFrame(100 * np.exp(moves.cumsum(0)), days, list("ABCDEFGHIJ"))
            >>> bars = closes.stack().rename_axis(["date", "symbol"]).reset_index(name="close")
            >>> found = nextclose.risk(bars, {"A": 5000, "B": -3000}, calendar="24/5")
            >>> found.summary().splitlines()[0]
            'Risk of 2 holdings on 2024-01-01, at 99%'
        """
        return Summary.of([_book(self), _holdings(self, most)])


def risk_record(risk: Risk) -> dict[str, Any]:
    """As plain values, for JSON."""
    holdings = risk.contributions.astype(object).where(risk.contributions.notna(), None)
    return vars(risk) | {"contributions": holdings.reset_index().to_dict("records")}


def risk_chart(risk: Risk) -> Chart:
    parts = _largest(risk, MOST_LABELS)["var"]
    return Chart(
        "Where the value at risk comes from",
        "Each holding's part of it. One below zero is a hedge.",
        Axis(f"Value at risk{f' ({risk.currency})' if risk.currency else ''}", guides=(0,)),
        named_axis(parts.index),
        [Mark("bars", parts.to_numpy(), np.arange(len(parts)))],
        wide=True,
    )


def _book(risk: Risk) -> Section:
    values, style = risk.contributions["value"], money(risk.es)
    figures = [{"": title, "amount": getattr(risk, name)} for name, title in MEASURES.items()]
    figures = [{**row, "share": row["amount"] / values.abs().sum()} for row in figures]
    columns = [
        Column(risk.currency or "Amount", "amount", style),
        Column("Of gross", "share", ".2%"),
    ]
    short = abs(values[values < 0].sum())
    words = (
        f"On about one day in {100 / (100 - risk.level):.3g}, the loss is over {risk.var:{style}}, "
        f"and on those days it averages {risk.es:{style}}. The book is "
        f"{values[values > 0].sum():{style}} long and {short:{style}} short. "
        f"How its holdings move together is taken from {risk.scenarios} past days."
    )
    return Section(
        f"Risk of {counted(len(values), 'holding')} on {risk.target_date}, at {risk.level:g}%",
        [
            DisplayTable([Column("", ""), *columns], figures),
            Note(words),
            *caveats(risk.skipped, [*risk.cautions, *risk.notes]),
        ],
    )


def _holdings(risk: Risk, most: int) -> Section:
    shown, style = _largest(risk, most), money(risk.es)
    events = shown["earnings"].astype(object).map({True: "report"})
    shown = shown.assign(share=shown["var"] / (risk.var or np.nan), event=events)
    columns = [
        Column("Symbol", "symbol"),
        Column("Value", "value", style),
        Column("Alone", "var_alone", style),
        *(Column(title, name, style) for name, title in MEASURES.items()),
        Column("Event", "event"),
    ]
    columns.insert(4, Column("Share", "share", ".0%"))
    table = DisplayTable(columns, shown.reset_index().to_dict("records")).without_empty_columns()
    words = (
        "“Alone” is a holding's value at risk by itself. The other figures add up to the book's."
    )
    if more := len(risk.contributions) - len(shown):
        words += f" For the other {more:,} holdings, see --out, --json or .contributions."
    return Section("Contributions", [table, Note(words)])


def _largest(risk: Risk, most: int) -> pd.DataFrame:
    rows = risk.contributions.loc[risk.contributions["var"].abs().nlargest(most).index]
    return rows.sort_values("var", ascending=False)
