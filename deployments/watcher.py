"""Notices symbols and files that the store has not seen, whose calendars are therefore unknown."""

import time
from collections.abc import Hashable
from dataclasses import dataclass

from nextclose.pipeline.ingest.events import unread_event_files
from nextclose.pipeline.ingest.files import unread_files
from nextclose.pipeline.ingest.request import IngestRequest
from nextclose.storage.store import Store
from nextclose.storage.symbols import read_symbols
from nextclose.symbols import spelt_as

_LONGEST_WAIT = 6 * 3600


def unseen(store: Store, request: IngestRequest) -> frozenset[Hashable]:
    """The settings' symbols that are not stored, and each unread file as it stands."""
    stored = read_symbols(store)
    symbols = [s for s in request.config.symbols if spelt_as(s, stored) not in stored]
    unread = (*unread_files(store, request), *unread_event_files(store, request))
    files = {file.path: file.path.stat() for file in unread}
    stamps = [(path, status.st_size, status.st_mtime_ns) for path, status in files.items()]
    return frozenset([*symbols, *stamps])


@dataclass
class Attempts:
    """When to ingest what is unseen: soon if it is new, and ever more rarely while that fails."""

    interval: float  # seconds between looks
    tried: frozenset[Hashable] = frozenset()
    _before: frozenset[Hashable] | None = None
    _wait: float = 0
    _next: float = 0

    def is_due(self, waiting: frozenset[Hashable]) -> bool:
        # A file that differs from one look to the next is still being written.
        is_steady, self._before = self._before in (None, waiting), waiting
        self.tried &= waiting
        return bool(waiting) and is_steady and (waiting != self.tried or self._is_time())

    def note(self, waiting: frozenset[Hashable]) -> None:
        self._wait = min(4 * self._wait, _LONGEST_WAIT) if waiting == self.tried else self.interval
        self.tried, self._next = waiting, time.monotonic() + self._wait

    def _is_time(self) -> bool:
        return time.monotonic() >= self._next
