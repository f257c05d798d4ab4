"""Spark's settings for each place that medcon runs. The user's own always come first."""

import os
from pathlib import Path

import psutil
from joblib import cpu_count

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
#: A list, in which the user's entries stand before medcon's.
_PYTHON_PATH = "spark.executorEnv.PYTHONPATH"


def beside(own: Settings, wanted: Settings) -> Settings:
    """What to set so that `wanted` holds wherever the user's `own` settings leave room."""
    settings = {name: value for name, value in wanted.items() if name not in own}
    if _PYTHON_PATH in own and _PYTHON_PATH in wanted:
        settings[_PYTHON_PATH] = f"{own[_PYTHON_PATH]}:{wanted[_PYTHON_PATH]}"
    return settings


def spark_defaults() -> Settings:
    """What suits every job started from this machine, whatever its master.

    `medcon setup` writes these to spark-defaults.conf, as spark-submit needs them before any code.
    """
    return {
        "spark.driver.memory": os.environ.get("MEDCON_SPARK_MEMORY", f"{_heap_gigabytes()}g"),
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
    }


def local_settings() -> Settings:
    """For a session inside one machine: loopback only, and as many partitions as cores."""
    return {
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.driver.host": "127.0.0.1",
        "spark.sql.shuffle.partitions": str(cpu_count()),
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


def _heap_gigabytes() -> int:
    """A gigabyte a core and two more, but at most a quarter of memory: Python needs the rest."""
    return max(1, min(_memory_bytes() // 2**30 // 4, 2 + cpu_count()))


def _memory_bytes() -> int:
    limit = CONTAINER_MEMORY.read_text().strip() if CONTAINER_MEMORY.exists() else "max"
    machine: int = psutil.virtual_memory().total
    return machine if limit == "max" else min(machine, int(limit))
