"""Packs a model as an MLflow pyfunc that loads with or without medcon installed.

The folder is written here, in MLflow's documented layout. `pyfunc.save_model` would scan every
installed package, and would add the uv.lock and pyproject.toml of the user's working directory.
"""

import json
import platform
import shutil
import zipfile
from importlib import metadata
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import yaml
from upath import UPath

import medcon
from medcon.embeddings import Embeddings
from medcon.tracking import medcon_pyfunc

if TYPE_CHECKING:
    from mlflow.models import ModelSignature

#: All that loading and pooling import. medcon itself travels inside the model: it is not on
#: PyPI, so a requirement by that name could install a stranger's package.
REQUIREMENTS = ("numpy", "scipy", "pyarrow", "pandas", "safetensors", "universal-pathlib")
_EXAMPLE = {
    "type": "dataframe",
    "pandas_orient": "split",
    "artifact_path": "input_example.json",
    "serving_input_path": "serving_input_example.json",
}


def save_pyfunc(embeddings: Embeddings, folder: UPath, destination: Path) -> None:
    """`folder` is where `embeddings` have been saved."""
    from mlflow import pyfunc
    from mlflow.models import Model

    _copy_folder(folder, destination / "data" / medcon_pyfunc.MODEL)
    _zip_source(destination / "data" / medcon_pyfunc.SOURCE)
    (destination / "code").mkdir()
    shutil.copy(medcon_pyfunc.__file__, destination / "code")
    _write_environment(_requirements(embeddings), destination)
    _write_example(embeddings.tokens[:3], destination)
    model = Model(signature=_signature(embeddings.dim), saved_input_example_info=_EXAMPLE)
    pyfunc.add_to_model(model, "medcon_pyfunc", "data", "code", "conda.yaml", "python_env.yaml")
    model.save(destination / "MLmodel")


def _requirements(embeddings: Embeddings) -> list[str]:
    import mlflow

    names = (*REQUIREMENTS, "torch") if embeddings.is_contextual else REQUIREMENTS
    return [f"mlflow=={mlflow.__version__}", *(f"{n}=={_public_version(n)}" for n in names)]


def _write_environment(requirements: list[str], destination: Path) -> None:
    """For each of the tools by which MLflow rebuilds an environment."""
    python = platform.python_version()
    virtualenv = {
        "python": python,
        "build_dependencies": ["pip"],
        "dependencies": ["-r requirements.txt"],
    }
    conda = {
        "name": "mlflow-env",
        "channels": ["conda-forge"],
        "dependencies": [f"python={python}", "pip", {"pip": requirements}],
    }
    (destination / "requirements.txt").write_text("\n".join(requirements))
    (destination / "python_env.yaml").write_text(yaml.safe_dump(virtualenv))
    (destination / "conda.yaml").write_text(yaml.safe_dump(conda))


def _write_example(tokens: list[str], destination: Path) -> None:
    rows = {"columns": ["tokens"], "data": [[tokens]]}
    (destination / _EXAMPLE["artifact_path"]).write_text(json.dumps(rows))
    (destination / _EXAMPLE["serving_input_path"]).write_text(json.dumps({"dataframe_split": rows}))


def _signature(dim: int) -> "ModelSignature":
    from mlflow.models import ModelSignature
    from mlflow.types import ColSpec, DataType, ParamSchema, ParamSpec, Schema, TensorSpec
    from mlflow.types.schema import Array

    pooling = ParamSpec("pooling", DataType.string, "inverse_frequency")
    return ModelSignature(
        inputs=Schema([ColSpec(Array(DataType.string), "tokens")]),
        outputs=Schema([TensorSpec(np.dtype(np.float32), (-1, dim))]),
        params=ParamSchema([pooling, ParamSpec("decay", DataType.double, 5.0)]),
    )


def _copy_folder(folder: UPath, destination: Path) -> None:
    for file in filter(lambda path: path.is_file(), folder.rglob("*")):
        copy = destination.joinpath(*file.parts[len(folder.parts) :])
        copy.parent.mkdir(parents=True, exist_ok=True)
        copy.write_bytes(file.read_bytes())


def _zip_source(destination: Path) -> None:
    package = Path(medcon.__file__).parent
    with zipfile.ZipFile(destination, "w", strict_timestamps=False) as archive:
        for file in sorted(package.rglob("*.py")):
            archive.write(file, file.relative_to(package.parent))


def _public_version(name: str) -> str:
    """Without a local part such as +cpu, which PyPI does not serve."""
    return metadata.version(name).partition("+")[0]
