"""OMOP's tables of events: conditions, procedures, drugs, measurements and care sites."""

import re
from collections.abc import Callable, Mapping
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from medcon.sources import omop_ids
from medcon.sources.codings import Coding, coded_by
from medcon.sources.columns import decode, holds, map_distinct, recode
from medcon.sources.contract import TEXT, Table
from medcon.sources.named_tables import NamedTables
from medcon.sources.omop_concepts import Concepts, coding_of, drug_coding
from medcon.sources.reader import read_table
from medcon.sources.rows import Rows

_RESULT = "value_as_number value_as_concept_id range_low range_high unit_concept_id"
_NDC = r"\d{11}|\d{4,5}-\d{3,4}-\d\d?"


def clinical_tables(tables: NamedTables, concepts: Concepts) -> list[Table]:
    def table(
        name: str, subject: str, dated: str, convert: Callable[..., None], more: str = ""
    ) -> list[Table]:
        required = f"person_id {subject}_concept_id {dated}_date"
        optional = f"visit_occurrence_id {dated}_datetime {subject}_source_value"
        optional += f" {subject}_source_concept_id {more}"
        return tables.if_present(
            name, partial(convert, _Clinical(subject, dated, concepts)), required, optional
        )

    route = "route_concept_id route_source_value"
    return [
        *table("condition_occurrence", "condition", "condition_start", partial(_coded, "DIA")),
        *table("procedure_occurrence", "procedure", "procedure", partial(_coded, "PRO")),
        *table("drug_exposure", "drug", "drug_exposure_start", _drugs, route),
        *table("measurement", "measurement", "measurement", _measurements, _RESULT),
        *table("observation", "observation", "observation", _observations),
    ]


def unit_tables(tables: NamedTables, sites: list[Table]) -> list[Table]:
    names: dict[str, str] = {}
    for rows in (rows for table in sites for rows in read_table(table)):
        ids, titles = decode(rows.id("care_site_id")), rows.text("care_site_name")
        names.update(zip(ids.to_pylist(), titles.to_pylist(), strict=True))
    required = "person_id visit_occurrence_id visit_detail_start_date|visit_start_date"
    optional = "care_site_id visit_detail_start_datetime|visit_start_datetime"
    return tables.if_present("visit_detail", partial(_units, names), required, optional)


def visit_of(rows: Rows) -> dict[str, pa.Array]:
    visit = _unless_zero(rows.id("visit_occurrence_id"))
    return {"subject_id": rows.id("person_id"), "visit_id": visit}


def moment(rows: Rows, prefix: str) -> pa.Array:
    return pc.coalesce(rows.time(f"{prefix}_datetime"), rows.time(f"{prefix}_date"))


class _Clinical:
    """Reads the columns that all clinical tables have, each under its own prefixes."""

    def __init__(self, subject: str, dated: str, concepts: Concepts) -> None:
        self.subject, self.dated, self.concepts = subject, dated, concepts

    def place(self, rows: Rows) -> dict[str, pa.Array]:
        return {**visit_of(rows), "time": moment(rows, self.dated)}

    def codes(self, rows: Rows) -> list[pa.Array]:
        """The arguments of `coding_of`."""
        source = rows.id(f"{self.subject}_source_concept_id")
        return [
            rows.id(f"{self.subject}_concept_id"),
            rows.label(f"{self.subject}_source_value"),
            source,
            *(self.concepts.look_up(source, it) for it in ("vocabulary_id", "concept_code")),
        ]


def _units(names: Mapping[str, str], rows: Rows) -> None:
    def unit_of(rows: Rows) -> pa.Array:
        return map_distinct(names.get, rows.id("care_site_id"), type=TEXT)

    rows = rows.leave_out("no named care site", unit_of(rows).is_null())
    time = moment(rows, "visit_detail_start")
    rows.events(**visit_of(rows), kind="LOC", system="UNIT", code=unit_of(rows), time=time)


def _coded(kind: str | None, table: _Clinical, rows: Rows) -> None:
    codes = table.codes(rows)
    rows.events(**table.place(rows), **coded_by(partial(coding_of, kind), *codes), facet=codes[0])


def _has_billing_code(table: _Clinical, rows: Rows) -> np.ndarray:
    kinds = coded_by(partial(coding_of, None), *table.codes(rows))["kind"]
    return holds(kinds, "DIA", "PRO")


def _observations(table: _Clinical, rows: Rows) -> None:
    """OMOP files some ICD codes, such as those of a history, as observations."""
    uncoded = ~_has_billing_code(table, rows)
    _coded(None, table, rows.leave_out("observation without an ICD code", uncoded))


def _drugs(table: _Clinical, rows: Rows) -> None:
    def coding(route: str | None, name: str | None, *codes: str | None) -> Coding:
        return drug_coding(coding_of("MED", *codes), route, codes[1], name)

    routes = rows.id("route_concept_id"), rows.label("route_source_value")
    route = map_distinct(lambda concept, own: omop_ids.ROUTES.get(concept, own), *routes, type=TEXT)
    codes = table.codes(rows)
    name = table.concepts.look_up(codes[0], "concept_name")
    ndc = rows.map(lambda own: own if re.fullmatch(_NDC, own or "") else None, "drug_source_value")
    rows.events(**table.place(rows), **coded_by(coding, route, name, *codes), route=route, ndc=ndc)


def _measurements(table: _Clinical, rows: Rows) -> None:
    def flag_of(rows: Rows) -> pa.Array:
        return map_distinct(
            omop_ids.IS_ABNORMAL.get, rows.id("value_as_concept_id"), type=pa.bool_()
        )

    billed = _has_billing_code(table, rows)
    _coded(None, table, rows.where(billed))
    rows = rows.where(~billed)
    no_result = pc.and_(rows.number("value_as_number").is_null(), flag_of(rows).is_null())
    rows = rows.leave_out("a result that is no number", no_result)
    rows.events(
        **table.place(rows),
        **coded_by(partial(coding_of, "LAB"), *table.codes(rows)),
        abnormal=flag_of(rows),
        value=rows.number("value_as_number"),
        unit=_unless_zero(rows.id("unit_concept_id")),
        low=rows.number("range_low"),
        high=rows.number("range_high"),
    )


def _unless_zero(ids: pa.DictionaryArray) -> pa.DictionaryArray:
    """0 is no concept, and some ETLs also write it for no visit."""
    return recode(ids, pc.if_else(pc.equal(ids.dictionary, "0"), None, ids.dictionary))
