"""The arguments and warnings that the Python calls share."""

import warnings
from collections.abc import Mapping, Sequence
from datetime import date, datetime

import numpy as np
import pandas as pd

from nextclose.bars.table import SCHEMA
from nextclose.errors import InputError
from nextclose.features.functions import own_functions
from nextclose.io.events import EventsLike, read_events
from nextclose.model.settings import Settings, own_columns, preset_settings
from nextclose.pipeline.sources import FrameSource
from nextclose.pipeline.universe import Universe, by_calendar
from nextclose.symbols import spelt_as

When = date | str | np.datetime64 | None

_SHOWN = 3  # symbols named in a warning


def warn(
    notes: Sequence[str], what: str, skipped: Mapping[str, str], where: str = ".attrs['skipped']"
) -> None:
    """One warning for the notes on the bars, and one for the symbols that are left out."""
    if notes:
        more = f" And {len(notes) - _SHOWN} more like these." if len(notes) > _SHOWN else ""
        warnings.warn(" ".join(notes[:_SHOWN]) + more, stacklevel=3)
    if skipped:
        shown = "; ".join(f"{symbol}: {why}" for symbol, why in list(skipped.items())[:_SHOWN])
        if len(skipped) > _SHOWN:
            shown += f"; and {len(skipped) - _SHOWN} more in {where}"
        warnings.warn(f"{what} for {shown}", stacklevel=3)


def source_of(
    bars: pd.DataFrame,
    until: date | None,
    calendar: str | None,
    presets: Sequence[Settings],
    calendars: Mapping[str, str] | None = None,
) -> FrameSource:
    """With the columns that these presets name. A function of the user's gets every column."""
    columns = own_columns(presets)
    if isinstance(bars, pd.DataFrame) and any(own_functions(p.own_features) for p in presets):
        others = bars.columns.drop_duplicates(keep=False).difference(
            [*SCHEMA.names, *columns], False
        )
        columns += tuple(name for name in others if isinstance(name, str))
    return FrameSource(bars, until, calendar, columns, calendars)


def universes_of(
    source: FrameSource,
    presets: Sequence[Settings],
    as_of: date | None,
    events: EventsLike,
) -> list[Universe]:
    """A universe for each calendar. Notes on unknown holidays are added to the source's."""
    others = {}
    for name in (name for preset in presets for name in preset.named("of")):
        if (symbol := spelt_as(name, source.every)) not in source.every:
            raise InputError(f"A feature reads {name}, which is not among the bars. Add its rows.")
        others[name] = source.every[symbol]
    table = read_events(events, {symbol: info.last_date for symbol, info in source.infos.items()})
    named = [] if table is None else table["symbol"].unique().tolist()
    if named and not any(spelt_as(name, source.every) in source.every for name in named):
        source.notes.append(f"The events are of other symbols than the bars, such as {named[0]}.")
    universes = by_calendar(source, source.infos.values(), others, as_of, table)
    source.notes += filter(None, (each.calendar.holiday_warning(each.last) for each in universes))
    return universes


def chosen_presets(
    preset: str | Sequence[str] | None, settings: Settings | Sequence[Settings] | None
) -> list[Settings]:
    names = [preset] if isinstance(preset, str) else list(preset or ())
    given = list(settings) if isinstance(settings, list | tuple) else [settings] if settings else []
    chosen = [*map(preset_settings, names), *given] or [preset_settings("default")]
    checked = [each for each in chosen if isinstance(each, Settings)]
    if len(checked) < len(chosen):
        raise InputError("settings must be a nextclose.Settings.")
    if len({each.name for each in checked}) < len(checked):
        raise InputError("Two presets have the same name. Give each Settings its own name=.")
    return checked


def one_preset(preset: str | None, settings: Settings | None) -> Settings:
    """The settings of a call that takes no more than one preset."""
    if not isinstance(preset, str | None) or not isinstance(settings, Settings | None):
        raise InputError("Give one preset name, or one nextclose.Settings.")
    if preset and settings:
        raise InputError("Give preset= or settings=, not both. Settings(extends=...) does both.")
    return chosen_presets(preset, settings)[0]


def as_date(when: When, name: str) -> date | None:
    if when is None:
        return None
    try:
        day = datetime.fromisoformat(when) if isinstance(when, str) else when
        if isinstance(day, date | np.datetime64) and not pd.isna(day):
            return pd.Timestamp(day).date()
    except ValueError:
        pass
    raise InputError(f"{name} is {when!r}. Give a date, such as 2024-03-08.")
