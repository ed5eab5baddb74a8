"""The manifest: which files a store should hold, each with its size and checksum."""

import json
import zlib
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from nextclose.errors import DamageError, InputError
from nextclose.storage.layout import MANIFEST, MARKER, WORK
from nextclose.storage.schemas import FORMAT
from nextclose.text import counted

MISSING = "is missing"
CORRUPT = "is damaged"

_MOST_NAMED = 10


class ManifestEntry(NamedTuple):
    """A file as it was written. A check reads it only if its time or size has changed."""

    size: int
    crc32: int
    rows: int
    modified_ns: int

    @classmethod
    def of(cls, file: Path, content: bytes | memoryview, rows: int) -> "ManifestEntry":
        return cls(len(content), zlib.crc32(content), rows, file.stat().st_mtime_ns)

    def matches(self, content: bytes) -> bool:
        return len(content) == self.size and zlib.crc32(content) == self.crc32


Manifest = Mapping[str, ManifestEntry]  # by path within the store

_newest: list[tuple[bytes, Manifest]] = []  # the last one that was encoded, to spare its decoding


def damage_error(root: Path, faults: Mapping[str, str]) -> DamageError:
    """The error for these files, each with what is wrong, such as "is missing"."""
    named = [f"{root / path} {fault}" for path, fault in list(faults.items())[:_MOST_NAMED]]
    if len(faults) > _MOST_NAMED:
        named.append(f"and there is damage to {counted(len(faults) - _MOST_NAMED, 'more file')}")
    return DamageError(f"{'; '.join(named)}. Run `nextclose repair`.")


def read_format(root: Path) -> int:
    """The store's format. A newer one than this version writes is refused."""
    try:
        found = int(json.loads((root / MARKER).read_bytes())["format"])
    except FileNotFoundError:
        raise damage_error(root, {MARKER: MISSING}) from None
    except (ValueError, KeyError, TypeError):
        found = 0
    if found < 1:
        raise damage_error(root, {MARKER: CORRUPT})
    if found > FORMAT:
        raise InputError(
            f"{root / MARKER} gives format {found}, and this version of nextclose reads up to "
            f"format {FORMAT}. Upgrade nextclose."
        )
    return found


def read_manifest(root: Path) -> Manifest:
    """The manifest as last committed."""
    content = read_committed(root, MANIFEST)
    for known, held in _newest[:]:
        if known == content:
            return held
    if content is None or (manifest := _decode(content)) is None:
        raise damage_error(root, {MANIFEST: MISSING if content is None else CORRUPT})
    return manifest


def read_committed(root: Path, path: str) -> bytes | None:
    """A file's bytes as last committed, also before it is in place, or None if there is none."""
    for folder in (root / WORK).glob("*.commit"):
        with suppress(FileNotFoundError, NotADirectoryError):
            return (folder / path).read_bytes() or None  # an empty one stands for a deletion
    with suppress(FileNotFoundError, NotADirectoryError):
        return (root / path).read_bytes()
    return None


def encode(manifest: Manifest) -> bytes:
    """As JSON, with a checksum of its own."""
    files = json.dumps(manifest)
    content = f'{{"crc32": {zlib.crc32(files.encode())}, "files": {files}}}\n'.encode()
    _newest[:] = [(content, manifest)]
    return content


def _decode(content: bytes) -> Manifest | None:
    with suppress(ValueError, KeyError, TypeError, AttributeError):
        manifest = {
            path: ManifestEntry(*entry) for path, entry in json.loads(content)["files"].items()
        }
        if encode(manifest) == content:
            return manifest
    return None
