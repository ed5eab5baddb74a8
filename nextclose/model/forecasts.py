"""From a regression's predictions to the rows that users read."""

from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from nextclose.arrays import Array, Days, Index, Mask
from nextclose.features.evaluate import Evaluator
from nextclose.model.design import Design
from nextclose.model.distribution import Distribution, span_move
from nextclose.model.levels import LEVELS, TRACKED
from nextclose.model.regressions import CONSTANT, DIVIDEND, EARNINGS, EARNINGS_KNOWN, MOVE, PRICE
from nextclose.parallel import in_parallel

# What every version has given, and then what a backtest adds
FORECAST_VALUES = (
    *("origin_close", "forecast_close", "forecast_return"),
    *("lower_80", "upper_80", "lower_95", "upper_95", "forecast_range", "forecast_volume"),
)
BACKTEST_VALUES = (
    *FORECAST_VALUES,
    *("actual_close", "actual_return", "actual_range", "actual_volume"),
    *("usual_return", "usual_range", "usual_volume"),
)
BACKTEST_COLUMNS = (*BACKTEST_VALUES, "lower_99", "upper_99", "volatility", "prob_up")
_DATES = ("origin_date", "target_date")

# A forecast beyond this log return, a factor of 20,000, is a broken fit and no forecast.
_LARGEST_RETURN = 10.0
_LIKELY = 0.25  # a report without a time is marked on each day that is this likely to react


@dataclass(frozen=True, eq=False)
class Forecasts:
    """Rows grouped by symbol, oldest first. A column that the model does not give is absent.

    `suspects` are the symbols whose past forecasts are too good to be true, with the features.
    """

    preset: str
    calendar: str
    horizon: int
    symbols: tuple[str, ...]
    counts: Index
    columns: dict[str, np.ndarray]
    suspects: Mapping[str, str] = field(default_factory=dict)

    @property
    def owner(self) -> Index:
        """For each row, the position of its symbol."""
        return np.repeat(np.arange(len(self.symbols)), self.counts)

    def only(self, symbols: Container[str]) -> "Forecasts":
        """Without the rows of other symbols."""
        kept = np.array([symbol in symbols for symbol in self.symbols])
        if kept.all():
            return self
        rows = np.repeat(kept, self.counts)
        columns = {name: values[rows] for name, values in self.columns.items()}
        return replace(self, counts=self.counts * kept, columns=columns)

    def by_day(self, values: np.ndarray, days: Days) -> Array:
        """From one value a row to (days, symbols), by target date. The days must include all."""
        cells = np.full((len(days), len(self.symbols)), np.nan)
        cells[days.searchsorted(self.columns["target_date"]), self.owner] = values
        return cells

    def in_prices(self, origin_close: Array, dividend: Array) -> "Forecasts":
        """With a forecast of the quoted close, and with the bounds as such closes."""
        sources = {name: name for name in self.columns if name.startswith(("lower_", "upper_"))}
        prices = {"origin_close": origin_close, "dividend": dividend}
        for name, source in (sources | {"forecast_close": "forecast_return"}).items():
            prices[name] = origin_close * np.exp(self.columns[source])
            if dividend.any():
                prices[name] = np.maximum(prices[name] - dividend, 0)
        return replace(self, columns=self.columns | prices)

    def to_arrow(self, always: Sequence[str] = ()) -> pa.Table:
        """As a table that begins with the key and the columns of `always`, null if absent."""
        owner = self.owner
        given = {name: pa.array(values, from_pandas=True) for name, values in self.columns.items()}
        return pa.table(
            {
                "preset": pa.repeat(self.preset, len(owner)),
                "symbol": pa.array(self.symbols, pa.string()).take(owner),
                **dict.fromkeys((*_DATES, *always), pa.nulls(len(owner), pa.float64())),
                **given,
                "calendar": pa.repeat(self.calendar, len(owner)),
                "horizon": pa.repeat(self.horizon, len(owner)),
            }
        )


def as_frame(parts: Sequence[Forecasts], always: Sequence[str]) -> pd.DataFrame:
    """The columns of `to_arrow`, for all the parts, with one copy of the values."""
    sizes = [int(part.counts.sum()) for part in parts]

    def joined(name: str) -> Any:
        pieces = zip(parts, sizes, strict=True)
        arrays = [part.columns.get(name, np.broadcast_to(np.nan, size)) for part, size in pieces]
        if np.ma.isMaskedArray(arrays[0]):
            unknown = np.concatenate([np.ma.getmaskarray(flags) for flags in arrays])
            return pd.arrays.BooleanArray(np.concatenate([*map(np.asarray, arrays)]), unknown)
        if name not in _DATES:
            return np.concatenate(arrays)
        seconds = np.concatenate([days.view(np.int64) for days in arrays])
        seconds *= 86_400
        return np.asarray(seconds.view("datetime64[s]"))

    def repeated(texts: list[str], counts: Sequence[int]) -> Any:
        runs = {t: pa.repeat(pa.scalar(t, pa.large_string()), max(counts)) for t in set(texts)}
        chunks = [runs[text][:count] for text, count in zip(texts, counts, strict=True)]
        return pd.array(pa.chunked_array(chunks), dtype="str")

    symbols = [symbol for part in parts for symbol in part.symbols]
    given = list(dict.fromkeys(name for part in parts for name in part.columns))
    # One Series serves every empty column: pandas copies it before any is changed.
    empty = pd.Series(np.full(sum(sizes), np.nan), copy=False)
    columns = {
        "preset": repeated([part.preset for part in parts], sizes),
        "symbol": repeated(symbols, [n for part in parts for n in part.counts.tolist()]),
        **dict.fromkeys((*_DATES, *always), empty),
        **dict(zip(given, in_parallel(joined, given), strict=True)),
        "calendar": repeated([part.calendar for part in parts], sizes),
        "horizon": np.repeat([part.horizon for part in parts], sizes),
    }
    return pd.DataFrame(columns, copy=False)


def expectations(design: Design, predictions: Mapping[str, Array]) -> dict[str, Array]:
    """Log returns under PRICE and CONSTANT, and each size's median: (symbols, days).

    MOVE is the scale of the whole span's return, of which the distribution is a multiple.
    """
    returns = design.as_return(predictions[PRICE])
    expected = {PRICE: np.where(np.abs(returns) < _LARGEST_RETURN, returns, np.nan)}
    for name in predictions.keys() - {PRICE}:
        values = predictions[name]
        expected[name] = values if name == CONSTANT else np.exp(design.levels[name] + values)
    if MOVE in expected:
        expected[MOVE] = span_move(expected[MOVE], design.report, design.grid.horizon)
    return expected


def issue(
    design: Design,
    preset: str,
    cells: Mask,
    expected: Mapping[str, Array],
    shapes: Array | None,
    levels: Sequence[float] = LEVELS,
) -> Forecasts:
    """The forecasts made at the marked origins, as log returns. A new column starts here.

    `shapes` broadcasts to (5, symbols, days). The TRACKED levels alone are for a verdict, which
    needs nothing else of the distribution.
    """
    grid, returns = design.grid, expected[PRICE][cells]
    columns = {
        "origin_date": np.broadcast_to(grid.days, cells.shape)[cells],
        "target_date": np.broadcast_to(grid.targets, cells.shape)[cells],
        "forecast_return": returns,
        "thin": design.thin[cells],
    }
    if shapes is not None:
        shape = np.stack([np.broadcast_to(each, cells.shape)[cells] for each in shapes])
        report, still = (marks[cells].astype(float) for marks in (design.report, design.still))
        law = Distribution.of(returns, expected[MOVE][cells], shape, report, still, grid.horizon)
        columns |= law.bounds(levels)
        if levels != TRACKED:
            columns |= {"volatility": law.deviation(), "prob_up": law.chance_of_rise()}
    for name in sorted(expected.keys() - {PRICE, MOVE, CONSTANT}):
        columns[f"forecast_{name}"] = expected[name][cells]
    counts = np.count_nonzero(cells, axis=1)
    return Forecasts(preset, grid.calendar.code, grid.horizon, design.symbols, counts, columns)


def quoted(forecasts: Forecasts, features: Evaluator, cells: Mask) -> Forecasts:
    """The forecasts in prices, with their events. `cells` may cover only the last origins."""

    def marked(values: Array) -> Array:
        return np.broadcast_to(values[..., -cells.shape[1] :], cells.shape)[cells]

    panel, is_known = features.panel, marked(features[EARNINGS_KNOWN]) > 0
    forecasts.columns["earnings"] = np.ma.array(
        marked(features[EARNINGS]) > _LIKELY, mask=~is_known
    )
    return forecasts.in_prices(marked(panel.spread(panel.bars.close)), marked(features[DIVIDEND]))
