"""The inputs of every prediction task, as prefixes of token sequences.

A share of a stay, all that precedes a drug, and all that was known at some hour are each a prefix
of a suitably ordered sequence. One running sum per sequence then serves all of its prefixes, so the
work grows with the tokens and not with their square.
"""

from dataclasses import dataclass, replace

import numba
import numpy as np
from scipy.sparse import csr_array

from medcon.embeddings import Embeddings
from medcon.evaluation.row_sums import prefix_sums
from medcon.sequences import narrowed


@dataclass(frozen=True, eq=False)
class Prefixes:
    """Variant v of case i is `ids[starts[i]:ends[v, i]]`. Fastest with `ends` ascending."""

    ids: np.ndarray
    starts: np.ndarray
    ends: np.ndarray

    def __len__(self) -> int:
        return len(self.starts)

    def take(self, cases: np.ndarray | slice) -> "Prefixes":
        ends = np.ascontiguousarray(self.ends[:, cases])
        return Prefixes(self.ids, self.starts[cases], ends)

    def variant(self, number: int) -> "Prefixes":
        return replace(self, ends=self.ends[number][None])

    def sums(
        self, table: np.ndarray, scales: np.ndarray | None = None, memory: np.ndarray | None = None
    ) -> np.ndarray:
        """[variant, case, column]: the sum of the tokens' rows of `table`, times `scales`.

        The result lies in `memory` if that is given, which is quicker than fresh pages.
        """
        if scales is None:
            scales = np.ones(self.ends.shape, np.float32)
        out = np.ndarray((*self.ends.shape, table.shape[1]), np.float32, memory)
        ids, scales = np.ascontiguousarray(self.ids), np.ascontiguousarray(scales, np.float32)
        prefix_sums(ids, self.starts, self.ends, table, scales, out)
        return out

    def directions(self, embeddings: Embeddings) -> np.ndarray:
        """For the last variant: the mean vector, weighted by 1 / training count, at length 1."""
        weighted = inverse_frequencies(embeddings)[:, None] * embeddings.vectors
        sums = self.variant(-1).sums(weighted)[0]
        sums *= reciprocal(np.sqrt(np.einsum("ij,ij->i", sums, sums)))[:, None]
        return sums

    def counts(self, vocabulary_size: int) -> csr_array:
        """A case-by-token matrix of counts, for the last variant."""
        *cells, offsets = _running_counts(self.ids, self.starts, self.ends[-1], vocabulary_size)
        return csr_array((*cells, narrowed(offsets)), shape=(len(self), vocabulary_size))


def inverse_frequencies(embeddings: Embeddings) -> np.ndarray:
    """A token without a vector has the count 0, and weighs nothing."""
    return reciprocal(embeddings.counts.astype(np.float32))


def reciprocal(values: np.ndarray) -> np.ndarray:
    return np.divide(1, values, out=np.zeros_like(values), where=values > 0)


@numba.njit(cache=True, nogil=True)
def _running_counts(
    ids: np.ndarray, starts: np.ndarray, ends: np.ndarray, vocabulary_size: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    tally, seen = np.zeros(vocabulary_size, np.float32), np.empty(vocabulary_size, np.int32)
    counts, tokens = np.empty(1024, np.float32), np.empty(1024, np.int32)
    offsets = np.zeros(len(starts) + 1, np.int64)
    start, reached, distinct = -1, -1, 0
    for case in range(len(starts)):
        if starts[case] != start or ends[case] < reached:
            for i in range(distinct):
                tally[seen[i]] = 0
            start, reached, distinct = starts[case], starts[case], 0
        for position in range(reached, ends[case]):
            if tally[ids[position]] == 0:
                seen[distinct] = ids[position]
                distinct += 1
            tally[ids[position]] += 1
        reached, first = ends[case], offsets[case]
        offsets[case + 1] = first + distinct
        while len(tokens) < first + distinct:
            counts, tokens = np.concatenate((counts, counts)), np.concatenate((tokens, tokens))
        for i in range(distinct):
            counts[first + i], tokens[first + i] = tally[seen[i]], seen[i]
    return counts[: offsets[-1]], tokens[: offsets[-1]], offsets
