"""Records a pipeline and its models, with the same names for every model."""

import json
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

from upath import UPath

from medcon import __version__
from medcon.config import Settings
from medcon.embeddings import Embeddings
from medcon.lake.manifest import Manifest, fingerprint
from medcon.tracking import entities
from medcon.tracking.packaging import save_pyfunc
from medcon.tracking.store import DATABASE, connected, find_experiment, is_own_store

if TYPE_CHECKING:
    from mlflow import MlflowClient

STALE_NOTE = "Stale: trained on patients who have since been removed. Train it again."


class Tracker:
    """Finds or makes the parent run of one corpus in one output folder."""

    def __init__(self, output: UPath, corpus_fingerprint: str) -> None:
        self._output = output
        with connected(output) as client:
            self._experiment = find_experiment(client, output)
            self.parent_id = self._find_parent(client, corpus_fingerprint)

    def log_pipeline(self, settings: Settings, manifests: Sequence[Manifest]) -> None:
        """What the models share: each stage's settings, tables and counts of rows."""
        pins = {name: asdict(pin) for m in manifests for name, pin in m.tables.items()}
        with connected(self._output) as client:
            if not client.get_run(self.parent_id).data.params:  # which MLflow never lets change
                given = entities.flatten({m.stage: m.settings for m in manifests}, "/")
                figures = entities.flatten({m.stage: m.details for m in manifests}, "/")
                client.log_batch(self.parent_id, entities.metrics(figures), entities.params(given))
            client.log_inputs(self.parent_id, entities.datasets(self._output, pins))
        with self._uploaded(self.parent_id) as files:
            (files / "settings.json").write_text(json.dumps(asdict(settings)))

    @contextmanager
    def model_run(self, name: str, settings: Settings) -> Iterator[str]:
        """A child run, which ends with the block."""
        run_id = self._create_child(name, asdict(settings))
        status = "FAILED"
        try:
            yield run_id
            status = "FINISHED"
        except KeyboardInterrupt:
            status = "KILLED"
            raise
        finally:
            with connected(self._output) as client:
                client.set_terminated(run_id, status)

    def adopt(self, name: str, embeddings: Embeddings) -> str:
        """A finished run for vectors trained elsewhere, with only what they say of themselves."""
        sizes = {"train.dim": embeddings.dim, "tokens": len(embeddings)}
        run_id = self._create_child(name, embeddings.manifest.get("settings", {}) | sizes)
        with connected(self._output) as client:
            client.set_terminated(run_id)
        return run_id

    def log_model(self, run_id: str, embeddings: Embeddings, folder: UPath) -> None:
        """Its size, loss curves and tables, and the model itself as `runs:/RUN_ID/model`."""
        manifest = embeddings.manifest
        cost = entities.metrics({"train_seconds": manifest.get("train_seconds")})
        size = entities.params({"tokens": len(embeddings)})
        with connected(self._output) as client:
            client.log_batch(run_id, cost + entities.curves(manifest.get("history", [])), size)
            client.log_inputs(run_id, entities.datasets(self._output, manifest.get("tables", {})))
        with self._uploaded(run_id) as files:
            save_pyfunc(embeddings, folder, files / "model")

    def log_metrics(self, run_id: str, values: Mapping[str, Any]) -> None:
        with connected(self._output) as client:
            client.log_batch(run_id, entities.metrics(values))

    def log_files(self, run_id: str, paths: Iterable[UPath | Path]) -> None:
        with self._uploaded(run_id) as files:
            for path in paths:
                (files / path.name).write_bytes(path.read_bytes())

    def has_run(self, run_id: str) -> bool:
        """False for a model that was tracked in another store, or whose run was deleted."""
        with connected(self._output) as client:
            return _lifecycle_stage(client, run_id) == "active"

    def _find_parent(self, client: "MlflowClient", corpus: str) -> str:
        # A server holds the runs of many folders; a folder's own store moves with it.
        key = corpus if is_own_store(self._output) else fingerprint(self._output, corpus)
        wanted = f"tags.`medcon.pipeline` = '{key}'"
        found = client.search_runs([self._experiment], wanted, order_by=["start_time ASC"])
        if found:
            return found[0].info.run_id
        tags = {"medcon.pipeline": key, "medcon.output": str(self._output)}
        run_id = self._create_run(client, f"{self._output.name} {corpus[:8]}", tags)
        # Stages come and go as separate processes, so none of them can hold the parent open.
        client.set_terminated(run_id)
        return run_id

    def _create_child(self, name: str, settings: Mapping[str, Any]) -> str:
        """Its name ends as its folder's begins, which tells two trainings of one model apart."""
        values = entities.flatten(settings, ".") | {"model": name}
        values.pop("models", None)
        tags = {"mlflow.parentRunId": self.parent_id, "medcon.model": name}
        with connected(self._output) as client:
            run_id = self._create_run(client, name, tags)
            client.update_run(run_id, name=f"{name} {run_id[:8]}")
            client.log_batch(run_id, params=entities.params(values))
        return run_id

    def _create_run(self, client: "MlflowClient", name: str, tags: dict[str, str]) -> str:
        tags = {**tags, "mlflow.source.name": "medcon", "medcon.version": __version__}
        return client.create_run(self._experiment, tags=tags, run_name=name).info.run_id

    @contextmanager
    def _uploaded(self, run_id: str) -> Iterator[Path]:
        """An empty folder, whose files become the run's.

        Not sent by the client, which remembers where a run's files go even after the output moves.
        """
        from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository

        with tempfile.TemporaryDirectory() as scratch:
            yield Path(scratch)
            with connected(self._output) as client:
                place = client.get_run(run_id).info.artifact_uri
                get_artifact_repository(place, client.tracking_uri).log_artifacts(scratch)


def mark_stale(output: UPath, run_ids: Sequence[str]) -> None:
    """Tag these runs, and every model version that was registered from them."""
    if not run_ids or (is_own_store(output) and not (output / DATABASE).exists()):
        return
    with connected(output) as client:
        for run_id in run_ids:
            _mark_run(client, run_id)
            # A version outlives its run.
            for version in client.search_model_versions(f"run_id = '{run_id}'"):
                client.set_model_version_tag(version.name, version.version, "medcon.stale", "true")


def _mark_run(client: "MlflowClient", run_id: str) -> None:
    """A deleted run takes no tag, yet it keeps its model and can be restored."""
    stage = _lifecycle_stage(client, run_id)
    if stage == "deleted":
        client.restore_run(run_id)
    if stage is not None:
        client.set_tag(run_id, "medcon.stale", "true")
        client.set_tag(run_id, "mlflow.note.content", STALE_NOTE)
    if stage == "deleted":
        client.delete_run(run_id)


def _lifecycle_stage(client: "MlflowClient", run_id: str) -> str | None:
    """None for a run that the store does not know."""
    from mlflow.exceptions import MlflowException

    try:
        return client.get_run(run_id).info.lifecycle_stage
    except MlflowException as error:
        if error.error_code != "RESOURCE_DOES_NOT_EXIST":
            raise
        return None
