import io
import re
from datetime import datetime

import pandas as pd
import pytest

from medcon.errors import MedconError
from tests.in_memory import build_in_memory

CDM = {
    "PERSON": """person_id,gender_concept_id,year_of_birth,month_of_birth,race_concept_id
-1,8532,1955,12,8516
""",
    "VISIT_OCCURRENCE": """person_id,visit_occurrence_id,visit_concept_id,visit_start_date,\
visit_end_date,discharged_to_concept_id
-1,10,9202,2020-01-01,2020-01-01,
-1,11,9201,2020-02-01,2020-02-12,4216643
""",
    "CONDITION_OCCURRENCE": """person_id,visit_occurrence_id,condition_concept_id,\
condition_start_date,condition_source_value,condition_source_concept_id
-1,11,316139,2020-02-01,I50.9 ,35207793
-1,11,320128,2020-02-01,4019,44821949
-1,11,201826,2020-02-01,250,0
-1,0,4329847,2019-05-05,,
""",
    "DRUG_EXPOSURE": """person_id,visit_occurrence_id,drug_concept_id,drug_exposure_start_date,\
drug_exposure_start_datetime,drug_source_value,route_concept_id
-1,11,500,2020-02-03,2020-02-03 10:00:00,00074433201,4132161
-1,,0,2020-02-02,,Furosemide 40mg,
""",
    "MEASUREMENT": """person_id,visit_occurrence_id,measurement_concept_id,measurement_date,\
value_as_number,value_as_concept_id,range_low,range_high
-1,11,1,2020-02-04,9,,3,5
-1,11,2,2020-02-04,4,0,3,5
-1,11,3,2020-02-05,,4328749,,
-1,11,4,2020-02-05,,,,
""",
    "OBSERVATION": """person_id,visit_occurrence_id,observation_concept_id,observation_date,\
observation_source_value,observation_source_concept_id
-1,10,1340204,2020-01-01,ours,600
-1,10,4275495,2020-01-01,smoker,0
""",
}
NO_PROCEDURES = "person_id,procedure_concept_id,procedure_date\n"
CONCEPT = """concept_id\tconcept_name\tdomain_id\tvocabulary_id\tstandard_concept\tconcept_code
700\t"Wheezy\tCondition\tRead\t\tH33
500\tvancomycin 125 MG Oral Capsule [Unheard]\tDrug\tRxNorm\tS\t313570
600\tPersonal history of nicotine dependence\tObservation\tICD10CM\t\tZ87.891
201826\tType 2 diabetes mellitus\tCondition\tSNOMED\tS\t44054006
"""


@pytest.fixture
def build(tmp_path):
    def build(**tables):
        for name, text in tables.items():
            (tmp_path / f"{name}.csv").write_text(text)
        return build_in_memory(tmp_path, "source.format=omop")

    return build


def test_source_codes_else_concept_ids(build):
    built = build(**CDM)
    assert built.tokens(11, "DIA") == ["DIA_I509", "DIA_I10", "DIA_OMOP:201826"]
    assert built.tokens(11, "MED") == ["MED_C03CA01", "MED_OMOP:500"]
    assert built.tokens(11, "LAB") == ["LAB_OMOP:1", "LAB_OMOP:3"]
    assert built.tokens("all:-1", "DIA") == ["DIA_OMOP:4329847"]


def test_only_inpatient_visits_have_outcomes(build):
    built = build(**CDM)
    assert built.tokens(10) == ["DEM_F", "DEM_BLACK", "DEM_MIDDLE"]
    assert built.tokens(11, "LBL") == ["LBL_DEAD", "LBL_AWAY", "LBL_LONG"]
    (known_at,) = (it["known_at"] for it in built.events if it["token"] == "DIA_I509")
    # No later, or the prediction of readmission at discharge would not see it.
    assert known_at == built.visit(11)["end"] == datetime(2020, 2, 12)


def visits(*rows):
    header = "person_id,visit_occurrence_id,visit_concept_id,visit_type_concept_id,"
    header += "visit_start_date,visit_start_datetime,visit_end_date\n"
    return CDM | {"VISIT_OCCURRENCE": header + "".join(f"-1,{row}\n" for row in rows)}


def test_an_emergency_visit_is_an_admission_only_if_it_surely_lasts_a_day(build):
    built = build(**visits("10,9203,,2020-01-01,,2020-01-02", "11,9203,,2020-02-01,,2020-02-03"))
    assert [built.visit(it)["class"] for it in (10, 11)] == ["other", "admission"]


@pytest.mark.parametrize("row", ["32220,2020-02-01,,2020-03-01", ",2020-02-01,,9999-12-31"])
def test_a_stay_that_is_not_over_has_no_outcomes(build, row):
    built = build(**visits(f"11,9201,{row}"))
    assert (built.visit(11)["end"], built.tokens(11, "LBL")) == (None, [])


def test_an_end_with_only_a_date_holds_that_whole_day(build):
    tables = visits("11,9201,,2020-02-01,2020-02-01 14:00,2020-02-03")
    tables["DRUG_EXPOSURE"] = CDM["DRUG_EXPOSURE"].replace("-1,11,500", "-1,,500")
    assert "MED_OMOP:500" in build(**tables).tokens(11)


def test_a_timed_death_on_the_date_of_discharge_is_in_hospital(build):
    death = "person_id,death_date,death_datetime\n-1,2020-02-03,2020-02-03 08:05\n"
    built = build(**visits("11,9201,,2020-02-01,,2020-02-03"), DEATH=death)
    assert built.visit(11)["died_in_hospital"]


def test_an_empty_death_table_says_nothing_of_survival(build):
    tables, header = visits("11,9201,,2020-02-01,,2020-02-03"), "person_id,death_date\n"
    assert build(**tables, DEATH=header).visit(11)["dead"] is None
    assert build(**tables, DEATH=header + "2,2020-01-01\n").visit(11)["dead"] is False


def test_a_code_with_several_standard_concepts_is_one_event(build):
    rows = ["1,2020-02-02,E11.22,45591027", "2,2020-02-02,E11.22,45591027"]
    conditions = CDM["CONDITION_OCCURRENCE"] + "".join(f"-1,11,{row}\n" for row in rows * 2)
    conditions += "-1,10,3,2020-01-01,Z87.891,600\n"
    built = build(**CDM | {"CONDITION_OCCURRENCE": conditions}, CONCEPT=CONCEPT)
    assert built.tokens(11).count("DIA_E1122") == 2
    assert built.tokens(10, "DIA") == ["DIA_Z87891"]


def test_each_unit_of_a_lab_has_its_own_range(build):
    results = [f"{90 + n % 20},8840," for n in range(200)] + ["5,8753,", ",,45876384"]
    header = "person_id,measurement_concept_id,measurement_date,value_as_number,unit_concept_id,"
    rows = "".join(f"-1,7,2020-02-04,{result}\n" for result in results)
    built = build(**CDM | {"MEASUREMENT": f"{header}value_as_concept_id\n{rows}"})
    assert built.visit(11)["split"] == "train"
    assert built.details["accounts"]["measurement"]["left_out"] == {"lab result not abnormal": 201}
    assert built.tokens(11, "LAB") == ["LAB_OMOP:7"]


def test_a_narrow_race_concept_has_its_group(build):
    built = build(**CDM | {"PERSON": CDM["PERSON"].replace("8516", "38003579")})
    assert built.visit(11)["race"] == "asian"


def test_the_concept_table_names_codes_and_drugs(build):
    built = build(**CDM, CONCEPT=CONCEPT)
    assert built.tokens(11, "MED") == ["MED_C03CA01", "MED_A07AA09"]
    assert built.tokens(10, "DIA") == ["DIA_Z87891"]
    assert built.descriptions()["DIA_OMOP:201826"] == "Type 2 diabetes mellitus"


def test_a_code_that_only_looks_like_icd_keeps_its_concept(build):
    conditions = CDM["CONDITION_OCCURRENCE"] + "-1,10,317009,2020-01-01,H33,700\n"
    built = build(**CDM | {"CONDITION_OCCURRENCE": conditions}, CONCEPT=CONCEPT)
    assert "DIA_OMOP:317009" in built.tokens(10)


@pytest.mark.parametrize("ndc", ["00074433201", "0074-4332-01"])
def test_a_users_drug_map_reads_the_ndc(build, tmp_path, ndc):
    drugs = CDM["DRUG_EXPOSURE"].replace("00074433201", ndc)
    build(**CDM | {"DRUG_EXPOSURE": drugs}, ours="ndc,atc\n0074-4332-01,J01XA01\n")
    own_map = f"build.drug_map={tmp_path / 'ours.csv'}"
    assert "MED_J01XA01" in build_in_memory(tmp_path, "source.format=omop", own_map).tokens(11)


def test_other_exports_give_the_same(build, tmp_path):
    expected = build(**CDM).trajectories
    compact_dates = {
        name: re.sub(r"(\d{4})-(\d\d)-(\d\d),", r"\1\2\3,", it) for name, it in CDM.items()
    }
    assert build(**compact_dates).trajectories == expected

    for name, text in (CDM | {"PROCEDURE_OCCURRENCE": NO_PROCEDURES}).items():
        table = pd.read_csv(io.StringIO(text), dtype={"drug_source_value": str})
        dates = {it: pd.to_datetime(table[it]).dt.date for it in table if it.endswith("_date")}
        table.assign(**dates).to_parquet(tmp_path / f"{name}.parquet")
        (tmp_path / f"{name}.csv").unlink(missing_ok=True)
    assert build().trajectories == expected


def test_a_cdm_without_clinical_tables_is_named(build):
    with pytest.raises(MedconError, match="has no conditions"):
        build(PERSON=CDM["PERSON"])
