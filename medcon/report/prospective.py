"""The section on outcomes predicted from what was known at the time."""

from collections.abc import Iterator, Mapping

import numpy as np
from matplotlib.axes import Axes

from medcon.evaluation.comparison import TOO_FEW
from medcon.evaluation.prospective import PREDICTIONS
from medcon.evaluation.scorecard import Figure, Scorecard
from medcon.evaluation.scores import AGE_SEX, FREQUENCY, TOKEN_COUNTS, is_control
from medcon.report.blocks import Block, Cell, Picture, Section, Table
from medcon.report.drawing import colour_of, line_style, panels, picture
from medcon.report.findings import Findings
from medcon.report.tables import gaps, missing, score_table, shown
from medcon.report.verdict import PROSPECTIVE
from medcon.report.wording import prediction_title

SIZES = {"n": "test stays", "positives": "with the outcome"}
_LEAD = (
    "Each prediction sees only what was on record at that moment, earlier stays included: a lab "
    "once it was reported, a billing code after discharge. The probe is a logistic regression on "
    "the mean of those tokens' vectors, plain or weighted as in the paper, whichever does better "
    "on validation patients. The cosine is the paper's score, which fits nothing but two mean "
    "vectors."
)


def section(findings: Findings) -> Section:
    card, probe = findings.card, _columns("probe", "auroc")
    blocks = missing(card, probe)
    if answered := {title: figure for title, figure in probe.items() if shown(card, figure)}:
        blocks += [
            _intervals(card, answered),
            *score_table(card, "AUROC of the probe, with 95% intervals", probe, sizes=SIZES),
            *score_table(card, "AUPRC of the probe", _columns("probe", "auprc"), folded=True),
            *score_table(card, "AUROC of the cosine", _columns("cosine", "auroc"), folded=True),
            *score_table(card, "AUPRC of the cosine", _columns("cosine", "auprc"), folded=True),
            differences(card, answered),
            *groups(card, answered),
            _calibration(findings, answered),
            *_calibration_tables(card),
        ]
    return Section(PROSPECTIVE, _LEAD, blocks)


def differences(card: Scorecard, columns: Mapping[str, Figure]) -> Table:
    rows: list[list[str | Cell]] = []
    for place, model in enumerate(card.models):
        for other in [] if is_control(model) else card.models[place + 1 :]:
            paired = (f._replace(metric=f"auroc_minus_{other}") for f in columns.values())
            rows.append([f"{model} − {other}", *(_difference(card, f, model) for f in paired)])
    caption = "Paired differences in AUROC, in bold where the 95% interval excludes 0"
    return Table(caption, ["", *columns], rows, folded=True)


def groups(card: Scorecard, columns: Mapping[str, Figure]) -> Iterator[Block]:
    for title, figure in columns.items():
        start = f"{figure.setting}/"
        settings = (s for s in card.settings(figure.task, figure.protocol) if s.startswith(start))
        parts = {s.removeprefix(start): figure._replace(setting=s) for s in settings}
        caption = f"{title}: AUROC by sex, age and race"
        small = [name for name, part in parts.items() if not shown(card, part)]
        left_out = f"Left out, with {TOO_FEW}: {'; '.join(small)}." if small else ""
        table = score_table(card, caption, parts, True, {"n": SIZES["n"]}, footnote=left_out)
        reason = f"every group has {TOO_FEW}" if parts else "the data records none of them"
        yield from table or gaps([(caption, reason)])


def _columns(method: str, metric: str) -> dict[str, Figure]:
    return {
        prediction_title(task, moment): Figure(task, "prospective", f"{moment}/{method}", metric)
        for task, moment in PREDICTIONS
    }


def _difference(card: Scorecard, figure: Figure, model: str) -> Cell:
    score = shown(card, figure).get(model)
    if score is None or score.low is None or score.high is None:
        return Cell("–")
    interval = f"{score.low:+.3f} to {score.high:+.3f}"
    return Cell(f"{score.value:+.3f}", interval, strong=score.low > 0 or score.high < 0)


def _intervals(card: Scorecard, columns: Mapping[str, Figure]) -> Picture:
    models = [model for model in card.models if model != FREQUENCY]
    margins = {"left": 1.35, "across": 0.25, "bottom": 0.5}
    with panels(1, len(columns), 0.27 * len(models), **margins) as (drawing, axes):
        for panel, (title, figure) in zip(axes[0], columns.items(), strict=True):
            _draw_intervals(panel, card, figure, models)
            panel.set(title=title, xlabel="AUROC", yticks=[], ylim=(len(models) - 0.5, -0.5))
        axes[0, 0].set_yticks(range(len(models)), models)
        caption = "The probe (●, with its 95% interval) and the cosine (○). Chance is 0.5."
        return picture(drawing, "prospective", caption)


def _draw_intervals(panel: Axes, card: Scorecard, figure: Figure, models: list[str]) -> None:
    probes = shown(card, figure)
    cosines = shown(card, figure._replace(setting=figure.setting.replace("probe", "cosine")))
    panel.axvline(0.5, color="#d5d9de", linewidth=1)
    for row, model in enumerate(models):
        colour, probe = colour_of(model), probes[model]
        panel.plot(np.array([probe.low, probe.high]), [row, row], color=colour)
        panel.plot(probe.value or 0, row, "o", color=colour, markersize=5)
        if model not in (TOKEN_COUNTS, AGE_SEX):
            panel.plot(cosines[model].value or 0, row, "o", color=colour, markersize=4, mfc="white")


def _calibration(findings: Findings, columns: Mapping[str, Figure]) -> Picture:
    with panels(1, len(columns), 1.6, across=0.45) as (drawing, axes):
        for panel, (title, figure) in zip(axes[0], columns.items(), strict=True):
            panel.axline((0, 0), slope=1, color="#d5d9de", linewidth=1)
            for model in (*findings.models, TOKEN_COUNTS):
                curve = findings.results.calibration[model, figure.task, figure.setting]
                panel.plot(*curve, marker="o", markersize=2.5, **line_style(model))
            limits = 0, 1.1 * max(*panel.dataLim.max)
            panel.set(title=title, xlabel="predicted risk", xlim=limits, ylim=limits)
        axes[0, 0].set_ylabel("observed rate")
        caption = "Calibration of the probe, in bins of equal size. The grey line is perfect."
        return picture(drawing, "calibration", caption)


def _calibration_tables(card: Scorecard) -> Iterator[Block]:
    for metric, caption in (
        ("brier", "Brier score of the probe (lower is better)"),
        ("calibration_error", "Mean gap between predicted risk and observed rate"),
    ):
        columns = _columns("probe", metric)
        judged = {t: f for t, f in columns.items() if shown(card, f._replace(metric="auroc"))}
        yield from score_table(card, caption, judged, folded=True, lower_is_better=True)
