"""Writes a build's visits, events and splits as a MEDS 0.4 dataset."""

import hashlib
import json
import re
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from datetime import UTC, datetime

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from upath import UPath

from medcon import __version__
from medcon.errors import require
from medcon.lake.lock import lock_after
from medcon.lake.manifest import Manifest
from medcon.lake.tables import read_arrow, table_files
from medcon.sources import meds_rows
from medcon.sources.meds_metadata import SPLITS
from medcon.storage import remove_folder

PATIENTS_PER_SHARD = 10_000
_SHARDS_AT_ONCE = 2
_LZ4 = pa.ipc.IpcWriteOptions(compression="lz4")
_MEDS_VERSION = "0.4.1"


def export_meds(output: UPath, destination: UPath) -> None:
    require(
        not destination.resolve().is_relative_to(output.resolve()),
        f"Export to a folder outside {output}: `medcon forget` could not clear a copy inside it",
    )
    require(
        not destination.exists() or (destination.is_dir() and not any(destination.iterdir())),
        f"{destination} is not empty; export to a new folder",
    )
    with lock_after(output, "build", shared=True) as build:
        try:
            _export(output, build, destination)
        except BaseException:
            # Half a dataset would pass for a whole one.
            for part in (destination / "data", destination / "metadata"):
                remove_folder(part)
            raise


def _export(output: UPath, build: Manifest, destination: UPath) -> None:
    visits = read_arrow(output, "visits", build.tables["visits"])
    subjects = _subjects(visits)
    shards = _deal(_all_rows(output, build, visits), subjects, destination / "data")
    with ThreadPoolExecutor(_SHARDS_AT_ONCE) as threads:
        codes = pa.concat_tables(threads.map(_sort_in_place, shards))
    descriptions = read_arrow(output, "descriptions", build.tables["descriptions"])
    metadata = destination / "metadata"
    _write(meds_rows.code_metadata(codes, descriptions), metadata / "codes.parquet")
    _write(subjects.select(["subject_id", "split"]), metadata / "subject_splits.parquet")
    _write(subjects.select(["subject_id", "source_id"]), metadata / "subject_ids.parquet")
    (metadata / "dataset.json").write_text(json.dumps(_dataset(output), indent=1))


def _subjects(visits: pa.Table) -> pa.Table:
    patients = visits.group_by(["subject_id", "split"]).aggregate([]).sort_by("subject_id")
    ids, meds_name = patients["subject_id"].to_pylist(), {b: a for a, b in SPLITS.items()}
    splits = [meds_name[split] for split in patients["split"].to_pylist()]
    shards = [f"{split}/{n // PATIENTS_PER_SHARD}.parquet" for n, split in enumerate(splits)]
    numbers = pa.array(map(_number, ids), pa.int64())
    require(len(numbers.unique()) == len(ids), "Two patients' ids give one MEDS subject_id")
    return pa.table({"source_id": ids, "subject_id": numbers, "split": splits, "shard": shards})


def _number(subject_id: str) -> int:
    """MEDS wants a 64-bit integer. Any other id gets its hash, so that it is always the same."""
    if re.fullmatch(r"0|-?[1-9][0-9]{0,18}", subject_id) and abs(int(subject_id)) < 2**63:
        return int(subject_id)
    return int.from_bytes(hashlib.blake2b(subject_id.encode(), digest_size=8).digest()) >> 1


def _all_rows(output: UPath, build: Manifest, visits: pa.Table) -> Iterator[pa.Table]:
    yield from meds_rows.before_events(visits)
    for file in table_files(output, "events", build.tables["events"]):
        with file.open("rb") as stream:
            for events in pq.ParquetFile(stream).iter_batches(2**20):
                yield meds_rows.of_events(pa.table(events))
    yield from meds_rows.after_events(visits)


def _deal(tables: Iterator[pa.Table], subjects: pa.Table, folder: UPath) -> list[UPath]:
    """Each row into its patient's shard, so that the shards need not fit in memory together."""
    with ExitStack() as stack:
        writers = {}
        for name in subjects["shard"].unique().to_pylist():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            stream = stack.enter_context((folder / name).open("wb"))
            # Arrow's own format is far quicker to write, and `_sort_in_place` makes it Parquet.
            writers[name] = stack.enter_context(
                pa.ipc.new_stream(stream, meds_rows.SCHEMA, options=_LZ4)
            )
        for rows in tables:
            subject = pc.index_in(rows["subject_id"], subjects["source_id"])
            rows = rows.set_column(0, "subject_id", subjects["subject_id"].take(subject))
            shard = subjects["shard"].take(subject)
            for name in shard.unique().to_pylist():
                writers[name].write_table(rows.filter(pc.equal(shard, name)).cast(meds_rows.SCHEMA))
    return [folder / name for name in writers]


def _sort_in_place(shard: UPath) -> pa.Table:
    """Static rows first, then by time; ties keep their order. Returns the shard's codes."""
    with shard.open("rb") as stream:
        rows = pa.ipc.open_stream(stream).read_all()
    time = rows["time"].cast(pa.int64()).fill_null(-(2**63))
    order = pc.sort_indices(
        pa.table({"subject": rows["subject_id"], "time": time}),
        [("subject", "ascending"), ("time", "ascending")],
    )
    _write(rows.take(order), shard)
    return rows.group_by(["code", "source_system"]).aggregate([])


def _dataset(output: UPath) -> dict[str, object]:
    synthetic = " (synthetic)" if (output / "SYNTHETIC.txt").exists() else ""
    return {
        "dataset_name": output.name + synthetic,
        "etl_name": "medcon",
        "etl_version": __version__,
        "meds_version": _MEDS_VERSION,
        "created_at": datetime.now(UTC).isoformat(timespec="seconds"),
        "raw_source_id_columns": ["visit_id"],
        "other_extension_columns": meds_rows.EXTENSIONS,
    }


def _write(table: pa.Table, file: UPath) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    with file.open("wb") as stream:
        pq.write_table(table, stream)
