"""What a project reads, and what no export may therefore overwrite."""

import os
from pathlib import Path

from nextclose.config import Config
from nextclose.storage.events import event_stamps
from nextclose.storage.ingested_files import read_ingested_files
from nextclose.storage.store import Store


def inputs_of(project: Config) -> list[Path]:
    """The settings' files and folders, the store's folders, and every file that it has taken in."""
    folder = project.path.parent if project.path else Path()
    series = (Path(str(table.get("file"))).expanduser() for table in project.series.values())
    inputs = [*project.files, *project.events, *(folder / file for file in series)]
    if Store.exists(project.store):
        store = Store.open(project.store)
        taken = map(Path, (*map(os.fsdecode, read_ingested_files(store)), *event_stamps(store)))
        folders = [Path(name) for name, _, _ in os.walk(project.store)][1:]
        inputs += [*folders, *filter(Path.is_absolute, taken)]
    return inputs
