"""Visits from the MEDS rows that mark an arrival, an admission or a discharge."""

from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import NamedTuple

import pyarrow as pa

from medcon.sources import meds_codes
from medcon.sources.columns import decode, holds
from medcon.sources.meds_codes import ADMISSION, ARRIVAL, DISCHARGE, VISIT, VISIT_END, role_of
from medcon.sources.rows import Rows

ROLES = (ARRIVAL, ADMISSION, DISCHARGE, VISIT, VISIT_END)
_START_OF = {DISCHARGE: ADMISSION, VISIT_END: VISIT}
_LONGEST_WAIT = timedelta(days=2)  # in the emergency department


class _Mark(NamedTuple):
    """What one row says of a visit."""

    visit_id: str | None = None
    start: datetime | None = None
    end: datetime | None = None
    arrival: datetime | None = None
    died: bool | None = None


@dataclass
class _Patient:
    """Pairs the marks that name no visit. MEDS sorts them by time, but ties in any order."""

    id: str | None = None
    arrived: datetime | None = None
    #: By the role of their start: the last two visits to have begun, while they have no end.
    open: dict[str, list[_Mark]] = field(default_factory=dict)
    #: Likewise: the last end, and the last that found no open visit.
    ended: dict[str, _Mark] = field(default_factory=dict)
    unpaired: dict[str, _Mark] = field(default_factory=dict)

    def mark(
        self, role: str, visit: str | None, time: datetime | None, end: datetime | None, code: str
    ) -> _Mark:
        if role == ARRIVAL:
            self.arrived = time
            return _Mark()
        if role in _START_OF:
            return self._end(_START_OF[role], _Mark(visit, end=time, died=meds_codes.died(code)))
        visit = visit or (f"{self.id}@{time.isoformat()}" if time else None)
        return self._begin(role, _Mark(visit, time, end, self._arrival(time)))

    def _arrival(self, time: datetime | None) -> datetime | None:
        arrived, self.arrived = self.arrived, None
        return arrived if arrived and time and time - arrived < _LONGEST_WAIT else None

    def _begin(self, role: str, mark: _Mark) -> _Mark:
        early = self.unpaired.pop(role, None)
        if early and early.end == mark.start and mark.end is None:
            mark = mark._replace(end=early.end, died=early.died)
        earlier = [it for it in self.open.get(role, []) if it.visit_id != mark.visit_id][-1:]
        self.open[role] = earlier if mark.end else [*earlier, mark]
        return mark

    def _end(self, role: str, mark: _Mark) -> _Mark:
        begun, last = self.open.get(role, []), self.ended.get(role)
        if mark.visit_id is None and begun:
            # A visit that begins at this very time follows the one that ends.
            mark = mark._replace(visit_id=begun[0 if begun[-1].start == mark.end else -1].visit_id)
        elif mark.visit_id is None:
            self.unpaired[role] = mark
            return mark._replace(visit_id=last.visit_id) if last and last.end == mark.end else mark
        self.ended[role] = mark
        others = (it for it in begun if it.visit_id != mark.visit_id)
        self.open[role] = [it for it in others if it.start == mark.end]
        return mark


@dataclass
class Visits:
    """MEDS keeps a patient's rows together, but they may span two batches."""

    _patient: _Patient = field(default_factory=_Patient)

    def convert(self, rows: Rows) -> None:
        role = rows.map(role_of, "code", "table")
        cells = (rows.id("visit_id"), rows.time("time"), rows.time("end"), rows.label("code"))
        columns = (decode(it).to_pylist() for it in (rows.id("subject_id"), role, *cells))
        marks = [self._of(subject).mark(*row) for subject, *row in zip(*columns, strict=True)]

        arrivals = holds(role, ARRIVAL)
        admitted = holds(role, ADMISSION)[~arrivals]
        marks = [mark for mark, is_arrival in zip(marks, arrivals, strict=True) if not is_arrival]
        rows = rows.leave_out("an arrival, used to widen the next admission", arrivals)
        rows.visits(
            subject_id=rows.id("subject_id"),
            **{name: [getattr(mark, name) for mark in marks] for name in _Mark._fields},
            admission=pa.array(admitted, mask=~admitted),  # any one mark makes it an admission
            race=rows.label("race"),
            age=rows.number("age_at_visit"),
        )

    def _of(self, subject: str | None) -> _Patient:
        if subject != self._patient.id:
            self._patient = _Patient(subject)
        return self._patient
