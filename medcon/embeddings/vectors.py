"""The object that users keep: tokens, their vectors, and ways to query and pool them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from medcon.embeddings.pooling import Pooling, position_weights, weighted_means
from medcon.errors import require
from medcon.models.subwords import Subwords
from medcon.progress import log
from medcon.sequences import Sequences, SequencesLike, offsets_of
from medcon.tokens import kind_of

if TYPE_CHECKING:
    from medcon.storage import Location

#: Positions encoded at a time, so that pooling contextual vectors needs bounded memory.
_POSITIONS_AT_ONCE = 100_000


@dataclass(frozen=True, eq=False, repr=False)
class Embeddings:
    tokens: list[str]
    #: One float32 row per token.
    vectors: np.ndarray
    #: How often each token occurred in training.
    counts: np.ndarray
    descriptions: dict[str, str] = field(default_factory=dict)
    model: str = "vectors"
    #: How they were made. `subwords` names fastText's scheme; `architecture` describes a network.
    manifest: dict[str, Any] = field(default_factory=dict)
    #: What the model needs beyond `vectors`: fastText's table `subwords`, or a network's weights.
    weights: dict[str, np.ndarray] = field(default_factory=dict)

    def __repr__(self) -> str:
        return f"<Embeddings {self.model}: {len(self)} tokens, {self.dim} dimensions>"

    def __len__(self) -> int:
        return len(self.tokens)

    def __contains__(self, token: str) -> bool:
        return token in self.index

    def __getitem__(self, token: str) -> np.ndarray:
        vectors, counts = self.lookup([token])
        require(counts[0], f"{self.model} has no vector for {token!r}")
        return vectors[0]

    @property
    def dim(self) -> int:
        return self.vectors.shape[1]

    @property
    def is_contextual(self) -> bool:
        return "architecture" in self.manifest

    @cached_property
    def index(self) -> dict[str, int]:
        return {token: row for row, token in enumerate(self.tokens)}

    @cached_property
    def unit_vectors(self) -> np.ndarray:
        return unit_rows(self.vectors)

    def lookup(self, tokens: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
        """A vector and a training count per token; both are zero where there is no vector.

        fastText composes an unseen token, which then counts as the rarest known one.
        Outcomes are never composed: their spelling says nothing of their meaning.
        """
        rows = np.array([self.index.get(token, -1) for token in tokens], np.int64)
        vectors, counts = self.vectors[rows], np.where(rows < 0, 0, self.counts[rows])
        vectors[rows < 0] = 0
        unseen = [i for i in np.flatnonzero(rows < 0).tolist() if kind_of(tokens[i]) != "LBL"]
        if unseen and self._subwords:
            composition = self._subwords.composition([tokens[i] for i in unseen])
            vectors[unseen] = composition @ self.weights["subwords"]
            counts[unseen] = np.where(np.diff(composition.indptr), self.counts.min(), 0)
        return vectors, counts

    def most_similar(
        self, token: str, topn: int = 10, kind: str | None = None
    ) -> list[tuple[str, float]]:
        """The nearest tokens by cosine, nearest first; only those of one kind if it is given."""
        cosines = self.unit_vectors @ unit_rows(self[token][None])[0]
        ranked = (int(row) for row in np.argsort(-cosines, kind="stable"))
        others = (row for row in ranked if self.tokens[row] != token)
        wanted = (row for row in others if kind in (None, kind_of(self.tokens[row])))
        rows = (row for _, row in zip(range(topn), wanted, strict=False))
        return [(self.tokens[row], float(cosines[row])) for row in rows]

    def token_vectors(self, sequences: SequencesLike) -> list[np.ndarray]:
        """For each sequence, a row per position: zero for a token without a vector."""
        packed = Sequences.of(sequences)
        rows = self._encoder(packed) if self._encoder else self.lookup(packed.tokens)[0][packed.ids]
        return np.split(rows, packed.offsets[1:-1]) if len(packed) else []

    def embed(
        self, sequences: SequencesLike, pooling: Pooling = "inverse_frequency", decay: float = 5.0
    ) -> np.ndarray:
        """One vector per sequence: a weighted mean that skips tokens without a vector."""
        packed = Sequences.of(sequences)
        vectors, counts = self.lookup(packed.tokens)
        if len(counts) and not counts.any():
            log.warning("No token has a vector. The model spells them like %s", self.tokens[0])
        weights = position_weights(packed, counts, pooling, decay)
        if not self._encoder:
            return weighted_means(vectors, packed.ids, weights, packed.offsets)
        pooled = np.zeros((len(packed), self.dim), np.float32)
        groups = np.flatnonzero(np.diff(packed.offsets[:-1] // _POSITIONS_AT_ONCE)) + 1
        for rows in filter(len, np.split(np.arange(len(packed)), groups)):
            part = packed.take(rows)
            span = weights[packed.offsets[rows[0]] : packed.offsets[rows[-1] + 1]]
            encoded, offsets = self._encoder(part), offsets_of(part.lengths)
            pooled[rows] = weighted_means(encoded, np.arange(len(span)), span, offsets)
        return pooled

    def save(self, folder: "Location") -> None:
        """Into a folder that holds no model yet, for `medcon.load` and the commands."""
        from medcon.embeddings.store import save

        save(self, folder)

    def untrained(self, seed: int = 0) -> "Embeddings | None":
        """fastText before training, which knows spelling alone. None for other models."""
        if not self._subwords:
            return None
        table = self._subwords.starting_table(self.dim, seed)
        vectors = self._subwords.composition(self.tokens) @ table
        name = f"{self.model}-untrained"
        return replace(self, model=name, vectors=vectors, weights={"subwords": table})

    @cached_property
    def _subwords(self) -> Subwords | None:
        scheme = self.manifest.get("subwords")
        return Subwords(self.tokens, scheme) if scheme else None

    @cached_property
    def _encoder(self) -> Callable[[Sequences], np.ndarray] | None:
        if not self.is_contextual:
            return None
        from medcon.models.language import restore

        return restore(self.model, self.manifest["architecture"], self.weights, self.tokens)


def unit_rows(vectors: np.ndarray) -> np.ndarray:
    """Rows scaled to length 1; a row of zeros stays zero."""
    lengths = np.sqrt(np.einsum("ij,ij->i", vectors, vectors))[:, None]
    return vectors / np.where(lengths > 0, lengths, 1)
