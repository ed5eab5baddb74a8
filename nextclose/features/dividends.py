"""The cash that is known to go ex between each origin and its target."""

import numpy as np

from nextclose.arrays import Array, Days
from nextclose.bars.events import Dated
from nextclose.bars.returns import dividends_paid
from nextclose.features.panel import Panel

_MEMORY = 400  # days within which the last regular dividend must lie
LOOKBACK = _MEMORY + 2  # bars, even on a calendar that never shuts
_SPECIAL = 1.6  # a dividend of over so many times the usual one is not regular


def coming_dividends(panel: Panel, dated: Dated) -> Array:
    """(symbols, days). An amount that reaches the close is in other units, and is left out."""
    (rows, owner), grid = dated.of(panel.bars.symbols), panel.grid
    days = grid.ordinal_of(dated.day[rows])
    event, origin = grid.origins_within(days - grid.horizon, days - 1)
    counts = dated.known[rows][event] <= grid.days[origin]
    event, origin = event[counts], origin[counts]
    amounts = dated.value[rows]
    if len(blank := np.unique(event[np.isnan(amounts[event])])):
        paid = dividends_paid(panel.bars)
        firsts = np.maximum(grid.calendar.after(dated.day[rows], -grid.horizon), dated.known[rows])
        for i in blank:
            symbol = panel.bars.symbols[owner[i]]
            bars, listed = panel.bars.rows_of(symbol), dated.rows[symbol]
            # The bars come first, since they stay on the basis of the closes after a split.
            amounts[i] = _last_regular(
                panel.bars.date[bars], paid[bars], firsts[i]
            ) or _last_regular(
                np.maximum(dated.day, dated.known)[listed], dated.value[listed], firsts[i]
            )
    cash = np.zeros(panel.present.shape)
    np.add.at(cash, (owner[event], origin), amounts[event])
    return np.where(cash < panel.spread(panel.bars.close), cash, 0.0)


def _last_regular(days: Days, amounts: Array, today: np.datetime64) -> float:
    """The newest amount up to today that was not special, or 0 if there is none."""
    recent = amounts[(days <= today) & (days > today - _MEMORY) & (amounts > 0)]
    if not len(recent):
        return 0.0
    return float(recent[recent <= _SPECIAL * np.quantile(recent, 0.5, method="lower")][-1])
