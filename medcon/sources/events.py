"""Plain files with a row for each event, and optionally tables of visits and patients."""

from collections.abc import Mapping
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from upath import UPath

from medcon import config
from medcon.errors import require
from medcon.sources.codings import Coding, coded_by, in_terminology, kind_named, plain
from medcon.sources.columns import holds, map_distinct
from medcon.sources.contract import TEXT, Source, Table
from medcon.sources.files import data_files
from medcon.sources.named_tables import NamedTables
from medcon.sources.other_columns import check_other_columns
from medcon.sources.reader import column_names
from medcon.sources.rows import Rows
from medcon.tokens import KINDS, code_of, kind_of

_REQUIRED = ("subject_id", "code")
_OPTIONAL = ("visit_id", "time", "kind", "system", "route")
_NO_VALUE = ("", "NA", "NAN", "NULL", "NONE")
_OTHER_SYSTEMS = {"9": "ICD9", "90": "ICD9", "10": "ICD10", "100": "ICD10"}
_KIND_OF_NAMES = {"DRUG": "MED", "UNIT": "LOC"}

_FLAGS = dict.fromkeys(("1", "10", "TRUE", "T", "YES", "Y"), True)
_FLAGS |= dict.fromkeys(("0", "00", "FALSE", "F", "NO", "N"), False)
_ISO_5218 = {"1": "M", "2": "F"}
_SPLITS = {"TRAIN": "train", "VALIDATION": "validation", "TEST": "test"}


def open_source(root: UPath, settings: config.Source) -> Source:
    patients, visits = _companions(root)
    others = {root / "truth.csv", *(file for table in patients + visits for file in table.files)}
    files = [file for file in data_files(root) if file not in others]
    require(files, f"{root} holds no CSV or Parquet file of events; check --input and --source")
    tables = [*patients, *visits, Table("events", files, _REQUIRED, _OPTIONAL, _events)]
    for table in tables:
        check_other_columns(table)
    return Source(
        tables=tables,
        lists_visits=False,
        records_deaths=any("death" in _columns(table) for table in patients),
    )


def _companions(root: UPath) -> tuple[list[Table], list[Table]]:
    """A file that has a column `code` holds events, whatever it is called."""
    tables = NamedTables([root])
    patients = tables.if_present("patients", _patients, "subject_id", "sex race birth death split")
    visits = tables.if_present(
        "visits", _visits, "subject_id visit_id", "start end admission died sex race age"
    )
    return (
        [table for table in patients if "code" not in _columns(table)],
        [table for table in visits if "code" not in _columns(table)],
    )


def _columns(table: Table) -> list[str]:
    return column_names(table.files[0], ["subject_id"])


def _patients(rows: Rows) -> None:
    rows.patients(
        subject_id=rows.id("subject_id"),
        sex=_sex(rows),
        race=rows.id("race"),
        **{name: rows.time(name) for name in ("birth", "death")},
        split=_one_of(rows, "split", _SPLITS, TEXT, "train, validation or test"),
    )


def _visits(rows: Rows) -> None:
    admission, died = (
        _one_of(rows, name, _FLAGS, pa.bool_(), "true or false") for name in ("admission", "died")
    )
    rows.visits(
        **{name: rows.id(name) for name in ("subject_id", "visit_id", "race")},
        sex=_sex(rows),
        **{name: rows.time(name) for name in ("start", "end")},
        age=rows.number("age"),
        admission=admission.fill_null(True),
        died=died,
    )


def _sex(rows: Rows) -> pa.Array:
    cells = rows.id("sex")
    require(
        not holds(cells, "0").any(),
        f"{rows.batch.file}: column sex holds 0, which may mean female, male or unknown; "
        "write F or M, and leave unknown empty",
    )
    rows.note("sex as a number, read as 1 male and 2 female", holds(cells, *_ISO_5218))
    return map_distinct(lambda cell: _ISO_5218.get(cell, cell), cells, type=TEXT)


def _one_of(
    rows: Rows, column: str, meanings: Mapping[str, Any], type: pa.DataType, expected: str
) -> pa.Array:
    def meaning(cell: str | None) -> Any:
        known = plain(cell) in meanings or plain(cell) in _NO_VALUE
        require(known, f"{rows.batch.file}: column {column} must hold {expected}")
        return meanings.get(plain(cell))

    return rows.map(meaning, column, type=type)


def _events(rows: Rows) -> None:
    coding = coded_by(_coding, *map(rows.label, ("kind", "system", "code")))
    is_outcome = holds(coding["kind"], "LBL")
    rows = rows.leave_out("an outcome label (outcomes come from visits)", is_outcome)
    coding = {name: column.filter(pa.array(~is_outcome)) for name, column in coding.items()}
    rows.events(
        **{name: rows.id(name) for name in ("subject_id", "visit_id", "route")},
        **coding,
        ndc=pc.if_else(holds(coding["system"], "NDC"), rows.text("code"), None),
        time=rows.time("time"),
    )


def _coding(kind: str | None, system: str | None, code: str | None) -> Coding:
    kind, system = (None if plain(cell) in _NO_VALUE else plain(cell) for cell in (kind, system))
    kind = kind_named(kind) or kind
    if code and kind_of(code) in KINDS and kind in (None, kind_of(code)):
        kind, code = kind_of(code), code_of(code)
    if code is None or system is None:
        return Coding(kind, None, code)
    if code.upper() in _NO_VALUE and kind != "LAB":  # in a lab, NA is sodium
        return Coding(kind, system, None)
    known = in_terminology(_OTHER_SYSTEMS.get(system, system), code, kind)
    return known or Coding(kind or _KIND_OF_NAMES.get(system), system, code)
