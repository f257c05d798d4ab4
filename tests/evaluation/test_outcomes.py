from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.distance import cosine

from medcon.evaluation.bootstrap import PatientBootstrap
from medcon.evaluation.comparison import TOO_FEW, Comparison, reliability
from medcon.evaluation.metrics import auroc
from medcon.evaluation.outcomes import by_controls, by_cosine, by_probe, paper_questions
from medcon.evaluation.prospective import prospective_questions


def inputs(question, variant=0):
    prefixes, tokens = question.test.inputs, question.test.stays.sequences.tokens
    spans = zip(prefixes.starts, prefixes.ends[variant], strict=True)
    return [[tokens[i] for i in prefixes.ids[start:end]] for start, end in spans]


def prospective(hospital):
    questions = prospective_questions(hospital.corpus(counted=("test",)))
    return {(question.task, *question.settings): question for question in questions}


def test_without_follow_up_the_death_in_question_is_that_in_hospital(hospital):
    hospital.admit("a", "train", 0, 9, [("DEM_F", 0, 0)], dead=True, died_in_hospital=True)
    hospital.admit("b", "train", 0, 9, [("DEM_F", 0, 0)], died_in_hospital=False)
    assert next(paper_questions(hospital.corpus())).task == "died_in_hospital"
    hospital.admit("c", "train", 0, 9, [("DEM_F", 0, 0)], dead=False, died_in_hospital=False)
    assert next(paper_questions(hospital.corpus())).task == "dead"


def test_a_share_keeps_demographics_and_rounds_the_rest_down(hospital):
    labs = [f"LAB_{n}" for n in range(9)]
    events = [(token, 0, 0) for token in ["LBL_DEAD", "DEM_F", "DEM_ELDER", *labs]]
    hospital.admit("a", "test", 0, 9, events, dead=True)
    question = next(paper_questions(hospital.corpus(counted=("test",))))
    expected = [[["DEM_F", "DEM_ELDER", *labs[:n]]] for n in (0, 0, 2, 5, 9)]
    assert [inputs(question, variant) for variant in range(5)] == expected


def test_prospective_inputs_hold_what_was_known_and_nothing_else(hospital):
    earlier = [("LBL_READM", None, 10), ("DIA_OLD", None, 10)]
    stay = [("DEM_F", None, 100), ("DIA_NEW", None, 300), ("MED_UNTIMED", None, None)]
    stay += [("LAB_LATE", 123, 126), ("LAB_ON_THE_HOUR", 123.5, 124)]
    hospital.admit("a", "test", 100, 300, stay, died_in_hospital=False, readmitted=False)
    hospital.admit("a", "test", 0, 10, earlier, died_in_hospital=False, readmitted=True)
    hospital.admit("b", "test", 0, 5, [("DIA_OTHER", None, 5)])
    questions, at_24 = prospective(hospital), ["DIA_OLD", "DEM_F", "LAB_ON_THE_HOUR"]
    assert inputs(questions["died_in_hospital", "24h"]) == [at_24]
    assert inputs(questions["died_in_hospital", "48h"]) == [[*at_24, "LAB_LATE"]]
    at_discharge = [["DIA_OLD"], [*at_24, "LAB_LATE", "DIA_NEW", "MED_UNTIMED"]]
    assert inputs(questions["readmitted", "discharge"]) == at_discharge


def test_only_patients_whose_outcome_is_open_are_asked_about(hospital):
    def admit(name, end, died, **fields):
        events = [(f"DEM_{name}", None, 0)]
        outcomes = {"died_in_hospital": died, "readmitted": False}
        hospital.admit(name, "test", 0, end, events, **outcomes, **fields)

    admit("GONE", 20, False)
    admit("DEAD_BY_THEN", 30, True, died_in_hospital_known_at=22)
    admit("DIES_LATER", 30, True)
    questions = prospective(hospital)
    assert inputs(questions["died_in_hospital", "24h"]) == [["DEM_DIES_LATER"]]
    assert inputs(questions["readmitted", "discharge"]) == [["DEM_GONE"]]
    assert "no stay in the data records" in questions["long_stay", "24h"].obstacle


@pytest.mark.parametrize("trained_outcomes", [True, False])
def test_the_cosine_score_is_the_papers(ward, noise, trained_outcomes):
    corpus = ward.corpus()
    model, question = noise(corpus), next(paper_questions(corpus))
    dead, alive = model["LBL_DEAD"], model["LBL_ALIVE"]
    if not trained_outcomes:
        stays = model.embed(corpus.train.sequences)
        dead, alive = (stays[corpus.train.column("dead") == side].mean(axis=0) for side in (1, 0))
        model = replace(model, counts=model.counts * ["LBL" not in t for t in model.tokens])
    stays = model.embed(inputs(question, 3))
    expected = [cosine(v, alive) / (cosine(v, alive) + cosine(v, dead)) for v in stays]
    np.testing.assert_allclose(by_cosine(question, model)[3], expected, atol=1e-5)


def test_probe_and_counts_find_a_planted_cause_that_age_and_sex_cannot(ward, noise):
    corpus = ward.corpus()
    question = next(prospective_questions(corpus))
    risks = by_controls(question) | {"probe": by_probe(question, noise(corpus))}
    areas = {name: auroc(question.test.labels, scores[0]) for name, scores in risks.items()}
    assert areas["token_counts"] > 0.9 and areas["probe"] > 0.75
    assert areas["age_sex"] < 0.65 and areas["frequency"] == 0.5


def test_differences_are_paired_and_small_groups_are_withheld(ward):
    corpus = ward.corpus()
    question = next(paper_questions(corpus))
    scores = question.test.labels + np.random.default_rng(0).normal(0, 1, len(question.test.rows))
    bootstrap = PatientBootstrap(corpus.test.patient_count, 200, 0)
    comparison = Comparison(question, "P1", bootstrap, slice(None))
    rows = comparison.discrimination({"glove": scores, "ppmi": 2 * scores})
    glove = {row.metric: row for row in rows if row.model == "glove"}
    assert glove["auroc"].low < glove["auroc"].value < glove["auroc"].high
    assert glove["auroc_minus_ppmi"].low == glove["auroc_minus_ppmi"].high == 0

    groups = {r.setting: r for r in comparison.by_group({"glove": scores}) if r.metric == "auroc"}
    women = corpus.test.column("sex") == "F"
    assert groups["P1/sex: F"].value == auroc(question.test.labels[women], scores[women])
    small = groups["P1/race: x"]
    assert (small.value, small.n, small.positives, small.note) == (None, None, None, TOO_FEW)


def test_whole_patients_have_no_outcomes(ward):
    for row in ward.trajectories:
        row["visit_id"] = None
    assert "whole patients" in next(paper_questions(ward.corpus())).obstacle


def test_reliability_bins_by_risk():
    risks = np.repeat([0.2, 0.6], 30)
    labels = np.concatenate([np.arange(30) < 3, np.arange(30) < 21])
    np.testing.assert_allclose(reliability(labels, risks), [[0.2, 0.6], [0.1, 0.7], [30, 30]])


def test_the_training_sample_takes_whole_patients_in_any_row_order(ward):
    sample = ward.corpus(limit=50).train.visits
    everyone = ward.corpus().train.visits
    assert 50 <= len(sample) <= 51
    assert everyone["subject_id"].isin(sample["subject_id"]).sum() == len(sample)
    ward.trajectories.reverse()
    assert ward.corpus(limit=50).train.visits.equals(sample)
