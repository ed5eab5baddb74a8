"""From Yahoo into the store, saving as it goes."""

from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import replace
from datetime import date, datetime
from functools import partial

from nextclose.bars.arrivals import Arrival
from nextclose.io.yahoo.client import Yahoo
from nextclose.io.yahoo.downloads import OVERLAP, Held, download
from nextclose.meters import Meter
from nextclose.pipeline.ingest.request import Ingested, IngestRequest
from nextclose.progress import progress
from nextclose.storage.ingested_files import download_was_cut_short, mark_download
from nextclose.storage.store import Store
from nextclose.storage.symbols import SymbolInfo, assign_shards, read_symbols
from nextclose.storage.updates import read_received, update_shard
from nextclose.text import counted

_THREADS = 4  # requests under way at once; the pacer sets their rate
_SAVE_EVERY = 3  # seconds of downloads that a kill can cost


def download_bars(store: Store, request: IngestRequest, symbols: list[str]) -> Ingested:
    """Download and store these symbols. After a run that was cut short, only those still behind."""
    result, stored = Ingested(), read_symbols(store)
    resuming = download_was_cut_short(store) and not (request.replace or request.calendar)
    done = [s for s in symbols if resuming and s in stored and _is_current(stored[s], request.now)]
    result.outcomes |= dict.fromkeys(done, "unchanged")
    yahoo = Yahoo(request.config.yahoo, request.now)
    due = [symbol for symbol in symbols if symbol not in result.outcomes]
    progress(f"Downloading {due[0] if len(due) == 1 else counted(len(due), 'symbol')} from Yahoo")
    mark_download(store, unfinished=True)
    with ThreadPoolExecutor(_THREADS) as pool, Meter("Download bars", len(due)) as meter:
        try:
            for shard, names in assign_shards(stored, due).items():
                held = _held(store, request, [stored[name] for name in names if name in stored])
                for arrivals in _in_turn(pool, yahoo, names, held):
                    result.add(
                        update_shard(store, shard, [_as_asked(a, request) for a in arrivals])
                    )
                    result.shares += (a.symbol for a in arrivals if a.share)
                    meter.advance(len(arrivals))
        except BaseException:
            yahoo.pacer.give_up("The run was stopped.")
            raise
    mark_download(store, unfinished=yahoo.pacer.gave_up)
    stored = read_symbols(store)
    fetched = (stored[symbol] for symbol in symbols if symbol not in result.failures)
    result.shares = [s for s in result.shares if s in stored and not stored[s].outside]
    result.behind = [info.symbol for info in fetched if info.is_behind(request.now)]
    return result


def _in_turn(
    pool: ThreadPoolExecutor, yahoo: Yahoo, symbols: Sequence[str], held: Mapping[str, Held]
) -> Iterator[list[Arrival]]:
    """The downloads, in groups of those that have finished by then."""
    futures = [pool.submit(download, yahoo, symbol, held.get(symbol)) for symbol in symbols]
    while futures:
        done, _ = wait(futures, _SAVE_EVERY)
        if done:
            yield [future.result() for future in futures if future in done]
        futures = [future for future in futures if future not in done]


def _held(store: Store, request: IngestRequest, infos: Sequence[SymbolInfo]) -> dict[str, Held]:
    infos = [i for i in infos if i.bars and not (request.replace and i.symbol in request.named)]
    start = min((info.last_date - OVERLAP for info in infos), default=date.min)
    recent, longest = read_received(store, infos, start), request.config.yahoo.refresh_days
    return {
        info.symbol: Held(
            info.last_date,
            info.calendar,
            info.currency,
            recent.select([info.symbol]),
            partial(read_received, store, [info]),
            # Shards take turns, so that no evening downloads every history.
            (request.now.date() - (info.refreshed or date.min)).days
            >= longest + info.shard % longest,
        )
        for info in infos
    }


def _as_asked(arrival: Arrival, request: IngestRequest) -> Arrival:
    named = arrival.symbol in request.named
    return replace(
        arrival,
        listing=request.listing(arrival.symbol) or arrival.listing,
        default_calendar=request.calendar_for_new,
        named=named,
        forced=request.replace and named,
        revives=named,
        outside=not (named or arrival.symbol in request.listed),
    )


def _is_current(info: SymbolInfo, now: datetime) -> bool:
    return not (info.problem or info.retired or info.is_behind(now))
