"""From price files into the store: read and park them all, then write shard by shard."""

import hashlib
import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from itertools import chain
from pathlib import Path
from uuid import uuid4

from nextclose import limits
from nextclose.bars.arrivals import Arrival, Delivery, Outcome
from nextclose.errors import InputError
from nextclose.io.prices import read_chunks
from nextclose.io.remarks import Remark, each_once
from nextclose.pipeline.ingest.columns import parking_columns, store_columns
from nextclose.pipeline.ingest.request import RETIRED, Ingested, IngestRequest, InputFile
from nextclose.pipeline.runner import Runner, split
from nextclose.progress import progress
from nextclose.storage.ingested_files import FileEntry, read_ingested_files, write_ingested_files
from nextclose.storage.spill import HELD_ROWS, Parking, Piece, collect
from nextclose.storage.store import Store
from nextclose.storage.symbols import SymbolInfo, assign_shards, by_shard, read_symbols
from nextclose.storage.updates import read_received, stage_arrivals, update_shard
from nextclose.text import counted


@dataclass(frozen=True)
class _Reading:
    """A price file's parked rows, or why it could not be read."""

    file: InputFile
    stamp: str = ""
    pieces: dict[str, list[Piece]] = field(default_factory=dict)
    error: str | None = None
    columns: Path = Path()  # where its own columns are parked, if it has any
    saved: datetime | None = None
    remarks: Sequence[Remark] = ()


def ingest_files(
    run: Runner, store: Store, request: IngestRequest, stored: Mapping[str, SymbolInfo]
) -> Ingested:
    """Read and store price files. One of the settings is skipped while all of it is stored."""
    result, ingested = Ingested(), read_ingested_files(store)
    retired = {s for s, info in stored.items() if info.retired} - request.named
    unchanged = _unchanged(request, ingested)
    known = (s for entry in unchanged.values() for s in entry.symbols if s not in retired)
    result.outcomes |= dict.fromkeys(known, "unchanged")
    absent = {s for s, info in stored.items() if info.retired or info.source != "file"}
    wanted = {
        file: {*entry.pending, *absent.intersection(entry.symbols)} - retired
        for file, entry in unchanged.items()
    }
    if not (files := [file for file in request.files if wanted.get(file, True)]):
        return result
    progress(f"Reading {files[0].path if len(files) == 1 else counted(len(files), 'file')}")
    with store.scratch() as folder:
        groups = split(files, 4 * run.slots)  # more than one each, since files differ in size
        readings = [*chain(*run.result(run.map(read_files, groups, request, folder, len(files))))]
        request = request.knowing(symbol for reading in readings for symbol in reading.pieces)
        _refuse_bad_input(readings, request, stored)
        given = {symbol for reading in readings if reading.file.given for symbol in reading.pieces}
        outcomes = _store(run, store, request, stored, _by_symbol(readings, wanted, retired), given)
        sound = sorted((r for r in readings if not r.error), key=lambda r: r.saved or request.now)
        parked = [(reading.columns, reading.pieces) for reading in sound]
        store_columns(store, parked, outcomes, given if request.replace else ())
    remarks = [remark for reading in readings for remark in reading.remarks]
    result.layouts += each_once(remark for remark in remarks if not remark.is_warning)
    result.notes += each_once(remark for remark in remarks if remark.is_warning)
    result.add(outcomes)
    result.bad_files += [reading.error for reading in readings if reading.error]
    result.notes += _notes(stored, outcomes, given & retired)
    entries = {
        _key(r.file): _entry(r, unchanged.get(r.file), outcomes) for r in readings if not r.error
    }
    if any(ingested.get(key) != entry for key, entry in entries.items()):
        write_ingested_files(store, ingested | entries)
    return result


def unread_files(store: Store, request: IngestRequest) -> list[InputFile]:
    """The files that are new, or have changed since they were last read."""
    unchanged = _unchanged(request, read_ingested_files(store))
    return [file for file in request.files if file not in unchanged]


def apply_calendars(store: Store, request: IngestRequest) -> dict[str, Outcome]:
    """Check a file's stored bars again if the user now states another calendar for them."""
    moved = [
        info
        for info in read_symbols(store).values()
        if (listing := request.listing(info.symbol)) and listing.calendar != info.calendar
        if info.source == "file" and not info.retired
    ]
    outcomes: dict[str, Outcome] = {}
    for shard, infos in by_shard(moved).items():
        bars = read_received(store, infos)
        arrivals = [
            Arrival(
                s, "file", request.now, (Delivery(bars.select([s])),), listing=request.listing(s)
            )
            for s in bars.symbols
        ]
        outcomes |= update_shard(store, shard, arrivals)
    return outcomes


def read_files(
    files: Sequence[InputFile], request: IngestRequest, folder: Path, among: int = 0
) -> list[_Reading]:
    """Read price files, which may be some `among` so many, and park their rows."""
    readings = []
    with (folder / uuid4().hex).open("wb") as spill:
        parking = Parking(spill, HELD_ROWS * len(files) // max(1, among, len(files)))
        for file in files:
            remarks: list[Remark] = []
            try:
                stamp = file_stamp(file, request)
                saved = datetime.fromtimestamp(_stat(file).st_mtime, UTC)
                chunks = read_chunks(
                    file.path,
                    remarks,
                    symbol=request.symbol if file.given else None,
                    columns=request.config.columns or None,
                    keep=request.kept_columns,
                    **request.formats,
                )
                own = folder / uuid4().hex
                pieces = parking.park(file.path, saved, parking_columns(chunks, own))
                readings.append(_Reading(file, stamp, pieces, None, own, saved, remarks))
            except InputError as error:
                readings.append(_Reading(file, error=str(error)))
    return readings


def store_bars(
    shards: Sequence[tuple[int, Mapping[str, tuple[Sequence[Piece], bool]]]],
    store: Store,
    request: IngestRequest,
) -> dict[str, Outcome]:
    """Check and store the parked rows of some shards."""
    outcomes: dict[str, Outcome] = {}
    with store.transaction() as transaction:  # one for all, since a commit waits for the disk
        for shard, symbols in shards:
            arrivals = [
                Arrival(
                    symbol,
                    "file",
                    request.now,
                    collect(symbol, pieces),
                    replaces=request.replace and given,
                    forced=request.replace and given,
                    refreshed=request.now.date() if request.replace and given else None,
                    revives=True,
                    listing=request.listing(symbol, given),
                    default_calendar=request.calendar_for_new or request.config.calendar,
                )
                for symbol, (pieces, given) in symbols.items()
            ]
            outcomes |= stage_arrivals(store, transaction, shard, arrivals)
    return outcomes


def _unchanged(
    request: IngestRequest, ingested: Mapping[bytes, FileEntry]
) -> dict[InputFile, FileEntry]:
    found = {}
    for file in request.files:
        with suppress(InputError):  # reading the file will report it
            entry = None if file.given else ingested.get(_key(file))
            if entry and entry.stamp == file_stamp(file, request):
                found[file] = entry
    return found


def _store(
    run: Runner,
    store: Store,
    request: IngestRequest,
    stored: Mapping[str, SymbolInfo],
    pieces: Mapping[str, Sequence[Piece]],
    given: set[str],
) -> dict[str, Outcome]:
    progress(f"Checking and storing the bars of {counted(len(pieces), 'symbol')}")
    shards = [
        (shard, {symbol: (pieces[symbol], symbol in given) for symbol in symbols})
        for shard, symbols in assign_shards(stored, pieces).items()
    ]
    batches = run.result(run.map(store_bars, split(shards, run.slots), store, request))
    return {symbol: outcome for batch in batches for symbol, outcome in batch.items()}


def _refuse_bad_input(
    readings: Sequence[_Reading], request: IngestRequest, stored: Mapping[str, SymbolInfo]
) -> None:
    given = [reading for reading in readings if reading.file.given]
    none_read = all(reading.error for reading in given)
    for reading in given:
        if reading.error and (reading.file.named or none_read):
            raise InputError(reading.error)
    symbols = {symbol for reading in readings for symbol in reading.pieces}
    limits.check_limit("The files", len(symbols), limits.MAX_SYMBOLS, "symbols", "Read fewer.")
    request.wanted({*symbols, *stored})


def _by_symbol(
    readings: Sequence[_Reading], wanted: Mapping[InputFile, set[str]], retired: set[str]
) -> dict[str, list[Piece]]:
    pieces: dict[str, list[Piece]] = {}
    for reading in readings:
        chosen = wanted.get(reading.file, reading.pieces)
        for symbol, parked in reading.pieces.items():
            if symbol in chosen and symbol not in retired:
                pieces.setdefault(symbol, []).extend(parked)
    return pieces


def _entry(
    reading: _Reading, before: FileEntry | None, outcomes: Mapping[str, Outcome]
) -> FileEntry:
    def is_pending(symbol: str) -> bool:
        if outcome := outcomes.get(symbol):
            return bool(outcome.problem or outcome.unfinished)
        return before is None or symbol in before.pending

    return FileEntry(reading.stamp, [*reading.pieces], [*filter(is_pending, reading.pieces)])


def _notes(
    stored: Mapping[str, SymbolInfo], outcomes: Mapping[str, Outcome], retired: set[str]
) -> list[str]:
    taken = [
        s
        for s, o in outcomes.items()
        if s in stored and stored[s].source == "yahoo" and not o.problem
    ]
    return [
        *(f"{symbol} now comes from a file, and is no longer downloaded." for symbol in taken),
        *map(RETIRED.format, sorted(retired)),
    ]


def _key(file: InputFile) -> bytes:
    return os.fsencode(file.path.resolve())


def _stat(file: InputFile) -> os.stat_result:
    try:
        return file.path.stat()
    except OSError as error:
        raise InputError(f"{file.path}: {error.strerror}.") from None


def file_stamp(file: InputFile, request: IngestRequest) -> str:
    """A text that changes with the file, and with the options that it is read by."""
    status, config = _stat(file), request.config
    options = request.formats, config.columns, config.calendar, config.calendars
    digest = hashlib.sha256(repr((*options, *request.kept_columns)).encode()).hexdigest()[:16]
    return f"{status.st_size}-{status.st_mtime_ns}-{status.st_ctime_ns}-{digest}"
