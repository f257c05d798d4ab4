import csv
import shutil
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest

import medcon
from medcon.config.load import load_settings
from medcon.embeddings.export import export_vectors
from medcon.errors import MedconError
from medcon.lake.manifest import read_manifest, write_manifest
from medcon.stages import build, count, evaluate, train
from medcon.storage import locate
from medcon.tracking.store import connected

MODELS = ["word2vec", "fasttext", "glove"]
QUICK = ("evaluate.tsne_iterations=50", "evaluate.resamples=100")


@pytest.fixture(scope="module")
def evaluated(trained, make_job, tmp_path_factory):
    """With half of word2vec's vectors as outside ones, and known pairs from the planted truth."""
    folder = tmp_path_factory.mktemp("evaluate")
    output = shutil.copytree(trained.output.path, folder / "output")
    model = medcon.load(output / "models/word2vec")
    half = replace(model, tokens=model.tokens[::2], vectors=model.vectors[::2])
    export_vectors(half, folder / "half.txt", "word2vec")
    truth = pd.read_csv(output / "truth.csv")
    groups = truth[truth["token"].isin(model.tokens)].groupby("condition")["token"]
    pairs = pd.DataFrame({"first": groups.first(), "second": groups.last()})
    pairs.assign(relation="=1+1 <script>").to_csv(folder / "pairs.csv", sep=";", index=False)
    job = make_job(None, output, *QUICK, f"evaluate.known_pairs={folder / 'pairs.csv'}")
    evaluate.run(job, [locate(folder / "half.txt")])
    return job


@pytest.fixture(scope="module")
def card(evaluated):
    return pd.read_csv(evaluated.output / "scorecard.csv")


@pytest.fixture
def copy(evaluated, tmp_path):
    return replace(evaluated, output=locate(shutil.copytree(evaluated.output.path, tmp_path / "o")))


def by_model(card, task, setting, metric):
    rows = card[(card["task"] == task) & (card["setting"] == setting) & (card["metric"] == metric)]
    return rows.set_index("model")["value"]


def test_each_model_recovers_the_planted_conditions_far_above_the_controls(card):
    precision = by_model(card, "neighbours", "planted", "cross_category_precision")
    assert precision[MODELS].min() > 4 * precision[["random", "fasttext-untrained"]].max()


def test_the_scorecard_has_every_task_of_the_paper_with_its_controls(card):
    assert " ".join(card.columns).startswith(
        "model run_id task protocol setting metric value low high n positives"
    )
    areas = card[(card["metric"] == "auprc") & ~card["setting"].str.contains(":", na=False)]
    for model in [*MODELS, "ppmi", "random", "fasttext-untrained", "frequency", "outside-half"]:
        protocols = areas[areas["model"] == model]["protocol"].value_counts().to_dict()
        assert protocols == {"paper": 3 * 5 + 3 * 5 * 5 + 3 * 5, "prospective": 5 * 2}
    assert by_model(card, "long_stay", "P1", "auroc")["token_counts"] > 0.8
    assert (card["value"].notna() | card["note"].notna()).all()


def test_outside_vectors_are_scored_with_their_coverage(evaluated, card):
    coverage = by_model(card, "vocabulary", "tokens", "coverage")
    assert coverage["word2vec"] == 1 and coverage["outside-half"] == pytest.approx(0.5, abs=0.01)
    assert "outside-half covers 50." in (evaluated.output / "report.html").read_text()


def test_known_pairs_are_scored_and_their_relation_stays_text(evaluated, card):
    power = by_model(card, "known_pairs", "'=1+1 <script>", "power")
    assert power["word2vec"] > 0.5 > power["random"]
    assert "=1+1 &lt;script&gt;" in (evaluated.output / "report.html").read_text()


def test_mlflow_gets_the_same_metrics_for_every_model_and_the_figures(evaluated, card):
    run_ids = card.dropna(subset="run_id").groupby("model")["run_id"].first()
    with connected(evaluated.output) as client:
        runs = {model: client.get_run(run_ids[model]).data for model in [*MODELS, "outside-half"]}
        parent = runs["glove"].tags["mlflow.parentRunId"]
        files = {file.path for file in client.list_artifacts(parent)}
        controls = client.get_run(parent).data.metrics
    names = [{name for name in runs[model].metrics if "/" in name} for model in MODELS]
    assert names[0] == names[1] == names[2]
    expected = by_model(card, "long_stay", "24h/probe", "auroc")
    name = "prospective/long_stay/24h/probe/auroc"
    assert {m: run.metrics[name] for m, run in runs.items()} == pytest.approx(
        dict(expected[[*runs]])
    )
    assert controls[f"control/random/{name}"] == pytest.approx(expected["random"])
    assert {"report.html", "scorecard.csv", "all-codes.png", "code-maps.png"} <= files


def test_no_patient_id_is_in_the_report_or_the_scorecard(evaluated):
    ids = pd.read_parquet(next(evaluated.output.glob("visits/**/*.parquet")).path)["subject_id"]
    with (evaluated.output / "scorecard.csv").open() as file:
        assert not set(ids) & {cell for row in csv.reader(file) for cell in row}
    page = (evaluated.output / "report.html").read_text()
    assert not any(patient in page for patient in ids.unique()[:100])


def test_an_unchanged_evaluation_is_skipped(evaluated):
    before = (evaluated.output / "report.html").stat().st_mtime_ns
    evaluate.run(evaluated, [evaluated.output.parent / "half.txt"])
    assert (evaluated.output / "report.html").stat().st_mtime_ns == before


def test_a_leak_fails_the_run_and_leaves_the_last_report(copy, monkeypatch):
    def leaky(*arguments, read=evaluate.read_tables):
        trajectories, visits, vocabulary = read(*arguments)
        column = visits.schema.get_field_index("split")
        return (
            trajectories,
            visits.set_column(column, "split", [["test"] * len(visits)]),
            vocabulary,
        )

    monkeypatch.setattr(evaluate, "read_tables", leaky)
    before = (copy.output / "report.html").read_bytes()
    with pytest.raises(MedconError, match="leakage audit failed"):
        evaluate.run(copy)
    assert (copy.output / "report.html").read_bytes() == before


def test_stale_and_missing_models_are_refused_with_the_remedy(copy, make_job):
    with pytest.raises(MedconError, match="bert has not been trained; run: medcon train"):
        evaluate.run(make_job(None, copy.output, "models=glove,bert"))
    write_manifest(copy.output, replace(read_manifest(copy.output, "count"), fingerprint="newer"))
    with pytest.raises(MedconError, match="older data.*medcon train .* --set models=word2vec,"):
        evaluate.run(copy)


def test_diseases_are_refused_on_a_visit_level_corpus(evaluated, make_job):
    with pytest.raises(MedconError, match="build.level=patient"):
        evaluate.run(make_job(None, evaluated.output, "disease.targets=copd=496+J44"))


def test_no_preset_is_refused_on_a_visit_level_corpus():
    presets = list((Path(__file__).parents[2] / "conf").glob("*.yaml"))
    assert presets
    for preset in presets:
        evaluate.require_patients_for_diseases(load_settings(preset), "visit")


def test_vectors_spelt_otherwise_are_refused_with_an_example(evaluated, tmp_path):
    (tmp_path / "bare.txt").write_text("I50.9 1 2\n")
    with pytest.raises(MedconError, match=r"'I50.9', and they must be spelt like '\w+_"):
        evaluate.run(evaluated, [locate(tmp_path / "bare.txt")])


@pytest.mark.slow
def test_the_real_demo_marks_what_cannot_be_computed(shared, make_job, tmp_path):
    job = make_job(shared / "data/mimic-iv-demo-2.2", tmp_path, "train.dim=32")
    for stage in (build, count, train, evaluate):
        stage.run(job)
    page, card = (tmp_path / "report.html").read_text(), pd.read_csv(tmp_path / "scorecard.csv")
    assert "Cannot be judged" in page and "Not computable." in page and "synthetic" not in page
    assert card[card["protocol"] == "prospective"]["low"].isna().all()
    assert by_model(card, "all_drugs", "P1/exact", "auprc").between(0, 1).all()
