"""What an ingest is asked to do, and what it did."""

import dataclasses
import os
from collections import Counter
from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from pathlib import Path

from nextclose import clock
from nextclose.bars.arrivals import Listing, Outcome, State
from nextclose.calendars.trading_days import get_calendar
from nextclose.config import Config, load_config
from nextclose.errors import InputError, NextcloseError
from nextclose.io.folders import price_files
from nextclose.model.configured import defined_presets
from nextclose.model.settings import own_columns
from nextclose.progress import caution, progress
from nextclose.storage.store import Store
from nextclose.storage.symbols import read_symbols
from nextclose.symbols import spelt_as, split_symbols, yahoo_symbol
from nextclose.text import MOST_NAMED, by_reason, counted, with_reasons

RETIRED = "{} is retired, and was left out. Name it on the command line to bring it back."


@dataclass(frozen=True)
class InputFile:
    path: Path
    given: bool  # on the command line, as opposed to the settings
    named: bool = False  # itself, as opposed to its folder


@dataclass(frozen=True)
class IngestRequest:
    """The checked parameters of an ingest."""

    config: Config
    now: datetime
    typed: str = ""
    files: tuple[InputFile, ...] = ()
    symbol: str | None = None
    calendar: str | None = None
    dates: str | None = None
    replace: bool = False
    also: tuple[str, ...] = ()
    events: tuple[InputFile, ...] = ()
    kept_columns: tuple[str, ...] = ()  # of price files, since some preset names them
    known: frozenset[str] = frozenset()

    def knowing(self, symbols: Iterable[str]) -> "IngestRequest":
        """With more known symbols, whose names may hold spaces."""
        return dataclasses.replace(self, known=self.known.union(symbols))

    @cached_property
    def symbols(self) -> list[str]:
        return split_symbols(self.typed, self.known)

    @cached_property
    def named(self) -> frozenset[str]:
        """The symbols that the user has named for this run, as typed and in upper case."""
        return _spellings([*self.symbols, *filter(None, [self.symbol])])

    @cached_property
    def listed(self) -> frozenset[str]:
        return _spellings(self.config.symbols)

    @cached_property
    def has_given_files(self) -> bool:
        return any(file.given for file in self.files)

    @property
    def formats(self) -> dict[str, str | None]:
        """How to read a table where its file leaves that open."""
        return self.config.formats | {"dates": self.dates}

    @property
    def calendar_for_new(self) -> str | None:
        """--calendar, if it comes without symbols or files. It then covers every new symbol."""
        return None if self.symbols or self.has_given_files else self.calendar

    def listing(self, symbol: str, given: bool = False) -> Listing | None:
        """The calendar that the user states for this very symbol, which may move a stored one."""
        is_named = given or symbol in self.named
        code = (self.calendar if is_named else None) or self.config.calendars.get(symbol)
        return Listing(get_calendar(code).code, "stated") if code else None

    def wanted(self, known: Container[str]) -> list[str]:
        """The named symbols, else the settings', then `also`. A new one must be one of Yahoo's."""
        names = (*(self.symbols or self.config.symbols), *self.also)
        return list(dict.fromkeys(_spelt(name, known) for name in names))


def _spellings(names: Sequence[str]) -> frozenset[str]:
    return frozenset([*names, *map(str.upper, names)])


def _spelt(name: str, known: Container[str]) -> str:
    return symbol if (symbol := spelt_as(name, known)) in known else yahoo_symbol(name)


@dataclass
class Ingested:
    """What an ingest did, by symbol.

    `bad_files` has a message for each unread price file, and `bad_events` for each of events.
    `shares` are the downloaded symbols that can have events.
    """

    outcomes: dict[str, State] = field(default_factory=dict)
    failures: dict[str, str] = field(default_factory=dict)
    bad_files: list[str] = field(default_factory=list)
    behind: list[str] = field(default_factory=list)  # downloaded, but without the last day's bar
    notes: list[str] = field(default_factory=list)
    bad_events: list[str] = field(default_factory=list)
    shares: list[str] = field(default_factory=list)
    layouts: list[str] = field(default_factory=list)  # which column was taken for what

    @property
    def unread(self) -> list[str]:
        return [*self.bad_files, *self.bad_events]

    @property
    def troubles(self) -> list[tuple[str, str]]:
        """Each failure, with its symbol or, if it is a file's, with none."""
        return [*self.failures.items(), *(("", why) for why in self.unread)]

    @property
    def is_partial(self) -> bool:
        return bool(self.failures or self.unread)

    @property
    def all_failed(self) -> bool:
        return bool(self.failures or self.bad_files) and len(self.failures) == len(self.outcomes)

    def add(self, outcomes: Mapping[str, Outcome]) -> None:
        for symbol, outcome in outcomes.items():
            self.outcomes[symbol] = outcome.state
            self.notes += outcome.notes
            if outcome.problem:
                self.failures[symbol] = outcome.problem

    def __or__(self, other: "Ingested") -> "Ingested":
        return Ingested(
            self.outcomes | other.outcomes,
            self.failures | other.failures,
            self.bad_files + other.bad_files,
            self.behind + other.behind,
            self.notes + other.notes,
            self.bad_events + other.bad_events,
            self.shares + other.shares,
            self.layouts + other.layouts,
        )

    def summary(self) -> str:
        counts = [f"{count:,} {state}" for state, count in Counter(self.outcomes.values()).items()]
        unread = f"; {counted(len(self.unread), 'file')} not read" if self.unread else ""
        return f"Symbols: {', '.join(counts) or 'none updated'}{unread}"

    def tell(self) -> None:
        """Tell the layouts, the notes, each problem once with its symbols, and the summary."""
        late = dict.fromkeys(self.behind, "Yahoo has no usable bar for the last trading day yet.")
        reasons = by_reason((self.failures | late).items())
        notes = list(dict.fromkeys(self.notes))
        if (more := len(notes) - MOST_NAMED) > 0:
            notes[MOST_NAMED:] = [f"... and {counted(more, 'more note')}"]
        for line in self.layouts[:MOST_NAMED]:
            progress(line)
        for line in (*notes, *self.unread, *(f"{who}: {why}" for why, who in reasons.items())):
            caution(line)
        progress(self.summary())


class IngestFailed(NextcloseError):
    """No symbol could be ingested. `result` has the reasons."""

    def __init__(self, result: Ingested) -> None:
        super().__init__(result)
        self.result = result

    def __str__(self) -> str:
        reasons = with_reasons(self.result.troubles)
        return f"Nothing could be ingested. {self.result.summary()}. {reasons}"


def make_request(
    symbols: str = "",
    files: Sequence[str] | None = None,
    symbol: str | None = None,
    calendar: str | None = None,
    dates: str | None = None,
    store: str | None = None,
    config: str | None = None,
    replace: bool = False,
    also: str = "",
    events: Sequence[str] | None = None,
) -> IngestRequest:
    """The parameters of `ingest`, checked as far as that is cheap. Nothing is written."""
    settings = load_config(config, store)
    event_files = _list_files(events or (), settings.events)
    of_events = {file.path.resolve() for file in event_files}  # they may lie among the prices
    listed = _list_files(files or (), settings.files)
    if of_events:
        listed = tuple(f for f in listed if f.named or f.path.resolve() not in of_events)
    request = IngestRequest(
        config=settings,
        now=clock.now(),
        typed=symbols,
        files=listed,
        events=event_files,
        kept_columns=own_columns(defined_presets(settings).values()),
        symbol=symbol.strip() if symbol else None,
        calendar=calendar or None,
        dates=dates or settings.dates,
        replace=replace,
        also=tuple(split_symbols(also)),
    )
    for code in filter(None, {calendar, settings.calendar, *settings.calendars.values()}):
        get_calendar(code)
    if symbol and (count := sum(file.given for file in request.files)) != 1:
        raise InputError(f"--symbol names the symbol of one file, but --files gives {count}.")
    if replace and not (request.symbols or request.has_given_files):
        raise InputError("--replace needs the symbols or --files whose bars are to be replaced.")
    if Store.exists(settings.store):
        stored = read_symbols(Store.open(settings.store))
    elif request.symbols or settings.symbols or request.files or settings.files or events:
        stored = {}
    else:
        raise InputError("Nothing to ingest. Name symbols, or price files with --files.")
    request = request.knowing(stored)
    if not request.files:
        request.wanted(stored)
    return request


def _list_files(given: Sequence[str], watched: Sequence[Path]) -> tuple[InputFile, ...]:
    files: dict[Path, InputFile] = {}
    for top in watched:
        try:
            found = price_files(top)
        except InputError:
            if not (top.is_dir() and os.access(top, os.R_OK)):
                raise
            found = []  # a watched folder may wait for its first file
        files |= {path.resolve(): InputFile(path, given=False) for path in found}
    for name in given:
        top = Path(name).expanduser()
        files |= {path.resolve(): InputFile(path, True, path == top) for path in price_files(top)}
    return tuple(files.values())
