"""MIMIC-III 1.4, as PhysioNet ships it."""

from functools import partial

import pyarrow.compute as pc
from upath import UPath

from medcon import config
from medcon.sources.contract import Source
from medcon.sources.mimic4 import abnormal_labs, admissions, lab_titles, medications, stay_of
from medcon.sources.named_tables import NamedTables
from medcon.sources.rows import Rows


def open_source(root: UPath, settings: config.Source) -> Source:
    tables, stay = NamedTables([root]), "subject_id hadm_id"
    billed, titled = f"{stay} seq_num icd9_code", "icd9_code long_title"
    return Source(
        tables=[
            tables.needed("patients", _patients, "subject_id gender dob dod"),
            admissions(tables),
            tables.needed("diagnoses_icd", partial(_icd_codes, "DIA"), billed),
            tables.needed("procedures_icd", partial(_icd_codes, "PRO"), billed),
            *tables.if_present("transfers", _transfers, f"{stay} curr_careunit intime"),
            tables.needed(
                "prescriptions",
                _prescriptions,
                f"{stay} startdate drug_type drug route",
                "enddate gsn ndc formulary_drug_cd",
            ),
            tables.needed("labevents", _labs, f"{stay} itemid charttime flag"),
        ],
        dictionaries=[
            *tables.if_present("d_icd_diagnoses", partial(_icd_titles, "DIA"), titled),
            *tables.if_present("d_icd_procedures", partial(_icd_titles, "PRO"), titled),
            *tables.if_present("d_labitems", lab_titles, "itemid label", "fluid"),
        ],
    )


def _patients(rows: Rows) -> None:
    rows.patients(
        subject_id=rows.id("subject_id"),
        sex=rows.label("gender"),
        birth=rows.time("dob"),
        death=rows.time("dod"),
    )


def _icd_codes(kind: str, rows: Rows) -> None:
    code, rank = rows.label("icd9_code"), rows.number("seq_num")
    rows.events(**stay_of(rows), kind=kind, code=code, system="ICD9", rank=rank)


def _icd_titles(kind: str, rows: Rows) -> None:
    code, title = rows.label("icd9_code"), rows.label("long_title")
    rows.descriptions(kind=kind, system="ICD9", code=code, description=title)


def _transfers(rows: Rows) -> None:
    unnamed = rows.label("curr_careunit").is_null()
    rows = rows.leave_out("no care unit (a ward, or a discharge)", unnamed)
    unit, time = rows.label("curr_careunit"), rows.time("intime")
    rows.events(**stay_of(rows), kind="LOC", code=unit, system="UNIT", time=time, known_at=time)


def _prescriptions(rows: Rows) -> None:
    """They have only a date, so each is known at the end of its day."""
    rows = medications(rows)
    start = rows.time("startdate")
    rows.note("stops before it starts", pc.less(rows.time("enddate"), start))
    details = {name: rows.label(name) for name in ("route", "gsn", "ndc")}
    details |= {"code": rows.label("drug"), "formulary_code": rows.label("formulary_drug_cd")}
    rows.events(**stay_of(rows), **details, kind="MED", system="DRUG", time=start)


def _labs(rows: Rows) -> None:
    rows = abnormal_labs(rows)
    item, time = rows.id("itemid"), rows.time("charttime")
    rows.events(**stay_of(rows), kind="LAB", code=item, abnormal=True, time=time)
