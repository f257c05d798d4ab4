"""The jars with which Spark itself reads Delta, fetched from Maven and checked by their sums."""

import hashlib
import os
from dataclasses import dataclass
from pathlib import Path

from medcon.errors import MedconError
from medcon.progress import step

MAVEN_CENTRAL = "https://repo1.maven.org/maven2"


@dataclass(frozen=True)
class Jar:
    """One Maven artifact, without its dependencies: Spark's own are newer than those they name."""

    group: str
    artifact: str
    version: str
    sha256: str

    @property
    def file_name(self) -> str:
        return f"{self.artifact}-{self.version}.jar"

    @property
    def url(self) -> str:
        repository = os.environ.get("MEDCON_MAVEN_URL", MAVEN_CENTRAL).rstrip("/")
        folder = "/".join([*self.group.split("."), self.artifact, self.version])
        return f"{repository}/{folder}/{self.file_name}"


DELTA_JARS = (
    Jar(
        "io.delta",
        "delta-spark_4.2_2.13",
        "4.4.1",
        "2b1d2cd411bf0bbced64b96fe621f8ffce7bb6e394c8064ab783fc6edce449be",
    ),
    Jar(
        "io.delta",
        "delta-storage",
        "4.4.1",
        "f585818d646cb3625b305270ec24f3e6f0b6ea63ed9bac1ae8f340f8faaeae8f",
    ),
)


def absent(jars: tuple[Jar, ...], home: Path) -> list[Jar]:
    return [jar for jar in jars if not (home / "jars" / jar.file_name).exists()]


def is_intact(jar: Jar, file: Path) -> bool:
    return hashlib.sha256(file.read_bytes()).hexdigest() == jar.sha256


def fetch(jar: Jar) -> Path:
    """The jar in the user's cache, downloaded unless a sound copy is there."""
    import pooch

    cache = pooch.os_cache("medcon") / "jars"
    pooch.get_logger().setLevel("WARNING")
    try:
        with step(f"Fetching {jar.file_name}"):
            return Path(pooch.retrieve(jar.url, jar.sha256, jar.file_name, cache))
    except ValueError:
        raise MedconError(f"{jar.url} does not match its checksum, so it was not used.") from None
    except OSError as error:
        raise MedconError(
            f"Could not fetch {jar.url} ({type(error).__name__}). Set MEDCON_MAVEN_URL to a "
            f"Maven mirror, or put the file in {cache}."
        ) from None
