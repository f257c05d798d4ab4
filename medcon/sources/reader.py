"""Reads the needed columns of a CSV, gzipped CSV or Parquet file, in one pass."""

import io
import re
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from typing import IO

import pyarrow as pa
import pyarrow.csv as arrow_csv
import pyarrow.parquet as pq
from isal import igzip, isal_zlib
from upath import UPath

from medcon.errors import MedconError, require
from medcon.sources.contract import Table
from medcon.sources.files import partition_of
from medcon.sources.header import DELIMITERS, Header, choose, column_name, find_header, missing
from medcon.sources.rows import Batch, Rows

BATCH_ROWS = 1_000_000
#: Long cells, such as notes, end a batch sooner: an Arrow array holds 2 GB of text.
BATCH_BYTES = 2**28
#: Also the longest row that is sure to be read.
BLOCK_BYTES = 2 * 2**20
_HEAD_BYTES = 2**18
_END_MARK = "\x1a"


def read_table(table: Table) -> Iterator[Rows]:
    for file in table.files:
        yield from read_file(file, table.required, table.optional, table.raw_tabs)


def read_file(
    file: UPath, required: Sequence[str], optional: Sequence[str] = (), raw_tabs: bool = False
) -> Iterator[Rows]:
    header = read_header(file, required)
    if raw_tabs and header.delimiter == "\t":
        header = replace(header, quote=False)
    wanted = [*required, *optional]
    chosen, constants = choose(file, header.names, wanted), _partition_columns(file, wanted)
    read = _parquet_batches if header.delimiter is None else _csv_batches
    rows_before = 0
    with _faults_named(file):
        for cells in _one_ahead(_gathered(read(file, header, list(chosen.values())))):
            columns = {name: pa.repeat(cell, len(cells)) for name, cell in constants.items()}
            columns |= zip(chosen, cells.columns, strict=True)
            yield Rows(Batch(str(file), rows_before, pa.record_batch(columns)))
            rows_before += cells.num_rows


def column_names(file: UPath, required: Sequence[str] = ()) -> list[str]:
    """The file's columns, spelt as `Table` wants them."""
    return [*map(column_name, read_header(file, required).names), *partition_of(file)]


def read_header(file: UPath, required: Sequence[str]) -> Header:
    """Raises unless the file has the required columns."""
    with _faults_named(file), _open(file) as stream:
        head = stream.read(_HEAD_BYTES)
        if head.startswith(b"PAR1"):
            header = Header(pq.read_schema(stream).names)
        else:
            header = find_header(file, head, required)
    absent = ", ".join(missing([*header.names, *partition_of(file)], required))
    require(not absent, f"{file} has no column {absent.replace('|', ' or ')}")
    return header


def _partition_columns(file: UPath, wanted: Sequence[str]) -> dict[str, pa.Scalar]:
    partition = partition_of(file)
    cells, chosen = pa.array(partition.values(), pa.string()), choose(file, [*partition], wanted)
    return {name: cells[position] for name, position in chosen.items()}


def _parquet_batches(file: UPath, header: Header, chosen: list[int]) -> Iterator[pa.RecordBatch]:
    names = [header.names[position] for position in chosen]
    with file.open("rb") as stream:
        parquet = pq.ParquetFile(stream, coerce_int96_timestamp_unit="us", pre_buffer=False)
        for batch in parquet.iter_batches(columns=list(dict.fromkeys(names)), use_threads=False):
            yield pa.record_batch([_simply_typed(batch[name]) for name in names], names)


def _simply_typed(column: pa.Array) -> pa.Array:
    other_text = (pa.types.is_dictionary, pa.types.is_large_string, pa.types.is_string_view)
    return column.cast(pa.string()) if any(is_(column.type) for is_ in other_text) else column


def _csv_batches(file: UPath, header: Header, chosen: list[int]) -> Iterator[pa.RecordBatch]:
    """All cells are text, so that codes keep their zeros. Arrow reads ahead on its own thread."""
    names = [str(position) for position in range(len(header.names))]
    reading = arrow_csv.ReadOptions(use_threads=False, block_size=BLOCK_BYTES, column_names=names)
    parsing = arrow_csv.ParseOptions(
        delimiter=header.delimiter, quote_char=header.quote, newlines_in_values=True
    )
    converting = arrow_csv.ConvertOptions(
        column_types=dict.fromkeys(names, pa.string()),
        include_columns=[names[position] for position in chosen],
        null_values=[""],
        strings_can_be_null=True,
    )
    with _open(file) as stream:
        stream.read(header.end)
        rows = _MarkedRows(stream, f"{header.delimiter}" * len(names) + _END_MARK)
        parsing.invalid_row_handler = rows.judge
        yield from arrow_csv.open_csv(rows, reading, parsing, converting)
    require(rows.is_complete, f"{file} has an unclosed quote")


class _MarkedRows(io.RawIOBase):
    """A stream, and after it a row with one cell too many.

    Arrow lets an unclosed quote swallow the rest of a file. It would then swallow that row too.
    """

    def __init__(self, stream: IO[bytes], last_row: str) -> None:
        self._stream, self._last_row = stream, last_row
        self._end = io.BytesIO(f"\n{last_row}\n".encode())
        self.is_complete = False

    def read(self, size: int = -1) -> bytes:
        block = self._stream.read(size)
        return block + self._end.read(size - len(block))

    def readable(self) -> bool:
        return True

    def judge(self, row: arrow_csv.InvalidRow) -> str:
        """What Arrow is to do with a row that has too few or too many cells."""
        self.is_complete = row.text == self._last_row
        return "error" if row.text.strip(f"{DELIMITERS} {_END_MARK}") else "skip"


def _gathered(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    """Large batches, so that work per batch and per distinct value is shared by many rows."""
    held: list[pa.RecordBatch] = []
    rows = size = 0
    for batch in batches:
        held.append(batch)
        rows, size = rows + batch.num_rows, size + batch.nbytes
        if rows >= BATCH_ROWS or size >= BATCH_BYTES:
            yield pa.concat_batches(held)
            held, rows, size = [], 0, 0
    if rows:
        yield pa.concat_batches(held)


def _one_ahead(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    """A gzip file is one task, so parse the next batch while this one is being converted."""
    with ThreadPoolExecutor(1) as parser:
        coming = parser.submit(next, batches, None)
        while (batch := coming.result()) is not None:
            coming = parser.submit(next, batches, None)
            yield batch


@contextmanager
def _open(file: UPath) -> Iterator[IO[bytes]]:
    """By content, not by name: some browsers unpack a download and leave it called .gz."""
    with file.open("rb") as stream:
        gzipped = stream.read(2) == b"\x1f\x8b"
        stream.seek(0)
        yield igzip.open(stream) if gzipped else stream


@contextmanager
def _faults_named(file: UPath) -> Iterator[None]:
    try:
        yield
    except EOFError:
        raise MedconError(f"{file} is cut off; download or copy it again") from None
    except (igzip.BadGzipFile, isal_zlib.error):  # type: ignore[misc]
        raise MedconError(f"{file} is a damaged gzip file; download or copy it again") from None
    except pa.ArrowException as error:
        raise MedconError(f"{file} {_arrow_fault(str(error))}") from None
    except OSError as error:
        raise MedconError(f"{file} cannot be read: {error.strerror or 'damaged'}") from None


def _arrow_fault(message: str) -> str:
    """Arrow's own messages quote the row, which may be a patient's."""
    if ragged := re.search(r"(?:Row #(\d+): )?Expected (\d+) columns, got (\d+)", message):
        row, expected, found = ragged.groups()
        return (
            f"has {found} cells in {f'data row {row}' if row else 'a row'} and {expected} in its "
            "header; it may be cut off, or have a stray line, delimiter or quote"
        )
    if "invalid UTF8" in message:
        return "is not UTF-8 text; save it as CSV in UTF-8"
    if "straddl" in message:
        return f"has an unclosed quote, or a row of over {BLOCK_BYTES // 2**20} MB"
    return "is cut off or damaged; download or copy it again"
