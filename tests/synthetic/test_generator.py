import re
from collections import Counter, defaultdict

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from medcon.errors import MedconError
from medcon.synthetic import corpus, mimic4, write_mimic4
from medcon.synthetic.catalogue import DISEASES
from medcon.synthetic.draws import FULL_SIZE, draw_chunk
from medcon.synthetic.world import build_world
from medcon.terminology.titles import icd_titles
from tests.in_memory import build_in_memory

PATIENTS = 1500  # those of the fixture synthetic_input
DAY = pd.Timedelta(days=1)


@pytest.fixture(scope="module")
def tables(synthetic_input):
    hosp = synthetic_input / "hosp"
    return {name: pd.read_csv(hosp / f"{name}.csv.gz", dtype=str) for name in FULL_SIZE}


def contents(folder):
    return {file.name: file.read_bytes() for file in folder.rglob("*") if file.is_file()}


def test_rows_are_in_proportion_to_the_full_database(tables):
    for name, rows in FULL_SIZE.items():
        assert len(tables[name]) == rows * PATIENTS // 299_712
    assert tables["labevents"]["hadm_id"].isna().mean() == pytest.approx(0.5, abs=0.02)
    assert tables["admissions"]["hadm_id"].is_unique


def test_the_last_chunk_ends_on_the_published_row_counts():
    chunk = draw_chunk(build_world(), 299_000, 299_712, seed=0, length=1)
    assert chunk.before["labevents"] + chunk.rows["labevents"] == 118_171_367
    assert chunk.before["admissions"] + len(chunk.stays) == 431_231
    assert chunk.before["diagnoses_icd"] + len(chunk.diagnoses) == 4_756_326


def test_columns_are_those_of_the_real_files(synthetic_input, shared):
    files = list((synthetic_input / "hosp").iterdir())
    assert len(files) == 10
    for file in files:
        real = shared / "data/mimic-iv-demo-2.2/hosp" / file.name
        assert list(pd.read_csv(file, nrows=0)) == list(pd.read_csv(real, nrows=0))


@pytest.mark.parametrize("name, kind", [("diagnoses_icd", "DIA"), ("procedures_icd", "PRO")])
def test_codes_are_real_in_both_versions(tables, name, kind):
    codes = tables[name].groupby("icd_version")["icd_code"].agg(set)
    assert list(codes.index) == ["10", "9"]
    for version, found in codes.items():
        assert found <= icd_titles(kind, int(version)).keys()


def test_outcomes_have_the_published_rates(tables):
    stays = tables["admissions"].merge(tables["patients"])
    start, end, death = (pd.to_datetime(stays[c]) for c in ("admittime", "dischtime", "dod"))
    gap = start.groupby(stays["subject_id"]).shift(-1) - end
    assert (end - start > 7 * DAY).mean() == pytest.approx(0.163, abs=0.01)
    assert (gap < 30 * DAY).mean() == pytest.approx(0.197, abs=0.025)
    assert (death - end < 30 * DAY).mean() == pytest.approx(0.042, abs=0.015)
    assert gap.min() >= DAY and not (start.dt.floor("D") > death).any()


def test_the_corpus_holds_the_stays_that_a_build_reads_from_the_files(tmp_path):
    write_mimic4(tmp_path, 200, seed=3)
    built = [row["tokens"] for row in build_in_memory(tmp_path).trajectories]
    drawn = corpus(200, seed=3)[0].to_lists()

    def bags(stays):  # ICD-9 codes with several targets are mapped by a rule that the data decides
        kept = ([t for t in stay if t[:3] in ("DEM", "LOC", "MED", "LAB")] for stay in stays)
        return sorted(map(sorted, kept))

    assert bags(built) == bags(drawn)
    ours, theirs = (Counter(t for s in stays for t in s if "DIA_" in t) for stays in (built, drawn))
    assert (ours & theirs).total() > 0.9 * theirs.total() == 0.9 * ours.total()
    for token in ours - theirs:  # no training patient has the twin of these ICD-9 codes
        assert ":" in token or any(twin.startswith(token) for twin in theirs - ours)


def test_stays_are_of_realistic_length_and_can_be_stretched():
    usual, wide = corpus(1000)[0], corpus(1000, length=3, breadth=4)[0]
    assert 98 < usual.lengths.mean() < 112 and usual.lengths.max() > 6 * usual.lengths.mean()
    assert wide.lengths.mean() > 2.5 * usual.lengths.mean()
    assert len(wide.tokens) > 3.5 * len(usual.tokens)


def test_spelling_does_not_give_a_condition_away(synthetic_input):
    truth = pd.read_csv(synthetic_input / "truth.csv").set_index("token")["condition"].to_dict()
    assert truth == corpus(1)[1]
    tokens = sorted(token for token in truth if token.startswith("DIA_"))
    assert np.mean([truth[a] == truth[b] for a, b in zip(tokens, tokens[1:], strict=False)]) < 0.1
    families = defaultdict(set)
    for token in tokens:
        families[truth[token]].add(token[:7])
    assert min(map(len, families.values())) > 20
    for wanted in ("DIA_(C|D[0-4])", "PRO_B", "MED_L"):  # what the hierarchy task clusters
        assert sum(bool(re.match(wanted, token)) for token in truth) > 50


def test_a_precursor_makes_its_disease_likely_at_the_next_visit():
    world = build_world()
    stays = draw_chunk(world, 0, 1000, seed=0, length=1).stays
    first = np.flatnonzero(np.diff(stays.patient, prepend=-1)[:-1] > 0)
    first = first[stays.patient[first] == stays.patient[first + 1]]
    active = np.where(stays.shares > 0, stays.conditions, -1)[first]
    for disease in range(len(DISEASES)):
        heralded = np.isin(active, world.precursors[disease]).any(axis=1)
        well, next_visit = ~stays.coded[first, disease], stays.coded[first + 1, disease]
        assert (
            next_visit[well & heralded].mean() > 0.25 > 0.08 > next_visit[well & ~heralded].mean()
        )


@settings(max_examples=15)
@given(st.integers(1, 12), st.integers(0, 2**31))
def test_any_small_cohort_gives_every_stay_a_diagnosis(patients, seed):
    stays = corpus(patients, seed)[0].to_lists()
    assert len(stays) == 431_231 * patients // 299_712
    assert all(any(token.startswith("DIA_") for token in stay) for stay in stays)


def test_the_seed_alone_decides_the_files(tmp_path):
    for name, seed in (("a", 1), ("b", 2), ("b", 1), ("c", 2)):
        write_mimic4(tmp_path / name, 1, seed)
    assert contents(tmp_path / "a") == contents(tmp_path / "b")
    assert len({contents(tmp_path / name)["labevents.csv.gz"] for name in "ac"}) == 2


def test_a_folder_that_may_hold_real_records_is_left_alone(tmp_path):
    (tmp_path / "hosp").mkdir()
    (tmp_path / "hosp/patients.csv.gz").write_bytes(b"real")
    with pytest.raises(MedconError, match="holds other files"):
        write_mimic4(tmp_path, 10)
    assert contents(tmp_path) == {"patients.csv.gz": b"real"}


def test_an_interrupted_run_leaves_no_table_that_looks_whole(tmp_path, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(mimic4.ChunkTables, "labevents", interrupt)
        write_mimic4(tmp_path, 5)
    assert not list(tmp_path.rglob("*.gz"))
    write_mimic4(tmp_path, 5)
    assert {file.suffix for file in (tmp_path / "hosp").iterdir()} == {".gz"}


@pytest.mark.parametrize("patients, seed", [(0, 0), (10**9, 0), (5, -1)])
def test_an_impossible_request_writes_nothing(tmp_path, patients, seed):
    with pytest.raises(MedconError):
        write_mimic4(tmp_path / "out", patients, seed)
    assert not (tmp_path / "out").exists()
