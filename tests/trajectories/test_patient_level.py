from datetime import datetime, timedelta

import pyarrow as pa
import pytest

from medcon.config.load import load_settings
from medcon.trajectories import schemas
from medcon.trajectories.patient_level import Histories, common_tokens, has_icd10_diagnosis
from medcon.trajectories.patient_tokens import diagnosis_titles


def day(number):
    return None if number is None else datetime(2100, 1, 1) + timedelta(days=number)


def visit(visit_id, start, end, split="train"):
    ids = {"subject_id": visit_id.removeprefix("all:")[0], "visit_id": visit_id}
    return ids | {"split": split, "start": day(start), "end": day(end)}


def event(visit_id, token, time=None, **fields):
    ids = {"subject_id": visit_id.removeprefix("all:")[0], "visit_id": visit_id}
    return ids | {"kind": token[:3], "token": token, "time": day(time), "rank": 1} | fields


def icd9(visit_id, code, mapped, rank):
    return event(visit_id, f"DIA_{mapped}", code=code, system="ICD9", rank=rank)


# Patient a's ids run against time, and the two stays overlap.
VISITS = [visit("a2", 0, 10), visit("a1", 5, 8), visit("all:a", -9, 99), visit("b1", 0, 1)]
VISITS += [visit("c1", 0, 1, "test"), visit("c2", 5, 6, "test"), visit("c3", 8, 9, "test")]
VISITS += [visit("d10", None, None), visit("d9", None, None)]
EVENTS = [
    icd9("a2", "25000", "E119", 1),
    icd9("a2", "E8801", "ICD9:E8801", 2),
    icd9("a2", "25060", "E1140", 3),
    icd9("a2", "78650", "R079", 4),
    icd9("a2", "V5861", "Z7901", 5),
    event("a2", "LAB_1", 3),
    event("a2", "LAB_1", 1),
    event("a2", "MED_B01AB01", 2, formulary_code="HEPA 5I"),
    event("a2", "MED_B01AB01", 9, formulary_code="HEPA 5I"),
    event("a2", "PRO_0DTJ4ZZ", 2),
    event("a2", "LOC_ICU", 0),
    event("a1", "LAB_1", 6),
    event("a1", "MED_N02BE01", 7),
    event("all:a", "LAB_1", 50),
    icd9("b1", "25000", "E119", 1),
    icd9("c1", "25000", "E119", 1),
    icd9("c1", "4280", "I509", 2),
    icd9("c2", "4280", "I509", 1),
    event("d10", "later", kind=None),
    event("d9", "sooner", kind=None),
]


def build(events, labs, codes):
    limits = (f"build.lab_and_drug_admissions={labs}", f"build.code_admissions={codes}")
    visits = pa.Table.from_pylist(VISITS, schemas.VISITS)
    events = pa.Table.from_pylist(events, schemas.EVENTS)
    histories = Histories.of(visits, events, has_icd10_diagnosis(events))
    common = common_tokens(pa.table(histories.occurrences()), load_settings(None, limits).build)
    return {row["subject_id"]: row for row in histories.trajectories(common, 0).to_pylist()}


@pytest.fixture(scope="module")
def patients():
    return build(EVENTS, 0, 0)


def test_a_hand_worked_patient(patients):
    row = patients["a"]
    assert list(zip(row["visit_numbers"], row["tokens"], row["times"], strict=True)) == [
        (0, "LAB_1", day(1)),
        (0, "MED_FORMULARY:HEPA_5I", day(2)),
        (0, "MED_FORMULARY:HEPA_5I", day(9)),
        (0, "DIA_ICD9:V5861", day(10)),
        (0, "DIA_ICD9:78650", day(10)),
        (0, "DIA_ICD9:250", day(10)),
        (0, "DIA_ICD9:E8801", day(10)),
        (1, "LAB_1", day(6)),
        (1, "MED_N02BE01", day(7)),
    ]
    assert (row["visit_id"], row["visit_count"]) == (None, 2)


def test_cut_codes_have_titles():
    titles = diagnosis_titles()
    assert titles["DIA_I10"] == "Essential (primary) hypertension"
    assert titles["DIA_ICD9:428"] == "Congestive heart failure, unspecified, and related codes"
    assert titles["DIA_ICD9:78650"] == "Chest pain, unspecified"


def test_a_patient_needs_two_visits(patients):
    assert sorted(patients) == ["a", "c", "d"]


def test_test_patients_admit_no_token_but_keep_their_labels_and_empty_visits(patients):
    row = patients["c"]
    assert (row["tokens"], row["visit_count"]) == (["DIA_ICD9:250"], 3)
    assert row["diagnoses"] == ["ICD9:25000", "ICD9:4280", "ICD9:4280"]
    assert row["diagnosis_visits"] == [0, 0, 1]


def test_patients_without_any_event_keep_their_visits():
    row = build([], 0, 0)["c"]
    assert (row["tokens"], row["diagnoses"], row["visit_count"]) == ([], [], 3)


def test_bare_codes_without_times_follow_the_visit_ids(patients):
    assert patients["d"]["tokens"] == patients["d"]["diagnoses"] == ["sooner", "later"]


def test_with_icd10_present_versions_merge_and_filters_count_visits():
    native = event("d9", "DIA_E1165", code="E1165", system="ICD10")
    patients = build([*EVENTS, native], labs=1, codes=2)
    assert patients["a"]["tokens"] == ["LAB_1", "DIA_E11", "LAB_1"]
    assert patients["d"]["tokens"] == ["DIA_E11"]
    assert {"E119", "ICD9:25000", "I509"} <= set(patients["c"]["diagnoses"])
