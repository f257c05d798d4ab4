"""CSV text from whole columns, several times faster than a general CSV writer.

A column is an Arrow string array, an integer array, or one string for every row. Nothing is
quoted here: fixed phrases bring their own quotes.
"""

from collections.abc import Sequence
from functools import cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from medcon.synthetic.cohort import DAY, FIRST_YEAR

type Column = pa.Array | np.ndarray | str
#: A key such as "a,b" names a column whose cells each hold two fields.
Columns = dict[str, Column]

_DAYS = 400 * 366


def header(columns: Columns) -> bytes:
    return (",".join(columns) + "\n").encode()


def lines(columns: Columns) -> pa.Buffer:
    *others, last = (text(column) for column in columns.values())
    rows = join(*others, join(last, "\n"), separator=",")
    return rows.buffers()[2][: pc.sum(pc.binary_length(rows)).as_py() or 0]


def text(column: Column, where: np.ndarray | None = None) -> pa.Array | str:
    """The column as text, empty outside `where`."""
    if isinstance(column, np.ndarray):
        return pa.array(column, mask=None if where is None else ~where).cast(pa.string())
    return column if where is None else pc.if_else(where, column, "")


def join(*columns: Column, separator: str = "") -> pa.Array:
    return pc.binary_join_element_wise(*map(text, columns), separator, null_handling="replace")


def pick(phrases: Sequence[str | None], indices: np.ndarray) -> pa.Array:
    return pa.array(phrases, pa.string()).take(indices.astype(np.int32))


def quoted(phrase: str) -> str:
    return '"' + phrase.replace('"', '""') + '"' if set(phrase) & set(',"\n') else phrase


def dates(minutes: np.ndarray) -> pa.Array:
    return _calendar().take(minutes // DAY)


def timestamps(minutes: np.ndarray) -> pa.Array:
    return join(dates(minutes), _clock().take(minutes % DAY))


def years(minutes: np.ndarray) -> np.ndarray:
    moments = np.datetime64(str(FIRST_YEAR), "m") + minutes
    return moments.astype("datetime64[Y]").astype(int) + 1970


@cache
def _calendar() -> pa.Array:
    return pa.array(np.datetime64(str(FIRST_YEAR), "D") + np.arange(_DAYS)).cast(pa.string())


@cache
def _clock() -> pa.Array:
    return pa.array([f" {minute // 60:02d}:{minute % 60:02d}:00" for minute in range(DAY)])
