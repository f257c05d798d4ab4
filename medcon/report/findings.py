"""Everything that the report is written from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from medcon.embeddings import Embeddings
from medcon.evaluation.audit import Check
from medcon.evaluation.corpus import Corpus
from medcon.evaluation.intrinsic import Knowledge
from medcon.evaluation.results import Results
from medcon.evaluation.scorecard import Scorecard

if TYPE_CHECKING:
    from medcon.evaluation.disease import DiseaseResults


@dataclass(frozen=True, eq=False)
class Findings:
    card: Scorecard
    results: Results
    #: On a patient-level corpus.
    diseases: "DiseaseResults | None"
    corpus: Corpus
    knowledge: Knowledge
    checks: Sequence[Check]
    models: Mapping[str, Embeddings]
    visits: pa.Table
    #: One for each token of the corpus.
    descriptions: Sequence[str | None]
    #: The details of the build's manifest.
    build: Mapping[str, Any]
    is_synthetic: bool
