"""How the second paper spells an event: by formulary code, or with most diagnoses cut short."""

from enum import IntEnum
from typing import NamedTuple

from medcon.terminology.titles import icd_titles
from medcon.tokens import is_mapped

#: How conditions, symptoms and external causes begin. They alone keep all their characters.
_ICD9 = ("V",), ("78", "79"), ("E",)
_ICD10 = ("Z",), ("R",), tuple("VWXY")


class Phase(IntEnum):
    """The parts of a visit, in their order."""

    DURING_STAY = 0
    CONDITION = 1
    SYMPTOM = 2
    DIAGNOSIS = 3


class Spelling(NamedTuple):
    token: str
    phase: Phase
    #: A diagnosis uncut, as `ICD9:25000` or `E119`; one that was mapped is there both ways.
    whole_codes: tuple[str, ...] = ()


def spell(event: dict[str, str], has_icd10: bool) -> Spelling:
    """A diagnosis stays in ICD-9, unless the source has ICD-10 codes to merge it with."""
    token, system = event["token"], event["system"]
    if event["kind"] in ("LAB", "MED"):
        formulary = "_".join((event["formulary_code"] or "").split())
        return Spelling(f"MED_FORMULARY:{formulary}" if formulary else token, Phase.DURING_STAY)
    code = token.removeprefix("DIA_")
    if system == "ICD10":
        return Spelling(*_cut("DIA_", code, *_ICD10), (code,))
    if system != "ICD9":
        return Spelling(token, Phase.DIAGNOSIS, (code,))
    original = f"ICD9:{event['code']}"
    if has_icd10 and is_mapped(token):
        return Spelling(*_cut("DIA_", code, *_ICD10), (original, code))
    return Spelling(*_cut("DIA_ICD9:", event["code"], *_ICD9), (original,))


def diagnosis_titles() -> dict[str, str]:
    """Titles of this level's diagnosis tokens. A category goes by the title of its first code."""
    titles = {}
    for prefix, version in (("DIA_ICD9:", 9), ("DIA_", 10)):
        for code, title in icd_titles("DIA", version).items():
            if version == 9 or len(code) == 3:
                titles[prefix + code] = title
            titles.setdefault(prefix + code[:3], f"{title}, and related codes")
    return titles


def _cut(prefix: str, code: str, *beginnings: tuple[str, ...]) -> tuple[str, Phase]:
    for phase, beginning in zip(list(Phase)[1:], beginnings, strict=True):
        if code.startswith(beginning):
            return prefix + code, phase
    return prefix + code[:3], Phase.DIAGNOSIS
