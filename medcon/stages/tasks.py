"""How the stages after the build share its trajectories out among Spark's tasks."""

from typing import TYPE_CHECKING

from upath import UPath

from medcon.lake.manifest import Manifest
from medcon.lake.tables import table_bytes, table_files

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

#: About how many tokens a task holds in memory.
_TOKENS_PER_TASK = 20_000_000
#: With fewer tokens, a second task costs more than it saves.
_LARGE_CORPUS = 2_000_000


def is_large(build: Manifest) -> bool:
    return build.details["cohort"]["tokens"] >= _LARGE_CORPUS


def trajectory_tasks(output: UPath, build: Manifest) -> tuple["SparkSession", list[list[UPath]]]:
    """The session, and each task's files. All of a patient's rows lie in one file."""
    from medcon.lake.session import spark_session

    stored = output, "trajectories", build.tables["trajectories"]
    spark, files = spark_session(input_bytes=table_bytes(*stored)), table_files(*stored)
    cores = spark.sparkContext.defaultParallelism if is_large(build) else 1
    tasks = max(cores, build.details["cohort"]["tokens"] // _TOKENS_PER_TASK)
    return spark, [files[first::tasks] for first in range(min(tasks, len(files)))]
