import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from sklearn import metrics
from sklearn.linear_model import LogisticRegression

from medcon.evaluation.disease.histories import Cases
from medcon.evaluation.disease.lasso import Lasso, logits_of
from medcon.evaluation.disease.trial import FALSE_POSITIVE_RATES, Trial, best_threshold, roc_curve


def problem(count=900, seed=0):
    rng = np.random.default_rng(seed)
    features = (rng.normal(size=(count, 12)) + rng.normal(size=(count, 1))).astype(np.float32)
    return features, features[:, 0] - features[:, 1] + rng.logistic(size=count) > 1.5


def trial_of(labels, runs=3):
    split = np.resize(["train", "train", "train", "validation", "test"], len(labels))
    return Trial(Cases(np.arange(len(labels)), np.ones(len(labels)), labels, split), runs, 100, 0)


@pytest.mark.parametrize("as_given", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("penalty", [1.0, 12.0])
def test_each_lasso_fit_equals_scikit_learns_on_its_subset(as_given, penalty):
    features, labels = problem()
    subsets = np.random.default_rng(1).random((len(labels), 2)) < 0.8
    weights = Lasso(as_given(features), labels).fit(penalty, subsets)
    for ours, rows in zip(weights.T, subsets.T, strict=True):
        peer = LogisticRegression(alpha=penalty, l1_ratio=1, solver="saga", tol=1e-6, max_iter=5000)
        peer.fit(features[rows], labels[rows])
        np.testing.assert_allclose(ours, np.r_[peer.coef_[0], peer.intercept_], atol=0.02)
    assert penalty == 1 or (weights == 0).sum() >= 10


def test_a_wide_lasso_finds_every_feature_that_scikit_learn_does():
    rng = np.random.default_rng(0)
    features = (rng.random((600, 400)) < 0.2).astype(np.float32)
    labels = features[:, -30:].sum(axis=1) + rng.logistic(size=600) > 6
    ours = Lasso(sparse.csr_array(features), labels).fit(3.0, np.ones((600, 1), bool), None, 1e-4)
    peer = LogisticRegression(alpha=3, l1_ratio=1, solver="saga", tol=1e-6, max_iter=5000)
    np.testing.assert_allclose(ours[:-1, 0], peer.fit(features, labels).coef_[0], atol=0.02)
    assert np.count_nonzero(ours) > 64


def test_cross_validation_penalises_noise_harder_than_signal():
    features, labels = problem()
    fitted = [Lasso(features, y) for y in (labels, np.roll(labels, 1))]
    signal, noise = (
        m.cross_validate(np.random.default_rng(0))[0] / m.penalties()[0] for m in fitted
    )
    assert signal < 0.2 < noise


def test_a_constant_feature_and_separable_classes_give_finite_scores():
    labels = np.arange(100) % 3 == 0
    features = np.c_[np.zeros(100), labels].astype(np.float32)
    logits = logits_of(features, Lasso(features, labels).fit(0.01, np.ones((100, 1), bool)))
    assert np.isfinite(logits).all() and ((logits[:, 0] > 0) == labels).all()


def test_the_network_learns_what_lasso_cannot():
    features = problem(2000)[0][:, :3]
    trial = trial_of(features[:, 0] * features[:, 1] > 0.5)
    assert trial.judge(trial.network(features)).auroc[0] > 0.95
    assert trial.judge(trial.lasso(features)).auroc[0] < 0.65


@pytest.mark.parametrize("predictor", ["lasso", "network"])
def test_runs_differ_and_test_patients_fit_nothing(predictor):
    features, labels = problem()
    trial = trial_of(labels)
    scores = getattr(trial, predictor)(features)
    features[trial.test] *= 50
    again = getattr(trial_of(labels ^ trial.test), predictor)(features)
    np.testing.assert_array_equal(again[~trial.test], scores[~trial.test])
    assert np.abs(scores[:, 0] - scores[:, 1]).max() > 0.01


def test_scores_equal_scikit_learns_with_the_threshold_from_validation_patients():
    features, labels = problem()
    trial, scores = trial_of(labels, runs=2), features[:, :1] - features[:, 1:3]
    aurocs, f1s = [], []
    for run in scores.T:
        held_out = labels[trial.validation], run[trial.validation]
        threshold = max(held_out[1], key=lambda t: metrics.f1_score(held_out[0], held_out[1] >= t))
        aurocs.append(metrics.roc_auc_score(labels[trial.test], run[trial.test]))
        f1s.append(metrics.f1_score(labels[trial.test], run[trial.test] >= threshold))
    performance = trial.judge(scores)
    assert (performance.auroc[0], performance.f1) == pytest.approx((np.mean(aurocs), np.mean(f1s)))


@given(st.lists(st.tuples(st.booleans(), st.integers(0, 5)), max_size=30))
def test_thresholds_and_curves_respect_ties(cases):
    labels, scores = map(np.array, zip(*cases, (True, 3), (False, 2), strict=True))
    best = max(metrics.f1_score(labels, scores >= t) for t in set(scores))
    assert metrics.f1_score(labels, scores >= best_threshold(labels, scores)) == pytest.approx(best)
    area = metrics.auc(FALSE_POSITIVE_RATES, roc_curve(labels, scores))
    assert area == pytest.approx(metrics.roc_auc_score(labels, scores), abs=0.011)
