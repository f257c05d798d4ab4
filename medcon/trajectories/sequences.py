"""A trajectory for each visit: outcomes, demographics, then its events (Bornet et al.)."""

import numpy as np
import pyarrow as pa

from medcon.sources.columns import encode, map_distinct
from medcon.sources.times import times_of
from medcon.terminology.demographics import demographic_tokens
from medcon.tokens import OUTCOMES
from medcon.trajectories.order import lexical_order

#: Tokens, with the visit, time and known_at of each.
Part = tuple[pa.DictionaryArray, np.ndarray, np.ndarray, np.ndarray]


def visit_trajectories(
    visits: pa.RecordBatch, events: pa.RecordBatch, visit: np.ndarray
) -> pa.RecordBatch:
    """`events` are in their final order, and `visit` is the row of each in `visits`."""
    time, known_at = times_of(events["time"]), times_of(events["known_at"])
    time = np.where(np.isnat(time), known_at, time)
    parts = [
        *_outcome_parts(visits),
        _demographics(visits),
        (events["token"], visit, time, known_at),
    ]
    tokens, *arrays = zip(*parts, strict=True)
    owner, times, known = map(np.concatenate, arrays)
    order = lexical_order(owner)
    offsets = np.append(0, np.cumsum(np.bincount(owner, minlength=len(visits)))).astype(np.int32)
    flat = {
        "tokens": pa.chunked_array(tokens).unify_dictionaries().combine_chunks().take(order),
        "times": pa.array(times[order]),
        "known_at": pa.array(known[order]),
    }
    lists = {name: pa.ListArray.from_arrays(offsets, values) for name, values in flat.items()}
    return pa.record_batch(
        {name: visits[name] for name in ("subject_id", "visit_id", "split")} | lists
    )


def _outcome_parts(visits: pa.RecordBatch) -> list[Part]:
    parts = []
    for name, (true, false) in OUTCOMES.items():
        rows = np.flatnonzero(visits[name].is_valid())
        tokens = encode(pa.array([false, true])).take(visits[name].drop_null().cast(pa.int8()))
        known_at = times_of(visits[f"{name}_known_at"])[rows]
        parts.append((tokens, rows, known_at, known_at))
    return parts


def _demographics(visits: pa.RecordBatch) -> Part:
    columns = (visits[name] for name in ("sex", "race", "origin", "age"))
    lists = map_distinct(demographic_tokens, *columns, type=pa.list_(pa.string()))
    rows = lists.value_parent_indices().to_numpy()
    start = times_of(visits["start"])[rows]
    return encode(lists.flatten()), rows, start, start
