from dataclasses import replace
from datetime import datetime, timedelta

import numpy as np
import pyarrow as pa
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from medcon.config.language import Language
from medcon.config.load import load_settings
from medcon.embeddings import Embeddings
from medcon.errors import MedconError
from medcon.evaluation.disease import evaluate_diseases, features
from medcon.evaluation.disease.histories import ONSET, RECURRENCE, Histories
from medcon.evaluation.disease.targets import Target
from medcon.evaluation.scorecard import Scorecard
from medcon.models.language import build_network
from medcon.report.advice import advice
from medcon.report.blocks import Note, Picture, Table
from medcon.report.disease import section, topic
from medcon.report.verdict import answer, topics

CODES = ["I50", "I10", "A1", "A2", "A3", "A4"]
TOKENS = [f"DIA_{code}" for code in CODES]
ONE_HOT = Embeddings(TOKENS, np.eye(6, dtype=np.float32), np.arange(1, 7), model="one_hot")
HEART_FAILURE = Target.of("heart_failure", ["428", "I50"])


def table_of(patients, timed=True):
    """Each patient is a list of visits, ten days apart, and each visit a list of codes."""
    rows = []
    for number, visits in enumerate(patients):
        at = [index for index, codes in enumerate(visits) for _ in codes]
        codes = [code for codes in visits for code in codes]
        times = [datetime(2100, 1, 1) + timedelta(days=10 * i) if timed else None for i in at]
        split = ("train", "test", "validation", "train")[number % 4]
        tokens = [f"DIA_{code}" for code in codes]
        rows.append([f"{number:05d}", split, tokens, times, at, len(visits), codes, at])
    texts, numbers = pa.list_(pa.string()), pa.list_(pa.int32())
    schema = {"subject_id": pa.string(), "split": pa.string(), "tokens": texts}
    schema |= {"times": pa.list_(pa.timestamp("us")), "visit_numbers": numbers}
    schema |= {"visit_count": pa.int32(), "diagnoses": texts, "diagnosis_visits": numbers}
    return pa.Table.from_pylist(
        [dict(zip(schema, r, strict=True)) for r in rows], pa.schema(schema)
    )


def cohort(count):
    """Heart failure follows I10, but only where I10 is in the visit just before."""
    rng = np.random.default_rng(0)
    for _ in range(count):
        visits = [list(rng.choice(CODES[1:], 2)) for _ in range(rng.integers(3, 6))]
        onset = rng.random() < (0.8 if "I10" in visits[-1] else 0.05)
        yield [*visits, ["I50"] if onset else ["A1"]]


@pytest.fixture(scope="module")
def contextual():
    torch.manual_seed(0)
    network, sizes = build_network("bert", TOKENS, ONE_HOT.counts, 8, Language(bert_layers=1))
    weights = {name: value.numpy() for name, value in network.state_dict().items()}
    vectors = np.eye(6, 8, dtype=np.float32)
    return replace(
        ONE_HOT, model="bert", vectors=vectors, manifest={"architecture": sizes}, weights=weights
    )


def run(table, models):
    overrides = ["disease.targets=heart_failure,<b>gout=M10", "disease.runs=2"]
    return evaluate_diseases(table, models, load_settings(None, overrides))


@pytest.fixture(scope="module")
def results(contextual):
    return run(table_of(cohort(600)), {"one_hot": ONE_HOT, "bert": contextual})


def find(results, model, setting, metric="auroc"):
    wanted = model, "heart_failure", setting, metric
    (row,) = (r for r in results.rows if (r.model, r.task, r.setting, r.metric) == wanted)
    return row


def test_hand_worked_windows_and_labels():
    patients = [
        [["A1"], ["A2", "I509"], ["A3"], ["I50"]],  # positive, cut before the first occurrence
        [["I50"], ["A1"]],  # has it from the first visit
        [["A1"], ["A2"], []],  # negative; the last visit has no token
        [[], ["ICD9:4280"]],
    ]
    histories = Histories(table_of(patients))
    onset, recurrence = (histories.cases(HEART_FAILURE, q) for q in (ONSET, RECURRENCE))
    assert (onset.patient.tolist(), onset.labels.tolist()) == ([0, 2, 3], [True, False, True])
    windows = histories.before(onset.patient, onset.visit)
    assert windows.sequences.to_lists() == [["DIA_A1"], ["DIA_A1", "DIA_A2"], []]
    assert windows.age_in_days.tolist() == [0, 10, 0]
    assert recurrence.labels.tolist() == [True, False, False, True]
    assert recurrence.visit.tolist() == [3, 1, 2, 1]


def test_hand_worked_patient_vectors():
    windows = Histories(table_of([[["A1"], ["A2"], []]])).before(np.array([0]), np.array([2]))
    weights = [features.weights_of(windows, w, half_life=5) for w in (5.0, 0.0, features.CLOCK)]
    sums = np.concatenate(features.static_sums(windows.sequences, weights, ONE_HOT))
    np.testing.assert_allclose(sums[:, 2:4], [[np.exp(-2.5), 1], [1, 1], [0.25, 1]], rtol=1e-6)


visits = st.lists(st.lists(st.sampled_from(CODES), max_size=4), min_size=2, max_size=5)


@given(
    patients=st.lists(visits, min_size=1, max_size=5), question=st.sampled_from([ONSET, RECURRENCE])
)
def test_no_event_of_the_prediction_visit_or_later_reaches_a_feature(
    contextual, patients, question
):
    def all_features(patients):
        histories = Histories(table_of(patients))
        cases = histories.cases(HEART_FAILURE, question)
        windows = histories.before(cases.patient, cases.visit)
        weights = [features.weights_of(windows, w, 30) for w in (5.0, features.CLOCK)]
        counts, everyone = (
            features.log_counts(windows.sequences, weights[0]),
            np.arange(len(cases.visit)),
        )
        commonest = features.commonest_tokens(counts, windows.sequences.tokens, everyone)
        return cases, [
            *features.static_sums(windows.sequences, weights, ONE_HOT),
            *features.contextual_sums(windows.sequences, weights, contextual),
            counts[:, commonest].toarray(),
            features.history_lengths(windows),
        ]

    cases, before = all_features(patients)
    rewritten = [list(visits) for visits in patients]
    for patient, first in zip(cases.patient, cases.visit, strict=True):
        # Every label turns positive, with other events around it.
        rewritten[patient][first:] = [["A4", "I50", "I10"]] * (len(patients[patient]) - first)
    for old, new in zip(before, all_features(rewritten)[1], strict=True):
        np.testing.assert_allclose(new, old, atol=1e-5)


@pytest.mark.parametrize(
    "written, covered",
    [
        ("i50.9", ["I509", "i50.9"]),
        ("428", ["ICD9:4280", "428.0"]),
        ("E88", ["E8801"]),
        ("ICD9:E88", ["ICD9:E8801"]),
        ("SNOMED:42", ["SNOMED:42"]),
    ],
)
def test_a_target_covers_its_own_codes_alone(written, covered):
    codes = ["I509", "i50.9", "I501", "ICD9:4280", "428.0", "E8801", "ICD9:E8801"]
    codes += ["SNOMED:42", "SNOMED:428"]
    assert list(np.array(codes)[Target.of("x", [written]).covers(codes)]) == covered


@pytest.mark.parametrize("targets", ["diabetis", "a=I10,a=I11", "a=", "a=I10+"])
def test_a_target_that_makes_no_sense_is_refused(targets):
    with pytest.raises(MedconError, match="disease.targets"):
        load_settings(None, [f"disease.targets={targets}"])


def test_recent_events_predict_and_the_length_of_a_history_does_not(results):
    decay, flat = (find(results, "one_hot", f"onset/static/{w}/lasso") for w in ("decay", "flat"))
    length = find(results, "history_length", "onset/static/decay/lasso")
    assert decay.value > flat.value + 0.05 and length.low <= 0.5 <= length.high < decay.low
    assert find(results, "one_hot", "onset/static/tuned/lasso", "chosen_decay").value >= 5
    gap = find(results, "bert", "onset/contextual/decay/lasso", "auroc_minus_history_length")
    assert gap.low > 0


def test_a_disease_that_nobody_has_is_marked_for_every_model(results):
    rows = [row for row in results.rows if row.task == "<b>gout"]
    assert {row.model for row in rows} == {"one_hot", "bert", "token_counts", "history_length"}
    assert all(row.value is None and "ICD-9 and its ICD-10" in row.note for row in rows)


def test_without_times_only_the_clock_is_marked():
    rows = run(table_of(cohort(120), timed=False), {"one_hot": ONE_HOT}).rows
    missing = {(r.setting, r.note) for r in rows if r.task == "heart_failure" and r.value is None}
    assert missing == {
        (f"onset/static/clock/{p}", "the events have no times") for p in ("lasso", "pdps")
    }


def test_the_report_gives_a_verdict_curves_and_reasons(results):
    page = section(results)
    judged = [topic(results), *topics(Scorecard([]), 150)]
    (match,) = judged[0].matches
    assert (match.title, match.rival) == ("heart failure", "token_counts")
    assert replace(match, rival="history_length").reading == "ahead"
    assert judged[0].unjudged["<b>gout"].startswith("no patient has the target's codes")
    assert "on 0 of 1 task" in answer(judged, 150)
    assert advice(judged)["To predict diseases"].startswith("None: use token_counts")
    kinds = [type(block) for block in page.blocks]
    assert (kinds.count(Note), kinds.count(Picture)) == (2, 2)
    main = next(block for block in page.blocks if isinstance(block, Table))
    names = ["one_hot", "bert", "bert (contextual)", "token_counts", "history_length"]
    assert [row[0] for row in main.rows] == names


@pytest.mark.parametrize("patients", [0, 6])
def test_a_tiny_cohort_gives_reasons_and_no_small_count(patients):
    results = run(table_of(cohort(patients)), {"one_hot": ONE_HOT})
    page = section(results)
    assert not topic(results).matches and isinstance(page.blocks[0], Note)
    assert {row[2] for row in page.blocks[-1].rows} == {"<11" if patients else "0"}


def test_a_disease_with_few_test_patients_gets_its_reason_and_no_figure():
    results = run(table_of(cohort(100)), {"one_hot": ONE_HOT})
    assert find(results, "one_hot", "onset/static/decay/lasso").value is not None
    assert topic(results).unjudged["heart failure"].startswith("fewer than 11 test patients")
    tables = (block for block in section(results).blocks if isinstance(block, Table))
    assert not any(table.caption.endswith(("AUROC", "F1")) for table in tables)
