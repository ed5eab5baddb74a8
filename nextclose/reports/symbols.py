"""A symbol's own pages in the report of forecasts."""

from collections.abc import Container, Sequence
from dataclasses import dataclass
from typing import Any

from nextclose.arrays import Array, Days
from nextclose.charts.chart import Chart
from nextclose.evaluation.charts import error_charts, price_chart, record_charts
from nextclose.evaluation.track import FEWEST_DAYS, Track
from nextclose.evaluation.verdicts import BOUNDS_VERDICTS, VERDICTS, read_evidence
from nextclose.model.contributions import Contributions
from nextclose.model.fitted import Model
from nextclose.reports.columns import FORECASTS, with_currency
from nextclose.reports.horizons import Horizons, horizon_tiles
from nextclose.reports.model_charts import coefficients_chart, contributions_chart, descent_chart
from nextclose.reports.page import PagePart, Tile
from nextclose.tabular import Row
from nextclose.text import counted, number, printable, short_date

_EXPIRED = (
    "This forecast has expired: it is from the close of {origin_date}, and a later day has closed."
)


@dataclass(frozen=True, eq=False)
class Detail:
    """A row of forecasts/ with what lies behind it. What the store no longer has is None.

    `walked` says whether the track has the model's walk-forward, or only stored forecasts.
    `margins` are the half-widths of the coefficients' intervals.
    """

    forecast: Row
    days: Days
    closes: Array
    track: Track
    walked: bool
    model: Model | None
    margins: Array | None
    shares: Contributions | None

    @property
    def symbol(self) -> str:
        return str(self.forecast["symbol"])

    def main_chart(self) -> Chart:
        name = printable(self.symbol)
        return price_chart(name, self.days, self.closes, self.track, self.forecast)


def symbol_parts(
    details: Sequence[Detail], horizons: Horizons, expired: Container[str]
) -> dict[str, list[PagePart]]:
    """Each symbol's parts of the page: its forecast, record, model and errors."""
    models = {detail.model for detail in details if detail.model}
    evidence = {model: model.evidence.to_dict("records") for model in models}
    parts = {}
    for detail in details:
        model = detail.model
        figures = evidence[model][model.position[detail.symbol]] if model else None
        cautions = [_EXPIRED.format_map(detail.forecast)] if detail.symbol in expired else []
        parts[detail.symbol] = [
            PagePart(tiles=_tiles(detail.forecast), cautions=cautions),
            PagePart(tiles=horizon_tiles(horizons, detail.symbol), charts=[detail.main_chart()]),
            _record(detail, figures),
            _model(detail),
            *_errors(detail.track, detail.forecast["horizon"]),
        ]
    return parts


def _tiles(row: Row) -> list[Tile]:
    """A forecast's figures as its row of the table has them, less any that the model lacks."""
    day, cell = row["target_date"], {column.key: column.text(row) for column in FORECASTS}
    move = f"{cell['forecast_return']} from {cell['origin_close']}"
    tiles = [
        Tile(f"Forecast for {short_date(day)}", with_currency(cell["forecast_close"], row), move)
    ]
    if row["lower_80"] is not None:
        tiles.append(Tile("80% bounds", cell["lower_80"], f"95%: {cell['lower_95']}"))
    if row["volatility"] is not None:
        tiles.append(Tile("Volatility", cell["volatility"], f"{cell['prob_up']} chance of a rise"))
    if row["earnings"] or row["dividend"]:
        cash = (
            row["dividend"] and f"{with_currency(number(row['dividend']), row)} is off the forecast"
        )
        tiles.append(Tile("Coming", "Earnings" if row["earnings"] else "Dividend", cash or ""))
    if row["forecast_range"] is not None:
        tiles.append(Tile("A day's range", cell["forecast_range"], "low to high"))
    if row["forecast_volume"] is not None:
        tiles.append(Tile("Volume", cell["forecast_volume"], "in a day"))
    remarks = [
        "thin trading" if row.get("thin") else "",
        BOUNDS_VERDICTS.get(row["bounds_verdict"]),
    ]
    return [*tiles, Tile("Verdict", VERDICTS[row["verdict"]], "; ".join(filter(None, remarks)))]


def _record(detail: Detail, figures: dict[Any, Any] | None) -> PagePart:
    track, cautions = detail.track, []
    words = [read_evidence(figures)] if figures else []
    if not detail.walked:
        cautions.append(
            "The model's own past forecasts are no longer in the store's walks/, so the charts "
            "have only the stored ones. The next training brings them back."
        )
    charts = record_charts({"": track.daily}) if len(track) >= FEWEST_DAYS else []
    if charts:
        words.append(f"The charts show the last {counted(len(track), 'forecast')}.")
    else:
        words.append(f"Charts of the record take {FEWEST_DAYS} past forecasts.")
    title = "Is it better than “no change”?"
    return PagePart(title, words=[" ".join(words)], cautions=cautions, charts=charts)


def _model(detail: Detail) -> PagePart:
    symbol, model, name = detail.symbol, detail.model, detail.forecast["model_id"]
    if model is None:
        gone = f"Model {name} is gone from the store, or can no longer be read."
        return PagePart(cautions=[gone])
    drawn = [
        coefficients_chart(model, symbol, detail.margins),
        detail.shares and contributions_chart(model, detail.shares),
        descent_chart(model, symbol),
    ]
    lacks = {
        "The coefficients have no intervals: the model's rows are gone from the store's "
        "features/, or are too few or too many for a report.": detail.margins is None,
        "The features' shares are not shown: they are worked out for the newest day's forecasts, "
        "while the stored bars still give the same one.": detail.shares is None,
    }
    words = f"Model {model.id}, trained on bars up to {model.as_of}."
    cautions = [caution for caution, applies in lacks.items() if applies]
    return PagePart(
        "What drives it", (), [words], cautions, charts=[each for each in drawn if each]
    )


def _errors(track: Track, horizon: int) -> list[PagePart]:
    if len(track) < FEWEST_DAYS:
        return []
    words = "An error is the return less its forecast. All of these are out of sample."
    if horizon > 1:
        words += f" Spans of {horizon} days overlap, so neighbouring errors are alike."
    return [PagePart("The errors", words=[words], charts=error_charts(track))]
