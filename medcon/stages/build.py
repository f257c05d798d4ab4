"""From a source's files to the Delta tables `visits`, `events` and `trajectories`."""

import json
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from pyspark import StorageLevel
from pyspark.sql import DataFrame
from upath import UPath

from medcon import __version__
from medcon.config import Settings
from medcon.errors import require
from medcon.lake.commit import commit_parts
from medcon.lake.forgotten import read_forgotten
from medcon.lake.lock import lock
from medcon.lake.manifest import Manifest, Pin, fingerprint
from medcon.lake.parts import Part, read_part, write_part
from medcon.lake.session import spark_session
from medcon.lake.tables import is_up_to_date, publish, table_files
from medcon.progress import log, step
from medcon.sources.contract import Source, open_source
from medcon.sources.reader import read_header
from medcon.stages import patient_level
from medcon.stages.code_maps import Terminologies, stored_maps, write_maps
from medcon.stages.job import Job
from medcon.storage import write_atomically
from medcon.terminology.gem import CodeMap
from medcon.terminology.titles import titles_of
from medcon.trajectories import account, plan, schemas, survey, transforms
from medcon.trajectories.assemble import PART, TOKENS, Assembly
from medcon.trajectories.coding import MAPPINGS, Coder, read_descriptions
from medcon.trajectories.packets import Packet, unpack
from medcon.trajectories.patient_tokens import diagnosis_titles
from medcon.trajectories.scan import Scan

#: What `medcon synth` writes beside its tables, for the evaluation.
SYNTHETIC_FILES = ("truth.csv", "SYNTHETIC.txt")


@dataclass(frozen=True)
class _Inputs:
    """All that decides a build."""

    root: UPath
    source: Source
    settings: Settings
    terminologies: Terminologies
    forgotten: frozenset[str]
    code_maps: dict[str, CodeMap]

    def digest(self) -> str:
        tables = (*self.source.tables, *self.source.dictionaries)
        files = [*(file for table in tables for file in table.files), *self.source.lookups]
        stamps = [(file, (stat := file.stat()).st_size, stat.st_mtime) for file in files]
        parts = (_own_settings(self.settings), self.terminologies.digest(), sorted(self.forgotten))
        return fingerprint(__version__, stamps, *parts)


def run(job: Job) -> None:
    assert job.input is not None
    source = _open_checked(job.input, job.settings)
    terminologies = Terminologies.load(job.settings.build)
    with lock(job.output):
        _claim(job.output)
        maps = stored_maps(job.output, job.settings.build)
        inputs = _Inputs(
            job.input, source, job.settings, terminologies, read_forgotten(job.output), maps
        )
        digest = inputs.digest()
        if is_up_to_date(job.output, "build", fingerprint(digest, maps)):
            log.info("The build is up to date")
            return
        tables, details, maps = _build(inputs, job.output)
        write_maps(job.output, maps, terminologies.drug_file)
        _copy_synthetic_files(job.input, job.output)
        settings = _own_settings(job.settings)
        manifest = Manifest("build", fingerprint(digest, maps), settings, None, tables, details)
        publish(job.output, manifest)
    _report(details, has_procedure_map="PRO" in maps)


def count_tokens(output: UPath, trajectories: Pin) -> int:
    files = table_files(output, "trajectories", trajectories)
    lists = (read_part(file, ["tokens"], coded=["tokens"])["tokens"] for file in files)
    return sum(len(pc.list_flatten(tokens)) for tokens in lists)


def _open_checked(root: UPath, settings: Settings) -> Source:
    """A missing table or column is reported before Spark starts."""
    require(root.exists(), f"The input {root} does not exist")
    source = open_source(root, settings.source)
    for table in (*source.tables, *source.dictionaries):
        for file in table.files[:1]:
            read_header(file, table.required)
    return source


def _claim(output: UPath) -> None:
    """A build replaces what lies in its tables' folders, so they must be medcon's own."""
    if not (output / "manifests").exists():
        for name in (*schemas.of_level("visit"), "descriptions"):
            require(
                not (output / name).exists(),
                f"{output / name} was not made by medcon; choose another --output",
            )
        write_atomically(output / "manifests" / ".claimed", b"")


def _build(
    inputs: _Inputs, output: UPath
) -> tuple[dict[str, Pin], dict[str, Any], dict[str, CodeMap]]:
    """Nothing is written until all the input has been read and found sound."""
    source, settings = inputs.source, inputs.settings
    with ThreadPoolExecutor(1) as background:
        coder = Coder(inputs.terminologies.drugs)
        reading = background.submit(read_descriptions, source.dictionaries, coder)
        with _records(inputs) as records:
            with step("Reading the source tables"):
                told = transforms.collect_packets(records, account.TALLY, account.FAULT)
                needs, descriptions = account.add_up(told).about("needs"), reading.result()
            fitted = _fit(records, needs, inputs)
            assembly = Assembly(settings, fitted, source.lists_visits, source.records_deaths)
            with step("Assembling visits"):
                assembled = transforms.assemble_buckets(records, assembly, output)
                told += transforms.collect_packets(assembled, account.TALLY, TOKENS, PART)
    details = _details(told, inputs)
    described = _description_rows(told, descriptions, settings.build.level)
    tables = _commit(told, described, output, settings)
    if settings.build.level == "patient":
        with step("Joining each patient's visits"):
            tables["trajectories"] = patient_level.write_trajectories(output, tables, settings)
            details["cohort"]["tokens"] = count_tokens(output, tables["trajectories"])
    return tables, details, fitted.code_maps


@contextmanager
def _records(inputs: _Inputs) -> Iterator[DataFrame]:
    """Kept on the executors' disks, so that the files are read once for all three actions."""
    files = plan.source_files(inputs.source)
    spark = spark_session(input_bytes=plan.total_size(files))
    tasks, buckets = plan.divide(files, spark.sparkContext.defaultParallelism)
    scan = Scan(buckets, inputs.terminologies.drugs, inputs.forgotten)
    records = transforms.group_by_bucket(transforms.scan_files(spark, tasks, scan), buckets)
    try:
        yield records.persist(StorageLevel.DISK_ONLY)
    finally:
        records.unpersist(blocking=True)


def _fit(records: DataFrame, needs: Mapping[str, int], inputs: _Inputs) -> survey.Fitted:
    gems = {
        kind: gem
        for kind, gem in inputs.terminologies.gems.items()
        if gem and kind in needs and kind not in inputs.code_maps
    }
    counts = survey.SCHEMA.empty_table()
    if gems or "ranges" in needs:
        with step("Surveying the training patients"):
            counts = transforms.survey_training(records, inputs.settings).toArrow()
    return survey.fit(counts, gems, inputs.code_maps)


def _details(told: list[Packet], inputs: _Inputs) -> dict[str, Any]:
    details = account.summarise(account.add_up(told), [t.name for t in inputs.source.tables])
    lines = [f"{inputs.root} holds no visits:", *account.describe(details)]
    require(details["cohort"]["visits"], "\n".join(lines))
    return details


def _description_rows(told: list[Packet], own: Mapping[str, str], level: str) -> pa.RecordBatch:
    listed = [unpack(packet.content)["token"] for packet in told if packet.shape == TOKENS]
    tokens = sorted(pa.chunked_array(listed).unique().to_pylist())
    known = diagnosis_titles() if level == "patient" else {}
    known |= {token: own[token] for token in tokens if token in own}
    known |= titles_of(token for token in tokens if token not in own)
    return pa.record_batch([list(known), list(known.values())], schemas.DESCRIPTIONS)


def _commit(
    told: list[Packet], descriptions: pa.RecordBatch, output: UPath, settings: Settings
) -> dict[str, Pin]:
    parts = [Part(*json.loads(packet.content)) for packet in told if packet.shape == PART]
    parts.append(write_part(output, "descriptions", descriptions))
    tables = schemas.of_level(settings.build.level) | {"descriptions": schemas.DESCRIPTIONS}
    return {name: commit_parts(output, name, schema, parts) for name, schema in tables.items()}


def _own_settings(settings: Settings) -> dict[str, Any]:
    return {
        "seed": settings.seed,
        "source": asdict(settings.source),
        "build": asdict(settings.build),
    }


def _copy_synthetic_files(root: UPath, output: UPath) -> None:
    folder = root.parent if root.name == "hosp" else root
    is_synthetic = folder.is_dir() and (folder / "SYNTHETIC.txt").exists()
    for name in SYNTHETIC_FILES:
        if is_synthetic and (folder / name).exists():
            write_atomically(output / name, (folder / name).read_bytes())
        elif (output / "SYNTHETIC.txt").exists():
            (output / name).unlink(missing_ok=True)


def _report(details: dict[str, Any], has_procedure_map: bool) -> None:
    for line in account.describe(details):
        log.info("%s", line)
    if MAPPINGS["PRO", "ICD9"] in details["coverage"] and not has_procedure_map:
        log.warning(
            "ICD-9 procedures stay PRO_ICD9:<code>. To map them, download CMS's 2018 ICD-10-PCS "
            "General Equivalence Mappings and run: medcon setup --procedure-gem FILE"
        )
