"""The one pass over a source file: convert its rows, and deal the records into buckets."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import count, pairwise
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from upath import UPath

from medcon.errors import MedconError
from medcon.sources.columns import compact, holds, map_distinct, truth
from medcon.sources.contract import NORMAL_LAB, TEXT, Table
from medcon.sources.reader import read_file
from medcon.sources.rows import Emitted, Rows
from medcon.terminology.drugs import DrugMap
from medcon.trajectories.account import FAULT, Tally
from medcon.trajectories.coding import Coder
from medcon.trajectories.packets import Packet, pack
from medcon.trajectories.patients import bucket_of, forgetting_key

_USED_UP = ("route", "gsn", "ndc", "low", "high")
_SMALL_DICTIONARY = 64


class SourceFile(NamedTuple):
    #: Its place among all the source's files.
    number: int
    path: UPath
    table: Table


@dataclass(frozen=True)
class Scan:
    buckets: int
    drugs: DrugMap
    forgotten: frozenset[str]

    def packets(self, files: Iterable[SourceFile]) -> Iterator[Packet]:
        """A fault is a packet too: raised, it would be retried and wrapped in a Java trace."""
        tally, coder = Tally(), Coder(self.drugs)
        for file in files:
            try:
                yield from self._file_packets(file, coder, tally)
            except MedconError as fault:
                yield Packet(FAULT, str(fault).encode(), order=file.number)
                return
        yield tally.packet()

    def _file_packets(self, file: SourceFile, coder: Coder, tally: Tally) -> Iterator[Packet]:
        table, orders = file.table, count(file.number << 32)
        for rows in read_file(file.path, table.required, table.optional, table.raw_tabs):
            for emitted in _convert(rows, table, tally):
                records = _Records(emitted, table.name, tally)
                self._screen_ids(records)
                if emitted.shape == "events":
                    _screen_events(records, coder)
                surveyed = emitted.shape == "patients" or _note_needs(records, tally)
                label = (next(orders), table.name, surveyed)
                for bucket, content in self._deal(records):
                    yield Packet(emitted.shape, content, bucket, *label)

    def _screen_ids(self, records: "_Records") -> None:
        records.leave_out("no patient id", records["subject_id"].is_null())
        if self.forgotten:
            ids = records["subject_id"].dictionary.to_pylist()
            gone = [subject for subject in ids if forgetting_key(subject) in self.forgotten]
            records.leave_out("patient forgotten", holds(records["subject_id"], *gone))
        if records.shape == "visits":
            records.leave_out("no visit id", records["visit_id"].is_null())

    def _deal(self, records: "_Records") -> Iterator[tuple[int, bytes]]:
        buckets = map_distinct(
            lambda subject: bucket_of(subject, self.buckets), records["subject_id"], type=pa.int16()
        ).to_numpy()
        needed = {
            name: column
            for name, column in records.fields.items()
            if name not in _USED_UP and column.null_count < len(column)
        }
        if needed:
            by_bucket = pa.record_batch(needed).take(np.argsort(buckets, kind="stable"))
            ends = np.cumsum(np.bincount(buckets))
            for bucket, (start, end) in enumerate(pairwise([0, *ends])):
                if end > start:
                    yield bucket, pack(_compacted(by_bucket[start:end]))


class _Records:
    """Emitted records on their way into packets. Omitted fields read as null."""

    def __init__(self, emitted: Emitted, table: str, tally: Tally) -> None:
        self.shape = emitted.shape
        self.fields = emitted.fields
        self._table, self._tally = table, tally

    def __getitem__(self, name: str) -> pa.Array:
        return self.fields[name] if name in self.fields else pa.nulls(len(self["subject_id"]))

    def leave_out(self, reason: str, mask: pa.Array | np.ndarray) -> None:
        mask = truth(mask)
        if mask.any():
            self._tally.add("left_out", self._table, np.count_nonzero(mask), reason)
            keep = pa.array(~mask)
            self.fields = {name: column.filter(keep) for name, column in self.fields.items()}


def _convert(rows: Rows, table: Table, tally: Tally) -> list[Emitted]:
    table.convert(rows)
    tally.add("read", table.name, len(rows))
    for topic, counts in (("left_out", rows.batch.left_out), ("note", rows.batch.notes)):
        for detail, number in counts.items():
            tally.add(topic, table.name, number, detail)
    return rows.batch.emitted


def _screen_events(records: _Records, coder: Coder) -> None:
    if "value" in records.fields:
        _flag_by_range(records)
    if "abnormal" in records.fields:
        records.leave_out(NORMAL_LAB, pc.invert(records["abnormal"]))
    records.fields |= coder.code(records.fields)
    if records["token"].null_count:
        uncoded = truth(records["token"].is_null())
        records.leave_out("no code", uncoded & truth(records["code"].is_null()))
        records.leave_out("not a medication", records["token"].is_null())


def _flag_by_range(records: _Records) -> None:
    """Afterwards only those results have a value that the training patients' range must decide."""
    value, low, high = (records[name].cast(pa.float64()) for name in ("value", "low", "high"))
    outside = truth(pc.less(value, low)) | truth(pc.greater(value, high))
    decided = truth(pc.and_(value.is_valid(), pc.or_(low.is_valid(), high.is_valid())))
    flag = pc.coalesce(records["abnormal"].cast(pa.bool_()), pa.array(outside, mask=~decided))
    records.fields |= {"abnormal": flag, "value": pc.if_else(flag.is_null(), value, None)}


def _note_needs(records: _Records, tally: Tally) -> bool:
    """Tell the driver what it must fit, and say whether these records bear on that."""
    has_values = records["value"].null_count < len(records["value"])
    tally.add("needs", "ranges", has_values)
    icd9, icd10 = holds(records["system"], "ICD9"), holds(records["system"], "ICD10")
    for kind in ("DIA", "PRO") if icd9.any() else ():
        tally.add("needs", kind, (icd9 & holds(records["kind"], kind)).any())
    return has_values or bool(icd10.any())


def _compacted(records: pa.RecordBatch) -> pa.RecordBatch:
    """Without the dictionary entries of other buckets."""
    columns = [
        compact(column)
        if column.type == TEXT and len(column.dictionary) > _SMALL_DICTIONARY
        else column
        for column in records.columns
    ]
    return pa.record_batch(columns, records.schema.names)
