"""The second paper's sequences: one per patient with two or more visits.

Each visit gives its abnormal labs and prescriptions in time order, and then, at discharge, its
conditions, symptoms and diagnoses.
"""

from collections.abc import Sequence

from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

from medcon.config import Settings
from medcon.config.build import Build
from medcon.terminology.titles import icd_titles

_VISIT = ["subject_id", "visit_id"]
_DURING_STAY, _CONDITION, _SYMPTOM, _DIAGNOSIS = range(4)
#: How conditions, symptoms and external causes begin. They alone keep all their characters.
_ICD9 = ("V", ("78", "79"), "E")
_ICD10 = ("Z", "R", "VWXY")


def patient_trajectories(
    visits: DataFrame, events: DataFrame, settings: Settings, partitions: int = 1
) -> DataFrame:
    """Beside the tokens stand all of the patient's diagnosis codes, uncut and unfiltered, with
    their visits, so that a disease's label does not depend on which tokens were kept.
    """
    numbered = _number_visits(visits)
    tokens = _respell(_with_terminology(_of_five_kinds(events)).join(numbered, _VISIT, "inner"))
    # One shuffle by patient serves the count of visits, the window and the grouping.
    tokens = tokens.repartition(partitions, "subject_id")
    marked = _mark_kept(tokens, _common_tokens(tokens, settings.build))
    records = marked.groupBy("subject_id").agg(_events(settings.seed), _diagnoses())
    patients = _repeat_patients(numbered).join(records, "subject_id", "left")
    return patients.select(
        "subject_id",
        F.lit(None).cast("string").alias("visit_id"),
        "split",
        _or_empty("events.token", "tokens"),
        _or_empty("events.time", "times"),
        _or_empty("events.known_at", "known_at"),
        _or_empty("events.visit_number", "visit_numbers"),
        "visit_count",
        _or_empty("codes.spelling", "diagnoses"),
        _or_empty("codes.visit_number", "diagnosis_visits"),
    )


def diagnosis_titles() -> dict[str, str]:
    """Titles of this level's diagnosis tokens. A category goes by the title of its first code."""
    titles = {}
    for prefix, version in (("DIA_ICD9:", 9), ("DIA_", 10)):
        for code, title in icd_titles("DIA", version).items():
            if version == 9 or len(code) == 3:
                titles[prefix + code] = title
            titles.setdefault(prefix + code[:3], f"{title}, and related codes")
    return titles


def _number_visits(visits: DataFrame) -> DataFrame:
    times = F.coalesce("start", "end").asc_nulls_last(), F.col("end").asc_nulls_last()
    keys = *times, F.length("visit_id"), F.col("visit_id")
    in_order = Window.partitionBy("subject_id").orderBy(*keys)
    number = (F.row_number().over(in_order) - 1).alias("visit_number")
    # The stand-in for a patient's events outside any visit spans their life, future included.
    real = visits.where(F.col("visit_id") != F.concat(F.lit("all:"), "subject_id"))
    return real.select(*_VISIT, "split", "start", "end", number)


def _repeat_patients(numbered: DataFrame) -> DataFrame:
    visits = F.count("*").cast("int").alias("visit_count")
    return numbered.groupBy("subject_id", "split").agg(visits).where(F.col("visit_count") >= 2)


def _of_five_kinds(events: DataFrame) -> DataFrame:
    """Conditions and symptoms are of kind DIA too, and a bare code is read as a diagnosis."""
    return events.fillna("DIA", "kind").where(F.col("kind").isin("LAB", "MED", "DIA"))


def _with_terminology(events: DataFrame) -> DataFrame:
    """Each diagnosis is spelt in ICD-9, unless the source has ICD-10 codes to merge it with."""
    is_diagnosis, system = F.col("kind") == "DIA", F.col("system")
    native = events.where(is_diagnosis & (system == "ICD10"))
    versions = native.agg((F.count("*") > 0).alias("has_icd10"))
    mapped = (system == "ICD9") & F.col("has_icd10") & ~F.col("token").contains(":")
    terminology = F.when(is_diagnosis, F.when(mapped, "ICD10").otherwise(system))
    return events.crossJoin(F.broadcast(versions)).withColumn("terminology", terminology)


def _respell(events: DataFrame) -> DataFrame:
    """The paper's tokens: formulary codes where there are any, and most diagnoses cut short."""
    is_diagnosis, code = F.col("kind") == "DIA", F.replace("token", F.lit("DIA_"))
    icd9, icd10 = (F.col("terminology").eqNullSafe(name) for name in ("ICD9", "ICD10"))
    token9, phase9 = _cut("DIA_ICD9:", F.col("code"), *_ICD9)
    token10, phase10 = _cut("DIA_", code, *_ICD10)
    formulary = F.concat(F.lit("MED_FORMULARY:"), F.regexp_replace("formulary_code", r"\s+", "_"))
    token = F.when(icd9, token9).when(icd10, token10).otherwise(F.coalesce(formulary, "token"))
    phase = F.when(icd9, phase9).when(icd10, phase10).when(is_diagnosis, _DIAGNOSIS)
    was_icd9 = is_diagnosis & (F.col("system") == "ICD9")
    return events.select(
        *("subject_id", "split", "visit_number", "kind", "rank", "known_at"),
        token.alias("token"),
        phase.otherwise(_DURING_STAY).alias("phase"),
        F.coalesce(F.when(~is_diagnosis, F.col("time")), "end", "time", "start").alias("time"),
        F.when(was_icd9, F.concat(F.lit("ICD9:"), "code")).alias("icd9_code"),
        F.when(is_diagnosis & ~icd9, code).alias("other_code"),
    )


def _cut(prefix: str, code: Column, *beginnings: Sequence[str]) -> tuple[Column, Column]:
    """A diagnosis code's token, and its place among the visit's codes."""
    condition, symptom, external = (code.substr(1, len(b[0])).isin(*b) for b in beginnings)
    kept = F.when(condition | symptom | external, code).otherwise(code.substr(1, 3))
    phase = F.when(condition, _CONDITION).when(symptom, _SYMPTOM).otherwise(_DIAGNOSIS)
    return F.concat(F.lit(prefix), kept), phase


def _common_tokens(tokens: DataFrame, build: Build) -> DataFrame:
    """Counted in visits, among the training patients alone."""
    training = tokens.where(F.col("split") == "train")
    seen = training.select("subject_id", "visit_number", "kind", "token").distinct()
    counts = seen.groupBy("kind", "token").agg(F.count("*").alias("visits"))
    needed = F.when(F.col("kind") == "DIA", build.code_admissions)
    is_common = F.col("visits") > needed.otherwise(build.lab_and_drug_admissions)
    return counts.select("kind", "token", is_common.alias("is_common"))


def _mark_kept(tokens: DataFrame, common: DataFrame) -> DataFrame:
    """Of common tokens: every prescription, but each lab and each diagnosis once a visit."""
    repeats = Window.partitionBy("subject_id", "visit_number", "token")
    number = F.row_number().over(repeats.orderBy(F.col("time").asc_nulls_last(), "rank"))
    is_kept = F.col("is_common") & ((number == 1) | (F.col("kind") == "MED"))
    return tokens.join(F.broadcast(common), ["kind", "token"], "left").withColumn("kept", is_kept)


def _events(seed: int) -> Column:
    """A visit's tokens stay together even where stays overlap. A seeded hash breaks labs' ties."""
    shuffled = F.xxhash64(F.lit(seed), "subject_id", "visit_number", "token")
    tie = F.when(F.col("kind") == "LAB", shuffled).otherwise(F.col("rank").cast("long"))
    event = F.struct("visit_number", "phase", "time", "kind", tie.alias("tie"), "token", "known_at")
    return F.sort_array(F.collect_list(F.when(F.col("kept"), event))).alias("events")


def _diagnoses() -> Column:
    """Spelt as in a token, `ICD9:25000` or `E119`; a code that was mapped is there both ways."""
    spellings = (F.col("icd9_code"), F.col("other_code"))
    codes = (
        F.when(s.isNotNull(), F.struct("visit_number", s.alias("spelling"))) for s in spellings
    )
    return F.sort_array(F.concat(*map(F.collect_list, codes))).alias("codes")


def _or_empty(field: str, name: str) -> Column:
    return F.coalesce(F.col(field), F.array()).alias(name)
