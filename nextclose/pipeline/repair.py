"""`nextclose repair`: mend the store, then get lost bars again. It needs no Prefect server."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from nextclose import clock
from nextclose.bars.arrivals import Arrival, Delivery
from nextclose.bars.merge import merge_bars
from nextclose.bars.table import Bars
from nextclose.config import Config
from nextclose.meters import Counted, Meter
from nextclose.pipeline.ingest.files import read_files
from nextclose.pipeline.ingest.request import IngestRequest, InputFile
from nextclose.progress import progress, tell_reasons
from nextclose.storage.ingested_files import read_ingested_files
from nextclose.storage.losses import Loss, read_losses, settle_losses
from nextclose.storage.publishing import read_published
from nextclose.storage.repair.mend import mend
from nextclose.storage.repair.survey import Finding
from nextclose.storage.scoring import update_scores
from nextclose.storage.spill import Piece, collect
from nextclose.storage.store import Store
from nextclose.storage.symbols import SymbolInfo, by_shard, read_symbols
from nextclose.storage.updates import read_received, update_shard
from nextclose.text import counted


@dataclass(frozen=True)
class Repaired:
    """What a repair did. `aside` holds the damaged files, and `losses` the bars still lacking."""

    findings: list[Finding]
    aside: Path
    restored: list[str]
    losses: dict[str, Loss]


def repair(project: Config, accept_loss: bool = False) -> Repaired:
    """Mend the store. With `accept_loss`, symbols go on without the bars that cannot be had."""
    store = Store.find(project.store)
    with store.exclusive(progress):
        mended = mend(store, partial(read_published, store, project.publish, project.s3))
        with store.locked(progress):
            lost, infos = read_losses(store), read_symbols(store)
            _fetch_again(store, project, [infos[symbol] for symbol in mended.wanting])
            losses = settle_losses(store)
            restored = [symbol for symbol in lost if symbol not in losses]
            if accept_loss:
                infos = read_symbols(store)
                losses = settle_losses(store, [symbol for symbol in losses if infos[symbol].bars])
            update_scores(store)
    return Repaired(mended.findings, mended.aside, restored, losses)


def _fetch_again(store: Store, project: Config, infos: Sequence[SymbolInfo]) -> None:
    """Fill the gaps in these symbols' bars from their sources, as far as those are still there."""
    request = IngestRequest(project, clock.now(), dates=project.dates)
    losses = read_losses(store)
    with store.scratch() as folder:
        pieces = _read_again(
            store, request, {i.symbol for i in infos if i.source == "file"}, folder
        )
        for shard, held in by_shard(infos).items():
            stored = read_received(store, held)
            sources = [
                *_download_again(request, [i.symbol for i in held if i.source == "yahoo"]),
                *(
                    Arrival(i.symbol, "file", request.now, collect(i.symbol, pieces[i.symbol]))
                    for i in held
                    if i.symbol in pieces
                ),
            ]
            by_name = {info.symbol: info for info in held}
            filled = [
                _with_gaps_filled(stored, each, by_name[each.symbol], losses.get(each.symbol))
                for each in sources
            ]
            update_shard(store, shard, filled)


def _download_again(request: IngestRequest, symbols: Sequence[str]) -> Iterator[Arrival]:
    if not symbols:
        return
    from nextclose.io.yahoo.client import Yahoo
    from nextclose.io.yahoo.downloads import download  # yfinance is slow to load

    progress(f"Downloading {counted(len(symbols), 'symbol')} from Yahoo")
    yahoo = Yahoo(request.config.yahoo, request.now)
    with Meter("Download bars", len(symbols)) as meter:
        arrivals = [download(yahoo, symbol, None) for symbol in Counted(symbols, meter.advance)]
    tell_reasons("No download", ((each.symbol, each.problem) for each in arrivals if each.problem))
    yield from (each for each in arrivals if not each.problem)


def _read_again(
    store: Store, request: IngestRequest, wanted: set[str], folder: Path
) -> dict[str, list[Piece]]:
    """Park in `folder` the rows of every file that these symbols were once read from."""
    entries = {
        InputFile(Path(os.fsdecode(path)), given=False): entry.symbols
        for path, entry in read_ingested_files(store).items()
        if not wanted.isdisjoint(entry.symbols)
    }
    pieces: dict[str, list[Piece]] = {}
    for reading in read_files(list(entries), request, folder):
        if reading.error:
            progress(reading.error)
        names = entries[reading.file]
        for symbol, parked in reading.pieces.items():
            # A file of one symbol may have been given its name with --symbol.
            name = names[0] if len(names) == len(reading.pieces) == 1 else symbol
            if name in wanted:
                pieces.setdefault(name, []).extend(parked)
    return pieces


def _with_gaps_filled(
    stored: Bars, source: Arrival, info: SymbolInfo, loss: Loss | None
) -> Arrival:
    """A symbol's stored bars, with the days that they lack from the newest part that has them.

    Stored values win, since a file may be older than they are. It may even be another security's,
    from before a --replace: then its prices or its dates leave it out.
    """
    bars, span = stored.select([info.symbol]), [info.first_date, info.last_date]
    if loss:
        span += [loss.first, loss.last]
    if info.doubted:
        span.append(info.doubted.date)
    refreshed = None
    for part in reversed(source.parts):
        older = part.bars.between(min(span), max(span))
        if not (merged := merge_bars(older, bars)).refused:
            bars, refreshed = merged.bars, source.refreshed
    return replace(
        source,
        listing=None,
        parts=(Delivery(bars),),
        replaces=False,
        outside=info.outside,
        refreshed=refreshed,
    )
