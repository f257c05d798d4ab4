"""Delta tables as delta-spark reads and writes them, which medcon's own must agree with."""

from medcon.lake.tables import newest_pin
from medcon.storage import spark_uri


def read_table(spark, output, name, pin):
    reader = spark.read.format("delta").option("versionAsOf", pin.version)
    return reader.load(spark_uri(output / name))


def write_table(frame, output, name):
    frame.write.format("delta").mode("overwrite").save(spark_uri(output / name))
    return newest_pin(output, name)
