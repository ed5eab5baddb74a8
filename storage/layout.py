"""The names of a store's folders and of its own files."""

import re

MARKER = "nextclose-store.json"  # holds the format
MANIFEST = "manifest.json"
LOCK = ".lock"
WORK = ".work"  # files being written; no reader of a public folder ever meets them
DAMAGED = "damaged"  # what `repair` has set aside
SPARES = "spares"

LATEST = "index/latest.parquet"  # each symbol's newest forecast again, to spare a search
LIVE_TOTALS = "index/live.parquet"
PENDING_SCORES = "index/unscored"
INGESTED_FILES = "index/files.parquet"
LOSSES = "index/lost.parquet"
IDENTITY = "index/identity.parquet"
EVENTS = "events/events.parquet"
EVENT_SOURCES = "index/event_sources.parquet"

MONTHLY = ("forecasts", "scores", "skipped", "runs")
PUBLIC = ("bars", "rejected", "events", *MONTHLY)
# The manifest lists every Parquet file under these.
LISTED = (*PUBLIC, "symbols", "columns", "models", "index", SPARES)
# Training writes these anew for each model, and users may delete them.
WORKING = ("features", "scaled", "walks", "intervals")
# These are small, and can be neither derived nor surely fetched again, so each is written twice.
DUPLICATED = ("symbols/", EVENTS, LOSSES, IDENTITY)

MODEL_TABLES = ("summaries", "fits", "evidence")
PERIOD_YEARS = 2  # of bars in one file
# Prices seldom repeat, so a dictionary of them costs time and saves no space.
BARS_OPTIONS = {
    "compression": "lz4",
    "use_dictionary": ["symbol", "date", "dividend"],
    "write_statistics": ["symbol", "date"],
    "write_batch_size": 1 << 16,
}
EMPTY_FILE = "schema.parquet"  # has no rows, and gives readers the columns of an empty folder


def shard_file(folder: str, shard: int) -> str:
    """A shard's file in symbols/, rejected/ or columns/."""
    return f"{folder}/{shard:04d}.parquet"


def bars_file(shard: int, year: int) -> str:
    """The file of a shard's bars that holds this year."""
    return f"bars/{shard:04d}-{max(year - year % PERIOD_YEARS, 1):04d}.parquet"


def shard_of(path: str) -> int | None:
    """The shard of a file in bars/, rejected/ or symbols/."""
    found = re.fullmatch(r"bars/(\d{4})-\d{4}\.parquet|(?:rejected|symbols)/(\d{4})\.parquet", path)
    return int(found[1] or found[2]) if found else None


def is_month_file(path: str) -> bool:
    return bool(re.fullmatch(rf"({'|'.join(MONTHLY)})/\d{{4}}-(0[1-9]|1[0-2])\.parquet", path))


def is_misnamed(path: str) -> bool:
    """Whether a file among bars, symbols or months has a name that nextclose never gives."""
    folder, _, name = path.partition("/")
    is_own = (
        name == EMPTY_FILE or path == EVENTS or is_month_file(path) or shard_of(path) is not None
    )
    return folder in (*PUBLIC, "symbols") and not is_own


def twin(path: str) -> str | None:
    """The other copy of a file that is written twice."""
    if path.startswith(f"{SPARES}/"):
        return path.removeprefix(f"{SPARES}/")
    return f"{SPARES}/{path}" if path.startswith(DUPLICATED) else None
