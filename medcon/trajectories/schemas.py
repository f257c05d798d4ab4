"""The tables that a build writes."""

import pyarrow as pa

from medcon.sources.contract import TIME

_IDS = {"subject_id": pa.string(), "visit_id": pa.string()}
_OUTCOMES = ("dead", "died_in_hospital", "readmitted", "long_stay")

VISITS = pa.schema(
    _IDS
    | {"split": pa.string(), "class": pa.string(), "start": TIME, "end": TIME}
    | {"sex": pa.string(), "age": pa.int32(), "race": pa.string(), "origin": pa.string()}
    | dict.fromkeys(_OUTCOMES, pa.bool_())
    | {f"{name}_known_at": TIME for name in _OUTCOMES}
)
EVENTS = pa.schema(
    _IDS
    | dict.fromkeys(("kind", "token", "code", "system", "formulary_code"), pa.string())
    | {"rank": pa.int32(), "abnormal": pa.bool_(), "time": TIME, "known_at": TIME}
)
TRAJECTORIES = pa.schema(
    _IDS
    | {"split": pa.string(), "tokens": pa.list_(pa.string())}
    | {"times": pa.list_(TIME), "known_at": pa.list_(TIME)}
)
PATIENT_TRAJECTORIES = pa.schema(
    [
        *TRAJECTORIES,
        ("visit_numbers", pa.list_(pa.int32())),
        ("visit_count", pa.int32()),
        ("diagnoses", pa.list_(pa.string())),
        ("diagnosis_visits", pa.list_(pa.int32())),
    ]
)
DESCRIPTIONS = pa.schema({"token": pa.string(), "description": pa.string()})


def of_level(level: str) -> dict[str, pa.Schema]:
    """The tables that a bucket gives. Patient-level trajectories are made from them afterwards."""
    tables = {"visits": VISITS, "events": EVENTS}
    return tables | {"trajectories": TRAJECTORIES} if level == "visit" else tables
