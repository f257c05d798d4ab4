import shutil
from datetime import datetime

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from medcon.embeddings import Embeddings
from medcon.embeddings.store import save
from medcon.errors import MedconError
from medcon.lake.commit import commit_rows
from medcon.lake.manifest import Manifest, write_manifest
from medcon.lake.tables import newest_pin, read_arrow
from medcon.stages import embed

TOKENS = ["LBL_DEAD", "DEM_F", "DIA_A", "LAB_1", "LAB_2"]
#: With one axis per token, a mean vector spells out which tokens were pooled.
MODEL = Embeddings(TOKENS, np.eye(5, dtype=np.float32), np.ones(5, int), manifest={"name": "eye"})
#: subject, visit, first day, last day, and each token with the day on which it became known
STAYS = [
    ("1", "b", 1, 3, [("LBL_DEAD", 3), ("DEM_F", 1), ("DIA_A", None)]),
    ("1", "a", 9, 20, [("DEM_F", 9), ("DIA_A", None), ("LAB_1", 10), ("LAB_2", 11)]),
    ("2", "c", 15, 16, [("DEM_F", 15)]),
    ("3", "d", None, None, [("DIA_A", None)]),
]


def day(number):
    return number and datetime(2174, 3, number)


@pytest.fixture(scope="module")
def job(spark, make_job, tmp_path_factory):
    job = make_job(None, tmp_path_factory.mktemp("embed"))
    subjects, names, starts, ends, events = zip(*STAYS, strict=True)
    keys = {"subject_id": subjects, "visit_id": names}
    tables = {
        "visits": keys | {"start": list(map(day, starts)), "end": list(map(day, ends))},
        "trajectories": keys
        | {
            "split": ["train"] * len(STAYS),
            "tokens": [[token for token, _ in stay] for stay in events],
            "known_at": [[day(number) for _, number in stay] for stay in events],
        },
    }
    pins = {name: commit_rows(job.output, name, pa.record_batch(t)) for name, t in tables.items()}
    details = {"cohort": {"tokens": sum(map(len, events))}}
    write_manifest(job.output, Manifest("build", "by hand", {}, None, pins, details))
    save(MODEL, job.output / "models" / "eye" / "run")
    return job


def written(job, table, key):
    folder = job.output / "vectors"
    rows = read_arrow(folder, table, newest_pin(folder, table)).to_pylist()
    return {row[key]: row for row in rows}


def test_a_patients_vector_pools_what_was_known_in_order_of_time(job):
    embed.run(job, "eye", "patient", day(10), "time_decay")

    rows = written(job, "eye/patients", "subject_id")
    assert list(rows) == ["1"] and rows["1"]["as_of"] == day(10)
    expected = MODEL.embed([["DEM_F", "DIA_A", "DEM_F", "LAB_1"]], "time_decay")[0]
    np.testing.assert_allclose(rows["1"]["vector"], expected)


def test_without_a_time_each_visit_has_all_but_its_outcomes(job):
    embed.run(job, str(job.output / "models" / "eye"), "visit", None, "mean")

    rows = written(job, "eye/visits", "visit_id")
    assert {visit: row["vector"] for visit, row in rows.items()} == {
        "b": [0, 0.5, 0.5, 0, 0],
        "a": [0, 0.25, 0.25, 0.25, 0.25],
        "c": [0, 1, 0, 0, 0],
        "d": [0, 0, 1, 0, 0],
    }


def test_the_folder_read_as_plain_parquet_holds_the_last_run_alone(job):
    for as_of in None, day(10):
        embed.run(job, "eye", "patient", as_of)
    rows = pd.read_parquet((job.output / "vectors/eye/patients").path)
    assert rows["as_of"].tolist() == [day(10)]


def test_a_time_before_all_records_is_refused(job):
    with pytest.raises(MedconError, match="No event is known by 2024"):
        embed.run(job, "eye", "patient", datetime(2024, 1, 1))


def rewrite_the_future(hosp, now):
    """Shuffle the codes of every source row that became known after `now`."""

    def shuffle(table, columns, is_later):
        rows = pd.read_csv(hosp / f"{table}.csv.gz", dtype=str, keep_default_na=False)
        later = is_later(rows)
        rows.loc[later, columns] = rows.loc[later, columns].sample(frac=1, random_state=0).values
        rows.to_csv(hosp / f"{table}.csv.gz", index=False)

    stays = pd.read_csv(hosp / "admissions.csv.gz", dtype=str)
    unfinished = stays.hadm_id[stays.dischtime > now]
    for table in ("diagnoses_icd", "procedures_icd"):
        shuffle(table, ["icd_code", "icd_version"], lambda rows: rows.hadm_id.isin(unfinished))
    shuffle("labevents", ["itemid", "flag"], lambda rows: rows.storetime > now)
    shuffle("prescriptions", ["drug", "route"], lambda rows: rows.starttime > now)
    shuffle("admissions", ["race"], lambda rows: rows.admittime > now)


@pytest.mark.slow
def test_events_after_the_given_time_do_not_change_a_patients_vector(trained, make_job, tmp_path):
    from medcon.stages import build

    source = shutil.copytree(trained.input.path, tmp_path / "input")
    job = make_job(source, shutil.copytree(trained.output.path, tmp_path / "output"))
    stays = pd.read_csv(source / "hosp/admissions.csv.gz", parse_dates=["admittime", "dischtime"])
    longest = stays.loc[(stays.dischtime - stays.admittime).idxmax()]
    now = (longest.admittime + pd.Timedelta(days=3)).to_pydatetime()

    def vectors(as_of):
        embed.run(job, "word2vec", "patient", as_of)
        rows = written(job, "word2vec/patients", "subject_id")
        return {subject: row["vector"] for subject, row in rows.items()}

    then, whole = vectors(now), vectors(None)
    rewrite_the_future(source / "hosp", str(now))
    build.run(job)

    in_mid_stay = str(longest.subject_id)
    assert vectors(now) == then and any(then[in_mid_stay])
    assert vectors(None)[in_mid_stay] != whole[in_mid_stay]
