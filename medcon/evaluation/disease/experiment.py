"""Every contender on every task, as rows of the scorecard."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain

import numpy as np
import pyarrow as pa

from medcon.config import Settings
from medcon.embeddings import Embeddings
from medcon.evaluation.bootstrap import interval
from medcon.evaluation.disease.contenders import (
    HISTORY_LENGTH,
    Contender,
    Embedded,
    HistoryLength,
    TokenCounts,
    WeightedWindows,
)
from medcon.evaluation.disease.histories import Histories
from medcon.evaluation.disease.tasks import CONTEXTUAL, STATIC, Task, Variant, plan_tasks
from medcon.evaluation.disease.trial import Performance, Trial, shortfall
from medcon.evaluation.parallel import side_by_side
from medcon.evaluation.scores import SMALL_CELL, TOKEN_COUNTS, NotComputable, Score
from medcon.progress import step

PROTOCOL = "disease"
CONTROLS = (TOKEN_COUNTS, HISTORY_LENGTH)
_NO_INTERVAL = f"no interval: fewer than {SMALL_CELL} test patients with the disease, or without it"


@dataclass
class DiseaseResults:
    runs: int
    #: Per patient.
    events: np.ndarray
    visits: np.ndarray
    #: For each disease and question: the patients asked, and the positive ones.
    cohorts: dict[tuple[str, str], tuple[int, int]]
    rows: list[Score] = field(default_factory=list)
    #: By model, disease and setting.
    performances: dict[tuple[str, str, str], Performance] = field(default_factory=dict)


def evaluate_diseases(
    table: pa.Table, models: Mapping[str, Embeddings], settings: Settings
) -> DiseaseResults:
    """`table` holds the COLUMNS of a patient-level corpus."""
    histories = Histories(table)
    tasks, windows = plan_tasks(histories, settings)
    weighted, judge = WeightedWindows(windows, settings.disease), _Judge(histories, tasks, settings)
    with step("Predicting diseases with the controls"):
        judge.score(TokenCounts(weighted))
        judge.score(HistoryLength(windows))
    for name, model in models.items():
        judge.results.rows += _training_rows(name, model)
        for kind in (STATIC, CONTEXTUAL) if model.is_contextual else (STATIC,):
            with step(f"Predicting diseases with {name}'s {kind} vectors"):
                embedded = Embedded(name, model, kind, weighted)
                judge.score(embedded)
            cost = Score(name, "cost", PROTOCOL, kind, "embed_seconds", embedded.seconds)
            judge.results.rows.append(replace(cost, n=len(windows.sequences)))
    return judge.results


def _training_rows(name: str, model: Embeddings) -> Iterator[Score]:
    if (seconds := model.manifest.get("train_seconds")) is not None:
        yield Score(name, "cost", PROTOCOL, "training", "train_seconds", seconds)
    for metric, value in model.manifest.get("held_out", {}).items():
        yield Score(name, "language_model", PROTOCOL, "validation", metric, value)


class _Judge:
    """Controls come first, so that each model can be set against them on the same resamples."""

    def __init__(self, histories: Histories, tasks: list[Task], settings: Settings) -> None:
        runs, resamples = settings.disease.runs, settings.evaluate.resamples
        cohorts = {(t.target.name, t.question): _sizes(t.cases.labels) for t in tasks}
        self.results = DiseaseResults(
            runs, histories.sequences.lengths, histories.visit_count, cohorts
        )
        self._tasks = tasks
        possible = (task for task in tasks if not shortfall(task.cases))
        self._trials = {t: Trial(t.cases, runs, resamples, settings.seed) for t in possible}

    def score(self, contender: Contender) -> None:
        work = (
            partial(self._rows_or_reason, contender, task, variant)
            for task in self._tasks
            for variant in contender.variants
            if variant.question == task.question
        )
        self.results.rows += chain.from_iterable(side_by_side(work, contender.name))

    def _rows_or_reason(self, contender: Contender, task: Task, variant: Variant) -> list[Score]:
        blank = Score(contender.name, task.target.name, PROTOCOL, variant.setting, "auroc", None)
        try:
            return list(self._rows(contender, task, variant, blank))
        except NotComputable as reason:
            return [replace(blank, metric=name, note=str(reason)) for name in ("auroc", "f1")]

    def _rows(
        self, contender: Contender, task: Task, variant: Variant, blank: Score
    ) -> Iterator[Score]:
        if (trial := self._trials.get(task)) is None:
            raise NotComputable(shortfall(task.cases))
        scores, decay = contender.predict(task, trial, variant)
        performance = trial.judge(scores)
        self.results.performances[blank.model, blank.task, blank.setting] = performance
        patients, positives = _sizes(trial.labels[trial.test])
        row = replace(blank, n=patients, positives=positives)
        yield from (_estimate(row, *draws, trial) for draws in self._aurocs(row, variant).items())
        yield replace(row, metric="f1", value=performance.f1)
        if decay is not None:
            yield replace(row, metric="chosen_decay", value=decay)

    def _aurocs(self, row: Score, variant: Variant) -> dict[str, np.ndarray]:
        known, static = self.results.performances, variant._replace(vectors=STATIC).setting
        own = known[row.model, row.task, row.setting].auroc
        rivals = [] if row.model in CONTROLS else [(c, row.task, static) for c in CONTROLS]
        gaps = {f"auroc_minus_{key[0]}": own - known[key].auroc for key in rivals if key in known}
        return {"auroc": own, **gaps}


def _estimate(row: Score, metric: str, draws: np.ndarray, trial: Trial) -> Score:
    row = replace(row, metric=metric, value=float(draws[0]))
    if not trial.supports_intervals:
        return replace(row, note=_NO_INTERVAL)
    low, high = interval(draws)
    return replace(row, low=low, high=high)


def _sizes(labels: np.ndarray) -> tuple[int, int]:
    return len(labels), int(labels.sum())
