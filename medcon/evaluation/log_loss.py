"""Logistic regression's errors and their sum by feature, with each row read from memory once."""

import math

import numba
import numpy as np
from scipy.sparse import csr_array

type Features = np.ndarray | csr_array

_compiled = numba.njit(cache=True, nogil=True, fastmath=True)


def log_loss(logits: np.ndarray, labels: np.ndarray) -> float:
    softplus = np.maximum(logits, 0) + np.log1p(np.exp(-np.abs(logits)))
    return float(softplus.sum() - logits @ labels)


def logits_and_slopes(
    features: Features, weights: np.ndarray, intercept: float, labels: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The logits z, and the loss's gradient: Xᵀ(σ(z) − y) in the weights, then in the intercept."""
    logits, slopes = np.full(len(labels), intercept), np.zeros(len(weights), np.float32)
    if isinstance(features, np.ndarray):
        total = _dense(features, weights, labels, logits, slopes)
    else:
        cells = features.indptr, features.indices, features.data
        total = _sparse(*cells, weights, labels, logits, slopes)
    return logits, np.append(slopes.astype(np.float64), total)


@_compiled
def _error(logit: float, label: float) -> np.float32:
    return np.float32(1 / (1 + math.exp(min(-logit, 80))) - label)


@_compiled
def _dense(
    rows: np.ndarray,
    weights: np.ndarray,
    labels: np.ndarray,
    logits: np.ndarray,
    slopes: np.ndarray,
) -> float:
    total = 0.0
    for i in range(len(rows)):
        product = np.float32(0)
        for j in range(len(weights)):
            product += rows[i, j] * weights[j]
        logits[i] += product
        error = _error(logits[i], labels[i])
        total += float(error)
        for j in range(len(weights)):
            slopes[j] += error * rows[i, j]
    return total


@_compiled
def _sparse(
    offsets: np.ndarray,
    columns: np.ndarray,
    values: np.ndarray,
    weights: np.ndarray,
    labels: np.ndarray,
    logits: np.ndarray,
    slopes: np.ndarray,
) -> float:
    total = 0.0
    for i in range(len(labels)):
        first, last, product = np.uint64(offsets[i]), np.uint64(offsets[i + 1]), np.float32(0)
        for cell in range(first, last):
            product += values[cell] * weights[np.uint32(columns[cell])]
        logits[i] += product
        error = _error(logits[i], labels[i])
        total += float(error)
        for cell in range(first, last):
            slopes[np.uint32(columns[cell])] += error * values[cell]
    return total
