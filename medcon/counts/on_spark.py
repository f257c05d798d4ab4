"""Counting on the executors: each task counts its own files, and Spark sums the parts."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F
from upath import UPath

from medcon.counts import rows
from medcon.counts.pairs import PairCounter
from medcon.counts.vocabulary import tally
from medcon.lake.parts import PART_SCHEMA, Part, read_part
from medcon.lake.tasks import map_tasks, spark_schema
from medcon.sequences import Sequences

_TALLY_SCHEMA = pa.schema({"token": pa.string(), "count": pa.int64(), "patients": pa.int64()})

Batches = Iterable[pa.RecordBatch]
#: The files of `trajectories` that each task reads. All of a patient's rows lie in one file.
Tasks = Sequence[Sequence[UPath]]
Write = Callable[[str, pa.Table], Part]


def count_tokens(spark: SparkSession, tasks: Tasks) -> DataFrame:
    """Each token of the training patients, with its count and its number of patients."""
    tallies = map_tasks(spark, tasks, _tally_patients, _TALLY_SCHEMA)
    return tallies.groupBy("token").agg(*(F.sum(c).alias(c) for c in ("count", "patients")))


def count_pairs(
    spark: SparkSession,
    tasks: Tasks,
    matrices: Sequence[str],
    counter: PairCounter,
    files: int,
    write: Write,
) -> list[Part]:
    """Writes each matrix, for the training and the validation patients, in up to `files` files."""
    partials = map_tasks(spark, tasks, partial(_count, matrices, counter), rows.PARTIAL_SCHEMA)
    finish = partial(_sum_and_write, len(counter.vocabulary), write)
    parts = partials.repartition(files, "token_id").mapInArrow(finish, spark_schema(PART_SCHEMA))
    return [Part(*row) for row in parts.collect()]


@dataclass(frozen=True, eq=False)
class _Trajectories:
    sequences: Sequences
    #: A row per sequence, with its `subject_id`, `visit_id` and `split`.
    about: pa.Table

    @classmethod
    def read(cls, files: Sequence[UPath]) -> "_Trajectories":
        columns = ["subject_id", "visit_id", "split", "tokens"]
        table = pa.concat_tables(read_part(file, columns, coded=["tokens"]) for file in files)
        return cls(Sequences.of(table["tokens"]), table.drop_columns("tokens"))

    def in_split(self, split: str) -> np.ndarray:
        return pc.equal(self.about["split"], split).to_numpy()

    def keys(self) -> np.ndarray:
        ids = self.about.select(["subject_id", "visit_id"]).to_pandas()
        return pd.util.hash_pandas_object(ids, index=False).to_numpy()


def _tally_patients(files: Sequence[UPath]) -> Iterator[pa.RecordBatch]:
    read = _Trajectories.read(files)
    training = np.flatnonzero(read.in_split("train"))
    patients = pd.factorize(read.about["subject_id"].to_numpy()[training])[0]
    order = np.argsort(patients, kind="stable")
    stays, firsts = read.sequences.take(training[order]), np.diff(patients[order], prepend=-1) > 0
    seen = tally(stays.joined(firsts))
    yield pa.record_batch([seen.tokens, seen.counts, seen.patients], _TALLY_SCHEMA)


def _count(
    matrices: Sequence[str], counter: PairCounter, files: Sequence[UPath]
) -> Iterator[pa.RecordBatch]:
    read = _Trajectories.read(files)
    sequences, keys = read.sequences.recode(counter.vocabulary.tokens), read.keys()
    for split in rows.SPLITS:
        chosen = read.in_split(split)
        own = sequences.take(chosen)
        for matrix in matrices:
            yield from rows.to_partial_rows(matrix, split, counter.count(matrix, own, keys[chosen]))


def _sum_and_write(size: int, write: Write, batches: Batches) -> Iterator[pa.RecordBatch]:
    partials = pa.Table.from_batches(batches, rows.PARTIAL_SCHEMA)
    for matrix in partials["matrix"].unique().to_pylist():
        summed = rows.sum_partial_rows(partials, matrix, size)
        yield write(matrix, summed).as_batch()
