"""The outcomes of each admission, and when each became known (Bornet et al.)."""

import numpy as np
import pandas as pd

from medcon.sources.times import DAY, NO_TIME, day_end, times_of
from medcon.trajectories.account import Tally

LONG_STAY = 7 * DAY
#: For death after discharge, and for readmission.
FOLLOW_UP = 30 * DAY


def add_outcomes(
    visits: pd.DataFrame, recorded_death: np.ndarray, records_deaths: bool, tally: Tally
) -> pd.DataFrame:
    """`recorded_death` is the patient's, for each visit. An unknowable outcome is null."""
    start, end = times_of(visits["start"]), times_of(visits["end"])
    death = _time_of_death(visits, recorded_death)
    posthumous = visits["admission"].to_numpy() & (start > day_end(death))
    stays = visits["admission"].to_numpy() & ~posthumous
    tally.add("oddity", "admission after death, which has no outcomes", posthumous.sum())
    tally.add("oddity", "admission that overlaps an earlier one", _overlaps(visits[stays]).sum())

    flag, ended, timed = visits["died"], ~np.isnat(end), ~np.isnat(end - start)
    returned = _next_start(visits, stays)
    # A death on the day of discharge, if either has only a date, falls in that day's last stay.
    by_time = visits["death"].notna().to_numpy() | ((death <= day_end(end)) & np.isnat(returned))
    died = np.where(flag.isna(), by_time, flag.fillna(False).to_numpy(bool))
    fate_known = died | flag.notna().to_numpy() | (records_deaths & ended)
    dead = died | (death - end < FOLLOW_UP)
    dead_at = np.where(died, end, np.where(dead, np.fmax(day_end(death), end), end + FOLLOW_UP))
    readmitted = ~died & (returned - end < FOLLOW_UP)
    settled_at = np.where(dead, dead_at, end + FOLLOW_UP)

    outcomes = {
        # To have left hospital alive says nothing of the days that follow.
        "dead": (dead, fate_known & (dead | records_deaths), dead_at),
        "died_in_hospital": (died, fate_known, end),
        "readmitted": (readmitted, ended, np.where(readmitted, returned, settled_at)),
        "long_stay": (end - start > LONG_STAY, timed, np.minimum(end, start + LONG_STAY)),
    }
    columns = {}
    for name, (value, knowable, known_at) in outcomes.items():
        columns[name] = pd.arrays.BooleanArray(value, ~(stays & knowable))
        columns[f"{name}_known_at"] = np.where(stays & knowable, known_at, NO_TIME)
    return visits.assign(**columns)


def _time_of_death(visits: pd.DataFrame, recorded: np.ndarray) -> np.ndarray:
    """A visit's record of it is more exact than the patient's."""
    in_visit = visits["death"].fillna(visits["end"].where(visits["died"].fillna(False)))
    earliest = times_of(in_visit.groupby(visits["subject_id"]).transform("min"))
    return np.where(np.isnat(earliest), recorded, earliest)


def _next_start(visits: pd.DataFrame, stays: np.ndarray) -> np.ndarray:
    """When the patient's first admission after each visit's end begins."""
    # By number, as pandas cannot match two empty columns of text.
    times = visits[["start", "end"]].assign(patient=pd.factorize(visits["subject_id"])[0])
    ends = times.loc[times["end"].notna(), ["patient", "end"]].sort_values("end")
    starts = times.loc[stays & times["start"].notna(), ["patient", "start"]]
    following = pd.merge_asof(
        ends,
        starts.sort_values("start"),
        left_on="end",
        right_on="start",
        by="patient",
        direction="forward",
        allow_exact_matches=False,
    )
    return times_of(following["start"].set_axis(ends.index).reindex(visits.index))


def _overlaps(stays: pd.DataFrame) -> pd.Series:
    stays = stays.dropna(subset=["start", "end"]).sort_values(["start", "end"])
    reach = stays.groupby("subject_id")["end"].cummax()
    return stays["start"] < reach.groupby(stays["subject_id"]).shift()
