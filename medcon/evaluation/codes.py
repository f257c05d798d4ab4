"""Code prediction: all of a stay's codes of one kind, its main diagnosis, and its next code."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import product

import numpy as np
from scipy.sparse import csc_array, csr_array

from medcon.embeddings import Embeddings
from medcon.evaluation.corpus import Corpus, Stays
from medcon.evaluation.cosines import Cosines
from medcon.evaluation.micro import MicroCurve
from medcon.evaluation.outcomes import SHARES, shares_of_stays
from medcon.evaluation.prefixes import Prefixes
from medcon.evaluation.scores import FREQUENCY, Score
from medcon.tokens import code_of, is_mapped, kind_of

#: How many leading characters of a code must match; all of them, for None.
LENIENCES = {"1L": 1, "2L": 2, "3L": 3, "4L": 4, "exact": None}
ALL_CODES = {"all_diagnoses": "DIA", "all_procedures": "PRO", "all_drugs": "MED"}
ONE_CODE = {"main_diagnosis": "DIA", "next_procedure": "PRO", "next_drug": "MED"}
_SETS = (
    ["all_diagnoses", "main_diagnosis"],
    ["all_procedures"],
    ["all_drugs"],
    ["next_procedure"],
    ["next_drug"],
)

#: By task and setting.
_Curves = dict[tuple[str, str], MicroCurve]


@dataclass(frozen=True, eq=False)
class CodeQuestion:
    task: str
    #: The start of the setting, for each of the inputs' last variants.
    settings: tuple[str, ...]
    inputs: Prefixes
    #: Case by token: the right answers, for test and for training stays.
    answers: csr_array
    training_answers: csr_array
    #: For each lenience, token by group.
    groups: dict[str, csc_array]
    #: Why the question cannot be answered, or nothing if it can.
    obstacle: str = ""


def code_questions(corpus: Corpus, most_cases: int, seed: int) -> Iterator[list[CodeQuestion]]:
    """In sets that share their inputs and their groups, and so their cosines."""
    groups = {kind: _groups(corpus.tokens, kind) for kind in ALL_CODES.values()}

    def ask(task: str, kind: str) -> CodeQuestion:
        (_, training), (inputs, answers) = (
            _next_codes(stays, kind, most_cases, seed)
            if task.startswith("next")
            else _codes_of_stays(stays, kind, first_only=task in ONE_CODE)
            for stays in (corpus.train, corpus.test)
        )
        settings = tuple(f"{share}/" for share in SHARES) if task in ALL_CODES else ("",)
        obstacle = _obstacle(corpus.test, kind, inputs, needs_times=task.startswith("next"))
        return CodeQuestion(task, settings, inputs, answers, training, groups[kind], obstacle)

    for tasks in _SETS:
        yield [ask(task, (ALL_CODES | ONE_CODE)[task]) for task in tasks]


def score_codes(questions: Sequence[CodeQuestion], contender: Embeddings) -> list[Score]:
    """A group's score is the sum of its members' cosines, so its vector sums their directions."""
    cosines = Cosines(questions[0].inputs, contender)
    curves: _Curves = {}
    for lenience, groups in questions[0].groups.items():
        asked = {
            (q.task, start + lenience): (variant, truth)
            for q in questions
            if (truth := _answerable(q, groups)) is not None
            for variant, start in enumerate(q.settings, start=-len(q.settings))
        }
        if asked:
            found = cosines.curves(groups.T @ contender.unit_vectors, list(asked.values()))
            curves |= zip(asked, found, strict=True)
    return [row for q in questions for row in _rows(q, contender.model, curves)]


def score_frequency(questions: Sequence[CodeQuestion]) -> list[Score]:
    """The control that ignores the patient: a group scores how often it was right in training."""
    curves: _Curves = {}
    for q, (lenience, groups) in product(questions, questions[0].groups.items()):
        if (truth := _answerable(q, groups)) is not None:
            frequencies = np.diff(_truth(q.training_answers, groups).indptr).astype(np.float32)
            curve = MicroCurve(np.repeat(frequencies, np.diff(truth.indptr)))
            curve.add_repeated(frequencies, truth.shape[0])
            curves |= {(q.task, start + lenience): curve for start in q.settings}
    return [row for q in questions for row in _rows(q, FREQUENCY, curves)]


def _answerable(question: CodeQuestion, groups: csc_array) -> csc_array | None:
    """The right answers, unless there is no wrong one or no right one."""
    truth = _truth(question.answers, groups)
    is_mixed = 0 < truth.nnz < truth.shape[0] * truth.shape[1]
    return truth if is_mixed and not question.obstacle else None


def _rows(question: CodeQuestion, model: str, curves: _Curves) -> list[Score]:
    reason = question.obstacle or "at this lenience, no mapped code or every one is a right answer"
    rows: list[Score] = []
    metrics = "auroc", "auprc"
    for lenience, start in product(LENIENCES, question.settings):
        score = partial(Score, model, question.task, "paper", start + lenience)
        if curve := curves.get((question.task, start + lenience)):
            score = partial(score, n=len(question.inputs), positives=curve.positives)
            rows += map(score, metrics, curve.areas())
        else:
            rows += [score(metric, None, note=reason) for metric in metrics]
    return rows


def _codes_of_stays(stays: Stays, kind: str, first_only: bool) -> tuple[Prefixes, csr_array]:
    """The stays that have the kind: their other tokens, and their codes of that kind."""
    codes = stays.sequences.keep(stays.is_kind(kind))
    rows = np.flatnonzero(codes.lengths)
    inputs, codes = shares_of_stays(stays, without=kind).take(rows), codes.take(rows)
    if first_only:
        codes = codes.keep(codes.positions == 0)
    return inputs, _indicator(codes.rows, codes.ids, (len(rows), len(codes.tokens)))


def _next_codes(stays: Stays, kind: str, most: int, seed: int) -> tuple[Prefixes, csr_array]:
    """For occurrences of the kind: all that precedes each in its stay, and its code."""
    sequences, positions = stays.sequences, np.flatnonzero(stays.is_kind(kind))
    positions = positions[~np.isnat(stays.times[positions])]
    if len(positions) > most:
        positions = np.sort(np.random.default_rng(seed).choice(positions, most, replace=False))
    inputs = Prefixes(sequences.ids, sequences.offsets[sequences.rows[positions]], positions[None])
    shape = len(positions), len(sequences.tokens)
    return inputs, _indicator(np.arange(len(positions)), sequences.ids[positions], shape)


def _obstacle(test: Stays, kind: str, inputs: Prefixes, needs_times: bool) -> str:
    if not test.is_kind(kind).any():
        return f"no test stay holds a {kind} token"
    if needs_times and not len(inputs):
        return f"{kind} tokens have no times, so none comes next"
    if not (inputs.ends > inputs.starts).any():
        return f"the stays hold nothing but {kind} tokens to predict from"
    return ""


def _groups(tokens: Sequence[str], kind: str) -> dict[str, csc_array]:
    """An unmapped code's prefix means nothing, so it takes part in the exact match alone."""
    groups = {}
    for lenience, length in LENIENCES.items():
        prefixes = {
            row: code_of(token)[:length]
            for row, token in enumerate(tokens)
            if kind_of(token) == kind and (length is None or is_mapped(token))
        }
        names, columns = np.unique(list(prefixes.values()), return_inverse=True)
        shape = len(tokens), len(names)
        groups[lenience] = _indicator(np.array(list(prefixes), int), columns, shape).tocsc()
    return groups


def _indicator(rows: np.ndarray, columns: np.ndarray, shape: tuple[int, int]) -> csr_array:
    return csr_array((np.ones(len(rows), np.float32), (rows, columns)), shape=shape)


def _truth(answers: csr_array, groups: csc_array) -> csc_array:
    """Case by group, with an entry wherever any member is a right answer."""
    return (answers @ groups).tocsc()
