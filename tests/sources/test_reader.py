import csv
import gzip
import io

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from medcon.errors import MedconError
from medcon.sources import reader
from medcon.sources.files import find_table
from medcon.storage import locate

CLEAN = [("1", "0744"), ("2", "NA"), ("3", None)]


def read(folder, content, name="table.csv", **options):
    (folder / name).write_bytes(content)
    batches = reader.read_file(locate(folder / name), ["subject_id", "code"], **options)
    return [
        row
        for rows in batches
        for row in zip(
            rows.id("subject_id").to_pylist(), rows.text("code").to_pylist(), strict=True
        )
    ]


def parquet(**columns):
    sink = io.BytesIO()
    pq.write_table(pa.table(columns), sink)
    return sink.getvalue()


FORMS = {
    "clean": b"subject_id,code\n1,0744\n2,NA\n3,\n",
    "no last line break": b"subject_id,code\n1,0744\n2,NA\n3,",
    "reordered, added, upper case": b"X,CODE,SUBJECT_ID\nx,0744,1\nx,NA,2\nx,,3\n",
    "mark and CRLF": b"\xef\xbb\xbfsubject_id,code\r\n1,0744\r\n2,NA\r\n3,\r\n",
    "mark and quotes": b'\xef\xbb\xbf"subject_id","code"\n"1","0744"\n"2","NA"\n"3",""\n',
    "CR alone": b"subject_id,code\r1,0744\r2,NA\r3,\r",
    "blank lines": b"\nsubject_id,code\n\n1,0744\n  \n2,NA\n3,\n\n",
    "semicolons": b"subject_id;code;note\n1;0744;a,b\n2;NA;\n3;;\n",
    "tabs": b"subject_id\tcode\n1\t0744\n2\tNA\n3\t\n",
    "title": b"Ward 3, by subject_id;\n;\nSubject ID;Code\n1;0744\n2;NA\n3;\n",
    "padded": b" subject_id , code \n 1 , 0744\xc2\xa0\n2,  NA\n3, \n",
    "ids from pandas": b"subject_id,code\n1.0,0744\n2.0,NA\n3.0,\n",
    "Latin-1 in a column not read": b"subject_id,code,name\n1,0744,\xe9\n2,NA,\n3,,\n",
    "gzip in two members": gzip.compress(b"subject_id,code\n1,07") + gzip.compress(b"44\n2,NA\n3,"),
    "Parquet": parquet(CODE=["0744", "NA", None], subject_id=[1, 2, 3]),
    "Parquet from pandas": parquet(
        subject_id=[1.0, 2.0, 3.0], code=pa.array(["0744", "NA", ""]).dictionary_encode()
    ),
}


@pytest.mark.parametrize("form", FORMS)
def test_a_file_as_users_save_it_reads_as_the_clean_one(tmp_path, form):
    assert read(tmp_path, FORMS[form]) == CLEAN


def test_a_header_alone_is_an_empty_table(tmp_path):
    assert read(tmp_path, b"subject_id,code\n") == []


@given(st.lists(st.text('a,"\\\n;', min_size=1).map("x{}\\".format), min_size=1, max_size=40))
def test_quoted_fields_survive_wherever_blocks_end(tmp_path_factory, codes):
    rows = [(str(number), code) for number, code in enumerate(codes)]
    text = io.StringIO()
    csv.writer(text).writerows([("subject_id", "code"), *rows])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(reader, "BLOCK_BYTES", 2 * max(map(len, codes)) + 16)
        patch.setattr(reader, "BATCH_ROWS", 7)
        assert read(tmp_path_factory.mktemp("quoted"), text.getvalue().encode()) == rows


def test_long_cells_end_a_batch(tmp_path, monkeypatch):
    monkeypatch.setattr(reader, "BLOCK_BYTES", 2000)
    monkeypatch.setattr(reader, "BATCH_BYTES", 5000)
    (tmp_path / "notes.csv").write_text("note\n" + ("x" * 1000 + "\n") * 50)
    sizes = list(map(len, reader.read_file(locate(tmp_path / "notes.csv"), ["note"])))
    assert sum(sizes) == 50 and max(sizes) < 8


def test_raw_tabs_keep_a_stray_quote(tmp_path):
    content = b'subject_id\tcode\n1\t"a\n2\tb\n'
    assert read(tmp_path, content, raw_tabs=True) == [("1", '"a'), ("2", "b")]


LONG = b"subject_id,code\n" + b"".join(b"%d,SECRET\n" % number for number in range(300_000))
FAULTS = [
    (gzip.compress(LONG, 1)[:-2000], "is cut off"),
    (gzip.compress(LONG, 1)[:200], "is cut off"),
    (gzip.compress(LONG, 1)[:-8] + bytes(8), "damaged gzip"),
    (b"\n<!DOCTYPE html>\n<html>Log in, SECRET</html>", "is a web page"),
    (b"", "is empty"),
    (b"1,SECRET\n2,SECRET\n", "has no column subject_id, code"),
    (b"subject_id,kind\n1,SECRET\n", "has no column code"),
    (b"subject_id,code,CODE\n1,SECRET,b\n", "two columns named code"),
    (b"subject_id,code\n1,a\n2,SECRET,x\n", "3 cells in data row 2 and 2 in its header"),
    (b'subject_id,code\n1,"SECRET\n' + LONG * 2, "unclosed quote"),
    (b'subject_id,code\n1,"SECRET\n2,b\n3,c\n', "unclosed quote"),
    (b"subject_id,code\n1,SECRET\xe9\n", "not UTF-8"),
    ("subject_id,code\n1,SECRET".encode("utf-16"), "UTF-16"),
    (b"PK\x03\x04SECRET", "workbook"),
    (parquet(subject_id=[1], code=["SECRET"])[:-9], "cut off or damaged"),
    (b"subject_id,code\n1.23457E+11,SECRET\n", "data row 1, holds a rounded id"),
]


@pytest.mark.parametrize("content, cause", FAULTS, ids=[cause for _, cause in FAULTS])
def test_a_fault_names_the_file_and_the_cause_but_no_data(tmp_path, content, cause):
    with pytest.raises(MedconError, match=cause) as raised:
        read(tmp_path, content, "labs.csv.gz")
    assert "labs.csv.gz" in str(raised.value)
    assert "SECRET" not in str(raised.value)


@pytest.mark.parametrize(
    "present, found",
    [
        ("CONCEPT.csv concept_ancestor.csv d_concept.csv", "CONCEPT.csv"),
        ("concept.csv concept.csv.gz", "concept.csv"),
        ("concept_10.csv concept_9.csv", "concept_9.csv concept_10.csv"),
        ("concept/b.parquet concept/a.csv concept/_SUCCESS concept/.a.csv", "a.csv b.parquet"),
        ("concept.csv/concept.csv", "concept.csv"),
    ],
)
def test_a_table_is_found_once_in_all_its_files(tmp_path, present, found):
    for name in present.split():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    assert [file.name for file in find_table([locate(tmp_path)], "concept")] == found.split()


@pytest.mark.parametrize(
    "present, cause",
    [
        ("", "has no table labs"),
        ("labs.csv labs_1.csv", "same rows"),
        ("labs/_delta_log", "Delta"),
        ("LABS.txt", "LABS.txt cannot be read"),
        ("labs.csv.zip", "zip cannot be read"),
        ("labs/000000000000", "holds no file that ends in"),
    ],
)
def test_a_missing_or_ambiguous_table_is_refused(tmp_path, present, cause):
    for name in present.split():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    with pytest.raises(MedconError, match=cause):
        find_table([locate(tmp_path)], "labs")
