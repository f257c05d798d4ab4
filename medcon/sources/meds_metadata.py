"""What a MEDS dataset's `metadata` folder says of its patients' splits and of its codes."""

from collections.abc import Iterable, Iterator, Sequence

from upath import UPath

from medcon.sources.codings import Coding, coded_by, from_prefix
from medcon.sources.contract import Table
from medcon.sources.meds_codes import coding_of
from medcon.sources.named_tables import NamedTables
from medcon.sources.reader import read_table
from medcon.sources.rows import Rows

#: MEDS's name for each split, and medcon's.
SPLITS = {"train": "train", "tuning": "validation", "held_out": "test"}
_SPLIT_NAMES = SPLITS | dict.fromkeys(("validation", "valid", "val", "dev"), "validation")

SUBJECT = "subject_id|patient_id"  # 0.3.0 says patient
_OWN_TERMINOLOGIES = ("ICD10", "ATC", "ICD9")


def split_tables(root: UPath) -> list[Table]:
    metadata, names = NamedTables([root / "metadata"]), ("subject_splits", "patient_splits")
    return [it for name in names for it in metadata.if_present(name, _splits, f"{SUBJECT} split")]


def code_tables(root: UPath) -> list[Table]:
    metadata = NamedTables([root / "metadata"])
    return metadata.if_present("codes", _descriptions, "code", "description parent_codes")


def standard_parents(codes: Sequence[Table]) -> Iterator[tuple[str, Coding]]:
    """Where the metadata links a code of the hospital's own to one ICD or ATC code."""
    for rows in (rows for table in codes for rows in read_table(table)):
        linked = zip(
            rows.text("code").to_pylist(), rows.raw("parent_codes").to_pylist(), strict=True
        )
        for code, parents in linked:
            standard = _only_standard(parents or ())
            if code and standard and coding_of(code).system not in _OWN_TERMINOLOGIES:
                yield code, standard


def _splits(rows: Rows) -> None:
    def split(name: str | None) -> str:
        """A split of another name is held out: nothing says that it may be trained on."""
        return _SPLIT_NAMES.get((name or "").lower(), "test")

    rows.patients(subject_id=rows.id("subject_id"), split=rows.map(split, "split"))


def _descriptions(rows: Rows) -> None:
    """A code that names no kind may get any from its rows, so it is described under each."""
    rows = rows.where(rows.label("code").is_valid())
    coding, description = coded_by(coding_of, rows.label("code")), rows.label("description")
    rows.descriptions(**coding, description=description)
    kindless = rows.where(coding["kind"].is_null())
    coding, description = coded_by(coding_of, kindless.label("code")), kindless.label("description")
    for kind in ("DIA", "PRO", "MED", "LAB"):
        kindless.descriptions(**coding | {"kind": kind}, description=description)


def _only_standard(parents: Iterable[str | None]) -> Coding | None:
    codings = {from_prefix(parent) for parent in parents if parent}
    by_system = ([it for it in codings if it and it.system == name] for name in _OWN_TERMINOLOGIES)
    return next((found[0] for found in by_system if len(found) == 1), None)
