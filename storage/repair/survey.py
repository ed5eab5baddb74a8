"""A repair's first half: find every damaged file. Nothing is changed yet."""

from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa

from nextclose.errors import DamageError
from nextclose.parallel import in_parallel
from nextclose.storage import integrity
from nextclose.storage.integrity import MISCOUNTS, Faults
from nextclose.storage.layout import EMPTY_FILE, MANIFEST, MARKER, WORKING
from nextclose.storage.manifest import CORRUPT, MISSING, Manifest, read_format, read_manifest
from nextclose.storage.migration import upgraded
from nextclose.storage.schemas import FORMAT


class Finding(NamedTuple):
    """What was wrong with a file, and what came of it. `lost` means that rows are gone for good."""

    file: str
    problem: str
    outcome: str
    lost: bool = False

    def __str__(self) -> str:
        return f"{self.file} {self.problem}: {self.outcome}."


@dataclass
class RepairPlan:
    """A store's faults, and the changes that are to mend them.

    `mended` has the tables that are to be written, and None for a file that is to go.
    """

    root: Path
    manifest: Manifest | None
    needs_migration: bool
    faults: Faults
    mended: dict[str, pa.Table | None] = field(default_factory=dict)
    findings: dict[str, Finding] = field(default_factory=dict)

    def is_unusable(self, path: str) -> bool:
        """Whether a file is faulty, other than by a count that is out of date."""
        return not self.faults.get(path, MISCOUNTS).startswith(MISCOUNTS)

    def read(self, path: str) -> pa.Table | None:
        """A file as it will be, or None if it is lost or there is none."""
        if path in self.mended or self.is_unusable(path) or not (self.root / path).exists():
            return self.mended.get(path)
        return read_unlisted(self.root, path, self.root / path)

    def names(self, folder: str) -> list[str]:
        """The files with rows that a folder will hold."""
        sound = [p for p in integrity.parquet_files(self.root, [folder]) if not self.is_unusable(p)]
        mended = [p for p, table in self.mended.items() if table and p.startswith(f"{folder}/")]
        return sorted({*sound, *mended} - {f"{folder}/{EMPTY_FILE}"})

    def damaged(self, start: str | tuple[str, ...] = "") -> list[str]:
        """The faulty files whose paths start so, and that have no outcome yet."""
        return [p for p in self.faults if p.startswith(start) and p not in self.findings]

    def conclude(self, path: str, outcome: str, lost: bool = False) -> None:
        """Note what came of a faulty file. If nothing replaces it, it leaves the store."""
        self.findings[path] = Finding(path, self.faults[path], outcome, lost)
        if path not in (MARKER, MANIFEST):
            self.mended.setdefault(path, None)


def survey(root: Path, folders: tuple[str, ...] | str) -> RepairPlan:
    """Read the files whose paths start so, and give a plan that has their faults."""
    found, manifest = None, None
    with suppress(DamageError):
        found = read_format(root)
    with suppress(DamageError):
        manifest = None if found == 1 else read_manifest(root)
    paths = [
        p for p in {*(manifest or ()), *integrity.parquet_files(root)} if p.startswith(folders)
    ]
    working = [p for p in integrity.parquet_files(root, WORKING) if p.startswith(folders)]
    if manifest is None:
        faults = _unreadable(root, paths + working) | integrity.infer_faults(root)
    else:
        faults = _unreadable(root, working) | integrity.compare_with_manifest(root, paths)
    for path, is_read in ((MARKER, found is not None), (MANIFEST, manifest or found == 1)):
        if not is_read:
            faults[path] = CORRUPT if (root / path).exists() else MISSING
    needs_migration = bool(faults) and (found != FORMAT or MANIFEST in faults)
    return RepairPlan(root, manifest, needs_migration, dict(sorted(faults.items())))


def read_unlisted(root: Path, path: str, source: Path | bytes) -> pa.Table:
    """A file of any format with today's columns, checked by its pages' checksums alone."""
    table = integrity.parse(root, path, source, page_checksum_verification=True)
    return upgraded(root, path, table)


def _unreadable(root: Path, paths: list[str]) -> Faults:
    def is_readable(path: str) -> bool:
        try:
            read_unlisted(root, path, root / path)
        except DamageError:
            return False
        return True

    verdicts = zip(paths, in_parallel(is_readable, paths), strict=True)
    return {path: CORRUPT for path, is_sound in verdicts if not is_sound}
