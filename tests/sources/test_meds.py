from datetime import datetime, timedelta

import pandas as pd
import pytest

from medcon.errors import MedconError
from medcon.sources import reader
from medcon.sources.meds_codes import coding_of
from tests.in_memory import build_in_memory


def day(number):
    return datetime(2020, 1, 1, 8) + timedelta(days=number)


@pytest.fixture
def build(tmp_path):
    def build(rows, subject="subject_id", **metadata):
        for folder in ("data/train", "metadata"):
            (tmp_path / folder).mkdir(parents=True, exist_ok=True)
        table = pd.DataFrame([{subject: s, "time": t, "code": c, **x} for s, t, c, x in rows])
        table.to_parquet(tmp_path / "data/train/0.parquet")
        for name, columns in metadata.items():
            pd.DataFrame(columns).to_parquet(tmp_path / f"metadata/{name}.parquet")
        return build_in_memory(tmp_path, "source.format=meds")

    return build


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("DIAGNOSIS//ICD//9//4019", ("DIA", "ICD9", "4019")),
        ("PROCEDURE//ICD//10//0DTJ4ZZ", ("PRO", "ICD10", "0DTJ4ZZ")),
        ("DIAGNOSIS//ICD10CM//I50.9", ("DIA", "ICD10", "I50.9")),
        ("ICD9Proc/07.44", ("PRO", "ICD9", "07.44")),
        ("LAB//RESULT//51221//%", ("LAB", None, "51221")),
        ("MEDICATION//START//Heparin", ("MED", "DRUG", "Heparin")),
        ("MEDICATION//ATC//B01AB01", ("MED", "ATC", "B01AB01")),
        ("PROCEDURE//START//225459", ("PRO", "LOCAL", "225459")),
        ("SNOMED/44054006", (None, "SNOMED", "44054006")),
        ("SNOMED//44054006//start", (None, "SNOMED", "44054006")),
        ("MEDICATION//STARTED//ASPIRIN 81 MG", ("MED", "DRUG", "ASPIRIN 81 MG")),
        ("LAB//RESULT//sodium//mmol/L", ("LAB", None, "sodium//mmol/L")),
        ("EYE_COLOR//BROWN", (None, None, "EYE_COLOR//BROWN")),
    ],
)
def test_conventions_of_codes(code, expected):
    assert coding_of(code) == expected


def test_admissions_without_ids_are_paired_across_batches(build, monkeypatch, tmp_path):
    rows = [
        (1, None, "GENDER//F", {}),
        (1, datetime(1990, 1, 1), "MEDS_BIRTH", {}),
        (1, day(-0.2), "ED_REGISTRATION", {}),
        (1, day(-0.1), "ECG", {}),
        (1, day(0), "ADMISSION//CARDIAC", {}),
        (1, day(8), "ICD10CM/I50.9", {}),
        (1, day(8), "DISCHARGE", {}),
        (1, day(20), "ADMISSION//CARDIAC", {}),
        (1, day(40), "DISCHARGE", {}),
        (1, day(40), "MEDS_DEATH", {}),
        (2, day(30), "DISCHARGE", {}),
    ]
    built = build(rows)
    first, second = (row["tokens"] for row in built.trajectories)
    assert first == ["LBL_ALIVE", "LBL_READM", "LBL_LONG", "DEM_F", "DEM_ADULT", "DIA_I509", "ECG"]
    assert second[:3] == ["LBL_DEAD", "LBL_AWAY", "LBL_LONG"]
    assert built.details["accounts"]["data"]["left_out"]["no visit id"] == 1

    def row_by_row(batches):
        return (batch.slice(row, 1) for batch in batches for row in range(len(batch)))

    monkeypatch.setattr(reader, "_gathered", row_by_row)
    assert build(rows).trajectories == built.trajectories


def spans(built):
    return [(it["start"], it["end"]) for it in built.visits if it["class"] == "admission"]


@pytest.mark.parametrize("tied", [("ADMISSION", "DISCHARGE"), ("DISCHARGE", "ADMISSION")])
def test_marks_at_one_time_pair_in_either_order(build, tied):
    marks = [(0, "ADMISSION"), *((3, code) for code in tied), (5, "DISCHARGE")]
    marks += [(9, code) for code in tied]
    built = build([(1, day(number), code, {}) for number, code in marks])
    assert spans(built) == [(day(0), day(3)), (day(3), day(5)), (day(9), day(9))]


def test_a_discharge_ends_the_admission_and_no_visit_within_it(build):
    marks = [(0, "ADMISSION"), (1, "Visit/OP"), (4, "DISCHARGE"), (4, "DISCHARGE//DIED")]
    built = build([(1, day(number), code, {}) for number, code in marks])
    assert (spans(built), built.visits[0]["died_in_hospital"]) == ([(day(0), day(4))], True)


def test_the_omop_table_of_a_row_says_what_is_a_visit(build):
    rows = [
        (1, day(0), "Race/2.06", {}),
        (1, day(0), "Visit/ER", {"visit_id": 9, "end": day(1), "table": "visit_detail"}),
        (1, day(0), "CMS Place of Service/21", {"visit_id": 9, "end": day(8), "table": "visit"}),
        (1, day(20), "NUCC/261Q00000X", {"visit_id": 10, "end": day(21), "table": "visit"}),
    ]
    built = build(rows)
    assert spans(built) == [(day(0), day(8))]
    assert (built.visit(10)["end"], built.tokens(10)) == (day(21), ["DEM_ASIAN"])


def test_a_dataset_without_any_death_says_nothing_of_survival(build):
    stay = [(1, day(0), "ADMISSION", {}), (1, day(1), "DISCHARGE", {})]
    assert build(stay).visits[0]["dead"] is None
    assert build([*stay, (2, day(0), "MEDS_DEATH//ICD10CM/I21", {})]).visits[0]["dead"] is False


def test_a_patient_in_two_splits_is_held_out(build):
    splits = {"subject_id": [1, 1, 2], "split": ["train", "held_out", "Dev"]}
    built = build([(1, day(0), "A", {}), (2, day(0), "A", {})], subject_splits=splits)
    assert [it["split"] for it in built.visits] == ["test", "validation"]


def test_an_omop_etl_in_release_0_3_0(build):
    rows = [
        (1, day(0), "Race/3", {}),
        (1, day(0), "Visit/IP", {"visit_id": 9, "end": day(2)}),
        (1, day(1), "SNOMED/44054006", {"visit_id": 9, "table": "condition"}),
        (1, day(1), "OURS/17", {"visit_id": 9}),
        (2, day(5), "Visit/OP", {"visit_id": 10}),
    ]
    built = build(
        rows,
        subject="patient_id",
        patient_splits={"patient_id": [1, 2], "split": ["tuning", "external"]},
        codes={"code": ["OURS/17"], "description": ["x"], "parent_codes": [["ATC/B01AB01"]]},
    )
    assert built.tokens(9, "DEM", "DIA", "MED") == [
        "DEM_BLACK",
        "DIA_SNOMED:44054006",
        "MED_B01AB01",
    ]
    assert [(it["class"], it["split"]) for it in (built.visit(9), built.visit(10))] == [
        ("admission", "validation"),
        ("other", "test"),
    ]


def test_starts_and_ends_as_separate_rows(build):
    visit = {"visit_occurrence_id": 9}
    rows = [
        (1, None, "ETHNICITY//38003564", {}),
        (1, None, "RACE//8515", {}),
        (1, None, "GENDER//8507", {}),
        (1, day(0), "Visit//IP//start", visit),
        (1, day(1), "RxNorm//5//start", visit | {"numeric_value": 2.0}),
        (1, day(2), "RxNorm//5//end", visit),
        (1, day(9), "Visit//IP//end", visit),
    ]
    assert build(rows).tokens(9) == ["LBL_AWAY", "LBL_LONG", "DEM_M", "DEM_ASIAN", "MED_RXNORM:5"]


def test_only_unusual_measurements_are_kept(build):
    rows = [(1, day(n), "HR", {"numeric_value": 70.0}) for n in range(200)]
    rows += [(1, day(200), "HR", {"numeric_value": 190.0}), (1, day(9), "BP", {"text_value": "?"})]
    rows += [(1, day(201), "HR", {"numeric_value": 1.2, "unit": "Hz"})]
    codes = {"code": ["HR"], "description": ["Heart rate"]}
    built = build(rows, subject_splits={"subject_id": [1], "split": ["train"]}, codes=codes)
    assert built.descriptions()["LAB_HR"] == "Heart rate"
    assert [(it["token"], it["time"]) for it in built.events] == [("LAB_HR", day(200))]


def test_a_folder_that_is_no_dataset_is_named(tmp_path):
    with pytest.raises(MedconError, match="no Parquet files under data/"):
        build_in_memory(tmp_path, "source.format=meds")
