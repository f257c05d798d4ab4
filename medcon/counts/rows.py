"""A count matrix as Arrow rows: one per split and token, with its contexts and their counts."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.sparse import csr_array

from medcon.counts import kernels
from medcon.sequences import narrowed, offsets_of

SPLITS = ("train", "validation")
_KEYS = {"split": pa.string(), "token_id": pa.int32()}
SCHEMA = pa.schema(_KEYS | {"context_ids": pa.list_(pa.int32()), "counts": pa.list_(pa.float64())})
#: A task's share of each row. As bytes, the JVM need not look at each cell to shuffle it.
PARTIAL_SCHEMA = pa.schema(
    _KEYS | {"context_ids": pa.binary(), "counts": pa.binary(), "matrix": pa.string()}
)

_CELLS_PER_BATCH = 2**21


def to_partial_rows(name: str, split: str, matrix: csr_array) -> Iterator[pa.RecordBatch]:
    """The rows that have cells, a few megabytes at a time."""
    filled = np.flatnonzero(np.diff(matrix.indptr))
    breaks = np.flatnonzero(np.diff(matrix.indptr[filled] // _CELLS_PER_BATCH)) + 1
    for token_ids in filter(len, np.split(filled, breaks)):
        offsets = matrix.indptr[[*token_ids, token_ids[-1] + 1]]
        span = slice(offsets[0], offsets[-1])
        arrays = matrix.indices[span].astype(np.int32, copy=False), matrix.data[span]
        cells = (_as_bytes(offsets - offsets[0], array) for array in arrays)
        yield _batch(PARTIAL_SCHEMA, split, token_ids, *cells, pa.repeat(name, len(token_ids)))


def sum_partial_rows(partials: pa.Table, name: str, size: int) -> pa.Table:
    """The rows of the matrix `name`, of which `partials` must hold every part."""
    own = pc.field("matrix") == name
    splits = ((split, partials.filter(own & (pc.field("split") == split))) for split in SPLITS)
    return pa.Table.from_batches((_summed(*split, size) for split in splits), SCHEMA)


def to_matrix(rows: pa.Table, size: int) -> tuple[np.ndarray, csr_array]:
    """The rows' token ids, in the order given, and their counts in float32."""
    offsets = offsets_of(pc.list_value_length(rows["counts"]).to_numpy())
    columns = pc.list_flatten(rows["context_ids"]).to_numpy()
    counts = pc.list_flatten(rows["counts"]).cast(pa.float32()).to_numpy()
    matrix = csr_array((counts, columns, narrowed(offsets)), shape=(len(rows), size))
    return rows["token_id"].to_numpy(), matrix


def _summed(split: str, partials: pa.Table, size: int) -> pa.RecordBatch:
    order = np.argsort(partials["token_id"].to_numpy())
    token_ids, parts = np.unique(partials["token_id"].to_numpy(), return_counts=True)
    offsets = offsets_of(pc.binary_length(partials["counts"]).to_numpy() // 8)
    cells = _joined(partials["context_ids"], np.int32), _joined(partials["counts"], np.float64)
    room = offsets[-1] + 1
    out = np.zeros(len(token_ids) + 1, np.int32), np.empty(room, np.int32), np.empty(room)
    kernels.add_rows((offsets, *cells), order, offsets_of(parts), size, out)
    lists = (pa.ListArray.from_arrays(out[0], array[: out[0][-1]]) for array in out[1:])
    return _batch(SCHEMA, split, token_ids, *lists)


def _as_bytes(offsets: np.ndarray, values: np.ndarray) -> pa.Array:
    byte_offsets = (offsets * values.itemsize).astype(np.int32)
    buffers = [None, pa.py_buffer(byte_offsets), pa.py_buffer(values)]
    return pa.Array.from_buffers(pa.binary(), len(offsets) - 1, buffers)


def _joined(column: pa.ChunkedArray, dtype: type) -> np.ndarray:
    return np.concatenate(
        [np.empty(0, dtype), *(np.frombuffer(c.as_buffer(), dtype) for c in column)]
    )


def _batch(
    schema: pa.Schema, split: str, token_ids: np.ndarray, *cells: pa.Array
) -> pa.RecordBatch:
    keys = pa.repeat(split, len(token_ids)), pa.array(token_ids, pa.int32())
    return pa.record_batch([*keys, *cells], schema)
