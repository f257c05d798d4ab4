"""medcon's values, in the forms that MLflow accepts."""

import json
import math
import re
import time
from collections import Counter
from collections.abc import Iterable, Mapping
from numbers import Real
from typing import TYPE_CHECKING, Any

from upath import UPath

from medcon.lake.manifest import fingerprint
from medcon.storage import spark_uri

if TYPE_CHECKING:
    from mlflow.entities import DatasetInput, Metric, Param

LONGEST_NAME = 250
_DIGEST_LENGTH = 6


def legal_names(names: list[str]) -> list[str]:
    """Names that MLflow takes. Those that would clash, or be too long, end in a digest."""
    plain = [_plain(name) for name in names]
    uses = Counter(plain)

    def legal(name: str, short: str) -> str:
        if len(short) <= LONGEST_NAME and (short == name or uses[short] == 1):
            return short
        return f"{short[: LONGEST_NAME - _DIGEST_LENGTH - 1]}_{fingerprint(name)[:_DIGEST_LENGTH]}"

    return list(map(legal, names, plain))


def _plain(name: str) -> str:
    """A name is also a path to MLflow, so none of its parts may be empty or start with dots."""
    parts = re.sub(r"[^\w ./:-]", "_", name.replace("@", "_at_")).split("/")
    return "/".join(filter(None, (part.lstrip(".") for part in parts))) or "_"


def flatten(tree: Mapping[str, Any], joiner: str, prefix: str = "") -> dict[str, Any]:
    leaves: dict[str, Any] = {}
    for name, value in tree.items():
        key = f"{prefix}{name}"
        leaves |= (
            flatten(value, joiner, key + joiner) if isinstance(value, Mapping) else {key: value}
        )
    return leaves


def metrics(values: Mapping[str, Any], step: int = 0) -> list["Metric"]:
    """What could not be computed is left out, so that it shows as a blank and not as a number."""
    from mlflow.entities import Metric

    now = int(time.time() * 1000)
    named = zip(legal_names(list(values)), values.values(), strict=True)
    return [
        Metric(name, float(value), now, step)
        for name, value in named
        if isinstance(value, Real) and math.isfinite(value)
    ]


def curves(history: Iterable[Mapping[str, Any]]) -> list["Metric"]:
    """Every figure of the history but the step, against the step."""
    points = (metric for point in history for metric in metrics(point, point["step"]))
    return [metric for metric in points if metric.key != "step"]


def params(values: Mapping[str, Any]) -> list["Param"]:
    from mlflow.entities import Param

    named = zip(legal_names(list(values)), values.values(), strict=True)
    return [Param(name, _as_setting(value)) for name, value in named]


def _as_setting(value: Any) -> str:
    """As `--set` would take it."""
    return ",".join(map(str, value)) if isinstance(value, list | tuple) else str(value)


def datasets(output: UPath, pins: Mapping[str, Mapping[str, Any]]) -> list["DatasetInput"]:
    """Each Delta table by its id and version. MLflow's own digest hashes a plan, not the rows."""
    from mlflow.entities import Dataset, DatasetInput

    def dataset(name: str, table_id: str, version: int) -> Dataset:
        source = {
            "path": spark_uri(output / name),
            "delta_table_id": table_id,
            "delta_table_version": version,
        }
        return Dataset(name, f"{table_id[:8]}-v{version}", "delta_table", json.dumps(source))

    return [DatasetInput(dataset(name, **pin)) for name, pin in pins.items()]
