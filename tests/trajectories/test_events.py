from datetime import datetime, timedelta

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from medcon.config import Settings
from medcon.trajectories.events import BROADENED
from medcon.trajectories.order import lexical_order
from medcon.trajectories.patients import split_of
from tests.in_memory import build_in_memory
from tests.tiny_mimic import ONE_STAY, lab, stay, write_mimic

DISCHARGE = datetime(2150, 1, 15, 12)


@pytest.fixture
def build(tmp_path):
    (tmp_path / "gem.txt").write_text("0744 0GBF0ZZ 10000\n0744 0GBF4ZZ 10000\n")

    def build(*overrides, **tables):
        gem = f"build.procedure_gem={tmp_path / 'gem.txt'}"
        return build_in_memory(write_mimic(tmp_path, **tables), gem, *overrides)

    return build


def test_version_kind_and_zeros_tell_codes_apart(build):
    diagnoses = ["E8801,9", "E8801,10", "4019,9", "V6441,9", "ZZZ,9", "e83.42,10", ",9", "1,11"]
    built = build(
        diagnoses_icd=[f"1,10,{rank},{code}" for rank, code in enumerate(diagnoses)],
        procedures_icd=[f"1,10,1,2150-01-11,{code},9" for code in ("0744", "744", "4019")],
    )
    assert " ".join(built.tokens(10, "DIA", "PRO")) == (
        "DIA_W101XXA DIA_E8801 DIA_I10 DIA_ICD9:V6441 DIA_ICD9:ZZZ DIA_E8342 "
        "PRO_0GBF PRO_ICD9:744 PRO_ICD9:4019"
    )
    coverage, accounts = built.details["coverage"], built.details["accounts"]
    assert coverage["ICD-9 diagnoses to ICD-10-CM"] == {"rows": 4, "mapped": 2}
    assert accounts["diagnoses_icd"]["left_out"] == {"no ICD version": 1, "no code": 1}


def test_icd9_alone_gives_no_token_that_claims_more_than_its_code(build):
    codes = ("2948", "V5869", "34590", "64891", "4280")
    built = build(diagnoses_icd=[f"1,10,{rank},{code},9" for rank, code in enumerate(codes)])
    assert (
        " ".join(built.tokens(10, "DIA")) == "DIA_F06 DIA_Z7989 DIA_G4090 DIA_ICD9:64891 DIA_I509"
    )
    assert built.details["oddities"] == {BROADENED: 3}
    assert built.details["coverage"]["ICD-9 diagnoses to ICD-10-CM"] == {"rows": 5, "mapped": 4}


def test_only_training_patients_choose_among_targets(build):
    subjects = {split_of(str(number), Settings()): number for number in range(100)}
    train, test = subjects["train"], subjects["test"]
    built = build(
        admissions=[stay(n, "2150-01-01", "2150-01-02", n) for n in (train, test)],
        procedures_icd=[
            f"{train},{train},1,2150-01-01,0GBF4ZZ,10",
            f"{test},{test},1,2150-01-01,0744,9",
            *[f"{test},{test},2,2150-01-01,0GBF0ZZ,10"] * 2,
        ],
    )
    assert built.tokens(test, "PRO") == ["PRO_0GBF4ZZ", "PRO_0GBF0ZZ", "PRO_0GBF0ZZ"]


def test_a_new_unit_or_race_is_kept_and_counted(build):
    built = build(
        admissions=[stay(10, "2150-01-01", "2150-01-02", race="Maori")],
        transfers=["1,10,Burns Ward,2150-01-01 01:00", "1,10,MICU,2150-01-01 02:00"],
    )
    assert built.tokens(10, "DEM", "LOC") == [
        *("DEM_F", "DEM_RACE:maori", "DEM_MIDDLE"),
        *("LOC_NAME:burns_ward", "LOC_MED", "LOC_ICU"),
    ]
    assert built.details["coverage"] == {
        "care units to words": {"rows": 2, "mapped": 1},
        "race to groups": {"rows": 1, "mapped": 0},
    }


def test_labs_without_an_admission_id_join_one_stay_or_none(build):
    times = ["2150-01-10 03:00", "2150-01-12 10:00", "2150-01-14 10:00", "2150-03-15 10:00", ""]
    built = build(
        admissions=[*ONE_STAY["admissions"], stay(11, "2150-01-12 08:00", "2150-01-13 08:00")],
        labevents=[*(lab(*row) for row in enumerate(times)), lab(9, times[1], visit=10, subject=2)],
    )
    assert (built.tokens(10, "LAB"), built.tokens(11, "LAB")) == (["LAB_0", "LAB_2"], ["LAB_1"])
    assert built.details["accounts"]["labevents"]["left_out"] == {
        "outside any visit": 1,
        "neither a visit nor a time": 1,
        "names no known visit of its patient": 1,
    }


@given(st.lists(st.tuples(st.integers(1, 2), st.integers(0, 12), st.integers(0, 6)), min_size=1))
def test_a_lab_joins_a_stay_that_holds_it_whenever_there_is_one(tmp_path_factory, draws):
    hours = [datetime(2150, 1, 1, 1 + hour) for hour in range(20)]
    spans = [(subject, hours[start], hours[start + length]) for subject, start, length in draws]
    folder = write_mimic(
        tmp_path_factory.mktemp("labs"),
        admissions=[stay(n, start, end, subject) for n, (subject, start, end) in enumerate(spans)],
        labevents=[lab(1, hour, subject=subject) for subject in (1, 2, 3) for hour in hours],
    )
    events = build_in_memory(folder).events
    held = {(who, hour) for who, start, end in spans for hour in hours if start <= hour <= end}
    assert sorted((int(event["subject_id"]), event["time"]) for event in events) == sorted(held)
    for event in events:
        subject, start, end = spans[int(event["visit_id"])]
        assert str(subject) == event["subject_id"] and start <= event["time"] <= end


def test_when_each_event_is_known(build):
    built = build(
        diagnoses_icd=["1,10,1,I10,10"],
        procedures_icd=["1,10,1,2150-01-11,0DTJ4ZZ,10"],
        prescriptions=[
            "1,10,2150-01-12 00:00,2150-01-11,MAIN,Heparin,SC,,",
            "1,10,,,MAIN,Furosemide,IV,,",
        ],
        labevents=[
            lab(1, "2150-01-11 07:00", 10, reported="2150-01-11 10:00"),
            lab(2, "2150-01-13 07:00", 10, reported="2150-01-13 06:00"),
            lab(3, "2150-01-14", 10),
        ],
    )
    assert [(event["token"], event["known_at"]) for event in built.events] == [
        ("DIA_I10", DISCHARGE),
        ("PRO_0DTJ4ZZ", DISCHARGE),
        ("LAB_1", datetime(2150, 1, 11, 10)),
        ("MED_B01AB01", datetime(2150, 1, 12)),
        ("LAB_2", datetime(2150, 1, 13, 7)),
        ("LAB_3", datetime(2150, 1, 14, 23, 59, 59)),
        ("MED_C03CA01", DISCHARGE),
    ]
    assert built.trajectories[0]["known_at"][6:] == [event["known_at"] for event in built.events]
    accounts = built.details["accounts"]
    assert accounts["prescriptions"]["notes"] == {"no time": 1, "stops before it starts": 1}
    assert accounts["procedures_icd"]["notes"] == {"only a date": 1}
    assert accounts["diagnoses_icd"]["notes"] == {"no time": 1}


def test_ties_go_by_kind_and_labs_by_a_seeded_hash(build):
    labs = [lab(item, "2150-01-11", 10) for item in range(20)]
    others = {
        "prescriptions": ["1,10,2150-01-11,,MAIN,Heparin,SC,,"],
        "procedures_icd": ["1,10,2,2150-01-11,B,10", "1,10,1,2150-01-11,C,10"],
        "transfers": ["1,10,PACU,2150-01-11"],
    }
    tokens = build(labevents=labs, **others).tokens(10)[6:]
    assert tokens[:4] == ["LOC_PACU", "PRO_C", "PRO_B", "MED_B01AB01"]
    assert build(labevents=labs[::-1]).tokens(10, "LAB") == tokens[4:]
    assert build("seed=1", labevents=labs).tokens(10, "LAB") != tokens[4:]


def test_a_very_long_stay_is_not_cut(build):
    times = (datetime(2150, 1, 11) + timedelta(seconds=second) for second in range(200_000))
    labs = [lab("last", DISCHARGE), *(lab(time.second, time) for time in times)]
    tokens = build(labevents=labs).tokens(10, "LAB")
    assert tokens == [f"LAB_{second % 60}" for second in range(200_000)] + ["LAB_last"]


def test_labs_without_a_flag_are_judged_by_the_training_patients(tmp_path):
    subjects = {split_of(str(number), Settings()): number for number in range(100)}
    results = [(subjects["train"], "a", value, "") for value in range(1, 101)]
    results += [(subjects["test"], "a", value, "") for value in [2, 3, 98, *[500] * 50]]
    results += [(subjects["test"], "a", 40, 30), (subjects["test"], "b", 1, "")]
    (tmp_path / "person.csv").write_text("person_id\n")
    header = "person_id,measurement_concept_id,measurement_date,value_as_number,range_high\n"
    rows = (f"{who},{ord(lab)},2020-01-01,{value},{high}\n" for who, lab, value, high in results)
    (tmp_path / "measurement.csv").write_text(header + "".join(rows))
    built = build_in_memory(tmp_path, "source.format=omop")
    kept = [event["subject_id"] for event in built.events if event["abnormal"]]
    # The range is 3 to 98: outside it lie 1, 2, 99 and 100; then 2, each 500, and 40 by its own.
    assert [kept.count(str(subjects[split])) for split in ("train", "test")] == [4, 52]
    assert built.details["accounts"]["measurement"]["left_out"] == {
        "lab result not abnormal": 98,
        "lab with no flag, range or training results": 1,
    }


def test_the_split_has_the_shares_asked_for():
    splits = [split_of(str(number), Settings()) for number in range(10_000)]
    shares = [splits.count(split) / len(splits) for split in ("train", "validation", "test")]
    assert shares == pytest.approx([0.8, 0.1, 0.1], abs=0.01)


@given(st.lists(st.tuples(*[st.sampled_from([0, 1, 7, 2**32 - 1])] * 3), min_size=1))
def test_lexical_order_equals_lexsort(rows):
    keys = np.array(rows).T
    assert lexical_order(*keys).tolist() == np.lexsort(keys[::-1]).tolist()
