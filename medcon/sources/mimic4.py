"""MIMIC-IV 1.0 to 3.1, as PhysioNet ships it."""

from functools import partial

import pyarrow as pa
import pyarrow.compute as pc
from upath import UPath

from medcon import config
from medcon.sources.columns import holds, map_distinct, truth
from medcon.sources.contract import NORMAL_LAB, TEXT, Source, Table
from medcon.sources.named_tables import NamedTables
from medcon.sources.reader import read_header
from medcon.sources.rows import Rows

_ICD_SYSTEMS = {"9": "ICD9", "10": "ICD10"}


def open_source(root: UPath, settings: config.Source) -> Source:
    # Release 1.0 keeps three of the tables in core/, beside hosp/.
    beside = [root.parent / "core"] if root.name == "hosp" else []
    tables = NamedTables([root, root / "hosp", root / "core", *beside])
    stay, icd = "subject_id hadm_id", "icd_code icd_version"
    drug, product = f"{stay} starttime drug_type drug route", "stoptime gsn ndc formulary_drug_cd"
    patients = tables.needed("patients", _patients, "subject_id gender anchor_age anchor_year dod")
    read_header(patients.files[0], patients.required)  # MIMIC-III has tables of the same names
    return Source(
        tables=[
            patients,
            admissions(tables),
            tables.needed("diagnoses_icd", partial(_icd_codes, "DIA"), f"{stay} seq_num {icd}"),
            tables.needed(
                "procedures_icd", partial(_icd_codes, "PRO"), f"{stay} seq_num chartdate {icd}"
            ),
            tables.needed("transfers", _transfers, f"{stay} careunit intime", "eventtype"),
            tables.needed("prescriptions", _prescriptions, drug, product),
            tables.needed("labevents", _labs, f"{stay} itemid charttime flag", "storetime"),
        ],
        dictionaries=[
            *tables.if_present("d_icd_diagnoses", partial(_icd_titles, "DIA"), f"{icd} long_title"),
            *tables.if_present(
                "d_icd_procedures", partial(_icd_titles, "PRO"), f"{icd} long_title"
            ),
            *tables.if_present("d_labitems", lab_titles, "itemid label", "fluid"),
        ],
    )


def admissions(tables: NamedTables) -> Table:
    required = "subject_id hadm_id admittime dischtime deathtime race|ethnicity"
    return tables.needed("admissions", _admissions, required, "edregtime hospital_expire_flag")


def stay_of(rows: Rows) -> dict[str, pa.Array]:
    return {"subject_id": rows.id("subject_id"), "visit_id": rows.id("hadm_id")}


def abnormal_labs(rows: Rows) -> Rows:
    """MIMIC flags every abnormal result, so one without the flag is normal."""
    flagged = rows.map(lambda flag: (flag or "").lower() == "abnormal", "flag", type=pa.bool_())
    return rows.leave_out(NORMAL_LAB, ~truth(flagged))


def medications(rows: Rows) -> Rows:
    diluent = rows.map(lambda role: (role or "").upper() == "BASE", "drug_type", type=pa.bool_())
    return rows.leave_out("diluent (BASE)", diluent)


def lab_titles(rows: Rows) -> None:
    def title(label: str | None, fluid: str | None) -> str | None:
        return f"{label} ({fluid})" if label and fluid else label

    rows.descriptions(
        kind="LAB", code=rows.id("itemid"), description=rows.map(title, "label", "fluid")
    )


def _patients(rows: Rows) -> None:
    rows.patients(
        subject_id=rows.id("subject_id"),
        sex=rows.label("gender"),
        birth_year=pc.subtract(rows.number("anchor_year"), rows.number("anchor_age")),
        death=rows.time("dod"),
    )


def _admissions(rows: Rows) -> None:
    """A few deaths have the flag but no time."""
    death = rows.time("deathtime")
    rows.visits(
        **stay_of(rows),
        admission=True,
        start=rows.time("admittime"),
        end=rows.time("dischtime"),
        arrival=rows.time("edregtime"),
        death=death,
        died=truth(death.is_valid()) | holds(rows.id("hospital_expire_flag"), "1"),
        race=rows.label("race"),
    )


def _icd_codes(kind: str, rows: Rows) -> None:
    rows = rows.leave_out("no ICD version", _icd_system(rows).is_null())
    rows.events(
        **stay_of(rows),
        kind=kind,
        code=rows.label("icd_code"),
        system=_icd_system(rows),
        rank=rows.number("seq_num"),
        time=rows.time("chartdate"),
    )


def _icd_titles(kind: str, rows: Rows) -> None:
    code, title = rows.label("icd_code"), rows.label("long_title")
    rows.descriptions(kind=kind, system=_icd_system(rows), code=code, description=title)


def _icd_system(rows: Rows) -> pa.Array:
    return map_distinct(_ICD_SYSTEMS.get, rows.id("icd_version"), type=TEXT)


def _transfers(rows: Rows) -> None:
    # From release 3.0 a discharge has the care unit UNKNOWN.
    discharge = truth(rows.label("careunit").is_null()) | holds(
        rows.label("eventtype"), "discharge"
    )
    rows = rows.leave_out("no care unit (a discharge)", discharge)
    # Such a row is an emergency stay from which the patient went home.
    rows = rows.leave_out("not part of an admission", rows.id("hadm_id").is_null())
    time = rows.time("intime")
    unit = rows.label("careunit")
    rows.events(**stay_of(rows), kind="LOC", code=unit, system="UNIT", time=time, known_at=time)


def _prescriptions(rows: Rows) -> None:
    rows = medications(rows)
    start = rows.time("starttime")
    rows.note("stops before it starts", pc.less(rows.time("stoptime"), start))
    rows.events(
        **stay_of(rows),
        kind="MED",
        code=rows.label("drug"),
        system="DRUG",
        time=start,
        known_at=start,
        route=rows.label("route"),
        gsn=rows.label("gsn"),
        ndc=rows.label("ndc"),
        formulary_code=rows.label("formulary_drug_cd"),
    )


def _labs(rows: Rows) -> None:
    rows = abnormal_labs(rows)
    rows.events(
        **stay_of(rows),
        kind="LAB",
        code=rows.id("itemid"),
        abnormal=True,
        time=rows.time("charttime"),
        known_at=rows.time("storetime"),
    )
