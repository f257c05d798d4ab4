"""The one Spark session: a platform's own, spark-submit's, or one that medcon starts."""

import atexit
import os
import shutil
import sys
import tempfile
import warnings
from pathlib import Path
from typing import Any

from pyspark import SparkContext
from pyspark.sql import SparkSession, is_remote

from medcon.errors import require
from medcon.lake.jvm import has_jvm, start_jvm, stop_jvm
from medcon.lake.own_settings import has_local_master, own_settings
from medcon.lake.spark_settings import (
    SHIPPED_PACKAGE,
    Settings,
    beside,
    cluster_settings,
    local_settings,
    spark_defaults,
)
from medcon.storage import on_databricks

APP_NAME = "medcon"
BRIEF_JOB_BYTES = 100 * 2**20
PACKAGE = Path(__file__).parents[1]
NO_CONNECT = (
    "medcon needs a SparkContext, which Spark Connect lacks. Unset SPARK_REMOTE, spark.remote and "
    "spark.api.mode; on Databricks, use a cluster in dedicated access mode."
)


def spark_session(input_bytes: int | None = None) -> SparkSession:
    """`input_bytes`, where the caller knows it, tunes a new JVM to the size of the job."""
    # medcon and Spark exchange Arrow batches, never pandas frames.
    warnings.filterwarnings("ignore", "PySpark does not yet fully support pandas", FutureWarning)
    require(not is_remote(), NO_CONNECT)
    is_brief = input_bytes is not None and input_bytes < BRIEF_JOB_BYTES
    if active := SparkSession.getActiveSession():
        return active
    return SparkSession.builder.getOrCreate() if on_databricks() else _new_session(is_brief)


def stop_spark() -> None:
    """Give Spark's memory back. A session that medcon did not start is left running."""
    context = SparkContext._active_spark_context
    if context is not None and context.appName == APP_NAME:
        SparkSession.builder.getOrCreate().stop()
        stop_jvm()


def on_cluster() -> bool:
    """Whether Spark's tasks run outside this process's JVM. Starts none to find out."""
    return not has_local_master(own_settings())


def _new_session(is_brief: bool) -> SparkSession:
    own = own_settings()
    require(not _asks_for_connect(own), NO_CONNECT)
    is_local, is_new = has_local_master(own), SparkContext._active_spark_context is None
    if is_local:
        os.environ.setdefault("SPARK_LOCAL_IP", "127.0.0.1")  # spares a DNS look-up of this host
    # Local tasks are shipped no package, so they need this very Python.
    os.environ["PYSPARK_PYTHON"] = sys.executable if is_local else _executors_python(own)
    if not has_jvm():
        start_jvm(own, is_brief)
        own = own_settings()  # now with spark-env.sh and PYSPARK_SUBMIT_ARGS
    place = local_settings() if is_local else cluster_settings()
    settings = beside(own, spark_defaults() | place)
    session = SparkSession.builder.appName(APP_NAME).config(map=dict(settings)).getOrCreate()
    if is_new:
        _hide_scratch_files(session.sparkContext)
    if is_new and not is_local:
        session.sparkContext.addPyFile(_zipped_package())
    return session


def _asks_for_connect(own: Settings) -> bool:
    mode = own.get("spark.api.mode") or os.environ.get("SPARK_API_MODE", "")
    return "SPARK_REMOTE" in os.environ or "spark.remote" in own or mode.lower() == "connect"


def _executors_python(own: Settings) -> str:
    """In Spark's own order of precedence."""
    return own.get("spark.pyspark.python") or os.environ.get("PYSPARK_PYTHON") or sys.executable


def _hide_scratch_files(context: SparkContext) -> None:
    """Shuffled and cached blocks are patients' rows, which Spark lets every user of /tmp read."""
    for folder in _block_manager(context).getLocalDiskDirs():
        Path(folder).chmod(0o700)


def _block_manager(context: Any) -> Any:
    """Through a handle: Py4J cannot list SparkEnv's methods, as one names an absent class."""
    java, environment = context._jvm.java, context._jsc.sc().env()
    owner, result = (
        java.lang.Class.forName(f"org.apache.spark.{name}")
        for name in ("SparkEnv", "storage.BlockManager")
    )
    signature = java.lang.invoke.MethodType.methodType(result)
    handle = java.lang.invoke.MethodHandles.publicLookup().findVirtual(
        owner, "blockManager", signature
    )
    return handle.invokeWithArguments([environment])


def _zipped_package() -> str:
    folder = Path(tempfile.mkdtemp(prefix="medcon-"))
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    shutil.copytree(PACKAGE, folder / PACKAGE.name, ignore=shutil.ignore_patterns("__pycache__"))
    stem = str((folder / SHIPPED_PACKAGE).with_suffix(""))
    return shutil.make_archive(stem, "zip", folder, PACKAGE.name)
