"""Exact micro-averaged AUROC and AUPRC, for more scores than memory holds.

Both areas depend only on how many scores lie below, and at, each positive's score. So the
positives are kept, and the whole matrix passes by in blocks, each sorted and counted against them.
"""

import numba
import numpy as np

_STRIDE = 16


class MicroCurve:
    def __init__(self, positive_scores: np.ndarray) -> None:
        self._thresholds, self._positives = np.unique(positive_scores, return_counts=True)
        self._below, self._up_to = np.zeros((2, len(self._thresholds)), np.int64)
        self._total = 0
        self.positives = len(positive_scores)

    def add(self, ascending: np.ndarray) -> None:
        """Count a sorted block of scores, positives included."""
        _count_ranks(ascending, self._thresholds, self._below, self._up_to)
        self._total += len(ascending)

    def add_repeated(self, row: np.ndarray, times: int) -> None:
        """Count one row of scores as if it had been added many times."""
        scores = np.sort(row)
        self._below += times * np.searchsorted(scores, self._thresholds, "left")
        self._up_to += times * np.searchsorted(scores, self._thresholds, "right")
        self._total += times * len(scores)

    def areas(self) -> tuple[float, float]:
        """AUROC and AUPRC of all that was added, which must hold both classes."""
        at = self._positives.astype(np.float64)
        positives, below = self.positives, np.cumsum(at) - at
        negatives_beaten = (self._below + self._up_to) / 2 - (below + at / 2)
        precision = (positives - below) / (self._total - self._below)
        roc = at @ negatives_beaten / (positives * (self._total - positives))
        return float(roc), float(at @ precision / positives)


@numba.njit(cache=True, nogil=True)
def _count_ranks(
    scores: np.ndarray, thresholds: np.ndarray, below: np.ndarray, up_to: np.ndarray
) -> None:
    """Merge two ascending lists."""
    rank, size = 0, len(scores)
    for t, threshold in enumerate(thresholds):
        while rank + _STRIDE <= size and scores[rank + _STRIDE - 1] < threshold:
            rank += _STRIDE
        window, smaller = scores[rank : rank + _STRIDE], 0
        for i in range(len(window)):  # no branch, so no misprediction
            smaller += window[i] < threshold
        rank += smaller
        below[t] += rank
        while rank < size and scores[rank] == threshold:
            rank += 1
        up_to[t] += rank
