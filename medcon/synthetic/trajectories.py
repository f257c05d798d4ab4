"""The synthetic stays as token sequences, with neither files nor Spark."""

from collections.abc import Iterable

import numpy as np

from medcon.sequences import Sequences, offsets_of
from medcon.synthetic.catalogue import CARE_UNITS, RACES
from medcon.synthetic.cells import years
from medcon.synthetic.draws import Chunk, Events, check_request, chunk_starts, draw_chunk
from medcon.synthetic.world import World, build_world
from medcon.terminology.care_units import care_unit_words
from medcon.terminology.demographics import demographic_tokens, race_and_origin

_OLDEST = 91


def corpus(
    patients: int, seed: int = 0, length: float = 1.0, breadth: float = 1.0
) -> tuple[Sequences, dict[str, str]]:
    """One trajectory per stay, without outcome tokens, and the condition behind each token.

    These are the stays that `write_mimic4` writes, given the same arguments.
    """
    check_request(patients, seed, length, breadth)
    world = build_world(breadth)
    spelling = _Spelling(world)
    chunks = (draw_chunk(world, first, patients, seed, length) for first in chunk_starts(patients))
    ids, lengths = map(np.concatenate, zip(*map(spelling.trajectories, chunks), strict=True))
    return Sequences(list(spelling.index), ids, offsets_of(lengths)), world.truth()


class _Spelling:
    """The token ids of each kind's concepts; a concept of several tokens is padded with -1."""

    def __init__(self, world: World) -> None:
        self.index: dict[str, int] = {}
        self.sexes = self._table(demographic_tokens(sex, None, None, None) for sex in "MF")
        self.races = self._table(demographic_tokens(None, *race_and_origin(r), None) for r in RACES)
        self.ages = self._table(demographic_tokens(None, None, None, a) for a in range(_OLDEST + 1))
        self.units = self._table([f"LOC_{w}" for w in care_unit_words(u)] for u in CARE_UNITS)
        self.diagnoses, self.procedures, self.drugs, self.labs = (
            self._table([concept.token] for concept in pool.concepts) for pool in world.pools
        )

    def trajectories(self, chunk: Chunk) -> tuple[np.ndarray, np.ndarray]:
        """Ids and lengths: DEM and DIA first, then the rest by time, ties in order of kind."""
        untimed = [*self._demographics(chunk), (self.diagnoses, chunk.diagnoses)]
        timed = [
            (self.units, chunk.units),
            (self.procedures, chunk.procedures),
            (self.drugs, chunk.drugs),
            (self.labs, chunk.labs),
        ]
        keys, ids = [], []
        for number, (table, events) in enumerate(untimed + timed):
            key = events.stay << 32 | events.time * (number >= len(untimed))
            spelled = table[events.concept]
            keys.append(np.broadcast_to(key[:, None], spelled.shape)[spelled >= 0])
            ids.append(spelled[spelled >= 0])
        key = np.concatenate(keys)
        return np.concatenate(ids)[key.argsort(kind="stable")], np.bincount(key >> 32)

    def _demographics(self, chunk: Chunk) -> list[tuple[np.ndarray, Events]]:
        people, stays = chunk.patients, chunk.stays
        age = people.age[stays.patient] + years(stays.start)
        age -= years(people.first_admission[stays.patient])
        values = [
            (self.sexes, people.female[stays.patient].astype(int)),
            (self.races, people.race[stays.patient]),
            (self.ages, age.clip(max=_OLDEST)),
        ]
        return [(table, Events(np.arange(len(stays)), v, stays.start)) for table, v in values]

    def _table(self, spellings: Iterable[list[str]]) -> np.ndarray:
        rows = [[self.index.setdefault(t, len(self.index)) for t in row] for row in spellings]
        width = max(map(len, rows))
        return np.array([row + [-1] * (width - len(row)) for row in rows], np.int32)
