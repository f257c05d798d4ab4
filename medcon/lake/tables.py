"""Pinned Delta tables, read without a JVM."""

from collections.abc import Sequence
from contextlib import suppress
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.dataset as ds
from deltalake import DeltaTable
from deltalake.exceptions import DeltaError
from upath import UPath

from medcon.errors import MedconError, require
from medcon.lake.manifest import Manifest, Pin, find_manifest, write_manifest
from medcon.lake.parts import Part
from medcon.storage import is_local


def newest_pin(output: UPath, name: str) -> Pin:
    table = DeltaTable(str(output / name))
    return Pin(str(table.metadata().id), table.version())


def table_parts(output: UPath, name: str, pin: Pin) -> list[Part]:
    """The Parquet files of one version. The folder may hold others, from older versions."""
    added = pa.table(_open(output, name, pin).get_add_actions())
    rows = added.select(["path", "size_bytes", "num_records"]).sort_by("path").to_pylist()
    return [Part(name, unquote(r["path"]), r["size_bytes"], r["num_records"]) for r in rows]


def table_files(output: UPath, name: str, pin: Pin) -> list[UPath]:
    return [output / name / part.file for part in table_parts(output, name, pin)]


def table_bytes(output: UPath, name: str, pin: Pin) -> int:
    return sum(part.size for part in table_parts(output, name, pin))


def table_schema(output: UPath, name: str, pin: Pin) -> pa.Schema:
    return pa.schema(_open(output, name, pin).schema().to_arrow())


def read_arrow(
    output: UPath,
    name: str,
    pin: Pin,
    columns: Sequence[str] | None = None,
    filter: ds.Expression | None = None,
) -> pa.Table:
    files = [file.path for file in table_files(output, name, pin)]
    schema = None if files else table_schema(output, name, pin)
    dataset = ds.dataset(files, schema, filesystem=None if is_local(output) else output.fs)
    return dataset.to_table(columns=list(columns) if columns else None, filter=filter)


def is_up_to_date(output: UPath, stage: str, digest: str) -> bool:
    """Whether the stage has finished with this fingerprint, and its files are all still there."""
    manifest = find_manifest(output, stage)
    if manifest is None or manifest.fingerprint != digest:
        return False
    try:
        files = [file for table in manifest.tables.items() for file in table_files(output, *table)]
    except (MedconError, OSError):
        return False
    return all(file.exists() for file in files)


def publish(output: UPath, manifest: Manifest) -> None:
    """End a stage. The files of its previous run stay, for whoever reads them; older ones go."""
    previous = find_manifest(output, manifest.stage)
    write_manifest(output, manifest)
    for name, pin in manifest.tables.items():
        erase_other_versions(output, name, pin, previous.tables.get(name) if previous else None)


def erase_other_versions(
    output: UPath, name: str, kept: Pin | None, older: Pin | None = None
) -> None:
    """Delete every data file that these versions do not use, such as those of killed runs."""
    files = table_files(output, name, kept) if kept else []
    with suppress(MedconError):  # the older one may be gone already
        files += table_files(output, name, older) if older else []
    used = {"_delta_log", *(file.name for file in files)}
    for entry in list((output / name).iterdir()) if (output / name).exists() else ():
        if entry.name not in used:
            entry.fs.rm(entry.path, recursive=True)


def _open(output: UPath, name: str, pin: Pin) -> DeltaTable:
    gone = f"Version {pin.version} of {output / name} is gone; run medcon on its input again"
    try:
        table = DeltaTable(str(output / name), version=pin.version)
    except DeltaError:
        raise MedconError(gone) from None
    require(table.metadata().id == pin.table_id, gone)
    # With either feature the files alone are not the table.
    features = {"deletionVectors", "columnMapping"} & set(table.protocol().reader_features or ())
    mapped = table.metadata().configuration.get("delta.columnMapping.mode", "none") != "none"
    require(
        not features and not mapped,
        f"{output / name} uses deletion vectors or column mapping, which medcon cannot read",
    )
    return table
