"""Token sequences, packed for compiled kernels."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import chain, count

import numpy as np
import pyarrow as pa

from medcon.errors import MedconError, require

_NOT_SEQUENCES = "Expected sequences of text tokens, such as [['DIA_I10', 'DIA_E119'], ...]"


@dataclass(frozen=True, eq=False)
class Sequences:
    """Sequence i is `tokens[j] for j in ids[offsets[i]:offsets[i + 1]]`."""

    tokens: Sequence[str]
    ids: np.ndarray  # int32
    offsets: np.ndarray  # int64

    @classmethod
    def of(cls, sequences: "SequencesLike") -> "Sequences":
        """From lists of tokens, or from an Arrow `list<string>` column."""
        if isinstance(sequences, Sequences):
            return sequences
        if not isinstance(sequences, pa.Array | pa.ChunkedArray):
            return _from_lists(list(sequences))
        chunks = sequences.chunks if isinstance(sequences, pa.ChunkedArray) else [sequences]
        if not any(len(chunk) for chunk in chunks):
            return cls([], np.empty(0, np.int32), np.zeros(1, np.int64))
        flat = pa.chunked_array([chunk.flatten() for chunk in chunks])
        require(not flat.null_count, f"{_NOT_SEQUENCES}, but a token is missing (None)")
        encoded = flat.dictionary_encode().unify_dictionaries().combine_chunks()
        lengths = np.concatenate([chunk.value_lengths().fill_null(0) for chunk in chunks])
        ids = np.array(encoded.indices, np.int32)
        return cls(encoded.dictionary.to_pylist(), ids, offsets_of(lengths))

    def __len__(self) -> int:
        return len(self.offsets) - 1

    @property
    def lengths(self) -> np.ndarray:
        return np.diff(self.offsets)

    @property
    def rows(self) -> np.ndarray:
        """For each position, the sequence that holds it."""
        return np.repeat(np.arange(len(self), dtype=np.int32), self.lengths)

    @property
    def positions(self) -> np.ndarray:
        """For each position, its index within its sequence."""
        return np.arange(len(self.ids)) - np.repeat(self.offsets[:-1], self.lengths)

    def keep(self, positions: np.ndarray) -> "Sequences":
        """The same sequences, with only the positions where the mask is true."""
        offsets = self.offsets - np.searchsorted(np.flatnonzero(~positions), self.offsets)
        return Sequences(self.tokens, self.ids[positions], offsets)

    def take(self, rows: np.ndarray) -> "Sequences":
        """The sequences that an index array or a mask selects."""
        lengths = self.lengths[rows]
        offsets = offsets_of(lengths)
        if np.asarray(rows).dtype == bool:
            return Sequences(self.tokens, self.ids[np.repeat(rows, self.lengths)], offsets)
        shifts = np.repeat(self.offsets[:-1][rows] - offsets[:-1], lengths)
        return Sequences(self.tokens, self.ids[np.arange(offsets[-1]) + shifts], offsets)

    def joined(self, firsts: np.ndarray) -> "Sequences":
        """Each run of sequences as one. A run begins wherever the mask is true."""
        return Sequences(self.tokens, self.ids, self.offsets[np.append(firsts, True)])

    def recode(self, vocabulary: Sequence[str]) -> "Sequences":
        """With ids that index `vocabulary`; tokens outside it are dropped."""
        index = {token: number for number, token in enumerate(vocabulary)}
        ids = np.array([index.get(token, -1) for token in self.tokens], np.int32)[self.ids]
        return Sequences(vocabulary, ids, self.offsets).keep(ids >= 0)

    def to_lists(self) -> list[list[str]]:
        flat = np.array(self.tokens, dtype=object)[self.ids].tolist()
        bounds = self.offsets.tolist()
        return [flat[start:end] for start, end in zip(bounds, bounds[1:], strict=False)]


type SequencesLike = Sequences | Iterable[Sequence[str]] | pa.Array | pa.ChunkedArray


def offsets_of(lengths: np.ndarray) -> np.ndarray:
    return np.concatenate([[0], np.cumsum(lengths, dtype=np.int64)])


def narrowed(offsets: np.ndarray) -> np.ndarray:
    """For a sparse matrix, whose columns SciPy would otherwise widen to 64 bits."""
    return offsets.astype(np.int32) if offsets[-1] < 2**31 else offsets


def _from_lists(rows: list[Sequence[str]]) -> Sequences:
    # A string would pass for a sequence of characters.
    require(not set(map(type, rows)) & {str, np.str_}, f"{_NOT_SEQUENCES}, but got a string")
    numbers: defaultdict[str, int] = defaultdict(count().__next__)
    try:
        offsets = offsets_of(np.fromiter(map(len, rows), np.int64, len(rows)))
        ids = np.fromiter(
            map(numbers.__getitem__, chain.from_iterable(rows)), np.int32, offsets[-1]
        )
    except TypeError:
        raise MedconError(_NOT_SEQUENCES) from None
    require(
        all(isinstance(token, str) for token in numbers),
        f"{_NOT_SEQUENCES}, but a token is a number or is missing",
    )
    return Sequences(list(map(str, numbers)), ids, offsets)
