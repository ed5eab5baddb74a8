"""Changes to several files of a store that happen all or not at all, also under a kill.

The new files are staged in a folder, with the manifest that they give. Renaming that folder commits
them. Whoever next finds a committed folder moves the rest of its files into place. An empty
file among them stands for a deletion.
"""

import json
import os
import shutil
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from uuid import uuid4

import pyarrow as pa
import pyarrow.parquet as pq

from nextclose.outfile import replace_file, writing
from nextclose.storage.layout import MANIFEST, MARKER, WORK, twin
from nextclose.storage.manifest import ManifestEntry, encode, read_manifest
from nextclose.storage.schemas import FORMAT

# A run's threads write shards side by side, and take turns with the manifest. So only the process
# that holds the store's lock may commit, and no worker of a cluster.
_committing = threading.Lock()


@dataclass
class Transaction:
    """The staged changes. `entries` has None for a file that is to go."""

    root: Path
    folder: Path
    disk: Executor  # waits for each file to reach the disk, while the next is being made
    entries: dict[str, ManifestEntry | None] = field(default_factory=dict)
    _syncs: dict[str, Future[None]] = field(default_factory=dict)

    def write(self, path: str, table: pa.Table, **options: Any) -> None:
        """Stage a Parquet file. The options are those of `pyarrow.parquet.write_table`."""
        sink = pa.BufferOutputStream()
        pq.write_table(table, sink, write_page_checksum=True, **options)
        content = memoryview(sink.getvalue())
        for name in filter(None, (path, twin(path))):
            self.entries[name] = ManifestEntry.of(self._stage(name, content), content, len(table))

    def delete(self, path: str) -> None:
        self._stage(path, b"")
        self.entries[path] = None

    def start_format(self) -> None:
        """Mark the store as of today's format. Its manifest is then this transaction's alone."""
        self._stage(MARKER, f"{json.dumps({'format': FORMAT})}\n".encode())

    def commit(self) -> None:
        self._await_syncs()
        with _committing:
            finish_commits(self.root)  # one that failed half-way, in another thread
            held = {} if (self.folder / MARKER).exists() else read_manifest(self.root)
            merged = {**held, **self.entries}
            self._stage(MANIFEST, encode({path: entry for path, entry in merged.items() if entry}))
            self._await_syncs()
            with writing(self.root):
                for inner in (self.folder, *filter(Path.is_dir, self.folder.rglob("*"))):
                    _sync_folder(inner)
                self.folder.rename(self.folder.with_suffix(".commit"))
                _sync_folder(self.folder.parent)
            finish_commits(self.root)

    def _stage(self, path: str, content: bytes | memoryview) -> Path:
        with writing(self.root / path):
            (file := self.folder / path).parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(content)
        self._syncs[path] = self.disk.submit(_sync_file, file)
        return file

    def _await_syncs(self) -> None:
        for path, sync in self._syncs.items():
            with writing(self.root / path):
                sync.result()


def write_synced(file: Path, content: bytes | memoryview) -> Path:
    """Write a file, and its folders if need be, and wait until it is on the disk."""
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(content)
    _sync_file(file)
    return file


@contextmanager
def transaction(root: Path) -> Iterator[Transaction]:
    """Stage changes, and commit them unless an error comes. The caller holds the store's lock."""
    with scratch(root) as folder, ThreadPoolExecutor(1) as disk:
        yield (staged := Transaction(root, folder, disk))
        if staged.entries:
            staged.commit()


@contextmanager
def scratch(root: Path) -> Iterator[Path]:
    """A folder on the store's disk, which goes on leaving or, after a kill, at the next run."""
    folder = root / WORK / uuid4().hex
    with writing(root):
        folder.mkdir(parents=True)
    try:
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def unfinished_commits(root: Path) -> list[Path]:
    """The committed folders whose files are not all in place yet.

    Format 1 ended their names in .committed. Today's end in .commit, which its version discards.
    """
    return list((root / WORK).glob("*.commit*"))


def finish_commits(root: Path) -> None:
    """Move committed files into place. It can be cut short and repeated at any step."""
    for folder in unfinished_commits(root):
        staged = {str(p.relative_to(folder)) for p in folder.rglob("*") if p.is_file()}
        # The marker goes first, so that an older version never opens a half-migrated store.
        _move(folder, root, [*staged & {MARKER}])
        _move(folder, root, sorted(staged - {MARKER, MANIFEST}))
        _move(folder, root, [*staged & {MANIFEST}])
        shutil.rmtree(folder)


def discard_uncommitted(root: Path) -> None:
    """Remove what a killed run had staged. The work folder stays: a reader may be listing it."""
    for folder in list((root / WORK).glob("*")):
        shutil.rmtree(folder, ignore_errors=True)


def _move(folder: Path, root: Path, paths: Sequence[str]) -> None:
    for path in paths:
        target = root / path
        with writing(target):
            if not target.parent.exists():
                target.parent.mkdir(parents=True, exist_ok=True)
                _sync_folder(target.parent.parent)
            if (folder / path).stat().st_size:
                replace_file(folder / path, target)
            else:
                target.unlink(missing_ok=True)
    for parent in {(root / path).parent for path in paths}:
        _sync_folder(parent)


def _sync_file(file: Path) -> None:
    with file.open("r+b") as stream:  # Windows syncs only a file that is open for writing
        os.fsync(stream.fileno())


def _sync_folder(folder: Path) -> None:
    if os.name == "posix":
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
