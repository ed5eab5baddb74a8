"""The table files in a folder."""

from pathlib import Path

from nextclose.errors import InputError
from nextclose.io.tables import EXTENSIONS

_SKIPPED = (".", "_", "~$", "readme", "license")


def price_files(path: str | Path) -> list[Path]:
    """The file itself, or a folder's price files by name. A folder with none is searched deeper."""
    top = Path(path).expanduser()
    try:
        if not top.exists():
            raise InputError(f"{top}: no such file or folder.")
        files = _files_in(top) if top.is_dir() else [top]
    except OSError as error:
        raise InputError(f"{error.filename}: {error.strerror}.") from None
    if not files:
        raise InputError(f"{top}: the folder has no price files ({', '.join(EXTENSIONS)}).")
    return files


def _files_in(folder: Path) -> list[Path]:
    entries = sorted(e for e in folder.iterdir() if not e.name.lower().startswith(_SKIPPED))
    files = [entry for entry in entries if entry.suffix.lower() in EXTENSIONS and entry.is_file()]
    below = (entry for entry in entries if entry.is_dir() and not entry.is_symlink())
    return files or [file for entry in below for file in _files_in(entry)]
