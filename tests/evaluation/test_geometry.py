from math import log

import numpy as np
import pytest
import torch
from scipy.sparse import csr_matrix
from sklearn.manifold import trustworthiness
from sklearn.metrics import v_measure_score
from sklearn.preprocessing import normalize

from medcon.embeddings import Embeddings
from medcon.evaluation.clusters import NOISE, agreement, flat_clusters
from medcon.evaluation.forces import gradient
from medcon.evaluation.known_pairs import pair_power
from medcon.evaluation.neighbours import neighbour_precision
from medcon.evaluation.rate_reduction import coding_rate, main_classes, rate_reduction
from medcon.evaluation.scores import NotComputable
from medcon.evaluation.tsne import tsne


def on_circle(degrees):
    angles = np.radians(list(degrees.values()))
    vectors = np.column_stack([np.cos(angles), np.sin(angles)]).astype(np.float32)
    return Embeddings(list(degrees), vectors, np.ones(len(degrees), int))


def blobs(centres, size=30, spread=0.05):
    classes = np.repeat(np.arange(len(centres)), size)
    points = np.array(centres, float)[classes]
    return points + np.random.default_rng(0).normal(0, spread, points.shape), classes


def test_neighbour_precision_by_hand():
    angles = {"DIA_I100": 0, "DIA_I101": 1, "LAB_1": 2, "DIA_J200": 10, "DIA_K300": 30}
    categories = {"DIA_I100": "a", "DIA_I101": "a", "DIA_J200": "b", "DIA_K300": "b", "DIA_X": "b"}
    model = on_circle(angles)
    assert neighbour_precision(model, categories, k=1) == 3 / 4  # J200's nearest is I101
    assert neighbour_precision(model, categories, k=1, cross_category=True) == 1 / 4
    with pytest.raises(NotComputable):
        neighbour_precision(model, categories, k=4)


def test_rate_reduction_by_hand():
    """Two classes on two axes. All: ½ ln (1 + 2/(4ε)·2)². Each class: ½ ln (1 + 2/(2ε)·2)."""
    vectors = np.array([[1, 0], [-1, 0], [0, 1], [0, -1]])
    assert rate_reduction(vectors, np.array([0, 0, 1, 1])) == pytest.approx(log(101) - log(201) / 2)
    assert rate_reduction(vectors, np.array([0, 1, 0, 1])) == pytest.approx(0)
    assert coding_rate(np.eye(1, 3)) == pytest.approx(log(301) / 2)


def test_a_class_needs_a_hundredth_of_the_occurrences(hospital):
    tokens = ["DIA_I10", "DIA_J189"] * 100 + ["DIA_C509", "DIA_R51"]
    hospital.admit("a", "train", 0, 1, [(token, 0, 1) for token in tokens])
    assert set(main_classes(hospital.corpus(), "DIA")) == {"DIA_I10", "DIA_J189"}


def test_v_measure_counts_noise_as_a_cluster():
    classes, labels = np.array(list("aabbb")), np.array([7, 7, 7, NOISE, NOISE])
    assert agreement(classes, labels)["v_measure"] == v_measure_score(classes, [0, 0, 0, 1, 1])


@pytest.mark.parametrize(("count", "merged"), [(2, [0, 0, 1, 1]), (3, [0, 0, 1, 2]), (4, range(4))])
def test_the_tree_is_cut_at_the_number_of_classes(count, merged):
    points, classes = blobs([[0, 0], [1, 0], [10, 0], [13, 0]])
    labels = flat_clusters(np.vstack([points, [100, 100]]), count).labels
    assert labels[-1] == NOISE
    assert v_measure_score(np.array(merged)[classes], labels[:-1]) == pytest.approx(1)


def test_points_without_structure_are_all_noise():
    assert (flat_clusters(np.eye(30), 3).labels == NOISE).all()


@pytest.mark.parametrize(
    ("size", "spread", "tolerance"), [(30, 1, 1e-5), (1500, 0.01, 0.02), (1500, 30, 0.02)]
)
def test_the_tsne_gradient_is_autograds_within_the_approximation(size, spread, tolerance):
    random = np.random.default_rng(0)
    p = np.triu(random.random((size, size)) * (random.random((size, size)) < 0.3), 1)
    p = (p + p.T) / (2 * p.sum())
    points = torch.tensor(spread * random.standard_normal((size, 2)), requires_grad=True)
    w = 1 / (1 + ((points[:, None] - points) ** 2).sum(-1))
    (attraction,) = torch.autograd.grad(
        (torch.tensor(p) * -w.log()).sum(), points, retain_graph=True
    )
    (repulsion,) = torch.autograd.grad((w.sum() - size).log(), points)
    error = 4 * gradient(points.detach().numpy(), csr_matrix(p)) - (attraction + repulsion).numpy()
    assert np.linalg.norm(error) < tolerance * np.linalg.norm(repulsion)


def test_tsne_keeps_neighbours_together_and_repeats():
    vectors = normalize(blobs(np.eye(8, 20), spread=0.1)[0]).astype(np.float32)
    points = tsne(vectors, 500, 0).points
    assert trustworthiness(vectors, points, metric="cosine") > 0.96
    assert (tsne(vectors, 500, 0).points == points).all()


def test_tsne_survives_equal_vectors():
    assert np.isfinite(tsne(np.ones((25, 1), np.float32), 50, 0).points).all()


def test_known_pairs_are_held_against_pairs_of_the_same_kinds():
    """Diagnoses crowd together and drugs do not, so 3° is close only for a drug."""
    diagnoses = {f"DIA_{n}": n / 10 for n in range(100)}
    model = on_circle(diagnoses | {f"MED_{n}": 3 * n for n in range(120)})
    assert pair_power(model, [("DIA_0", "DIA_30")], 0) == (0, 1)
    pairs = [("MED_0", "MED_1"), ("DIA_0", "DIA_1"), ("DIA_0", "MED_60"), ("DIA_0", "DIA_UNSEEN")]
    assert pair_power(model, pairs, 0) == (2 / 3, 3)
