"""The Spark settings that the user has made, found without starting a JVM."""

import os
import re
from pathlib import Path

from pyspark import SparkConf, SparkContext

from medcon.lake.jvm import has_jvm
from medcon.lake.spark_home import spark_home
from medcon.lake.spark_settings import Settings


def own_settings() -> Settings:
    """All that a running JVM was given, or else what Spark's launcher is going to read."""
    if context := SparkContext._active_spark_context:
        return dict(context.getConf().getAll())
    if has_jvm():
        SparkContext._ensure_initialized()
        return dict(SparkConf().getAll())
    file = Path(os.environ.get("SPARK_CONF_DIR") or spark_home() / "conf", "spark-defaults.conf")
    settings = read_properties(file.read_text("utf-8", "replace")) if file.exists() else {}
    master = _submitted_master() or settings.get("spark.master") or os.environ.get("MASTER")
    return settings | {"spark.master": master} if master else settings


def has_local_master(settings: Settings) -> bool:
    return re.fullmatch(r"local(\[.*)?", settings.get("spark.master", "local")) is not None


def read_properties(text: str) -> Settings:
    """Spark's keys in a Java properties file, where a backslash escapes or continues a line."""
    uncommented = re.sub(r"^[ \t]*[#!].*", "", text, flags=re.MULTILINE)
    lines = re.sub(r"\\(?:\n[ \t]*|(.))", r"\1", uncommented)
    entry = r"^[ \t]*(spark\.[^\s=:]+)[ \t]*[=:]?(.*)"
    return {name: value.strip() for name, value in re.findall(entry, lines, re.MULTILINE)}


def _submitted_master() -> str | None:
    arguments = os.environ.get("PYSPARK_SUBMIT_ARGS", "")
    found = re.search(r"""(?:--master[\s=]+|spark\.master=)["']?([^\s"']+)""", arguments)
    return found[1] if found else None
