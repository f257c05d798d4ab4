from argparse import Namespace

import numpy as np
import pytest

from medcon.cli.vectors import similar
from medcon.embeddings import Embeddings
from medcon.embeddings.search import find_tokens
from medcon.embeddings.store import save
from medcon.errors import MedconError

ROWS = {
    "DIA_I110": (90, "Hypertensive heart disease with heart failure"),
    "DIA_I509": (50, "Heart failure, unspecified"),
    "DIA_I5023": (70, "Acute on chronic systolic (congestive) heart failure"),
    "DIA_ICD9:4019": (8, ""),
    "PRO_ICD9:4019": (9, ""),
    "DIA_E119": (60, "Type 2 diabetes mellitus without complications"),
    "MED_NAME:sodium_citrate": (5, ""),
}
MODEL = Embeddings(
    list(ROWS),
    np.eye(len(ROWS), dtype=np.float32),
    np.array([count for count, _ in ROWS.values()]),
    {token: title for token, (_, title) in ROWS.items() if title},
)


@pytest.mark.parametrize(
    ("query", "tokens"),
    [
        ("DIA_I509", ["DIA_I509"]),
        ("I50.9", ["DIA_I509"]),
        (" i509 ", ["DIA_I509"]),
        ("dia_i50.9", ["DIA_I509"]),
        ("I50", ["DIA_I5023", "DIA_I509"]),
        ("4019", ["PRO_ICD9:4019", "DIA_ICD9:4019"]),
        ("401.9", ["DIA_ICD9:4019"]),
        ("heart failure", ["DIA_I509"]),
        ("failure, heart", ["DIA_I110", "DIA_I5023", "DIA_I509"]),
        ("dia", ["DIA_E119"]),
        ("(congestive", ["DIA_I5023"]),
        ("citrate", ["MED_NAME:sodium_citrate"]),
    ],
)
def test_a_query_finds_what_a_person_means(query, tokens):
    assert find_tokens(MODEL, query) == tokens


@pytest.mark.parametrize("query", ["I51.9", "DIA_I519", "art", "*", ".", ""])
def test_a_query_without_a_match_is_refused(query):
    with pytest.raises(MedconError):
        find_tokens(MODEL, query)


def test_an_icd9_code_is_read_through_the_models_code_map(tmp_path, capsys):
    def first_line(query):
        similar(Namespace(model=str(tmp_path), query=[query], top=1, kind=None))
        return capsys.readouterr().out.splitlines()[0]

    save(MODEL, tmp_path / "run")
    (tmp_path / "run/code_maps").mkdir()
    rows = "icd9,icd10\n4280,I509\n401,I110\n486,J189\n"
    (tmp_path / "run/code_maps/icd9_diagnoses.csv").write_text(rows)
    assert first_line("428.0") == "ICD-9 428.0 became DIA_I509"
    assert first_line("401") == "ICD-9 401 became DIA_I110"  # not the start of 4019
    assert first_line("40.19") == "PRO_ICD9:4019"
    with pytest.raises(MedconError, match="486 became DIA_J189, which this model lacks"):
        first_line("486")
