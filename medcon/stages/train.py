"""From the pinned tables to saved, tracked models."""

from contextlib import ExitStack
from dataclasses import asdict, replace

from upath import UPath

from medcon.config import LANGUAGE_MODELS, Settings
from medcon.config.load import with_values
from medcon.counts.pairs import MATRIX_OF
from medcon.embeddings import Embeddings, store
from medcon.errors import require
from medcon.lake.lock import lock_after
from medcon.lake.manifest import Manifest, fingerprint, read_manifest
from medcon.lake.tables import table_files
from medcon.progress import log
from medcon.stages.count import read_vocabulary
from medcon.stages.job import Job
from medcon.storage import remove_folder
from medcon.tracking import Tracker
from medcon.training.launch import is_chief, launch, outside_launcher


def run(job: Job) -> None:
    with lock_after(job.output, "count", shared=True):
        stage = _Training(job)
        models = [model for model in dict.fromkeys(job.settings.models) if stage.is_needed(model)]
        # Workers take seconds to start, so they train all models in one go.
        together = job.settings.train.workers > 1 or outside_launcher()
        for group in filter(None, [models] if together else [[model] for model in models]):
            stage.train(group)


class _Training:
    def __init__(self, job: Job) -> None:
        self._output = job.output
        self._build, self._count = (read_manifest(job.output, name) for name in ("build", "count"))
        self._pins = self._build.tables | self._count.tables
        self._settings = _as_counted(job, self._build, self._count)
        self._vocabulary, self._descriptions = read_vocabulary(job.output, self._count)

    def is_needed(self, model: str) -> bool:
        require(
            _table_of(model) in self._pins,
            f"{model} needs the table {_table_of(model)}; "
            f"run: medcon count --output {self._output} --set models={model}",
        )
        newest = store.newest_run(self._output / "models" / model)
        if newest and store.read_model_manifest(newest).get("fingerprint") == self._digest(model):
            log.info("%s is up to date", model)
            return False
        return True

    def train(self, models: list[str]) -> None:
        if not is_chief():
            self._launch(models)
            return
        tracker = Tracker(self._output, self._count.fingerprint)
        tracker.log_pipeline(self._settings, [self._build, self._count])
        with ExitStack() as runs:
            run_ids = [runs.enter_context(tracker.model_run(m, self._settings)) for m in models]
            for embeddings, run_id in zip(self._launch(models), run_ids, strict=True):
                self._publish(embeddings, run_id, tracker)

    def _launch(self, models: list[str]) -> list[Embeddings]:
        from medcon.training.from_tables import train_models

        tables = {_table_of(model) for model in models}
        files = {name: table_files(self._output, name, self._pins[name]) for name in tables}
        folders = {model: self._checkpoints(model) for model in models}
        arguments = folders, files, self._vocabulary, self._settings
        return launch(train_models, arguments, self._settings.train)

    def _publish(self, embeddings: Embeddings, run_id: str, tracker: Tracker) -> None:
        model = embeddings.model
        tables = dict.fromkeys(("trajectories", "vocabulary", _table_of(model)))
        manifest = embeddings.manifest | {
            "name": model,
            "run_id": run_id,
            "fingerprint": self._digest(model),
            "corpus": self._count.fingerprint,
            "settings": asdict(self._settings),
            "tables": {name: asdict(self._pins[name]) for name in tables},
        }
        embeddings = replace(embeddings, descriptions=self._descriptions, manifest=manifest)
        folder = self._output / "models" / model / run_id
        self._copy_code_maps(folder)
        store.save(embeddings, folder)
        try:
            tracker.log_model(run_id, embeddings, folder)
        except BaseException:
            # Or a rerun would take it for done, and MLflow would never get it.
            remove_folder(folder)
            raise
        remove_folder(self._checkpoints(model))

    def _copy_code_maps(self, folder: UPath) -> None:
        (folder / "code_maps").mkdir(parents=True, exist_ok=True)
        for code_map in self._output.glob("code_maps/*.csv"):
            (folder / "code_maps" / code_map.name).write_bytes(code_map.read_bytes())

    def _checkpoints(self, model: str) -> UPath:
        return self._output / "checkpoints" / f"{model}-{self._digest(model)}"

    def _digest(self, model: str) -> str:
        """Of all that decides the model's vectors."""
        settings = asdict(self._settings)
        for unrelated in "checkpoint_seconds", "stall_seconds":
            del settings["train"][unrelated]
        own = settings.get("language" if model in LANGUAGE_MODELS else model.partition("-")[0])
        return fingerprint(self._count.fingerprint, model, settings["seed"], settings["train"], own)


def _as_counted(job: Job, build: Manifest, count: Manifest) -> Settings:
    """The settings, with those of the earlier stages as they were. Asking for others is refused."""
    earlier = {name: build.settings[name] for name in ("source", "build")}
    earlier |= {name: count.settings[name] for name in ("vocabulary", "context")}
    settings = with_values(job.settings, earlier)
    for name in "vocabulary", "context":
        require(
            getattr(job.settings, name) in (getattr(settings, name), getattr(Settings(), name)),
            f"The counts were made with other {name} settings; "
            f"run: medcon count --output {job.output}, with the same settings",
        )
    return settings


def _table_of(model: str) -> str:
    return MATRIX_OF.get(model, "trajectories")
