"""Outcome prediction: the `paper` protocol's questions, and the ways to answer any question."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
from scipy.sparse import csr_array

from medcon.embeddings import Embeddings
from medcon.embeddings.vectors import unit_rows
from medcon.evaluation.corpus import Corpus, Stays
from medcon.evaluation.log_loss import Features
from medcon.evaluation.prefixes import Prefixes, inverse_frequencies, reciprocal
from medcon.evaluation.probe import Probe, fit_probe
from medcon.evaluation.scores import AGE_SEX, FREQUENCY, TOKEN_COUNTS
from medcon.tokens import OUTCOMES

#: The paper's P, in per cent: how much of a stay, after its demographics, a model is shown.
PERCENTS = (0, 10, 30, 60, 100)
SHARES = tuple(f"P{percent / 100:g}" for percent in PERCENTS)


@dataclass(frozen=True, eq=False)
class Cases:
    stays: Stays
    #: Which of the stays are asked about.
    rows: np.ndarray
    inputs: Prefixes
    labels: np.ndarray

    @cached_property
    def counts(self) -> csr_array:
        """Case by token, for the last variant of the inputs."""
        return self.inputs.counts(len(self.stays.sequences.tokens))


#: Makes the features of some cases, for one variant of their inputs.
FeaturesOf = Callable[[Cases, int], Features]


@dataclass(frozen=True, eq=False)
class Question:
    task: str
    protocol: str
    #: One name for each variant of the inputs.
    settings: tuple[str, ...]
    train: Cases
    validation: Cases
    test: Cases

    @property
    def obstacle(self) -> str:
        """Why the question cannot be answered, or nothing if it can."""
        if self.train.stays.visits["visit_id"].isna().any():
            return "outcomes belong to stays, and these trajectories are whole patients"
        if not len(self.train.labels) + len(self.test.labels):
            timed = ", with the times that this task needs" if self.protocol != "paper" else ""
            return f"no stay in the data records this outcome{timed}"
        for split, cases in (("training", self.train), ("test", self.test)):
            if not cases.labels.any():
                return f"no {split} stay has this outcome"
            if cases.labels.all():
                return f"every {split} stay has this outcome"
        return ""


def paper_questions(corpus: Corpus) -> Iterator[Question]:
    inputs = [(stays, shares_of_stays(stays)) for stays in corpus.splits]
    # A source with no follow-up knows of nobody who was alive 30 days on.
    knows_survivors = [(corpus.train.column(n) == 0).any() for n in ("dead", "died_in_hospital")]
    stand_ins = {"dead": "died_in_hospital"} if knows_survivors == [False, True] else {}
    for outcome in (stand_ins.get(name, name) for name in OUTCOMES):
        cases = (_recorded(stays, prefixes, outcome) for stays, prefixes in inputs)
        yield Question(outcome, "paper", SHARES, *cases)


def shares_of_stays(stays: Stays, without: str = "LBL") -> Prefixes:
    """For each P: the demographics, which lead a stay, and the first ⌊P·n⌋ of its other tokens."""
    shown = stays.sequences.keep(~stays.is_kind(without))
    demographics = stays.sequences.keep(stays.is_kind("DEM")).lengths
    starts, others = shown.offsets[:-1], shown.lengths - demographics
    return Prefixes(shown.ids, starts, starts + demographics + np.outer(PERCENTS, others) // 100)


def by_cosine(question: Question, contender: Embeddings) -> np.ndarray:
    """[variant, case]: d_neg / (d_neg + d_pos), with d = 1 - the cosine to an outcome's vector."""
    outcomes, scores = unit_rows(outcome_vectors(question, contender)), []
    for variant in range(len(question.settings)):
        stays = question.test.inputs.variant(variant).directions(contender)
        positive, negative = 1 - np.einsum("ij,kj->ki", stays, outcomes).astype(np.float64)
        scores.append(negative / np.maximum(negative + positive, 1e-12))
    return np.array(scores)


def outcome_vectors(question: Question, contender: Embeddings) -> np.ndarray:
    """The outcome's two tokens if they were trained, or the mean training stay of each side."""
    if question.protocol == "paper" and question.task in OUTCOMES:
        vectors, counts = contender.lookup(OUTCOMES[question.task])
        if counts.all():
            return vectors
    counts, labels = question.train.counts, question.train.labels
    sides = np.array([labels / labels.sum(), ~labels / (~labels).sum()], np.float32)
    # A mean of weighted means is one weighted sum of the tokens, so no stay needs its vector.
    weights = inverse_frequencies(contender)
    return (sides * reciprocal(counts @ weights)) @ counts * weights @ contender.vectors


def by_probe(question: Question, contender: Embeddings) -> np.ndarray:
    """[variant, case]: the risk, from a logistic regression on the stays' vectors.

    The paper's weights all but drop common tokens, which often carry the risk. So the plain mean
    is tried too, and the validation patients choose.
    """
    evenly = replace(contender, counts=np.minimum(contender.counts, 1))
    poolings = partial(_pooled, evenly), partial(_pooled, contender)
    return np.array([_risks(question, poolings, v) for v in range(len(question.settings))])


def by_controls(question: Question) -> dict[str, np.ndarray]:
    """[variant, case] for each control that needs no vectors."""
    variants, shape = range(len(question.settings)), question.test.inputs.ends.shape
    return {
        TOKEN_COUNTS: np.array([_risks(question, [_log_counts], v) for v in variants]),
        AGE_SEX: np.broadcast_to(_risks(question, [_age_and_sex], 0), shape),
        FREQUENCY: np.full(shape, question.train.labels.mean()),
    }


def _recorded(stays: Stays, inputs: Prefixes, outcome: str) -> Cases:
    values = stays.column(outcome)
    rows = np.flatnonzero(~np.isnan(values))
    return Cases(stays, rows, inputs.take(rows), values[rows] == 1)


def _risks(question: Question, choices: Sequence[FeaturesOf], variant: int) -> np.ndarray:
    """From whichever choice of features has the lowest loss on the validation patients."""

    def fit(features: FeaturesOf) -> tuple[Probe, float, FeaturesOf]:
        train, held_out = question.train, question.validation
        fitted = features(train, variant), train.labels
        return *fit_probe(*fitted, features(held_out, variant), held_out.labels), features

    probe, _, features = min(map(fit, choices), key=lambda found: found[1])
    return probe.risks(features(question.test, variant))


def _pooled(contender: Embeddings, cases: Cases, variant: int) -> Features:
    vectors = cases.inputs.variant(variant).directions(contender)
    vectors *= np.sqrt(contender.dim)
    return vectors


def _log_counts(cases: Cases, variant: int) -> Features:
    is_last = variant == len(cases.inputs.ends) - 1
    counts = (cases if is_last else replace(cases, inputs=cases.inputs.variant(variant))).counts
    return csr_array((np.log1p(counts.data), counts.indices, counts.indptr), counts.shape)


def _age_and_sex(cases: Cases, variant: int) -> Features:
    """Sex, and age as a line that may bend every twenty years."""
    age, sex = (cases.stays.column(name)[cases.rows] for name in ("age", "sex"))
    bends = [np.maximum(np.nan_to_num(age) - knot, 0) / 10 for knot in range(0, 100, 20)]
    return np.column_stack([*bends, np.isnan(age), sex == "F", sex == "M"]).astype(np.float32)
