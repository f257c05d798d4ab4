"""The Java that Spark runs on. Make checks it before any install, so this imports no package."""

import os
import re
import shutil
import subprocess
from pathlib import Path

from medcon.errors import MedconError

OLDEST_JAVA = 25
INSTALL_JAVA = (
    "Install Java 25 (Debian and Ubuntu: apt install openjdk-25-jre-headless), "
    "or point JAVA_HOME at one."
)


def require_java() -> int:
    """Java's major version, if medcon runs on it."""
    java = _find_java()
    banner = subprocess.run([java, "-version"], capture_output=True, text=True).stderr
    found = re.search(r'version "(?:1\.)?(\d+)', banner)  # Java 8 calls itself 1.8
    if found is None:
        raise MedconError(f"{java} does not start. {INSTALL_JAVA}")
    if int(found[1]) < OLDEST_JAVA:
        raise MedconError(f"{java} is Java {found[1]}, too old for medcon. {INSTALL_JAVA}")
    return int(found[1])


def _find_java() -> str:
    """The Java that Spark's launcher will pick: JAVA_HOME's, else the one on PATH."""
    home = os.environ.get("JAVA_HOME")
    java = shutil.which(str(Path(home, "bin", "java")) if home else "java")
    if java is None:
        place = f"in JAVA_HOME ({home})" if home else "on PATH"
        raise MedconError(f"Spark needs Java, and there is none {place}. {INSTALL_JAVA}")
    return java
