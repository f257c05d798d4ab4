"""Writes a vector per patient or per visit, as of a given time, to a Delta table."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from upath import UPath

from medcon.embeddings import Embeddings
from medcon.embeddings.export import vector_column
from medcon.embeddings.pooling import Pooling
from medcon.embeddings.store import load
from medcon.errors import require
from medcon.lake.commit import commit_parts
from medcon.lake.lock import lock, lock_after
from medcon.lake.manifest import Manifest
from medcon.lake.parts import PART_SCHEMA, Part, read_part, write_part
from medcon.lake.tables import erase_other_versions, table_files, table_schema
from medcon.lake.tasks import map_tasks
from medcon.progress import log, step
from medcon.stages.job import Job
from medcon.stages.tasks import trajectory_tasks
from medcon.storage import locate
from medcon.trajectories.as_of import KEYS, Known, known_tokens

Unit = Literal["patient", "visit"]

_NUMBERS_PER_FILE = 2**24


def run(
    job: Job,
    model: str | None = None,
    per: Unit = "patient",
    as_of: datetime | None = None,
    pooling: Pooling = "inverse_frequency",
) -> None:
    """`model` is the name of one of the output's models, or any model's folder."""
    output = job.output
    with lock_after(output, "build", shared=True) as build:
        embeddings = load(_model_folder(output, model or job.settings.models[0]))
        stored = table_schema(output, "trajectories", build.tables["trajectories"])
        require(
            per == "patient" or "visit_numbers" not in stored.names,
            f"{output} holds one trajectory per patient (build.level=patient); use --per patient",
        )
        table = f"vectors/{embeddings.manifest.get('name', embeddings.model)}/{per}s"
        visits = table_files(output, "visits", build.tables["visits"])
        writer = _VectorWriter(output, table, visits, per, as_of, pooling)
        with lock((output / table).parent), step(f"Embedding each {per}"):
            parts = _on_executors(writer, embeddings, build)
            require(
                parts or as_of is None,
                f"No event is known by {as_of}: the records are later, or have no times",
            )
            # Older files go, or reading the folder as plain Parquet would mix in other times.
            erase_other_versions(output, table, commit_parts(output, table, writer.schema, parts))
    log.info("Vectors: %s", output / table)


@dataclass(frozen=True)
class _VectorWriter:
    output: UPath
    table: str
    visit_files: Sequence[UPath]
    per: Unit
    as_of: datetime | None
    pooling: Pooling

    @property
    def schema(self) -> pa.Schema:
        owners = ["subject_id", "split"] if self.per == "patient" else [*KEYS, "split"]
        return pa.schema(
            dict.fromkeys(owners, pa.string())
            | {"vector": pa.list_(pa.float32()), "as_of": pa.timestamp("us")}
            | dict.fromkeys(("run_id", "pooling"), pa.string())
        )

    def write(self, files: Sequence[UPath], embeddings: Embeddings) -> Iterator[Part]:
        known, size = self._read(files), _NUMBERS_PER_FILE // embeddings.dim
        for first in range(0, len(known.owners), size):
            rows = np.arange(first, min(first + size, len(known.owners)))
            vectors = embeddings.embed(known.sequences.take(rows), self.pooling)
            owners = (column.to_numpy()[rows] for _, column in known.owners.items())
            about = self.as_of, embeddings.manifest.get("run_id"), self.pooling
            columns = *owners, vector_column(vectors), *([cell] * len(rows) for cell in about)
            yield write_part(self.output, self.table, pa.record_batch(list(columns), self.schema))

    def _read(self, files: Sequence[UPath]) -> Known:
        columns = [*KEYS, "split", "tokens", *(["known_at"] if self.as_of else [])]
        trajectories = pa.concat_tables(read_part(f, columns, coded=["tokens"]) for f in files)
        spans = pa.concat_tables(read_part(f, [*KEYS, "start", "end"]) for f in self.visit_files)
        theirs = pc.is_in(spans["subject_id"], trajectories["subject_id"].unique())
        known = known_tokens(trajectories, spans.filter(theirs), self.as_of)
        return known.by_patient() if self.per == "patient" else known


def _on_executors(writer: _VectorWriter, embeddings: Embeddings, build: Manifest) -> list[Part]:
    spark, tasks = trajectory_tasks(writer.output, build)
    model = spark.sparkContext.broadcast(embeddings)

    def write(files: Sequence[UPath]) -> Iterator[pa.RecordBatch]:
        return map(Part.as_batch, writer.write(files, model.value))

    return [Part(*row) for row in map_tasks(spark, tasks, write, PART_SCHEMA).collect()]


def _model_folder(output: UPath, model: str) -> UPath:
    named = output / "models" / model
    is_path = "/" in model or (locate(model).exists() and not named.exists())
    return locate(model) if is_path else named
