"""What a MEDS code means. The standard fixes only birth and death; the rest follows its ETLs."""

import re

from medcon.sources.codings import LOCAL, Coding, from_prefix, kind_named
from medcon.sources.omop_ids import INPATIENT, RACES, SEXES
from medcon.tokens import KINDS

BIRTH, DEATH, SEX, RACE = "birth", "death", "sex", "race"
ARRIVAL, ADMISSION, DISCHARGE = "arrival", "admission", "discharge"
VISIT, VISIT_END, EVENT = "visit", "visit end", "event"
VISIT_DETAIL = "a part of a visit"

_UNUSED = {
    "the end of an event that has a start": (
        r"(\w+_(END|STOP)|\w+//(END|STOP|STOPPED)|ICU_DISCHARGE|ED_OUT)(//.*)?"
        r"|TRANSFER_TO//discharge//.*|.*//end"
    ),
    "the collection of a specimen": r"LAB//SPECIMEN_(COLLECTED|DRAWN)//.*",
    "an outcome label (outcomes come from visits)": r"LBL(//|_).*",
}
#: Roles that are also the reason for leaving a row out.
LEFT_OUT = (*_UNUSED, VISIT_DETAIL)
_INPATIENT = rf"Visit//?(IP|ERIP|{'|'.join(INPATIENT)})|CMS Place of Service//?21"
_OMOP_VISIT = r"(Visit|OMOP_visit_occurrence)/.*"
#: The first that fits is the code's role.
_ROLES = {
    BIRTH: r"(MEDS_BIRTH|DOB)(//.*)?",
    DEATH: r"(MEDS_DEATH|DEATH)(//.*)?",
    SEX: r"(MIMIC_IV_)?(GENDER|SEX)/.*",
    RACE: r"(MIMIC_IV_)?(RACE|ETHNICITY)/.*",
    ARRIVAL: r"ED_REGISTRATION(//.*)?",
    DISCHARGE: rf"((HOSPITAL_)?DISCHARGE|MIMIC_IV_Discharge_Location)(/.*)?|({_INPATIENT})//end",
    VISIT_END: rf"VISIT_END(/.*)?|{_OMOP_VISIT}//end",
    ADMISSION: rf"(HOSPITAL_|MIMIC_IV_)?ADMISSION(/.*)?|({_INPATIENT})(//start)?",
    VISIT: rf"VISIT_START|{_OMOP_VISIT}",
    **_UNUSED,
}
_ROLE = re.compile("|".join(f"(?P<r{n}>{it})" for n, it in enumerate(_ROLES.values())), re.I | re.S)

#: Codes of the two MIMIC-IV ETLs. The pattern's group is the code.
_MIMIC_CODES = {
    re.compile(r"LAB//(?:RESULT//)?(\d+)//.*"): ("LAB", None),
    re.compile(r"MIMIC_IV_LABITEM/(.+)"): ("LAB", None),
    re.compile(r"MIMIC_IV_Drug/(.+)"): ("MED", "DRUG"),
    re.compile(r"INFUSION_START//(.+)"): ("MED", LOCAL),
    re.compile(r"TRANSFER_TO//[^/]*//(.+)"): ("LOC", "UNIT"),
    re.compile(r"(ICU)_ADMISSION(?://.*)?"): ("LOC", None),
}
_PHASE = re.compile(r"^(START|STARTED|ORDERED|RESULT)//")
#: OMOP's concept ids, and its concept codes, in which 2.06 lies below 2.
_RACES = RACES | {"1": "native", "2": "asian", "3": "black", "4": "native", "5": "white"}
_FATES = {"DIED": True, "EXPIRED": True, "DEAD": True, "ALIVE": False}


def role_of(code: str | None, table: str | None = None) -> str:
    """`table` is the OMOP table that the row came from, which may code a visit in any way."""
    found = _ROLE.fullmatch(code or "")
    role = list(_ROLES)[int(found.lastgroup[1:])] if found and found.lastgroup else EVENT
    if table == "visit_detail" and role in (ADMISSION, DISCHARGE, VISIT, VISIT_END):
        return VISIT_DETAIL
    return VISIT if table == "visit" and role == EVENT else role


def tells_of_death(code: str | None) -> bool:
    return role_of(code) == DEATH or (role_of(code) == DISCHARGE and bool(died(code or "")))


def sex_of(code: str) -> str:
    return SEXES.get(_value_of(code), _value_of(code))


def race_of(code: str) -> str | None:
    """None where the row says nothing, so that the patient's next such row may."""
    value = re.sub(r"^(\d)\.\d+$", r"\1", _value_of(code))
    says_nothing = value.isdigit() or value == "UNK" or value.lower().startswith("not hispanic")
    return _RACES.get(value, None if says_nothing else value)


def died(discharge_code: str) -> bool | None:
    return next((_FATES[it] for it in discharge_code.upper().split("/") if it in _FATES), None)


def coding_of(code: str) -> Coding:
    """A code that fits no convention is taken as written, with no kind."""
    for pattern, (its_kind, system) in _MIMIC_CODES.items():
        if found := pattern.fullmatch(code):
            return Coding(its_kind, system, found[1])
    head, _, rest = code.partition("//")
    kind = kind_named(head) if rest else None
    if kind is None:
        return from_prefix(code.removesuffix("//start")) or Coding(None, None, code)
    rest = _PHASE.sub("", rest)
    if head in KINDS:  # as medcon exports its tokens
        return Coding(kind, None, rest)
    if rest == "UNK":
        return Coding(kind, None, None)
    return from_prefix(rest, kind) or _own_code(kind, rest)


def _own_code(kind: str, code: str) -> Coding:
    if kind == "MED":
        return Coding(kind, "DRUG", code.partition("//")[0])
    return Coding(kind, LOCAL if kind in ("DIA", "PRO") else None, code)


def _value_of(code: str) -> str:
    """What follows the code's first part: F in GENDER//F."""
    return code.partition("/")[2].lstrip("/")
