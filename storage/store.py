"""A store's folder: opening it, its writer's lock, and reads and writes that are checked."""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pyarrow as pa
import pyarrow.parquet as pq

from nextclose.errors import DamageError, InputError, NextcloseError
from nextclose.outfile import replace_file, writing
from nextclose.storage import integrity, transactions
from nextclose.storage.layout import EMPTY_FILE, LOCK, MARKER, WORK, WORKING
from nextclose.storage.manifest import damage_error, read_committed, read_format, read_manifest
from nextclose.storage.migration import migrate, upgraded
from nextclose.storage.schemas import FORMAT
from nextclose.storage.transactions import Transaction as Transaction

if TYPE_CHECKING:
    from filelock import BaseFileLock

Say = Callable[[str], None]

_HARMLESS = {LOCK, WORK, ".DS_Store", "lost+found"}
_SIGNS_OF_A_STORE = (MARKER, f"bars/{EMPTY_FILE}")


@dataclass
class _Hold:
    """A run's lock on a store. `checked` says that the store was found whole, and migrated."""

    root: Path
    lock: "BaseFileLock"
    checked: bool = False


# The locks of the current run. Prefect hands the context on to subflows and tasks, whereas a run
# in another thread starts with none.
_holds: ContextVar[tuple[_Hold, ...]] = ContextVar("holds", default=())


def _to_stderr(message: str) -> None:
    print(message, file=sys.stderr)


@dataclass(frozen=True)
class Store:
    """A store's folder. Writers hold `locked()`, or work for a run that does; readers need not."""

    root: Path

    @classmethod
    def open(cls, root: str | Path, create: bool = False) -> "Store":
        """The store at `root`. With `create`, an empty or absent folder becomes one."""
        store = cls.find(root, create)
        read_format(store.root)
        return store

    @classmethod
    def find(cls, root: str | Path, create: bool = False) -> "Store":
        """As `open`, but the store may be too damaged to say what format it has."""
        store = cls(Path(root).resolve())
        if store.root.exists() and not store.root.is_dir():
            raise InputError(f"{root} is a file, not a store. Name a folder with --store.")
        names = {path.name for path in store.root.iterdir()} if store.root.exists() else set()
        if cls.exists(store.root):
            with suppress(DamageError):
                read_format(store.root)  # refuses a newer one before anything is touched
            store._finish_unless_busy()
        elif names - _HARMLESS:
            raise InputError(
                f"{root} holds other files and is no store. Name a new folder with --store."
            )
        elif not create:
            raise InputError(f"There is no store at {root}. Run `nextclose ingest` first.")
        else:
            with store.exclusive(say=lambda message: None):
                if not cls.exists(store.root):
                    migrate(store.root)
        return store

    @staticmethod
    def exists(root: Path) -> bool:
        return any((root / name).exists() for name in _SIGNS_OF_A_STORE)

    @contextmanager
    def locked(self, say: Say = _to_stderr) -> Iterator[None]:
        """Be the only writer, of a store that is whole and of today's format."""
        with self.exclusive(say) as hold:
            if not hold.checked:
                self._prepare(say)
                hold.checked = True
            yield

    @contextmanager
    def at_rest(self, say: Say = _to_stderr) -> Iterator[None]:
        """Keep writers out during a long read of a whole store, unless the store is read-only."""
        with ExitStack() as stack:
            with suppress(NextcloseError):
                stack.enter_context(self.exclusive(say))
            self.check()
            yield

    @contextmanager
    def exclusive(self, say: Say = _to_stderr) -> Iterator[_Hold]:
        """Hold the lock, and finish what a killed run left. A nested run passes."""
        for hold in _holds.get():
            if hold.root == self.root and hold.lock.is_locked:
                yield hold
                return
        hold = _Hold(self.root, self._new_lock())
        with writing(self.root):
            self.root.mkdir(parents=True, exist_ok=True)
            try:
                hold.lock.acquire(blocking=False)
            except TimeoutError:
                say(f"Waiting for another run to finish with {self.root}")
                hold.lock.acquire()
        token = _holds.set((*_holds.get(), hold))
        try:
            transactions.finish_commits(self.root)
            transactions.discard_uncommitted(self.root)
            yield hold
        finally:
            _holds.reset(token)
            hold.lock.release()

    def check(self) -> None:
        """Raise if a file is missing or damaged."""
        if faults := self.faults():
            raise damage_error(self.root, faults)

    def faults(self) -> integrity.Faults:
        """What is wrong with which file. Only one whose size or time has changed is read."""
        if not self._has_manifest():
            return integrity.infer_faults(self.root)
        return integrity.compare_with_manifest(self.root, integrity.touched_files(self.root))

    def read(self, path: str, columns: Sequence[str] | None = None, **options: Any) -> Any:
        """One file as a table with today's columns, or None if there should be no such file."""
        if path.startswith(WORKING):
            options["page_checksum_verification"] = True
            with suppress(FileNotFoundError):
                return integrity.parse(self.root, path, self.root / path, columns, **options)
            return None
        content = self.content(path)
        return None if content is None else self.parse(path, content, columns, **options)

    def content(self, path: str) -> bytes | None:
        """The checked bytes of any but a working file, or None if there should be no such file."""
        return (integrity.read_listed if self._has_manifest() else read_committed)(self.root, path)

    def parse(
        self, path: str, content: bytes, columns: Sequence[str] | None = None, **options: Any
    ) -> pa.Table:
        """A file's `content` as a table with today's columns."""
        table = integrity.parse(self.root, path, content, columns, **options)
        return table if read_format(self.root) == FORMAT else upgraded(self.root, path, table)

    def names(self, folder: str) -> list[str]:
        """The paths of the files with rows that a folder should hold, in order."""
        if self._has_manifest() and not folder.startswith(WORKING):
            paths = [path for path in read_manifest(self.root) if path.startswith(f"{folder}/")]
        else:
            paths = list(integrity.parquet_files(self.root, [folder]))
        return sorted(path for path in paths if path != f"{folder}/{EMPTY_FILE}")

    def write(self, path: str, table: pa.Table, durable: bool = True, **options: Any) -> None:
        """Replace one file at a stroke. Unless it is `durable`, the manifest leaves it out."""
        if durable:
            with self.transaction() as transaction:
                transaction.write(path, table, **options)
            return
        with self.scratch() as folder, writing(self.root / path):
            pq.write_table(table, folder / "new", write_page_checksum=True, **options)
            (self.root / path).parent.mkdir(parents=True, exist_ok=True)
            replace_file(folder / "new", self.root / path)

    def transaction(self) -> AbstractContextManager[Transaction]:
        """Replace several files, all or none."""
        return transactions.transaction(self.root)

    def scratch(self) -> AbstractContextManager[Path]:
        """A temporary folder on the store's disk."""
        return transactions.scratch(self.root)

    def _has_manifest(self) -> bool:
        return read_format(self.root) > 1

    def _prepare(self, say: Say) -> None:
        self.check()
        if (found := read_format(self.root)) < FORMAT:
            say(f"Upgrading {self.root} from format {found} to {FORMAT}")
            migrate(self.root)
        elif touched := integrity.touched_files(self.root):
            # As after a copy of the store. Noting the new times spares reading them again.
            manifest = read_manifest(self.root)
            with self.transaction() as transaction:
                for path in touched:
                    modified = (self.root / path).stat().st_mtime_ns
                    transaction.entries[path] = manifest[path]._replace(modified_ns=modified)

    def _new_lock(self) -> "BaseFileLock":
        from filelock import FileLock

        return FileLock(self.root / LOCK, thread_local=False)

    def _finish_unless_busy(self) -> None:
        """Finish a killed run's commit, so that other programs see whole series too."""
        if transactions.unfinished_commits(self.root):
            with suppress(NextcloseError, OSError), self._new_lock().acquire(blocking=False):
                transactions.finish_commits(self.root)
