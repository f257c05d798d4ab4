import gzip
from datetime import datetime

import pandas as pd
import pytest

from medcon.errors import MedconError
from medcon.progress import log
from medcon.trajectories.visits import UNREAD_SEX
from tests.in_memory import build_in_memory

CLEAN = """subject_id,visit_id,time,kind,system,code
007,1,2020-03-31 14:05:00,DIA,ICD10,I509
007,1,2020-03-31 14:05:00,DIA,ICD9,0389
007,1,2020-04-02 09:00:00,MED,ATC,B01AB01
007,1,2020-04-01 08:00:00,PRO,ICD10,0DTJ4ZZ
7,2,2020-05-13 10:00:00,LAB,,NA
"""
SAVED_BY_A_SPREADSHEET = """Events of ward 3;;;;;
;;;;;
Code;Subject ID;Visit_ID;Time;Kind;System
 i50.9 ;007;1;31/03/2020 14:05;Diagnosis;ICD-10-CM
38,9;007;1;31/03/2020 14:05;dx;icd9
b01ab01;007;1;02/04/2020 09:00;;ATC
0dtj4zz;007;1;01/04/2020 08:00;;ICD-10-PCS
NA;7;2;13/05/2020 10:00;lab;
"""


@pytest.fixture
def build(tmp_path):
    def build(**files):
        for name, text in files.items():
            (tmp_path / f"{name}.csv").write_text(text, "utf-8", newline="")
        return build_in_memory(tmp_path, "source.format=events")

    return build


def test_codes_become_tokens_in_time_order(build):
    built = build(events=CLEAN)
    assert built.tokens(1) == ["DIA_I509", "DIA_A419", "PRO_0DTJ4ZZ", "MED_B01AB01"]
    assert built.tokens(2) == ["LAB_NA"]
    assert built.details["cohort"]["patients"] == 2
    assert built.visit(1)["dead"] is None


@pytest.mark.parametrize("delimiter", [";", "\t"])
def test_a_spreadsheets_file_gives_the_same(build, delimiter):
    saved = "\ufeff" + SAVED_BY_A_SPREADSHEET.replace(";", delimiter).replace("\n", "\r\n")
    assert build(events=saved).trajectories == build(events=CLEAN).trajectories


def test_ambiguous_dates_are_refused(build):
    with pytest.raises(MedconError, match="day or the month first"):
        build(events="subject_id,code,time\n1,A,01/02/2020\n")


def test_bare_codes_stay_as_written_and_in_file_order(build):
    built = build(events="subject_id,code\n1,z.9\n2,b\n1,0744\n1,two words\n1,=1+1\n1,\n")
    assert built.tokens("all:1") == ["z.9", "0744", "two_words", "=1+1"]
    assert built.details["accounts"]["events"]["left_out"] == {"no code": 1}


def test_codes_as_r_and_pandas_save_them(build):
    built = build(events="subject_id,system,code\n1,ICD9,4019.0\n1,ICD9,NA\n1,,e\u0301\n1,,\xe9\n")
    assert built.tokens("all:1") == ["DIA_I10", "\xe9", "\xe9"]


def test_one_string_in_two_systems_or_kinds_gives_two_tokens(build):
    rows = ["DIA,9,E8342", "DIA,10,E8342", "PRO,9,0744", "PRO,9,744", "DIA,SNOMED,744"]
    built = build(events="subject_id,kind,system,code\n" + "".join(f"1,{it}\n" for it in rows))
    assert len(set(built.tokens("all:1"))) == 5
    assert built.tokens("all:1")[-1] == "DIA_SNOMED:744"


def test_tokens_are_understood_and_labels_left_out(build):
    built = build(events="subject_id,code\n1,LBL_DEAD\n1,DIA_I10\n")
    assert [(it["kind"], it["token"]) for it in built.events] == [("DIA", "DIA_I10")]
    assert built.tokens("all:1") == ["DIA_I10"]


def test_demographic_rows_lead(build):
    built = build(events="subject_id,visit_id,kind,code\n1,a,DIA,4019\n1,a,DEM,AGE45\n")
    assert built.tokens("a") == ["DEM_AGE45", "DIA_4019"]


def test_drug_names_are_mapped(build):
    built = build(events="subject_id,system,code,route\n1,DRUG,Vancomycin,PO\n1,NDC,00088221905,\n")
    assert built.tokens("all:1") == ["MED_A07AA09", "MED_NDC:00088221905"]


def test_visits_and_patients_give_outcomes_and_demographics(build):
    built = build(
        patients="subject_id,sex,birth,death,split\n1,F,1950-06-01,2020-03-01,test\n",
        visits="subject_id,visit_id,start,end\n1,a,2020-01-01,2020-01-10\n1,b,2020-02-05,2020-02-06\n",
        events="subject_id,time,code\n1,2020-02-06,late\n1,2020-01-03,early\n",
    )
    assert built.tokens("a") == [
        "LBL_ALIVE",
        "LBL_READM",
        "LBL_LONG",
        "DEM_F",
        "DEM_ELDER",
        "early",
    ]
    assert built.tokens("b", "LBL") == ["LBL_DEAD", "LBL_AWAY", "LBL_SHORT"]
    assert (built.visit("a")["split"], built.visit("a")["age"]) == ("test", 69)


def test_without_a_death_column_nobody_is_taken_to_be_alive(build):
    visits = "subject_id,visit_id,start,end,died\n1,a,2020-01-01,2020-01-02,\n2,b,,,yes\n"
    built = build(visits=visits, events="subject_id,visit_id,code\n1,a,x\n")
    assert (built.visit("a")["dead"], built.visit("b")["dead"]) == (None, True)
    with pytest.raises(MedconError, match="column died must hold true or false"):
        build(visits=visits.replace("yes", "perhaps"))


def test_leaving_hospital_alive_is_not_surviving_thirty_days(build):
    visit = build(visits="subject_id,visit_id,died\n1,a,0\n", events=CLEAN).visit("a")
    assert (visit["died_in_hospital"], visit["dead"]) == (False, None)


def test_sex_is_read_counted_or_refused(build):
    visits = "subject_id,visit_id,sex\n1,a,1\n2,b,2.0\n3,c,w\n4,d,\n"
    built = build(visits=visits, events=CLEAN)
    assert [built.visit(it)["sex"] for it in "abcd"] == ["M", "F", None, None]
    assert built.details["oddities"] == {UNREAD_SEX: 1}
    with pytest.raises(MedconError, match="column sex holds 0"):
        build(visits=visits.replace("2.0", "0"))


def test_a_misspelt_column_is_refused_and_any_other_is_named(build, caplog, monkeypatch):
    with pytest.raises(MedconError, match="visitid to visit_id, date to time, sytem to system"):
        build(events="subject_id,visitid,date,code,sytem\n1,a,2020-01-01,x,9\n")
    monkeypatch.setattr(log, "propagate", True)
    with caplog.at_level("INFO", log.name):
        build(events="subject_id,site_id,time,date,code\n1,a,2020-01-01,2020-01-01,x\n")
    assert "events: ignoring the columns date, site_id" in caplog.text


def test_a_second_part_carries_a_table_on(build):
    visits, events = "subject_id,visit_id,sex\n1,{},F\n", "subject_id,visit_id,code\n1,{},x\n"
    old = {"visits": visits.format("a"), "events": events.format("a")}
    built = build(**old, visits_2=visits.format("b"), events_2=events.format("b"))
    assert built.tokens("a") == built.tokens("b") == ["DEM_F", "x"]


def test_a_forgotten_source_is_suggested(build, tmp_path):
    build(events=CLEAN)
    for path in (tmp_path, tmp_path / "events.csv"):
        with pytest.raises(MedconError, match="looks like --source events"):
            build_in_memory(path)


def test_a_file_of_events_may_be_called_visits(build):
    assert build(visits="subject_id,visit_id,code\n1,a,x\n").tokens("a") == ["x"]


def test_a_parquet_file_with_typed_columns(tmp_path):
    time = [datetime(2020, 1, 2), datetime(2020, 1, 1)]
    table = pd.DataFrame({"subject_id": 1, "visit_id": 5.0, "code": ["b", "a"], "time": time})
    table.astype({"code": "category"}).to_parquet(tmp_path / "my events.parquet")
    built = build_in_memory(tmp_path / "my events.parquet", "source.format=events")
    assert built.tokens(5) == ["a", "b"]


def test_columns_that_name_folders_are_read(tmp_path):
    table = pd.DataFrame({"subject_id": [1, 1], "kind": ["DIA", None], "code": ["a/b", "c"]})
    table.assign(visit_id=5).to_parquet(tmp_path / "events", partition_cols=["kind", "code"])
    assert build_in_memory(tmp_path, "source.format=events").tokens(5) == ["DIA_a/b", "c"]


def test_several_files_with_awkward_cells(build, tmp_path):
    (tmp_path / "part 10.csv.gz").write_bytes(gzip.compress(b"CODE,SUBJECT_ID\n\nlast,1\n"))
    built = build(**{"part 9": 'subject_id,note,code\n1,"a ""b"",\nc\\",first\n1,,"x,y"\n'})
    assert built.tokens("all:1") == ["first", "x,y", "last"]


def test_one_very_long_history_is_kept_whole(build):
    tokens = build(events="subject_id,code\n" + "1,a\n" * 200_000 + "1,z\n").tokens("all:1")
    assert (len(tokens), tokens[-1]) == (200_001, "z")


def test_an_empty_folder_is_named(build):
    with pytest.raises(MedconError, match="holds no CSV or Parquet file of events"):
        build()
