"""Exact micro-averaged AUPRC: at MIMIC-IV's size, and beside scikit-learn at a size that it holds.

    python -m benchmarks.auprc

Stays and vectors are synthetic. Both sides use one thread.
"""

import argparse
import resource
import sys
import time
from collections.abc import Callable

import numpy as np
from scipy.sparse import csc_array
from sklearn.metrics import average_precision_score
from threadpoolctl import threadpool_limits

from medcon.embeddings import Embeddings
from medcon.embeddings.vectors import unit_rows
from medcon.evaluation.cosines import Cosines
from medcon.evaluation.micro import MicroCurve
from medcon.evaluation.prefixes import Prefixes

TOKENS, DIM, TOKENS_A_STAY, CODES_A_STAY = 6000, 512, 95, 11
SCORES_AT_ONCE = 5_000_000


class Task:
    """Predict each stay's codes from its other tokens. Both have skewed frequencies."""

    def __init__(self, stays: int, codes: int) -> None:
        random = np.random.default_rng(0)
        ids = skewed(TOKENS, stays * TOKENS_A_STAY, random)
        starts = np.arange(stays) * TOKENS_A_STAY
        self.inputs = Prefixes(ids, starts, starts[None] + TOKENS_A_STAY)
        vectors = random.standard_normal((TOKENS + codes, DIM), np.float32)
        counts = np.bincount(ids, minlength=TOKENS)
        self.model = Embeddings([str(n) for n in range(TOKENS)], vectors[:TOKENS], counts)
        self.codes = unit_rows(vectors[TOKENS:])
        rows = np.repeat(np.arange(stays), CODES_A_STAY)
        cells = np.ones(len(rows), bool), (rows, skewed(codes, len(rows), random))
        self.truth = csc_array(cells, shape=(stays, codes))


def skewed(choices: int, size: int, random: np.random.Generator) -> np.ndarray:
    weights = 1 / np.arange(10, choices + 10)
    return random.choice(choices, size, p=weights / weights.sum()).astype(np.int32)


def from_vectors(task: Task) -> float:
    """As the evaluation does it: the cosines are made block by block, and never held."""
    (curve,) = Cosines(task.inputs, task.model).curves(task.codes, [(0, task.truth)])
    return curve.areas()[1]


def from_scores(truth: np.ndarray, scores: np.ndarray) -> float:
    curve = MicroCurve(scores[truth])
    for block in np.array_split(scores, 1 + len(scores) // SCORES_AT_ONCE):
        curve.add(np.sort(block, axis=None))
    return curve.areas()[1]


def measure(size: str, name: str, method: Callable[..., float], *arguments: object) -> float:
    start = time.perf_counter()
    area = method(*arguments)
    seconds = time.perf_counter() - start
    print(f"| {size} | {name} | {area:.12f} | {seconds:.2f} | {peak_gigabytes():.2f} GB |")
    return seconds


def peak_gigabytes() -> float:
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak / 1e9 * (1 if sys.platform == "darwin" else 1024)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--stays", type=int, default=43_000)
    parser.add_argument("--peer-stays", type=int, default=4300)
    parser.add_argument("--codes", type=int, default=10_000)
    options = parser.parse_args()
    from_vectors(Task(100, 100))  # compiles the kernels, once per installation
    print("| Stays × codes | Method | AUPRC | Seconds | Peak memory of the process so far |")
    print("|---|---|---|---|---|")
    size = f"{options.stays:,} × {options.codes:,}"
    measure(size, "medcon, cosines included", from_vectors, Task(options.stays, options.codes))
    size, task = (
        f"{options.peer_stays:,} × {options.codes:,}",
        Task(options.peer_stays, options.codes),
    )
    cosines = task.inputs.directions(task.model) @ task.codes.T
    same = task.truth.toarray(order="C").ravel(), cosines.ravel()
    ours = measure(size, "medcon", from_scores, *same)
    # scikit-learn computes in the scores' own precision.
    theirs = measure(size, "scikit-learn", average_precision_score, same[0], same[1].astype(float))
    print(f"\nOn the same scores, medcon is {theirs / ours:.0f} times as fast.")


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
