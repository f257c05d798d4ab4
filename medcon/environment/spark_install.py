"""Gives this environment's pyspark what spark-submit needs before any job's code runs.

It gains Delta too, for users' own queries. medcon's stages read and write the tables without it.
"""

import re
from pathlib import Path

from medcon.environment.jars import Jar, absent, fetch
from medcon.lake.jvm import LOG_SETTINGS
from medcon.lake.spark_settings import spark_defaults
from medcon.storage import locate, write_atomically

BEGIN = "# Written by `medcon setup`. Put your own lines below this block, where they win.\n"
END = "# End of medcon's block.\n"
_BLOCK = re.compile(f"{re.escape(BEGIN)}.*?{re.escape(END)}", re.DOTALL)
_DELTA_SETTINGS = {
    "spark.sql.extensions": "io.delta.sql.DeltaSparkSessionExtension",
    "spark.sql.catalog.spark_catalog": "org.apache.spark.sql.delta.catalog.DeltaCatalog",
    "spark.databricks.delta.snapshotPartitions": "1",
}


def install_jars(jars: tuple[Jar, ...], home: Path) -> None:
    for jar in absent(jars, home):
        write_atomically(locate(home / "jars" / jar.file_name), fetch(jar).read_bytes())


def install_settings(home: Path) -> None:
    settings = _DELTA_SETTINGS | spark_defaults()
    defaults = "".join(f"{name} {value}\n" for name, value in settings.items())
    _write_block(home / "conf" / "spark-defaults.conf", defaults)
    _write_block(home / "conf" / LOG_SETTINGS.name, LOG_SETTINGS.read_text())


def has_settings(home: Path) -> bool:
    file = home / "conf" / "spark-defaults.conf"
    return file.exists() and BEGIN in file.read_text()


def _write_block(file: Path, block: str) -> None:
    """Both are Java properties files, in which a key's last line counts."""
    users_lines = _BLOCK.sub("", file.read_text()) if file.exists() else ""
    write_atomically(locate(file), (BEGIN + block + END + users_lines).encode())
