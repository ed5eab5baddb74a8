"""How a book's value at risk held in the past, beside two common methods."""

from dataclasses import dataclass
from statistics import NormalDist
from typing import Any

import numpy as np
import pandas as pd

from nextclose.analysis.document import Note, Section, Summary
from nextclose.arrays import Array, Mask
from nextclose.charts.chart import Axis, Chart, Mark
from nextclose.charts.colours import GREY, RED
from nextclose.evaluation.risk import caveats, money
from nextclose.evaluation.scenarios import Tail
from nextclose.evaluation.significance import upper_tail
from nextclose.evaluation.verdicts import MIN_DAYS
from nextclose.tabular import Column, DisplayTable, p_column
from nextclose.text import counted, p_clause

_METHODS = {"var": "nextclose", "var_riskmetrics": "RiskMetrics", "var_historical": "Last 500 days"}
_DECAY, _HISTORY = 0.94, 500  # the two methods' customary settings
_SIGNIFICANT = 0.05


def rivals(profits: Array, tail: Tail) -> dict[str, Array]:
    """Each day's value at risk by RiskMetrics and by historical simulation, from earlier days."""
    earlier = pd.Series(profits).shift()
    deviation = (earlier**2).ewm(alpha=1 - _DECAY).mean().to_numpy() ** 0.5
    return {
        "var_riskmetrics": deviation * NormalDist().inv_cdf(1 - tail.share),
        "var_historical": -earlier.rolling(_HISTORY, 1).quantile(tail.share).to_numpy(),
    }


def kupiec(breached: Mask, share: float) -> float:
    """The p-value of the test that this share of days is breached."""
    counts = np.bincount(breached, minlength=2)
    return _likelihood_ratio(counts, len(breached) * np.array([1 - share, share]))


def christoffersen(breached: Mask) -> float:
    """The p-value of the test that a breach makes one on the next day no more or less likely."""
    counts = np.bincount(2 * breached[:-1] + breached[1:], minlength=4).reshape(2, 2)
    return _likelihood_ratio(counts, np.outer(counts.sum(1), counts.sum(0)) / max(counts.sum(), 1))


def _likelihood_ratio(counts: np.ndarray, expected: np.ndarray) -> float:
    """The p-value of a G-test with one degree of freedom."""
    seen = counts > 0
    statistic = 2 * counts[seen] @ np.log(counts[seen] / expected[seen])
    return float(2 * upper_tail(np.sqrt(np.maximum(statistic, 0))))


@dataclass(frozen=True, eq=False)
class Breaches:
    """`days` has target_date, var, es, actual_pnl, the number of holdings and the rivals' var."""

    days: pd.DataFrame
    tail: Tail
    skipped: dict[str, str]
    notes: list[str]

    def methods(self) -> list[dict[str, Any]]:
        """Each method's breaches, tests and quantile loss. Ours is the first."""
        profit, share, rows = self.days["actual_pnl"].to_numpy(), self.tail.share, []
        for column, method in _METHODS.items():
            margin = profit + self.days[column].to_numpy()
            rows.append(
                {
                    "method": method,
                    "days": len(profit),
                    "breaches": int((margin < 0).sum()),
                    "expected": share * len(profit),
                    "kupiec_p": kupiec(margin < 0, share),
                    "christoffersen_p": christoffersen(margin < 0),
                    "loss": (margin * (share - (margin < 0))).mean(),
                }
            )
        return [{**row, "loss_vs_riskmetrics": row["loss"] / rows[1]["loss"]} for row in rows]

    def summary(self) -> Summary:
        first, last = self.days["target_date"].iloc[[0, -1]]
        columns = [
            Column("Method", "method"),
            Column("Breaches", "breaches", ","),
            Column("Expected", "expected", ",.1f"),
            p_column("Kupiec p", "kupiec_p"),
            p_column("Christoffersen p", "christoffersen_p"),
            Column("Quantile loss", "loss", ".4g"),
            Column("Against RiskMetrics", "loss_vs_riskmetrics", ".2f"),
        ]
        title = (
            f"The {self.tail.level:g}% value at risk on {counted(len(self.days), 'day')}, "
            f"from {first:%Y-%m-%d} to {last:%Y-%m-%d}"
        )
        table, words = DisplayTable(columns, self.methods()), map(Note, self._words())
        return Summary.of([Section(title, [table, *words, *caveats(self.skipped, self.notes)])])

    def chart(self) -> Chart:
        days = self.days["target_date"].to_numpy("datetime64[D]")
        profit, var = self.days[["actual_pnl", "var"]].to_numpy().T
        marks = [
            Mark("cloud", days, profit, "Profit", GREY),
            Mark("line", days, -var, "Value at risk"),
            Mark("dots", days[profit < -var], profit[profit < -var], "Breach", RED),
        ]
        note = "Each day's value at risk was worked out the evening before, for today's holdings."
        y = Axis("Profit or loss", guides=(0,))
        return Chart("Profits against the value at risk", note, Axis("Date"), y, marks, wide=True)

    def _words(self) -> list[str]:
        ours, *others = self.methods()
        count = "too often" if ours["breaches"] > ours["expected"] else "too seldom"
        words = [
            f"The loss went beyond the value at risk on {counted(ours['breaches'], 'day')}, where "
            f"{ours['expected']:.1f} were expected. That is "
            f"{count if ours['kupiec_p'] < _SIGNIFICANT else 'within what chance gives'} "
            f"({p_clause(ours['kupiec_p'])})."
        ]
        if len(self.days) < MIN_DAYS:
            words.append(f"Under {MIN_DAYS} days, these tests can tell little.")
        if len(beyond := self.days[self.days["actual_pnl"] < -self.days["var"]]):
            lost, feared = -beyond["actual_pnl"].mean(), beyond["es"].mean()
            follow = "do" if ours["christoffersen_p"] < _SIGNIFICANT else "show no sign that they"
            words.append(
                f"On those days it averaged {lost:{money(lost)}}, against an expected shortfall of "
                f"{feared:{money(lost)}}. Breaches {follow} depend on the day before "
                f"({p_clause(ours['christoffersen_p'])})."
            )
        riskmetrics, historical = (ours["loss"] / row["loss"] for row in others)
        words.append(
            "The quantile loss charges for breaches and for needless caution, so less is better. "
            f"Here it is {riskmetrics:.2f} times that of RiskMetrics, and {historical:.2f} times "
            "that of the last 500 days' returns."
        )
        return words
