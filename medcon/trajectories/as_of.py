"""Trajectories cut to what was known at a given time."""

from dataclasses import dataclass
from datetime import datetime

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from medcon.sequences import Sequences
from medcon.sources.times import first_known, times_of
from medcon.tokens import kind_of
from medcon.trajectories.order import visit_order

KEYS = ["subject_id", "visit_id"]


@dataclass(frozen=True, eq=False)
class Known:
    #: A row per sequence, with its ids and its `split`.
    owners: pd.DataFrame
    sequences: Sequences

    def by_patient(self) -> "Known":
        """Each patient's visits end to end."""
        firsts = ~self.owners["subject_id"].duplicated().to_numpy()
        owners = self.owners.loc[firsts, ["subject_id", "split"]]
        return Known(owners, self.sequences.joined(firsts))


def known_tokens(trajectories: pa.Table, visits: pa.Table, as_of: datetime | None) -> Known:
    """Each trajectory's tokens without its outcomes, by patient and earliest visit first.

    One that had no token by then is left out. `trajectories` needs `known_at` only with `as_of`.
    """
    rows = trajectories.select([*KEYS, "split"]).to_pandas()
    rows = rows.merge(visits.to_pandas(), how="left", on=KEYS)
    sequences = Sequences.of(trajectories["tokens"])
    kept = np.array([kind_of(token) != "LBL" for token in sequences.tokens], bool)[sequences.ids]
    if as_of is not None:
        # An event without a time is known when its visit ends, and never if that has none either.
        own = times_of(pc.list_flatten(trajectories["known_at"]))
        kept &= first_known(own, times_of(rows["end"])[sequences.rows]) <= np.datetime64(as_of)
    sequences, order = sequences.keep(kept), visit_order(rows)
    order = order[sequences.lengths[order] > 0]
    return Known(rows.loc[order, [*KEYS, "split"]], sequences.take(order))
