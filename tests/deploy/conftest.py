import os
import subprocess
import sys
from collections import namedtuple
from pathlib import Path

import pytest

from tests.deploy.processes import BIN

Use = namedtuple("Use", "program call place address")
# What would tell a command of a server, a proxy or a Spark other than the test's own.
OUTSIDE_SETTINGS = ("AWS_", "MLFLOW_", "SPARK_", "PYSPARK_", "AIRFLOW", "HOROVOD_", "PYTHONPATH")


class Guard:
    """An environment whose processes cannot leave loopback, and the record of what they tried."""

    def __init__(self, library, log):
        self._log = log
        self.environment = {
            name: value
            for name, value in os.environ.items()
            if not name.startswith(OUTSIDE_SETTINGS) and not name.lower().endswith("_proxy")
        } | {
            "PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}",
            "LD_PRELOAD": str(library),
            "LOOPBACK_GUARD_LOG": str(log),
        }

    def uses(self):
        return {Use(*line.rsplit(" ", 3)) for line in self._log.read_text().splitlines()}

    def outside(self):
        return {use for use in self.uses() if use.place == "outside"}


@pytest.fixture(scope="session")
def make_guard(tmp_path_factory):
    if sys.platform != "linux":
        pytest.skip("the loopback guard needs Linux")
    library = tmp_path_factory.mktemp("guard") / "loopback_guard.so"
    source = Path(__file__).with_name("loopback_guard.c")
    subprocess.run(
        ["cc", "-std=c23", "-shared", "-fPIC", "-o", library, source, "-ldl"], check=True
    )
    return lambda: Guard(library, tmp_path_factory.mktemp("network") / "log")
