"""Whether trading on a backtest's forecasts would have paid, in figures, words and charts."""

from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from toolz import groupby

from nextclose.analysis.document import Note, Section, Summarised, Summary
from nextclose.charts.chart import Axis, Chart, Mark, named_axis, thinned
from nextclose.charts.colours import colour_of
from nextclose.errors import InputError
from nextclose.evaluation.long_short import FIFTHS, Entry, Signals, trade
from nextclose.tabular import Column, Row, side_by_side
from nextclose.text import number

if TYPE_CHECKING:
    from matplotlib.figure import Figure

USUAL_COST = 5  # basis points of each amount that is traded
CAVEAT = (
    "Symbols that were picked because they are listed today have survived, which flatters any "
    "rule that buys what has fallen. Borrowing fees and the impact of large trades are left out."
)
_BASIS_POINT = 1e-4
_DAYS_A_YEAR = {"24/7": 365, "24/5": 261}  # and else 252
_FIGURES = (
    Column("Calendar", "calendar"),
    Column("Spans traded", "spans", ","),
    Column("Rank correlation", "rank_ic", "+.4f"),
    Column("  its standard error", "rank_ic_se", ".4f"),
    Column("Mean return of the lowest fifth", FIFTHS[0], "+.3%"),
    *(Column(f"  of fifth {n}", FIFTHS[n - 1], "+.3%") for n in (2, 3, 4)),
    Column("  of the highest", FIFTHS[-1], "+.3%"),
    Column("Yearly return before costs", "return_gross", "+.1%"),
    Column("  after costs", "return_net", "+.1%"),
    Column("Sharpe ratio before costs", "sharpe_gross", "+.2f"),
    Column("  after costs", "sharpe_net", "+.2f"),
    Column("Deepest drawdown after costs", "drawdown", ".1%"),
    Column("Turnover in a span, of at most 4", "turnover", ".2f"),
    Column("Break-even cost, in basis points", "break_even_bps", ".2f"),
)


@dataclass(frozen=True)
class Terms:
    """What a trade costs, in basis points of its amount, and the price at which it is made."""

    cost_bps: float = USUAL_COST
    entry: Entry = "open"

    def __post_init__(self) -> None:
        if not (isinstance(self.cost_bps, Real) and 0 <= self.cost_bps <= 1_000):
            raise InputError(f"The cost is {self.cost_bps!r}. Give 0 to 1,000 basis points.")
        if self.entry not in ("open", "close"):
            raise InputError(f"entry is {self.entry!r}. Choose 'open' or 'close'.")


@dataclass(frozen=True, eq=False, repr=False)
class Trading(Summarised):
    """`overall` has a row for each preset, and `daily` for each preset and target date.

    The book is long 1 in the highest fifth of the forecasts, and short 1 in the lowest. For a
    longer horizon, the figures are means over the books that start on each day of a span.
    """

    overall: pd.DataFrame
    daily: pd.DataFrame
    terms: Terms

    def summary(self) -> Summary:
        """The figures, and in a sentence for each preset whether it paid.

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
            >>> past = nextclose.backtest(bars, calendar="24/5")
            >>> nextclose.trading(past, entry="close").summary().splitlines()[0]
            'Long the highest fifth and short the lowest, from the close, at 5 basis points'
        """
        rows, entry = self.overall.to_dict("records"), self.terms.entry
        title = (
            "Long the highest fifth and short the lowest, from the "
            f"{'next open' if entry == 'open' else entry}, at {self.terms.cost_bps:g} basis points"
        )
        words = [*map(_read_trading, rows), CAVEAT]
        if entry == "close":
            words.append("No one can trade at the close that a forecast has used.")
        return Summary.of([Section(title, [side_by_side(_FIGURES, rows), *map(Note, words)])])

    def plot(self) -> "Figure":
        """Draw the book's running return before and after costs, and the returns by fifth.

        Returns:
            A pyplot figure.

        Example:
            >>> import numpy as np
            >>> import pandas as pd
            >>> import nextclose
            >>> days = pd.bdate_range("2022-01-01", "2023-12-31")
            >>> moves = np.random.default_rng(0).normal(0, 0.01, (len(days), 10))
            >>> closes = pd.DataFrame(100 * np.exp(moves.cumsum(0)), days, list("ABCDEFGHIJ"))
            >>> bars = closes.stack().rename_axis(["date", "symbol"]).reset_index(name="close")
            >>> past = nextclose.backtest(bars, calendar="24/5")
            >>> figure = nextclose.trading(past, entry="close").plot()
            >>> figure.axes[0].get_title("left")
            'What the long-short book earned'
            >>> from matplotlib import pyplot
            >>> pyplot.close(figure)
        """
        from nextclose.charts.figures import figure

        return figure(trading_charts(self))


def weigh_trading(parts: Sequence[Signals], terms: Terms) -> Trading:
    """Trade each preset on its calendar with the most forecasts, as days differ among calendars."""
    overall, dailies = [], []
    for preset, own in groupby(lambda part: part.preset, parts).items():
        calendars = groupby(lambda part: part.calendar, own).values()
        main = max(calendars, key=lambda some: sum(np.isfinite(p.forecast).sum() for p in some))
        books, cost = trade(main, terms.entry), terms.cost_bps * _BASIS_POINT
        books = [each.assign(net=each["gross"] - each["turnover"] * cost) for each in books]
        a_year = _DAYS_A_YEAR.get(main[0].calendar, 252) / main[0].horizon
        figures = pd.DataFrame(_figures(each, a_year) for each in books).mean()
        facts = {"preset": preset, "calendar": main[0].calendar, "horizon": main[0].horizon}
        overall.append(facts | figures.to_dict() | {"spans": round(figures["spans"])})
        dailies.append(pd.concat(books).sort_values("target_date"))
        dailies[-1].insert(0, "preset", preset)
    return Trading(pd.DataFrame(overall), pd.concat(dailies, ignore_index=True), terms)


def _figures(daily: pd.DataFrame, spans_a_year: float) -> dict[str, Any]:
    means = daily.mean(numeric_only=True)
    figures = {"spans": len(daily), "rank_ic": means["rank_ic"]}
    figures |= {"rank_ic_se": daily["rank_ic"].sem(), **{name: means[name] for name in FIFTHS}}
    for name in ("gross", "net"):
        figures[f"return_{name}"] = means[name] * spans_a_year
        figures[f"sharpe_{name}"] = means[name] / (daily[name].std() or np.nan) * spans_a_year**0.5
    wealth = np.append(1, (1 + daily["net"]).clip(lower=0).cumprod())
    return figures | {
        "drawdown": (1 - wealth / np.maximum.accumulate(wealth)).max(),
        "turnover": means["turnover"],
        "break_even_bps": means["gross"] / (means["turnover"] or np.nan) / _BASIS_POINT,
        "years": len(daily) / spans_a_year,
    }


def _read_trading(row: Row) -> str:
    """A Sharpe ratio's standard error is about one over the root of the years."""
    if not row["turnover"]:
        return f"{row['preset']}: its forecasts tell no symbols apart, so it never traded."
    if row["return_net"] <= 0:
        verdict = "It did not pay"
    elif row["sharpe_net"] * row["years"] ** 0.5 < 2:
        verdict = "It paid, but luck could give that"
    else:
        verdict = "It paid, by more than two standard errors"
    return (
        f"{row['preset']}: {verdict}. It made {number(row['return_gross'], '+.1%')} a year before "
        f"costs, and {number(row['return_net'], '+.1%')} after them."
    )


def trading_charts(result: Trading) -> list[Chart]:
    """The running returns, and the mean return of each fifth."""
    lines, dots = [], []
    for position, (preset, daily) in enumerate(result.daily.groupby("preset", sort=False)):
        shown, colour = thinned(len(daily), 400), colour_of(position)
        days = daily["target_date"].to_numpy("datetime64[D]")[shown]
        share = 100 / result.overall["horizon"].iloc[position]  # of each book that overlaps
        gross, net = (share * daily[name].cumsum().to_numpy()[shown] for name in ("gross", "net"))
        lines.append(Mark("dashes", days, gross, f"{preset}, before costs", colour))
        lines.append(Mark("line", days, net, f"{preset}, after", colour))
        means = daily[FIFTHS].mean().to_numpy() / _BASIS_POINT
        dots.append(Mark("dots", np.arange(len(FIFTHS)), means, str(preset), colour))
    return [
        Chart(
            "What the long-short book earned",
            "The sum of its returns, as a share of each side's size.",
            Axis("Date"),
            Axis("Return (%)", guides=(0,)),
            lines,
        ),
        Chart(
            "Returns by fifth of the forecast",
            "From the entry to the target's close. With skill, they rise from left to right.",
            named_axis(["Lowest", "2", "3", "4", "Highest"], "Forecasts"),
            Axis("Mean return (basis points)", guides=(0,)),
            dots,
        ),
    ]
