"""One disease and one question: the predictors' repeated runs, and their scores on test patients.

Training patients fit the predictors, and validation patients choose λ, the network's stopping
point and F1's threshold. Test patients' labels are read by `Trial.judge` alone.
"""

from dataclasses import dataclass

import numpy as np

from medcon.embeddings.vectors import unit_rows
from medcon.evaluation.bootstrap import PatientBootstrap
from medcon.evaluation.disease.histories import Cases
from medcon.evaluation.disease.lasso import FOLDS, Lasso, logits_of
from medcon.evaluation.disease.network import network_risks
from medcon.evaluation.log_loss import Features
from medcon.evaluation.metrics import auroc
from medcon.evaluation.scores import SMALL_CELL

#: Where a ROC curve is read.
FALSE_POSITIVE_RATES = np.linspace(0, 1, 101)
_LEAST_CASES = {"train": 2 * FOLDS, "validation": 1, "test": 1}


@dataclass(frozen=True, eq=False)
class Performance:
    """Means over the runs."""

    #: First on the test patients; then on resamples of them, which take the runs in turn.
    auroc: np.ndarray
    f1: float
    true_positive_rates: np.ndarray


def shortfall(cases: Cases) -> str:
    """Why the cases cannot support a trial, or "" if they can."""
    if len(cases.labels) and not cases.labels.any():
        hint = "check that it names both its ICD-9 and its ICD-10 codes, as copd=496+J44 does"
        return f"no patient has the target's codes at a visit to be predicted; {hint}"
    for split, least in _LEAST_CASES.items():
        if np.bincount(cases.labels[cases.split == split], minlength=2).min() < least:
            few = f"no {split} patient" if least == 1 else f"fewer than {least} training patients"
            return f"{few} with the disease, or without it"
    return ""


class Trial:
    """Predictors return a score per case and run, or per case where all runs would agree."""

    def __init__(self, cases: Cases, runs: int, resamples: int, seed: int) -> None:
        self.labels, self._seed = cases.labels, seed
        self.train, self.validation, self.test = (cases.split == name for name in _LEAST_CASES)
        self._subsets = self._draw_subsets(runs)
        patients, each = int(self.test.sum()), -(-resamples // runs)
        self._bootstraps = [PatientBootstrap(patients, each, seed + run) for run in range(runs)]

    @property
    def supports_intervals(self) -> bool:
        return bool(np.bincount(self.labels[self.test]).min() >= SMALL_CELL)

    def pdps(self, vectors: np.ndarray, disease: np.ndarray) -> np.ndarray:
        return unit_rows(vectors) @ unit_rows(disease[None]).T

    def lasso(self, features: Features) -> np.ndarray:
        features = self._standardise(features) if isinstance(features, np.ndarray) else features
        lasso = Lasso(features[self.train], self.labels[self.train])
        penalty, start = lasso.cross_validate(np.random.default_rng(self._seed))
        return logits_of(features, lasso.fit(penalty, self._subsets[self.train], start))

    def network(self, vectors: np.ndarray) -> np.ndarray:
        features = self._standardise(vectors)
        return network_risks(features, self.labels, self._subsets, self.validation, self._seed)

    def validation_auroc(self, scores: np.ndarray) -> float:
        labels = self.labels[self.validation]
        return float(np.mean([auroc(labels, run) for run in scores[self.validation].T]))

    def judge(self, scores: np.ndarray) -> Performance:
        runs = np.broadcast_to(scores, self._subsets.shape).T
        labels, tested = self.labels[self.test], runs[:, self.test]
        paired, patients = zip(self._bootstraps, tested, strict=True), np.arange(len(labels))
        areas = np.array([bootstrap.areas(labels, run, patients)[0] for bootstrap, run in paired])
        return Performance(
            np.r_[areas[:, 0].mean(), areas[:, 1:].ravel()],
            float(np.mean([self._f1(run) for run in scores.T])),
            np.mean([roc_curve(labels, run) for run in scores[self.test].T], axis=0),
        )

    def _f1(self, scores: np.ndarray) -> float:
        threshold = best_threshold(self.labels[self.validation], scores[self.validation])
        flagged, labels = scores[self.test] >= threshold, self.labels[self.test]
        return 2 * (flagged & labels).sum() / (flagged.sum() + labels.sum())

    def _draw_subsets(self, runs: int) -> np.ndarray:
        """Case by run: as large a share of each class as a fold of the cross-validation fits."""
        rng, subsets = np.random.default_rng(self._seed), np.zeros((len(self.labels), runs), bool)
        for side in (self.labels, ~self.labels):
            rows = np.flatnonzero(self.train & side)
            kept = np.arange(len(rows)) < len(rows) * (FOLDS - 1) // FOLDS
            subsets[rows] = rng.permuted(np.tile(kept, (runs, 1)), axis=1).T
        return subsets

    def _standardise(self, features: np.ndarray) -> np.ndarray:
        training = features[self.train]
        mean, deviation = training.mean(axis=0, dtype=float), training.std(axis=0, dtype=float)
        scale = np.where(deviation > 0, deviation, 1)
        return (features - mean.astype(np.float32)) / scale.astype(np.float32)


def best_threshold(labels: np.ndarray, scores: np.ndarray) -> float:
    """The score from which cases are flagged that gives the highest F1."""
    thresholds, hits, flagged = _sweep(labels, scores)
    return float(thresholds[np.argmax(hits / (flagged + labels.sum()))])


def roc_curve(labels: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """The true positive rate at each of FALSE_POSITIVE_RATES."""
    _, hits, flagged = _sweep(labels, scores)
    false, true = (np.r_[0, found / found[-1]] for found in (flagged - hits, hits))
    return np.interp(FALSE_POSITIVE_RATES, false, true)


def _sweep(labels: np.ndarray, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each distinct score from the highest, with the positives and the cases that reach it."""
    order = np.argsort(-scores)
    last = np.flatnonzero(np.r_[np.diff(scores[order]) != 0, True])
    return scores[order[last]], labels[order].cumsum()[last], last + 1
