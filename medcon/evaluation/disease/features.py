"""A feature window as a vector: Σ wᵢ·vᵢ, or one of the controls."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from medcon.embeddings import Embeddings
from medcon.embeddings.pooling import position_weights
from medcon.evaluation.disease.histories import FeatureWindows
from medcon.sequences import Sequences

#: A weighting is a value of λ, or this, for decay by clock time.
CLOCK = "clock"
Weighting = float | str

_POSITIONS_AT_ONCE = 100_000
#: The token-count control reads this many of the commonest tokens.
_COUNTED_TOKENS = 2000


def weights_of(windows: FeatureWindows, weighting: Weighting, half_life: float) -> np.ndarray:
    if weighting == CLOCK:
        return np.exp2(-np.nan_to_num(windows.age_in_days) / np.float32(half_life))
    every_token = np.ones(len(windows.sequences.tokens))
    return position_weights(windows.sequences, every_token, "time_decay", float(weighting))


def static_sums(
    sequences: Sequences, weights: Sequence[np.ndarray], embeddings: Embeddings
) -> list[np.ndarray]:
    """For each weighting, a vector per window."""
    vectors = embeddings.lookup(sequences.tokens)[0]
    return [_matrix(sequences, w) @ vectors for w in weights]


def contextual_sums(
    sequences: Sequences, weights: Sequence[np.ndarray], embeddings: Embeddings
) -> list[np.ndarray]:
    """As `static_sums`. Each window is encoded once, and by itself, so it sees no later visit."""
    sums = np.zeros((len(weights), len(sequences), embeddings.dim), np.float32)
    groups = np.flatnonzero(np.diff(sequences.offsets[:-1] // _POSITIONS_AT_ONCE)) + 1
    for rows in filter(len, np.split(np.arange(len(sequences)), groups)):
        part, first = sequences.take(rows), sequences.offsets[rows[0]]
        vectors = np.concatenate(embeddings.token_vectors(part))
        positions = np.arange(len(vectors))
        for total, weight in zip(sums, weights, strict=True):
            cells = weight[first + positions], positions, part.offsets
            total[rows] = sparse.csr_array(cells, shape=(len(rows), len(vectors))) @ vectors
    return list(sums)


def log_counts(sequences: Sequences, weights: np.ndarray) -> sparse.csr_array:
    """Window by token: log(1 + weighted count)."""
    counts = _matrix(sequences, weights).copy()
    counts.sum_duplicates()
    return counts.log1p()


def commonest_tokens(
    counts: sparse.csr_array, tokens: Sequence[str], train: np.ndarray
) -> np.ndarray:
    """Those that the most training windows hold."""
    windows_with = np.bincount(counts[train].indices, minlength=counts.shape[1])
    commonest = np.lexsort((np.array(tokens), -windows_with))[:_COUNTED_TOKENS]
    return commonest[windows_with[commonest] > 0]


def history_lengths(windows: FeatureWindows) -> np.ndarray:
    return np.log1p(np.c_[windows.sequences.lengths, windows.visits]).astype(np.float32)


def _matrix(sequences: Sequences, weights: np.ndarray) -> sparse.csr_array:
    shape = len(sequences), len(sequences.tokens)
    return sparse.csr_array((weights, sequences.ids, sequences.offsets), shape=shape)
