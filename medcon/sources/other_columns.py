"""The columns of a user's own file that medcon does not read, and whether that can be meant."""

from difflib import SequenceMatcher

from medcon.errors import require
from medcon.progress import log
from medcon.sources.codings import plain
from medcon.sources.contract import Table
from medcon.sources.reader import column_names

_OTHER_NAMES = {
    "time": "date datetime timestamp charttime chartdate event_date event_time",
    "visit_id": "visit hadm_id encounter_id admission_id visit_occurrence_id",
    "system": "code_system vocabulary vocabulary_id icd_version",
    "start": "start_date start_time admittime admission_date",
    "end": "end_date end_time dischtime discharge_date",
    "sex": "gender",
    "birth": "dob birth_date date_of_birth",
    "death": "dod death_date date_of_death",
}


def check_other_columns(table: Table) -> None:
    """Name the ignored columns, and refuse one that seems to stand for an absent column."""
    known, ignored = {*table.required, *table.optional}, set()
    for file in table.files:
        names = column_names(file, table.required)
        others = [name for name in names if name and name not in known]
        absent = [column for column in table.optional if column not in names]
        renames = [f"{name} to {it}" for name in others for it in absent if _resembles(name, it)]
        require(
            not renames,
            f"{file} has columns that would be ignored: rename {', '.join(renames)}; "
            "or remove any that means something else",
        )
        ignored.update(others)
    if ignored:
        log.info("%s: ignoring the columns %s", table.name, ", ".join(sorted(ignored)))


def _resembles(name: str, column: str) -> bool:
    """Another usual name for the column, or its own with about one letter wrong."""
    given, wanted = plain(name), plain(column)
    if given in map(plain, _OTHER_NAMES.get(column, "").split()):
        return True
    return abs(len(given) - len(wanted)) <= 1 and SequenceMatcher(a=given, b=wanted).ratio() >= 0.8
