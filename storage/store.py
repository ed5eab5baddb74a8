"""A store's folder: its format, its writer's lock, and writes that survive a kill."""

import json
import os
import shutil
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any
from uuid import uuid4

import pyarrow as pa
import pyarrow.parquet as pq

from nextclose.errors import InputError, NextcloseError
from nextclose.storage.schemas import FOLDERS, public_schema

if TYPE_CHECKING:
    from filelock import BaseFileLock

FORMAT = 1

_MARKER = "nextclose-store.json"
_LOCK = ".lock"
_WORK = ".work"  # files being written; no reader of a public folder ever meets them
_COMMITTED = ".committed"
_HARMLESS = {_LOCK, _WORK, ".DS_Store", "lost+found"}

# The locks of the current run. Prefect hands the context on to subflows and tasks, whereas a run
# in another thread starts with none.
_held: ContextVar[tuple[tuple[Path, "BaseFileLock"], ...]] = ContextVar("held", default=())


def _to_stderr(message: str) -> None:
    print(message, file=sys.stderr)


@dataclass(frozen=True)
class Store:
    """Writers hold `locked()`, or work for a run that does. Readers need no lock."""

    root: Path

    @classmethod
    def open(cls, root: str | Path, create: bool = False) -> "Store":
        store = cls(Path(root).resolve())
        if store.root.exists() and not store.root.is_dir():
            raise InputError(f"{root} is a file, not a store. Name a folder with --store.")
        names = {path.name for path in store.root.iterdir()} if store.root.exists() else set()
        if _MARKER in names:
            store._check_format()
        elif names - _HARMLESS:
            raise InputError(
                f"{root} holds other files and is no store. Name a new folder with --store."
            )
        elif not create:
            raise InputError(f"There is no store at {root}. Run `nextclose ingest` first.")
        else:
            store._create()
        if not names.issuperset(FOLDERS) or store._committed():
            store._mend_unless_busy()
        return store

    @staticmethod
    def exists(root: Path) -> bool:
        return (root / _MARKER).exists()

    @contextmanager
    def locked(self, say: Callable[[str], None] = _to_stderr) -> Iterator[None]:
        """Be the only writer. Waits for any other, and tells `say` so. A nested run passes."""
        if any(root == self.root and lock.is_locked for root, lock in _held.get()):
            yield
            return
        lock = self._new_lock()
        try:
            lock.acquire(blocking=False)
        except TimeoutError:
            say(f"Waiting for another run to finish with {self.root}")
            lock.acquire()
        token = _held.set((*_held.get(), (self.root, lock)))
        try:
            self._recover()
            yield
        finally:
            _held.reset(token)
            lock.release()

    def read(self, path: str | Path, columns: Sequence[str] | None = None, **options: Any) -> Any:
        """One file as a table, or None if there is no such file."""
        try:
            with pq.ParquetFile(self.root / path, **options) as file:
                return file.read(columns, use_threads=False)
        except FileNotFoundError:
            return None
        except pa.ArrowInvalid as error:
            raise NextcloseError(
                f"{self.root / path} is damaged ({error}). Restore it from a backup."
            ) from None

    def names(self, folder: str) -> list[str]:
        """The paths of a folder's numbered files, in order."""
        found = (self.root / folder).glob("[0-9]*.parquet")
        return sorted(f"{folder}/{path.name}" for path in found)

    def write(
        self, path: str | Path, table: pa.Table, durable: bool = True, **options: Any
    ) -> None:
        """Replace one file at a stroke. If not `durable`, a power cut may lose or empty it."""
        with self.scratch() as folder:
            _write_parquet(folder / "new", table, durable, options)
            _move([(folder / "new", self.root / path)], durable)

    @contextmanager
    def transaction(self) -> Iterator["Transaction"]:
        """Replace several files, all or none.

        The files are staged in a folder, and renaming that folder commits them. Whoever next
        finds a committed folder moves the rest of its files into place.
        """
        with self.scratch() as folder:
            yield Transaction(folder)
            if not any(folder.iterdir()):
                return
            for inner in (folder, *(path for path in folder.rglob("*") if path.is_dir())):
                _sync_folder(inner)
            committed = folder.rename(folder.with_suffix(_COMMITTED))
            _sync_folder(folder.parent)
            self._finish(committed)

    @contextmanager
    def scratch(self) -> Iterator[Path]:
        """A folder on the store's disk, which goes on leaving or, after a kill, at the next run."""
        folder = self.root / _WORK / uuid4().hex
        folder.mkdir(parents=True)
        try:
            yield folder
        finally:
            shutil.rmtree(folder, ignore_errors=True)

    def _check_format(self) -> None:
        marker = self.root / _MARKER
        try:
            found = int(json.loads(marker.read_bytes())["format"])
        except (ValueError, KeyError, TypeError):
            raise InputError(f"{marker} is damaged. Restore it from a backup.") from None
        if found > FORMAT:
            raise InputError(
                f"{self.root} has format {found}, and this version of nextclose reads format "
                f"{FORMAT}. Upgrade nextclose."
            )

    def _create(self) -> None:
        self.root.mkdir(parents=True, exist_ok=True)
        with self.locked(say=lambda message: None), self.scratch() as folder:
            with (folder / _MARKER).open("w") as file:
                print(json.dumps({"format": FORMAT}), file=file, flush=True)
                os.fsync(file.fileno())
            _move([(folder / _MARKER, self.root / _MARKER)], durable=True)
            self._add_folders()

    def _new_lock(self) -> "BaseFileLock":
        from filelock import FileLock

        return FileLock(self.root / _LOCK, thread_local=False)

    def _mend_unless_busy(self) -> None:
        """So that a reader that comes after a killed run sees whole series."""
        with suppress(TimeoutError, PermissionError), self._new_lock().acquire(blocking=False):
            self._recover()

    def _recover(self) -> None:
        for folder in self._committed():
            self._finish(folder)
        # The folder itself stays, since a reader may be listing it.
        for folder in list((self.root / _WORK).glob("*")):
            shutil.rmtree(folder, ignore_errors=True)
        if self.exists(self.root):
            self._add_folders()

    def _add_folders(self) -> None:
        """Each holds a file with no rows, which gives readers the columns of an empty folder."""
        for name in FOLDERS:
            if not (self.root / name).exists():
                with self.scratch() as folder:
                    _write_parquet(folder / "schema.parquet", public_schema(name).empty_table())
                    _move([(folder, self.root / name)], durable=True)

    def _committed(self) -> list[Path]:
        return list((self.root / _WORK).glob(f"*{_COMMITTED}"))

    def _finish(self, committed: Path) -> None:
        staged = sorted(path for path in committed.rglob("*") if path.is_file())
        _move([(path, self.root / path.relative_to(committed)) for path in staged], durable=True)
        shutil.rmtree(committed)


@dataclass(frozen=True)
class Transaction:
    folder: Path

    def write(self, path: str | Path, table: pa.Table, **options: Any) -> None:
        (self.folder / path).parent.mkdir(parents=True, exist_ok=True)
        _write_parquet(self.folder / path, table, True, options)


def _write_parquet(
    path: Path, table: pa.Table, durable: bool = True, options: dict[str, Any] | None = None
) -> None:
    with pa.OSFile(str(path), "wb") as file:
        pq.write_table(table, file, **(options or {}))
        if durable:
            os.fsync(file.fileno())


def _move(moves: Sequence[tuple[Path, Path]], durable: bool) -> None:
    for source, target in moves:
        if not target.parent.exists():
            target.parent.mkdir(parents=True, exist_ok=True)
            _sync_folder(target.parent.parent)
        source.replace(target)
    for folder in {target.parent for _, target in moves} if durable else ():
        _sync_folder(folder)


def _sync_folder(folder: Path) -> None:
    if os.name == "posix":
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
