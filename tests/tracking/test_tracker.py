import json
import math
import os
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from medcon.config.load import load_settings
from medcon.embeddings import Embeddings
from medcon.embeddings.store import save
from medcon.errors import MedconError
from medcon.lake.manifest import Manifest, Pin
from medcon.storage import locate
from medcon.tracking import Tracker, mark_stale
from medcon.tracking.entities import legal_names
from medcon.tracking.store import tracking_uri

SETTINGS = load_settings(None, ["train.dim=4"])
SEQUENCES = [["DIA_I10", "DIA_E119", "DIA_I10"], ["MED_B01AB01", "DIA_UNSEEN"], []]


@pytest.fixture(autouse=True)
def own_store(monkeypatch):
    monkeypatch.delenv("MLFLOW_TRACKING_URI", raising=False)


def client_of(output):
    from mlflow import MlflowClient

    return MlflowClient(tracking_uri(output), tracking_uri(output))


@pytest.fixture(scope="module")
def logged(tmp_path_factory):
    """A tracked model, in a folder whose name needs quoting in a URI."""
    output = locate(tmp_path_factory.mktemp("tracking") / "my out 100%?")
    tracker = Tracker(output, "corpus1")
    with tracker.model_run("word2vec", SETTINGS) as run_id:
        manifest = {
            "run_id": run_id,
            "train_seconds": 1.5,
            "tables": {"window_pairs": {"table_id": "0123456789", "version": 0}},
            "history": [
                {"step": 1, "train_loss": 3.0, "validation_loss": None},
                {"step": 2, "train_loss": 2.0, "validation_loss": 2.5},
            ],
        }
        vectors = np.random.default_rng(0).standard_normal((3, 4), np.float32)
        tokens = ["DIA_I10", "DIA_E119", "MED_B01AB01"]
        model = Embeddings(tokens, vectors, np.array([9, 5, 7]), {}, "word2vec", manifest)
        save(model, output / "models" / "word2vec" / run_id)
        tracker.log_model(run_id, model, output / "models" / "word2vec" / run_id)
    return output, tracker, run_id, model


def test_a_child_run_holds_settings_curves_and_table_versions(logged):
    output, tracker, run_id, _ = logged
    client = client_of(output)
    run = client.get_run(run_id)

    assert run.info.status == "FINISHED"
    assert run.data.tags["mlflow.parentRunId"] == tracker.parent_id
    assert run.data.params["train.dim"] == "4" and run.data.params["model"] == "word2vec"
    curve = client.get_metric_history(run_id, "train_loss")
    assert [(point.step, point.value) for point in curve] == [(1, 3.0), (2, 2.0)]
    source = json.loads(run.inputs.dataset_inputs[0].dataset.source)
    assert (source["delta_table_id"], source["delta_table_version"]) == ("0123456789", 0)
    assert (output / "mlartifacts" / run_id / "artifacts" / "model" / "MLmodel").exists()
    assert [path.name for path in output.parent.iterdir()] == [output.name]


def test_the_pipeline_can_be_logged_again_with_other_training_settings(logged):
    output, tracker, _, _ = logged
    details = {"cohort": {"patients": 100}, "note": "text"}
    build = Manifest("build", "f", {"seed": 0}, None, {"visits": Pin("abc", 2)}, details)
    tracker.log_pipeline(SETTINGS, [build])
    build.tables["cooccurrence"] = Pin("def", 0)
    Tracker(output, "corpus1").log_pipeline(load_settings(None, ["train.dim=8"]), [build])

    parent = client_of(output).get_run(tracker.parent_id)
    tables = sorted(given.dataset.name for given in parent.inputs.dataset_inputs)
    assert tables == ["cooccurrence", "visits"]
    assert parent.data.params == {"build/seed": "0"}
    assert parent.data.metrics == {"build/cohort/patients": 100}
    assert Tracker(output, "corpus2").parent_id != tracker.parent_id


def test_two_trainings_of_one_model_have_different_names(logged):
    output, tracker, first, _ = logged
    with tracker.model_run("word2vec", SETTINGS) as second:
        names = [client_of(output).get_run(run).info.run_name for run in (first, second)]
    assert names == [f"word2vec {first[:8]}", f"word2vec {second[:8]}"]


def test_vectors_from_elsewhere_are_given_no_setting_but_their_own(logged):
    output, tracker, _, model = logged
    known = replace(model, manifest={"settings": {"seed": 7, "train": {"dim": 4}}})
    bare, full = (client_of(output).get_run(tracker.adopt("outside-x", m)) for m in (model, known))
    assert bare.info.status == "FINISHED"
    assert bare.data.params == {"model": "outside-x", "train.dim": "4", "tokens": "3"}
    assert full.data.params == bare.data.params | {"seed": "7"}


def test_an_error_fails_the_child_run(logged):
    output, tracker, _, _ = logged
    with pytest.raises(ZeroDivisionError), tracker.model_run("glove", SETTINGS) as run_id:
        raise ZeroDivisionError
    assert client_of(output).get_run(run_id).info.status == "FAILED"


def test_metrics_get_legal_names_and_blanks_stay_blank(logged):
    output, tracker, _, _ = logged
    values = {"recall@10": 0.5, "Injury, poisoning (S00)": 1, "none": None, "nan": math.nan}
    with tracker.model_run("ppmi", SETTINGS) as run_id:
        tracker.log_metrics(run_id, values | {f"m{i}": i for i in range(1100)})

    metrics = client_of(output).get_run(run_id).data.metrics
    assert metrics["recall_at_10"] == 0.5 and metrics["Injury_ poisoning _S00_"] == 1
    assert len(metrics) == 1102


@given(st.lists(st.text("a@,/._é\n", max_size=6) | st.text("ab", min_size=251), unique=True))
def test_mlflow_accepts_every_name_and_none_clash(names):
    from mlflow.utils.validation import _validate_metric

    legal = legal_names(names)
    for name in legal:
        _validate_metric(name, 1.0, 0, 0)
    assert len(set(legal)) == len(names)


LOAD_REGISTERED = """
import json, sys
import mlflow, pandas
# Forget the editable install, as on a server that never had medcon.
sys.meta_path[:] = [f for f in sys.meta_path if "editable" not in repr(f).lower()]
model = mlflow.pyfunc.load_model("models:/codes/1")
rows = pandas.DataFrame({"tokens": json.loads(sys.argv[1])})
vectors = [model.predict(rows).tolist(), model.predict(rows, {"pooling": "mean"}).tolist()]
print(json.dumps([sys.modules["medcon"].__file__, *vectors]))
"""


def test_a_registered_model_gives_the_same_vectors_in_a_new_process(logged, tmp_path):
    output, _, run_id, model = logged
    client = client_of(output)
    client.create_registered_model("codes")
    client.create_model_version("codes", f"runs:/{run_id}/model", run_id)

    printed = subprocess.check_output(
        [sys.executable, "-I", "-c", LOAD_REGISTERED, json.dumps(SEQUENCES)],
        env=os.environ | {"MLFLOW_TRACKING_URI": tracking_uri(output)},
        cwd=tmp_path,
    )
    source, weighted, plain = json.loads(printed)
    assert "medcon.zip" in source
    np.testing.assert_array_equal(np.float32(weighted), model.embed(SEQUENCES))
    np.testing.assert_array_equal(np.float32(plain), model.embed(SEQUENCES, "mean"))


def test_stale_marks_reach_registered_versions_and_skip_unknown_runs(logged):
    output, tracker, run_id, _ = logged
    client = client_of(output)
    client.create_registered_model("old")
    client.create_model_version("old", f"runs:/{run_id}/model", run_id)

    mark_stale(output, ["0" * 32, run_id])

    assert client.get_run(run_id).data.tags["medcon.stale"] == "true"
    assert client.get_model_version("old", "1").tags == {"medcon.stale": "true"}
    assert "medcon.stale" not in client.get_run(tracker.parent_id).data.tags


def test_stale_marks_reach_a_deleted_run_and_the_versions_that_outlive_it(tmp_path):
    output = locate(tmp_path)
    with Tracker(output, "corpus").model_run("glove", SETTINGS) as run_id:
        client = client_of(output)
    client.create_registered_model("kept")
    client.create_model_version("kept", f"runs:/{run_id}/model", run_id)
    client.delete_run(run_id)

    mark_stale(output, [run_id])

    run = client.get_run(run_id)
    assert (run.info.lifecycle_stage, run.data.tags["medcon.stale"]) == ("deleted", "true")
    assert client.get_model_version("kept", "1").tags == {"medcon.stale": "true"}


def test_a_run_that_is_deleted_while_it_trains_gives_one_message(logged):
    output, tracker, _, _ = logged
    refused = pytest.raises(MedconError, match="mlflow.db: .* state is deleted")
    with refused, tracker.model_run("glove", SETTINGS) as run_id:
        client_of(output).delete_run(run_id)
        tracker.log_metrics(run_id, {"loss": 1})
    assert not tracker.has_run(run_id)


def test_a_deleted_experiment_is_brought_back(tmp_path):
    parent = Tracker(locate(tmp_path), "corpus").parent_id
    client_of(locate(tmp_path)).delete_experiment("1")
    assert Tracker(locate(tmp_path), "corpus").parent_id == parent


def test_a_folder_can_move_after_its_default_experiment_was_purged(tmp_path):
    old, new = locate(tmp_path / "old"), locate(tmp_path / "new")
    parent = Tracker(old, "corpus").parent_id
    with closing(sqlite3.connect(old.path + "/mlflow.db")) as database, database:
        database.execute("DELETE FROM experiments WHERE experiment_id = 0")  # as `mlflow gc` does
    old.rename(new)
    assert Tracker(new, "corpus").parent_id == parent
    assert "/new/mlartifacts/" in client_of(new).get_run(parent).info.artifact_uri


def test_the_folders_own_database_may_be_named_in_the_variable(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "sqlite:///out/mlflow.db")
    Tracker(locate("out"), "corpus").log_pipeline(SETTINGS, [])
    assert list(tmp_path.glob("out/mlartifacts/*/artifacts/settings.json"))
    assert [path.name for path in tmp_path.iterdir()] == ["out"]


def test_a_database_without_its_driver_is_named(tmp_path, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "mssql+pymssql://me:hunter2@127.0.0.1:1/runs")
    with pytest.raises(MedconError, match="MLFLOW_TRACKING_URI: No module named 'pymssql'"):
        Tracker(locate(tmp_path), "corpus")


def test_a_copied_folder_writes_nothing_to_the_original(logged, tmp_path):
    output, tracker, _, _ = logged
    copy = locate(shutil.copytree(output.path, tmp_path / "copy"))
    (copy / "report.html").write_text("report")

    moved = Tracker(copy, "corpus1")
    moved.log_files(moved.parent_id, [copy / "report.html"])

    assert moved.parent_id == tracker.parent_id
    assert list((copy / "mlartifacts").rglob("report.html"))
    assert not list(output.rglob("report.html"))


def test_remote_output_needs_a_tracking_server():
    with pytest.raises(MedconError, match="set MLFLOW_TRACKING_URI"):
        Tracker(locate("memory://bucket/out"), "corpus")


def test_a_damaged_database_is_named(tmp_path):
    (tmp_path / "mlflow.db").write_text("not a database, though long enough to have a header")
    with pytest.raises(MedconError, match=r"mlflow\.db: file is not a database"):
        Tracker(locate(tmp_path), "corpus")


START_TOGETHER = """
import sys
from medcon.config import Settings
from medcon.storage import locate
from medcon.tracking import Tracker
import mlflow.store.tracking.sqlalchemy_store
print(flush=True), input()
tracker = Tracker(locate(sys.argv[1]), "corpus")
with tracker.model_run("model", Settings()) as run_id:
    tracker.log_metrics(run_id, {f"m{i}": i for i in range(300)})
"""


@pytest.mark.slow
def test_trainings_started_side_by_side_share_one_parent(tmp_path):
    command = [sys.executable, "-c", START_TOGETHER, tmp_path]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    trainings = [subprocess.Popen(command, **pipes) for _ in range(3)]
    for training in trainings:
        training.stdout.readline()
    for training in trainings:
        training.stdin.write(b"\n")
        training.stdin.close()
    assert [training.wait() for training in trainings] == [0, 0, 0]

    runs = client_of(locate(tmp_path)).search_runs(["1"])
    children = [run for run in runs if "mlflow.parentRunId" in run.data.tags]
    assert (len(runs), [len(run.data.metrics) for run in children]) == (4, [300] * 3)
