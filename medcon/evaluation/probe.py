"""Logistic regression with an L2 penalty that validation patients choose.

Hundreds are fitted in a run. Pooled vectors are strongly correlated and token counts very unequal,
so L-BFGS works on axes scaled by the loss's curvature, where it needs about ten steps.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.optimize import minimize
from scipy.special import expit, logit

from medcon.evaluation.log_loss import Features, log_loss, logits_and_slopes

#: The weight of ½‖w‖² beside the summed loss (scikit-learn's 1/C), strongest first.
_PENALTIES = np.logspace(4, -1, 11)
_WITHOUT_VALIDATION = 100.0


@dataclass(frozen=True, eq=False)
class Probe:
    weights: np.ndarray
    intercept: float

    def logits(self, features: Features) -> np.ndarray:
        # einsum, unlike BLAS, gives equal rows equal results, so that ties stay ties.
        if isinstance(features, np.ndarray):
            return np.einsum("ij,j->i", features, self.weights) + np.float64(self.intercept)
        return features @ self.weights + np.float64(self.intercept)

    def risks(self, features: Features) -> np.ndarray:
        return expit(self.logits(features))


def fit_probe(
    features: Features, labels: np.ndarray, held_out: Features, held_out_labels: np.ndarray
) -> tuple[Probe, float]:
    """Weaken the penalty for as long as the held-out loss falls. The probe, and that loss."""
    regression = Regression(features, labels)
    if not len(held_out_labels):
        return regression.fit(_WITHOUT_VALIDATION), 0.0
    best, lowest = regression.fit(_PENALTIES[0]), np.inf
    for penalty in _PENALTIES:
        probe = regression.fit(penalty)
        loss = log_loss(probe.logits(held_out), held_out_labels)
        if loss > lowest:
            break
        best, lowest = probe, loss
    return best, lowest


class Regression:
    """One training set. Each fit starts from the last."""

    def __init__(self, features: Features, labels: np.ndarray) -> None:
        self._features, self._labels = features, labels.astype(np.float64)
        self._means = (np.ones(len(labels), np.float32) @ features).astype(float) / len(labels)
        self._axes, variances = _principal_axes(features, self._means)
        rate = self._labels.mean()
        # The intercept is the last coefficient. Its feature is constant, with a square of 1.
        self._curvature = len(labels) * rate * (1 - rate) * np.append(variances, 1)
        self._coefficients = np.append(np.zeros(len(variances)), logit(rate))

    def fit(self, penalty: float, tolerance: float = 1e-5) -> Probe:
        ridge = np.append(np.full(len(self._means), penalty), 0)
        scale = 1 / np.sqrt(self._curvature + ridge)

        def objective(scaled: np.ndarray) -> tuple[float, np.ndarray]:
            coefficients = scaled * scale
            loss, gradient = self._loss(coefficients)
            return loss + ridge @ coefficients**2 / 2, (gradient + ridge * coefficients) * scale

        start, options = self._coefficients / scale, {"ftol": tolerance, "maxiter": 200}
        result = minimize(objective, start, jac=True, method="L-BFGS-B", options=options)
        self._coefficients = result.x * scale
        return self._probe(self._coefficients)

    def _probe(self, coefficients: np.ndarray) -> Probe:
        weights = self._axes @ coefficients[:-1]
        return Probe(weights.astype(np.float32), coefficients[-1] - self._means @ weights)

    def _loss(self, coefficients: np.ndarray) -> tuple[float, np.ndarray]:
        probe = self._probe(coefficients)
        logits, slopes = logits_and_slopes(
            self._features, probe.weights, probe.intercept, self._labels
        )
        slopes[:-1] = self._axes.T @ (slopes[:-1] - self._means * slopes[-1])
        return log_loss(logits, self._labels), slopes


def _principal_axes(features: Features, means: np.ndarray) -> tuple[Features, np.ndarray]:
    """Orthonormal axes, which leave the penalty as it is, and the variance along each."""
    if isinstance(features, np.ndarray):
        covariance = features.T @ features / len(features) - np.outer(means, means)
        variances, axes = np.linalg.eigh(covariance)
    else:  # too wide to rotate
        squares = np.bincount(features.indices, features.data**2, len(means))
        variances = squares / features.shape[0] - means**2
        axes = sparse.eye_array(len(means), format="csr")
    return axes, np.maximum(variances, 0)
