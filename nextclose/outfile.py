"""A file that the user asks for, as with --out."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from nextclose.errors import InputError


def check_out(out: Path) -> Path:
    """Called before the work, not after it."""
    if out.suffix.lower() != ".parquet" or out.is_dir():
        raise InputError(f"{out}: --out takes the name of a .parquet file.")
    if not out.parent.is_dir():
        raise InputError(f"{out.parent}: no such folder for --out.")
    return out


@contextmanager
def replacing(out: Path) -> Iterator[Path]:
    """Where to write. An earlier file stays whole until the new one is."""
    with TemporaryDirectory(prefix=".", dir=out.parent) as folder:
        yield (new := Path(folder) / out.name)
        new.replace(out)
