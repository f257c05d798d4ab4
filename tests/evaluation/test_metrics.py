import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from sklearn.metrics import average_precision_score, roc_auc_score

from medcon.evaluation.bootstrap import PatientBootstrap, interval
from medcon.evaluation.metrics import areas, weighted_areas
from medcon.evaluation.micro import MicroCurve

# Few distinct scores, so that most are tied.
cases = st.lists(st.tuples(st.booleans(), st.integers(-4, 4)), min_size=2, max_size=200)


def reference(labels, scores, weights=None):
    metrics = roc_auc_score, average_precision_score
    scores = scores.astype(float)  # scikit-learn computes in the scores' own precision
    return pytest.approx([f(labels, scores, sample_weight=weights) for f in metrics], abs=1e-12)


def unpack(pairs):
    labels, scores = map(np.array, zip(*pairs, strict=True))
    assume(0 < labels.sum() < len(labels))
    return labels, scores.astype(np.float32)


@given(cases)
def test_areas_equal_scikit_learns_with_ties(pairs):
    labels, scores = unpack(pairs)
    assert list(areas(labels, scores)) == reference(labels, scores)


@given(cases, st.integers(1, 7))
def test_micro_areas_equal_scikit_learns_in_any_blocks(pairs, blocks):
    labels, scores = unpack(pairs)
    curve = MicroCurve(scores[labels])
    for block in np.array_split(scores.copy(), blocks):
        curve.add(np.sort(block, axis=None))
    assert list(curve.areas()) == reference(labels, scores)


def test_micro_areas_on_sparse_positives_and_on_a_repeated_row():
    random = np.random.default_rng(0)
    labels, scores = random.random((300, 200)) < 0.01, random.random((300, 200), np.float32)
    curve, same = MicroCurve(scores[labels]), np.tile(scores[0], (300, 1))
    curve.add(np.sort(scores, axis=None))
    assert list(curve.areas()) == reference(labels.ravel(), scores.ravel())
    curve = MicroCurve(same[labels])
    curve.add_repeated(same[0], 300)
    assert list(curve.areas()) == reference(labels.ravel(), same.ravel())


def test_weights_count_each_case_of_a_patient():
    random = np.random.default_rng(0)
    labels, scores = random.random(200) < 0.3, random.integers(10, size=200)
    patients, weights = random.integers(50, size=200), random.integers(4, size=(50, 3), dtype="u1")
    found = np.transpose(weighted_areas(labels, scores, patients, weights))
    for column in range(3):
        assert list(found[column]) == reference(labels, scores, weights[patients, column])


@pytest.mark.parametrize("labels", [[True, True], [False, False], []])
def test_one_class_has_no_area(labels):
    assert np.isnan(areas(np.array(labels, bool), np.arange(len(labels)))).all()


@pytest.mark.parametrize("stays_each", [1, 4])
def test_intervals_cover_chance_when_outcomes_are_shuffled(stays_each):
    """A patient's stays share outcome and score, which resampling stays would overlook."""
    random, patients = np.random.default_rng(0), np.repeat(np.arange(400), stays_each)
    outcomes, scores = np.arange(400) < 40, random.random(400)[patients]
    bootstrap = PatientBootstrap(400, 1000, seed=0)
    shuffles = (random.permutation(outcomes)[patients] for _ in range(200))
    intervals = [interval(bootstrap.areas(labels, scores, patients)[0]) for labels in shuffles]
    covered = np.mean([low <= 0.5 <= high for low, high in intervals])
    print(f"covered: {covered}")
    assert 0.9 <= covered < 1
