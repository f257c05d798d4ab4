"""Where runs are kept: SQLite under the output folder, or what MLFLOW_TRACKING_URI names."""

import os
import re
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from importlib import metadata
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import unquote

from filelock import FileLock
from platformdirs import user_cache_path
from upath import UPath

from medcon.errors import MedconError, require
from medcon.lake.manifest import fingerprint
from medcon.progress import step
from medcon.storage import is_local, locate, write_atomically

if TYPE_CHECKING:
    from mlflow import MlflowClient

DATABASE = "mlflow.db"
ARTIFACTS = "mlartifacts"
_URI = "MLFLOW_TRACKING_URI"
_SQLITE = "sqlite:///"
_PATH_COLUMNS = (
    ("experiments", "artifact_location"),
    ("runs", "artifact_uri"),
    ("logged_models", "artifact_location"),
    ("model_versions", "source"),
    ("model_versions", "storage_location"),
)


def tracking_uri(output: UPath) -> str:
    return _sqlite_uri(output / DATABASE) if is_own_store(output) else os.environ[_URI]


def is_own_store(output: UPath) -> bool:
    """Also where MLFLOW_TRACKING_URI names that very file, as `mlflow.set_tracking_uri` does."""
    uri = os.environ.get(_URI)
    if not is_local(output):
        require(uri, f"{output} cannot hold MLflow's database; set {_URI} to a tracking server")
        return False
    if not uri:
        return True
    named = Path(unquote(uri.removeprefix(_SQLITE)))
    return uri.startswith(_SQLITE) and named.resolve() == Path(output.path, DATABASE).resolve()


@contextmanager
def connected(output: UPath) -> Iterator["MlflowClient"]:
    """A client, under a lock, so that trainings started side by side create things only once."""
    from mlflow import MlflowClient
    from mlflow.exceptions import MlflowException
    from sqlalchemy.exc import SQLAlchemyError

    uri = tracking_uri(output)
    with FileLock(_lock_file(output)):
        try:
            if is_own_store(output):
                _prepare_database(output)
            yield MlflowClient(uri, registry_uri=os.environ.get("MLFLOW_REGISTRY_URI", uri))
        # A failed upload is an OSError, and a database's missing driver an ImportError.
        except (MlflowException, SQLAlchemyError, sqlite3.Error, OSError, ImportError) as error:
            store = output / DATABASE if is_own_store(output) else _URI
            cause = str(error).partition("\n")[0]
            raise MedconError(f"MLflow cannot use {store}: {_without_password(cause)}") from None


def find_experiment(client: "MlflowClient", output: UPath) -> str:
    """The experiment's id. It is created if need be, and brought back if it was deleted."""
    experiment = client.get_experiment_by_name(_experiment_name())
    if experiment is None:
        artifacts = _artifact_root(output) if is_own_store(output) else None
        # Without this tag the UI opens on traces, and hides the table of runs.
        tags = {"mlflow.experimentKind": "custom_model_development"}
        return client.create_experiment(_experiment_name(), artifacts, tags)
    if experiment.lifecycle_stage == "deleted":
        client.restore_experiment(experiment.experiment_id)
    return experiment.experiment_id


def empty_database() -> bytes:
    """MLflow takes seconds to make a database, by running every migration, so one is cached."""
    cached = locate(user_cache_path("medcon") / f"mlflow-{metadata.version('mlflow-skinny')}.db")
    if cached.exists():
        return cached.read_bytes()
    with step("Making MLflow's database"):
        content = _migrated_database()
    with suppress(OSError):  # a read-only home costs only time
        write_atomically(cached, content)
    return content


def _migrated_database() -> bytes:
    from mlflow.store.tracking.sqlalchemy_store import SqlAlchemyStore

    with tempfile.TemporaryDirectory() as scratch:
        database = locate(scratch) / DATABASE
        SqlAlchemyStore(_sqlite_uri(database), _artifact_root(database.parent)).engine.dispose()
        return database.read_bytes()


def _prepare_database(output: UPath) -> None:
    if not (output / DATABASE).exists():
        write_atomically(output / DATABASE, empty_database())
    _follow_move(output)


def _follow_move(output: UPath) -> None:
    """MLflow stores absolute paths. A moved or copied folder must not write to its old place."""
    root = _artifact_root(output)
    with closing(sqlite3.connect((output / DATABASE).path, timeout=60)) as database, database:
        # The default experiment tells where a new database was made; a user may have removed it.
        query = "SELECT artifact_location FROM experiments WHERE experiment_id = 0 OR name = ?"
        places = {
            row[0].removesuffix("/0") for row in database.execute(query, [_experiment_name()])
        }
        old_roots = [place for place in places - {root} if place.endswith(f"/{ARTIFACTS}")]
        for old_root, (table, column) in product(old_roots, _PATH_COLUMNS):
            update = f"UPDATE {table} SET {column} = replace({column}, ?, ?)"
            database.execute(update, (old_root, root))


def _experiment_name() -> str:
    return os.environ.get("MLFLOW_EXPERIMENT_NAME") or "medcon"


def _artifact_root(output: UPath) -> str:
    return Path(output.path, ARTIFACTS).as_uri()


def _sqlite_uri(database: UPath) -> str:
    return _SQLITE + database.path.replace("%", "%25").replace("?", "%3F")


def _lock_file(output: UPath) -> Path:
    if is_own_store(output):
        return Path(output.path, ".mlflow.lock")
    key = fingerprint(os.getuid(), tracking_uri(output))  # no user can open another's lock
    return Path(tempfile.gettempdir(), f"medcon-mlflow-{key}.lock")


def _without_password(text: str) -> str:
    return re.sub(r"://[^/\s]*@", "://", text)
