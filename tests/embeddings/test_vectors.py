import json
import math
from dataclasses import replace

import numpy as np
import pytest

import medcon
from medcon.embeddings import store
from medcon.progress import log

VECTORS = medcon.Embeddings(
    ["DIA_A", "DIA_B", "MED_C"],
    np.array([[1, 0], [0, 1], [3, 4]], np.float32),
    np.array([1, 3, 2]),
    {"DIA_A": "Cholera"},
)


@pytest.mark.parametrize(
    ("pooling", "weights"),
    [("mean", [1, 1]), ("inverse_frequency", [1, 1 / 3]), ("time_decay", [math.exp(-10 / 3), 1])],
)
def test_pooling_by_hand_skips_unknown_tokens(pooling, weights):
    pooled = VECTORS.embed([["DIA_A", "unknown", "DIA_B"], [], ["unknown"]], pooling)
    assert pooled == pytest.approx(np.array([np.divide(weights, sum(weights)), [0, 0], [0, 0]]))


def test_token_vectors_keep_a_row_per_position():
    rows = VECTORS.token_vectors([["MED_C", "unknown"], []])
    assert [part.tolist() for part in rows] == [[[3, 4], [0, 0]], []]


def test_neighbours_are_ranked_by_cosine():
    assert VECTORS.most_similar("DIA_A") == [("MED_C", pytest.approx(0.6)), ("DIA_B", 0)]
    assert VECTORS.most_similar("DIA_A", kind="DIA") == [("DIA_B", 0)]
    with pytest.raises(medcon.MedconError, match="no vector"):
        VECTORS.most_similar("DIA_Z")


def test_a_models_folder_loads_its_newest_finished_run(tmp_path):
    store.save(replace(VECTORS, vectors=-VECTORS.vectors), tmp_path / "z-older")
    store.save(VECTORS, tmp_path / "a-newer")
    (tmp_path / "unfinished").mkdir()
    loaded = medcon.load(tmp_path)
    assert np.array_equal(loaded.vectors, VECTORS.vectors)
    assert (loaded.tokens, loaded.descriptions) == (VECTORS.tokens, VECTORS.descriptions)
    with pytest.raises(medcon.MedconError, match="already"):
        store.save(VECTORS, tmp_path / "a-newer")


def test_a_missing_model_and_a_newer_format_are_refused(tmp_path):
    with pytest.raises(medcon.MedconError, match="No model"):
        medcon.load(tmp_path / "nothing")
    (tmp_path / "manifest.json").write_text(json.dumps({"format_version": 99}))
    with pytest.raises(medcon.MedconError, match="newer medcon"):
        medcon.load(tmp_path)


def test_tokens_that_are_all_unknown_get_a_warning(caplog):
    model = medcon.Embeddings(["DIA_I10"], np.ones((1, 2), np.float32), np.ones(1, int))
    log.addHandler(caplog.handler)  # a command that ran before has stopped its propagation
    try:
        model.embed([["I10"], ["DIA_I10"]])
        assert not caplog.text
        assert not model.embed([["I10"]]).any() and "like DIA_I10" in caplog.text
    finally:
        log.removeHandler(caplog.handler)


def test_a_model_saves_itself(tmp_path):
    model = medcon.Embeddings(["DIA_I10"], np.ones((1, 2), np.float32), np.ones(1, int))
    model.save(tmp_path / "model")
    assert medcon.load(tmp_path / "model")["DIA_I10"].tolist() == [1, 1]
