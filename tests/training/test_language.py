import os
import subprocess
import sys

import numpy as np
import pytest
import torch

import medcon
from medcon.config.load import load_settings
from medcon.counts.vocabulary import Vocabulary
from medcon.embeddings import store
from medcon.errors import MedconError
from medcon.sequences import Sequences
from medcon.training.checkpoint import Checkpoints
from medcon.training.collective import Alone
from medcon.training.language import Stepper, train_language_model
from medcon.training.launch import launch

TOKENS = [f"DIA_{letter}{n}" for letter in "ABCDEF" for n in range(10, 16)]
TINY = (
    *("train.dim=16", "language.window=16", "language.batch_tokens=256"),
    *("language.elmo_cells=16", "language.elmo_filters=2", "language.learning_rate=0.01"),
    *("language.bert_layers=1", "language.bert_heads=2", "language.epochs=4"),
)
MODELS = pytest.mark.parametrize("model", ["elmo", "bert"])


def stays(count, seed):
    """Each draws on one of six topics, so context can cut the loss from ln 36 towards ln 6."""
    rng = np.random.default_rng(seed)
    rows = ((rng.integers(6), rng.integers(6, size=rng.integers(4, 30))) for _ in range(count))
    return Sequences.of([[TOKENS[topic + 6 * i] for i in codes] for topic, codes in rows])


COUNTS = np.bincount(stays(400, 0).recode(TOKENS).ids)
VOCABULARY = Vocabulary(TOKENS, COUNTS, COUNTS)


def train(model, *overrides, count=400, held_out=60, folder=None, device="cpu"):
    settings, alone = load_settings(None, (*TINY, *overrides)), Alone(device)
    shards, checkpoints = (stays(count, 0), stays(held_out, 1)), Checkpoints(folder, alone, 0)
    return train_language_model(model, *shards, VOCABULARY, settings, alone, checkpoints)


@MODELS
@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_held_out_loss_clearly_beats_a_unigram_model(model, device):
    if device == "cuda" and not torch.cuda.is_available():
        pytest.skip("needs a GPU")
    figures = train(model, device=device).manifest["held_out"]
    assert figures["unigram_loss"] == pytest.approx(np.log(36), abs=0.1)
    # No model can go below ln 6, unless it sees its targets.
    assert np.log(6) - 0.05 < figures["validation_loss"] < figures["unigram_loss"] - 1


@MODELS
def test_a_saved_model_gives_the_same_static_and_contextual_vectors(model, tmp_path):
    trained, rows = train(model, "language.epochs=1", count=40), stays(5, 2)
    store.save(trained, tmp_path)
    loaded = medcon.load(tmp_path)
    np.testing.assert_array_equal(loaded.embed(rows), trained.embed(rows))
    alone, together = loaded.token_vectors([TOKENS[:1], TOKENS[:5]])
    np.testing.assert_allclose(alone[0], loaded[TOKENS[0]], atol=1e-4)
    assert np.abs(together[0] - alone[0]).max() > 1e-2


@MODELS
def test_an_interrupted_run_resumes_to_the_same_weights(model, tmp_path, monkeypatch):
    real_step, calls = Stepper.step, []

    def counted(self, *arguments):
        calls.append(None)
        if len(calls) == last_call:
            raise KeyboardInterrupt
        return real_step(self, *arguments)

    monkeypatch.setattr(Stepper, "step", counted)
    last_call = None
    unbroken = train(model, "language.epochs=2", count=240)
    steps, last_call = len(calls), 2 * len(calls)
    with pytest.raises(KeyboardInterrupt):
        train(model, "language.epochs=2", count=240, folder=tmp_path)
    resumed = train(model, "language.epochs=2", count=240, folder=tmp_path)
    assert 0 < len(calls) - last_call <= 10 < steps // 2
    np.testing.assert_equal(resumed.weights, unbroken.weights)
    losses = ([e["train_loss"] for e in run.manifest["history"]] for run in (resumed, unbroken))
    np.testing.assert_equal(*losses)


def test_training_stops_when_it_overfits_and_keeps_the_best_epoch():
    manifest = train("elmo", "language.epochs=200", "language.dropout=0", count=8).manifest
    losses = [epoch["validation_loss"] for epoch in manifest["history"]]
    assert len(losses) < 200 and manifest["held_out"]["validation_loss"] == min(losses) < losses[-1]


@MODELS
def test_without_validation_patients_all_epochs_run(model):
    manifest = train(model, count=10, held_out=0).manifest
    assert [epoch["validation_loss"] for epoch in manifest["history"]] == [None] * 4


FIT_BOTH = """
import sys, medcon
for model in ("elmo", "bert"):
    medcon.fit([["DIA_A", "DIA_B"]] * 20, model, dim=16).embed([["DIA_A", "DIA_B"]])
print({"torch._dynamo", "triton"} & set(sys.modules))
"""


def test_training_and_embedding_import_no_compiler():
    on_cpu = os.environ | {"CUDA_VISIBLE_DEVICES": ""}
    assert subprocess.check_output([sys.executable, "-c", FIT_BOTH], env=on_cpu) == b"set()\n"


def test_an_empty_corpus_is_refused():
    with pytest.raises(MedconError, match="no training sequence"):
        train("bert", count=0)


@pytest.mark.slow
def test_horovod_workers_with_uneven_shards_end_with_equal_weights():
    pytest.importorskip("horovod")
    settings = load_settings(None, (*TINY, "train.workers=2", "train.backend=horovod"))
    shards = [(stays(400, 0), stays(0, 1)), (stays(3, 2), stays(60, 1))]

    def on_each_worker(collective):
        for model in ("elmo", "bert"):
            arguments = VOCABULARY, settings, collective, Checkpoints(None, collective)
            trained = train_language_model(model, *shards[collective.rank], *arguments)
            flat = np.concatenate([weight.ravel() for weight in trained.weights.values()])
            yield collective.gather(torch.tensor(flat[None])).numpy(), trained.manifest["held_out"]

    for weights, figures in launch(lambda c: list(on_each_worker(c)), (), settings.train):
        np.testing.assert_array_equal(*weights)
        assert figures["validation_loss"] < figures["unigram_loss"] - 1
