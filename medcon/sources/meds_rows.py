"""The build's tables as MEDS rows. A row's `time` is when it was known, so it leaks nothing."""

from collections.abc import Iterator
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from medcon.sources.contract import TIME
from medcon.tokens import KINDS, code_of, is_mapped, kind_of

SCHEMA = pa.schema(
    [
        pa.field("subject_id", pa.int64(), nullable=False),
        ("time", TIME),
        pa.field("code", pa.string(), nullable=False),
        ("numeric_value", pa.float32()),
        ("visit_id", pa.string()),
        ("occurred_at", TIME),
        ("source_code", pa.string()),
        ("source_system", pa.string()),
        ("race", pa.string()),
        ("age_at_visit", pa.int32()),
    ]
)
EXTENSIONS = SCHEMA.names[SCHEMA.names.index("occurred_at") :]

_KIND = rf"^({'|'.join(KINDS)})"
_VOCABULARIES = {"DIA": "ICD10CM", "PRO": "ICD10PCS", "MED": "ATC"}


def before_events(visits: pa.Table) -> Iterator[pa.Table]:
    sexes = visits.filter(visits["sex"].is_valid()).group_by(["subject_id", "sex"]).aggregate([])
    yield _rows(sexes, code=pc.binary_join_element_wise("GENDER", sexes["sex"], "//"))
    race = pc.binary_join_element_wise(visits["race"], visits["origin"], " - ")
    yield _rows(
        visits,
        time=visits["start"],
        code=pc.if_else(_is_admission(visits), "HOSPITAL_ADMISSION", "VISIT_START"),
        race=pc.coalesce(race, visits["race"]),
        age_at_visit=visits["age"],
    )


def of_events(events: pa.Table) -> pa.Table:
    tokens = events["token"].combine_chunks().dictionary_encode()
    codes = pc.replace_substring_regex(tokens.dictionary, f"{_KIND}_", r"\1//")
    return _rows(
        events,
        time=pc.coalesce(events["known_at"], events["time"]),
        code=codes.take(tokens.indices),
        occurred_at=events["time"],
        source_code=events["code"],
        source_system=events["system"],
    )


def after_events(visits: pa.Table) -> Iterator[pa.Table]:
    died = visits["died_in_hospital"]
    fate = pc.if_else(died, "HOSPITAL_DISCHARGE//DIED", "HOSPITAL_DISCHARGE//ALIVE")
    code = pc.if_else(_is_admission(visits), fate.fill_null("HOSPITAL_DISCHARGE"), "VISIT_END")
    ended = pc.or_(visits["end"].is_valid(), died.is_valid())
    yield _rows(visits, time=visits["end"], code=code).filter(ended)

    # The build keeps a death only if it came during an admission or within 30 days of one.
    dead = visits.filter(pc.and_(visits["dead"], visits["dead_known_at"].is_valid()))
    deaths = dead.group_by("subject_id").aggregate([("dead_known_at", "min")])
    yield _rows(deaths, time=deaths["dead_known_at_min"], code="MEDS_DEATH")


def code_metadata(codes: pa.Table, descriptions: pa.Table) -> pa.Table:
    """`codes` has each code with each system that it came from."""
    titles = dict(
        zip(*descriptions.select(["token", "description"]).to_pydict().values(), strict=True)
    )
    parents: dict[str, str | None] = {}
    for row in codes.sort_by("code").to_pylist():
        code = row["code"]
        parents[code] = parents.get(code) or _parent(_token(code), row["source_system"])
    columns = {
        "code": pa.array(list(parents), pa.string()),
        "description": pa.array([titles.get(_token(code)) for code in parents], pa.string()),
        "parent_codes": pa.array([it and [it] for it in parents.values()], pa.list_(pa.string())),
    }
    return pa.table(columns)


def _token(code: str) -> str:
    return code.replace("//", "_", 1)


def _parent(token: str, system: str | None) -> str | None:
    """The code as the OMOP vocabularies spell it."""
    kind, code = kind_of(token), code_of(token)
    if system is None or kind not in _VOCABULARIES or not is_mapped(token):
        return None
    dotted = f"{code[:3]}.{code[3:]}" if kind == "DIA" and len(code) > 3 else code
    return f"{_VOCABULARIES[kind]}/{dotted}"


def _is_admission(visits: pa.Table) -> pa.ChunkedArray:
    return pc.equal(visits["class"], "admission")


def _rows(owners: pa.Table, code: Any, **columns: pa.ChunkedArray) -> pa.Table:
    """With the source's own subject_id, which is text."""
    columns |= {
        name: owners[name] for name in ("subject_id", "visit_id") if name in owners.column_names
    }
    columns["code"] = pa.repeat(code, len(owners)) if isinstance(code, str) else code
    return pa.table(
        {it.name: columns.get(it.name, pa.nulls(len(owners), it.type)) for it in SCHEMA}
    )
