"""Finds the files of a table."""

import re
from collections.abc import Iterable, Sequence
from itertools import takewhile
from urllib.parse import unquote

from upath import UPath

from medcon.errors import MedconError, require

# Where one file is there in several forms, as after unpacking it, the first of these is read.
SUFFIXES = (".parquet", ".csv", ".csv.gz", ".tsv", ".tsv.gz")
_OTHER_SUFFIX = r"(\.\w+)?\.(txt|dat|zip|7z|bz2|xz|zst|xlsx?|sas7bdat|avro|orc|pq|parq)(\.gz)?"
_PART_NUMBER = r"([-_. ]?(part)?[-_.]?\d++)+"
_NULL_FOLDER = "__HIVE_DEFAULT_PARTITION__"


def find_table(folders: Sequence[UPath], name: str, required: bool = True) -> list[UPath]:
    """The table's files in the first folder that has any: NAME.csv, NAME_1.csv..., or NAME/...

    Case does not matter. An absent table is an error, or an empty list if it is not required.
    """
    for folder in folders:
        if folder.is_dir() and (files := _table_in(folder, name)):
            return files
    require(
        not required,
        f"{folders[0]} has no table {name} ({name}.csv.gz, .csv or .parquet); "
        "check --input and --source",
    )
    return []


def data_files(path: UPath) -> list[UPath]:
    """The file itself, or every data file below the folder, in natural order."""
    if not path.is_dir():
        require(path.exists(), f"{path} does not exist")
        return [path]
    require(
        not (path / "_delta_log").exists(),
        f"{path} is a Delta table, whose folder also holds deleted rows; export it as Parquet",
    )
    return _files_of(path.iterdir())


def partition_of(file: UPath) -> dict[str, str | None]:
    """The columns that Spark and Hive move out of a file, into folders such as kind=DIA."""
    folders = takewhile(lambda name: "=" in name, reversed(file.parent.parts))
    pairs = (name.split("=", 1) for name in folders)
    return {name.lower(): None if cell == _NULL_FOLDER else unquote(cell) for name, cell in pairs}


def _table_in(folder: UPath, name: str) -> list[UPath]:
    entries = list(folder.iterdir())
    whole = _files_of(entry for entry in entries if _stem(entry) == name)
    parts = _files_of(
        entry for entry in entries if re.fullmatch(re.escape(name) + _PART_NUMBER, _stem(entry))
    )
    # Parts that were cut from the whole begin at 0 or 1. NAME_2 carries it on.
    if whole and parts and not re.fullmatch(rf"{re.escape(name)}\D*0*2", _stem(parts[0])):
        raise MedconError(
            f"{whole[0]} and {parts[0].name} may hold the same rows; "
            f"remove one, or if they do not, name the new rows {name}_2, {name}_3 and so on"
        )
    if not whole and not parts:
        _refuse_other_forms(entries, name)
    return whole + parts


def _refuse_other_forms(entries: Iterable[UPath], name: str) -> None:
    """Or an optional table would pass for an absent one."""
    for entry in entries:
        require(
            not re.fullmatch(re.escape(name) + _OTHER_SUFFIX, entry.name.lower()),
            f"{entry} cannot be read; save it as {name}.csv, .csv.gz, .tsv or .parquet",
        )
        if entry.name.lower() == name and entry.is_dir():
            require(
                not _visible(entry.iterdir()),
                f"{entry} holds no file that ends in .csv, .csv.gz, .tsv or .parquet",
            )


def _files_of(entries: Iterable[UPath]) -> list[UPath]:
    chosen: dict[str, list[UPath]] = {}
    for entry in sorted(_visible(entries), key=_order):
        if not chosen.get(_stem(entry)) and (_suffix(entry) or entry.is_dir()):
            chosen[_stem(entry)] = data_files(entry)
    return [file for files in chosen.values() for file in files]


def _visible(entries: Iterable[UPath]) -> list[UPath]:
    return [entry for entry in entries if not entry.name.startswith((".", "_", "~$"))]


def _order(entry: UPath) -> tuple[str, int]:
    padded = re.sub(r"\d+", lambda digits: digits[0].zfill(20), _stem(entry))
    return padded, (*SUFFIXES, "").index(_suffix(entry))


def _suffix(entry: UPath) -> str:
    return next((suffix for suffix in SUFFIXES if entry.name.lower().endswith(suffix)), "")


def _stem(entry: UPath) -> str:
    return entry.name.lower().removesuffix(_suffix(entry))
