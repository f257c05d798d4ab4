"""All the records of some patients, in the order in which the source holds them."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby

import numpy as np
import pandas as pd
import pyarrow as pa

from medcon.config import Settings
from medcon.sources.columns import decode, encode
from medcon.sources.contract import EVENTS, PATIENTS, TEXT, VISITS
from medcon.trajectories.packets import Packet, unpack
from medcon.trajectories.patients import SPLITS, split_of

_SHAPES = {"patients": PATIENTS, "visits": VISITS, "events": EVENTS | {"token": TEXT}}


@dataclass(frozen=True)
class Bucket:
    """Each record has every field of its shape, and `account`: the table it stands for."""

    patients: pa.RecordBatch
    visits: pa.RecordBatch
    events: pa.RecordBatch

    def splits(self, subject_ids: Iterable[str], settings: Settings) -> np.ndarray:
        """The source's own split where it gives one. Of several, the most held out."""
        given = self.patients.select(["subject_id", "split"]).drop_null().to_pydict().values()
        own = dict(sorted(zip(*given, strict=True), key=lambda pair: SPLITS.index(pair[1])))
        return np.array([own.get(id_) or split_of(id_, settings) for id_ in subject_ids], object)


def buckets(packets: Iterable[Packet]) -> Iterator[Bucket]:
    """From packets that are sorted by bucket and order."""
    records = (packet for packet in packets if packet.shape in _SHAPES)
    for _, group in groupby(records, key=lambda packet: packet.bucket):
        held = list(group)
        yield Bucket(
            **{
                shape: _joined([packet for packet in held if packet.shape == shape], fields)
                for shape, fields in _SHAPES.items()
            }
        )


def merged(records: pa.RecordBatch, key: list[str]) -> pd.DataFrame:
    """One row for each key, in which each field has its first value."""
    plain = pa.record_batch(list(map(decode, records.columns)), records.schema.names)
    frame = plain.to_pandas(types_mapper={pa.bool_(): pd.BooleanDtype()}.get, use_threads=False)
    return frame.groupby(key, sort=False, as_index=False).first()


def _joined(packets: Sequence[Packet], fields: Mapping[str, pa.DataType]) -> pa.RecordBatch:
    parts = [unpack(packet.content) for packet in packets]
    columns = {name: _column(parts, name, type) for name, type in fields.items()}
    tables = pa.array([packet.table for packet in packets], pa.string())
    packet_of_row = np.repeat(np.arange(len(parts)), [len(part) for part in parts])
    return pa.record_batch(columns | {"account": encode(tables).take(packet_of_row)})


def _column(parts: Sequence[pa.RecordBatch], name: str, type: pa.DataType) -> pa.Array:
    given = [part.schema.get_field_index(name) >= 0 for part in parts]
    if not any(given):
        return pa.nulls(sum(map(len, parts)), type)
    chunks = [
        part[name] if has else pa.nulls(len(part), type)
        for part, has in zip(parts, given, strict=True)
    ]
    return pa.concat_arrays(pa.chunked_array(chunks).unify_dictionaries().chunks)
