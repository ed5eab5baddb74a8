"""The flow that brings bars into the store."""

from collections.abc import Collection
from datetime import date
from typing import Literal

from prefect import State, flow
from prefect.states import Completed

from nextclose.config import load_config
from nextclose.model.configured import configured_presets
from nextclose.model.settings import other_securities
from nextclose.pipeline.ingest.events import follow_splits, read_event_files, store_events
from nextclose.pipeline.ingest.files import apply_calendars, ingest_files
from nextclose.pipeline.ingest.request import Ingested, IngestFailed, IngestRequest, make_request
from nextclose.pipeline.ingest.yahoo import choose_downloads
from nextclose.pipeline.scope import lacking
from nextclose.progress import progress, tell_reasons
from nextclose.storage.losses import settle_losses
from nextclose.storage.store import Store
from nextclose.storage.symbols import read_symbols
from nextclose.tasks.artifacts import show_ingested
from nextclose.tasks.forms import for_forms
from nextclose.tasks.ingest import download, download_events, score
from nextclose.tasks.notify import PARTIAL
from nextclose.tasks.runner import flow_runner, handed
from nextclose.tasks.runtime import FLOW_OPTIONS, with_temporary_server
from nextclose.text import with_reasons


@with_temporary_server
@flow(**FLOW_OPTIONS)
@for_forms
def ingest(
    symbols: str = "",
    files: list[str] | None = None,
    symbol: str | None = None,
    calendar: str | None = None,
    dates: Literal["day-first", "month-first"] | None = None,
    store: str | None = None,
    config: str | None = None,
    replace: bool = False,
    also: str = "",
    preset: str | None = None,
    as_of: date | None = None,
    only_new: bool = False,
    events: list[str] | None = None,
) -> Ingested | State[Ingested]:
    """Bring daily bars from Yahoo and from price files into the store, and score what they settle.

    Args:
        symbols: Symbols to download, such as "AAPL MSFT". Empty means those of the settings, or
            else every symbol downloaded before.
        files: Price files, or folders of them. Those of the settings are read in any case.
        symbol: The symbol of a file that does not name one.
        calendar: The trading calendar of these symbols and files, such as XNYS or 24/7. Without
            any, it is that of new symbols, and stored ones keep theirs.
        dates: How to read a date such as 03/04/2024, where a file leaves it open.
        store: The store's folder. Empty means that of the settings.
        config: The settings file. Empty means ./nextclose.toml.
        replace: Discard the stored bars of these symbols and files, and take the new ones.
        also: Symbols that features read, such as SPY. They are downloaded but not forecast.
        preset: Also download the symbols that these presets' features read.
        as_of: Count a symbol as failed if its bars end before this day. Later bars are stored too.
        only_new: Download only the symbols that the store lacks.
        events: Files of earnings dates and dividends. Those of the settings are read in any case.
    """
    if preset:
        also = " ".join(
            [also, *other_securities(configured_presets(load_config(config, store), preset))]
        )
    request = make_request(
        symbols, files, symbol, calendar, dates, store, config, replace, also, events
    )
    target = Store.open(request.config.store, create=True)
    with target.locked(progress):
        result = _take_in(target, request, read_symbols(target) if only_new else handed() or ())
        if as_of:
            short = lacking(target, result.outcomes, as_of)
            tell_reasons("Too few bars", short.items())
            result.failures = short | result.failures
    show_ingested(target, result)
    if result.all_failed:
        raise IngestFailed(result)
    if result.is_partial:
        message = f"{result.summary()}. {with_reasons(result.troubles)}"
        return Completed(name=PARTIAL, message=message, data=result)
    return result


def _take_in(store: Store, request: IngestRequest, spared: Collection[str]) -> Ingested:
    """Read files, download all but the `spared` symbols, and score. The caller holds the lock."""
    with flow_runner() as run:  # no Dask: a dead worker's transaction cannot be repeated
        event_files, before = read_event_files(store, request), read_symbols(store)
        result = ingest_files(run, store, request, before)
        request = request.knowing(result.outcomes)
        due, passed_over = choose_downloads(store, request, {*result.outcomes, *spared})
        result |= passed_over
        if due:
            result |= run.call(download, store, request, due)
        result.add(apply_calendars(store, request))
        follow_splits(store, before)
        if event_files:
            result |= run.result(run.submit(store_events, store, event_files))
        if result.shares and request.config.yahoo.events:
            result |= run.call(download_events, store, request, result.shares)
        settle_losses(store)
        run.call(score, store)
    result.tell()
    return result
