"""From `trajectories` to the vocabulary and the count matrices that the chosen models read."""

from dataclasses import asdict, replace
from functools import partial
from typing import TYPE_CHECKING

import pyarrow as pa
from upath import UPath

from medcon.counts import rows
from medcon.counts.pairs import MATRIX_OF, PairCounter
from medcon.counts.vocabulary import MOST_TOKENS, Vocabulary, choose_vocabulary
from medcon.lake.commit import commit_parts, commit_rows
from medcon.lake.lock import lock_after
from medcon.lake.manifest import Manifest, Pin, fingerprint, read_manifest
from medcon.lake.parts import write_part
from medcon.lake.tables import is_up_to_date, publish, read_arrow
from medcon.progress import log, step
from medcon.stages.job import Job
from medcon.stages.tasks import is_large, trajectory_tasks

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

#: A large matrix is written in enough files for workers to take whole ones.
_FILES_WHEN_LARGE = 16


def run(job: Job) -> None:
    with lock_after(job.output, "build") as build:
        manifest = _counted_so_far(job, build)
        wanted = {MATRIX_OF[model] for model in job.settings.models if model in MATRIX_OF}
        missing = sorted(wanted - set(manifest.tables))
        if manifest.tables and not missing:
            log.info("The counts are up to date")
            return
        publish(job.output, _count(job, build, manifest, missing))


def read_vocabulary(output: UPath, manifest: Manifest) -> tuple[Vocabulary, dict[str, str]]:
    """The vocabulary, and the descriptions of those tokens that have one."""
    table = read_arrow(output, "vocabulary", manifest.tables["vocabulary"]).sort_by("token_id")
    vocabulary = _as_vocabulary(table)
    described = zip(vocabulary.tokens, table["description"].to_pylist(), strict=True)
    return vocabulary, {token: text for token, text in described if text}


def _counted_so_far(job: Job, build: Manifest) -> Manifest:
    """Which matrices exist is no part of the fingerprint, so that adding one stales no model."""
    everything = asdict(job.settings)
    settings = {name: everything[name] for name in ("seed", "vocabulary", "context")}
    digest = fingerprint(build.fingerprint, settings)
    fresh = Manifest("count", digest, settings, build.fingerprint, {})
    done = (
        read_manifest(job.output, "count") if is_up_to_date(job.output, "count", digest) else fresh
    )
    models = dict.fromkeys([*done.settings.get("models", ()), *job.settings.models])
    return replace(done, settings=settings | {"models": list(models)})


def _count(job: Job, build: Manifest, manifest: Manifest, matrices: list[str]) -> Manifest:
    from medcon.counts.on_spark import count_pairs

    spark, tasks = trajectory_tasks(job.output, build)
    if not manifest.tables:
        with step("Counting tokens"):
            pin = _write_vocabulary(job, build, _choose_vocabulary(spark, tasks, job))
        manifest = replace(manifest, tables={"vocabulary": pin})
    vocabulary, _ = read_vocabulary(job.output, manifest)
    log.info("The vocabulary has %s tokens", f"{len(vocabulary):,}")
    tables = dict(manifest.tables)
    if matrices:
        counter = PairCounter(vocabulary, job.settings.context, job.settings.seed)
        most_files = max(_FILES_WHEN_LARGE, 4 * len(tasks)) if is_large(build) else 1
        with step(f"Counting {', '.join(matrices)}"):
            write = partial(write_part, job.output)
            parts = count_pairs(spark, tasks, matrices, counter, most_files, write)
        tables |= {name: commit_parts(job.output, name, rows.SCHEMA, parts) for name in matrices}
    details = {"vocabulary": len(vocabulary), "training_tokens": int(vocabulary.counts.sum())}
    return replace(manifest, tables=tables, details=details)


def _choose_vocabulary(spark: "SparkSession", tasks: list[list[UPath]], job: Job) -> Vocabulary:
    from medcon.counts.on_spark import count_tokens

    rules, seen = job.settings.vocabulary, count_tokens(spark, tasks)
    common = (seen["count"] >= rules.min_count) & (seen["patients"] >= rules.min_patients)
    # Past the limit the vocabulary is refused, so the driver need not fetch the rest.
    fetched = seen.where(common).limit(2 * MOST_TOKENS).toArrow()
    return choose_vocabulary(_as_vocabulary(fetched), rules)


def _write_vocabulary(job: Job, build: Manifest, vocabulary: Vocabulary) -> Pin:
    titles = read_arrow(job.output, "descriptions", build.tables["descriptions"]).to_pydict()
    title_of = dict(zip(titles["token"], titles["description"], strict=True))
    columns = {
        "token_id": pa.array(range(len(vocabulary)), pa.int32()),
        "token": vocabulary.tokens,
        "count": vocabulary.counts,
        "patients": vocabulary.patients,
        "description": pa.array(map(title_of.get, vocabulary.tokens), pa.string()),
    }
    return commit_rows(job.output, "vocabulary", pa.record_batch(columns))


def _as_vocabulary(table: pa.Table) -> Vocabulary:
    counts, patients = (table[name].to_numpy() for name in ("count", "patients"))
    return Vocabulary(table["token"].to_pylist(), counts, patients)
