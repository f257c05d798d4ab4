"""The format that an input seems to have, to suggest where the one named does not fit."""

from contextlib import suppress

from upath import UPath

from medcon.errors import MedconError
from medcon.sources.files import find_table
from medcon.sources.reader import read_header

#: A table, and a column of it that only this format has.
_MARKS = {
    "mimic4": ("patients", "anchor_age"),
    "mimic3": ("patients", "expire_flag"),
    "omop": ("person", "person_id"),
    "events": ("events", "code"),
}


def likely_format(root: UPath) -> str | None:
    if root.is_file():
        return "events"
    if (root / "data").is_dir() and (root / "metadata").is_dir():
        return "meds"
    for format, (table, column) in _MARKS.items():
        with suppress(MedconError):
            read_header(find_table([root, root / "hosp", root / "core"], table)[0], [column])
            return format
    return None
