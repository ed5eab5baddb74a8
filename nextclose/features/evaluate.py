"""Features of a batch of symbols, each as it was known at an origin's close.

No kind of feature is handed anything later. A window sees a Rolling, which looks back only;
whatever comes from outside is joined by publication time; and the step from an origin to its
outcome is `Panel.at_target`, which no feature calls.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

import numpy as np

from nextclose.arrays import Array, Days
from nextclose.bars.events import Timetable
from nextclose.bars.table import Bars
from nextclose.features.earnings import Reports
from nextclose.features.panel import Grid, Panel
from nextclose.features.parser import Feature, parse_feature
from nextclose.features.point_in_time import NO_DAY, PointInTimeSeries
from nextclose.features.rolling import Packing, Rolling

# One series for all symbols, or one for each
Exogenous = PointInTimeSeries | Mapping[str, PointInTimeSeries]


@dataclass(frozen=True, eq=False)
class Context:
    """What the batches of a universe share: its days, and the features beyond their own bars.

    `across` has each `market(x)` by day, and each rank and the like by symbol too. `functions` are
    the user's own features, which come along so that a worker elsewhere knows them.
    """

    grid: Grid
    exogenous: Mapping[Feature, Exogenous] = field(default_factory=dict)
    across: Mapping[Feature, Array | Mapping[str, Array]] = field(default_factory=dict)
    events: Timetable = field(default_factory=Timetable)
    functions: Sequence[object] = ()


class Evaluator:
    """Computes each feature once: (symbols, days), or (days,) if all symbols share it.

    It saves memory if it is told what it will be asked for. What only serves to compute those
    features is dropped after its last use, as is a feature in `once` when it has been given.
    """

    def __init__(
        self,
        bars: Bars,
        context: Context,
        wanted: Iterable[Feature] = (),
        once: Iterable[Feature] = (),
    ) -> None:
        self.panel = Panel(bars, context.grid)
        self._packing = Packing(self.panel.present)
        self._context = context
        self._uses_left = _uses(
            frozenset(wanted), frozenset(once), bool(context.events.earnings)
        ).copy()
        self._values: dict[Feature, Array] = {}
        self._rounded: dict[Feature, Array] = {}
        self._windows: dict[Feature, Rolling] = {}
        self._expired: dict[Feature, Days] = {}
        self._reports: Reports | None = None

    def __getitem__(self, feature: Feature | str) -> Array:
        feature = parse_feature(feature) if isinstance(feature, str) else feature
        if (values := self._values.get(feature)) is None:
            values = self._compute(feature)
            for series in feature.needs:  # or else a window would carry the last value onward
                values = np.where(np.isnat(self.expired(series)), values, np.nan)
            self._values[feature] = values
        self._uses_left[feature] -= 1
        if not self._uses_left[feature]:
            del self._values[feature]
            self._windows.pop(feature, None)
        return values

    def single_precision(self, feature: Feature) -> Array:
        """The feature as float32, unless it is shared and so takes no room."""
        if feature not in self._rounded:
            values = self[feature]
            self._rounded[feature] = values.astype(np.float32) if values.ndim == 2 else values
        return self._rounded[feature]

    def supposing(self, values: Mapping[str, Array]) -> "Evaluator":
        """A new evaluator for the same bars, in which the named features have these values."""
        other = Evaluator(self.panel.bars, self._context)
        other._values = {parse_feature(name): each for name, each in values.items()}
        return other

    def expired(self, series: Feature) -> Days:
        """An outside series' last date at each origin where it has expired, and elsewhere NaT."""
        if series not in self._expired:
            self._expired[series] = self._joined(series, "expired", NO_DAY)
        return self._expired[series]

    def _compute(self, feature: Feature) -> Array:
        kind, grid = feature.kind, self.panel.grid
        if isinstance(kind.compute, str):
            if kind.reads == "formula":
                return self[feature.parts[0]]
            if kind.reads == "span":
                return self._over_span(feature.parts[0])
            if (known := self._context.across.get(feature)) is None:
                return self._joined(feature, "at_origins", np.nan)
            symbols = self.panel.bars.symbols
            return np.stack([known[s] for s in symbols]) if isinstance(known, Mapping) else known
        if kind.reads == "bars":
            return kind.compute(self.panel, *feature.arguments)
        if kind.reads == "calendar":
            if feature.name not in grid.facts:
                grid.facts[feature.name] = kind.compute(grid)
            return grid.facts[feature.name]
        if kind.reads in ("earnings", "dividends"):
            return self._of_events(feature, kind.compute)
        if kind.reads == "dated":
            return kind.compute(grid, self[feature.parts[0]], feature.arguments[1])
        if kind.reads == "values":
            return kind.compute(*self._arguments(feature))
        if kind.reads == "pair":
            shape, pack = self.panel.present.shape, self._packing.pack
            pair = (Rolling(pack(np.broadcast_to(v, shape))) for v in self._arguments(feature)[:2])
            return self._packing.unpack(kind.compute(*pair, feature.arguments[2]))
        window, is_shared = self._window(feature.parts[0])
        result = kind.compute(window, *feature.arguments[1:])
        if is_shared:
            return np.asarray(np.append(np.nan, result)[grid.trading.cumsum()])
        return self._packing.unpack(result)

    def _arguments(self, feature: Feature) -> list[Any]:
        return [self[a] if isinstance(a, Feature) else a for a in feature.arguments]

    def _of_events(self, feature: Feature, compute: Callable[..., Array]) -> Array:
        """In a universe without such events, the feature is 0 for all symbols and costs nothing."""
        dated = getattr(self._context.events, feature.kind.reads)
        if not len(dated):
            return np.zeros(len(self.panel.grid.days))
        if feature.kind.reads == "dividends":
            return compute(self.panel, dated)
        busy = self[feature.parts[-1]]
        self._reports = self._reports or Reports(self.panel, dated, busy)
        return compute(self._reports, *self._arguments(feature))

    def _over_span(self, feature: Feature) -> Array:
        """The mean of a calendar feature over the days from each origin's next to its target."""
        grid = self.panel.grid
        if grid.horizon == 1:
            return self[feature]
        days = grid.calendar.trading_days(
            grid.calendar.after(grid.days[:1], 0)[0], grid.targets[-1]
        )
        daily = Evaluator(self.panel.bars.newest(0), Context(Grid(grid.calendar, days)))[feature]
        return np.asarray(
            Rolling(daily[None]).recent(grid.horizon)[0, grid.ordinals + grid.horizon - 1]
        )

    def _window(self, feature: Feature) -> tuple[Rolling, bool]:
        """Windows over a feature, and whether it is shared by all symbols.

        A shared one runs over trading days, so that one symbol's odd day shifts no lag.
        """
        window, values = self._windows.get(feature), self[feature]
        if window is None:
            shared = values.ndim == 1
            packed = values[None, self.panel.grid.trading] if shared else self._packing.pack(values)
            window = Rolling(packed)
            if feature in self._values:
                self._windows[feature] = window
        return window, values.ndim == 1

    def _joined(self, feature: Feature, method: str, absent: object) -> np.ndarray:
        """Call a method of an exogenous series, or of each symbol's own, with the grid."""
        series, grid = self._context.exogenous[feature], self.panel.grid
        if isinstance(series, PointInTimeSeries):
            return np.asarray(getattr(series, method)(grid))
        result = np.full(self.panel.present.shape, absent)
        for row, symbol in zip(result, self.panel.bars.symbols, strict=True):
            if symbol in series:
                row[:] = getattr(series[symbol], method)(grid)
        return result


@lru_cache(maxsize=32)
def _uses(
    wanted: frozenset[Feature], once: frozenset[Feature], has_reports: bool
) -> Counter[Feature]:
    """How often each feature will be asked for. A count that is negative never runs out."""
    uses, waiting = Counter(once), [*(wanted | once)]
    seen = set(waiting)
    for feature in waiting:
        is_given = feature.kind.reads in (("others",) if has_reports else ("others", "earnings"))
        parts = () if is_given else feature.parts
        uses.update(parts)
        waiting += set(parts) - seen
        seen.update(parts)
    for feature in wanted:
        uses[feature] = -1
    return uses
