"""One model against one rival on one task, and when a gap between them counts."""

from dataclasses import dataclass
from enum import StrEnum

from medcon.evaluation.scorecard import Figure, Scorecard
from medcon.evaluation.scores import Score

#: Without an interval, a smaller gap is too close to call.
_CLOSE = 0.01
_CHANCE = 0.5


class Reading(StrEnum):
    AHEAD = "ahead"
    UNCLEAR = "unclear"
    BEHIND = "behind"


@dataclass(frozen=True)
class Match:
    title: str
    card: Scorecard
    figure: Figure
    model: str
    rival: str

    def value(self, name: str) -> float:
        return self.card[self.figure][name].value or 0.0

    @property
    def gap(self) -> float:
        return self.value(self.model) - self.value(self.rival)

    @property
    def interval(self) -> tuple[float, float] | None:
        """The gap's: paired where it was measured, or else the widest that their own two allow."""
        paired = self.figure._replace(metric=f"{self.figure.metric}_minus_{self.rival}")
        own, other = (_ends(self.card[self.figure][name]) for name in (self.model, self.rival))
        unpaired = (own[0] - other[1], own[1] - other[0]) if own and other else None
        return _ends(self.card[paired].get(self.model)) or unpaired

    @property
    def reading(self) -> Reading:
        """Neither side wins merely because the other was unlucky enough to fall below chance."""
        low, high = self.interval or (self.gap - _CLOSE, self.gap + _CLOSE)
        if low > 0 and not self.is_at_chance(self.model):
            return Reading.AHEAD
        return Reading.BEHIND if high < 0 and not self.is_at_chance(self.rival) else Reading.UNCLEAR

    def is_at_chance(self, name: str) -> bool:
        low = self.card[self.figure][name].low
        return self.figure.metric == "auroc" and low is not None and low <= _CHANCE


def _ends(score: Score | None) -> tuple[float, float] | None:
    if score is None or score.low is None or score.high is None:
        return None
    return score.low, score.high
