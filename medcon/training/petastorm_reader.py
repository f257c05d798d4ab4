"""Petastorm 0.12.1 on current pyarrow: its `Reader` over a list of files, yielding Arrow tables.

Petastorm was written for the Parquet dataset classes that pyarrow has since removed. This module
gives it small equivalents, and a worker that skips its conversion to NumPy, which cannot hold
ragged lists. No other module imports Petastorm.
"""

import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from types import ModuleType, SimpleNamespace
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
from upath import UPath

#: The second needs pyarrow.hdfs and distutils, which are gone too.
MISSING_CLASSES = {
    "pyarrow.filesystem": ["LocalFileSystem"],
    "petastorm.hdfs.namenode": ["HdfsConnector", "HdfsNamenodeResolver"],
}


@contextmanager
def _missing_modules_importable() -> Iterator[None]:
    """Petastorm imports these at start-up, though only its HDFS and writing code uses them."""
    for name, classes in MISSING_CLASSES.items():
        sys.modules[name] = ModuleType(name)
        vars(sys.modules[name]).update({each: type(each, (), {}) for each in classes})
    try:
        yield
    finally:
        for name in MISSING_CLASSES:
            del sys.modules[name]


with _missing_modules_importable():
    from petastorm import reader
    from petastorm.etl import dataset_metadata
    from petastorm.unischema import Unischema, UnischemaField
    from petastorm.workers_pool import EmptyResultError
    from petastorm.workers_pool.dummy_pool import DummyPool
    from petastorm.workers_pool.worker_base import WorkerBase


@dataclass(frozen=True)
class ParquetPart:
    """A file with its footer already read, or one row group of it."""

    file: UPath
    footer: pq.FileMetaData
    row_group: int = 0
    partition_keys = ()

    @classmethod
    def of(cls, file: UPath) -> "ParquetPart":
        with file.open("rb") as source:
            return cls(file, pq.read_metadata(source))

    @property
    def path(self) -> "ParquetPart":
        """Petastorm only hands this back, to `_row_group_of`, so it need not be a string."""
        return self

    def get_metadata(self) -> pq.FileMetaData:
        return self.footer

    def read(self, columns: list[str]) -> pa.Table:
        with self.file.open("rb") as source:
            parquet = pq.ParquetFile(source, metadata=self.footer)
            return parquet.read_row_group(self.row_group, columns, use_threads=False)


def read_row_groups(
    files: Sequence[ParquetPart], columns: Sequence[str], shard: int, shards: int
) -> Iterator[pa.Table]:
    """Row groups number `shard`, `shard + shards`, ... of the files, in order, bar empty ones."""
    with reader.Reader(
        None,
        _dataset_of(files, columns),
        worker_class=_ArrowWorker,
        reader_pool=_InOrderPool(),
        shuffle_row_groups=False,
        cur_shard=shard,
        shard_count=shards,
        is_batched_reader=True,
    ) as row_groups:
        yield from (table for table in row_groups if table.num_rows)


def _dataset_of(files: Sequence[ParquetPart], columns: Sequence[str]) -> SimpleNamespace:
    return SimpleNamespace(
        pieces=files,
        schema=Unischema("rows", [UnischemaField(name, object, ()) for name in columns]),
        fs=SimpleNamespace(open=None),
        metadata=None,
        common_metadata=None,
        partitions=None,
    )


def _row_group_of(whole: ParquetPart, row_group: int, **_: Any) -> ParquetPart:
    return ParquetPart(whole.file, whole.footer, row_group)


reader.pq = SimpleNamespace(ParquetDataset=lambda dataset, **_: dataset)
reader.infer_or_load_unischema = lambda dataset: dataset.schema
dataset_metadata.pq = SimpleNamespace(ParquetDatasetPiece=_row_group_of)


class _ArrowWorker(WorkerBase):
    """Publishes each row group as Arrow read it."""

    def process(self, piece_index: int, **_: Any) -> None:
        schema, row_groups = self.args[2], self.args[4]
        self.publish_func(row_groups[piece_index].read(list(schema.fields)))

    @staticmethod
    def new_results_queue_reader() -> SimpleNamespace:
        return SimpleNamespace(read_next=_next_table, batched_output=True)


def _next_table(pool: DummyPool, *_: Any) -> pa.Table:
    try:
        return pool.get_results()
    except EmptyResultError:
        raise StopIteration from None


class _InOrderPool(DummyPool):
    """Queues all the row groups before it reads one.

    Petastorm's pools race with the thread that feeds them, and can then hang or stop short.
    """

    def __init__(self) -> None:
        super().__init__()
        self.workers_count = sys.maxsize  # bounds the queue

    def start(self, worker_class: type, worker_args: Any = None, ventilator: Any = None) -> None:
        super().start(worker_class, worker_args, ventilator)
        while not ventilator.completed():
            time.sleep(0.001)
