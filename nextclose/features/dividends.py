"""The cash that is known to go ex between each origin and its target."""

import numpy as np

from nextclose.arrays import Array, Days
from nextclose.bars.events import Dated
from nextclose.bars.returns import dividends_paid, share_sizes
from nextclose.features.panel import Panel

_MEMORY = 400  # days within which the last regular dividend must lie
LOOKBACK = _MEMORY + 2  # bars, even on a calendar that never shuts
_SPECIAL = 1.6  # a dividend of over so many times the usual one is not regular


def coming_dividends(panel: Panel, dated: Dated) -> Array:
    """(symbols, days). An amount that reaches the close is in other units, and is left out."""
    (rows, owner), grid = dated.of(panel.bars.symbols), panel.grid
    days = grid.ordinal_of(dated.day[rows])
    event, origin = grid.origins_within(days - grid.horizon, days - 1)
    today = grid.days[origin]
    counts = (dated.known[rows][event] <= today) & (today < dated.withdrawn[rows][event])
    event, origin = event[counts], origin[counts]
    amounts = dated.value[rows][event]
    firsts = np.maximum(grid.calendar.after(dated.day[rows], -grid.horizon), dated.known[rows])
    blank = np.isnan(amounts)
    for position in np.unique(owner[event[blank]]):
        bars = panel.bars.select([symbol := panel.bars.symbols[position]])
        if not len(bars):
            continue
        sizes, listed = share_sizes(bars), dated.rows[symbol]
        paid = dividends_paid(bars) / sizes
        seen = np.maximum(dated.day[listed], dated.known[listed])
        for i in np.flatnonzero(blank & (owner[event] == position)):
            size = sizes[bars.date.searchsorted(grid.days[origin[i]], "right") - 1]
            # The bars come first, since they stay on the basis of the closes after a split.
            amounts[i] = size * _last_regular(bars.date, paid, firsts[event[i]]) or _last_regular(
                seen, dated.value[listed], firsts[event[i]]
            )
    cash = np.zeros(panel.present.shape)
    np.add.at(cash, (owner[event], origin), amounts)
    return np.where(cash < panel.spread(panel.bars.close), cash, 0.0)


def _last_regular(days: Days, amounts: Array, today: np.datetime64) -> float:
    """The newest amount up to today that was not special, or 0 if there is none."""
    recent = amounts[(days <= today) & (days > today - _MEMORY) & (amounts > 0)]
    if not len(recent):
        return 0.0
    return float(recent[recent <= _SPECIAL * np.quantile(recent, 0.5, method="lower")][-1])
