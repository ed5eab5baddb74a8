"""The presets of a store side by side, such as the next day, week and month."""

from collections.abc import Mapping

from nextclose.reports.columns import SYMBOL, forecast_column, with_currency
from nextclose.reports.page import PagePart, Tile
from nextclose.tabular import Column, DisplayTable, Row

# For each preset, nearest horizon first, its forecasts by symbol
Horizons = Mapping[str, Mapping[str, Row]]


def horizons_parts(horizons: Horizons, order: list[str]) -> list[PagePart]:
    """A row for each of these symbols, if there are several presets."""
    if len(horizons) < 2 or not order:
        return []
    columns, rows = (
        [SYMBOL, Column("Currency", "currency")],
        {symbol: {"symbol": symbol} for symbol in order},
    )
    for preset, own in horizons.items():
        first = next(iter(own.values()))
        keys = ("volatility", "lower_80") if first["lower_80"] is not None else ("forecast_close",)
        for column in map(forecast_column, keys):
            key = f"{preset}.{column.key}"
            title = f"{_name(preset, first)}\n{column.title}"
            columns.append(Column(title, key, lambda row, k=key: row[k, "text"], "number"))  # type: ignore[misc]
            for symbol in rows.keys() & own.keys():
                row = own[symbol]
                rows[symbol]["currency"] = row["currency"]
                rows[symbol] |= {key: column.rank(row), (key, "text"): column.text(row)}  # type: ignore[dict-item]
    table = DisplayTable(columns, list(rows.values()), "horizons", sortable=True)
    words = "Each preset's forecast from the same close. A dash is one that is missing or older."
    return [PagePart("Side by side", table=table, small_print=[words])]


def horizon_tiles(horizons: Horizons, symbol: str) -> list[Tile]:
    """A symbol's forecast in each preset, if it has several."""
    tiles = []
    for preset, own in horizons.items():
        if row := own.get(symbol):
            bounded = row["lower_80"] is not None
            figure = forecast_column("lower_80" if bounded else "forecast_close").text(row)
            remark = f"{'80% bounds' if bounded else 'forecast'} for {row['target_date']}"
            tiles.append(Tile(_name(preset, row), with_currency(figure, row), remark))
    return tiles if len(tiles) > 1 else []


def _name(preset: str, row: Row) -> str:
    return f"{preset}, {row['horizon']} day{'s' if row['horizon'] > 1 else ''}"
