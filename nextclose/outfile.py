"""Writing files so that a failure leaves the old one whole, and names it."""

import os
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from nextclose.errors import InputError, NextcloseError

TABLES, PAGES = (".csv", ".xlsx", ".parquet"), (".html", ".htm")

_READER_PATIENCE = 30  # seconds to wait for another program to close a file


def check_out(name: str | Path, option: str = "--out", suffixes: Sequence[str] = TABLES) -> Path:
    """The path of a file to write. Call it before the work, so that a wrong name costs none."""
    file = Path(name).expanduser().absolute()
    if file.suffix.lower() not in suffixes:
        ends = " or ".join(suffixes)
        raise InputError(f"{option} {name}: that is another kind of file. End the name in {ends}.")
    if not file.parent.is_dir() or file.is_dir():
        raise InputError(f"{option} {name}: name a file in a folder that exists.")
    if not os.access(file.parent, os.W_OK):
        raise InputError(f"{option} {name}: its folder may not be written to.")
    return file


def check_spares(out: Path | None, inputs: Iterable[Path | None]) -> None:
    """Refuse to write over one of these files, or into one of these folders."""
    if out is None:
        return
    real = out.resolve()
    for kept in (path.expanduser().resolve() for path in inputs if path):
        if real.parent == kept or (real.is_relative_to(kept) and real.exists()):
            place = f"lies in {kept}, from which input is read" if kept.is_dir() else "is the input"
            raise InputError(f"{out} {place}. Give --out another name.")


@contextmanager
def writing(target: Path) -> Iterator[None]:
    """Turn the system's error, such as a full disk, into one that names what was being written."""
    try:
        yield
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno else str(error)
        raise NextcloseError(f"{target} could not be written: {cause}.") from error


@contextmanager
def replacing(out: Path) -> Iterator[Path]:
    """Give a path to write to, which then replaces `out` at a stroke."""
    with writing(out), TemporaryDirectory(prefix=".", dir=out.parent) as folder:
        yield (new := Path(folder) / out.name)
        replace_file(new, out)


def replace_file(source: Path, target: Path) -> None:
    """Rename over `target`. Windows refuses that while a reader has it open, so wait for them."""
    deadline = time.monotonic() + _READER_PATIENCE
    while True:
        try:
            source.replace(target)
            return
        except PermissionError:
            if time.monotonic() > deadline:
                raise
            time.sleep(0.05)
