"""Arrow columns with few distinct values: Python sees each once, however many rows hold it."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from medcon.sources.contract import TEXT


def encode(column: pa.Array) -> pa.DictionaryArray:
    """The column as positions in a dictionary that holds no null and no value twice."""
    if pa.types.is_null(column.type):
        return pa.nulls(len(column), TEXT)
    return column.dictionary_encode()


def from_pandas(series: Any, type: pa.DataType) -> pa.Array:
    """In one piece, though pandas holds text in any number of chunks."""
    return pa.chunked_array(pa.array(series, from_pandas=True)).combine_chunks().cast(type)


def recode(column: pa.DictionaryArray, values: pa.Array) -> pa.DictionaryArray:
    """The column with `values` in place of its dictionary. They may repeat or be null."""
    return encode(values).take(column.indices)


def compact(column: pa.DictionaryArray) -> pa.DictionaryArray:
    """The same values, with a dictionary of only those in use."""
    used = column.indices.dictionary_encode()
    return pa.DictionaryArray.from_arrays(
        used.indices, column.dictionary.take(used.dictionary), safe=False
    )


def positions(column: pa.DictionaryArray) -> np.ndarray:
    """Each row's place in the dictionary, or -1 for null."""
    return column.indices.fill_null(-1).to_numpy()


def distinct_rows(*columns: pa.Array) -> tuple[np.ndarray, np.ndarray]:
    """A number for each row, equal for equal rows, and for each number a row that has it."""
    group = np.zeros(len(columns[0]), np.int64)
    bound = 1
    for column in map(encode, columns):
        width = len(column.dictionary) + 1
        if bound * width >= 2**62:
            group, bound = _renumber(group)
        group, bound = group.astype(np.int64, copy=False) * width + positions(column), bound * width
    group, count = _renumber(group)
    examples = np.empty(count, np.int64)
    examples[group] = np.arange(len(group))
    return group, examples


def map_distinct(function: Callable[..., Any], *columns: pa.Array, type: pa.DataType) -> pa.Array:
    """`function` of each row's values, nulls as None, called once for each distinct row."""
    group, examples = distinct_rows(*columns)
    arguments = [decode(column.take(examples)).to_pylist() for column in columns]
    results = [function(*values) for values in zip(*arguments, strict=True)]
    if type == TEXT:
        return encode(pa.array(results, pa.string())).take(group)
    return pa.array(results, type).take(group)


def decode(column: pa.Array) -> pa.Array:
    return column.dictionary_decode() if pa.types.is_dictionary(column.type) else column


def holds(column: pa.Array, *values: str) -> np.ndarray:
    """Whether each row is one of `values`."""
    column = encode(column)
    found = pc.is_in(column.dictionary, pa.array(values, pa.string()))
    return np.append(truth(found), False)[positions(column)]


def truth(mask: pa.Array | np.ndarray) -> np.ndarray:
    """A mask for NumPy, in which null is false."""
    if isinstance(mask, np.ndarray):
        return mask
    return mask.fill_null(False).to_numpy(zero_copy_only=False)


def _renumber(numbers: np.ndarray) -> tuple[np.ndarray, int]:
    encoded = pa.array(numbers).dictionary_encode()
    return encoded.indices.to_numpy(), len(encoded.dictionary)
