"""The cosine of every input to every code, ranked without ever being held as a whole.

A stay's vector is a weighted sum of its tokens' vectors, so its product with a code is the same sum
of their products. That takes about a hundred additions for all five P, not 5 x 512 multiplications.
"""

from collections.abc import Sequence
from functools import cache

import numpy as np
from scipy.sparse import csc_array

from medcon.embeddings import Embeddings
from medcon.evaluation.micro import MicroCurve
from medcon.evaluation.prefixes import Prefixes, inverse_frequencies, reciprocal
from medcon.evaluation.row_sums import STRIP

#: Codes scored at a time. Their products with the tokens then stay in the processor's cache.
_CODES_AT_ONCE = STRIP
_CASES_AT_ONCE = 4096
#: Up to this many token-by-code products are kept between the two passes, and not made again.
_PRODUCTS_KEPT = 80_000_000

#: A variant of the inputs, and the right answers, case by target.
Asked = tuple[int, csc_array]


class Cosines:
    def __init__(self, inputs: Prefixes, contender: Embeddings) -> None:
        used = np.bincount(inputs.ids, minlength=len(contender)) > 0
        numbers = (np.cumsum(used) - 1).astype(np.int32)
        self._inputs = Prefixes(numbers[inputs.ids], inputs.starts, inputs.ends)
        self._vectors = inverse_frequencies(contender)[used, None] * contender.vectors[used]
        firsts = range(0, len(inputs) + 1, _CASES_AT_ONCE)
        parts = (self._inputs.take(slice(first, first + _CASES_AT_ONCE)) for first in firsts)
        sums = (part.sums(self._vectors) for part in parts)
        squares = np.hstack([np.einsum("vij,vij->vi", part, part) for part in sums])
        self._scales = reciprocal(np.sqrt(squares))

    def curves(self, targets: np.ndarray, asked: Sequence[Asked]) -> list[MicroCurve]:
        """A curve for each that is asked. Those of one variant share its scores and their sort."""

        def multiply(first: int) -> np.ndarray:
            return self._vectors @ targets[first : first + _CODES_AT_ONCE].T

        fits = len(self._vectors) * len(targets) <= _PRODUCTS_KEPT
        products = cache(multiply) if fits else multiply
        firsts = range(0, len(targets), _CODES_AT_ONCE)
        memory = np.empty(self._scales.size * min(len(targets), _CODES_AT_ONCE), np.float32)
        positives = [self._of_positives(products(first), first, asked, memory) for first in firsts]
        curves = [MicroCurve(np.concatenate(parts)) for parts in zip(*positives, strict=True)]
        for first in firsts:
            block = self._inputs.sums(products(first), self._scales, memory)
            ascending = block.reshape(len(block), -1)
            ascending.sort()
            for curve, (variant, _) in zip(curves, asked, strict=True):
                curve.add(ascending[variant])
        return curves

    def _of_positives(
        self, products: np.ndarray, first: int, asked: Sequence[Asked], memory: np.ndarray
    ) -> list[np.ndarray]:
        """Among the targets from `first` on, which `products` is for."""
        cells = [truth[:, first : first + _CODES_AT_ONCE].tocoo() for _, truth in asked]
        needed = np.zeros(len(self._inputs), bool)
        for cell in cells:
            needed[cell.row] = True
        scores = self._inputs.take(needed).sums(products, self._scales[:, needed], memory)
        places = np.cumsum(needed) - 1
        return [scores[v, places[c.row], c.col] for (v, _), c in zip(asked, cells, strict=True)]
