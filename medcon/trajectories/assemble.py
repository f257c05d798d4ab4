"""From a bucket's records to its rows of `visits`, `events` and `trajectories`."""

import json
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from medcon.config import Settings
from medcon.lake.parts import Part
from medcon.sources.columns import compact, decode, encode, from_pandas, holds, truth
from medcon.sources.times import times_of
from medcon.trajectories import schemas
from medcon.trajectories.account import Tally
from medcon.trajectories.bucket import Bucket, buckets, merged
from medcon.trajectories.events import final_tokens, keep_events, known_times
from medcon.trajectories.order import event_order, ranks
from medcon.trajectories.outcomes import add_outcomes
from medcon.trajectories.packets import Packet, pack
from medcon.trajectories.sequences import visit_trajectories
from medcon.trajectories.survey import Fitted
from medcon.trajectories.visits import (
    KEY,
    add_demographics,
    add_unlisted,
    find_visits,
    mend_spans,
    span_of_events,
)

#: The shapes of packets that list the tokens in use, and that name a file written.
TOKENS, PART = "tokens", "part"


@dataclass(frozen=True)
class Assembly:
    settings: Settings
    fitted: Fitted
    #: As in `Source`.
    lists_visits: bool
    records_deaths: bool

    def packets(
        self, records: Iterable[Packet], write: Callable[[str, pa.RecordBatch], Part]
    ) -> Iterator[Packet]:
        """Hands each bucket's rows to `write`, and yields only what the driver needs."""
        tally = Tally()
        for bucket in buckets(records):
            tables = self._tables(bucket, tally)
            tokens = compact(tables["trajectories"]["tokens"].values).dictionary
            yield Packet(TOKENS, pack(pa.record_batch({"token": tokens})))
            for name in schemas.of_level(self.settings.build.level):
                if len(tables[name]):
                    yield Packet(PART, json.dumps(write(name, tables[name])).encode())
        yield tally.packet()

    def _tables(self, bucket: Bucket, tally: Tally) -> dict[str, pa.RecordBatch]:
        visits, events, visit = self._link(bucket, tally)
        known_at = known_times(events, times_of(visits["end"])[visit])
        visits = self._describe(bucket, visits, (visit, times_of(events["time"]), known_at), tally)
        standing = holds(events["kind"], "DEM") & truth(events["time"].is_null())
        known_at[standing] = times_of(visits["start"])[visit[standing]]
        visit_rows = _visit_rows(visits)
        event_rows, visit = self._event_rows(visits, events, visit, known_at, tally)
        trajectories = visit_trajectories(visit_rows, event_rows, visit)
        _tally_cohort(bucket, visit_rows, len(trajectories["tokens"].values), tally)
        return {"visits": visit_rows, "events": event_rows, "trajectories": trajectories}

    def _link(
        self, bucket: Bucket, tally: Tally
    ) -> tuple[pd.DataFrame, pa.RecordBatch, np.ndarray]:
        """The visits in order, the events that are kept, and the visit of each."""
        visits = mend_spans(merged(bucket.visits, KEY), tally)
        visit = find_visits(visits, bucket.events)
        if not self.lists_visits:
            visits, visit = add_unlisted(visits, bucket.events, visit)
        kept = keep_events(bucket.events, visit, self.fitted, tally)
        visits = visits.sort_values(["subject_id", "start", "visit_id"])
        new_row = np.argsort(visits.index)
        return visits.reset_index(drop=True), bucket.events.filter(kept), new_row[visit[kept]]

    def _describe(
        self,
        bucket: Bucket,
        visits: pd.DataFrame,
        event_times: tuple[np.ndarray, np.ndarray, np.ndarray],
        tally: Tally,
    ) -> pd.DataFrame:
        patients = visits[["subject_id"]].merge(
            merged(bucket.patients, ["subject_id"]), how="left", on="subject_id"
        )
        # Outcomes come first: only the times that the source states may decide them.
        visits = add_outcomes(visits, times_of(patients["death"]), self.records_deaths, tally)
        visits = add_demographics(span_of_events(visits, *event_times), patients, tally)
        patient, subjects = pd.factorize(visits["subject_id"])
        return visits.assign(split=bucket.splits(subjects, self.settings)[patient])

    def _event_rows(
        self,
        visits: pd.DataFrame,
        events: pa.RecordBatch,
        visit: np.ndarray,
        known_at: np.ndarray,
        tally: Tally,
    ) -> tuple[pa.RecordBatch, np.ndarray]:
        """A row for each token, in the order of the trajectories, and the visit of each."""
        whole_history = visits["whole_history"].to_numpy()[visit]
        order = event_order(events, visit, whole_history, self.settings.seed)
        coded = events.select(["kind", "system", "token"]).take(order)
        tokens, event = final_tokens(coded, self.fitted, tally)
        rows = order[event]
        copied = ("kind", "code", "system", "formulary_code")
        # A result that still has its value lies outside the training range.
        abnormal = pc.if_else(events["value"].is_valid(), True, events["abnormal"])
        columns = {
            **{key: encode(from_pandas(visits[key], pa.string())).take(visit[rows]) for key in KEY},
            **{name: compact(events[name]).take(rows) for name in copied},
            "time": events["time"].take(rows),
            "token": compact(tokens),
            "rank": ranks(events, visit)[rows],
            "abnormal": abnormal.take(rows),
            "known_at": known_at[rows],
        }
        return pa.record_batch(columns).select(schemas.EVENTS.names), visit[rows]


def _visit_rows(visits: pd.DataFrame) -> pa.RecordBatch:
    visits = visits.assign(**{"class": np.where(visits["admission"], "admission", "other")})
    columns = [from_pandas(visits[field.name], field.type) for field in schemas.VISITS]
    return pa.record_batch(columns, schemas.VISITS)


def _tally_cohort(bucket: Bucket, visits: pa.RecordBatch, tokens: int, tally: Tally) -> None:
    subjects = visits["subject_id"].unique()
    seen = truth(pc.is_in(decode(bucket.patients["subject_id"]), subjects))
    tally.add_records("kept", bucket.patients, seen)
    tally.add_records("left_out", bucket.patients, ~seen, "patient has no visit")
    tally.add_records("kept", bucket.visits, np.ones(len(bucket.visits), bool))
    for what, count in {"patients": len(subjects), "visits": len(visits), "tokens": tokens}.items():
        tally.add("cohort", what, count)
