"""The stays that the evaluation reads: every test patient's, and a sample of the others'."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from medcon.sequences import Sequences
from medcon.tokens import kind_of

OUTCOME_COLUMNS = ("dead", "died_in_hospital", "readmitted", "long_stay")
_KEYS = ["subject_id", "visit_id"]
#: Training stays per validation stay.
_VALIDATION_RATIO = 4


@dataclass(frozen=True, eq=False)
class Stays:
    """Trajectories in vocabulary ids and without outcome tokens, in patient order."""

    sequences: Sequences
    #: For each position, when it happened and when it became known; NaT where nobody says.
    times: np.ndarray
    known_at: np.ndarray
    #: Each trajectory's row of `visits`, with outcomes as 0, 1 or NaN.
    visits: pd.DataFrame

    @classmethod
    def of(cls, trajectories: pa.Table, visits: pd.DataFrame, vocabulary: Sequence[str]) -> "Stays":
        table = trajectories.sort_by([(key, "ascending") for key in _KEYS])
        sequences, known = Sequences.of(table["tokens"]), set(vocabulary)
        usable = [token in known and kind_of(token) != "LBL" for token in sequences.tokens]
        kept = np.array(usable, bool)[sequences.ids]
        times, known_at = (_instants(table[name])[kept] for name in ("times", "known_at"))
        rows = table.select(_KEYS).to_pandas().merge(visits, how="left", on=_KEYS)
        return cls(sequences.keep(kept).recode(vocabulary), times, known_at, rows)

    def __len__(self) -> int:
        return len(self.sequences)

    @cached_property
    def patients(self) -> np.ndarray:
        """Each stay's patient, numbered from 0."""
        return pd.factorize(self.visits["subject_id"])[0]

    @property
    def patient_count(self) -> int:
        return int(self.patients.max(initial=-1)) + 1

    def is_kind(self, *kinds: str) -> np.ndarray:
        """A mask over the positions."""
        matching = np.array([kind_of(token) in kinds for token in self.sequences.tokens], bool)
        return matching[self.sequences.ids]

    def column(self, name: str) -> np.ndarray:
        return self.visits[name].to_numpy()


@dataclass(frozen=True, eq=False)
class Corpus:
    tokens: list[str]
    #: How often each token occurs in training.
    counts: np.ndarray
    train: Stays
    validation: Stays
    test: Stays

    @classmethod
    def of(
        cls, trajectories: pa.Table, visits: pa.Table, vocabulary: pa.Table, limit: int, seed: int
    ) -> "Corpus":
        """With about `limit` training stays at most."""
        tokens, rows = vocabulary["token"].to_pylist(), _visit_rows(visits)
        limits = {"train": limit, "validation": limit // _VALIDATION_RATIO, "test": np.inf}
        splits = {
            split: Stays.of(_sample(trajectories, split, stays, seed), rows, tokens)
            for split, stays in limits.items()
        }
        return cls(tokens, vocabulary["count"].to_numpy(), **splits)

    @property
    def splits(self) -> tuple[Stays, Stays, Stays]:
        return self.train, self.validation, self.test


def _sample(trajectories: pa.Table, split: str, stays: float, seed: int) -> pa.Table:
    """Whole patients of one split, drawn at random until they have enough stays."""
    patients, in_split = trajectories["subject_id"], pc.equal(trajectories["split"], split)
    sizes = patients.filter(in_split).to_pandas().value_counts().sort_index()
    shuffled = sizes.sample(frac=1, random_state=seed)
    chosen = pa.array(shuffled.index[shuffled.cumsum() - shuffled < stays], patients.type)
    return trajectories.filter(pc.and_(in_split, pc.is_in(patients, chosen)))


def _visit_rows(visits: pa.Table) -> pd.DataFrame:
    rows = visits.filter(visits["visit_id"].is_valid()).to_pandas()
    return rows.astype(dict.fromkeys([*OUTCOME_COLUMNS, "age"], float))


def _instants(lists: pa.ChunkedArray) -> np.ndarray:
    return pc.list_flatten(lists).cast(pa.timestamp("us")).to_numpy()
