"""Against the paper's protocol, written out with plain lists and dense matrices."""

import numpy as np
import pytest
from sklearn.metrics import average_precision_score, roc_auc_score
from sklearn.preprocessing import normalize

from medcon.evaluation import cosines
from medcon.evaluation.codes import code_questions, score_codes, score_frequency

LENGTHS = {"1L": 1, "3L": 3, "exact": None}


def all_codes(stay, kind, share):
    rest = [token for token in stay[1:] if not token.startswith(kind)]
    answers = [token for token in stay if token.startswith(kind)]
    return [([stay[0], *rest[: int(share * len(rest) + 1e-9)]], answers)] if answers else []


TASKS = {
    ("all_diagnoses", "P0/", "DIA"): lambda stay: all_codes(stay, "DIA", 0),
    ("all_drugs", "P0.6/", "MED"): lambda stay: all_codes(stay, "MED", 0.6),
    ("main_diagnosis", "", "DIA"): lambda s: [(x, y[:1]) for x, y in all_codes(s, "DIA", 1)],
    ("next_drug", "", "MED"): lambda s: [(s[:i], [t]) for i, t in enumerate(s) if t[:3] == "MED"],
}


def cases_of(ward, split, ask):
    stays = [row["tokens"][1:] for row in ward.trajectories if row["split"] == split]
    return zip(*(case for stay in stays for case in ask(stay)), strict=True)


def by_task(sets):
    return {question.task: questions for questions in sets for question in questions}


def truth_of(answers, groups):
    return np.array([[bool(set(right) & set(group)) for group in groups] for right in answers])


@pytest.mark.parametrize(("task", "start", "kind"), TASKS)
def test_scores_equal_a_dense_computation(ward, noise, monkeypatch, task, start, kind):
    monkeypatch.setattr(cosines, "_CODES_AT_ONCE", 3)
    corpus = ward.corpus()
    model, questions = noise(corpus), by_task(code_questions(corpus, 10_000, 0))
    rows = score_codes(questions[task], model) + score_frequency(questions[task])
    found = {(row.model, row.setting, row.metric): row.value for row in rows if row.task == task}
    inputs, answers = cases_of(ward, "test", TASKS[task, start, kind])
    _, training_answers = cases_of(ward, "train", TASKS[task, start, kind])
    for lenience, length in LENGTHS.items():
        codes = [t for t in corpus.tokens if t[:3] == kind and not (length and ":" in t)]
        groups = [
            [c for c in codes if c[4:][:length] == p] for p in {c[4:][:length] for c in codes}
        ]
        stays, truth = normalize(model.embed(inputs).astype(float)), truth_of(answers, groups)
        summed = [sum(stays @ normalize([model[c]])[0] for c in group) for group in groups]
        frequencies = np.tile(truth_of(training_answers, groups).sum(axis=0), (len(truth), 1))
        for name, scores in (
            ("word2vec", np.transpose(summed).round(9)),
            ("frequency", frequencies),
        ):
            for metric, area in (("auroc", roc_auc_score), ("auprc", average_precision_score)):
                expected = area(truth.ravel(), scores.ravel())
                # Rounding decides whether stays with the same tokens in another order tie.
                assert found[name, start + lenience, metric] == pytest.approx(expected, abs=5e-4)


def test_tasks_that_the_data_cannot_answer_say_why(hospital, noise):
    for split in ("train", "test"):
        events = [("MED_A01AA01", None, None), ("MED_B01AA01", None, None)]
        hospital.admit(split, split, None, None, events)
    corpus = hospital.corpus()
    rows = [row for q in code_questions(corpus, 9, 0) for row in score_codes(q, noise(corpus))]
    assert all(row.value is None for row in rows)
    notes = {row.task: row.note for row in rows}
    assert notes["all_diagnoses"] == "no test stay holds a DIA token"
    assert "nothing but MED tokens" in notes["all_drugs"]
    assert "no times" in notes["next_drug"]


def test_next_code_cases_are_capped(ward):
    questions = by_task(code_questions(ward.corpus(), 40, 0))
    assert len(questions["next_drug"][0].inputs) == 40
