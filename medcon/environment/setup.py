"""`medcon setup`. Running it again repeats only what is missing."""

from importlib import metadata
from importlib.util import find_spec

from medcon.environment.horovod_build import install_horovod
from medcon.environment.jars import DELTA_JARS
from medcon.environment.pip import pip
from medcon.environment.spark_install import install_jars, install_settings
from medcon.lake.java import require_java
from medcon.lake.spark_home import pyspark_home
from medcon.progress import log, step
from medcon.storage import locate
from medcon.terminology.gem import install_procedure_gem
from medcon.tracking.store import empty_database


def set_up(horovod: bool, s3: bool, procedure_gem: str | None) -> None:
    require_java()
    if procedure_gem:
        install_procedure_gem(locate(procedure_gem))
    install_jars(DELTA_JARS, pyspark_home())
    install_settings(pyspark_home())
    empty_database()
    if s3 and not find_spec("s3fs"):
        with step("Installing the S3 client"):
            pip("install", *_requirements_of("s3"))
    if horovod:
        install_horovod()
    log.info("Set up. `medcon doctor` shows what this environment can do.")


def _requirements_of(extra: str) -> list[str]:
    """Read from medcon's metadata: asking pip for `medcon[s3]` would look on PyPI."""
    lines = (line.partition(";") for line in metadata.requires("medcon") or [])
    return [requirement for requirement, _, marker in lines if f'extra == "{extra}"' in marker]
