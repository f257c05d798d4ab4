"""L1 logistic regression, for many penalties and subsets of the rows at once.

An evaluation needs tens of thousands of fits. The loss's curvature on any subset is at most XᵀX/4,
so all fits to one X share that quadratic bound: each step is two matrix products for the gradients
and a coordinate descent on the bound, with Nesterov's momentum. Most weights stay at zero, so the
steps take only the features that some fit uses, until no other one would move.
"""

from collections.abc import Callable, Iterator
from functools import partial

import numba
import numpy as np
from scipy import sparse
from scipy.special import logit

from medcon.evaluation.log_loss import Features, log_loss

FOLDS = 5
#: The penalties tried, as shares of the weakest one that leaves every weight at zero.
_PATH = np.array([0.7, 0.3, 0.13, 0.06, 0.025, 0.01, 0.004, 0.001])
#: Weaker penalties cost more, so none is tried once the held-out loss is this far above its low.
_OVERFITTED = 1.01
_TOLERANCE = 2e-3
_MAX_ROUNDS, _STEPS_A_ROUND, _MAX_SWEEPS = 12, 25, 20
#: A feature joins the steps once its gradient is this share of the penalty.
_NEARLY = 0.9


class Lasso:
    """Minimises the summed log loss + penalty·‖w‖₁; scikit-learn's C is 1/penalty."""

    def __init__(self, features: Features, labels: np.ndarray) -> None:
        self._columns, self._labels = _as_columns(features), labels.astype(np.float32)

    def penalties(self) -> np.ndarray:
        """From strong to weak."""
        return _PATH * np.abs(self._columns @ (self._labels - self._labels.mean())).max()

    def cross_validate(self, rng: np.random.Generator) -> tuple[float, np.ndarray]:
        """The penalty with the least held-out loss, and weights from which to start its fits."""
        penalties, fold = self.penalties(), np.empty(len(self._labels), int)
        fold[np.lexsort((rng.random(len(fold)), self._labels))] = np.arange(len(fold)) % FOLDS
        held_out = fold[:, None] == np.arange(FOLDS)
        weights, lowest = self._start(FOLDS), np.inf
        best = penalties[0], weights
        for penalty in penalties:
            rounds = self._rounds(penalty, ~held_out, weights, _TOLERANCE)
            for weights in rounds:
                if (loss := self._loss(weights, held_out)) > _OVERFITTED * lowest:
                    return best
            if loss < lowest:
                best, lowest = (penalty, weights.mean(axis=1, keepdims=True)), loss
        return best

    def fit(
        self,
        penalty: float,
        subsets: np.ndarray,
        start: np.ndarray | None = None,
        tolerance: float = _TOLERANCE,
    ) -> np.ndarray:
        """A column of weights for each column of the mask `subsets`; the last row is the intercept.

        It stops when a step moves the logits by less than `tolerance`, as a root mean square.
        """
        start = self._start(1) if start is None else start
        *_, weights = self._rounds(penalty, subsets, start, tolerance)
        return weights

    def _rounds(
        self, penalty: float, subsets: np.ndarray, start: np.ndarray, tolerance: float
    ) -> Iterator[np.ndarray]:
        """The weights after each round of steps, between which more features are let in."""
        weights = np.broadcast_to(start, (len(start), subsets.shape[1])).copy()
        included, signs = np.ascontiguousarray(subsets.T, np.float32), 1 - 2 * self._labels
        enough, working = tolerance**2 * len(self._labels) / 4, _used(weights)
        working[-1], converged = True, False
        errors = partial(_errors, self._dense(working), signs, included)
        for _ in range(_MAX_ROUNDS):
            pulls = np.abs(self._columns @ errors(weights[working])).max(axis=1)
            if converged and pulls[~working].max(initial=0) <= penalty:
                return
            working |= pulls > _NEARLY * penalty
            columns = self._dense(working)
            errors = partial(_errors, columns, signs, included)
            weights[working], converged = _steps(columns, errors, weights[working], penalty, enough)
            yield weights

    def _loss(self, weights: np.ndarray, cases: np.ndarray) -> float:
        """`cases` is a mask that gives each case to one fit."""
        used = _used(weights)
        return log_loss((self._dense(used).T @ weights[used])[cases].astype(float), self._labels)

    def _dense(self, features: np.ndarray) -> np.ndarray:
        chosen = self._columns[np.flatnonzero(features)]
        return chosen if isinstance(chosen, np.ndarray) else chosen.toarray()

    def _start(self, columns: int) -> np.ndarray:
        weights = np.zeros((self._columns.shape[0], columns), np.float32)
        weights[-1] = logit(self._labels.mean())
        return weights


def logits_of(features: Features, weights: np.ndarray) -> np.ndarray:
    return features @ weights[:-1] + weights[-1]


def _used(weights: np.ndarray) -> np.ndarray:
    return np.count_nonzero(weights, axis=1) > 0


def _as_columns(features: Features) -> Features:
    """Feature by case, with a last row of ones for the intercept."""
    ones = np.ones((1, features.shape[0]), np.float32)
    if isinstance(features, np.ndarray):
        return np.ascontiguousarray(np.vstack([features.T, ones], dtype=np.float32))
    return sparse.vstack([features.T.tocsr(), sparse.csr_array(ones)], "csr", np.float32)


def _errors(
    columns: np.ndarray, signs: np.ndarray, included: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """Case by fit: σ(z) − y, through tanh, which NumPy has vectorised."""
    errors = np.tanh((weights.T / 2) @ columns)
    errors += signs
    errors *= included / 2
    return errors.T


def _steps(
    columns: np.ndarray,
    errors: Callable[[np.ndarray], np.ndarray],
    weights: np.ndarray,
    penalty: float,
    enough: float,
) -> tuple[np.ndarray, bool]:
    """The new weights, and whether they have converged."""
    bound, ahead = columns @ columns.T / 4, weights
    for step in range(_STEPS_A_ROUND):
        moved, previous = ahead.copy(), weights
        gain = _descend(bound, columns @ errors(ahead), moved, np.float32(penalty), enough)
        weights, ahead = moved, moved + np.float32(step / (step + 3)) * (moved - previous)
        if gain < enough:
            break
    return weights, gain < enough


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
