"""Makes a new version of a Delta table out of files that lie in its folder. Needs no JVM."""

import json
import time
from collections.abc import Sequence

import pyarrow as pa
from deltalake import DeltaTable, Schema
from deltalake.transaction import (
    AddAction,
    PostCommitHookProperties,
    RemoveAction,
    create_table_with_add_actions,
)
from upath import UPath

from medcon.lake.manifest import Pin
from medcon.lake.parts import Part, write_part
from medcon.lake.tables import newest_pin, table_parts, table_schema
from medcon.storage import is_local

TABLE_PROPERTIES = {
    # Statistics would put patient ids in the log, where they would outlive the rows.
    "delta.dataSkippingNumIndexedCols": "0",
    # Or a commit could drop the month-old version that a manifest still pins.
    "delta.enableExpiredLogCleanup": "false",
}


def commit_parts(output: UPath, name: str, schema: pa.Schema, parts: Sequence[Part]) -> Pin:
    """In one transaction, the table comes to hold just its own of `parts`. Take the lock first."""
    folder, parts = output / name, [part for part in parts if part.table == name]
    folder.mkdir(parents=True, exist_ok=True)
    # Mounted stores lack the hard links by which Delta keeps writers apart; the lock does that.
    options = {"allow_unsafe_rename": "true"} if is_local(folder) else None
    if DeltaTable.is_deltatable(str(folder)):
        present = table_parts(output, name, newest_pin(output, name))
        _replace(DeltaTable(str(folder), storage_options=options), schema, present, parts)
    else:
        create_table_with_add_actions(
            str(folder),
            Schema.from_arrow(schema),
            list(map(_addition, parts)),
            configuration=TABLE_PROPERTIES,
            storage_options=options,
        )
    return newest_pin(output, name)


def commit_rows(output: UPath, name: str, rows: pa.RecordBatch) -> Pin:
    """For a table small enough for the driver to write."""
    return commit_parts(output, name, rows.schema, [write_part(output, name, rows)])


def restore(output: UPath, name: str, pin: Pin) -> None:
    """Make the newest version hold the pinned files again, after a killed run or an OPTIMIZE."""
    parts = table_parts(output, name, pin)
    if parts != table_parts(output, name, newest_pin(output, name)):
        commit_parts(output, name, table_schema(output, name, pin), parts)


def _replace(
    table: DeltaTable, schema: pa.Schema, present: Sequence[Part], wanted: Sequence[Part]
) -> None:
    """An overwrite may change the schema, but may not list a file that the table has already."""
    staying = set(present) & set(wanted)
    actions: list[AddAction | RemoveAction] = [_addition(p) for p in wanted if p not in staying]
    if staying:
        actions += [_removal(part) for part in present if part not in staying]
    table.create_write_transaction(
        actions,
        "append" if staying else "overwrite",
        schema,
        post_commithook_properties=PostCommitHookProperties(cleanup_expired_logs=False),
    )


def _addition(part: Part) -> AddAction:
    return AddAction(part.file, part.size, {}, _now(), True, json.dumps({"numRecords": part.rows}))


def _removal(part: Part) -> RemoveAction:
    return RemoveAction(part.file, True, _now(), part.size, {})


def _now() -> int:
    return int(time.time() * 1000)
