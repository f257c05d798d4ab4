"""The top of the page: which model is best at what, and whether it beats the controls."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace

from medcon.evaluation.codes import ALL_CODES, ONE_CODE
from medcon.evaluation.corpus import OUTCOME_COLUMNS
from medcon.evaluation.prospective import PREDICTIONS
from medcon.evaluation.scorecard import Figure, Scorecard
from medcon.evaluation.scores import SMALL_CELL, TOKEN_COUNTS, is_control
from medcon.report.match import Match, Reading
from medcon.report.tables import shown, values, why_missing
from medcon.report.wording import CATEGORIES, TASKS, listing, on_tasks, prediction_title

PROSPECTIVE, HINDSIGHT = "Outcomes, in time to act", "Outcomes, with hindsight"
RELATED, NEXT_VISIT = "Related codes", "Next-visit disease prediction"
_FEWEST_PATIENTS = 2 * SMALL_CELL
#: By the least share of the tasks on which a model is ahead.
_ANSWERS = ((1, "Yes"), (0.6, "Mostly"), (0.25, "In part"), (0.001, "Rarely"), (0, "Not here"))


@dataclass(frozen=True)
class Topic:
    title: str
    measure: str
    #: On each task, the best model against the best control.
    matches: list[Match]
    #: For each task that cannot be judged, why.
    unjudged: dict[str, str]

    @property
    def sentence(self) -> str:
        if not self.matches:
            return f"Cannot be judged: {'; '.join(dict.fromkeys(self.unjudged.values()))}."
        return _against_controls(self.matches)


def topics(card: Scorecard, test_patients: int) -> Iterator[Topic]:
    prospective = {
        prediction_title(task, moment): Figure(task, "prospective", f"{moment}/probe", "auroc")
        for task, moment in PREDICTIONS
    }
    yield judge(card, PROSPECTIVE, "AUROC of the probe", prospective)
    yield judge(card, RELATED, "precision of the 5 nearest", _related(card))
    title, measure = "A stay's codes", "AUPRC, matching 3 characters"
    codes = {TASKS[task]: Figure(task, "paper", "P1/3L", "auprc") for task in ALL_CODES}
    codes |= {TASKS[task]: Figure(task, "paper", "3L", "auprc") for task in ONE_CODE}
    if test_patients < _FEWEST_PATIENTS:
        yield Topic(
            title, measure, [], {"All tasks": f"fewer than {_FEWEST_PATIENTS} test patients"}
        )
    else:
        yield judge(card, title, measure, {t: _or_exact(card, f) for t, f in codes.items()})
    yield judge(card, HINDSIGHT, "AUROC of the cosine", whole_stay_figures(card))


def whole_stay_figures(card: Scorecard) -> dict[str, Figure]:
    """For each outcome that the paper's protocol was asked about."""
    figures = {TASKS[task]: Figure(task, "paper", "P1", "auroc") for task in OUTCOME_COLUMNS}
    return {title: figure for title, figure in figures.items() if card[figure]}


def judge(card: Scorecard, title: str, measure: str, figures: Mapping[str, Figure]) -> Topic:
    topic = Topic(title, measure, [], {})
    for name, figure in figures.items():
        if match := _match(card, name + " (exact code)" * figure.setting.endswith("exact"), figure):
            topic.matches.append(match)
        else:
            only_controls = "only controls were scored"
            topic.unjudged[name] = (
                only_controls if shown(card, figure) else why_missing(card, figure)
            )
    return topic


def answer(judged: Iterable[Topic], test_patients: int) -> str:
    """To the question in the page's title."""
    readings = Counter(match.reading for topic in judged for match in topic.matches)
    if test_patients < _FEWEST_PATIENTS:
        return "There are too few test patients to tell."
    if not readings:
        return "No task can tell on this data."
    ahead, total = readings[Reading.AHEAD], readings.total()
    word = next(word for least, word in _ANSWERS if ahead / total >= least)
    others = {Reading.BEHIND: "behind one", Reading.UNCLEAR: "too close to call"}
    parts = [f"{text} on {readings[other]}" for other, text in others.items() if readings[other]]
    wins = f"ahead of every control {on_tasks(ahead, total)}"
    return f"{word}. The best model is {listing([wins, *parts])}."


def _related(card: Scorecard) -> dict[str, Figure]:
    """The cross-category score where there is one, since spelling alone wins the plain one."""
    figures = {}
    for name in card.settings("neighbours", "intrinsic"):
        figure = Figure("neighbours", "intrinsic", name, "cross_category_precision")
        if shown(card, figure):
            figures[f"{CATEGORIES[name]}, look-alikes barred"] = figure
        else:
            figures[CATEGORIES[name]] = figure._replace(metric="precision")
    for relation in card.settings("known_pairs", "intrinsic"):
        figures[f"Known pairs: {relation} (power)"] = Figure(
            "known_pairs", "intrinsic", relation, "power"
        )
    return figures


def _or_exact(card: Scorecard, figure: Figure) -> Figure:
    return figure if shown(card, figure) else figure._replace(setting=figure.setting[:-2] + "exact")


def _match(card: Scorecard, title: str, figure: Figure) -> Match | None:
    scores = values(card, figure)
    ranked = sorted(scores, key=scores.__getitem__, reverse=True)
    model = next((name for name in ranked if not is_control(name)), None)
    control = next(filter(is_control, ranked), None)
    if model is None or control is None:
        return None
    return Match(title, card, figure, model, control)


def _against_controls(matches: list[Match]) -> str:
    wins = sum(match.reading == Reading.AHEAD for match in matches)
    losses = [match.rival for match in matches if match.reading == Reading.BEHIND]
    if wins:
        sentence = f"The best model beats every control {on_tasks(wins, len(matches))}"
    else:
        sentence = "No model is clearly ahead of the best control"
    if losses:
        winners = listing(list(dict.fromkeys(losses)), "or")
        sentence += f"; {winners} beats the best model {on_tasks(len(losses), len(matches))}"
    if (over_counts := sum(map(_beats_counts, matches))) > wins:
        sentence += (
            f". The best model does beat {TOKEN_COUNTS} {on_tasks(over_counts, len(matches))}"
        )
    return sentence + "."


def _beats_counts(match: Match) -> bool:
    scored = TOKEN_COUNTS in shown(match.card, match.figure)
    return scored and replace(match, rival=TOKEN_COUNTS).reading == Reading.AHEAD
