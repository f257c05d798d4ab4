"""t-SNE as in Bornet et al.: perplexity 30, cosine distance, a start from PCA."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import openTSNE
from openTSNE.affinity import PerplexityBasedNN
from openTSNE.nearest_neighbors import PrecomputedNeighbors
from scipy.linalg import eigh

from medcon.evaluation.forces import gradient
from medcon.evaluation.neighbours import nearest
from medcon.evaluation.scores import needs

FEWEST_POINTS = 12
_PERPLEXITY = 30
_EXAGGERATED_STEPS = 250


@dataclass(frozen=True, eq=False)
class Layout:
    points: np.ndarray
    #: Each point's nearest points before the reduction, nearest first, and their cosines.
    neighbours: np.ndarray
    cosines: np.ndarray


def tsne(unit_vectors: np.ndarray, iterations: int, seed: int) -> Layout:
    size = len(unit_vectors)
    needs(size >= FEWEST_POINTS, f"t-SNE needs at least {FEWEST_POINTS} points")
    k = min(3 * _PERPLEXITY, size - 1)
    neighbours, cosines = nearest(unit_vectors, k)
    index = PrecomputedNeighbors(neighbours, np.maximum(1 - cosines.astype(np.float64), 0))
    exaggerated = min(_EXAGGERATED_STEPS, iterations // 4)
    points = openTSNE.TSNE(
        early_exaggeration_iter=exaggerated,
        n_iter=iterations - exaggerated,
        negative_gradient_method=_objective,
    ).fit(
        affinities=PerplexityBasedNN(knn_index=index, perplexity=k // 3),
        initialization=_principal_plane(unit_vectors, seed),
    )
    return Layout(np.array(points), neighbours, cosines)


def _objective(points: np.ndarray, affinities: Any, **_: Any) -> tuple[float, np.ndarray]:
    """The loss is never read. openTSNE expects a quarter of its gradient, which this is."""
    return 0.0, gradient(points, affinities)


def _principal_plane(vectors: np.ndarray, seed: int) -> np.ndarray:
    """The first two components, shrunk to a deviation of 0.0001, with a jitter to part twins."""
    centred = vectors - vectors.mean(axis=0)
    dim = centred.shape[1]
    axes = eigh(centred.T @ centred, subset_by_index=[max(dim - 2, 0), dim - 1])[1]
    plane = centred @ axes[:, [-1, 0]]
    jitter = np.random.default_rng(seed).normal(0, 1e-6, plane.shape)
    return plane * (1e-4 / max(plane.std(), 1e-12)) + jitter
