"""The jars that Spark needs for Delta and S3, fetched from Maven and checked against checksums."""

import hashlib
import os
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path

from medcon.errors import MedconError, require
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
S3_JARS = (
    Jar(
        "org.apache.hadoop",
        "hadoop-aws",
        "3.5.0",
        "66bd9eefb938b1a1657487324b63c13df2d8b17164a1dd24e0ef37b905bc5baa",
    ),
    Jar(
        "software.amazon.awssdk",
        "bundle",
        "2.35.4",
        "db4b55f24ad1b4e70f17eb1717a4de76a8dadc5a27d764be7c44ff67b2c1c677",
    ),
    Jar(
        "software.amazon.s3.analyticsaccelerator",
        "analyticsaccelerator-s3",
        "1.3.1",
        "4959a9747cbb479c73c3ffbcd479bee5b014f8b2880994585a8693fb9d24675e",
    ),
)


def missing_jars(s3: bool = False) -> list[Path]:
    """Cached copies of the needed jars that Spark lacks; none once `medcon setup` has run."""
    return [fetch(jar) for jar in absent(needed_jars(s3), spark_home())]


def needed_jars(s3: bool) -> tuple[Jar, ...]:
    return DELTA_JARS + S3_JARS if s3 else DELTA_JARS


def absent(jars: tuple[Jar, ...], home: Path) -> list[Jar]:
    return [jar for jar in jars if not (home / "jars" / jar.file_name).exists()]


def is_intact(jar: Jar, file: Path) -> bool:
    return hashlib.sha256(file.read_bytes()).hexdigest() == jar.sha256


def pyspark_home() -> Path:
    """The Spark that pip installed in this environment."""
    return Path(str(metadata.distribution("pyspark").locate_file("pyspark")))


def spark_home() -> Path:
    """The Spark that a job will run on."""
    return Path(os.environ.get("SPARK_HOME") or pyspark_home())


def require_matching_spark() -> None:
    """Python and the JVM talk through Spark's internals, which change with each minor release."""
    release = ".".join(metadata.version("pyspark").split(".")[:2])
    require(
        any(spark_home().glob(f"jars/spark-core_*-{release}.*")),
        f"SPARK_HOME ({spark_home()}) holds no Spark {release}. Unset it to use medcon's own.",
    )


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
