"""Finds the compilers that Horovod needs, which pip cannot install.

The Makefile runs this, to check them and Java, before anything is installed. So it needs only the
standard library.
"""

import os
import shutil
import sys
from pathlib import Path

from medcon.errors import MedconError
from medcon.lake.java import require_java


def require_compilers() -> None:
    missing = [tool for tool in ("g++", "make", "cmake") if shutil.which(tool) is None]
    if missing:
        raise MedconError(
            f"Building Horovod needs {', '.join(missing)} "
            f"(Debian and Ubuntu: apt install {' '.join(missing)}). One worker needs no Horovod."
        )


def find_nvcc() -> Path | None:
    """CUDA's compiler: on PATH, or where the CUDA toolkit is installed."""
    toolkit = Path(os.environ.get("CUDA_HOME", "/usr/local/cuda"))
    found = shutil.which("nvcc") or shutil.which(str(toolkit / "bin" / "nvcc"))
    return Path(found).resolve() if found else None


if __name__ == "__main__":
    try:
        require_java()
        if "--horovod" in sys.argv:
            require_compilers()
    except MedconError as error:
        sys.exit(f"medcon: {error}")
