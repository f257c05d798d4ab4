"""Writes a vector per patient or per visit, as of a given time, to a Delta table."""

from collections.abc import Iterator
from datetime import datetime
from typing import Literal

import pyarrow as pa
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql.types import ArrayType, FloatType, StructField, StructType
from upath import UPath

from medcon.embeddings import Embeddings
from medcon.embeddings.export import vector_column
from medcon.embeddings.pooling import Pooling
from medcon.embeddings.store import load
from medcon.errors import require
from medcon.lake.delta import read_table, write_table
from medcon.lake.lock import lock_after
from medcon.lake.manifest import Manifest
from medcon.lake.session import spark_session
from medcon.lake.tables import table_bytes
from medcon.progress import log, step
from medcon.stages.job import Job
from medcon.storage import locate
from medcon.trajectories.as_of import join_visits, known_tokens

Unit = Literal["patient", "visit"]


def run(
    job: Job,
    model: str | None = None,
    per: Unit = "patient",
    as_of: datetime | None = None,
    pooling: Pooling = "inverse_frequency",
) -> None:
    """`model` is the name of one of the output's models, or any model's folder."""
    with lock_after(job.output, "build", shared=True) as build:
        embeddings = load(_model_folder(job.output, model or job.settings.models[0]))
        table = f"vectors/{embeddings.manifest.get('name', embeddings.model)}/{per}s"
        with step(f"Embedding each {per}"):
            vectors = embed_rows(_sequences(job.output, build, per, as_of), embeddings, pooling)
            write_table(
                vectors.withColumns(_provenance(embeddings, as_of, pooling)), job.output, table
            )
    log.info("Vectors: %s", job.output / table)


def embed_rows(sequences: DataFrame, embeddings: Embeddings, pooling: Pooling) -> DataFrame:
    """Replace the column `tokens` by its `vector`, on the executors."""
    model = sequences.sparkSession.sparkContext.broadcast(embeddings)

    def embed(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        for batch in batches:
            vectors = vector_column(model.value.embed(batch["tokens"], pooling))
            yield batch.drop_columns("tokens").append_column("vector", vectors)

    kept = sequences.drop("tokens").schema.fields
    vector = StructField("vector", ArrayType(FloatType()))
    return sequences.mapInArrow(embed, StructType([*kept, vector]))


def _model_folder(output: UPath, model: str) -> UPath:
    named = output / "models" / model
    return (
        locate(model) if "/" in model or (locate(model).exists() and not named.exists()) else named
    )


def _sequences(output: UPath, build: Manifest, per: Unit, as_of: datetime | None) -> DataFrame:
    pins = build.tables
    spark = spark_session(table_bytes(output, "trajectories", pins["trajectories"]))
    trajectories, visits = (
        read_table(spark, output, n, pins[n]) for n in ("trajectories", "visits")
    )
    require(
        per == "patient" or "visit_numbers" not in trajectories.columns,
        f"{output} holds one trajectory per patient (build.level=patient); use --per patient",
    )
    known = known_tokens(trajectories, visits, as_of)
    require(
        as_of is None or not known.isEmpty(),
        f"No event is known by {as_of}: the records are later, or have no times",
    )
    return join_visits(known) if per == "patient" else known.drop("start")


def _provenance(
    embeddings: Embeddings, as_of: datetime | None, pooling: Pooling
) -> dict[str, Column]:
    return {
        "as_of": F.lit(as_of and as_of.isoformat()).cast("timestamp_ntz"),
        "run_id": F.lit(embeddings.manifest.get("run_id")).cast("string"),
        "pooling": F.lit(pooling),
    }
