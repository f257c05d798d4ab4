"""Which model to take on this corpus, for each purpose."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace

from medcon.evaluation.scores import RANDOM, TOKEN_COUNTS, is_control
from medcon.report.match import Match, Reading
from medcon.report.tables import shown
from medcon.report.verdict import HINDSIGHT, NEXT_VISIT, PROSPECTIVE, RELATED, Topic
from medcon.report.wording import listing, on_tasks

_NO_ADVICE = "This corpus cannot tell."


def advice(topics: Iterable[Topic]) -> dict[str, str]:
    matches = {topic.title: topic.matches for topic in topics}
    if NEXT_VISIT in matches:
        predicting = {"To predict diseases": _for_prediction(matches[NEXT_VISIT])}
    else:
        text = _for_prediction(matches[PROSPECTIVE] or matches[HINDSIGHT])
        if matches[HINDSIGHT] and not matches[PROSPECTIVE]:
            text += " This corpus can judge it only with hindsight."
        predicting = {"To predict outcomes": text}
    return predicting | {"To find related codes": _for_related_codes(matches[RELATED])}


def _for_prediction(matches: Sequence[Match]) -> str:
    if not matches:
        return _NO_ADVICE
    field = _Field(matches)
    useless = all(match.is_at_chance(TOKEN_COUNTS) for match in matches)
    fallback = (
        f"None. No model is clearly ahead of {TOKEN_COUNTS}, itself no better than chance."
        if useless
        else _use_instead(TOKEN_COUNTS)
    )
    return field.choose(field.names, TOKEN_COUNTS) or fallback


def _for_related_codes(matches: Sequence[Match]) -> str:
    """What spelling alone achieves was not learnt from the records, so it wins no place."""
    if not matches:
        return _NO_ADVICE
    field = _Field(matches)
    twins = {name: f"{name}-untrained" for name in field.names}
    twins = {name: twin for name, twin in twins.items() if twin in field.names}
    spelt = [name for name, twin in twins.items() if not field.prevails(name, twin)]
    names = [name for name in field.names if name not in (*spelt, *twins.values())]
    if "ppmi" in names and field.prevails("ppmi", RANDOM):
        choice = field.choose(names, "ppmi") or _use_instead("ppmi")
    else:
        choice = field.choose(names, RANDOM) or "None. No model has clearly learnt which they are."
    reason = "is set aside: it is not clearly better than spelling alone, its untrained self."
    return " ".join([choice, *(f"{name} {reason}" for name in spelt)])


def _use_instead(control: str) -> str:
    return f"None: use {control}. No model is clearly ahead of it often enough."


class _Field:
    """All that were scored on each task of one topic."""

    def __init__(self, matches: Sequence[Match]) -> None:
        self._matches = matches
        scored = [shown(match.card, match.figure) for match in matches]
        everywhere = (name for name in scored[0] if all(name in scores for scores in scored))
        #: By their mean score, from the best.
        self.names = sorted(everywhere, key=lambda name: -sum(m.value(name) for m in matches))

    def choose(self, names: Sequence[str], baseline: str) -> str:
        """The best model that prevails over the baseline, and its equals; "" if there is none."""
        models = (name for name in names if not is_control(name))
        best = next((model for model in models if self.prevails(model, baseline)), None)
        if best is None:
            return ""
        wins = on_tasks(self._readings(best, baseline)[Reading.AHEAD], len(self._matches))
        others = (name for name in names if name != best and not self.prevails(best, name))
        text = f"{best}, which is ahead of {baseline} {wins}."
        if equals := list(others):
            text += f" It is not clearly better than {listing(equals, 'or')}."
        return text

    def prevails(self, model: str, rival: str) -> bool:
        """Ahead on at least half of the tasks, and on more than it is behind."""
        readings = self._readings(model, rival)
        wins = readings[Reading.AHEAD]
        return 2 * wins >= len(self._matches) and wins > readings[Reading.BEHIND]

    def _readings(self, model: str, rival: str) -> Counter[Reading]:
        return Counter(replace(match, model=model, rival=rival).reading for match in self._matches)
