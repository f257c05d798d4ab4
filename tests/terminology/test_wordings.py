import pytest

from medcon.terminology.care_units import care_unit_words
from medcon.terminology.demographics import demographic_tokens, race_and_origin
from medcon.terminology.titles import titles_of


@pytest.mark.parametrize(
    "name, words",
    [
        ("MICU", "MED ICU"),
        ("Medical Intensive Care Unit (MICU)", "MED ICU"),
        ("Medical/Surgical Intensive Care Unit (MICU/SICU)", "MED SURG ICU"),
        ("Neuro Surgical Intensive Care Unit (Neuro SICU)", "NEURO SURG ICU"),
        ("Coronary Care Unit (CCU)", "CARD ICU"),
        ("Intensive Care Unit (ICU)", "ICU"),
        ("Surgery/Pancreatic/Biliary/Bariatric", "SURG PANCREAS BILIARY BARIATRIC"),
        ("Obstetrics (Postpartum & Antepartum)", "OBST POSTPARTUM ANTEPARTUM"),
        ("Nursery - Well Babies", "NEO"),
        ("Burns  Ward 3", "NAME:burns_ward_3"),
    ],
)
def test_care_units(name, words):
    assert care_unit_words(name) == tuple(words.split())


@pytest.mark.parametrize(
    "text, race, origin",
    [
        ("WHITE", "white", None),
        ("PORTUGUESE", "white", "portuguese"),
        ("BLACK/AFRICAN AMERICAN", "black", None),
        ("Black or African American", "black", None),
        ("BLACK/CAPE VERDEAN", "black", "cape_verdean"),
        ("ASIAN - ASIAN INDIAN", "asian", "asian_indian"),
        ("HISPANIC OR LATINO", "latino", None),
        ("HISPANIC/LATINO - PUERTO RICAN", "latino", "puerto_rican"),
        ("AMERICAN INDIAN/ALASKA NATIVE", "native", None),
        ("MULTIPLE RACE/ETHNICITY", "multiple", None),
        ("PATIENT DECLINED TO ANSWER", "unknown", None),
        ("OTHER", "unknown", None),
        ("Blackfoot", "blackfoot", None),
        (None, None, None),
    ],
)
def test_races(text, race, origin):
    assert race_and_origin(text) == (race, origin)


def test_age_groups():
    groups = [
        demographic_tokens(None, None, None, age)[0][4:] for age in (0, 20, 21, 49, 50, 64, 65)
    ]
    assert groups == ["YOUNG", "YOUNG", "ADULT", "ADULT", "MIDDLE", "MIDDLE", "ELDER"]


def test_titles():
    titles = titles_of(["DIA_E8342", "DIA_ICD9:4019", "PRO_0DTJ4ZZ", "MED_B01AB01", "LAB_1", "x"])
    assert {token: title.lower()[:14] for token, title in titles.items()} == {
        "DIA_E8342": "hypomagnesemia",
        "DIA_ICD9:4019": "unspecified es",
        "PRO_0DTJ4ZZ": "resection of a",
        "MED_B01AB01": "heparin",
    }


def test_parents_and_codes_that_were_since_split_have_titles():
    assert titles_of(["DIA_E784", "DIA_N183", "DIA_Z7989", "PRO_0SR", "PRO_0DTJ"]) == {
        "DIA_E784": "Other hyperlipidemia",
        "DIA_N183": "Chronic kidney disease, stage 3 (moderate)",
        "DIA_Z7989": "Long-term (current) use of other medications (any code under Z7989)",
        "PRO_0SR": "Replacement (any code under 0SR)",
        "PRO_0DTJ": "Resection of Appendix (any code under 0DTJ)",
    }
    assert titles_of(["PRO_0210", "PRO_3893"]) == {}  # ICD-9, taken as written
