"""The first paper's whole evaluation, as independent pieces of work that share the cores."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from itertools import chain, product

import numpy as np

from medcon.config import Settings
from medcon.embeddings import Embeddings
from medcon.evaluation import codes, intrinsic, outcomes
from medcon.evaluation.bootstrap import PatientBootstrap
from medcon.evaluation.comparison import Comparison, reliability
from medcon.evaluation.contenders import score_coverage
from medcon.evaluation.corpus import Corpus
from medcon.evaluation.intrinsic import Knowledge
from medcon.evaluation.known_pairs import Pair
from medcon.evaluation.maps import stay_map
from medcon.evaluation.outcomes import Question
from medcon.evaluation.parallel import side_by_side
from medcon.evaluation.prospective import prospective_questions
from medcon.evaluation.rate_reduction import main_classes
from medcon.evaluation.results import Results
from medcon.evaluation.scores import (
    AGE_SEX,
    FREQUENCY,
    TOKEN_COUNTS,
    NotComputable,
    Score,
    is_control,
)
from medcon.terminology.hierarchy import TERMINOLOGIES, clinical_categories
from medcon.tokens import kind_of

Work = Callable[[], Results]


def gather_knowledge(
    corpus: Corpus, conditions: Mapping[str, str], pairs: Mapping[str, Sequence[Pair]]
) -> Knowledge:
    """`conditions` are those planted in synthetic data, by token."""
    categories = {kind: clinical_categories(corpus.tokens, kind) for kind in TERMINOLOGIES}
    diagnoses = {token: name for token, name in conditions.items() if kind_of(token) == "DIA"}
    planted = {"planted": diagnoses} if diagnoses else {}
    classes = {kind: main_classes(corpus, kind) for kind in TERMINOLOGIES}
    return Knowledge({**planted, **categories}, classes, pairs)


def evaluate(
    corpus: Corpus, contenders: Sequence[Embeddings], knowledge: Knowledge, settings: Settings
) -> Results:
    results = Results([score for c in contenders for score in score_coverage(c, corpus)])
    work = chain(
        _outcome_work(corpus, contenders, settings),
        _code_work(corpus, contenders, settings),
        _intrinsic_work(corpus, contenders, knowledge, settings),
    )
    for part in side_by_side(work, "Evaluating"):
        results.add(part)
    return results


def _outcome_work(
    corpus: Corpus, contenders: Sequence[Embeddings], settings: Settings
) -> Iterator[Work]:
    resamples = settings.evaluate.resamples
    bootstrap = PatientBootstrap(corpus.test.patient_count, resamples, settings.seed)
    for question in (*prospective_questions(corpus), *outcomes.paper_questions(corpus)):
        yield partial(_answer, question, contenders, bootstrap)
        for contender in contenders:
            if question.protocol == "paper" and not is_control(contender.model):
                yield partial(_map_stays, question, contender, settings)


def _code_work(
    corpus: Corpus, contenders: Sequence[Embeddings], settings: Settings
) -> Iterator[Work]:
    for questions in codes.code_questions(corpus, settings.evaluate.next_code_cases, settings.seed):
        for contender in contenders:
            yield partial(_scores_of, codes.score_codes, questions, contender)
        yield partial(_scores_of, codes.score_frequency, questions)


def _intrinsic_work(
    corpus: Corpus, contenders: Sequence[Embeddings], knowledge: Knowledge, settings: Settings
) -> Iterator[Work]:
    other_kinds = sorted({kind_of(token) for token in corpus.tokens} - {*TERMINOLOGIES, "LBL"})
    for contender in contenders:
        yield partial(intrinsic.score_neighbours, contender, knowledge, settings.seed)
        for kind in [*TERMINOLOGIES, *([] if is_control(contender.model) else other_kinds)]:
            yield partial(intrinsic.score_map, contender, kind, knowledge, settings)
        for kind in TERMINOLOGIES:
            yield partial(intrinsic.score_hierarchy, contender, kind, settings)


def _scores_of(task: Callable[..., list[Score]], *arguments: object) -> Results:
    return Results(task(*arguments))


def _answer(
    question: Question, contenders: Sequence[Embeddings], bootstrap: PatientBootstrap
) -> Results:
    methods = {"": outcomes.by_cosine}
    if question.protocol == "prospective":
        methods = {"/probe": outcomes.by_probe, "/cosine": outcomes.by_cosine}
    if question.obstacle:
        models = [*(c.model for c in contenders), TOKEN_COUNTS, AGE_SEX, FREQUENCY]
        settings = map("".join, product(question.settings, methods))
        skipped = partial(Score, value=None, note=question.obstacle)
        rows = product(models, [question.task], [question.protocol], settings, ("auroc", "auprc"))
        return Results([skipped(*row) for row in rows])
    results, controls = Results(), outcomes.by_controls(question)
    for suffix, method in methods.items():
        predictions = {c.model: method(question, c) for c in contenders} | controls
        for variant, setting in enumerate(question.settings):
            comparison = Comparison(question, setting + suffix, bootstrap, slice(None))
            results.add(_compare(comparison, {m: p[variant] for m, p in predictions.items()}))
    return results


def _compare(comparison: Comparison, predictions: dict[str, np.ndarray]) -> Results:
    results, setting = Results(comparison.discrimination(predictions)), comparison.setting
    is_risk = setting.endswith("/probe")
    if is_risk or setting == outcomes.SHARES[-1]:
        results.scores += comparison.by_group(predictions)
    if is_risk:
        results.scores += comparison.calibration(predictions)
    if is_risk and comparison.has_enough:
        for model, risks in predictions.items():
            key = model, comparison.question.task, setting
            results.calibration[key] = reliability(comparison.labels, risks)[:2]
    return results


def _map_stays(question: Question, contender: Embeddings, settings: Settings) -> Results:
    key = contender.model, question.task
    try:
        found = stay_map(question, contender, settings.evaluate.tsne_iterations, settings.seed)
    except NotComputable as reason:
        return Results(stay_maps={key: str(reason)})
    return Results(stay_maps={key: found})
