"""Each source on real files, against counts made here with pandas."""

import subprocess
import sys
from collections import Counter
from functools import cache
from pathlib import Path

import pandas as pd
import pytest

from medcon.errors import MedconError
from tests.in_memory import build_in_memory

EXAMPLES = Path(__file__).resolve().parents[2] / "examples"
FOLDERS = {
    "mimic3": "mimic-iii-demo-1.4",
    "mimic4": "mimic-iv-demo-2.2",
    "meds": "mimic-iv-demo-meds",
    "omop": "mimic-iv-demo-omop",
}


@pytest.fixture(scope="module")
def demo(shared):
    return cache(lambda it: build_in_memory(shared / "data" / FOLDERS[it], f"source.format={it}"))


@pytest.mark.parametrize("source", ["mimic3", "meds", "omop"])
def test_every_row_is_accounted_for(demo, source):
    built = demo(source)
    for table in built.source.tables:
        read = pd.read_parquet if source == "meds" else lambda it: pd.read_csv(it, usecols=[0])
        account = built.details["accounts"][table.name]
        rows = sum(len(read(str(file))) for file in table.files)
        assert rows == account["read"] == account["kept"] + sum(account["left_out"].values())
    assert built.details["cohort"]["patients"] == 100


@pytest.mark.parametrize("source", FOLDERS)
def test_the_wrong_source_is_told_the_right_one(shared, source):
    wrong = "omop" if source == "mimic4" else "mimic4"
    with pytest.raises(MedconError, match=f"looks like --source {source}"):
        build_in_memory(shared / "data" / FOLDERS[source], f"source.format={wrong}")


def test_mimic3(demo, shared):
    built = demo("mimic3")
    stays = pd.read_csv(shared / "data" / FOLDERS["mimic3"] / "ADMISSIONS.csv.gz")
    died = {it["visit_id"] for it in built.visits if it["died_in_hospital"]}
    assert died == set(stays.hadm_id[stays.hospital_expire_flag == 1].astype(str))
    assert max(it["age"] for it in built.visits) == 91
    assert built.tokens(142345, "DEM", "DIA")[:4] == ["DEM_F", "DEM_BLACK", "DEM_ELDER", "DIA_A419"]
    drugs = [it for it in built.events if it["kind"] == "MED"]
    assert all(it["known_at"].hour == 23 for it in drugs)
    assert "PNEU25I" in {it["formulary_code"] for it in drugs}


def test_meds_agrees_with_the_tables_that_it_came_from(demo, shared):
    def stays(built):
        facts = ("start", "end", "sex", "race", "age", "dead", "readmitted", "long_stay")
        admissions = (it for it in built.visits if it["class"] == "admission")
        return {it["visit_id"]: [it[fact] for fact in facts] for it in admissions}

    assert stays(demo("meds")) == stays(demo("mimic4"))
    splits = pd.read_parquet(shared / "data" / FOLDERS["meds"] / "metadata/subject_splits.parquet")
    held_out = {it["subject_id"] for it in demo("meds").visits if it["split"] == "test"}
    assert held_out == set(splits.subject_id[splits.split == "held_out"].astype(str))


def test_omop_finds_the_icd_codes_without_a_concept_table(demo):
    def codes(built):
        billed = (it for it in built.events if it["system"] in ("ICD9", "ICD10"))
        return {(it["kind"], it["system"], it["code"]) for it in billed}

    assert len(codes(demo("omop"))) > 1000
    assert codes(demo("omop")) <= codes(demo("mimic4"))


def test_omop_has_no_diagnosis_more_often_than_the_tables_that_it_came_from(demo):
    def diagnoses(built):
        return Counter(it["code"] for it in built.events if it["system"] == "ICD10")

    assert diagnoses(demo("omop")) <= diagnoses(demo("mimic4"))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("script", "data", "patients", "visits"),
    [
        ("nhds_to_events.py", "nhds-2010/nhds2010.csv.gz", 151_551, 151_551),
        ("desynpuf_to_events.py", "desynpuf-inpatient", 58_460, 102_841),
    ],
)
def test_examples(shared, tmp_path, script, data, patients, visits):
    subprocess.run(
        [sys.executable, EXAMPLES / script, shared / "data" / data, tmp_path], check=True
    )
    details = build_in_memory(tmp_path, "source.format=events").details
    assert (details["cohort"]["patients"], details["cohort"]["visits"]) == (patients, visits)
    assert details["accounts"]["events"]["left_out"] == {}


@pytest.mark.slow
def test_one_code_map_gives_mimic4_and_meds_the_same_diagnoses(spark, make_job, shared, tmp_path):
    from medcon.lake.manifest import read_manifest
    from medcon.lake.tables import read_arrow
    from medcon.stages import build

    def diagnoses(source, *overrides):
        folder = shared / "data" / FOLDERS[source]
        job = make_job(folder, tmp_path / source, f"source.format={source}", *overrides)
        build.run(job)
        pin = read_manifest(job.output, "build").tables["events"]
        events = read_arrow(job.output, "events", pin).to_pandas().query("kind == 'DIA'")
        return sorted(zip(events.visit_id, events.token, strict=True))

    expected = diagnoses("mimic4")
    assert len(expected) > 4500
    assert diagnoses("meds", f"build.code_maps={tmp_path / 'mimic4/code_maps'}") == expected
