"""The `prospective` protocol: outcomes predicted from what was known at the time."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from medcon.evaluation.corpus import Corpus, Stays
from medcon.evaluation.outcomes import Cases, Question
from medcon.evaluation.prefixes import Prefixes

#: Each outcome and when it is predicted: so many hours after admission, or at discharge.
PREDICTIONS = (
    ("died_in_hospital", "24h"),
    ("died_in_hospital", "48h"),
    ("long_stay", "24h"),
    ("long_stay", "48h"),
    ("readmitted", "discharge"),
)


def prospective_questions(corpus: Corpus) -> Iterator[Question]:
    histories = [(stays, Histories(stays)) for stays in corpus.splits]
    for outcome, moment in PREDICTIONS:
        cases = (_open_cases(stays, known, outcome, moment) for stays, known in histories)
        yield Question(outcome, "prospective", (moment,), *cases)


def prediction_times(stays: Stays, moment: str) -> np.ndarray:
    if moment == "discharge":
        return stays.column("end")
    return stays.column("start") + np.timedelta64(int(moment.removesuffix("h")), "h")


class Histories:
    """Each patient's tokens, of all stays, in the order in which they became known.

    A token with no time of its own is known at discharge, and never if there is no discharge.
    """

    def __init__(self, stays: Stays) -> None:
        rows = stays.sequences.rows
        known_at = np.where(np.isnat(stays.known_at), stays.column("end")[rows], stays.known_at)
        dated = ~np.isnat(known_at)
        self._times, self._ids = _ticks(known_at[dated]), stays.sequences.ids[dated]
        patients = np.arange(stays.patient_count + 1)
        self._offsets = np.searchsorted(stays.patients[rows[dated]], patients)
        # Patient by patient: short, nearly sorted runs are far quicker than one long sort.
        for first, last in pairwise(self._offsets.tolist()):
            order = first + self._times[first:last].argsort(kind="stable")
            self._times[first:last], self._ids[first:last] = self._times[order], self._ids[order]

    def known_by(self, patients: np.ndarray, times: np.ndarray) -> Prefixes:
        starts, limits = self._offsets[patients], self._offsets[patients + 1]
        spans = zip(starts.tolist(), limits.tolist(), _ticks(times), strict=True)
        known = (self._times[first:last].searchsorted(now, "right") for first, last, now in spans)
        return Prefixes(self._ids, starts, starts[None] + np.fromiter(known, np.int64))


def _ticks(times: np.ndarray) -> np.ndarray:
    return times.astype("datetime64[us]", copy=False).view(np.int64)


def _open_cases(stays: Stays, histories: Histories, outcome: str, moment: str) -> Cases:
    """The stays whose outcome is still to come: patients in hospital, or survivors at discharge."""
    times, values = prediction_times(stays, moment), stays.column(outcome)
    if moment == "discharge":
        is_open = ~np.isnat(times) & (stays.column("died_in_hospital") != 1)
    else:
        is_open = (times < stays.column("end")) & ~(stays.column(f"{outcome}_known_at") <= times)
    rows = np.flatnonzero(is_open & ~np.isnan(values))
    rows = rows[np.lexsort((times[rows], stays.patients[rows]))]
    inputs = histories.known_by(stays.patients[rows], times[rows])
    return Cases(stays, rows, inputs, values[rows] == 1)
