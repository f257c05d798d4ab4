"""The ids of OMOP's standard concepts that medcon knows without a concept table."""

NO_CONCEPT = "0"
PATIENT_DIED = "4216643"
#: A visit's type, when its end is only the day on which the data was extracted.
STILL_PATIENT = "32220"

INPATIENT = ("9201", "262", "8717", "32037", "581379", "581383")
#: Emergency, observation and day surgery, as which some ETLs file a stay that began there.
AT_HOSPITAL = ("9203", "8870", "581385", "8883")

SEXES = {"8507": "M", "8532": "F"}
#: Each group's own concepts, and the narrower ones below them.
_RACE_IDS = {
    "native": (8657, 38003572, 38003573, 8557, *range(38003610, 38003614)),
    "asian": (8515, *range(38003574, 38003598)),
    "black": (8516, *range(38003598, 38003610)),
    "white": (8527, *range(38003614, 38003617)),
    "latino": (38003563,),  # in OMOP an ethnicity
}
RACES = {str(id): group for group, ids in _RACE_IDS.items() for id in ids}

#: Each result in SNOMED and among LOINC's answers.
_ABNORMAL = {
    "abnormal": ("4135493", "45878745"),
    "high": ("4328749", "45876384"),
    "low": ("4267416", "45881666"),
    "positive": ("9191", "45884084"),
    "detected": ("4126681", "45877985"),
}
_NORMAL = {
    "normal": ("4069590", "45884153"),
    "negative": ("9189", "45878583"),
    "not detected": ("9190", "45880296"),
}
IS_ABNORMAL = {id: name in _ABNORMAL for name, ids in (_ABNORMAL | _NORMAL).items() for id in ids}

ROUTES = {
    "4132161": "oral",
    "4171047": "intravenous",
    "4142048": "subcutaneous",
    "4302612": "intramuscular",
    "4290759": "rectal",
    "4263689": "topical",
    "4262099": "transdermal",
    "4184451": "ophthalmic",
    "4262914": "nasal",
    "40486069": "inhaled",
    "45956874": "inhaled",
    "4167540": "enteral",
    "4292110": "sublingual",
    "4023156": "otic",
    "4057765": "vaginal",
}
