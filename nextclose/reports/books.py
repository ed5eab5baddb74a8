"""The reports of a book's risk, and of its backtest."""

from nextclose.analysis.document import Note, Section
from nextclose.evaluation.breaches import Breaches
from nextclose.evaluation.risk import MEASURES, Risk, money, risk_chart
from nextclose.reports.page import Page, PagePart, Tile

_MOST_HOLDINGS = 1_000


def risk_page(found: Risk | Breaches) -> Page:
    """The words and the chart, and then the table."""
    if isinstance(found, Breaches):
        (heading,), chart, ours = found.summary().sections, found.chart(), found.methods()[0]
        tiles = [
            Tile("Breaches", f"{ours['breaches']:,}", f"{ours['expected']:.1f} expected"),
            Tile("Quantile loss", f"{ours['loss_vs_riskmetrics']:.2f}", "times RiskMetrics'"),
        ]
        rest = [Section("Method by method", heading.parts[:1])]
    else:
        (heading, *rest), chart = found.summary(_MOST_HOLDINGS).sections, risk_chart(found)
        tiles = [
            Tile(title, f"{getattr(found, name):{money(found.es)}}", found.currency or "")
            for name, title in MEASURES.items()
        ]
    notes = [part for part in heading.parts if isinstance(part, Note)]
    words, cautions = (
        [n.words for n in notes if bool(n.mark) is marked] for marked in (False, True)
    )
    parts = [PagePart("", tiles, words, cautions, charts=[chart]), PagePart(sections=rest)]
    return Page(heading.title, "Losses are positive, and include dividends.", parts)
