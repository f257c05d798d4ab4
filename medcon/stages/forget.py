"""Removes patients from an output folder for good.

Each step can be repeated, so a run that was killed is finished by running it again.
"""

from collections.abc import Sequence
from dataclasses import replace

import pyarrow.compute as pc
from upath import UPath

from medcon.config import Settings
from medcon.config.load import with_values
from medcon.counts.pairs import MATRIX_OF
from medcon.embeddings import store
from medcon.errors import MedconError
from medcon.lake.commit import commit_parts, restore
from medcon.lake.forgotten import read_forgotten, write_forgotten
from medcon.lake.lock import lock_after
from medcon.lake.manifest import (
    Manifest,
    Pin,
    find_manifest,
    fingerprint,
    write_manifest,
)
from medcon.lake.parts import Part, listed_values, read_part, write_part
from medcon.lake.tables import (
    erase_other_versions,
    newest_pin,
    read_arrow,
    table_parts,
    table_schema,
)
from medcon.progress import log, step
from medcon.stages import build, count, patient_level
from medcon.stages.job import Job
from medcon.storage import remove_folder, write_atomically
from medcon.tracking import mark_stale
from medcon.trajectories.patients import forgetting_key

_STALE_NOTE = b"Trained on patients who have since been forgotten. Train again, then delete it.\n"


def run(job: Job, subject_ids: Sequence[str]) -> None:
    output, subjects = job.output, sorted({subject.strip() for subject in subject_ids})
    with lock_after(output, "build") as built:
        write_forgotten(output, read_forgotten(output) | set(map(forgetting_key, subjects)))
        _mark_models(output, subjects)  # first, while the versions that they read are still there
        built = _remove_from_build(output, built, subjects)
        counted = find_manifest(output, "count")
        is_current = counted is not None and counted.upstream == built.fingerprint
        pins = built.tables | _remove_from_vectors(output, subjects)
        _erase_all_but(output, pins | counted.tables if counted and is_current else pins)
        if counted and not is_current:
            count.run(Job(None, output, with_values(job.settings, counted.settings)))
        _tag_stale_models(output)  # last, so that a tracking server that is down keeps no row


def _mark_models(output: UPath, subjects: list[str]) -> None:
    """A model's folder never changes, so the mark lies beside it."""
    runs = _model_runs(output)
    pins = {run: Pin(**store.read_model_manifest(run)["tables"]["trajectories"]) for run in runs}
    tainted = {pin for pin in set(pins.values()) if _trained_on(output, pin, subjects)}
    for run in (run for run in runs if pins[run] in tainted):
        write_atomically(store.stale_mark(run), _STALE_NOTE)


def _tag_stale_models(output: UPath) -> None:
    stale = [run for run in _model_runs(output) if store.stale_mark(run).exists()]
    mark_stale(output, [run.name for run in stale])
    if stale:
        log.warning(
            "Models now stale: %d. To replace them: medcon train --output %s", len(stale), output
        )


def _model_runs(output: UPath) -> list[UPath]:
    return [run for name in output.glob("models/*") for run in store.finished_runs(name)]


def _trained_on(output: UPath, trajectories: Pin, subjects: list[str]) -> bool:
    not_tested = pc.field("split") != "test"
    try:
        return bool(_find(output, "trajectories", trajectories, subjects, not_tested))
    except (MedconError, FileNotFoundError):
        return True  # that version has been erased, so it cannot be ruled out


def _remove_from_build(output: UPath, built: Manifest, subjects: list[str]) -> Manifest:
    found = _find(output, "visits", built.tables["visits"], subjects)
    patients = len(set(found))
    log.info("Patients found in the current tables: %d of %d", patients, len(subjects))
    if not found:
        return built
    with step("Rewriting the tables"):
        tables = _tables_without(output, built, subjects)
    cohort = built.details["cohort"]
    cohort = {
        "patients": cohort["patients"] - patients,
        "visits": cohort["visits"] - len(found),
        "tokens": build.count_tokens(output, tables["trajectories"]),
    }
    digest = fingerprint(built.fingerprint, sorted(read_forgotten(output)))
    built = replace(
        built, fingerprint=digest, tables=tables, details=built.details | {"cohort": cohort}
    )
    write_manifest(output, built)
    return built


def _tables_without(output: UPath, built: Manifest, subjects: list[str]) -> dict[str, Pin]:
    settings, pins = with_values(Settings(), built.settings), dict(built.tables)
    for name in "visits", "events":
        pins[name] = _rewrite(output, name, pins[name], subjects)
    if settings.build.level == "patient":  # whose choice of tokens depends on every patient
        return pins | {"trajectories": patient_level.write_trajectories(output, pins, settings)}
    return pins | {"trajectories": _rewrite(output, "trajectories", pins["trajectories"], subjects)}


def _remove_from_vectors(output: UPath, subjects: list[str]) -> dict[str, Pin]:
    """The tables that `medcon embed` has written."""
    names = (n for n in _vector_tables(output) if any((output / n).glob("_delta_log/*.json")))
    return {name: _rewrite(output, name, newest_pin(output, name), subjects) for name in names}


def _erase_all_but(output: UPath, pins: dict[str, Pin]) -> None:
    """Old versions, and what killed runs have left. Delta's log itself holds no cell of any row."""
    names = {"trajectories", "vocabulary", *MATRIX_OF.values(), *pins, *_vector_tables(output)}
    for name in names:
        if name in pins:
            restore(output, name, pins[name])
        erase_other_versions(output, name, pins.get(name))
    remove_folder(output / "checkpoints")


def _vector_tables(output: UPath) -> list[str]:
    folders = (f for f in output.glob("vectors/*/*") if f.name in ("patients", "visits"))
    return ["/".join(folder.parts[-3:]) for folder in folders]


def _find(
    output: UPath, name: str, pin: Pin, subjects: list[str], also: pc.Expression | None = None
) -> list[str]:
    """The id in each of their rows."""
    theirs = pc.field("subject_id").isin(subjects)
    rows = read_arrow(output, name, pin, ["subject_id"], theirs if also is None else theirs & also)
    return rows["subject_id"].to_pylist()


def _rewrite(output: UPath, name: str, pin: Pin, subjects: list[str]) -> Pin:
    """Only the files that name them. Not a DELETE, whose condition Delta would log, ids and all."""
    parts = table_parts(output, name, pin)
    cleared = [_cleared(output, part, subjects) for part in parts]
    if cleared == parts:
        return pin
    return commit_parts(output, name, table_schema(output, name, pin), cleared)


def _cleared(output: UPath, part: Part, subjects: list[str]) -> Part:
    file = output / part.table / part.file
    if listed_values(file, "subject_id").isdisjoint(subjects):
        return part
    rows = read_part(file)  # not coded, or the new file's dictionaries would keep their values
    return write_part(output, part.table, rows.filter(~pc.field("subject_id").isin(subjects)))
