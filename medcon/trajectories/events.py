"""The events of a bucket: which are kept, when each was known, and their tokens."""

import numpy as np
import pyarrow as pa

from medcon.sources.columns import distinct_rows, encode, holds, positions, truth
from medcon.sources.contract import NORMAL_LAB
from medcon.sources.times import day_end, first_known, is_midnight, times_of
from medcon.tokens import is_mapped
from medcon.trajectories.account import Tally
from medcon.trajectories.coding import MAPPINGS
from medcon.trajectories.survey import Fitted, measures, rounded
from medcon.trajectories.visits import NO_VISIT

BROADENED = "ICD-9 code with several equally likely ICD-10 codes, given their common parent"


def keep_events(
    events: pa.RecordBatch, visit: np.ndarray, fitted: Fitted, tally: Tally
) -> np.ndarray:
    """Which events stay. Each is accounted for."""
    named, timed = positions(events["visit_id"]) >= 0, truth(events["time"].is_valid())
    lost = visit == NO_VISIT
    faults = {
        "names no known visit of its patient": lost & named,
        "outside any visit": lost & timed,
        "neither a visit nor a time": lost,
        "another standard concept of a code already read": _other_facets(events, visit),
        **_undecided_labs(events, fitted),
    }
    kept = np.ones(len(events), bool)
    for reason, mask in faults.items():
        tally.add_records("left_out", events, kept & mask, reason)
        kept &= ~mask
    tally.add_records("kept", events, kept)
    date_only = is_midnight(times_of(events["time"])) & truth(events["known_at"].is_null())
    notes = {
        "no time": ~timed & ~holds(events["kind"], "DEM"),
        "only a date": date_only,
        "no visit id, so placed by its patient and time": ~named,
    }
    for note, mask in notes.items():
        tally.add_records("note", events, kept & mask, note)
    return kept


def known_times(events: pa.RecordBatch, discharge: np.ndarray) -> np.ndarray:
    """Never before the event itself. Billing codes wait for discharge, whatever date they carry."""
    time, stated = times_of(events["time"]), times_of(events["known_at"])
    billed = holds(events["kind"], "DIA", "PRO") & ~np.isnat(discharge)
    known = first_known(stated, np.where(billed, discharge, day_end(time)), discharge)
    return np.fmax(np.fmax(known, time), np.where(billed, discharge, known))


def final_tokens(
    events: pa.RecordBatch, fitted: Fitted, tally: Tally
) -> tuple[pa.DictionaryArray, np.ndarray]:
    """The tokens, and the event of each. A combination or a care unit gives several."""
    drafts = positions(events["token"])
    lists = list(map(fitted.tokens, events["token"].dictionary.to_pylist()))
    _tally_coverage(
        events, np.array([is_mapped(tokens[0]) for tokens in lists], bool)[drafts], tally
    )
    broad = np.array([not fitted.parents.isdisjoint(tokens) for tokens in lists], bool)[drafts]
    tally.add("oddity", BROADENED, np.count_nonzero(broad & holds(events["system"], "ICD9")))
    sizes = np.array(list(map(len, lists)), np.int64)
    flat = encode(pa.array([token for tokens in lists for token in tokens], pa.string()))
    size = sizes[drafts]
    event = np.repeat(np.arange(len(drafts)), size)
    shift = np.cumsum(sizes)[drafts] - np.cumsum(size)
    return flat.take(np.arange(len(event)) + shift[event]), event


def _other_facets(events: pa.RecordBatch, visit: np.ndarray) -> np.ndarray:
    """A row that repeats the first one's facet too is a true repeat, and stays."""
    other, facets = np.zeros(len(events), bool), positions(events["facet"])
    rows = np.flatnonzero(facets >= 0)
    if len(rows):
        same = (events[name].take(rows) for name in ("token", "time"))
        event, _ = distinct_rows(pa.array(visit[rows]), *same)
        first = rows[np.unique(event, return_index=True)[1]]
        other[rows] = facets[rows] != facets[first[event]]
    return other


def _undecided_labs(events: pa.RecordBatch, fitted: Fitted) -> dict[str, np.ndarray]:
    if events["value"].null_count == len(events):
        return {}
    measure = measures(events)
    names = measure.dictionary.to_pylist()
    ranges = np.array([fitted.lab_ranges.get(name, (np.nan, np.nan)) for name in names])
    low, high = ranges[positions(measure)].T
    value = rounded(events["value"].to_numpy(zero_copy_only=False))
    return {
        "lab with no flag, range or training results": ~np.isnan(value) & np.isnan(low),
        NORMAL_LAB: (low <= value) & (value <= high),
    }


def _tally_coverage(events: pa.RecordBatch, mapped: np.ndarray, tally: Tally) -> None:
    for (kind, system), name in MAPPINGS.items():
        rows = holds(events["kind"], kind) & holds(events["system"], system)
        tally.add("to_map", name, np.count_nonzero(rows))
        tally.add("mapped", name, np.count_nonzero(rows & mapped))
