"""The Medical Event Data Standard, 0.3 and 0.4."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from upath import UPath

from medcon import config
from medcon.errors import require
from medcon.sources import meds_visits
from medcon.sources.codings import Coding, coded_by, kind_named
from medcon.sources.columns import holds, truth
from medcon.sources.contract import Source, Table
from medcon.sources.files import data_files
from medcon.sources.meds_codes import (
    BIRTH,
    DEATH,
    EVENT,
    LEFT_OUT,
    RACE,
    SEX,
    coding_of,
    race_of,
    role_of,
    sex_of,
    tells_of_death,
)
from medcon.sources.meds_metadata import SUBJECT, code_tables, split_tables, standard_parents
from medcon.sources.reader import read_file
from medcon.sources.rows import Rows

_VALUES = ("numeric_value", "text_value")
#: Not in the standard, but written by its ETLs or by medcon's export.
_EXTRAS = (
    "visit_id|hadm_id|visit_occurrence_id|encounter_id",
    *("end", "table|table_name", "unit", "route", "race", "emar_id", "occurred_at", "age_at_visit"),
)


def open_source(root: UPath, settings: config.Source) -> Source:
    root = root.parent if root.name == "data" and not (root / "data").exists() else root
    shards = data_files(root / "data") if (root / "data").is_dir() else []
    require(shards, f"{root} has no Parquet files under data/; check --input and --source")
    codes = code_tables(root)
    data = _Data(dict(standard_parents(codes)))
    columns = ((SUBJECT, "time", "code"), (*_VALUES, *_EXTRAS))
    return Source(
        tables=[*split_tables(root), Table("data", shards, *columns, data.convert)],
        dictionaries=codes,
        lists_visits=False,
        records_deaths=_has_a_death(shards),
    )


@dataclass
class _Data:
    parents: dict[str, Coding]
    visits: meds_visits.Visits = field(default_factory=meds_visits.Visits)

    def convert(self, rows: Rows) -> None:
        role = rows.map(role_of, "code", "table")
        for reason in LEFT_OUT:
            rows.where(holds(role, reason)).leave_out(reason)
        for fact in (BIRTH, DEATH, SEX, RACE):
            _patient_fact(fact, rows.where(holds(role, fact)))
        self.visits.convert(rows.where(holds(role, *meds_visits.ROLES)))
        self._events(rows.where(holds(role, EVENT)))

    def _events(self, rows: Rows) -> None:
        rows = rows.leave_out("a dose of a drug already ordered", rows.raw("emar_id").is_valid())
        rows = rows.leave_out("a result that is no number", self._lacks_its_number(rows))
        coding, time, occurred = self._codings(rows), rows.time("time"), rows.time("occurred_at")
        rows.events(
            **{name: rows.id(name) for name in ("subject_id", "visit_id", "route", "unit")},
            **coding,
            time=pc.coalesce(occurred, time),
            known_at=pc.if_else(occurred.is_valid(), time, None),
            value=pc.if_else(holds(coding["kind"], "LAB"), _value(rows), None),
            ndc=pc.if_else(holds(coding["system"], "NDC"), coding["code"].cast(pa.string()), None),
        )

    def _lacks_its_number(self, rows: Rows) -> np.ndarray:
        """A lab, or a plain name such as Weight, says nothing without its result."""

        def matches(pattern: str) -> np.ndarray:
            return truth(rows.map(partial(_matches, pattern), "code", type=pa.bool_()))

        kind, is_text = self._codings(rows)["kind"], truth(rows.raw("text_value").is_valid())
        lab = holds(kind, "LAB") & (is_text | matches(".*//UNK"))  # an empty one has no unit
        plain_name = truth(kind.is_null()) & is_text & ~matches(".*//.*")
        return (lab | plain_name) & truth(_value(rows).is_null())

    def _codings(self, rows: Rows) -> dict[str, pa.Array]:
        has_value = _value(rows).is_valid()
        return coded_by(self._coding, rows.label("code"), rows.label("table"), has_value)

    def _coding(self, code: str | None, table: str | None, has_value: bool) -> Coding:
        if code is None:
            return Coding(None, None, None)
        coding = self.parents.get(code) or coding_of(code)
        kind = coding.kind or kind_named(table) or ("LAB" if has_value else None)
        return coding._replace(kind=kind)


def _has_a_death(shards: Sequence[UPath]) -> bool:
    """Before 0.4 the metadata need not list every code, so look in the data, up to the first."""
    batches = (rows for shard in shards for rows in read_file(shard, ["code"]))
    return any(any(map(tells_of_death, it.label("code").dictionary.to_pylist())) for it in batches)


def _matches(pattern: str, code: str | None) -> bool:
    return re.fullmatch(pattern, code or "") is not None


def _value(rows: Rows) -> pa.Array:
    return rows.number("numeric_value")


def _patient_fact(fact: str, rows: Rows) -> None:
    if fact in (BIRTH, DEATH):
        value = rows.time("time")
    else:
        value = rows.map(sex_of if fact == SEX else race_of, "code")
    rows.patients(subject_id=rows.id("subject_id"), **{fact: value})
