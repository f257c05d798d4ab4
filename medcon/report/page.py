"""Puts the sections together as one HTML file that needs no network."""

from base64 import b64encode
from collections.abc import Iterator, Sequence

import jinja2

from medcon import __version__
from medcon.evaluation.scorecard import Figure
from medcon.evaluation.scores import AGE_SEX, FREQUENCY, RANDOM, TOKEN_COUNTS, is_control
from medcon.report import codes, data, hierarchy, paper_outcomes, prospective, terminologies
from medcon.report.advice import advice
from medcon.report.blocks import Section, count_text
from medcon.report.explorer import explorer_data
from medcon.report.findings import Findings
from medcon.report.tables import values
from medcon.report.verdict import Topic, answer, topics

_FEW_PATIENTS = 300
_CONTROLS = {
    TOKEN_COUNTS: "logistic regression on how often each token occurs, with no embedding",
    "ppmi": "an SVD of co-occurrence counts",
    AGE_SEX: "logistic regression on age and sex",
    "history_length": "a lasso on the numbers of events and visits",
    FREQUENCY: "how common the answer was in training, whoever the patient",
    "fasttext-untrained": "spelling alone",
    RANDOM: "random vectors",
}


def sections_of(findings: Findings) -> list[Section]:
    parts = (prospective, terminologies, hierarchy, codes, paper_outcomes, data)
    sections = [*(part.section(findings) for part in parts), data.audit_section(findings)]
    if findings.diseases is None:
        return sections
    from medcon.report import disease  # which brings torch

    return [disease.section(findings.diseases), *sections]


def render(findings: Findings, sections: Sequence[Section]) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("medcon.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    environment.filters["base64"] = lambda content: b64encode(content).decode()
    environment.tests["control"] = lambda name: isinstance(name, str) and is_control(name)
    card, test = findings.card, findings.corpus.test
    judged = list(_topics(findings))
    return environment.get_template("page.html").render(
        version=__version__,
        models=[name for name in findings.models if not is_control(name)],
        test_patients=count_text(test.patient_count),
        vocabulary=len(findings.corpus.tokens),
        cautions=list(_cautions(findings)),
        topics=judged,
        answer=answer(judged, test.patient_count),
        advice=advice(judged),
        controls={name: text for name, text in _CONTROLS.items() if name in card.models},
        sections=sections,
        explorer=explorer_data(findings),
    )


def _topics(findings: Findings) -> Iterator[Topic]:
    if findings.diseases is not None:
        from medcon.report import disease

        yield disease.topic(findings.diseases)
    yield from topics(findings.card, findings.corpus.test.patient_count)


def _cautions(findings: Findings) -> Iterator[str]:
    if findings.is_synthetic:
        yield "This data is synthetic, so the figures say nothing clinical." + (
            " Its codes go together by planted condition, not by terminology."
            if "planted" in findings.knowledge.categories
            else ""
        )
    if findings.corpus.test.patient_count < _FEW_PATIENTS:
        yield "The test set is small, so every score of a prediction is rough."
    coverage = values(findings.card, Figure("vocabulary", "intrinsic", "tokens", "coverage"))
    for name in (name for name in findings.models if coverage[name] < 1):
        yield (
            f"{name} covers {coverage[name]:.1%} of the vocabulary. It predicts without the rest, "
            "and its neighbours and clusters are among fewer codes than the other models'."
        )
