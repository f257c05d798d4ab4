"""Build medcon's wheel for a Databricks runtime's Python, less the requirements that it meets.

Installing the usual wheel would put PyPI's Spark and Delta over the runtime's own.

    python3 build_wheel.py FOLDER [more options for `pip wheel`]
"""

import configparser
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

PROJECT = Path(__file__).resolve().parents[2]
RUNTIME_PYTHON = "3.12"
IN_THE_RUNTIME = re.compile(r"(pyspark|delta-spark|mlflow(-skinny)?|torch)(?![\w-])")


def build_wheel(destination: str, *pip_options: str) -> None:
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder)
        shutil.copytree(PROJECT / "medcon", copy / "medcon")
        for name in ("pyproject.toml", "README.md", "LICENSE"):
            shutil.copy(PROJECT / name, copy)
        write_setup(copy / "setup.cfg")
        pip = [sys.executable, "-m", "pip", "wheel", "--no-deps", *pip_options]
        subprocess.run([*pip, "--wheel-dir", destination, folder], check=True)


def write_setup(file: Path) -> None:
    setup = configparser.ConfigParser(interpolation=None)
    setup.read(PROJECT / "setup.cfg", encoding="utf-8")
    requirements = setup["options"]["install_requires"].splitlines()
    kept = [line for line in requirements if not IN_THE_RUNTIME.match(line)]
    setup["options"]["install_requires"] = "\n".join(kept)
    setup["options"]["python_requires"] = f">={RUNTIME_PYTHON}"
    with file.open("w", encoding="utf-8") as out:
        setup.write(out)


if __name__ == "__main__":
    build_wheel(*sys.argv[1:])
