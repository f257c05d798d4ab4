"""AUROC and AUPRC, equal to scikit-learn's, for many weightings of one sorted list."""

import numba
import numpy as np


def auroc(labels: np.ndarray, scores: np.ndarray) -> float:
    """NaN unless both classes occur."""
    return areas(labels, scores)[0]


def areas(labels: np.ndarray, scores: np.ndarray) -> tuple[float, float]:
    once = np.ones((1, 1), np.uint8)
    roc, precision = weighted_areas(labels, scores, np.zeros(len(labels), np.int64), once)
    return float(roc[0]), float(precision[0])


def weighted_areas(
    labels: np.ndarray, scores: np.ndarray, units: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """AUROC and AUPRC for each column of `weights`; case i counts `weights[units[i]]` times."""
    descending = np.asarray(scores, np.float64)
    order = np.argsort(-descending)
    labels, units = np.asarray(labels, bool), np.asarray(units, np.int64)
    return _sweep(labels[order], descending[order], units[order], weights)


@numba.njit(cache=True, nogil=True, error_model="numpy")
def _sweep(
    labels: np.ndarray, scores: np.ndarray, units: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Lower the threshold one group of tied scores at a time."""
    width = weights.shape[1]
    hits, misses, ordered, precision = np.zeros((4, width))
    tied_hits, tied_misses = np.zeros((2, width))
    for case in range(len(scores)):
        tied = tied_hits if labels[case] else tied_misses
        counts = weights[units[case]]
        for b in range(width):
            tied[b] += counts[b]
        if case + 1 < len(scores) and scores[case + 1] == scores[case]:
            continue
        for b in range(width):
            ordered[b] += tied_misses[b] * (hits[b] + 0.5 * tied_hits[b])
            hits[b] += tied_hits[b]
            misses[b] += tied_misses[b]
            precision[b] += tied_hits[b] * hits[b] / max(hits[b] + misses[b], 1.0)
        tied_hits[:] = 0
        tied_misses[:] = 0
    for b in range(width):
        ordered[b] /= hits[b] * misses[b]
        precision[b] = precision[b] / hits[b] if misses[b] else np.nan
    return ordered, precision
