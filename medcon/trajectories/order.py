"""The order of a patient's visits, and of the events within them."""

import zlib

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from medcon.sources.columns import holds, positions
from medcon.sources.times import first_known, times_of

#: Events at one time stand in this order.
KIND_ORDER = ("DIA", "LOC", "PRO", "MED", "LAB")
_TIE_BITS = 28
_LAST_RANK = 2**_TIE_BITS - 1


def visit_order(visits: pd.DataFrame) -> np.ndarray:
    """The index, by patient and time. Visits without one come last, by id: 9 before 10."""
    time = first_known(times_of(visits["start"]), times_of(visits["end"]))
    keyed = visits.assign(time=time, length=visits["visit_id"].fillna("").map(len))
    return keyed.sort_values(["subject_id", "time", "end", "length", "visit_id"]).index.to_numpy()


def event_order(
    events: pa.RecordBatch, visit: np.ndarray, whole_history: np.ndarray, seed: int
) -> np.ndarray:
    """By visit: demographics, diagnoses by rank, the rest by time, then those without one.

    Ties go by kind and rank, labs by a seeded hash, and what is left in file order. Where one
    visit is a patient's whole history, diagnoses take their place in time.
    """
    time = times_of(events["time"])
    demographic, billed = holds(events["kind"], "DEM"), holds(events["kind"], "DIA")
    section = np.select([demographic, billed & ~whole_history, ~np.isnat(time)], [0, 1, 2], 3)
    timed = section == 2
    tie = _tie_breaks(events, time, seed)
    kind = _kind_numbers(events) * timed
    return lexical_order(visit * 4 + section, _time_ranks(time) * timed, kind << _TIE_BITS | tie)


def phase_order(
    events: pa.RecordBatch, visit: np.ndarray, phase: np.ndarray, seed: int
) -> np.ndarray:
    """The patient level's: by visit, by one of four phases and by time, with labs before drugs."""
    time, is_drug = times_of(events["time"]), holds(events["kind"], "MED").astype(np.int64)
    tie = is_drug << _TIE_BITS | _tie_breaks(events, time, seed)
    return lexical_order(visit * 4 + phase, _time_ranks(time), tie)


def ranks(events: pa.RecordBatch, visit: np.ndarray) -> np.ndarray:
    """The source's own number, or else the place in the file among the visit's events of a kind."""
    group = visit * 8 + _kind_numbers(events)
    order = lexical_order(group)
    sizes = np.bincount(group)
    place = np.empty(len(group), np.int32)
    place[order] = np.arange(1, len(group) + 1) - (np.cumsum(sizes) - sizes)[group[order]]
    return pc.coalesce(events["rank"].cast(pa.int32(), safe=False), pa.array(place)).to_numpy()


def lexical_order(*keys: np.ndarray) -> np.ndarray:
    """A stable order by keys below 2**32, the first deciding most.

    Sorting plain integers, each a key above a position, is many times faster than `np.lexsort`.
    """
    place = np.arange(len(keys[0]))
    order = place
    for key in reversed(keys):
        packed = (key[order].astype(np.int64, copy=False) << 31) | place
        packed.sort()
        order = order[packed & (2**31 - 1)]
    return order


def _kind_numbers(events: pa.RecordBatch) -> np.ndarray:
    numbers = pc.index_in(events["kind"].dictionary, pa.array(KIND_ORDER))
    other = len(KIND_ORDER)
    return np.append(numbers.fill_null(other).to_numpy(), other)[positions(events["kind"])]


def _time_ranks(time: np.ndarray) -> np.ndarray:
    return pd.factorize(time.view(np.int64), sort=True)[0]


def _tie_breaks(events: pa.RecordBatch, time: np.ndarray, seed: int) -> np.ndarray:
    rank = np.clip(events["rank"].fill_null(_LAST_RANK).to_numpy(), 0, _LAST_RANK).astype(np.int64)
    is_shuffled = holds(events["kind"], "LAB") & ~np.isnat(time)
    return np.where(is_shuffled, _tie_hash(events, time, seed), rank)


def _tie_hash(events: pa.RecordBatch, time: np.ndarray, seed: int) -> np.ndarray:
    tokens = events["token"].dictionary.to_pylist()
    by_token = np.array([zlib.crc32(token.encode(), seed) for token in tokens], np.uint64)
    mixed = pd.util.hash_array(by_token[positions(events["token"])] ^ time.view(np.uint64))
    return (mixed >> np.uint64(64 - _TIE_BITS)).astype(np.int64)
