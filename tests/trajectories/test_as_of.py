from datetime import datetime

import pyarrow as pa

from medcon.trajectories.as_of import known_tokens


def test_visits_are_joined_in_time_and_then_by_number():
    ids = ["10", "9", "1", "2"]
    keys = {"subject_id": ["a"] * 4, "visit_id": ids}
    starts = pa.array([None, None, datetime(2020, 2, 1), datetime(2020, 1, 1)])
    visits = pa.table(keys | {"start": starts, "end": starts})
    trajectories = pa.table(keys | {"split": ["train"] * 4, "tokens": [[name] for name in ids]})
    known = known_tokens(trajectories, visits, None).by_patient()
    assert known.sequences.to_lists() == [["2", "1", "9", "10"]]
