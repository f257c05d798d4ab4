"""The build as Spark runs it: one pass over the files, one shuffle, and a task for each bucket."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F
from upath import UPath

from medcon.config import Settings
from medcon.lake.parts import write_part
from medcon.lake.tasks import map_tasks, spark_schema
from medcon.trajectories import packets, survey
from medcon.trajectories.assemble import Assembly
from medcon.trajectories.packets import Packet
from medcon.trajectories.scan import Scan, SourceFile

Batches = Iterator[pa.RecordBatch]


def scan_files(spark: SparkSession, tasks: Sequence[Sequence[SourceFile]], scan: Scan) -> DataFrame:
    """Packets of records, each task reading its files."""

    def read(files: Sequence[SourceFile]) -> Batches:
        return packets.to_batches(scan.packets(files))

    return map_tasks(spark, tasks, read, packets.SCHEMA)


def group_by_bucket(records: DataFrame, partitions: int) -> DataFrame:
    return records.repartition(partitions, "bucket").sortWithinPartitions("bucket", "order")


def survey_training(records: DataFrame, settings: Settings) -> DataFrame:
    def count(batches: Batches) -> Batches:
        return survey.survey(packets.from_batches(batches), settings)

    counts = _map(records.where("surveyed"), count, survey.SCHEMA)
    return counts.groupBy("token", "value").agg(F.sum("count").alias("count"))


def assemble_buckets(records: DataFrame, assembly: Assembly, output: UPath) -> DataFrame:
    """Writes the tables' files, uncommitted, and gives packets that say what they are."""

    def assemble(batches: Batches) -> Batches:
        write = partial(write_part, output)
        return packets.to_batches(assembly.packets(packets.from_batches(batches), write))

    return _map(records, assemble, packets.SCHEMA)


def collect_packets(frame: DataFrame, *shapes: str) -> list[Packet]:
    return [Packet(**row.asDict()) for row in frame.where(F.col("shape").isin(*shapes)).collect()]


def _map(frame: DataFrame, function: Callable[[Batches], Batches], schema: pa.Schema) -> DataFrame:
    return frame.mapInArrow(function, spark_schema(schema))
