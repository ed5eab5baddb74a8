"""The tasks that follow the reading of price files: downloading, and scoring."""

from prefect import task

from nextclose.pipeline.ingest.request import Ingested, IngestRequest
from nextclose.storage.scoring import update_scores
from nextclose.storage.store import Store
from nextclose.tasks.runner import UNCACHED


@task(task_run_name="download bars", **UNCACHED)  # no retries: Yahoo's client makes its own
def download(store: Store, request: IngestRequest, symbols: list[str]) -> Ingested:
    """Download these symbols from Yahoo, and store them as they come."""
    from nextclose.pipeline.ingest.download import download_bars  # yfinance is slow to load

    return download_bars(store, request, symbols)


@task(task_run_name="download events", **UNCACHED)
def download_events(store: Store, request: IngestRequest, shares: list[str]) -> Ingested:
    """Ask Yahoo for these shares' earnings dates and dividends, if it is their turn."""
    from nextclose.pipeline.ingest import yahoo_events

    return yahoo_events.download_events(store, request, shares)


@task(task_run_name="score", **UNCACHED)
def score(store: Store) -> None:
    """Score the stored forecasts whose outcome is now known."""
    update_scores(store)
