import shutil
from collections import Counter
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pytest

from medcon.config import Context
from medcon.counts import rows
from medcon.counts.on_spark import count_pairs
from medcon.counts.pairs import PairCounter
from medcon.errors import MedconError
from medcon.lake.manifest import read_manifest
from medcon.lake.parts import read_part, write_part
from medcon.lake.tables import read_arrow
from medcon.stages import count
from medcon.storage import locate


def table(job, stage, name):
    return read_arrow(job.output, name, read_manifest(job.output, stage).tables[name])


def stays(job, split):
    return table(job, "build", "trajectories").filter(pc.field("split") == split).to_pylist()


def dense(counts, split, size):
    token_ids, matrix = rows.to_matrix(counts.filter(pc.field("split") == split), size)
    cells = np.zeros((size, size))
    cells[token_ids] = matrix.toarray()
    return cells


def test_the_vocabulary_comes_from_training_patients_alone(counted):
    seen = [
        (stay["subject_id"], token) for stay in stays(counted, "train") for token in stay["tokens"]
    ]
    counts, patients = Counter(token for _, token in seen), Counter(token for _, token in set(seen))
    expected = [
        (token, counts[token], patients[token])
        for token in sorted(counts, key=lambda token: (-counts[token], token))
        if patients[token] >= 5 and not token.startswith("LBL_")
    ]
    vocabulary = table(counted, "count", "vocabulary").sort_by("token_id").to_pydict()
    assert list(zip(*map(vocabulary.get, ("token", "count", "patients")), strict=True)) == expected
    assert any(vocabulary["description"])


@pytest.mark.parametrize("split", rows.SPLITS)
def test_cooccurrence_equals_a_brute_force_count(counted, split):
    vocabulary, _ = count.read_vocabulary(counted.output, read_manifest(counted.output, "count"))
    index = {token: number for number, token in enumerate(vocabulary.tokens)}
    expected = np.zeros((len(index), len(index)))
    for stay in stays(counted, split):
        ids = np.array([index[token] for token in stay["tokens"] if token in index])
        first, second = np.nonzero(~np.eye(len(ids), dtype=bool))
        np.add.at(expected, (ids[first], ids[second]), 1)
    assert np.array_equal(
        dense(table(counted, "count", "cooccurrence"), split, len(index)), expected
    )


def test_counts_do_not_depend_on_the_number_of_tasks(spark, counted, tmp_path):
    vocabulary, _ = count.read_vocabulary(counted.output, read_manifest(counted.output, "count"))
    folder, whole = locate(tmp_path), table(counted, "build", "trajectories")
    files = [
        folder
        / "fifths"
        / write_part(folder, "fifths", whole.take(np.arange(i, len(whole), 5))).file
        for i in range(5)
    ]
    counter, write = PairCounter(vocabulary, Context(), 0), partial(write_part, folder)
    parts = count_pairs(spark, [files[:2], files[2:]], ["window_pairs"], counter, 3, write)
    again = pa.concat_tables(read_part(folder / part.table / part.file) for part in parts)
    stored = table(counted, "count", "window_pairs")
    order = [("split", "ascending"), ("token_id", "ascending")]
    assert again.sort_by(order).cast(pa.schema(stored.schema)).equals(stored.sort_by(order))


def test_a_new_model_adds_its_matrix_and_leaves_the_others(counted, make_job, tmp_path):
    output = shutil.copytree(counted.output, tmp_path / "output")
    job = make_job(None, output, "models=glove,glove-windowed")
    before = read_manifest(job.output, "count")
    count.run(job)
    after = read_manifest(job.output, "count")
    assert after.fingerprint == before.fingerprint
    assert after.tables.items() - before.tables.items() == {
        ("window_cooccurrence", after.tables["window_cooccurrence"])
    }


def test_counting_before_building_names_the_command(make_job, tmp_path):
    with pytest.raises(MedconError, match="medcon build"):
        count.run(make_job(None, tmp_path / "mistyped"))
    assert not (tmp_path / "mistyped").exists()
