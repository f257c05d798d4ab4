"""What tasks, settings and kinds are called on the page."""

from collections.abc import Sequence

TASKS = {
    "dead": "Death within 30 days",
    "died_in_hospital": "Death in hospital",
    "readmitted": "Readmission",
    "long_stay": "Long stay",
    "all_diagnoses": "All diagnoses",
    "all_procedures": "All procedures",
    "all_drugs": "All drugs",
    "main_diagnosis": "Main diagnosis",
    "next_procedure": "Next procedure",
    "next_drug": "Next drug",
}
KINDS = {
    "DIA": "Diagnoses",
    "PRO": "Procedures",
    "MED": "Drugs",
    "LAB": "Abnormal labs",
    "LOC": "Care units",
    "DEM": "Demographics",
    "LBL": "Outcomes",
    "": "Other codes",
}
CATEGORIES = {
    "planted": "Diagnoses, by planted condition",
    "DIA": "Diagnoses, by CCS",
    "PRO": "Procedures, by body system",
    "MED": "Drugs, by ATC level 3",
}
LENIENCES = {
    "1L": "1 character",
    **{f"{n}L": f"{n} characters" for n in (2, 3, 4)},
    "exact": "exact",
}
MOMENTS = {"24h": "24 h", "48h": "48 h", "discharge": "discharge"}
SPACES = {"raw": "vectors", "tsne": "t-SNE"}


def prediction_title(outcome: str, moment: str) -> str:
    return f"{TASKS[outcome]}, at {MOMENTS[moment]}"


def listing(words: Sequence[str], conjunction: str = "and") -> str:
    return f" {conjunction} ".join(filter(None, [", ".join(words[:-1]), words[-1]]))


def on_tasks(count: int, total: int) -> str:
    return f"on {count} of {total} {'task' if total == 1 else 'tasks'}"
