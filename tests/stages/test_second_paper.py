"""The second paper's experiment from files to report, on the real stack."""

import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

import medcon
from medcon.config.disease import PAPER_DISEASES
from medcon.config.load import load_settings
from medcon.synthetic import write_mimic4

ROOT = Path(__file__).parents[2]
MODELS = ["word2vec", "fasttext", "glove-windowed", "elmo", "bert"]
MAIN = "onset/static/decay/lasso"


def run(source, output, *overrides):
    options = ["--input", source, "--output", output, "--config", ROOT / "conf/small.yaml"]
    options += [part for override in overrides for part in ("--set", override)]
    subprocess.run([sys.executable, "-m", "medcon", "run", *options], check=True)
    return pd.read_csv(output / "scorecard.csv")


@pytest.mark.parametrize("preset", ["getzen", "small"])
def test_the_presets_name_the_papers_five_models(preset):
    settings = load_settings(ROOT / f"conf/{preset}.yaml")
    assert (list(settings.models), settings.build.level) == (MODELS, "patient")


@pytest.mark.slow
def test_on_two_workers_every_embedding_finds_the_planted_progression(tmp_path):
    pytest.importorskip("horovod")
    write_mimic4(tmp_path / "in", 3000)
    workers = "train.workers=2", "train.backend=horovod"
    card = run(tmp_path / "in", tmp_path / "out", *workers, "language.epochs=3", "disease.runs=2")
    lasso = card[
        card["setting"].str.fullmatch("onset/.*/decay/lasso") & (card["metric"] == "auroc")
    ]
    means = lasso.groupby(["model", "setting"])["value"].agg(["mean", "count"])
    assert len(means) == 9 and (means["count"] == len(PAPER_DISEASES)).all()
    control = means.loc[("history_length", MAIN), "mean"]
    assert (means.loc[MODELS, "mean"] > control + 0.05).all(), means
    losses = card[card["task"] == "language_model"].pivot(
        index="model", columns="metric", values="value"
    )
    assert len(losses) == 2 and (losses["validation_loss"] < losses["unigram_loss"] - 0.1).all()
    assert set(card.query("metric == 'train_seconds'")["model"]) == set(MODELS)


@pytest.mark.slow
def test_the_mimic3_demo_completes_and_marks_what_cannot_be_computed(shared, tmp_path):
    lowered = "build.lab_and_drug_admissions=2", "build.code_admissions=1"
    lowered += "vocabulary.min_count=1", "vocabulary.min_patients=1"
    card = run(shared / "data/mimic-iii-demo-1.4", tmp_path, "source.format=mimic3", *lowered)
    diseases = card[card["task"].isin(list(PAPER_DISEASES))]
    assert set(MODELS) < set(diseases["model"]) and diseases["value"].isna().all()
    assert "related codes" in medcon.load(tmp_path / "models/bert").descriptions["DIA_ICD9:428"]
    report = (tmp_path / "report.html").read_text()
    assert '<p class="answer">There are too few test patients' in report
    assert "The 14 patients with two or more visits" in report and "occurrence, for diab" in report
