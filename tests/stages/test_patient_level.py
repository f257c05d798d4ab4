import pytest

from medcon.lake.commit import commit_parts
from medcon.lake.manifest import read_manifest
from medcon.lake.parts import write_part
from medcon.lake.tables import read_arrow, table_files
from medcon.stages import build, forget, patient_level
from medcon.trajectories import plan, schemas
from tests.through_spark import read_table

SETTINGS = "build.level=patient", "build.lab_and_drug_admissions=2", "build.code_admissions=1"


def pins(job):
    return read_manifest(job.output, "build").tables


def patients(job, pin=None):
    rows = read_arrow(job.output, "trajectories", pin or pins(job)["trajectories"]).to_pylist()
    return {row["subject_id"]: row for row in rows}


@pytest.fixture
def build_demo(spark, shared, make_job, tmp_path, monkeypatch):
    def make(bucket_bytes):
        job = make_job(shared / "data/mimic-iv-demo-2.2", tmp_path / str(bucket_bytes), *SETTINGS)
        monkeypatch.setattr(plan, "BUCKET_BYTES", bucket_bytes)
        build.run(job)
        return job

    return make


def test_the_trajectories_do_not_depend_on_how_the_files_are_cut(spark, build_demo):
    whole, cut = build_demo(2**30), build_demo(2**20)
    assert len(table_files(cut.output, "trajectories", pins(cut)["trajectories"])) == 3
    assert len(patients(whole)) == 48 and patients(cut) == patients(whole)
    through_spark = read_table(spark, cut.output, "trajectories", pins(cut)["trajectories"])
    assert {r["subject_id"]: r for r in through_spark.toArrow().to_pylist()} == patients(whole)

    # Spark's own writer, which 0.1.0 used to forget, may put a patient's events in several files.
    events = read_arrow(cut.output, "events", pins(cut)["events"]).sort_by("kind")
    parts = [write_part(cut.output, "events", rows) for rows in events.to_batches(10_000)]
    mixed = pins(cut) | {"events": commit_parts(cut.output, "events", schemas.EVENTS, parts)}
    pin = patient_level.write_trajectories(cut.output, mixed, cut.settings)
    assert len(parts) > 3 and patients(cut, pin) == patients(whole)


def test_a_forgotten_patient_no_longer_makes_a_token_common(build_demo):
    job = build_demo(2**20)
    before = patients(job)
    training = [subject for subject, row in before.items() if row["split"] == "train"]
    forgotten = max(training, key=lambda subject: before[subject]["visit_count"])
    forget.run(job, [forgotten])
    after = patients(job)

    def others_tokens(rows):
        return {t for subject, row in rows.items() if subject != forgotten for t in row["tokens"]}

    assert after.keys() == before.keys() - {forgotten}
    assert others_tokens(after) < others_tokens(before)
    build.run(job)
    assert patients(job) == after
