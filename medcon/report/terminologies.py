"""The section on the vectors themselves: neighbours, and Bornet et al.'s Figure 4 and Table 2."""

from collections.abc import Iterator, Sequence

import numpy as np
from matplotlib.axes import Axes

from medcon.evaluation.maps import CodeMap
from medcon.evaluation.scorecard import Figure, Scorecard
from medcon.evaluation.scores import RANDOM
from medcon.report.blocks import Block, Picture, Section
from medcon.report.drawing import bare, class_colours, draw_dots, panels, picture
from medcon.report.findings import Findings
from medcon.report.tables import gaps, missing, score_table, shown, why_missing
from medcon.report.verdict import RELATED
from medcon.report.wording import CATEGORIES, KINDS, SPACES
from medcon.terminology.hierarchy import TERMINOLOGIES

CODES = {"n": "codes"}
_LEAD = (
    "Whether codes that belong together lie together. The classes of a terminology are prefixes of "
    "its codes, which fastText can read, so untrained fastText shows what spelling alone achieves."
)


def section(findings: Findings) -> Section:
    card = findings.card
    blocks = [*_neighbours(card), *_known_pairs(card)]
    reductions = {
        f"{KINDS[kind]}, {title}": Figure("classes", "paper", f"{kind}/{space}", "rate_reduction")
        for space, title in SPACES.items()
        for kind in TERMINOLOGIES
    }
    figures = {kind: reductions[f"{KINDS[kind]}, {SPACES['raw']}"] for kind in TERMINOLOGIES}
    mapped = [kind for kind, figure in figures.items() if shown(card, figure)]
    absent = (kind for kind in figures if kind not in mapped)
    blocks += gaps((f"Map of {KINDS[k].lower()}", why_missing(card, figures[k])) for k in absent)
    caption = "Rate reduction by class, in nats (the paper's Table 2)"
    footnote = "On vectors it also rewards filling many dimensions: compare the random control."
    blocks += [_maps(findings, mapped)] if mapped else []
    blocks += score_table(card, caption, reductions, sizes=CODES, footnote=footnote)
    return Section(RELATED, _LEAD, blocks)


def _neighbours(card: Scorecard) -> Iterator[Block]:
    names = card.settings("neighbours", "intrinsic")
    for metric, caption in (
        ("precision", "Neighbour precision: the share of a code's 5 nearest in its own category"),
        ("cross_category_precision", "The same, barring codes with the same first 3 characters"),
    ):
        columns = {CATEGORIES[n]: Figure("neighbours", "intrinsic", n, metric) for n in names}
        yield from score_table(card, caption, columns, sizes=CODES)
        yield from missing(card, {title: f for title, f in columns.items() if card[f]})
        names = [name for name in names if shown(card, columns[CATEGORIES[name]])]


def _known_pairs(card: Scorecard) -> list[Block]:
    relations = card.settings("known_pairs", "intrinsic")
    columns = {name: Figure("known_pairs", "intrinsic", name, "power") for name in relations}
    caption = "Known-pair power: the share of related pairs closer than 95% of random pairs"
    return [*score_table(card, caption, columns, sizes={"n": "pairs"}), *missing(card, columns)]


def _maps(findings: Findings, kinds: Sequence[str]) -> Picture:
    maps = findings.results.code_maps
    models = [model for model in dict.fromkeys(model for model, _ in maps) if model != RANDOM]
    margins = {"left": 0.3, "right": 1.65, "across": 0.08, "down": 0.3, "bottom": 0.2}
    with panels(len(kinds), len(models), 2.3, **margins) as (drawing, axes):
        for row, kind in zip(axes, kinds, strict=True):
            classes = findings.knowledge.classes[kind]
            names = np.array([classes.get(token, "") for token in findings.corpus.tokens])
            colours = class_colours(classes.values())
            for panel, model in zip(row, models, strict=True):
                _draw_codes(bare(panel), maps[model, kind], names, colours)
                panel.set_title(model if kind == kinds[0] else "")
            row[0].set_ylabel(f"{KINDS[kind]} ({TERMINOLOGIES[kind]})")
            _legend(row[-1], colours)
        return picture(drawing, "code-maps", "t-SNE of the codes, by class (the paper's Figure 4).")


def _draw_codes(
    panel: Axes, codes: CodeMap | str, names: np.ndarray, colours: dict[str, str]
) -> None:
    if isinstance(codes, CodeMap):
        classed = np.flatnonzero(names[codes.rows] != "")
        dots = [colours[name] for name in names[codes.rows[classed]]]
        draw_dots(panel, codes.layout.points[classed], dots)


def _legend(panel: Axes, colours: dict[str, str]) -> None:
    for name, colour in colours.items():
        panel.plot([], [], "o", color=colour, markersize=4, label=name)
    spacing = {"labelspacing": 0.12, "handletextpad": 0.1}
    size = min(7.0, 155 / len(colours))
    panel.legend(loc="center left", bbox_to_anchor=(1, 0.5), fontsize=size, **spacing)
