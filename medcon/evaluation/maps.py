"""Two-dimensional maps: of the codes of one kind, and of test stays by outcome."""

from dataclasses import dataclass

import numpy as np

from medcon.embeddings import Embeddings
from medcon.embeddings.vectors import unit_rows
from medcon.evaluation.outcomes import Question, outcome_vectors
from medcon.evaluation.scores import SMALL_CELL, needs
from medcon.evaluation.tsne import FEWEST_POINTS, Layout, tsne
from medcon.tokens import kind_of

_MOST_CODES = 20_000
#: Stays drawn for each side of an outcome. The paper draws 1,800.
_MOST_STAYS = 1000


@dataclass(frozen=True, eq=False)
class CodeMap:
    #: The vocabulary's row for each point.
    rows: np.ndarray
    layout: Layout


@dataclass(frozen=True, eq=False)
class StayMap:
    #: The points of the stays with the outcome and without it, and of its two vectors.
    with_outcome: np.ndarray
    without_outcome: np.ndarray
    outcomes: np.ndarray


def code_map(contender: Embeddings, kind: str, iterations: int, seed: int) -> CodeMap:
    """Of the first 20,000 codes at most: the vocabulary lists the commonest first."""
    of_kind = np.array([kind_of(token) == kind for token in contender.tokens])
    rows = np.flatnonzero(of_kind & (contender.counts > 0))[:_MOST_CODES]
    needs(len(rows) >= FEWEST_POINTS, f"fewer than {FEWEST_POINTS} {kind} codes have a vector")
    return CodeMap(rows, tsne(contender.unit_vectors[rows], iterations, seed))


def stay_map(question: Question, contender: Embeddings, iterations: int, seed: int) -> StayMap:
    """Equal numbers of whole test stays with and without the outcome."""
    needs(not question.obstacle, question.obstacle)
    sides = [np.flatnonzero(question.test.labels == side) for side in (True, False)]
    size = min(*map(len, sides), _MOST_STAYS)
    needs(size >= SMALL_CELL, f"fewer than {SMALL_CELL} test stays with the outcome, or without it")
    random = np.random.default_rng(seed)
    cases = np.concatenate([random.choice(side, size, replace=False) for side in sides])
    stays = question.test.inputs.take(cases).directions(contender)
    vectors = unit_rows(np.vstack([stays, outcome_vectors(question, contender)]))
    return StayMap(*np.split(tsne(vectors, iterations, seed).points, [size, 2 * size]))
