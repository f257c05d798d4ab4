"""Spark's settings for each place that medcon runs. The user's own always come first."""

import os
from pathlib import Path

import psutil
from joblib import cpu_count

from medcon.storage import s3_endpoint

Settings = dict[str, str]

CONTAINER_MEMORY = Path("/sys/fs/cgroup/memory.max")
SHIPPED_PACKAGE = "medcon-package.zip"
S3_VARIABLES = (
    "AWS_ENDPOINT_URL",
    "AWS_ENDPOINT_URL_S3",
    "AWS_REGION",
    "AWS_DEFAULT_REGION",
    "AWS_ACCESS_KEY_ID",
    "AWS_SECRET_ACCESS_KEY",
    "AWS_SESSION_TOKEN",
    "AWS_EC2_METADATA_DISABLED",
)
DELTA_EXTENSION = "io.delta.sql.DeltaSparkSessionExtension"

_DELTA = "spark.databricks.delta"
#: What the tables depend on. Unlike all other settings, these win over the user's.
TABLE_SETTINGS = {
    "spark.sql.session.timeZone": "UTC",
    # Petastorm reads a version's Parquet files as they are, so they must hide no row and rename no
    # column. Databricks turns deletion vectors on for new tables.
    f"{_DELTA}.properties.defaults.enableDeletionVectors": "false",
    f"{_DELTA}.properties.defaults.columnMapping.mode": "none",
    # A killed stage or an OPTIMIZE leaves a version newer than the pinned one. Delta would refuse
    # the pinned one a week later, though its files are there.
    f"{_DELTA}.vacuum.enforceTimeTravelWithinDeletedFileRetentionDuration": "false",
}
#: The settings that are lists, in which the user's entries stand beside medcon's.
_SEPARATORS = {"spark.sql.extensions": ",", "spark.executorEnv.PYTHONPATH": ":"}


def beside(own: Settings, wanted: Settings) -> Settings:
    """What to set so that `wanted` holds wherever the user's `own` settings leave room."""
    settings = {name: value for name, value in wanted.items() if name not in own}
    for name in _SEPARATORS.keys() & own.keys() & wanted.keys():
        entries = [*map(str.strip, own[name].split(_SEPARATORS[name])), wanted[name]]
        settings[name] = _SEPARATORS[name].join(dict.fromkeys(filter(None, entries)))
    return settings


def spark_defaults() -> Settings:
    """What suits every job started from this machine, whatever its master.

    `medcon setup` writes these to spark-defaults.conf, as spark-submit needs them before any code.
    """
    return {
        "spark.sql.extensions": DELTA_EXTENSION,
        "spark.sql.catalog.spark_catalog": "org.apache.spark.sql.delta.catalog.DeltaCatalog",
        "spark.driver.memory": os.environ.get("MEDCON_SPARK_MEMORY", f"{_heap_gigabytes()}g"),
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        f"{_DELTA}.snapshotPartitions": "1",
    }


def local_settings() -> Settings:
    """For a session inside one machine: loopback only, and as many partitions as cores."""
    cores = str(cpu_count())
    return {
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.driver.host": "127.0.0.1",
        "spark.sql.shuffle.partitions": cores,
        "spark.sql.sources.parallelPartitionDiscovery.parallelism": cores,
        "spark.python.daemon.module": "medcon.lake.python_daemon",
    }


def cluster_settings() -> Settings:
    """For executors elsewhere, whose Python reads source files and tables by itself."""
    variables = {name: os.environ[name] for name in S3_VARIABLES if name in os.environ}
    # Spark shows a shipped zip to its tasks only, and training workers are their child processes.
    variables["PYTHONPATH"] = SHIPPED_PACKAGE
    settings = {f"spark.executorEnv.{name}": value for name, value in variables.items()}
    # The trained models come back as one task's result, and can pass Spark's limit of 1 GB.
    return settings | {"spark.driver.maxResultSize": "0"}


def s3_settings() -> Settings:
    """S3A's spelling of the AWS_* variables, which the Python clients read by themselves."""
    settings: Settings = {}
    if endpoint := s3_endpoint():
        settings |= {"endpoint": endpoint, "path.style.access": "true"}
    if region := os.environ.get("AWS_REGION") or os.environ.get("AWS_DEFAULT_REGION"):
        settings["endpoint.region"] = region
    if key := os.environ.get("AWS_ACCESS_KEY_ID"):
        token = os.environ.get("AWS_SESSION_TOKEN")
        # One provider alone: S3A's default chain goes on to ask the instance-metadata service.
        provider = "TemporaryAWSCredentialsProvider" if token else "SimpleAWSCredentialsProvider"
        settings["aws.credentials.provider"] = f"org.apache.hadoop.fs.s3a.{provider}"
        settings |= {"access.key": key, "secret.key": os.environ.get("AWS_SECRET_ACCESS_KEY", "")}
        settings |= {"session.token": token} if token else {}
    return {f"spark.hadoop.fs.s3a.{name}": value for name, value in settings.items()}


def _heap_gigabytes() -> int:
    """A gigabyte a core and two more, but at most a quarter of memory: Python needs the rest."""
    return max(1, min(_memory_bytes() // 2**30 // 4, 2 + cpu_count()))


def _memory_bytes() -> int:
    limit = CONTAINER_MEMORY.read_text().strip() if CONTAINER_MEMORY.exists() else "max"
    machine: int = psutil.virtual_memory().total
    return machine if limit == "max" else min(machine, int(limit))
