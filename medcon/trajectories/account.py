"""What became of every source row. Each task keeps a tally, and the driver adds them up."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from medcon.errors import MedconError
from medcon.sources.columns import positions
from medcon.trajectories.packets import Packet

TALLY, FAULT = "tally", "fault"


class Tally(Counter[tuple[str, str, str]]):
    """Counts by topic, subject and detail, such as ("left_out", "labevents", "no code")."""

    def add(self, topic: str, subject: str, count: int | np.integer, detail: str = "") -> None:
        if count:
            self[topic, subject, detail] += int(count)

    def add_records(
        self, topic: str, records: pa.RecordBatch, mask: np.ndarray, detail: str = ""
    ) -> None:
        """Count the records under the mask, each for the source table that it stands for."""
        tables = records["account"]
        counts = np.bincount(positions(tables)[mask], minlength=len(tables.dictionary))
        for table, count in zip(tables.dictionary.to_pylist(), counts, strict=True):
            self.add(topic, table, count, detail)

    def about(self, topic: str) -> dict[str, int]:
        return {key[1]: count for key, count in sorted(self.items()) if key[0] == topic}

    def details(self, topic: str, subject: str) -> dict[str, int]:
        return {key[2]: n for key, n in sorted(self.items()) if key[:2] == (topic, subject)}

    def packet(self) -> Packet:
        return Packet(TALLY, json.dumps(list(self.items())).encode())


def add_up(packets: Iterable[Packet]) -> Tally:
    """The sum of the tallies. Raises the first fault that a task met."""
    total = Tally()
    for packet in sorted(packets, key=lambda packet: packet.order):
        if packet.shape == FAULT:
            raise MedconError(packet.content.decode())
        if packet.shape == TALLY:
            total.update({tuple(key): count for key, count in json.loads(packet.content)})
    return total


def summarise(tally: Tally, tables: Iterable[str]) -> dict[str, Any]:
    """The build manifest's details."""
    rows, mapped = tally.about("to_map"), tally.about("mapped")
    return {
        "accounts": {table: _account(tally, table) for table in tables},
        "coverage": {name: {"rows": n, "mapped": mapped.get(name, 0)} for name, n in rows.items()},
        "cohort": dict.fromkeys(("patients", "visits", "tokens"), 0) | tally.about("cohort"),
        "oddities": tally.about("oddity"),
    }


def describe(details: dict[str, Any]) -> Iterator[str]:
    """The lines with which a build ends."""
    for table, account in details["accounts"].items():
        yield f"{table}: {account['read']:,} rows read, {account['kept']:,} kept"
        yield from (f"  {n:,} left out: {why}" for why, n in account["left_out"].items())
        yield from (f"  {n:,} noted: {what}" for what, n in account["notes"].items())
    yield from (f"{n:,} noted: {what}" for what, n in details["oddities"].items())
    for name, share in details["coverage"].items():
        rows, mapped = share["rows"], share["mapped"]
        yield f"{name}: {mapped:,} of {rows:,} rows mapped ({mapped / rows:.1%})"
    yield ", ".join(f"{count:,} {what}" for what, count in details["cohort"].items())


def _account(tally: Tally, table: str) -> dict[str, Any]:
    read, kept = tally["read", table, ""], tally["kept", table, ""]
    left_out = tally.details("left_out", table)
    if read != kept + sum(left_out.values()):
        raise RuntimeError(f"{table} does not balance: {read} read, {kept} kept, {left_out}")
    return {"read": read, "kept": kept, "left_out": left_out, "notes": tally.details("note", table)}
