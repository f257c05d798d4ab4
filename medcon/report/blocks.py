"""What a report is made of. Every string here is plain text: the page escapes it."""

from collections.abc import Sequence
from dataclasses import dataclass

from medcon.evaluation.scores import SMALL_CELL, Score


@dataclass(frozen=True)
class Cell:
    text: str
    #: Shown small after the text, such as an interval.
    aside: str = ""
    strong: bool = False


@dataclass(frozen=True)
class Table:
    """The first column names the rows; a row named after a control is shown muted."""

    caption: str
    header: Sequence[str]
    rows: Sequence[Sequence[str | Cell]]
    #: Folded away until the reader opens it.
    folded: bool = False
    footnote: str = ""


@dataclass(frozen=True)
class Picture:
    #: The file's name in MLflow, without ".png".
    name: str
    caption: str
    png: bytes


@dataclass(frozen=True)
class Note:
    """Stands where a figure cannot be computed, and says why."""

    text: str


Block = Table | Picture | Note


@dataclass(frozen=True)
class Section:
    title: str
    lead: str
    blocks: Sequence[Block]


def count_text(count: int | None) -> str:
    """A number of patients or stays; one that is small enough to single someone out is hidden."""
    if count is None:
        return "–"
    return f"<{SMALL_CELL}" if 0 < count < SMALL_CELL else f"{count:,}"


def score_cell(score: Score | None, strong: bool = False) -> Cell:
    if score is None or score.value is None:
        return Cell("–")
    aside = "" if score.low is None else f"{score.low:.3f}\xa0to\xa0{score.high:.3f}"
    return Cell(f"{score.value:.3f}", aside, strong)
