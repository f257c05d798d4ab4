"""Scores the newest models beside their controls; writes scorecard.csv and report.html. No JVM."""

import hashlib
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

from upath import UPath

from medcon import __version__
from medcon.evaluation.scorecard import Scorecard
from medcon.evaluation.scores import Score
from medcon.lake.lock import lock_after
from medcon.lake.manifest import Manifest, fingerprint, read_manifest, write_manifest
from medcon.lake.tables import is_up_to_date
from medcon.progress import log, step
from medcon.report.blocks import Picture, Section
from medcon.stages.evaluate_inputs import Inputs, read_inputs, read_tables
from medcon.stages.job import Job, require_patients_for_diseases
from medcon.storage import write_atomically
from medcon.tracking import Tracker
from medcon.tracking.store import tracking_uri

if TYPE_CHECKING:
    from medcon.report.findings import Findings

SCORECARD, REPORT = "scorecard.csv", "report.html"


def run(job: Job, vectors: Sequence[UPath] = ()) -> None:
    """`vectors` are files or model folders from elsewhere, to score beside the trained models."""
    with lock_after(job.output, "count", shared=True) as count:
        require_patients_for_diseases(job.settings, _level(read_manifest(job.output, "build")))
        inputs = read_inputs(job, count, vectors)
        digest = _fingerprint(job, count, inputs)
        written = all((job.output / name).exists() for name in (SCORECARD, REPORT))
        if written and is_up_to_date(job.output, "evaluate", digest):
            log.info("The evaluation is up to date")
        else:
            _evaluate(job, count, inputs)
            settings = asdict(job.settings.evaluate) | {"disease": asdict(job.settings.disease)}
            manifest = Manifest("evaluate", digest, settings, count.fingerprint, {})
            write_manifest(job.output, manifest)
    log.info("The report is %s", job.output / REPORT)


def _level(build: Manifest) -> str:
    return build.settings["build"]["level"]


def _fingerprint(job: Job, count: Manifest, inputs: Inputs) -> str:
    models = {
        name: (
            model.manifest.get("run_id"),
            model.tokens,
            hashlib.sha256(model.vectors.tobytes()).hexdigest(),
        )
        for name, model in inputs.models.items()
    }
    settings = job.settings.seed, job.settings.evaluate, job.settings.disease
    known = inputs.conditions, inputs.pairs
    return fingerprint(
        count.fingerprint, models, known, settings, tracking_uri(job.output), __version__
    )


def _evaluate(job: Job, count: Manifest, inputs: Inputs) -> None:
    from medcon.report.page import render, sections_of

    tracker = Tracker(job.output, count.fingerprint)
    with step(f"Evaluating {', '.join(inputs.models)} and their controls"):
        findings = _find(job, count, inputs)
    with step("Writing the report"):
        sections = sections_of(findings)
        page = render(findings, sections)
        run_ids = _run_ids(tracker, inputs)
        write_atomically(job.output / SCORECARD, findings.card.to_csv(run_ids))
        write_atomically(job.output / REPORT, page.encode())
        _track_metrics(tracker, findings.card, run_ids)
        _track_files(tracker, job, sections)


def _find(job: Job, count: Manifest, inputs: Inputs) -> "Findings":
    from medcon.evaluation.audit import audit
    from medcon.evaluation.contenders import contenders
    from medcon.evaluation.corpus import Corpus
    from medcon.evaluation.suite import evaluate, gather_knowledge
    from medcon.report.findings import Findings

    settings, build = job.settings, read_manifest(job.output, "build")
    trajectories, visits, vocabulary = read_tables(job, build, count)
    limit, seed = settings.evaluate.training_stays, settings.seed
    corpus = Corpus.of(trajectories, visits, vocabulary, limit, seed)
    checks = audit(trajectories, visits, corpus, inputs.trained, seed)
    diseases = None
    if _level(build) == "patient":
        from medcon.evaluation.disease import evaluate_diseases

        diseases = evaluate_diseases(trajectories, inputs.models, settings)
    del trajectories  # gigabytes, at MIMIC-IV's size
    compared = contenders(inputs.models, corpus, seed)
    knowledge = gather_knowledge(corpus, inputs.conditions, inputs.pairs)
    results = evaluate(corpus, compared, knowledge, settings)
    return Findings(
        card=Scorecard([*results.scores, *(diseases.rows if diseases else _costs(inputs))]),
        results=results,
        diseases=diseases,
        corpus=corpus,
        knowledge=knowledge,
        checks=checks,
        models=inputs.models,
        visits=visits,
        descriptions=vocabulary["description"].to_pylist(),
        build=build.details,
        is_synthetic=inputs.is_synthetic,
    )


def _costs(inputs: Inputs) -> list[Score]:
    seconds = {name: model.manifest["train_seconds"] for name, model in inputs.trained.items()}
    return [Score(name, "cost", "timing", "", "train_seconds", s) for name, s in seconds.items()]


def _run_ids(tracker: Tracker, inputs: Inputs) -> dict[str, str]:
    """Outside vectors get a run of their own, as does a model whose run is not in this store."""
    run_ids = {name: model.manifest["run_id"] for name, model in inputs.trained.items()}
    for name, model in inputs.models.items():
        if name not in run_ids or not tracker.has_run(run_ids[name]):
            run_ids[name] = tracker.adopt(name, model)
    return run_ids


def _track_metrics(tracker: Tracker, card: Scorecard, run_ids: Mapping[str, str]) -> None:
    """A control that is not trained has no run, so its scores go to the pipeline's."""
    for name in card.models:
        if name in run_ids:
            tracker.log_metrics(run_ids[name], card.metrics(name))
        else:
            named = {f"control/{name}/{key}": value for key, value in card.metrics(name).items()}
            tracker.log_metrics(tracker.parent_id, named)


def _track_files(tracker: Tracker, job: Job, sections: Sequence[Section]) -> None:
    pictures = [block for s in sections for block in s.blocks if isinstance(block, Picture)]
    with tempfile.TemporaryDirectory() as scratch:
        for picture in pictures:
            Path(scratch, f"{picture.name}.png").write_bytes(picture.png)
        tracker.log_files(tracker.parent_id, Path(scratch).iterdir())
    tracker.log_files(tracker.parent_id, [job.output / SCORECARD, job.output / REPORT])
