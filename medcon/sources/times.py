"""Times as NumPy holds them, with NaT for none."""

import numpy as np
import pandas as pd
import pyarrow as pa

DAY = np.timedelta64(1, "D")
NO_TIME = np.datetime64("NaT", "us")
_DAY_IN_MICROSECONDS = 86_400_000_000


def times_of(column: pa.Array | pd.Series) -> np.ndarray:
    return np.asarray(column, "datetime64[us]")


def is_midnight(times: np.ndarray) -> np.ndarray:
    return times.view(np.int64) % _DAY_IN_MICROSECONDS == 0


def day_end(times: np.ndarray) -> np.ndarray:
    """Midnight is how a bare date reads, so it becomes that day's last second. Others stay."""
    return np.where(is_midnight(times), times + np.timedelta64(86_399, "s"), times)


def first_known(*choices: np.ndarray) -> np.ndarray:
    times = choices[0]
    for other in choices[1:]:
        times = np.where(np.isnat(times), other, times)
    return times
