"""Every path goes through here, so that a local folder and a URI are handled alike."""

import os
import uuid
from importlib.util import find_spec
from pathlib import Path

import fsspec
from upath import UPath

from medcon.errors import MedconError, require

Location = str | os.PathLike[str] | UPath


def locate(location: Location) -> UPath:
    """An absolute path, from a local path or a URI as Spark, Databricks or fsspec spells it."""
    text = str(location).replace("s3a://", "s3://", 1).removeprefix("file://")
    text = text.replace("dbfs:/Volumes/", "/Volumes/", 1)
    scheme, is_uri, _ = text.partition("://")
    if not is_uri:
        return UPath(Path(text).expanduser().absolute())
    if scheme == "s3":
        _prepare_s3()
    try:
        fsspec.get_filesystem_class(scheme)
    except (ValueError, ImportError) as error:
        raise MedconError(f"medcon cannot open {scheme}:// here: {error}") from None
    return UPath(text)


def is_local(path: UPath) -> bool:
    return path.protocol in ("", "file", "local")


def on_databricks() -> bool:
    return "DATABRICKS_RUNTIME_VERSION" in os.environ


def spark_uri(path: UPath) -> str:
    if not is_local(path):
        return str(path).replace("s3://", "s3a://", 1)
    # A Databricks volume has one spelling for Python and Spark; `file:` means the node's own disk.
    is_volume = on_databricks() and path.path.startswith("/Volumes/")
    return path.path if is_volume else f"file://{path.path}"


def write_atomically(path: UPath, content: bytes) -> None:
    """Readers see the old file or the new one, never a part."""
    if not is_local(path):
        path.write_bytes(content)  # an object store's put is atomic already
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{uuid.uuid4().hex}")
    try:
        with partial.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())  # or a power cut could leave the new name on an empty file
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def _prepare_s3() -> None:
    """Make s3fs and deltalake agree. Both take keys from the AWS_* variables."""
    require(find_spec("s3fs"), "S3 needs more packages: run `medcon setup --s3`.")
    # Other processes write behind s3fs's back, so a remembered listing would be out of date.
    fsspec.config.conf.setdefault("s3", {}).setdefault("use_listings_cache", False)
    endpoint = os.environ.get("AWS_ENDPOINT_URL_S3") or os.environ.get("AWS_ENDPOINT_URL", "")
    if endpoint.startswith("http://"):
        os.environ.setdefault("AWS_ALLOW_HTTP", "true")


def remove_folder(folder: UPath) -> None:
    if folder.exists():
        folder.fs.rm(folder.path, recursive=True)
