import shutil

import pyarrow.parquet as pq
import pytest
from deltalake import DeltaTable, write_deltalake

from medcon.embeddings import store
from medcon.lake.manifest import read_manifest
from medcon.lake.tables import read_arrow
from medcon.stages import build, count, embed, forget, train
from medcon.tracking.store import connected
from tests.tiny_mimic import stay, write_mimic

GONE = "77123456"
SETTINGS = ("models=ppmi", "train.dim=2", "vocabulary.min_count=1", "vocabulary.min_patients=1")


def write_patients(folder, subjects):
    return write_mimic(
        folder,
        patients=[f"{subject},F,60,2150," for subject in subjects],
        admissions=[
            stay(f"9{subject}", "2150-01-01", "2150-01-03", subject) for subject in subjects
        ],
        diagnoses_icd=[
            f"{subject},9{subject},{rank},{code},10"
            for subject in subjects
            for rank, code in enumerate(
                ["I10", f"E{int(subject) % 3}", "Q99" if subject == GONE else "A00"]
            )
        ],
    )


def files_naming(output, subject):
    """Parquet is compressed, so its cells are searched as well as its bytes."""
    return [
        file
        for file in output.rglob("*")
        if file.is_file()
        and (
            subject.encode() in file.read_bytes()
            or (file.suffix == ".parquet" and subject in str(stored_values(file)))
        )
    ]


def stored_values(file):
    """With those that a column's dictionary lists and no row uses."""
    names = pq.read_schema(file.path).names
    columns = pq.read_table(file.path, read_dictionary=names).columns
    return [getattr(chunk, "dictionary", chunk).to_pylist() for c in columns for chunk in c.chunks]


def counts(output):
    pins = read_manifest(output, "count").tables
    tables = {name: read_arrow(output, name, pin).to_pylist() for name, pin in pins.items()}
    return {name: sorted(rows, key=str) for name, rows in tables.items()}


@pytest.fixture
def others():
    return [str(number) for number in range(1, 30)]


@pytest.fixture
def job(spark, make_job, others, tmp_path):
    job = make_job(write_patients(tmp_path / "in", [GONE, *others]), tmp_path / "out", *SETTINGS)
    build.run(job)
    return job


def test_a_forgotten_patient_is_in_no_file_and_no_later_build(job, others):
    (part,) = job.output.glob("events/*.parquet")
    shutil.copy(part, part.with_name("part-left-by-a-killed-run.parquet"))
    assert len(files_naming(job.output, GONE)) == 4
    forget.run(job, [GONE, "unknown"])
    assert files_naming(job.output, GONE) == []
    cohort = read_manifest(job.output, "build").details["cohort"]
    assert cohort == {"patients": 29, "visits": 29, "tokens": 29 * 9}

    build.run(job)
    details = read_manifest(job.output, "build").details
    assert details["accounts"]["diagnoses_icd"]["left_out"] == {"patient forgotten": 3}
    assert details["cohort"] == cohort
    assert files_naming(job.output, GONE) == []


def test_a_patient_without_events_is_in_no_files_dictionary(spark, make_job, tmp_path):
    stays = [stay(f"9{subject}", "2150-01-01", "2150-01-03", subject) for subject in ("1", GONE)]
    source = write_mimic(tmp_path / "in", admissions=stays, diagnoses_icd=["1,91,1,I10,10"])
    job = make_job(source, tmp_path / "out")
    build.run(job)
    assert "events" in {file.parent.name for file in files_naming(job.output, GONE)}
    forget.run(job, [GONE])
    assert files_naming(job.output, GONE) == []


def test_other_readers_can_still_read_a_table_that_they_compacted(job):
    events = str(job.output / "events")
    rows = DeltaTable(events).to_pyarrow_dataset().to_table()
    write_deltalake(events, rows, mode="overwrite")
    forget.run(job, ["unknown"])
    assert len(DeltaTable(events).to_pyarrow_dataset().to_table()) == len(rows)


@pytest.mark.slow
def test_counts_models_and_vectors_after_forgetting(job, make_job, others, tmp_path):
    for stage in count, train, embed:
        stage.run(job)
    model = store.newest_models(job.output)["ppmi"]
    assert "DIA_Q99" in store.load(model).tokens
    forget.run(make_job(None, job.output), [GONE])

    assert files_naming(job.output, GONE) == []
    assert len(pq.read_table((job.output / "vectors/ppmi/patients").path)) == len(others)
    assert model.with_name(f"{model.name}.stale").exists()
    with connected(job.output) as client:
        assert client.get_run(model.name).data.tags["medcon.stale"] == "true"
    without = make_job(write_patients(tmp_path / "others", others), tmp_path / "without", *SETTINGS)
    build.run(without)
    count.run(without)
    assert counts(job.output) == counts(without.output)

    train.run(job)
    retrained = store.newest_models(job.output)["ppmi"]
    assert "DIA_Q99" not in store.load(retrained).tokens
    forget.run(job, [GONE])
    assert not retrained.with_name(f"{retrained.name}.stale").exists()


@pytest.mark.slow
def test_a_patient_dropped_from_the_input_reaches_no_model_and_can_be_erased(job, others):
    write_patients(job.input, others)
    for stage in build, count, train:
        stage.run(job)
    assert "DIA_Q99" not in store.load(job.output / "models/ppmi").tokens
    assert files_naming(job.output, GONE)
    forget.run(job, [GONE])
    assert files_naming(job.output, GONE) == []
    assert counts(job.output)
