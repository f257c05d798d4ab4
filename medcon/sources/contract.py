"""What a source gives the build.

A source is a module with `open_source(root: UPath, settings: config.Source) -> Source`. It names
its tables, and for each a function that turns a batch of rows into records, in the source's own
codes. Those functions run on the executors. All else (tokens, code maps, the split, outcomes,
joining events to visits, lab ranges, the account) is done once, in `medcon.trajectories`.

Every field of a record but `subject_id` may be omitted or null. Records with one key are merged:
each field takes its first value, in the order of tables, files and rows. So one row may give a
visit's start and another its end.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from importlib import import_module
from typing import TYPE_CHECKING

import pyarrow as pa
from upath import UPath

from medcon import config
from medcon.errors import MedconError

if TYPE_CHECKING:
    from medcon.sources.rows import Rows

TEXT = pa.dictionary(pa.int32(), pa.string())
TIME = pa.timestamp("us")

_DEMOGRAPHICS = {
    "sex": TEXT,  # F, M, female or male, in any case; anything else is unknown, and counted
    "race": TEXT,  # as the source words it
}

#: Keyed by subject_id.
PATIENTS = {
    "subject_id": TEXT,
    **_DEMOGRAPHICS,
    "birth": TIME,
    "birth_year": pa.float64(),  # used where `birth` is null
    "death": TIME,  # midnight means that only the date is known
    "split": TEXT,  # train, validation or test, where the source has its own splits
}

#: Keyed by subject_id and visit_id. Demographics given here win over the patient's.
VISITS = {
    "subject_id": TEXT,
    "visit_id": TEXT,
    **_DEMOGRAPHICS,
    "age": pa.float64(),
    "admission": pa.bool_(),  # only admissions have outcomes
    "start": TIME,
    "end": TIME,
    "arrival": TIME,  # at the emergency department; events from then on may join the visit
    "death": TIME,  # during this visit
    "died": pa.bool_(),  # during this visit; if null, decided by the times of death
}

EVENTS = {
    "subject_id": TEXT,
    "visit_id": TEXT,  # if null, the event joins the visit that holds its time
    "kind": TEXT,  # DEM, DIA, PRO, MED, LAB, LOC, another name, or null for a bare code
    "code": TEXT,
    # ICD9 and ICD10 (dots and case do not matter), ATC, DRUG (a name), UNIT (a care unit's name),
    # null (the code is taken as written), or any other name, which gives KIND_SYSTEM:code.
    "system": TEXT,
    "rank": pa.float64(),  # the source's own sequence number; if null, file order
    "time": TIME,
    # Where a source splits one event into a row for each of its facets, as OMOP does a code that
    # has several standard concepts. Of a visit's rows with one token and time, one facet is kept.
    "facet": TEXT,
    # If null: at discharge for DIA, PRO and untimed events; else at `time`, or at the end of that
    # day if `time` is midnight, as a bare date is.
    "known_at": TIME,
    # Labs. A normal result is left out. A null flag is decided by `value` against `low` and
    # `high`, else against the training patients' central range. With no value, the lab is kept.
    "abnormal": pa.bool_(),
    "value": pa.float64(),
    "unit": TEXT,  # each unit of a lab has its own central range
    "low": pa.float64(),
    "high": pa.float64(),
    # Drugs (system DRUG).
    "route": TEXT,
    "gsn": TEXT,
    "ndc": TEXT,
    "formulary_code": TEXT,
}

#: Keyed as the events' codes are.
DESCRIPTIONS = {"kind": TEXT, "system": TEXT, "code": TEXT, "description": TEXT}

RECORDS = {"patients": PATIENTS, "visits": VISITS, "events": EVENTS, "descriptions": DESCRIPTIONS}

#: The reason to give when leaving out normal results early, which spares converting them.
NORMAL_LAB = "lab result not abnormal"


@dataclass(frozen=True)
class Table:
    """One table of the input. Columns are in lower case; "race|ethnicity" reads either as race."""

    name: str
    files: Sequence[UPath]
    required: Sequence[str]
    optional: Sequence[str] = ()
    #: Must leave out, or emit exactly one record for, each row that it is given.
    convert: Callable[["Rows"], None] = lambda rows: None
    #: Whether a quote is an ordinary character when tabs separate the cells, as in OMOP's Athena.
    raw_tabs: bool = False


@dataclass(frozen=True)
class Source:
    tables: Sequence[Table]
    #: Tables that emit only descriptions. They are read on the driver, and have no account.
    dictionaries: Sequence[Table] = ()
    #: Any other files that decide the result, so that a change in them is seen.
    lookups: Sequence[UPath] = ()
    #: If true, an event that fits no listed visit is left out. If false, a new visit_id makes a
    #: visit, and a patient's remaining events make one more.
    lists_visits: bool = True
    #: If false, a patient with no recorded death is not taken to be alive.
    records_deaths: bool = True


def open_source(root: UPath, settings: config.Source) -> Source:
    try:
        return import_module(f"medcon.sources.{settings.format}").open_source(root, settings)
    except MedconError as error:
        from medcon.sources.guess import likely_format  # its reader imports this module

        likely = likely_format(root)
        if likely in (None, settings.format):
            raise
        raise MedconError(f"{error}. The input looks like --source {likely}") from None
