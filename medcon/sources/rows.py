"""A batch of a source table's rows: read its cells, then emit each row or leave it out."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from medcon.errors import MedconError
from medcon.sources import cells
from medcon.sources.columns import decode, encode, map_distinct, truth
from medcon.sources.contract import RECORDS, TEXT

type Mask = pa.Array | np.ndarray


@dataclass
class Emitted:
    """Records of one shape. Fields that the source omitted are absent."""

    shape: str
    fields: dict[str, pa.Array]


@dataclass
class Batch:
    """Rows as they were read, and what has become of them."""

    file: str
    rows_before: int
    cells: pa.RecordBatch
    emitted: list[Emitted] = field(default_factory=list)
    left_out: Counter[str] = field(default_factory=Counter)
    notes: Counter[str] = field(default_factory=Counter)


class Rows:
    """Some of a batch's rows. An optional column that the file lacks reads as null.

    In a mask, null is false. A record's fields are arrays as long as the rows, or constants.
    """

    def __init__(self, batch: Batch, subset: pa.RecordBatch | None = None) -> None:
        self.batch = batch
        self._cells = batch.cells if subset is None else subset

    def __len__(self) -> int:
        return self._cells.num_rows

    def has(self, column: str) -> bool:
        return column in self._cells.schema.names

    def raw(self, column: str) -> pa.Array:
        """As the file types it: text from a CSV file."""
        return self._cells[column] if self.has(column) else pa.nulls(len(self), pa.string())

    def text(self, column: str) -> pa.Array:
        """Plain strings, without padding, and null where empty."""
        return self._read(cells.as_text, column)

    def label(self, column: str) -> pa.DictionaryArray:
        """`text` as a dictionary: quicker to emit, but string kernels do not take it."""
        return self._read(cells.as_labels, column)

    def id(self, column: str) -> pa.DictionaryArray:
        return self._read(cells.as_ids, column)

    def number(self, column: str) -> pa.Array:
        return self._read(cells.as_numbers, column)

    def time(self, column: str) -> pa.Array:
        return self._read(cells.as_times, column)

    def map(
        self, function: Callable[..., Any], *columns: str, type: pa.DataType = TEXT
    ) -> pa.Array:
        """`function` of the columns' text (None where empty), called once per distinct row."""
        return map_distinct(function, *map(self.label, columns), type=type)

    def where(self, mask: Mask) -> "Rows":
        """The rows under the mask. The others must still be emitted or left out."""
        mask = truth(mask)
        return self if mask.all() else Rows(self.batch, self._cells.filter(pa.array(mask)))

    def leave_out(self, reason: str, mask: Mask | None = None) -> "Rows":
        """Account for the rows under the mask (by default all), and return the others."""
        mask = np.ones(len(self), bool) if mask is None else truth(mask)
        self.batch.left_out[reason] += int(np.count_nonzero(mask))
        return self.where(~mask)

    def note(self, oddity: str, mask: Mask) -> None:
        """Count rows that are odd, but kept."""
        self.batch.notes[oddity] += int(np.count_nonzero(truth(mask)))

    def patients(self, **fields: Any) -> None:
        """Emit a record for each row."""
        self._emit("patients", fields)

    def visits(self, **fields: Any) -> None:
        self._emit("visits", fields)

    def events(self, **fields: Any) -> None:
        self._emit("events", fields)

    def descriptions(self, **fields: Any) -> None:
        self._emit("descriptions", fields)

    def _emit(self, shape: str, fields: dict[str, Any]) -> None:
        if len(self):
            types = RECORDS[shape]
            typed = {name: _typed(value, types[name], len(self)) for name, value in fields.items()}
            self.batch.emitted.append(Emitted(shape, typed))

    def _read(self, reader: Callable[[pa.Array], pa.Array], column: str) -> pa.Array:
        try:
            return reader(self.raw(column))
        except cells.BadCell as bad:
            place = f"column {column}{self._row_of(column, bad.cell)}"
            raise MedconError(f"{self.batch.file}: {place} {bad}") from None

    def _row_of(self, column: str, cell: str | None) -> str:
        row = pc.index(cells.as_text(self.batch.cells[column]), cell).as_py() if cell else -1
        return f", in data row {self.batch.rows_before + row + 1:,}," if row >= 0 else ""


def _typed(value: Any, type: pa.DataType, length: int) -> pa.Array:
    if isinstance(value, pa.ChunkedArray):
        value = value.combine_chunks()
    if isinstance(value, np.ndarray | list):
        value = pa.array(value)
    if not isinstance(value, pa.Array):
        return _typed(pa.array([value]), type, 1).take(np.zeros(length, np.int32))
    if value.type == type:
        return value
    return encode(decode(value).cast(pa.string())) if type == TEXT else decode(value).cast(type)
