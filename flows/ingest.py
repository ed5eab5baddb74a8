"""The flow that brings bars into the store."""

from typing import Literal

from nextclose.storage.scoring import update_scores
from nextclose.storage.store import Store
from nextclose.tasks.ingest_files import apply_calendars, ingest_files
from nextclose.tasks.ingest_request import Ingested, IngestFailed, make_request
from nextclose.tasks.ingest_yahoo import ingest_yahoo
from nextclose.tasks.runtime import ending, flow, progress


@flow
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
) -> Ingested:
    """Bring daily bars from Yahoo and from price files into the store, and score what they settle.

    Args:
        symbols: Symbols to download, such as "AAPL MSFT". Empty means those of the settings, or
            else every symbol downloaded before.
        files: Price files, or folders of them. Those of the settings are read in any case.
        symbol: The symbol of a file that does not name one.
        calendar: The trading calendar of these symbols and files, such as XNYS or 24/7.
        dates: How to read a date such as 03/04/2024, where a file leaves it open.
        store: The store's folder. Empty means that of the settings.
        config: The settings file. Empty means ./nextclose.toml.
        replace: Discard the stored bars of these symbols and files, and take the new ones.
        also: Symbols that features read, such as SPY. They are downloaded but not forecast.
    """
    request = make_request(symbols, files, symbol, calendar, dates, store, config, replace, also)
    target = Store.open(request.config.store, create=True)
    with target.locked(progress):
        result = ingest_files(target, request)
        result |= ingest_yahoo(target, request, from_files=result.outcomes)
        result.add(apply_calendars(target, request))
        update_scores(target)
    for line in result.report():
        progress(line)
    if result.all_failed:
        raise IngestFailed(result)
    return ending("Partial", result, result.summary()) if result.is_partial else result
