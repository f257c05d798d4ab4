"""The OMOP Common Data Model, 5.3 and 5.4."""

from dataclasses import replace
from datetime import datetime

import numpy as np
import pyarrow as pa
from upath import UPath

from medcon import config
from medcon.errors import require
from medcon.sources import omop_concepts, omop_ids
from medcon.sources.columns import holds, map_distinct
from medcon.sources.contract import TEXT, TIME, Source
from medcon.sources.named_tables import NamedTables
from medcon.sources.omop_concepts import Concepts
from medcon.sources.omop_events import clinical_tables, moment, unit_tables, visit_of
from medcon.sources.reader import read_table
from medcon.sources.rows import Rows
from medcon.sources.times import DAY, NO_TIME, day_end, is_midnight, times_of

_PERSON = """gender_concept_id gender_source_value race_concept_id race_source_value
    ethnicity_concept_id year_of_birth month_of_birth day_of_birth"""
_VISIT = """visit_start_datetime visit_end_date visit_end_datetime visit_type_concept_id
    discharged_to_concept_id|discharge_to_concept_id"""


def open_source(root: UPath, settings: config.Source) -> Source:
    tables = NamedTables([root])
    person = tables.needed("person", _persons, "person_id", _PERSON)
    deaths = tables.if_present("death", _deaths, "person_id", "death_date death_datetime")
    visit = "person_id visit_occurrence_id visit_concept_id visit_start_date"
    visits = tables.if_present("visit_occurrence", _visits, visit, _VISIT)
    concepts = [
        replace(table, raw_tabs=True)  # as OHDSI's Athena writes it: a quote is plain text
        for name in ("concept", "2b_concept")  # MIMIC ships its own concepts as the second
        for table in tables.if_present(
            name, omop_concepts.describe, omop_concepts.COLUMNS, "standard_concept"
        )
    ]
    clinical = clinical_tables(tables, Concepts(concepts))
    require(clinical, f"{root} has no conditions, procedures, drugs or measurements")
    sites = tables.if_present("care_site", lambda rows: None, "care_site_id", "care_site_name")
    return Source(
        tables=[person, *deaths, *visits, *clinical, *unit_tables(tables, sites)],
        dictionaries=concepts,
        lookups=[file for table in sites for file in table.files],
        lists_visits=False,
        # An export has every table of the model, also those that its ETL leaves empty.
        records_deaths=any(len(rows) for table in deaths for rows in read_table(table)),
    )


def _persons(rows: Rows) -> None:
    def sex(concept: str | None, own: str | None) -> str | None:
        return omop_ids.SEXES.get(concept or "", own)

    born = [rows.number(f"{part}_of_birth") for part in ("year", "month", "day")]
    race = [rows.id(it) for it in ("ethnicity_concept_id", "race_concept_id", "race_source_value")]
    rows.patients(
        subject_id=rows.id("person_id"),
        sex=map_distinct(
            sex, *map(rows.id, ("gender_concept_id", "gender_source_value")), type=TEXT
        ),
        race=map_distinct(_race, *race, type=TEXT),
        birth=map_distinct(_birth, *born, type=TIME),
        birth_year=born[0],
    )


def _race(ethnicity: str | None, concept: str | None, own: str | None) -> str:
    known = omop_ids.RACES.get(ethnicity or "") or omop_ids.RACES.get(concept or "")
    return known or (own if own and not own.isdigit() else "unknown")


def _birth(year: float | None, month: float | None, day: float | None) -> datetime | None:
    try:
        return datetime(int(year or 0), int(month or 0), int(day or 1))
    except ValueError:
        return None


def _deaths(rows: Rows) -> None:
    rows.patients(subject_id=rows.id("person_id"), death=moment(rows, "death"))


def _visits(rows: Rows) -> None:
    start, end = (times_of(moment(rows, name)) for name in ("visit_start", "visit_end"))
    end = np.where(holds(rows.id("visit_type_concept_id"), omop_ids.STILL_PATIENT), NO_TIME, end)
    # By dates alone, one night may be a few minutes.
    lasted = end - np.where(is_midnight(end), day_end(start), start) >= DAY
    concept = rows.id("visit_concept_id")
    stayed = holds(concept, *omop_ids.AT_HOSPITAL) & lasted
    died = holds(rows.id("discharged_to_concept_id"), omop_ids.PATIENT_DIED)
    rows.visits(
        **visit_of(rows),
        admission=holds(concept, *omop_ids.INPATIENT) | stayed,
        start=start,
        end=np.where(is_midnight(start), end, day_end(end)),  # or it could precede the start
        died=pa.array(died, mask=~died),
    )
