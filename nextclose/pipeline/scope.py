"""What a run is about: the stored symbols, split by calendar and cut at an as-of date."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date

from nextclose import clock
from nextclose.calendars.trading_days import Calendar, as_days, get_calendar
from nextclose.config import Config
from nextclose.errors import InputError
from nextclose.model.settings import Settings, own_columns
from nextclose.pipeline.sources import StoreSource
from nextclose.pipeline.universe import Universe, by_calendar
from nextclose.reasons import Reason, stale
from nextclose.storage.columns import check_stored
from nextclose.storage.events import stored_events
from nextclose.storage.losses import Loss, read_losses
from nextclose.storage.store import Store
from nextclose.storage.symbols import SymbolInfo, read_symbols
from nextclose.symbols import spelt_as, split_symbols


@dataclass(frozen=True, eq=False)
class Scope:
    """`wanted` narrows the output. `absent` has a reason for each such symbol not in a universe."""

    universes: list[Universe]
    wanted: frozenset[str]
    absent: dict[str, Reason]
    named: Sequence[str]

    @property
    def absences(self) -> dict[str, str]:
        """The sentence of each reason in `absent`."""
        return {symbol: reason.text for symbol, reason in self.absent.items()}

    def closed(self) -> "Scope":
        """Itself, unless its as-of day is still to close on one of its calendars."""
        for universe in self.universes:
            universe.calendar.check_closed(universe.as_of, clock.now())
        return self

    def on(self, calendar: Calendar) -> "Scope":
        """One calendar's part, with forecasts from the as-of day or none."""
        universes = [replace(m, exact=True) for m in self.universes if m.calendar is calendar]
        if not universes and not self.absent:
            codes = ", ".join(universe.calendar.code for universe in self.universes)
            raise InputError(
                f"None of the symbols trades on {calendar.code}. Choose from: {codes}."
            )
        return replace(self, universes=universes)


def scope(
    store: Store,
    config: Config,
    presets: Sequence[Settings],
    symbols: str = "",
    as_of: date | None = None,
    failures: Mapping[str, str] | None = None,
) -> Scope:
    """The settings' symbols and the named ones, or else all stored ones, less the retired.

    `failures` are the reasons of the symbols that an ingest just now could not store.
    """
    stored, losses = read_symbols(store), read_losses(store)
    listed, asked = _spelt(config.symbols, stored), _spelt(split_symbols(symbols, stored), stored)
    chosen = {*(listed or (s for s, info in stored.items() if not info.outside)), *asked}
    others = {name: _other(name, stored, losses) for each in presets for name in each.named("of")}
    members = [i for s, i in stored.items() if s in chosen and not (i.retired or s in losses)]
    check_stored(store, columns := own_columns(presets))
    every = by_calendar(
        StoreSource(store, columns),
        members,
        others,
        as_of,
        stored_events(store) if presets else None,
    )
    present = {info.symbol for universe in every for info in universe.infos}
    wanted = frozenset(asked or chosen)
    absent = {
        symbol: _why_absent(stored.get(symbol))
        for symbol in asked or [name for name in listed if name not in stored]
        if symbol not in present
    }
    for symbol in (s for s in losses if s in wanted and not stored[s].retired):
        absent[symbol] = Reason("lost_bars", f"its {losses[symbol]}. See `nextclose repair`")
    absent |= {
        s: Reason("not_stored", why) for s, why in (failures or {}).items() if s not in stored
    }
    universes = [
        universe for universe in every if any(info.symbol in wanted for info in universe.infos)
    ]
    if not universes and not absent:
        until = f" up to {as_of}" if as_of and members else ""
        raise InputError(
            f"{store.root} has no bars{until} to work from. Name symbols, or pass --files."
        )
    return Scope(universes, wanted, absent, asked)


def origins(
    universe: Universe, horizon: int, start: date | None, end: date | None
) -> list[Universe]:
    """The universe as it stood at the origin of each target date, as far as bars go."""
    if start is None and end is None:
        return [universe]
    calendar = universe.calendar
    last = min(end or date.max, calendar.after(as_days(universe.day), horizon).item())
    first = max(start or end or date.min, min(info.first_date for info in universe.infos))
    targets = calendar.trading_days(first, last) if first <= last else as_days()
    days = map(universe.at, calendar.after(targets, -horizon).tolist())
    return [each for each in days if each.infos]


def lacking(store: Store, symbols: Iterable[str], as_of: date) -> dict[str, str]:
    """The reason for each of these symbols whose stored bars end before the as-of day."""
    stored = read_symbols(store)
    return {
        info.symbol: stale(info.last_date, due).text
        for info in (stored[symbol] for symbol in symbols if symbol in stored)
        if info.last_date < (due := get_calendar(info.calendar).last_trading_day(as_of))
    }


def with_file_symbols(config: Config, store: Store, ingested: Iterable[str]) -> Config:
    """Files given for a run join the settings' symbols, unless those pick among the files' own."""
    stored = read_symbols(store)
    added = [symbol for symbol in ingested if symbol in stored and stored[symbol].source == "file"]
    if not config.symbols or set(added) & set(_spelt(config.symbols, stored)):
        return config
    return config.model_copy(update={"symbols": (*config.symbols, *added)})


def _spelt(names: Iterable[str], stored: dict[str, SymbolInfo]) -> list[str]:
    return [spelt_as(name, stored) for name in names]


def _other(name: str, stored: dict[str, SymbolInfo], losses: dict[str, Loss]) -> SymbolInfo:
    if loss := losses.get(symbol := spelt_as(name, stored)):
        raise InputError(f"A feature reads {symbol}, whose {loss}. See `nextclose repair`.")
    if info := stored.get(symbol):
        return info
    raise InputError(f"A feature reads {name}, which is not in the store. Ingest it first.")


def _why_absent(info: SymbolInfo | None) -> Reason:
    if info is None:
        return Reason("not_stored", "not in the store")
    if info.retired:
        return Reason("retired", "retired. To bring it back, name it in `nextclose ingest`")
    return Reason("short_history", f"its first bar is from {info.first_date}, after the as-of date")
