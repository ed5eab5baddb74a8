"""Features across a universe's symbols, from sums that each batch of symbols adds to."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from nextclose.arrays import Array, Days
from nextclose.bars.table import Bars
from nextclose.calendars.trading_days import as_days
from nextclose.features.evaluate import Context, Evaluator
from nextclose.features.panel import union_of_days
from nextclose.features.parser import Feature


@dataclass(frozen=True, eq=False)
class CrossSectionSums:
    """Some symbols' days, and for each `market(x)` the sum and the count of x: (2, days)."""

    days: Days
    totals: dict[Feature, Array]


def sum_batch(bars: Bars, context: Context, markets: Sequence[Feature]) -> CrossSectionSums:
    """One batch's sums, on the context's days and any others on which it has a bar."""
    grid, totals = context.grid.including(bars.date), {}
    if markets:
        inner = [market.parts[0] for market in markets]
        features = Evaluator(bars, replace(context, grid=grid), once=inner)
        for market, feature in zip(markets, inner, strict=True):
            values = features[feature]
            known = np.isfinite(values) & features.panel.present
            counts = known.view(np.uint8).sum(axis=0, dtype=np.int32)
            totals[market] = np.stack([np.where(known, values, 0).sum(axis=0), counts])
    return CrossSectionSums(grid.days, totals)


def add_up(parts: Iterable[CrossSectionSums]) -> CrossSectionSums:
    """The sums of all the parts' symbols, on all their days."""
    whole = CrossSectionSums(as_days(), {})
    for more in parts:
        days = union_of_days(whole.days, more.days)
        totals = {market: np.zeros((2, len(days))) for market in more.totals}
        for part in (whole, more):
            at = slice(None) if len(part.days) == len(days) else np.searchsorted(days, part.days)
            for market, values in part.totals.items():
                totals[market][:, at] += values
        whole = CrossSectionSums(days, totals)
    return whole


def with_market_means(context: Context, whole: CrossSectionSums) -> Context:
    """The context on the whole universe's days, with the value of each `market(x)`."""
    means = {
        market: total / np.where(count > 0, count, np.nan)
        for market, (total, count) in whole.totals.items()
    }
    return replace(context, grid=replace(context.grid, days=whole.days), market_means=means)
