"""A count matrix as Arrow rows: one per split and token, with its contexts and their counts."""

from collections.abc import Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.sparse import csr_array

from medcon.sequences import narrowed, offsets_of

SPLITS = ("train", "validation")
_KEYS = {"split": pa.string(), "token_id": pa.int32()}
SCHEMA = pa.schema(_KEYS | {"context_ids": pa.list_(pa.int32()), "counts": pa.list_(pa.float64())})
#: A task's share of each row. As bytes, the JVM need not look at each cell to shuffle it.
PARTIAL_SCHEMA = pa.schema(
    _KEYS | {"context_ids": pa.binary(), "counts": pa.binary(), "matrix": pa.string()}
)

_CELLS_PER_BATCH = 2**21


def to_partial_rows(name: str, split: str, matrix: csr_array) -> Iterable[pa.RecordBatch]:
    for token_ids, rows in _slices(np.arange(matrix.shape[0]), matrix):
        cells = (_as_bytes(rows.indptr, v) for v in (rows.indices.astype(np.int32), rows.data))
        yield _batch(PARTIAL_SCHEMA, split, token_ids, *cells, pa.repeat(name, len(token_ids)))


def sum_partial_rows(partials: pa.Table, size: int) -> pa.Table:
    """Of one matrix."""
    batches = []
    for split in SPLITS:
        rows = partials.filter(pc.field("split") == split)
        token_ids, groups = np.unique(rows["token_id"].to_numpy(), return_inverse=True)
        columns, counts = (b"".join(rows[name].to_pylist()) for name in SCHEMA.names[2:])
        offsets = offsets_of(pc.binary_length(rows["counts"]).to_numpy() // 8)
        cells = np.frombuffer(counts), np.frombuffer(columns, np.int32), offsets
        adding = np.ones(len(groups)), (groups, np.arange(len(groups)))
        summed = csr_array(adding, (len(token_ids), len(groups))) @ csr_array(
            cells, (len(groups), size)
        )
        summed.sort_indices()
        for ids, part in _slices(token_ids, summed):
            cut = pa.array(part.indptr, pa.int32())
            arrays = pa.array(part.indices, pa.int32()), pa.array(part.data)
            lists = (pa.ListArray.from_arrays(cut, array) for array in arrays)
            batches.append(_batch(SCHEMA, split, ids, *lists))
    return pa.Table.from_batches(batches, SCHEMA)


def to_matrix(rows: pa.Table, size: int) -> tuple[np.ndarray, csr_array]:
    """The rows' token ids, in the order given, and their counts in float32."""
    offsets = offsets_of(pc.list_value_length(rows["counts"]).to_numpy())
    columns = pc.list_flatten(rows["context_ids"]).to_numpy()
    counts = pc.list_flatten(rows["counts"]).cast(pa.float32()).to_numpy()
    matrix = csr_array((counts, columns, narrowed(offsets)), shape=(len(rows), size))
    return rows["token_id"].to_numpy(), matrix


def _slices(token_ids: np.ndarray, matrix: csr_array) -> Iterable[tuple[np.ndarray, csr_array]]:
    """The rows that have cells, a few megabytes at a time."""
    filled = np.flatnonzero(np.diff(matrix.indptr))
    breaks = np.flatnonzero(np.diff(matrix.indptr[filled] // _CELLS_PER_BATCH)) + 1
    for rows in filter(len, np.split(filled, breaks)):
        yield token_ids[rows], matrix[rows]


def _as_bytes(offsets: np.ndarray, values: np.ndarray) -> pa.Array:
    byte_offsets = (offsets * values.itemsize).astype(np.int32)
    buffers = [None, pa.py_buffer(byte_offsets), pa.py_buffer(values)]
    return pa.Array.from_buffers(pa.binary(), len(offsets) - 1, buffers)


def _batch(
    schema: pa.Schema, split: str, token_ids: np.ndarray, *cells: pa.Array
) -> pa.RecordBatch:
    keys = pa.repeat(split, len(token_ids)), pa.array(token_ids, pa.int32())
    return pa.record_batch([*keys, *cells], schema)
