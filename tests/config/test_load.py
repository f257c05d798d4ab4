import re
from pathlib import Path

import pytest

from medcon.config import Settings
from medcon.config.load import leaves, load_settings
from medcon.errors import MedconError


def test_overrides_beat_the_file_which_beats_the_defaults(tmp_path):
    file = tmp_path / "settings.yaml"
    file.write_text("train:\n  dim: 8\n  epochs: 3\ncontext.subsample: 1e-3\n")
    settings = load_settings(file, ["train.dim=16", "models=word2vec, glove"])
    assert (settings.train.dim, settings.train.epochs, settings.train.workers) == (16, 3, 1)
    assert (settings.context.subsample, settings.models) == (0.001, ("word2vec", "glove"))


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("train.dims=8", "did you mean train.dim"),
        ("dim=8", "did you mean train.dim"),
        ("train.dim=many", "Setting train.dim"),
        ("train.dim=0", "between 1 and"),
        ("train.dim", "key=value"),
        ("models=word2vec,lstm", "Unknown model 'lstm'"),
    ],
)
def test_a_bad_setting_is_named(override, message):
    with pytest.raises(MedconError, match=message):
        load_settings(None, [override])


@pytest.mark.parametrize("preset", sorted((Path(__file__).parents[2] / "conf").glob("*.yaml")))
def test_each_preset_loads_and_changes_something(preset):
    assert load_settings(preset) != Settings()


def test_the_manual_lists_every_setting():
    page = (Path(__file__).parents[2] / "docs/settings.md").read_text()
    assert set(re.findall(r"^\| `([a-z_.]+)` \|", page, re.M)) == dict(leaves(Settings())).keys()
