"""The first pass over a universe: its days, its cross-sections and its exogenous inputs."""

from collections.abc import Sequence

import numpy as np
from toolz import partition_all

from nextclose.calendars.trading_days import get_calendar
from nextclose.errors import InputError
from nextclose.features.causality import SYMBOLS, check_causal
from nextclose.features.cross_section import CrossSection, add_up, sum_batch, with_cross_section
from nextclose.features.evaluate import Context, Evaluator, Exogenous
from nextclose.features.functions import OwnFunction, own_functions
from nextclose.features.outside import Series, read_series
from nextclose.features.panel import Grid
from nextclose.features.parser import Feature, within
from nextclose.features.point_in_time import PointInTimeSeries
from nextclose.features.registry import ACROSS
from nextclose.model.regressions import inputs
from nextclose.model.settings import Settings
from nextclose.pipeline.runner import Runner, split
from nextclose.pipeline.universe import Batch, Universe
from nextclose.storage.symbols import SHARD_SIZE

STALE_INPUT = np.timedelta64(10, "D")  # another security's last bar counts for this long


def gather_context(run: Runner, universe: Universe, presets: Sequence[Settings]) -> Context:
    """What the universe's batches share, for presets of one horizon. It may be a future."""
    days = universe.calendar.trading_days(universe.first, universe.last)
    grid = Grid(universe.calendar, days, presets[0].horizon)
    features = [feature for settings in presets for feature in inputs(settings)]
    functions, groups = own_functions(features), split(universe.batches(presets), run.slots)
    _check_functions(universe, functions)
    known = Context(grid, _exogenous_inputs(universe, presets), {}, universe.events, functions)
    across = within(features, *ACROSS)
    for number in range(1, max((feature.passes for feature in across), default=1) + 1):
        wanted = [feature for feature in across if feature.passes == number]
        known = run.submit(average_market, run.map(sum_cross_section, groups, known, wanted), known)
    return known


def sum_cross_section(
    batches: Sequence[Batch], known: Context, wanted: Sequence[Feature]
) -> CrossSection:
    """Gather what these symbols give to each feature across symbols, by day."""
    return add_up(sum_batch(batch.load(), known, wanted) for batch in batches)


def average_market(parts: Sequence[CrossSection], known: Context) -> Context:
    """Turn all the symbols' parts into each day's means and ranks."""
    return with_cross_section(known, add_up(parts))


def _check_functions(universe: Universe, functions: Sequence[OwnFunction]) -> None:
    """Refuse a function that sees the future in the longest histories."""
    for function in functions:
        longest = sorted(universe.infos, key=lambda info: (info.first_date, info.symbol))
        groups = longest[:SYMBOLS], *partition_all(SHARD_SIZE, longest[SYMBOLS:])
        check_causal(function, (universe.source.read(some, None, universe.last) for some in groups))


def _exogenous_inputs(universe: Universe, presets: Sequence[Settings]) -> dict[Feature, Exogenous]:
    """Read the other securities and the outside series that these presets name."""
    found: dict[Feature, Exogenous] = {}
    sources: dict[Feature, Series] = {}
    for settings in presets:
        for feature in within(settings.own_features, "of"):
            found[feature] = _of_security(feature, universe)
        for feature in within(settings.own_features, "outside"):
            source = settings.series[str(feature.arguments[0])]
            if sources.setdefault(feature, source) != source:
                raise InputError(f"{feature} differs between presets. Give each its own name.")
            found[feature] = read_series(source)
    return found


def _of_security(feature: Feature, universe: Universe) -> PointInTimeSeries:
    """A feature of another security, which becomes public at that security's own close."""
    info = universe.others[str(feature.arguments[0])]
    bars, calendar = universe.source.read([info], None, universe.last), get_calendar(info.calendar)
    if not len(bars):
        return PointInTimeSeries(bars.date, bars.close, bars.date, STALE_INPUT)
    features = Evaluator(bars, Context(Grid.covering(calendar, bars.date)))
    present = features.panel.present
    values = np.broadcast_to(features[feature.parts[0]], present.shape)[present]
    return PointInTimeSeries(calendar.closes(bars.date), values, bars.date, STALE_INPUT)
