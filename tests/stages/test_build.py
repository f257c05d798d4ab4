import csv
import gzip
import os
import shutil
import signal
import subprocess
import sys
import time
from collections import Counter
from contextlib import suppress
from itertools import islice

import pytest

from medcon.errors import MedconError
from medcon.lake.manifest import read_manifest
from medcon.lake.tables import read_arrow
from medcon.stages import build
from medcon.storage import locate
from medcon.terminology.gem import read_code_map
from medcon.trajectories import plan
from tests.in_memory import build_in_memory
from tests.oracle import expected_trajectories
from tests.through_spark import read_table
from tests.tiny_mimic import lab, stay, write_mimic

TABLES = ("visits", "events", "trajectories")


def rows(output, name):
    pin = read_manifest(locate(output), "build").tables[name]
    return by_visit(read_arrow(locate(output), name, pin).to_pylist())


def by_visit(records):
    return sorted(records, key=lambda record: record["visit_id"])


def snapshot(output):
    return {file: file.read_bytes() for file in output.rglob("*") if file.is_file()}


@pytest.fixture(scope="module")
def demo(spark, shared, make_job, tmp_path_factory):
    """The real demo, in several buckets, as a large input would be."""
    gem = f"build.procedure_gem={shared / 'terminology/gem_i9pcs.txt'}"
    job = make_job(shared / "data/mimic-iv-demo-2.2", tmp_path_factory.mktemp("demo"), gem)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(plan, "BUCKET_BYTES", 2**20)
        build.run(job)
    return job


def test_the_demo_cohort(demo):
    trajectories = rows(demo.output, "trajectories")
    splits = {(row["subject_id"], row["split"]) for row in trajectories}
    assert (len(trajectories), len(splits), len(dict(splits))) == (275, 100, 100)
    counts = Counter(token for row in trajectories for token in row["tokens"])
    assert (counts["LBL_LONG"], counts["LBL_READM"], counts["LBL_DEAD"]) == (91, 53, 24)
    assert counts["MED_A07AA09"] and counts["MED_J01XA01"]
    details = read_manifest(demo.output, "build").details
    assert details["cohort"] == {"patients": 100, "visits": 275, "tokens": counts.total()}
    drugs = details["coverage"]["drugs to ATC"]
    assert drugs["mapped"] >= 0.95 * drugs["rows"]


def test_the_demo_equals_the_oracle(demo):
    names = {"DIA": "icd9_diagnoses.csv", "PRO": "icd9_procedures.csv"}
    maps = {kind: read_code_map(demo.output / "code_maps" / name) for kind, name in names.items()}
    expected = expected_trajectories(demo.input / "hosp", maps)
    for row in rows(demo.output, "trajectories"):
        tokens, groups = iter(row["tokens"]), expected.pop(row["visit_id"])
        assert [sorted(islice(tokens, len(group))) for group in groups] == list(map(sorted, groups))
        assert not list(tokens)
    assert not expected


def test_every_row_of_the_demo_is_accounted_for(demo):
    accounts = read_manifest(demo.output, "build").details["accounts"]
    for table, account in accounts.items():
        with gzip.open(demo.input / "hosp" / f"{table}.csv.gz", "rt", newline="") as file:
            in_file = sum(1 for _ in csv.DictReader(file))
        assert in_file == account["read"] == account["kept"] + sum(account["left_out"].values())
    written = {(row["visit_id"], row["kind"], row["rank"]) for row in rows(demo.output, "events")}
    kinds = Counter(kind for _, kind, _ in written)
    for kind, table in {"LAB": "labevents", "MED": "prescriptions", "LOC": "transfers"}.items():
        assert kinds[kind] == accounts[table]["kept"]


def test_the_tables_do_not_depend_on_the_buckets(demo):
    whole = build_in_memory(demo.input, f"build.procedure_gem={demo.settings.build.procedure_gem}")
    assert len(list(demo.output.glob("events/*.parquet"))) == 3
    for name in TABLES:
        assert rows(demo.output, name) == by_visit(getattr(whole, name))


def test_spark_reads_what_arrow_wrote(spark, demo):
    pin = read_manifest(demo.output, "build").tables["trajectories"]
    through_spark = read_table(spark, demo.output, "trajectories", pin).toArrow().to_pylist()
    assert by_visit(through_spark) == rows(demo.output, "trajectories")


def test_an_unchanged_build_is_skipped(demo):
    before = snapshot(demo.output)
    build.run(demo)
    assert snapshot(demo.output) == before


def test_a_refresh_renames_nothing(spark, make_job, tmp_path):
    def tokens(output, *overrides):
        build.run(make_job(tmp_path / "in", tmp_path / output, "build.test_share=0", *overrides))
        return [row["token"] for row in rows(tmp_path / output, "events")]

    write_mimic(tmp_path / "in", diagnoses_icd=["1,10,1,9059,9", "1,10,2,S78019S,10"])
    assert tokens("out") == ["DIA_S78019S"] * 2
    write_mimic(tmp_path / "in", diagnoses_icd=["1,10,1,9059,9", "1,10,2,S88919S,10"])
    assert build_in_memory(tmp_path / "in").tokens(10, "DIA") == ["DIA_S88919S"] * 2
    assert tokens("out") == ["DIA_S78019S", "DIA_S88919S"]
    shutil.move(tmp_path / "out/code_maps", tmp_path / "maps")
    assert tokens("out", f"build.code_maps={tmp_path / 'maps'}")[0] == "DIA_S78019S"
    assert len(list(tmp_path.glob("out/events/*.parquet"))) == 2  # this build's, and the last one's


def cut_off(folder):
    labs = [lab(number, "2150-01-11") for number in range(30_000)]
    file = write_mimic(folder, labevents=labs) / "hosp/labevents.csv.gz"
    file.write_bytes(file.read_bytes()[:-20])


@pytest.mark.parametrize(
    "spoil, message",
    [
        (cut_off, "labevents.csv.gz is cut off"),
        (lambda folder: (folder / "hosp/transfers.csv.gz").unlink(), "has no table transfers"),
        (
            lambda folder: (folder / "hosp/patients.csv").write_text("subject_id\n"),
            "no column gender",
        ),
        (lambda folder: write_mimic(folder, admissions=[]), "holds no visits"),
        (shutil.rmtree, "does not exist"),
    ],
)
def test_bad_input_leaves_the_earlier_output_untouched(built, make_job, tmp_path, spoil, message):
    output = shutil.copytree(built.output, tmp_path / "out")
    before = snapshot(output)
    spoil(write_mimic(tmp_path / "in"))
    with pytest.raises(MedconError, match=message):
        build.run(make_job(tmp_path / "in", output))
    assert snapshot(output) == before


def test_a_folder_of_the_users_own_is_not_taken_over(make_job, tmp_path):
    (tmp_path / "events").mkdir()
    with pytest.raises(MedconError, match="events was not made by medcon"):
        build.run(make_job(write_mimic(tmp_path), tmp_path))


def start(source, output, **variables):
    command = [sys.executable, "-m", "medcon", "build", "--input", source, "--output", output]
    return subprocess.Popen(
        command,
        stderr=subprocess.PIPE,
        text=True,
        env=os.environ | variables,
        start_new_session=True,
    )


@pytest.mark.slow
def test_a_cut_off_file_gives_one_message_and_no_trace(tmp_path):
    cut_off(tmp_path)
    process = start(tmp_path, tmp_path / "out")
    printed = process.communicate()[1]
    assert process.returncode == 1
    assert printed.count("labevents.csv.gz is cut off") == 1
    assert "Traceback" not in printed and "\tat " not in printed


@pytest.mark.slow
def test_two_runs_at_once_build_once_in_any_time_zone(tmp_path):
    """02:01 on that day does not exist in New York."""
    source = write_mimic(
        tmp_path / "in",
        admissions=[stay(10, "2174-03-13 02:01:00", "2174-03-20 02:31:00")],
        labevents=[lab(1, "2174-03-13 02:01:00")],
    )
    runs = [start(source, tmp_path / "out", TZ="America/New_York") for _ in range(2)]
    printed = "".join(run.communicate()[1] for run in runs)
    assert [run.returncode for run in runs] == [0, 0]
    assert printed.count("The build is up to date") == 1
    expected = build_in_memory(source)
    assert str(expected.events[0]["time"]) == "2174-03-13 02:01:00"
    assert all(rows(tmp_path / "out", name) == getattr(expected, name) for name in TABLES)


@pytest.mark.slow
def test_a_build_killed_at_any_stage_harms_nothing(built, make_job, tmp_path):
    output = shutil.copytree(built.output, tmp_path / "out")
    source = write_mimic(tmp_path / "in", labevents=[lab(1, "2150-01-11")])
    before = {name: rows(output, name) for name in TABLES}
    for sign in "Reading", "events/*.parquet", "*/_delta_log/*.json":
        files = set(output.glob(sign))
        process = start(source, output)
        if sign == "Reading":
            next(line for line in process.stderr if sign in line)
        while sign != "Reading" and set(output.glob(sign)) == files and process.poll() is None:
            time.sleep(0.002)
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        assert process.wait() == -signal.SIGKILL
        assert {name: rows(output, name) for name in TABLES} == before
    build.run(make_job(source, output))
    unbroken = build_in_memory(source)
    assert all(rows(output, name) == getattr(unbroken, name) for name in TABLES)
