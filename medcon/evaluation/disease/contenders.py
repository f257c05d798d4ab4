"""How a model or a control turns a task's feature windows into scores."""

import time
from typing import NamedTuple, Protocol

import numpy as np

from medcon.config.disease import Disease
from medcon.embeddings import Embeddings
from medcon.evaluation.disease import features
from medcon.evaluation.disease.features import CLOCK, Weighting
from medcon.evaluation.disease.histories import FeatureWindows
from medcon.evaluation.disease.tasks import CONTEXTUAL, CONTROL_VARIANTS, VARIANTS, Task, Variant
from medcon.evaluation.disease.trial import Trial
from medcon.evaluation.scores import TOKEN_COUNTS, NotComputable, needs

HISTORY_LENGTH = "history_length"
#: Validation patients choose λ among these and the configured one.
_OTHER_DECAYS = (0.0, 2.0, 10.0)


class Prediction(NamedTuple):
    scores: np.ndarray
    #: The λ that validation patients chose, if they were asked.
    decay: float | None = None


class Contender(Protocol):
    name: str
    variants: tuple[Variant, ...]

    def predict(self, task: Task, trial: Trial, variant: Variant) -> Prediction: ...


class WeightedWindows:
    """The feature windows, with each position's weight under every weighting."""

    def __init__(self, windows: FeatureWindows, settings: Disease) -> None:
        self.sequences = windows.sequences
        self.decays = sorted({settings.decay, *_OTHER_DECAYS})
        self.named: dict[str, Weighting] = {"decay": settings.decay, "flat": 0.0, CLOCK: CLOCK}
        self.has_times = not np.isnan(windows.age_in_days).all()
        weightings: list[Weighting] = [*self.decays, CLOCK]
        half_life = settings.half_life_days
        self.weights = {w: features.weights_of(windows, w, half_life) for w in weightings}


class HistoryLength:
    """Only a positive patient's history is cut early, so its length alone may tell the label."""

    name = HISTORY_LENGTH
    variants: tuple[Variant, ...] = CONTROL_VARIANTS

    def __init__(self, windows: FeatureWindows) -> None:
        self._lengths = features.history_lengths(windows)

    def predict(self, task: Task, trial: Trial, variant: Variant) -> Prediction:
        return Prediction(trial.lasso(self._lengths[task.rows]))


class TokenCounts:
    """Counts under the same weights as the vectors that they are compared with."""

    name = TOKEN_COUNTS
    variants: tuple[Variant, ...] = CONTROL_VARIANTS

    def __init__(self, windows: WeightedWindows) -> None:
        self._tokens = windows.sequences.tokens
        self._counts = {
            name: features.log_counts(windows.sequences, windows.weights[windows.named[name]])
            for name in {variant.weighting for variant in self.variants}
        }

    def predict(self, task: Task, trial: Trial, variant: Variant) -> Prediction:
        counts = self._counts[variant.weighting][task.rows]
        columns = features.commonest_tokens(counts, self._tokens, trial.train)
        return Prediction(trial.lasso(counts[:, columns]))


class Embedded:
    """One model's static or contextual vectors, summed over each window."""

    def __init__(self, name: str, model: Embeddings, kind: str, windows: WeightedWindows) -> None:
        self.name, self._model, self._windows = name, model, windows
        self.variants = tuple(variant._replace(vectors=kind) for variant in VARIANTS)
        summed = features.contextual_sums if kind == CONTEXTUAL else features.static_sums
        began = time.perf_counter()
        sums = summed(windows.sequences, list(windows.weights.values()), model)
        self.seconds = time.perf_counter() - began
        self._sums = dict(zip(windows.weights, sums, strict=True))

    def predict(self, task: Task, trial: Trial, variant: Variant) -> Prediction:
        needs(variant.weighting != CLOCK or self._windows.has_times, "the events have no times")
        if variant.weighting != "tuned":
            weighting = self._windows.named[variant.weighting]
            return Prediction(self._scores(task, trial, variant.predictor, weighting))
        tried = {d: self._scores(task, trial, variant.predictor, d) for d in self._windows.decays}
        best = max(tried, key=lambda decay: trial.validation_auroc(tried[decay]))
        return Prediction(tried[best], best)

    def _scores(self, task: Task, trial: Trial, predictor: str, weighting: Weighting) -> np.ndarray:
        vectors = self._sums[weighting][task.rows]
        needs(vectors.any(), "no token of the histories has a vector")
        if predictor != "pdps":
            return trial.lasso(vectors) if predictor == "lasso" else trial.network(vectors)
        if (disease := task.target.vector(self._model)) is None:
            raise NotComputable("the disease has no vector")
        return trial.pdps(vectors, disease)
