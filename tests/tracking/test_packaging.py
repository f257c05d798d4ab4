import json
import subprocess
import sys
from importlib import metadata

import numpy as np
import pandas as pd
import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

import medcon
from medcon.embeddings.store import save
from medcon.storage import locate
from medcon.tracking.packaging import save_pyfunc

STAYS = [["DIA_I10", "DIA_E119", "MED_B01AB01"], ["DIA_I10", "DIA_I509"]] * 5


def packed(model, tmp_path):
    embeddings = medcon.fit(STAYS, model, dim=8, epochs=1)
    save(embeddings, tmp_path / "saved")
    save_pyfunc(embeddings, locate(tmp_path / "saved"), tmp_path / "ours")
    return embeddings, tmp_path / "ours"


def test_mlflow_reads_the_folder_as_one_of_its_own(tmp_path):
    from mlflow import pyfunc
    from mlflow.models import Model, convert_input_example_to_serving_input
    from mlflow.utils.environment import _PythonEnv

    embeddings, ours = packed("ppmi", tmp_path)
    described = Model.load(ours)
    example = described.load_input_example(ours)
    pd.testing.assert_frame_equal(example, pd.DataFrame({"tokens": [embeddings.tokens[:3]]}))
    request = convert_input_example_to_serving_input(example)
    assert json.loads(described.get_serving_input(ours)) == json.loads(request)
    predicted = pyfunc.load_model(str(ours)).predict(example)
    np.testing.assert_array_equal(predicted, embeddings.embed(example["tokens"]))

    pinned = (ours / "requirements.txt").read_text().split()
    conda = _PythonEnv.from_conda_yaml(pyfunc.get_model_dependencies(str(ours), "conda"))
    virtualenv = _PythonEnv.from_yaml(ours / "python_env.yaml")
    assert (conda.python, conda.dependencies) == (_PythonEnv.current().python, pinned)
    assert (virtualenv.python, virtualenv.dependencies) == (conda.python, ["-r requirements.txt"])


def test_the_uv_project_in_the_working_directory_stays_out_of_the_model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in "uv.lock", "pyproject.toml":
        (tmp_path / name).write_text("# the user's own")
    _, ours = packed("ppmi", tmp_path)
    assert not [*ours.rglob("uv.lock"), *ours.rglob("pyproject.toml")]


PREDICT_WITHOUT = """
import json, sys
sys.modules |= dict.fromkeys(json.loads(sys.argv[2]))  # importing one now fails
sys.path.insert(0, sys.argv[1] + "/code")
import medcon_pyfunc
model = medcon_pyfunc._load_pyfunc(sys.argv[1] + "/data")
print(model.predict({"tokens": [["DIA_I10", "DIA_I11"]]}).shape)
"""


@pytest.mark.parametrize("model", ["fasttext", pytest.param("bert", marks=pytest.mark.slow)])
def test_the_requirements_are_enough_to_predict(model, tmp_path):
    _, ours = packed(model, tmp_path)
    # MLflow's own requirements are left out, as a server may have only mlflow-skinny.
    _, *pinned = (ours / "requirements.txt").read_text().split()
    allowed = {"medcon"}.union(*(installed_with(Requirement(line).name) for line in pinned))
    barred = [
        module
        for module, owners in metadata.packages_distributions().items()
        if not allowed & set(map(canonicalize_name, owners)) and module.isidentifier()
    ]
    command = [sys.executable, "-c", PREDICT_WITHOUT, ours, json.dumps(barred)]
    assert "numba" in barred and subprocess.check_output(command, text=True) == "(1, 8)\n"


def installed_with(name):
    needs = map(Requirement, metadata.requires(name) or [])
    wanted = (need.name for need in needs if not need.marker or need.marker.evaluate({"extra": ""}))
    return {canonicalize_name(name)}.union(*map(installed_with, wanted))
