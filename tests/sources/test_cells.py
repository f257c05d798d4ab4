from datetime import date, datetime
from decimal import Decimal

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from medcon.sources.cells import BadCell, as_ids, as_labels, as_numbers, as_times
from medcon.sources.columns import map_distinct

TIMES = [datetime(2020, 3, 14, 15, 9), datetime(2020, 4, 5), None]


@pytest.mark.parametrize(
    "cells",
    [
        ["2020-03-14 15:09:00", "2020-04-05", None],
        [" 2020-03-14T15:09 ", "2020-04-05 00:00:00.000", "NULL"],
        ["2020-03-14T17:09:00+02:00", "2020-04-05T00:00:00Z", ""],
        ["2020/03/14 15:09", "2020/4/5", "NA"],
        ["3/14/2020 15:09", "4/5/2020", None],
        ["3/14/2020 3:09 PM", "4/5/2020 12:00 AM", None],
        ["14.03.2020 15:09", "05.04.2020", None],
        ["14-Mar-2020 15:09", "April 5, 2020", None],
        ["14 March 2020 15:09:00", "20200405", None],
        pa.array(TIMES, pa.timestamp("ns", "UTC")),
    ],
    ids=str,
)
def test_spellings_of_a_time(cells):
    assert as_times(pa.array(cells)).to_pylist() == TIMES


@pytest.mark.parametrize("cell", [20200405, date(2020, 4, 5)])
def test_parquet_dates(cell):
    assert as_times(pa.array([cell])).to_pylist() == [datetime(2020, 4, 5)]


@pytest.mark.parametrize(
    "cells, cause",
    [
        (["03/04/2020", "05/06/2020"], "day or the month first"),
        (["13/04/2020", "04/13/2020"], "not a date"),
        (["2020-01-01", "2020-02-30"], "not a date"),
        (["2020-13-01"], "not a date"),
        (["2020-01-01", "soon"], "not a date"),
        (["3/14/20"], "four-digit year"),
        (["10:30"], "not a date"),
        (["43831"], "not a date"),
    ],
)
def test_a_doubtful_time_is_refused(cells, cause):
    with pytest.raises(BadCell, match=cause):
        as_times(pa.array(cells))


def test_a_far_date_beside_a_missing_one():
    times = as_times(pa.array(["9999-12-31", "NULL"]))
    assert times.to_pylist() == [datetime(9999, 12, 31), None]


@pytest.mark.parametrize(
    "cells",
    [
        pa.array(["0.0", "100000.000", "NA"]),
        pa.array(["0", "1e+05", "\\N"]),
        pa.array([0.0, 100000.0, float("nan")]),
        pa.array([Decimal(0), Decimal(100000), None], pa.decimal128(38, 10)),
    ],
    ids=["point", "R", "float", "Oracle's NUMBER"],
)
def test_an_id_that_has_been_a_number(cells):
    assert as_ids(cells).to_pylist() == ["0", "100000", None]


@pytest.mark.parametrize(
    "cells",
    [["-5.779522865065417e+18"], ["1E+11"], [2.0**60], pa.array([2e7], pa.float32())],
    ids=["pandas", "spreadsheet", "double", "single"],
)
def test_a_rounded_id_is_refused(cells):
    with pytest.raises(BadCell, match="rounded id"):
        as_ids(pa.array(cells))


def test_labels_have_one_spelling_and_a_databases_null_is_none():
    labels = as_labels(pa.array(["Me\u0301tis", "M\xe9tis", "NULL", "\\N", "NA"]))
    assert labels.to_pylist() == ["M\xe9tis", "M\xe9tis", None, None, "NA"]


def test_numbers():
    cells = pa.array([" 1.5", "1,5", "-2e3", "NaN", "NULL", None])
    assert as_numbers(cells).to_pylist() == [1.5, 1.5, -2000, None, None, None]
    with pytest.raises(BadCell, match="not a number"):
        as_numbers(pa.array(["1,500"]))


@given(st.lists(st.tuples(*[st.sampled_from([None, "a", "b", "ab"])] * 3), min_size=1))
def test_mapping_distinct_rows_equals_mapping_each_row(rows):
    columns = [pa.array(column, pa.string()) for column in zip(*rows, strict=True)]
    mapped = map_distinct(lambda *row: repr(row), *columns, type=pa.string())
    assert mapped.to_pylist() == list(map(repr, rows))
