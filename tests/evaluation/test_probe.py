import numpy as np
import pytest
from scipy.sparse import csr_array
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

from medcon.evaluation.probe import Regression, fit_probe


def sample(size, seed, strength=1.0):
    random = np.random.default_rng(seed)
    features = random.poisson(np.geomspace(0.05, 3, 30), (size, 30)).astype(np.float32)
    features[:, 1] += features[:, -1]
    return features, random.random(size) < expit(strength * (features[:, -2] - 3) - 1)


@pytest.mark.parametrize("layout", [np.asarray, csr_array])
def test_risks_equal_scikit_learns(layout):
    features, labels = sample(2000, 0)
    reference = LogisticRegression(alpha=10, solver="newton-cholesky", tol=1e-10)
    expected = reference.fit(features.astype(float), labels).predict_proba(features)[:, 1]
    probe = Regression(layout(features), labels).fit(10, tolerance=1e-12)
    np.testing.assert_allclose(probe.risks(layout(features)), expected, atol=2e-3)


def test_validation_keeps_a_signal_and_shrinks_noise():
    signal, noise = (fit_probe(*sample(300, 0, s), *sample(2000, 1, s))[0] for s in (1, 0))
    assert signal.weights[-2] > 0.6
    assert np.abs(noise.weights).max() < 0.05
