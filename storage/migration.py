"""Stores of an earlier format: reading them as they are, and bringing them up to date.

A new format only adds columns. To add one, put it in its folder's schema and raise FORMAT. Old rows
get null, or what an entry of `_DERIVED` works out from their other columns.
"""

import shutil
from collections.abc import Callable, Container, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from nextclose.storage.integrity import parquet_files, parse
from nextclose.storage.layout import BARS_OPTIONS, EMPTY_FILE, PUBLIC, SPARES
from nextclose.storage.manifest import ManifestEntry, damage_error
from nextclose.storage.schemas import public_schema, schema_of
from nextclose.storage.transactions import Transaction, transaction

_ALWAYS = 2  # the first columns of a schema, which every format has

# How format 1 began each reason for a skip. Any other was a download's or a file's failure.
_OLD_REASONS = {
    "^stale": "stale",
    "^its bar of": "doubted",
    "^too short a history|^its first bar": "short_history",
    "^model |^gradient descent": "no_fit",
    "^the feature": "missing_feature",
    "^the model's forecast": "implausible",
    "^retired": "retired",
}


def _reason_codes(skipped: pa.Table) -> pa.ChunkedArray:
    tests = (pc.match_substring_regex(skipped["reason"], start) for start in _OLD_REASONS)
    return pc.case_when(pc.make_struct(*tests), *_OLD_REASONS.values(), "not_stored")


def _constant(value: pa.Array) -> Callable[[pa.Table], pa.Array]:
    return lambda table: pa.repeat(value[0], len(table))


# Older forecasts were for one day, and had no dividend taken off. `pa.scalar` would import pandas.
_DERIVED: dict[str, Callable[[pa.Table], pa.ChunkedArray]] = {
    "reason_code": _reason_codes,
    "horizon": _constant(pa.arange(1, 2)),
    "dividend": _constant(pa.arange(0, 1).cast(pa.float64())),
}


def upgraded(root: Path, path: str, table: pa.Table) -> pa.Table:
    """A file's table with today's columns."""
    schema = schema_of(path)
    if schema is None or table.schema.equals(schema):
        return table

    def column(field: pa.Field) -> pa.Array | pa.ChunkedArray:
        if field.name in table.column_names:
            held = table[field.name]  # a dictionary if the reader asked for one
            return held if pa.types.is_dictionary(held.type) else held.cast(field.type)
        derive = None if path.startswith(("bars/", "rejected/")) else _DERIVED.get(field.name)
        return derive(table) if derive else pa.nulls(len(table), field.type)

    with suppress(pa.ArrowException, KeyError):
        if set(schema.names[:_ALWAYS]) <= set(table.column_names) <= set(schema.names):
            return pa.table({field.name: column(field) for field in schema})
    raise damage_error(root, {path: "has columns that nextclose did not write"})


def migrate(root: Path) -> None:
    """Bring a store to today's format in one transaction, or make one out of an empty folder."""
    with migrating(root):
        pass


@contextmanager
def migrating(root: Path, left_out: Container[str] = ()) -> Iterator[Transaction]:
    """A transaction that gives every other file today's columns and lists it in a new manifest."""
    with transaction(root) as staged:
        staged.start_format()
        for path in parquet_files(root):
            if path in left_out or path in staged.entries:  # a spare is written with its twin
                continue
            content = (root / path).read_bytes()
            table = parse(root, path, content, page_checksum_verification=True)
            if path.startswith(f"{SPARES}/"):
                staged.entries[path] = ManifestEntry.of(root / path, content, len(table))
            else:  # written again in any case, for the checksums of its pages
                options = BARS_OPTIONS if path.startswith("bars/") else {}
                staged.write(path, upgraded(root, path, table), **options)
        for folder in PUBLIC:
            staged.write(f"{folder}/{EMPTY_FILE}", public_schema(folder).empty_table())
        yield staged
    for misplaced in root.glob("walks/*/margins"):  # where pandas took them for rows of the walk
        shutil.copytree(misplaced, root / "intervals" / misplaced.parent.name, dirs_exist_ok=True)
        shutil.rmtree(misplaced)
