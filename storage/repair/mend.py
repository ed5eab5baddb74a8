"""A repair's second half: put what can be recovered or derived in the damaged files' place."""

from dataclasses import dataclass
from itertools import count
from pathlib import Path

from nextclose import clock
from nextclose.outfile import replace_file, writing
from nextclose.storage import layout
from nextclose.storage.layout import (
    EMPTY_FILE,
    EVENT_SOURCES,
    EVENTS,
    LOSSES,
    PUBLIC,
    SPARES,
    WORKING,
    shard_of,
    twin,
)
from nextclose.storage.losses import losses_of, losses_table
from nextclose.storage.migration import migrating
from nextclose.storage.repair.record import ReadPublished, mend_record
from nextclose.storage.repair.shards import mend_shard
from nextclose.storage.repair.survey import Finding, RepairPlan, survey
from nextclose.storage.schemas import public_schema
from nextclose.storage.store import Say, Store
from nextclose.storage.symbols import infos_of
from nextclose.storage.transactions import write_synced

# For the files that nothing replaces, by how their paths start
_DROPPED: dict[str | tuple[str, ...], str] = {
    "models/": "the model is dropped; training makes the one that is needed",
    WORKING: "a working file, which the next training writes anew",
    SPARES: "written again with its twin",
    LOSSES: "symbols that lack bars are no longer held back; look at `nextclose status`",
    "": "not needed",
}


@dataclass(frozen=True)
class Mended:
    """What a repair found, where it kept the damaged files, and the symbols to fetch again."""

    findings: list[Finding]
    aside: Path
    wanting: list[str]


def mend(store: Store, published: ReadPublished, folders: tuple[str, ...] | str = "") -> Mended:
    """Leave the store, or some of its folders, whole but for lost bars. It must be locked.

    It changes in one transaction, so a repair that fails or is killed can simply be run again.
    """
    plan = survey(store.root, folders)
    for path in plan.damaged():
        _copy_or_create(plan, path)
    mend_record(plan, published)
    wanting = _mend_shards(plan)
    for path in plan.damaged(EVENTS):
        plan.mended[EVENT_SOURCES] = None  # so that the next ingest reads and asks again
        plan.conclude(path, "give the files of events to `nextclose ingest` again", lost=True)
    for path in plan.damaged("columns/"):
        plan.mended[layout.INGESTED_FILES] = None  # so that the next ingest reads every file again
        plan.conclude(path, "give the price files to `nextclose ingest` again", lost=True)
    for start, outcome in _DROPPED.items():
        for path in plan.damaged(start):
            plan.conclude(path, outcome)
    findings = [plan.findings[path] for path in plan.faults]
    names = (
        store.root / layout.DAMAGED / f"{clock.now():%Y-%m-%d}-{number}" for number in count(1)
    )
    aside = next(name for name in names if not name.exists())
    unusable = set(filter(plan.is_unusable, plan.faults))
    if findings:
        with writing(aside):
            write_synced(aside / "findings.txt", "".join(f"{f}\n" for f in findings).encode())
            for path in unusable:
                _set_aside(store.root / path, aside / path)
    begin = migrating(store.root, unusable) if plan.needs_migration else store.transaction()
    with begin as transaction:
        # Deletions come first, since writing a file also writes its twin.
        for path, table in sorted(plan.mended.items(), key=lambda item: item[1] is not None):
            transaction.delete(path) if table is None else transaction.write(path, table)
    return Mended(findings, aside, wanting)


def drop_damaged_models(store: Store, say: Say) -> None:
    """Repair the store if only models are damaged, since training makes those again."""
    with store.exclusive(say):
        if (faults := store.faults()) and all(path.startswith("models/") for path in faults):
            drop_damaged(store, "models/", say)


def drop_damaged(store: Store, folders: tuple[str, ...] | str, say: Say) -> None:
    """Set aside the damaged files of folders that only training writes."""
    for finding in mend(store, lambda path: None, folders).findings:
        say(str(finding))


def _set_aside(file: Path, target: Path) -> None:
    """Copy a file, so that it stays until the repair commits. An unreadable one has to be moved."""
    try:
        content = file.read_bytes()
    except (FileNotFoundError, NotADirectoryError):
        return
    except OSError:
        target.parent.mkdir(parents=True, exist_ok=True)
        replace_file(file, target)
    else:
        write_synced(target, content)


def _copy_or_create(plan: RepairPlan, path: str) -> None:
    """Mend a file that needs no source, or that has a sound twin."""
    folder, _, name = path.partition("/")
    if name == EMPTY_FILE and folder in PUBLIC:
        plan.mended[path] = public_schema(folder).empty_table()
    if path in (layout.MARKER, layout.MANIFEST) or (name == EMPTY_FILE and folder in PUBLIC):
        plan.conclude(path, "written again")
    other = twin(path)
    if other and plan.is_unusable(path) and (table := plan.read(other)) is not None:
        plan.mended[other if folder == SPARES else path] = table
        plan.conclude(path, f"restored from {other}")


def _mend_shards(plan: RepairPlan) -> list[str]:
    held = losses_of(plan.read(LOSSES))
    shards = sorted({s for path in plan.damaged() if (s := shard_of(path)) is not None})
    losses = dict(held)
    wanting = [symbol for shard in shards for symbol in mend_shard(plan, shard, losses)]
    if shards:  # a symbol can be lost outright, with all its bars and both copies of its list
        known = {s for path in plan.names("symbols") for s in infos_of(plan.read(path))}
        losses = {symbol: loss for symbol, loss in losses.items() if symbol in known}
    if losses != held:
        plan.mended[LOSSES] = losses_table(losses)
    return list(dict.fromkeys([*losses, *wanting]))
