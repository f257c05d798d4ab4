import re
from itertools import permutations

import pytest

from medcon.evaluation.comparison import TOO_FEW
from medcon.evaluation.scorecard import Scorecard
from medcon.evaluation.scores import Score
from medcon.report.advice import advice
from medcon.report.blocks import count_text
from medcon.report.verdict import answer, topics

WHERE = "long_stay", "prospective", "24h/probe"


def judge(low, high, note=""):
    areas = {"glove": 0.7, "word2vec": 0.8, "random": 0.5, "token_counts": 0.78}
    scores = [Score(model, *WHERE, "auroc", area, note=note) for model, area in areas.items()]
    scores.append(Score("word2vec", *WHERE, "auroc_minus_token_counts", 0.02, low, high))
    return list(topics(Scorecard(scores), test_patients=100))


@pytest.mark.parametrize(
    ("low", "high", "reading", "word"),
    [(0.01, 0.03, "ahead", "Yes."), (-0.01, 0.05, "unclear", "Not here.")],
)
def test_a_model_is_ahead_only_if_its_paired_interval_says_so(low, high, reading, word):
    judged = judge(low, high)
    (match,) = judged[0].matches
    assert (match.model, match.rival, match.reading) == ("word2vec", "token_counts", reading)
    assert answer(judged, 100).startswith(word)


def test_a_control_that_wins_is_named():
    scores = {"glove": 0.2, "fasttext": 0.3, "fasttext-untrained": 0.6, "random": 0.01}
    rows = [Score(m, "neighbours", "intrinsic", "MED", "precision", v) for m, v in scores.items()]
    sentence = list(topics(Scorecard(rows), 100))[1].sentence
    assert "fasttext-untrained beats the best model on 1 of 1 task" in sentence


def areas(**centres):
    """AUROCs with intervals of ±0.03, and paired differences with intervals of ±0.01."""
    rows = [Score(m, *WHERE, "auroc", x, x - 0.03, x + 0.03) for m, x in centres.items()]
    for (model, x), (other, y) in permutations(centres.items(), 2):
        rows.append(Score(model, *WHERE, f"auroc_minus_{other}", x - y, x - y - 0.01, x - y + 0.01))
    return list(topics(Scorecard(rows), 100))


@pytest.mark.parametrize(("model", "counts"), [(0.514, 0.462), (0.462, 0.514)])
def test_nobody_wins_at_chance(model, counts):
    topic = areas(bert=model, token_counts=counts)[0]
    assert topic.matches[0].reading == "unclear"
    assert topic.sentence == "No model is clearly ahead of the best control."


def test_without_a_paired_interval_their_own_must_not_overlap():
    def reading(x):
        centres = {"glove": x, "ppmi": 0.7}
        rows = [Score(m, *WHERE, "auroc", x, x - 0.03, x + 0.03) for m, x in centres.items()]
        return next(topics(Scorecard(rows), 100)).matches[0].reading

    assert list(map(reading, (0.63, 0.65, 0.75, 0.77))) == ["behind", "unclear", "unclear", "ahead"]


@pytest.mark.parametrize(
    ("glove", "bert", "counts", "expected"),
    [
        (0.7, 0.8, 0.7, "bert, which is ahead of token_counts on 1 of 1 task.$"),
        (0.8, 0.795, 0.7, "glove, which .* not clearly better than bert.$"),
        (0.7, 0.705, 0.7, "None: use token_counts"),
        (0.5, 0.514, 0.462, "None. .* no better than chance"),
    ],
)
def test_the_advice_on_predicting(glove, bert, counts, expected):
    given = advice(areas(glove=glove, bert=bert, token_counts=counts))
    assert re.match(expected, given["To predict outcomes"])
    assert given["To find related codes"] == "This corpus cannot tell."


@pytest.mark.parametrize(
    ("fasttext", "word2vec", "ppmi", "expected"),
    [
        (0.255, 0.099, 0.061, "word2vec, which is ahead of ppmi .* fasttext is set aside"),
        (0.3, 0.099, 0.061, "fasttext, which is ahead of ppmi on 1 of 1 task.$"),
        (0.255, 0.06, 0.061, "None: use ppmi"),
        (0.255, 0.006, 0.007, "None. No model has clearly learnt"),
    ],
)
def test_the_advice_on_related_codes_gives_no_credit_for_spelling(
    fasttext, word2vec, ppmi, expected
):
    scores = {"fasttext": fasttext, "word2vec": word2vec, "ppmi": ppmi}
    scores |= {"fasttext-untrained": 0.264, "random": 0.005}
    rows = [Score(m, "neighbours", "intrinsic", "MED", "precision", v) for m, v in scores.items()]
    assert re.match(expected, advice(topics(Scorecard(rows), 100))["To find related codes"])


def test_too_few_patients_get_no_verdict():
    topic = judge(None, None, note=f"no interval: {TOO_FEW}")[0]
    assert not topic.matches and TOO_FEW in topic.sentence


def test_small_counts_are_hidden():
    assert [count_text(n) for n in (0, 1, 10, 11, 1200)] == ["0", "<11", "<11", "11", "1,200"]
