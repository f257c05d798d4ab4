"""Thousands of rows to one Spark row, so that the JVM moves them without looking at each."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import pyarrow as pa

SCHEMA = pa.schema(
    {
        "bucket": pa.int32(),
        "order": pa.int64(),
        "shape": pa.string(),
        "table": pa.string(),
        "surveyed": pa.bool_(),
        "content": pa.binary(),
    }
)
_BATCH_BYTES = 4 * 2**20


class Packet(NamedTuple):
    #: What `content` holds: a shape of record, or something that a task tells the driver.
    shape: str
    content: bytes
    #: All of a patient's records are in one bucket.
    bucket: int = 0
    #: Sorts packets by table, file and row.
    order: int = 0
    #: The source table, for whose rows these records stand in the account.
    table: str = ""
    #: Whether the survey needs it.
    surveyed: bool = False


def pack(rows: pa.RecordBatch) -> bytes:
    sink = pa.BufferOutputStream()
    options = pa.ipc.IpcWriteOptions(compression="lz4", use_threads=False)
    with pa.ipc.new_stream(sink, rows.schema, options=options) as writer:
        writer.write_batch(rows)
    return sink.getvalue().to_pybytes()


def unpack(content: bytes) -> pa.RecordBatch:
    options = pa.ipc.IpcReadOptions(use_threads=False)
    return pa.ipc.open_stream(content, options=options).read_next_batch()


def to_batches(packets: Iterable[Packet]) -> Iterator[pa.RecordBatch]:
    held, size = [], 0
    for packet in packets:
        held.append(packet._asdict())
        size += len(packet.content)
        if size >= _BATCH_BYTES:
            yield pa.RecordBatch.from_pylist(held, SCHEMA)
            held, size = [], 0
    if held:
        yield pa.RecordBatch.from_pylist(held, SCHEMA)


def from_batches(batches: Iterable[pa.RecordBatch]) -> Iterator[Packet]:
    return (Packet(**row) for batch in batches for row in batch.to_pylist())
