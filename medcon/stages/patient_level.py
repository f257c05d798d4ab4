"""Makes a trajectory for each patient out of the tables `visits` and `events`."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

import pyarrow as pa
from pyspark.sql import functions as F
from upath import UPath

from medcon.config import Settings
from medcon.lake.commit import commit_parts
from medcon.lake.manifest import Pin
from medcon.lake.parts import PART_SCHEMA, Part, listed_values, read_part, write_part
from medcon.lake.session import spark_session
from medcon.lake.tables import table_bytes, table_files
from medcon.lake.tasks import map_tasks
from medcon.trajectories import schemas
from medcon.trajectories.patient_level import (
    EVENT_COLUMNS,
    EVENT_TEXTS,
    OCCURRENCES,
    VISIT_COLUMNS,
    Histories,
    common_tokens,
    has_icd10_diagnosis,
)

_CODING = ["kind", "system"]


@dataclass(frozen=True)
class _Task:
    """A file of visits, and every file that holds events of its patients."""

    visits: UPath
    has_icd10: bool
    events: list[UPath] = field(default_factory=list)

    def read(self) -> Histories:
        parts = [read_part(file, EVENT_COLUMNS, coded=EVENT_TEXTS) for file in self.events]
        events = pa.concat_tables(parts or [schemas.EVENTS.empty_table()])
        return Histories.of(read_part(self.visits, VISIT_COLUMNS), events, self.has_icd10)


def write_trajectories(output: UPath, pins: Mapping[str, Pin], settings: Settings) -> Pin:
    """In two passes, since which tokens are kept depends on all the training patients."""
    spark = spark_session(input_bytes=table_bytes(output, "events", pins["events"]))
    tasks = _tasks(*(table_files(output, name, pins[name]) for name in ("visits", "events")))
    counts = map_tasks(spark, tasks, lambda task: [task.read().occurrences()], OCCURRENCES)
    sums = counts.groupBy("token", "is_diagnosis").agg(F.sum("visits").alias("visits"))
    common = common_tokens(sums.toArrow(), settings.build)

    def write(task: _Task) -> Iterator[pa.RecordBatch]:
        if len(rows := task.read().trajectories(common, settings.seed)):
            yield write_part(output, "trajectories", rows).as_batch()

    parts = [Part(*row) for row in map_tasks(spark, tasks, write, PART_SCHEMA).collect()]
    return commit_parts(output, "trajectories", schemas.PATIENT_TRAJECTORIES, parts)


def _tasks(visits: list[UPath], events: list[UPath]) -> list[_Task]:
    has_icd10 = any(has_icd10_diagnosis(read_part(file, _CODING, _CODING)) for file in events)
    tasks = [_Task(file, has_icd10) for file in visits]
    owner = {
        subject: number
        for number, file in enumerate(visits)
        for subject in listed_values(file, "subject_id")
    }
    for file in events:
        for number in {owner[s] for s in listed_values(file, "subject_id") if s in owner}:
            tasks[number].events.append(file)
    return tasks
