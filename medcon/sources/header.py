"""A file's header: where it is, and which of its columns are the wanted ones."""

import csv
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from upath import UPath

from medcon.errors import require

DELIMITERS = ",;\t|"
_TITLE_LINES = 20
_OTHER_FORMATS = {
    (b"<!doctype", b"<html", b"<?xml", b"<head"): "is a web page, not a table; download it again",
    (b"pk\x03\x04", b"\xd0\xcf\x11\xe0"): "is a workbook or a zip archive; save it as CSV",
    (b"\xff\xfe", b"\xfe\xff"): "is UTF-16 text; save it as CSV in UTF-8",
}


@dataclass(frozen=True)
class Header:
    names: list[str]
    #: None in a Parquet file.
    delimiter: str | None = None
    #: The byte at which the rows begin.
    end: int = 0
    quote: str | bool = '"'


def find_header(file: UPath, head: bytes, required: Sequence[str]) -> Header:
    """The line among a text file's first bytes that has most of the required columns."""

    def fit(header: Header) -> tuple[int, bool]:
        return -len(missing(header.names, required)), len(header.names) > 1

    _require_text_table(file, head)
    return max(_possible_headers(head), key=fit)


def missing(names: Sequence[str], required: Sequence[str]) -> list[str]:
    present = set(map(column_name, names))
    return [column for column in required if present.isdisjoint(column.split("|"))]


def choose(file: UPath, names: Sequence[str], wanted: Sequence[str]) -> dict[str, int]:
    """The position of each wanted column that the file has."""
    present = list(map(column_name, names))
    chosen = {}
    for spellings in (column.split("|") for column in wanted):
        if found := next((name for name in spellings if name in present), None):
            require(present.count(found) == 1, f"{file} has two columns named {found}")
            chosen[spellings[0]] = present.index(found)
    return chosen


def column_name(heading: str) -> str:
    return "_".join(heading.lower().split())


def _require_text_table(file: UPath, head: bytes) -> None:
    start = head.removeprefix(b"\xef\xbb\xbf").lstrip()[:16].lower()
    require(start, f"{file} is empty")
    for signatures, fault in _OTHER_FORMATS.items():
        require(not start.startswith(signatures), f"{file} {fault}")


def _possible_headers(head: bytes) -> Iterator[Header]:
    """Each early line under each delimiter, since a title may stand above the header."""
    end = 0
    for line in head.splitlines(keepends=True)[:_TITLE_LINES]:
        end += len(line)
        text = line.decode("utf-8-sig", "replace")[: csv.field_size_limit()]
        for delimiter in DELIMITERS:
            names = next(csv.reader([text], delimiter=delimiter, skipinitialspace=True), [])
            yield Header(names, delimiter, end)
