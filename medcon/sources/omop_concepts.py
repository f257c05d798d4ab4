"""Which code stands for an OMOP row: its source code in ICD or ATC, else its concept id."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import pyarrow as pa
import pyarrow.compute as pc

from medcon.sources.codings import LOCAL, Coding, from_prefix, in_terminology, kind_named
from medcon.sources.columns import decode, holds, truth
from medcon.sources.contract import Table
from medcon.sources.omop_ids import NO_CONCEPT
from medcon.sources.reader import read_table
from medcon.sources.rows import Rows
from medcon.terminology.drugs import DrugMap

COLUMNS = "concept_id concept_name domain_id vocabulary_id concept_code"
_KEPT = ("concept_id", "concept_name", "vocabulary_id", "concept_code")
_TERMINOLOGIES = ("ICD9CM", "ICD9Proc", "ICD10", "ICD10CM", "ICD10PCS", "ATC")
_DOMAINS = ("Condition", "Procedure", "Drug", "Measurement")
#: Millions of packs, which would cost more memory than their names are worth.
_PACK_VOCABULARIES = ("NDC", "SPL", "dm+d")
_FIRST_LOCAL_ID = 2_000_000_000

#: With no concept table: the ids that OHDSI gives a terminology, and the shape of its codes.
_RECOGNISABLE = (
    ("ICD9CM", range(44_819_000, 44_838_000), r"(\d{3}|V\d\d)\.?\d{0,2}|E\d{3}\.?\d?"),
    ("ICD9Proc", range(2_000_000, 2_009_000), r"\d\d\.?\d{0,2}"),
    ("ICD10PCS", range(2_720_000, 2_900_000), r"[\dA-Z]{7}"),
)
#: These are spread over many ranges of ids, so the table that the row is in must vouch for them.
_ICD10_SHAPES = {
    "DIA": ("ICD10CM", r"[A-Z]\d[\dA-Z]\.?[\dA-Z]{0,4}"),
    "PRO": ("ICD10PCS", r"(?=.*[A-Z])[\dA-Z]{7}"),
}


@dataclass
class Concepts:
    """The concept table, read once by each task that needs it."""

    tables: Sequence[Table]

    def look_up(self, ids: pa.DictionaryArray, column: str) -> pa.Array:
        found = pc.index_in(self._rows["concept_id"], ids.dictionary)
        rows = self._rows.filter(found.is_valid())
        of_distinct = rows[column].take(pc.index_in(ids.dictionary, rows["concept_id"]))
        return of_distinct.combine_chunks().take(ids.indices)

    @cached_property
    def _rows(self) -> pa.Table:
        batches = [_useful(rows) for table in self.tables for rows in read_table(table)]
        return pa.Table.from_batches(batches, pa.schema(dict.fromkeys(_KEPT, pa.string())))


def coding_of(
    kind: str | None,
    concept: str | None,
    source_value: str | None,
    source_concept: str | None,
    vocabulary: str | None,
    source_code: str | None,
) -> Coding:
    """`kind` is the table's. The last two are the source concept's, from the concept table."""
    if vocabulary is not None:
        named = in_terminology(vocabulary, source_code or "")
    else:
        named = _recognised(kind, source_value or "", source_concept or "")
    if named and named.system in ("ICD9", "ICD10", "ATC"):
        return named
    if id := next((it for it in (concept, source_concept) if it not in (None, NO_CONCEPT)), None):
        return Coding(kind, "OMOP", id)
    return named or Coding(kind, LOCAL, source_value)


def drug_coding(coding: Coding, route: str | None, *names: str | None) -> Coding:
    """The first of its names that the drug table can read, where there is one."""
    if coding.system == "ATC":
        return coding
    for name in (re.sub(r" \[.*\]$", "", name) for name in names if name):  # RxNorm's [Brand]
        if not (DrugMap().code(name, route) or "").startswith("NAME:"):
            return Coding("MED", "DRUG", name)
    is_name = coding.system == LOCAL and not (coding.code or "").isdigit()
    return coding._replace(system="DRUG") if is_name else coding


def describe(rows: Rows) -> None:
    rows = rows.where(holds(rows.label("domain_id"), *_DOMAINS))
    standard = holds(rows.label("standard_concept"), "S")
    local = truth(pc.greater_equal(rows.number("concept_id"), _FIRST_LOCAL_ID))
    extension = holds(rows.label("vocabulary_id"), "RxNorm Extension", "ICD10PCS")
    rows = rows.where(local | (standard & ~extension))
    kind, name = rows.map(kind_named, "domain_id"), rows.label("concept_name")
    rows.descriptions(kind=kind, system="OMOP", code=rows.id("concept_id"), description=name)


def _useful(rows: Rows) -> pa.RecordBatch:
    """Other terminologies' conditions and procedures too, lest their codes be taken for ICD's."""
    vocabulary = rows.label("vocabulary_id")
    clinical = holds(rows.label("domain_id"), "Condition", "Procedure", "Drug")
    clinical &= ~holds(vocabulary, *_PACK_VOCABULARIES)
    rows = rows.where(clinical | holds(vocabulary, *_TERMINOLOGIES))
    return pa.record_batch([decode(rows.id("concept_id")), *map(rows.text, _KEPT[1:])], _KEPT)


def _recognised(kind: str | None, value: str, source_concept: str) -> Coding | None:
    id = int(source_concept) if source_concept.isdecimal() else 0
    for name, ids, shape in _RECOGNISABLE:
        if id in ids and re.fullmatch(shape, value):
            return in_terminology(name, value)
    name, shape = _ICD10_SHAPES.get(kind or "", ("", ""))
    if name and 0 < id < _FIRST_LOCAL_ID and re.fullmatch(shape, value):
        return in_terminology(name, value)
    return from_prefix(value, kind)
