"""The gradient of t-SNE's loss, by Barnes and Hut's approximation on one level of small boxes.

All points of a box share one list of sources, so the inner loop is dense and is vectorised.
"""

import math

import numba
import numpy as np
from scipy.sparse import csr_matrix

_BOX = 32
#: A box acts as one point from this many times its radius away, which errs by about 1%.
_FAR = 3

_compiled = numba.njit(cache=True, nogil=True, fastmath=True, error_model="numpy")


def gradient(points: np.ndarray, affinities: csr_matrix) -> np.ndarray:
    """Σ_j (p_ij - w_ij / Σw) w_ij (y_i - y_j), with w_ij = 1 / (1 + ‖y_i - y_j‖²)."""
    x, y = np.ascontiguousarray(points.T, np.float32)
    forces = _attraction(x, y, affinities.indptr, affinities.indices, affinities.data)
    order = _in_boxes(x, y)
    forces[order] -= _repulsion(x[order], y[order])
    return forces


def _in_boxes(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """An order in which each run of `_BOX` points is compact: strips across x, each along y."""
    order, strip = np.argsort(x), _BOX * math.ceil(math.sqrt(len(x) / _BOX))
    strips = np.arange(len(x)) // strip
    return order[np.argsort(strips * (2.0 * float(np.ptp(y))) + y[order])]


@_compiled
def _attraction(
    x: np.ndarray, y: np.ndarray, offsets: np.ndarray, neighbours: np.ndarray, p: np.ndarray
) -> np.ndarray:
    pulls, zero, one = np.empty((len(x), 2)), np.float32(0), np.float32(1)
    for i in range(len(x)):
        pull_x, pull_y = zero, zero
        for link in range(np.uint64(offsets[i]), np.uint64(offsets[i + 1])):
            j = np.uint32(neighbours[link])
            dx, dy = x[i] - x[j], y[i] - y[j]
            pull = np.float32(p[link]) / (one + dx * dx + dy * dy)
            pull_x, pull_y = pull_x + pull * dx, pull_y + pull * dy
        pulls[i, 0], pulls[i, 1] = pull_x, pull_y
    return pulls


@_compiled
def _repulsion(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    pushes, zero, one, total = np.empty((len(x), 2)), np.float32(0), np.float32(1), 0.0
    boxes, sources = _summaries(x, y), np.empty((3, len(x)), np.float32)
    for box in range(len(boxes)):
        count = _list_sources(box, boxes, x, y, sources)
        for i in range(box * _BOX, min((box + 1) * _BOX, len(x))):
            kernel, push_x, push_y = zero, zero, zero
            for j in range(count):
                dx, dy = x[i] - sources[0, j], y[i] - sources[1, j]
                w = one / (one + dx * dx + dy * dy)
                weighted = sources[2, j] * w
                kernel += weighted
                push_x, push_y = push_x + weighted * w * dx, push_y + weighted * w * dy
            pushes[i, 0], pushes[i, 1] = push_x, push_y
            total += float(kernel) - 1
    return pushes / total


@_compiled
def _summaries(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """For each box: its centre's x and y, its number of points, and its radius."""
    boxes = np.empty((math.ceil(len(x) / _BOX), 4), np.float32)
    for box in range(len(boxes)):
        xs, ys = x[box * _BOX : (box + 1) * _BOX], y[box * _BOX : (box + 1) * _BOX]
        centre_x, centre_y, farthest = xs.mean(), ys.mean(), 0.0
        for i in range(len(xs)):
            farthest = max(farthest, (xs[i] - centre_x) ** 2 + (ys[i] - centre_y) ** 2)
        boxes[box, 0], boxes[box, 1] = centre_x, centre_y
        boxes[box, 2], boxes[box, 3] = len(xs), math.sqrt(farthest)
    return boxes


@_compiled
def _list_sources(
    box: int, boxes: np.ndarray, x: np.ndarray, y: np.ndarray, sources: np.ndarray
) -> int:
    """Fills in the x, y and weight of each far box and each near point; returns their number."""
    own_x, own_y, _, own_radius = boxes[box]
    count = 0
    for other in range(len(boxes)):
        centre_x, centre_y, size, radius = boxes[other]
        gap = max(math.sqrt((centre_x - own_x) ** 2 + (centre_y - own_y) ** 2) - own_radius, 0)
        if other != box and (_FAR * radius) ** 2 < 1 + gap**2:  # w is smooth within a distance of 1
            sources[0, count], sources[1, count], sources[2, count] = centre_x, centre_y, size
            count += 1
            continue
        for i in range(np.uint64(other * _BOX), np.uint64(other * _BOX + int(size))):
            sources[0, count], sources[1, count], sources[2, count] = x[i], y[i], 1
            count += 1
    return count
