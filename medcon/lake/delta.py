"""Delta tables as Spark's DataFrames, for the transforms that are written in Spark SQL."""

import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.pandas.types import from_arrow_schema
from pyspark.sql.types import StructType
from upath import UPath

from medcon.lake.commit import TABLE_PROPERTIES
from medcon.lake.manifest import Pin
from medcon.lake.tables import newest_pin
from medcon.storage import spark_uri


def write_table(frame: DataFrame, output: UPath, name: str) -> Pin:
    """Replace the table's rows. The version that a manifest pins stays readable."""
    writer = frame.write.format("delta").mode("overwrite").option("overwriteSchema", "true")
    writer.options(**TABLE_PROPERTIES).save(spark_uri(output / name))
    return newest_pin(output, name)


def read_table(spark: SparkSession, output: UPath, name: str, pin: Pin) -> DataFrame:
    reader = spark.read.format("delta").option("versionAsOf", pin.version)
    return reader.load(spark_uri(output / name))


def spark_schema(schema: pa.Schema) -> StructType:
    return from_arrow_schema(schema, prefer_timestamp_ntz=True)
