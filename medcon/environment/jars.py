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
        "delta-spark_4.3_2.13",
        "4.5.0",
        "2b764b00df8992ed9443aa7bd2a22c8de3ac09678ffa5b64875fa5f7fbbe8f14",
    ),
    Jar(
        "io.delta",
        "delta-storage",
        "4.5.0",
        "995fb0ddb2b4bcbde287abe5094d75fb460df5b3e343e2a7bb2accd6b838a25e",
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
