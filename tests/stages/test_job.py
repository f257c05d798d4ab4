from medcon.lake.manifest import Manifest, write_manifest
from medcon.stages.job import Job
from medcon.storage import locate

BUILT = {"seed": 3, "source": {"format": "events"}, "build": {"level": "patient"}}
COUNTED = {"seed": 4, "context": {"window": 10}, "models": ["ppmi"]}


def test_an_output_keeps_its_corpus_settings_unless_a_file_or_an_override_says_otherwise(tmp_path):
    write_manifest(locate(tmp_path), Manifest("build", "a", BUILT, None, {}))
    write_manifest(locate(tmp_path), Manifest("count", "b", COUNTED, "a", {}))
    (tmp_path / "file.yaml").write_text("train.dim: 8")

    def settings(file, *overrides):
        found = Job.of(None, tmp_path, file, overrides).settings
        return found.seed, found.source.format, found.build.level, found.context.window

    assert settings(None) == (3, "events", "patient", 10)
    assert settings(None, "context.window=5", "seed=0") == (0, "events", "patient", 5)
    assert settings(tmp_path / "file.yaml") == (0, "mimic4", "visit", 5)
    assert len(Job.of(None, tmp_path, None, []).settings.models) == 4
