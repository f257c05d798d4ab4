"""The second paper's sequences: one per patient with two or more visits.

Each visit gives its abnormal labs and prescriptions in time order, and then, at discharge, its
conditions, symptoms and diagnoses.
"""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from medcon.config.build import Build
from medcon.sources.columns import (
    compact,
    decode,
    distinct_rows,
    encode,
    from_pandas,
    holds,
    positions,
    truth,
)
from medcon.sources.times import NO_TIME, first_known, times_of
from medcon.trajectories.order import phase_order, visit_order
from medcon.trajectories.patient_tokens import Phase, spell
from medcon.trajectories.visits import KEY, NO_VISIT, WHOLE_HISTORY, find_by_key

_SPELT_FROM = ["kind", "token", "code", "system", "formulary_code"]
VISIT_COLUMNS = [*KEY, "split", "start", "end"]
EVENT_TEXTS = [*KEY, *_SPELT_FROM]
EVENT_COLUMNS = [*EVENT_TEXTS, "rank", "time", "known_at"]
#: In how many visits of training patients a token occurs.
OCCURRENCES = pa.schema({"token": pa.string(), "is_diagnosis": pa.bool_(), "visits": pa.int64()})


@dataclass(frozen=True, eq=False)
class Histories:
    """All the visits of some patients, and their labs, drugs and diagnoses."""

    #: By patient and in time, with each one's `number` among the patient's `visit_count`.
    visits: pd.DataFrame
    #: With the fields of `Spelling`, and `visit`: the row in `visits`.
    events: pa.RecordBatch

    @classmethod
    def of(cls, visits: pa.Table, events: pa.Table, has_icd10: bool) -> "Histories":
        """Other patients' events are passed over."""
        numbered = _numbered(visits.to_pandas(use_threads=False))
        columns = {name: events[name].combine_chunks() for name in EVENT_COLUMNS}
        rows = pa.record_batch(columns | {name: encode(columns[name]) for name in EVENT_TEXTS})
        visit = find_by_key(numbered, rows["subject_id"], rows["visit_id"])
        wanted = _is_diagnosis(rows["kind"]) | holds(rows["kind"], "LAB", "MED")
        rows = rows.append_column("visit", pa.array(visit)).filter(wanted & (visit != NO_VISIT))
        return cls(numbered, _respelt(rows, has_icd10))

    def occurrences(self) -> pa.RecordBatch:
        is_training = self._of_visit(self.visits["split"] == "train", self.events)
        events = self.events.select(["visit", "token", "phase"]).filter(is_training)
        events = events.filter(_is_first_in_visit(events))
        group, examples = distinct_rows(events["token"], events["phase"])
        tokens, phases = decode(events["token"].take(examples)), events["phase"].take(examples)
        is_diagnosis = phases.to_numpy() != Phase.DURING_STAY
        return pa.record_batch([tokens, is_diagnosis, np.bincount(group)], OCCURRENCES)

    def trajectories(self, common: Iterable[str], seed: int) -> pa.RecordBatch:
        """Beside the tokens stand all of the patient's diagnosis codes, uncut and unfiltered, with
        their visits, so that a disease's label does not depend on which tokens were kept.
        """
        returns = self.visits["visit_count"] >= 2
        patients = self.visits[returns & (self.visits["number"] == 0)]
        events = self.events.filter(self._of_visit(returns, self.events))
        tokens = self._in_order(events.filter(holds(events["token"], *common)), seed)
        codes = _whole_codes(events)

        def lists(rows: pa.RecordBatch, values: pa.Array) -> pa.ListArray:
            bounds = np.searchsorted(rows["visit"], patients.index)
            return pa.ListArray.from_arrays(np.append(bounds, len(rows)).astype(np.int32), values)

        def numbers(rows: pa.RecordBatch) -> pa.ListArray:
            return lists(rows, pa.array(self._of_visit(self.visits["number"], rows), pa.int32()))

        return pa.record_batch(
            {
                "subject_id": from_pandas(patients["subject_id"], pa.string()),
                "visit_id": pa.nulls(len(patients), pa.string()),
                "split": from_pandas(patients["split"], pa.string()),
                "tokens": lists(tokens, compact(tokens["token"])),
                "times": lists(tokens, tokens["time"]),
                "known_at": lists(tokens, tokens["known_at"]),
                "visit_numbers": numbers(tokens),
                "visit_count": from_pandas(patients["visit_count"], pa.int32()),
                "diagnoses": lists(codes, codes["code"]),
                "diagnosis_visits": numbers(codes),
            }
        )

    def _in_order(self, events: pa.RecordBatch, seed: int) -> pa.RecordBatch:
        """Every prescription, but each lab and each diagnosis once a visit."""
        start, end = (times_of(self._of_visit(self.visits[n], events)) for n in ("start", "end"))
        own, phase = times_of(events["time"]), events["phase"].to_numpy()
        time = first_known(np.where(phase == Phase.DURING_STAY, own, NO_TIME), end, own, start)
        events = events.drop_columns(["time", "whole_codes"]).append_column("time", pa.array(time))
        events = events.take(phase_order(events, events["visit"].to_numpy(), phase, seed))
        return events.filter(_is_first_in_visit(events) | holds(events["kind"], "MED"))

    @staticmethod
    def _of_visit(values: pd.Series, events: pa.RecordBatch) -> np.ndarray:
        return values.to_numpy()[events["visit"].to_numpy()]


def has_icd10_diagnosis(events: pa.Table) -> bool:
    kind, system = (events[name].combine_chunks() for name in ("kind", "system"))
    return bool((_is_diagnosis(kind) & holds(system, "ICD10")).any())


def common_tokens(occurrences: pa.Table, build: Build) -> list[str]:
    """`occurrences` has one row for each token."""
    least = pc.if_else(
        occurrences["is_diagnosis"], build.code_admissions, build.lab_and_drug_admissions
    )
    return occurrences["token"].filter(pc.greater(occurrences["visits"], least)).to_pylist()


def _numbered(visits: pd.DataFrame) -> pd.DataFrame:
    # The stand-in for a patient's events outside any visit spans their life, future included.
    real = visits[visits["visit_id"] != WHOLE_HISTORY + visits["subject_id"]]
    real = real.loc[visit_order(real)].reset_index(drop=True)
    patients = real.groupby("subject_id", sort=False)["visit_id"]
    return real.assign(number=patients.cumcount(), visit_count=patients.transform("size"))


def _is_diagnosis(kind: pa.Array) -> np.ndarray:
    """Conditions and symptoms are of kind DIA too, and a bare code is read as a diagnosis."""
    return holds(kind, "DIA") | truth(kind.is_null())


def _respelt(events: pa.RecordBatch, has_icd10: bool) -> pa.RecordBatch:
    group, examples = distinct_rows(*events.select(_SPELT_FROM).columns)
    distinct = [decode(events[name].take(examples)) for name in _SPELT_FROM]
    spelt = [spell(row, has_icd10) for row in pa.record_batch(distinct, _SPELT_FROM).to_pylist()]
    whole_codes = pa.array([s.whole_codes for s in spelt], pa.list_(pa.string()))
    return pa.record_batch(
        {name: events[name] for name in ("visit", "kind", "rank", "time", "known_at")}
        | {
            "token": encode(pa.array([s.token for s in spelt], pa.string())).take(group),
            "phase": pa.array([s.phase for s in spelt], pa.int8()).take(group),
            "whole_codes": pa.DictionaryArray.from_arrays(group, whole_codes),
        }
    )


def _is_first_in_visit(events: pa.RecordBatch) -> np.ndarray:
    pairs = events["visit"].to_numpy() << 32 | positions(events["token"])
    return ~pd.Index(pairs).duplicated()


def _whole_codes(events: pa.RecordBatch) -> pa.RecordBatch:
    diagnoses = events.select(["visit", "whole_codes"]).filter(_is_diagnosis(events["kind"]))
    codes = decode(diagnoses["whole_codes"])
    visit = diagnoses["visit"].take(codes.value_parent_indices())
    rows = pa.record_batch({"visit": visit, "code": codes.flatten()})
    return rows.sort_by([("visit", "ascending"), ("code", "ascending")])
