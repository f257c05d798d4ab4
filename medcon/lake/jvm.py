"""Starting and stopping Spark's JVM, where no spark-submit or platform has done so."""

import os
import re
import tempfile
from pathlib import Path

from pyspark import SparkConf, SparkContext
from pyspark.errors import PySparkRuntimeError
from pyspark.java_gateway import launch_gateway

from medcon.errors import MedconError
from medcon.lake.java import require_java
from medcon.lake.spark_home import require_matching_spark
from medcon.lake.spark_settings import Settings, spark_defaults

LOG_SETTINGS = Path(__file__).with_name("log4j2.properties")


def has_jvm() -> bool:
    """Whether this process has launched one, or spark-submit's has launched this process."""
    return SparkContext._gateway is not None or "PYSPARK_GATEWAY_PORT" in os.environ


def start_jvm(own_settings: Settings, is_brief: bool) -> None:
    """Only what the JVM needs at launch goes on its command line, which anyone may read."""
    require_matching_spark()
    settings = _launch_settings(own_settings, is_brief)
    conf = SparkConf(loadDefaults=False).setAll(list(settings.items()))
    with tempfile.TemporaryFile("w+") as chatter:
        try:
            stderr = None if "spark.log.level" in own_settings else chatter
            gateway = launch_gateway(conf, {"stderr": stderr})
        except PySparkRuntimeError:
            require_java()  # the likeliest cause, and one with a known remedy
            chatter.seek(0)
            raise MedconError(f"Spark's JVM did not start:\n{chatter.read().strip()}") from None
    SparkContext._ensure_initialized(gateway=gateway)


def stop_jvm() -> None:
    """End the JVM if this process launched it. Spark itself keeps it, and its heap, until exit."""
    gateway = SparkContext._gateway
    if gateway is not None and gateway.proc is not None:
        gateway.shutdown()
        gateway.proc.stdin.close()
        gateway.proc.wait()
        SparkContext._gateway = SparkContext._jvm = None


def _launch_settings(own: Settings, is_brief: bool) -> Settings:
    heap = os.environ.get("MEDCON_SPARK_MEMORY") or (spark_defaults() | own)["spark.driver.memory"]
    options = [*_java_options(own, is_brief), own.get("spark.driver.extraJavaOptions", "")]
    return {"spark.driver.memory": heap, "spark.driver.extraJavaOptions": " ".join(options)}


def _java_options(own: Settings, is_brief: bool) -> list[str]:
    options = [f"-Dlog4j2.configurationFile={LOG_SETTINGS.as_uri()}"]
    # A batch job wants throughput, not G1's short pauses. Java refuses to be given two collectors.
    given = [*own.values(), *(value for name, value in os.environ.items() if "JAVA" in name)]
    if not re.search(r"\+Use\w+GC", " ".join(given)):
        options.append("-XX:+UseParallelGC")
    if is_brief:  # the optimising compiler would take half the CPU time, and never repay it
        options.append("-XX:TieredStopAtLevel=1")
    return options
