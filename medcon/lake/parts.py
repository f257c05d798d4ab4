"""A table's Parquet files, written by the tasks that hold the rows and committed by `lake.commit`.

Arrow writes a column of repeated strings in one step. Spark's writer takes the rows one by one,
which at MIMIC-IV's size costs more than all the rest of the build.
"""

import uuid
from collections.abc import Sequence
from typing import NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq
from upath import UPath

PART_SCHEMA = pa.schema(
    {"table": pa.string(), "file": pa.string(), "size": pa.int64(), "rows": pa.int64()}
)


class Part(NamedTuple):
    table: str
    file: str
    size: int
    rows: int

    def as_batch(self) -> pa.RecordBatch:
        """How a task tells the driver of it."""
        return pa.RecordBatch.from_pylist([self._asdict()], PART_SCHEMA)


def write_part(output: UPath, table: str, rows: pa.RecordBatch | pa.Table) -> Part:
    """No reader sees the file before it is committed, so a task may be killed or run twice."""
    leaves = dict(map(_leaf, rows.schema))
    whole = [n for n, t in leaves.items() if pa.types.is_timestamp(t) or pa.types.is_integer(t)]
    texts = [name for name, type in leaves.items() if not pa.types.is_primitive(type)]
    path = output / table / f"part-{uuid.uuid4()}.snappy.parquet"
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("wb") as file:
        pq.write_table(
            pa.table(rows),
            file,
            use_dictionary=texts,
            column_encoding=dict.fromkeys(whole, "DELTA_BINARY_PACKED"),
            write_statistics=False,
            store_schema=False,  # so that a dictionary is read back as plain strings
        )
        return Part(table, path.name, file.tell(), len(rows))


def read_part(
    file: UPath, columns: Sequence[str] | None = None, coded: Sequence[str] = ()
) -> pa.Table:
    """The `coded` columns come as dictionaries, which is far quicker for repeated strings."""
    with file.open("rb") as stream:
        stored = pq.ParquetFile(stream)
        leaves = [_leaf(stored.schema_arrow.field(name))[0] for name in coded]
        return pq.ParquetFile(stream, metadata=stored.metadata, read_dictionary=leaves).read(
            columns
        )


def listed_values(file: UPath, column: str) -> set[str]:
    """All that a text column's dictionaries list, which may be more than its rows hold."""
    chunks = read_part(file, [column], coded=[column])[column].chunks
    return {value for chunk in chunks for value in chunk.dictionary.to_pylist()}


def _leaf(field: pa.Field) -> tuple[str, pa.DataType]:
    """Parquet's name for the column that holds the field's values, and their type."""
    if pa.types.is_list(field.type):
        return f"{field.name}.list.element", field.type.value_type
    return field.name, field.type
