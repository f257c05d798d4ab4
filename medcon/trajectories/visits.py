"""The visits of a bucket: their spans, their demographics, and the events that belong to them."""

import numpy as np
import pandas as pd
import pyarrow as pa

from medcon.sources.columns import decode, distinct_rows, positions
from medcon.sources.times import day_end, is_midnight, times_of
from medcon.terminology.demographics import RACE_GROUPS, race_and_origin, sex_of
from medcon.trajectories.account import Tally

KEY = ["subject_id", "visit_id"]
#: MIMIC hides ages over 89: release IV stores 91, and III moves the birth 300 years back.
HIDDEN_AGE, OLDEST = 91, 120
NO_VISIT = -1
#: With the patient's id, names the one visit that holds their events outside any other.
WHOLE_HISTORY = "all:"
UNREAD_SEX = "visit whose sex is not F, M, female or male, and is taken as unknown"


def mend_spans(visits: pd.DataFrame, tally: Tally) -> pd.DataFrame:
    """A visit that ends before it starts ends as it starts. One that ends in 9999 is open."""
    visits = visits.assign(end=visits["end"].mask(visits["end"].dt.year == 9999))
    backwards = visits["end"] < visits["start"]
    tally.add("oddity", "visit ends before it starts, and is given no length", backwards.sum())
    return visits.assign(
        end=visits["end"].mask(backwards, visits["start"]),
        admission=visits["admission"].fillna(False).astype(bool),
        whole_history=False,
    )


def find_visits(visits: pd.DataFrame, events: pa.RecordBatch) -> np.ndarray:
    """Each event's row in `visits`: the one that it names, or else the one that holds its time."""
    found = find_by_key(visits, events["subject_id"], events["visit_id"])
    times = times_of(events["time"])
    loose = (positions(events["visit_id"]) < 0) & ~np.isnat(times)
    subjects = pd.Index(events["subject_id"].dictionary.to_pandas())
    for admissions in (True, False):
        rows = np.flatnonzero(loose & (found == NO_VISIT))
        candidates = visits[visits["admission"] == admissions]
        if len(rows) and len(candidates):
            patients = positions(events["subject_id"])[rows]
            found[rows] = _find_by_time(candidates, subjects, patients, times[rows])
    return found


def find_by_key(visits: pd.DataFrame, subjects: pa.Array, visit_ids: pa.Array) -> np.ndarray:
    group, keys = _distinct_keys(subjects, visit_ids)
    rows = keys.merge(visits[KEY].assign(row=visits.index), how="left", on=KEY)["row"]
    return rows.fillna(NO_VISIT).to_numpy(np.int64)[group]


def add_unlisted(
    visits: pd.DataFrame, events: pa.RecordBatch, found: np.ndarray
) -> tuple[pd.DataFrame, np.ndarray]:
    """A visit for each new visit_id, and one for all of a patient's other events."""
    rows = np.flatnonzero(found == NO_VISIT)
    group, new = _distinct_keys(events["subject_id"].take(rows), events["visit_id"].take(rows))
    new["whole_history"] = new["visit_id"].isna()
    new["visit_id"] = new["visit_id"].mask(new["whole_history"], WHOLE_HISTORY + new["subject_id"])
    grown = visits.reindex(range(len(visits) + len(new)))
    for column, values in new.assign(admission=False).items():
        grown[column] = np.concatenate([visits[column], values])
    found = found.copy()
    found[rows] = len(visits) + group
    return grown, found


def add_demographics(visits: pd.DataFrame, patients: pd.DataFrame, tally: Tally) -> pd.DataFrame:
    """`patients` has a row for each visit, in the same order."""
    wording = visits["race"].where(visits["race"].notna(), patients["race"])
    races = {text: race_and_origin(text) for text in wording.dropna().unique()}
    race = wording.map({text: group for text, (group, _) in races.items()})
    tally.add("to_map", "race to groups", race.notna().sum())
    tally.add("mapped", "race to groups", race.isin(RACE_GROUPS).sum())
    stated = visits["sex"].where(visits["sex"].notna(), patients["sex"])
    sex = stated.map({text: sex_of(text) for text in stated.dropna().unique()})
    tally.add("oddity", UNREAD_SEX, (stated.notna() & sex.isna()).sum())
    return visits.assign(
        sex=sex,
        race=race,
        origin=wording.map({text: origin for text, (_, origin) in races.items()}),
        age=_age(visits, patients),
    )


def span_of_events(
    visits: pd.DataFrame, visit: np.ndarray, time: np.ndarray, known_at: np.ndarray
) -> pd.DataFrame:
    """Give a visit that states no start or end those of its events. An open admission stays so."""
    unstated = (visits["start"].isna() | visits["end"].isna()).to_numpy()
    rows = unstated[visit]
    events = pd.DataFrame({"time": time[rows], "known_at": known_at[rows]}).groupby(visit[rows])
    first = events["time"].min().reindex(visits.index)
    last = events["known_at"].max().reindex(visits.index).mask(visits["admission"])
    return visits.assign(start=visits["start"].fillna(first), end=visits["end"].fillna(last))


def _age(visits: pd.DataFrame, patients: pd.DataFrame) -> pd.Series:
    start, birth = visits["start"].dt, patients["birth"].dt
    before_birthday = start.month * 32 + start.day < birth.month * 32 + birth.day
    years = start.year - birth.year.fillna(patients["birth_year"]) - before_birthday
    age = np.floor(visits["age"].fillna(years))
    return age.mask(age > OLDEST, HIDDEN_AGE).mask(age < 0)


def _distinct_keys(subjects: pa.Array, visit_ids: pa.Array) -> tuple[np.ndarray, pd.DataFrame]:
    group, examples = distinct_rows(subjects, visit_ids)
    columns = [decode(column.take(examples)) for column in (subjects, visit_ids)]
    return group, pa.record_batch(columns, KEY).to_pandas(use_threads=False)


def _find_by_time(
    visits: pd.DataFrame, subjects: pd.Index, patients: np.ndarray, times: np.ndarray
) -> np.ndarray:
    """The latest visit to have begun if it is not over, else the one begun that lasts longest."""
    spans = _spans(visits, subjects)
    if spans.empty:
        return np.full(len(times), NO_VISIT)
    begins, ends, moments = (
        spans["begin"].to_numpy(),
        spans["end"].to_numpy(),
        _moment(patients, times),
    )
    is_record = ends == np.maximum.accumulate(ends)
    longest = np.maximum.accumulate(np.where(is_record, np.arange(len(ends)), 0))
    latest = np.searchsorted(begins, moments, side="right") - 1
    chosen = np.where(ends[latest] >= moments, latest, longest[latest])
    return np.where((latest >= 0) & (ends[chosen] >= moments), spans.index[chosen], NO_VISIT)


def _spans(visits: pd.DataFrame, subjects: pd.Index) -> pd.DataFrame:
    """From the emergency department to discharge, in order, on one axis for all the patients."""
    visits = visits[visits["subject_id"].isin(subjects)].dropna(subset=["start", "end"])
    patients = subjects.get_indexer(visits["subject_id"])
    start, end = times_of(visits["start"]), times_of(visits["end"])
    begin = np.fmin(start, times_of(visits["arrival"]))
    end = np.where(is_midnight(start), day_end(end), end)
    spans = {"begin": _moment(patients, begin), "end": _moment(patients, end)}
    return visits[["visit_id"]].assign(**spans).sort_values(["begin", "visit_id"])


def _moment(patients: np.ndarray, times: np.ndarray) -> np.ndarray:
    # 2**40 seconds are 35,000 years, so that one patient's times never reach the next one's.
    return (patients.astype(np.int64) << 40) + times.astype("datetime64[s]").astype(np.int64)
