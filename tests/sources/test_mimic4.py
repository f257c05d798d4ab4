import csv
import gzip

import pandas as pd
import pytest

from medcon.errors import MedconError
from tests.in_memory import build_in_memory
from tests.tiny_mimic import lab, write_mimic

TABLES = {
    "diagnoses_icd": ["1,10,2,E8342,10", "1,10,1,0090,9"],
    "procedures_icd": ["1,10,1,2150-01-11,0744,9"],
    "transfers": ["1,10,Medicine,2150-01-10 09:00:00", "1,10,,2150-01-15 12:00:00"],
    "prescriptions": [
        "1,10,2150-01-12 10:00:00,,MAIN,Heparin,SC,006549,00088221905",
        "1,10,2150-01-12 10:00:00,,MAIN,Furosemide,IV,,0",
        "1,10,2150-01-12 10:00:00,,BASE,Sterile Water,IV,,0",
    ],
    "labevents": [lab(51221, "2150-01-10 03:00:00"), "1,10,50912,2150-01-11 03:00:00,,"],
}


@pytest.fixture
def clean(tmp_path):
    return write_mimic(tmp_path / "mimic iv" / "2.2", **TABLES)


def frames(folder):
    """Takes each table out of the folder."""
    for file in sorted(folder.glob("hosp/*.csv.gz")):
        frame = pd.read_csv(file, dtype=str)
        file.unlink()
        yield file.with_name(file.name.removesuffix(".csv.gz")), frame


def reordered_upper_case(folder):
    for stem, frame in frames(folder):
        frame = frame.iloc[:, ::-1].assign(added='a "b", c\nd\\').rename(columns=str.upper)
        frame.to_csv(
            f"{stem}.csv", encoding="utf-8-sig", lineterminator="\r\n", quoting=csv.QUOTE_ALL
        )


def typed_parquet(folder):
    for stem, frame in frames(folder):
        times = {name: pd.to_datetime(frame[name]) for name in frame.filter(regex="time|date|dod")}
        numbers = frame.filter(regex="_id|itemid|anchor|seq|version").apply(pd.to_numeric)
        frame.assign(**times, **numbers).to_parquet(f"{stem}.parquet")


def several_files(folder):
    for stem, frame in frames(folder):
        frame[:1].to_csv(f"{stem}_1.csv.gz")
        frame[1:].to_csv(f"{stem}_2.csv")


def release_1(folder):
    (folder / "core").mkdir()
    for stem, frame in frames(folder):
        module = "core" if stem.name in ("patients", "admissions", "transfers") else "hosp"
        frame.rename(columns={"race": "ethnicity"}).to_csv(folder / module / f"{stem.name}.csv.gz")


@pytest.mark.parametrize("path", [".", "hosp"])
@pytest.mark.parametrize("resave", [reordered_upper_case, typed_parquet, several_files, release_1])
def test_other_forms_give_the_same_tables(clean, resave, path):
    expected = build_in_memory(clean)
    resave(clean)
    built = build_in_memory(clean / path)
    assert (built.visits, built.events, built.trajectories, built.details) == (
        expected.visits,
        expected.events,
        expected.trajectories,
        expected.details,
    )


def test_one_stay_in_full(clean, tmp_path):
    (tmp_path / "gem.txt").write_text("0744  0GBF0ZZ 10000\n")
    built = build_in_memory(clean, f"build.procedure_gem={tmp_path / 'gem.txt'}")
    assert " ".join(built.tokens(10)) == (
        "LBL_ALIVE LBL_AWAY LBL_SHORT DEM_F DEM_WHITE DEM_MIDDLE DIA_A09 DIA_E8342 "
        "LAB_51221 LOC_MED PRO_0GBF0ZZ MED_B01AB01 MED_C03CA01"
    )
    assert [event["code"] for event in built.events if event["system"] == "ICD9"] == [
        "0090",
        "0744",
    ]
    left_out = {name: account["left_out"] for name, account in built.details["accounts"].items()}
    assert {name: reasons for name, reasons in left_out.items() if reasons} == {
        "transfers": {"no care unit (a discharge)": 1},
        "prescriptions": {"diluent (BASE)": 1},
        "labevents": {"lab result not abnormal": 1},
    }


def test_a_discharge_in_release_3_is_no_care_unit(clean):
    (clean / "hosp/transfers.csv").write_text(
        "subject_id,hadm_id,eventtype,careunit,intime\n"
        "1,10,admit,Medicine,2150-01-10 09:00:00\n1,10,discharge,UNKNOWN,2150-01-15 12:00:00\n"
    )
    assert build_in_memory(clean).tokens(10, "LOC") == ["LOC_MED"]


def test_a_death_that_has_the_flag_but_no_time(clean):
    (clean / "hosp/admissions.csv").write_text(
        "subject_id,hadm_id,admittime,dischtime,deathtime,race,hospital_expire_flag\n"
        "1,9,2149-01-10,2149-01-15,,WHITE,0\n1,10,2150-01-10,2150-01-15,,WHITE,1\n"
    )
    assert [it["died_in_hospital"] for it in build_in_memory(clean).visits] == [False, True]


def test_a_cell_that_is_no_date_is_located_but_not_shown(tmp_path):
    rows = ["1,10,50912,2150-01-11 03:00:00,,", lab(1, "2150-01-11"), lab(1, "see Mrs Smith")]
    with pytest.raises(
        MedconError, match=r"labevents.csv.gz: column charttime, in data row 3,"
    ) as fault:
        build_in_memory(write_mimic(tmp_path, labevents=rows))
    assert "Smith" not in str(fault.value)


def test_descriptions_come_from_the_dictionaries(clean):
    titles = b"icd_code,icd_version,long_title\nE8342,9,Fall in a boat\nE8342,10,Hypomagnesemia\n"
    (clean / "hosp/d_icd_diagnoses.csv.gz").write_bytes(gzip.compress(titles))
    (clean / "hosp/d_labitems.csv").write_text("itemid,label,fluid\n51221,Hematocrit,Blood\n2,,\n")
    assert build_in_memory(clean).descriptions() == {
        "DIA_ICD9:E8342": "Fall in a boat",
        "DIA_E8342": "Hypomagnesemia",
        "LAB_51221": "Hematocrit (Blood)",
    }


def test_buckets_that_hold_no_visit_change_nothing(tmp_path):
    patients = [f"{subject},F,60,2150," for subject in range(1, 9)]
    labs = [lab(51221, "2150-01-11 03:00:00", subject=subject) for subject in range(1, 5)]
    folder = write_mimic(tmp_path, **TABLES | {"patients": patients, "labevents": labs})
    one, many = build_in_memory(folder), build_in_memory(folder, buckets=8)
    assert len(one.trajectories) == 1
    assert (many.visits, many.events, many.details) == (one.visits, one.events, one.details)
