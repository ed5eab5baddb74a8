"""Features across a universe's symbols, from what each batch of symbols adds to them."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

import bottleneck as bn
import numpy as np
import pandas as pd

from nextclose.arrays import Array, Days
from nextclose.bars.table import Bars
from nextclose.calendars.trading_days import as_days
from nextclose.features.evaluate import Context, Evaluator
from nextclose.features.panel import Panel, union_of_days
from nextclose.features.parser import Feature

_BITS = 36  # values that agree to so many are a tie, so that a running sum's rounding decides none
_DAYS_AT_ONCE = 250


@dataclass(frozen=True, eq=False)
class _Cells:
    """A batch's values of x, and for `group` a number for each one's label: (symbols, days)."""

    symbols: tuple[str, ...]
    days: Days
    values: Array
    labels: Array | None


@dataclass(frozen=True, eq=False)
class CrossSection:
    """Some symbols' days, and what they give to each feature across symbols.

    To a `market(x)` that is the sum and the count of x, (2, days). The others need every value.
    """

    days: Days
    totals: dict[Feature, Array]
    cells: dict[Feature, list[_Cells]]


def sum_batch(bars: Bars, context: Context, wanted: Sequence[Feature]) -> CrossSection:
    """One batch's part, on the context's days and any others on which it has a bar."""
    grid = context.grid.including(bars.date)
    part = CrossSection(grid.days, {}, {})
    if wanted:
        features = Evaluator(bars, replace(context, grid=grid), once=[f.parts[0] for f in wanted])
    for feature in wanted:
        values = features[feature.parts[0]]
        known = np.isfinite(values) & features.panel.present
        if feature.kind_name == "market":
            counts = known.view(np.uint8).sum(axis=0, dtype=np.int32)
            part.totals[feature] = np.stack([np.where(known, values, 0).sum(axis=0), counts])
        else:
            values, labels = np.where(known, values, np.nan), _labels(features.panel, feature)
            part.cells[feature] = [_Cells(bars.symbols, grid.days, values, labels)]
    return part


def add_up(parts: Iterable[CrossSection]) -> CrossSection:
    """All the parts' symbols, on all their days."""
    whole = CrossSection(as_days(), {}, {})
    for more in parts:
        days = union_of_days(whole.days, more.days)
        totals = {market: np.zeros((2, len(days))) for market in more.totals}
        for part in (whole, more):
            at = slice(None) if len(part.days) == len(days) else np.searchsorted(days, part.days)
            for market, values in part.totals.items():
                totals[market][:, at] += values
        cells = {f: [*whole.cells.get(f, ()), *own] for f, own in more.cells.items()}
        whole = CrossSection(days, totals, cells)
    return whole


def with_cross_section(context: Context, whole: CrossSection) -> Context:
    """The context on the whole universe's days, with the values of these features."""
    across = dict(context.across)
    for market, (total, count) in whole.totals.items():
        across[market] = total / np.where(count > 0, count, np.nan)
    across |= {f: _by_symbol(f, cells, whole.days) for f, cells in whole.cells.items()}
    return replace(context, grid=replace(context.grid, days=whole.days), across=across)


def _labels(panel: Panel, feature: Feature) -> Array | None:
    """Each label's hash, which is the same in every batch, whether it is text or a number."""
    if feature.kind_name != "group":
        return None
    codes, labels = pd.factorize(panel.bars.column(str(feature.arguments[0])))
    texts = np.array([each if isinstance(each, str) else f"{each:.15g}" for each in labels], object)
    return panel.spread(np.append(pd.util.hash_array(texts) >> 11, np.nan)[codes])


def _by_symbol(feature: Feature, cells: Sequence[_Cells], days: Days) -> Mapping[str, Array]:
    values = _joined(cells, "values", days)
    labels = _joined(cells, "labels", days) if feature.kind_name == "group" else values
    for at in range(0, len(days), _DAYS_AT_ONCE):
        some = np.s_[:, at : at + _DAYS_AT_ONCE]
        if feature.kind_name == "group":
            values[some] = _group_means(values[some], labels[some])
        else:
            values[some] = (_ranks if feature.kind_name == "rank" else _zscores)(values[some])
    return dict(zip((symbol for part in cells for symbol in part.symbols), values, strict=True))


def _joined(cells: Sequence[_Cells], name: str, days: Days) -> Array:
    whole, end = np.full((sum(len(part.symbols) for part in cells), len(days)), np.nan), 0
    for part in cells:
        start, end = end, end + len(part.symbols)
        whole[start:end, days.searchsorted(part.days)] = getattr(part, name)
    return whole


def _rounded(values: Array) -> Array:
    fraction, exponent = np.frexp(values)
    return np.asarray(np.ldexp(np.round(fraction * 2.0**_BITS), exponent - _BITS))


def _ranks(values: Array) -> Array:
    counts = np.maximum(np.isfinite(values).sum(axis=0), 1)
    return np.asarray(bn.nanrankdata(_rounded(values), axis=0) / counts)


def _zscores(values: Array) -> Array:
    """0 on a day when the symbols do not differ."""
    differ = _rounded(bn.nanmax(values, axis=0)) > _rounded(bn.nanmin(values, axis=0))
    spread = np.where(differ, bn.nanstd(values, axis=0, ddof=1), np.inf)
    return np.asarray((values - bn.nanmean(values, axis=0)) / spread)


def _group_means(values: Array, labels: Array) -> Array:
    days = np.broadcast_to(np.arange(values.shape[1]), values.shape)
    means = pd.Series(values.ravel()).groupby([labels.ravel(), days.ravel()]).transform("mean")
    return means.to_numpy().reshape(values.shape)
