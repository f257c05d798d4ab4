"""The report's section on next-visit disease prediction: the second paper's tables and figures."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from medcon.evaluation.comparison import TOO_FEW
from medcon.evaluation.disease import DiseaseResults
from medcon.evaluation.disease.experiment import CONTROLS, PROTOCOL
from medcon.evaluation.disease.histories import ONSET, RECURRENCE
from medcon.evaluation.disease.tasks import CONTEXTUAL, STATIC, VARIANTS, Variant
from medcon.evaluation.disease.trial import FALSE_POSITIVE_RATES
from medcon.evaluation.scorecard import Figure, Scorecard
from medcon.evaluation.scores import SMALL_CELL, Score
from medcon.report.blocks import Block, Cell, Note, Picture, Section, Table, count_text, score_cell
from medcon.report.drawing import line_style, panels, picture
from medcon.report.tables import score_table, shown, values
from medcon.report.verdict import NEXT_VISIT, Topic, judge

_MAIN = Variant(ONSET, "decay", "lasso")
_LEAD = (
    "From the visits before it, will a disease be coded for the first time at a patient's next "
    "visit? Figures are means over the runs ({runs}), on test patients; 95% intervals resample "
    "those patients. Only a positive patient's history is cut early, so its length is a control."
)
_PREDICTORS = {"lasso": "lasso", "network": "the small network", "pdps": "PDPS"}
_WEIGHTINGS = {
    "decay": "with time decay",
    "flat": "without time decay",
    "tuned": "with λ chosen on validation patients",
    "clock": "with decay by clock time",
}
_QUESTIONS = {ONSET: "First occurrence", RECURRENCE: "Any occurrence, earlier ones left in"}
_SPREAD = (10, 25, 50, 75, 90)
_COSTS = {
    "Training (s)": ("cost", "training", "train_seconds"),
    "Static vectors (s)": ("cost", STATIC, "embed_seconds"),
    "Contextual vectors (s)": ("cost", CONTEXTUAL, "embed_seconds"),
    "Held-out loss": ("language_model", "validation", "validation_loss"),
    "Unigram's loss": ("language_model", "validation", "unigram_loss"),
    "Masked-code accuracy": ("language_model", "validation", "masked_accuracy"),
}


def section(results: DiseaseResults) -> Section:
    page = _Page(results)
    blocks: list[Block] = [*page.gaps(), *page.tables(_MAIN, folded=False), *page.curves("lasso")]
    blocks += page.curves("network")
    blocks += [table for v in VARIANTS if v != _MAIN for table in page.tables(v, folded=True)]
    blocks += [_costs(results), _cohorts(results), *_patients(results)]
    return Section(NEXT_VISIT, _LEAD.format(runs=results.runs), blocks)


def topic(results: DiseaseResults) -> Topic:
    page = _Page(results)
    return judge(page.card, NEXT_VISIT, "AUROC by lasso, first occurrence", page.columns())


class _Page:
    def __init__(self, results: DiseaseResults) -> None:
        self._results = results
        self._diseases = list(dict.fromkeys(disease for disease, _ in results.cohorts))
        self.card = Scorecard([_as_shown(s) for s in results.rows if "/" in s.setting])

    def columns(self, variant: Variant = _MAIN, metric: str = "auroc") -> dict[str, Figure]:
        return {_name(d): Figure(d, PROTOCOL, variant.setting, metric) for d in self._diseases}

    def gaps(self) -> Iterator[Note]:
        """Each reason why a figure is missing, once, with the diseases that it concerns."""
        reasons: dict[tuple[str, str], dict[str, None]] = {}
        for score in (s for s in self.card.scores if s.note):
            question = _QUESTIONS[score.setting.split("/")[0]]
            reasons.setdefault((question, score.note), {})[_name(score.task)] = None
        for (question, note), diseases in reasons.items():
            yield Note(f"{question}, for {', '.join(diseases)}: {note}.")

    def tables(self, variant: Variant, folded: bool) -> Iterator[Block]:
        title = (
            f"{_QUESTIONS[variant.question]}, by {_PREDICTORS[variant.predictor]}, "
            f"{_WEIGHTINGS[variant.weighting]}"
        )
        yield from score_table(self.card, f"{title}: AUROC", self.columns(variant), folded)
        yield from score_table(self.card, f"{title}: F1", self.columns(variant, "f1"), folded=True)
        decays = {d: values(self.card, f) for d, f in self.columns(variant, "chosen_decay").items()}
        rows = [
            [model, *(f"{of[model]:g}" if model in of else "–" for of in decays.values())]
            for model in self.card.models
            if any(model in of for of in decays.values())
        ]
        if rows:
            yield Table(f"{title}: λ", ["", *decays], rows, folded=True)

    def curves(self, predictor: str) -> list[Picture]:
        """Only where an interval is allowed: a curve's steps would show a few patients singly."""
        drawn = [figure.task for figure in self.columns().values() if shown(self.card, figure)]
        if not drawn:
            return []
        with panels(-(-len(drawn) // 3), 3, height=2.5, down=0.8) as (figure, axes):
            for axis in axes.flat[len(drawn) :]:
                axis.set_visible(False)
            for axis, disease in zip(axes.flat, drawn, strict=False):
                for rates, style in self._lines(disease, predictor):
                    axis.plot(np.r_[0, FALSE_POSITIVE_RATES], np.r_[0, rates], **style)
                axis.set(
                    title=_name(disease), xlabel="False positive rate", xlim=(0, 1), ylim=(0, 1)
                )
            axes[0, 0].set_ylabel("True positive rate")
            caption = (
                f"ROC curves of {_PREDICTORS[predictor]}, with time decay. Controls use lasso."
            )
            return [picture(figure, f"disease_roc_{predictor}", caption)]

    def _lines(self, disease: str, predictor: str) -> Iterator[tuple[np.ndarray, dict]]:
        models = [(s.model, s.setting) for s in self._results.rows if s.metric == "embed_seconds"]
        for model, kind in (*models, *((control, STATIC) for control in CONTROLS)):
            variant = Variant(ONSET, "decay", "lasso" if model in CONTROLS else predictor, kind)
            if performance := self._results.performances.get((model, disease, variant.setting)):
                dots = {"linestyle": ":"} if kind == CONTEXTUAL else {}
                style = line_style(model) | {"label": _label(model, kind), **dots}
                yield performance.true_positive_rates, style


def _as_shown(score: Score) -> Score:
    """Contextual vectors compete as a model of their own. Too few patients give no figure."""
    question, kind, weighting, predictor = score.setting.split("/")
    positives = score.positives or 0
    too_few = score.n is not None and min(positives, score.n - positives) < SMALL_CELL
    return replace(
        score,
        model=_label(score.model, kind),
        setting=Variant(question, weighting, predictor).setting,
        note=TOO_FEW if too_few else score.note,
    )


def _costs(results: DiseaseResults) -> Table:
    scores = {(s.model, s.task, s.setting, s.metric): s for s in results.rows}
    models = dict.fromkeys(s.model for s in results.rows if s.metric == "embed_seconds")
    rows: list[list[str | Cell]] = [
        [model, *(score_cell(scores.get((model, *key))) for key in _COSTS.values())]
        for model in models
    ]
    caption = "Time to train, and to embed every feature window. Losses are in nats per code."
    return Table(caption, ["Model", *_COSTS], rows)


def _cohorts(results: DiseaseResults) -> Table:
    rows = []
    for (disease, question), (patients, positives) in results.cohorts.items():
        hidden = min(positives, patients - positives) < SMALL_CELL
        share = "–" if hidden else f"{positives / patients:.1%}"
        positive = "–" if 0 < patients - positives < SMALL_CELL else count_text(positives)
        rows.append([_name(disease), _QUESTIONS[question], count_text(patients), positive, share])
    header = ["Disease", "Question", "Patients", "Positive", "Prevalence"]
    return Table("The patients asked about, over all splits", header, rows, folded=True)


def _patients(results: DiseaseResults) -> Iterator[Table]:
    if len(results.events) >= SMALL_CELL:
        rows = [
            [name, f"{counts.mean():,.1f}", *(f"{q:,.0f}" for q in np.percentile(counts, _SPREAD))]
            for name, counts in (("Events", results.events), ("Visits", results.visits))
        ]
        header = ["Per patient", "Mean", *(f"{q}th percentile" for q in _SPREAD)]
        caption = f"The {len(results.events):,} patients with two or more visits"
        yield Table(caption, header, rows, folded=True)


def _label(model: str, kind: str) -> str:
    return f"{model} (contextual)" if kind == CONTEXTUAL else model


def _name(disease: str) -> str:
    return disease.replace("_", " ")
