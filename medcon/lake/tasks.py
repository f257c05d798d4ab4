"""Spark tasks that read their own files with Arrow, which spares the JVM from touching any row."""

from collections.abc import Callable, Iterable, Iterator, Sequence

import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.pandas.types import from_arrow_schema
from pyspark.sql.types import StructType


def map_tasks[Work](
    spark: SparkSession,
    tasks: Sequence[Work],
    function: Callable[[Work], Iterable[pa.RecordBatch]],
    schema: pa.Schema,
) -> DataFrame:
    """The rows that `function` gives for each of `tasks`, a partition for each."""

    def run(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        for batch in batches:
            for number in batch["id"].to_pylist():
                yield from function(tasks[number])

    return spark.range(len(tasks), numPartitions=len(tasks)).mapInArrow(run, spark_schema(schema))


def spark_schema(schema: pa.Schema) -> StructType:
    return from_arrow_schema(schema, prefer_timestamp_ntz=True)
