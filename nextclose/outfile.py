"""Writing files so that a failure leaves the old one whole, and names it."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from nextclose.errors import InputError, NextcloseError

_READER_PATIENCE = 30  # seconds to wait for another program to close a file


def check_out(name: str | Path, option: str = "--out", suffix: str = ".parquet") -> Path:
    """The path of a file to write. Call it before the work, so that a wrong name costs none."""
    file = Path(name).expanduser().absolute()
    if file.suffix.lower() not in (suffix, suffix.removesuffix("l")):  # .htm is a page too
        raise InputError(
            f"{option} {name}: that is another kind of file. End the name in {suffix}."
        )
    if not file.parent.is_dir() or file.is_dir():
        raise InputError(f"{option} {name}: name a file in a folder that exists.")
    return file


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
