"""An output folder that each release wrote, of 29 invented patients, without MLflow's files."""

import shutil
from pathlib import Path

import pytest

import medcon
from medcon.lake.manifest import read_manifest
from medcon.lake.tables import newest_pin, read_arrow
from medcon.stages import embed, forget, train
from medcon.stages.job import Job


@pytest.fixture(params=sorted(Path(__file__).parent.glob("*.tar.gz")), ids=lambda file: file.name)
def job(request, tmp_path):
    shutil.unpack_archive(request.param, tmp_path, filter="data")
    return Job.of(None, tmp_path, None, ["models=fasttext", "train.dim=4"])


def vectors(job):
    name = "vectors/fasttext/patients"
    rows = read_arrow(job.output, name, newest_pin(job.output, name)).to_pylist()
    return {row["subject_id"]: row["vector"] for row in rows}


def test_its_models_load_and_give_the_vectors_that_they_gave(spark, job):
    stored = vectors(job)
    embed.run(job)
    assert len(stored) == 29 and vectors(job) == stored
    assert medcon.load(job.output / "models/glove")["DIA_I10"].shape == (4,)


def test_it_can_forget_count_and_train(spark, job):
    forget.run(job, ["1"])
    train.run(job)
    pin = read_manifest(job.output, "build").tables["trajectories"]
    assert len(read_arrow(job.output, "trajectories", pin)) == len(vectors(job)) == 28
    corpus = medcon.load(job.output / "models/fasttext").manifest["corpus"]
    assert corpus == read_manifest(job.output, "count").fingerprint
