"""L1 logistic regression, for many penalties and subsets of the rows at once.

An evaluation needs tens of thousands of fits. The loss's curvature on any subset is at most XᵀX/4,
so all fits to one X share that quadratic bound: each step is two matrix products for the gradients
and a coordinate descent on the bound, with Nesterov's momentum.
"""

import numba
import numpy as np
from scipy import sparse
from scipy.special import logit

from medcon.evaluation.log_loss import Features

FOLDS = 5
#: The penalties tried, as shares of the weakest one that leaves every weight at zero.
_PATH = np.array([0.7, 0.3, 0.13, 0.06, 0.025, 0.01, 0.004, 0.001])
#: Weaker penalties cost more, so none is tried once the held-out loss is this far above its low.
_OVERFITTED = 1.03
_MAX_STEPS, _MAX_SWEEPS = 300, 20


class Lasso:
    """Minimises the summed log loss + penalty·‖w‖₁; scikit-learn's C is 1/penalty."""

    def __init__(self, features: Features, labels: np.ndarray) -> None:
        self._design, self._labels = _with_intercept(features), labels.astype(np.float32)[:, None]
        gram = self._design.T @ self._design
        dense = gram if isinstance(gram, np.ndarray) else gram.toarray()
        self._bound = np.ascontiguousarray(dense / 4, np.float32)

    def penalties(self) -> np.ndarray:
        """From strong to weak."""
        return _PATH * np.abs(self._design.T @ (self._labels - self._labels.mean())).max()

    def cross_validate(self, rng: np.random.Generator) -> tuple[float, np.ndarray]:
        """The penalty with the least held-out loss, and weights from which to start its fits."""
        penalties, fold = self.penalties(), np.empty(len(self._labels), int)
        fold[np.lexsort((rng.random(len(fold)), self._labels[:, 0]))] = np.arange(len(fold)) % FOLDS
        held_out = fold[:, None] == np.arange(FOLDS)
        best, lowest, weights = (penalties[0], self._start(FOLDS)), np.inf, self._start(FOLDS)
        for penalty in penalties:
            weights = self.fit(penalty, ~held_out, weights)
            logits = (self._design @ weights)[held_out]
            loss = np.sum(np.logaddexp(0, logits) - logits * self._labels[:, 0], dtype=float)
            if loss < lowest:
                best, lowest = (penalty, weights), loss
            elif loss > _OVERFITTED * lowest:
                break
        return best[0], best[1].mean(axis=1, keepdims=True)

    def fit(
        self,
        penalty: float,
        subsets: np.ndarray,
        start: np.ndarray | None = None,
        tolerance: float = 2e-3,
    ) -> np.ndarray:
        """A column of weights for each column of the mask `subsets`; the last row is the intercept.

        It stops when a step moves the logits by less than `tolerance`, as a root mean square.
        """
        shape = len(self._bound), subsets.shape[1]
        weights = np.broadcast_to(self._start(1) if start is None else start, shape).copy()
        ahead, included = weights, subsets.astype(np.float32)
        enough = tolerance**2 * len(self._labels) / 4
        for step in range(_MAX_STEPS):
            gradient = self._gradient(ahead, included)
            moved, previous = ahead.copy(), weights
            gain = _descend(self._bound, gradient, moved, np.float32(penalty), enough)
            weights, ahead = moved, moved + np.float32(step / (step + 3)) * (moved - previous)
            if gain < enough:
                break
        return weights

    def _gradient(self, weights: np.ndarray, included: np.ndarray) -> np.ndarray:
        errors = np.tanh(self._design @ (weights / 2))  # the logistic function, but vectorised
        errors += 1 - 2 * self._labels
        errors *= included
        return np.ascontiguousarray(self._design.T @ errors) / 2

    def _start(self, columns: int) -> np.ndarray:
        weights = np.zeros((len(self._bound), columns), np.float32)
        weights[-1] = logit(self._labels.mean())
        return weights


def logits_of(features: Features, weights: np.ndarray) -> np.ndarray:
    return features @ weights[:-1] + weights[-1]


def _with_intercept(features: Features) -> Features:
    ones = np.ones((features.shape[0], 1), np.float32)
    if sparse.issparse(features):
        return sparse.hstack([features, ones], format="csr", dtype=np.float32)
    return np.hstack([features, ones], dtype=np.float32)


@numba.njit(cache=True, nogil=True, fastmath=True)
def _descend(
    bound: np.ndarray, gradient: np.ndarray, weights: np.ndarray, penalty: np.float32, enough: float
) -> float:
    """Coordinate descent on the bound, in place. Returns the largest δᵀ·bound·δ of any fit."""
    largest = 0.0
    for fit in range(weights.shape[1]):
        slope, w, total = gradient[:, fit].copy(), weights[:, fit].copy(), 0.0
        for _ in range(_MAX_SWEEPS):
            gain = _sweep(bound, slope, w, penalty)
            total += gain
            if gain < max(enough, total) / 100:
                break
        largest = max(largest, np.sum((slope - gradient[:, fit]) * (w - weights[:, fit])))
        weights[:, fit] = w
    return largest


@numba.njit(cache=True, nogil=True, fastmath=True)
def _sweep(bound: np.ndarray, slope: np.ndarray, w: np.ndarray, penalty: np.float32) -> float:
    gain = 0.0
    for j in range(len(w)):
        if bound[j, j] == 0:
            continue
        free = w[j] * bound[j, j] - slope[j]
        shrunk = free if j == len(w) - 1 else free - min(max(free, -penalty), penalty)
        change = shrunk / bound[j, j] - w[j]
        if change != 0:
            w[j] = shrunk / bound[j, j]
            gain += change * change * bound[j, j]
            row = bound[j]
            for k in range(len(w)):
                slope[k] += change * row[k]
    return gain
