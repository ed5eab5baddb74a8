"""From files of events into the store."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date, timedelta

import pandas as pd

from nextclose.bars.event_merge import YAHOO, with_file
from nextclose.errors import InputError
from nextclose.io.events import read_events_file
from nextclose.pipeline.ingest.files import file_stamp
from nextclose.pipeline.ingest.request import Ingested, IngestRequest, InputFile
from nextclose.storage.bars import read_bars
from nextclose.storage.events import event_stamps, stored_events, write_events
from nextclose.storage.store import Store
from nextclose.storage.symbols import SymbolInfo, read_symbols
from nextclose.symbols import spelt_as
from nextclose.text import counted, printable, some


@dataclass(frozen=True, eq=False)
class EventFile:
    """A file's events, or why it could not be read."""

    source: str
    stamp: str = ""
    events: pd.DataFrame | None = None
    error: str | None = None


def unread_event_files(store: Store, request: IngestRequest) -> list[InputFile]:
    """The files that are given for this run, are new, or have changed since they were last read."""
    stamps = event_stamps(store) if request.events else {}
    return [
        f for f in request.events if f.given or stamps.get(_source(f)) != file_stamp(f, request)
    ]


def read_event_files(store: Store, request: IngestRequest) -> list[EventFile]:
    """Read the unread files. A bad one that the user named stops the run."""
    files = []
    for file in unread_event_files(store, request):
        try:
            stamp = file_stamp(file, request)
            events = read_events_file(file.path, **request.formats)
            files.append(EventFile(_source(file), stamp, events))
        except InputError as error:
            if file.named:
                raise
            files.append(EventFile(_source(file), error=str(error)))
    return [*_replaced(store, request, files), *files]


def _replaced(store: Store, request: IngestRequest, files: list[EventFile]) -> list[EventFile]:
    """Files that have left a watched folder from which another was just read, as empty ones."""
    folders = tuple(f"{printable(str(top.resolve()))}{os.sep}" for top in request.config.events)
    read = [(file.source, file.events) for file in files if file.events is not None]
    present = {_source(file) for file in request.events}
    return [
        EventFile(source, events=events[:0])
        for folder in folders
        for events in [events for source, events in read if source.startswith(folder)][:1]
        for source, stamp in event_stamps(store).items()
        if stamp and source.startswith(folder) and source not in present
    ]


def store_events(store: Store, files: list[EventFile]) -> Ingested:
    """Lay the files' events over the stored ones, in order."""
    result = Ingested(bad_events=[file.error for file in files if file.error])
    held, known = stored_events(store), last_bars(read_symbols(store))
    for file in files:
        if (events := file.events) is not None:
            names = {name: spelt_as(name, known) for name in events["symbol"].unique()}
            events = events.assign(symbol=events["symbol"].map(names).astype("str"))
            held = with_file(held, events, file.source, known)
            result.notes.append(
                f"Read {counted(len(events), 'event')} from {file.source}."
                if file.stamp
                else f"{file.source} has been replaced, so its coming events no longer count."
            )
            if unknown := [name for name in names.values() if name not in known]:
                result.notes.append(
                    f"The events of {some(unknown)} have no bars yet, and are kept."
                )
    write_events(store, held, {file.source: file.stamp for file in files if not file.error})
    return result


def follow_splits(store: Store, before: Mapping[str, SymbolInfo]) -> None:
    """Where a new split has restated a symbol's closes, restate the amounts that files gave."""
    infos = read_symbols(store)
    restated = [s for s, old in before.items() if s in infos and infos[s].basis != old.basis]
    if not restated:
        return
    held = stored_events(store)
    has_amount = (held["source"] != YAHOO) & held["amount"].notna()
    for symbol in set(held.loc[has_amount, "symbol"]).intersection(restated):
        new = read_bars(store, [infos[symbol]], start=before[symbol].last_date + timedelta(days=1))
        held.loc[has_amount & (held["symbol"] == symbol), "amount"] /= new.split[
            new.split > 0
        ].prod()
    write_events(store, held, {})


def last_bars(infos: Mapping[str, SymbolInfo]) -> Mapping[str, date]:
    return {symbol: info.last_date for symbol, info in infos.items()}


def _source(file: InputFile) -> str:
    return printable(str(file.path.resolve()))
