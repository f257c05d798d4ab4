"""What the training patients decide: which ICD-10 codes are common, and what a lab's range is."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from medcon.config import Settings
from medcon.sources.columns import decode, holds, map_distinct, positions, truth
from medcon.sources.contract import TEXT
from medcon.terminology.gem import CodeMap, Entry, choose_targets, parents_in
from medcon.tokens import code_of, kind_of
from medcon.trajectories.bucket import buckets
from medcon.trajectories.packets import Packet

#: How often one of `measures` has a value; with none, how often a token is a native ICD-10 code.
SCHEMA = pa.schema({"token": pa.string(), "value": pa.float64(), "count": pa.int64()})
CENTRAL_RANGE = (0.025, 0.975)
_DIGITS = 4


@dataclass(frozen=True)
class Fitted:
    #: By kind.
    code_maps: dict[str, CodeMap]
    #: By `measures`.
    lab_ranges: dict[str, tuple[float, float]]
    #: The tokens that stand for several of an ICD-9 code's targets.
    parents: frozenset[str]

    def tokens(self, draft: str) -> list[str]:
        """What becomes of one of `Coder`'s tokens."""
        kind, _, icd9 = draft.partition("_ICD9:")
        targets = self.code_maps.get(kind, {}).get(icd9)
        return [f"{kind}_{target}" for target in targets] if targets else draft.split()


def survey(packets: Iterable[Packet], settings: Settings) -> Iterator[pa.RecordBatch]:
    for bucket in buckets(packets):
        events, subjects = bucket.events, bucket.events["subject_id"]
        splits = bucket.splits(subjects.dictionary.to_pylist(), settings)
        telling = holds(events["system"], "ICD10") | truth(events["value"].is_valid())
        chosen = events.select(["token", "unit", "value"]).filter(
            telling & (splits == "train")[positions(subjects)]
        )
        values = rounded(chosen["value"].to_numpy(zero_copy_only=False))
        table = pa.table({"token": measures(chosen), "value": pa.array(values, from_pandas=True)})
        groups = table.group_by(["token", "value"], use_threads=False).aggregate(
            [([], "count_all")]
        )
        for batch in groups.to_batches():
            yield pa.record_batch(list(map(decode, batch.columns)), SCHEMA)


def fit(
    counts: pa.Table, gems: Mapping[str, Sequence[Entry]], stored: Mapping[str, CodeMap]
) -> Fitted:
    """`gems` are those of the kinds that have no stored map yet."""
    chosen = {kind: choose_targets(gem, _icd10_counts(counts, kind)) for kind, gem in gems.items()}
    maps = {**stored, **chosen}
    parents = (f"{kind}_{code}" for kind in maps for code in parents_in(kind, maps[kind]))
    return Fitted(maps, _lab_ranges(counts), frozenset(parents))


def measures(events: pa.RecordBatch) -> pa.DictionaryArray:
    """Each event's token, with its unit if it has one: values in two units are not comparable."""

    def measure(token: str, unit: str | None) -> str:
        return f"{token} in {unit}" if unit else token

    if events["unit"].null_count == len(events):
        return events["token"]
    return map_distinct(measure, events["token"], events["unit"], type=TEXT)


def rounded(values: np.ndarray) -> np.ndarray:
    """To four significant digits, so that a lab's histogram stays small."""
    magnitude = np.log10(np.abs(values), out=np.zeros_like(values), where=np.abs(values) > 1e-30)
    scale = 10.0 ** (_DIGITS - 1 - np.floor(magnitude))
    return np.round(values * scale) / scale


def _icd10_counts(counts: pa.Table, kind: str) -> dict[str, int]:
    native = counts.filter(counts["value"].is_null())
    pairs = zip(native["token"].to_pylist(), native["count"].to_pylist(), strict=True)
    return {code_of(token): count for token, count in pairs if kind_of(token) == kind}


def _lab_ranges(counts: pa.Table) -> dict[str, tuple[float, float]]:
    ranges = {}
    for token, results in counts.drop_null().to_pandas().groupby("token"):
        low, high = np.quantile(
            results["value"], CENTRAL_RANGE, weights=results["count"], method="inverted_cdf"
        )
        ranges[token] = (float(low), float(high))
    return ranges
