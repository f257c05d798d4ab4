from datetime import datetime

import pyarrow as pa
import pytest

from medcon.lake.commit import commit_parts, commit_rows
from medcon.lake.manifest import Manifest, write_manifest
from medcon.lake.parts import write_part
from medcon.lake.tables import (
    is_up_to_date,
    publish,
    read_arrow,
    table_files,
    table_parts,
    table_schema,
)
from medcon.storage import locate
from tests.through_spark import read_table, write_table

NOON = datetime(2150, 1, 1, 12)


@pytest.fixture
def output(tmp_path):
    return locate(tmp_path / "a folder")


def ids(*names):
    return pa.record_batch({"id": list(names)})


def test_a_commit_replaces_rows_and_schema_and_spark_reads_every_version(spark, output):
    versions = [
        pa.record_batch({"id": ["007"], "times": [[NOON, None]]}),
        pa.record_batch({"id": ["8"], "times": [[NOON]], "more": [[1, 2]]}),
    ]
    pins = []
    for rows in versions:
        write_part(output, "table", rows)  # by a task that was then run again
        pins.append(commit_rows(output, "table", rows))
    assert [pin.version for pin in pins] == [0, 1]
    for rows, pin in zip(versions, pins, strict=True):
        assert read_arrow(output, "table", pin).to_pylist() == rows.to_pylist()
        assert read_table(spark, output, "table", pin).toArrow().to_pylist() == rows.to_pylist()


def test_a_table_that_spark_wrote_keeps_the_files_that_are_named_again(spark, output):
    first = write_table(spark.range(4, numPartitions=2).selectExpr("string(id)"), output, "table")
    kept, _ = table_parts(output, "table", first)
    parts = [kept, write_part(output, "table", ids("new")), write_part(output, "other", ids("x"))]
    second = commit_parts(output, "table", table_schema(output, "table", first), parts)
    found = sorted(row.id for row in read_table(spark, output, "table", second).collect())
    assert found == ["0", "1", "new"]


def test_a_table_may_be_empty(output):
    for _ in range(2):
        pin = commit_parts(output, "table", ids("a").schema, [])
        assert read_arrow(output, "table", pin).to_pydict() == {"id": []}


def test_publishing_keeps_the_previous_run_and_erases_those_before(output):
    files = []
    for run in "abc":
        pin = commit_rows(output, "table", ids(run))
        publish(output, Manifest("count", run, {}, None, {"table": pin}))
        files += table_files(output, "table", pin)
    assert [file.exists() for file in files] == [False, True, True]


def test_a_stage_is_out_of_date_with_another_fingerprint_or_a_file_missing(output):
    pin = commit_rows(output, "table", ids("a"))
    write_manifest(output, Manifest("build", "digest", {}, None, {"table": pin}))
    assert is_up_to_date(output, "build", "digest") and not is_up_to_date(output, "build", "other")
    table_files(output, "table", pin)[0].unlink()
    assert not is_up_to_date(output, "build", "digest")
