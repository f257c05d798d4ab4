"""Where Spark is installed."""

import os
from importlib import metadata
from pathlib import Path

from medcon.errors import require


def pyspark_home() -> Path:
    """The Spark that pip installed in this environment."""
    return Path(str(metadata.distribution("pyspark").locate_file("pyspark")))


def spark_home() -> Path:
    """The Spark that a job will run on."""
    return Path(os.environ.get("SPARK_HOME") or pyspark_home())


def require_matching_spark() -> None:
    """Python and the JVM talk through Spark's internals, which change with each minor release."""
    release = ".".join(metadata.version("pyspark").split(".")[:2])
    require(
        any(spark_home().glob(f"jars/spark-core_*-{release}.*")),
        f"SPARK_HOME ({spark_home()}) holds no Spark {release}. Unset it to use medcon's own.",
    )
