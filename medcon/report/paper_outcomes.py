"""The section on outcomes as Bornet et al. predict them: their Figures 6 and 7."""

from collections.abc import Sequence

from matplotlib.axes import Axes

from medcon.evaluation.maps import StayMap
from medcon.evaluation.outcomes import PERCENTS, SHARES
from medcon.evaluation.scorecard import Figure, Scorecard
from medcon.evaluation.scores import is_control
from medcon.report.blocks import Block, Picture, Section
from medcon.report.drawing import bare, draw_dots, line_style, panels, picture
from medcon.report.findings import Findings
from medcon.report.prospective import SIZES, differences, groups
from medcon.report.tables import gaps, missing, score_table, shown, values
from medcon.report.verdict import HINDSIGHT, whole_stay_figures
from medcon.report.wording import TASKS

_LEAD = (
    "The paper's protocol shows a model the demographics and the first share P of a stay. "
    "These figures flatter every model: diagnoses are billed at discharge yet stand first, and P "
    "needs the stay's final length. The controls token_counts and age_sex are fitted to the "
    "outcome, and the cosine is not."
)
_SIDES = {"with the outcome": "#d55e00", "without it": "#0072b2"}


def section(findings: Findings) -> Section:
    card = findings.card
    whole = whole_stay_figures(card)
    blocks = missing(card, whole)
    if answered := {title: figure for title, figure in whole.items() if shown(card, figure)}:
        tasks = [figure.task for figure in answered.values()]
        blocks += [
            _by_share(card, tasks),
            *score_table(card, "AUROC from the whole stay", whole, folded=True, sizes=SIZES),
            differences(card, answered),
            *groups(card, answered),
            *_stay_maps(findings, tasks),
        ]
    return Section(HINDSIGHT, _LEAD, blocks)


def draw_by_share(panel: Axes, card: Scorecard, figures: Sequence[Figure]) -> None:
    """A line per model over the five values of P."""
    scores, shares = [values(card, f) for f in figures], [percent / 100 for percent in PERCENTS]
    for model in filter(scores[0].__contains__, card.models):
        panel.plot(shares, [at_share[model] for at_share in scores], **line_style(model))
    panel.set_xticks([0, 0.3, 0.6, 1], ["0", "0.3", "0.6", "1"])
    panel.locator_params("y", nbins=4)


def _by_share(card: Scorecard, tasks: Sequence[str]) -> Picture:
    with panels(2, len(tasks), 1.7, down=0.35) as (drawing, axes):
        for row, metric in zip(axes, ("auroc", "auprc"), strict=True):
            for panel, task in zip(row, tasks, strict=True):
                draw_by_share(panel, card, [Figure(task, "paper", p, metric) for p in SHARES])
                panel.set(**{"title": TASKS[task]} if metric == "auroc" else {"xlabel": "P"})
            row[0].set_ylabel(metric.upper())
        caption = "Outcomes by the share of the stay that is shown (the paper's Figure 6)."
        return picture(drawing, "outcomes", caption)


def _stay_maps(findings: Findings, tasks: Sequence[str]) -> list[Block]:
    maps = findings.results.stay_maps
    models = [model for model in findings.models if not is_control(model)]
    if not models:
        return []
    reasons = [(TASKS[task], why) for (_, task), why in maps.items() if isinstance(why, str)]
    margins = {"left": 0.4, "across": 0.15, "down": 0.15, "bottom": 0.45}
    with panels(len(tasks), len(models), 1.9, **margins) as (drawing, axes):
        for row, task in zip(axes, tasks, strict=True):
            for panel, model in zip(row, models, strict=True):
                _draw_stays(bare(panel), maps[model, task])
                panel.set_title(model if task == tasks[0] else "")
            row[0].set_ylabel(TASKS[task])
        caption = (
            "t-SNE of test stays, in equal numbers with and without each outcome. The large "
            "circles are the outcomes' own vectors (the paper's Figure 7)."
        )
        notes = gaps(reason for reason in reasons if reason[0] in map(TASKS.get, tasks))
        return [picture(drawing, "stays-by-outcome", caption), *notes]


def _draw_stays(panel: Axes, stays: StayMap | str) -> None:
    if isinstance(stays, str):
        return
    sides = stays.with_outcome, stays.without_outcome
    for (label, colour), points, outcome in zip(_SIDES.items(), sides, stays.outcomes, strict=True):
        draw_dots(panel, points, colour, alpha=0.6)
        size = 130 if points is stays.with_outcome else 45  # the two often coincide
        panel.scatter(
            outcome[0], outcome[1], size, colour, edgecolors="black", zorder=3, label=label
        )
