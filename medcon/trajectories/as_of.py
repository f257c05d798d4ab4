"""Trajectories cut to what was known at a given time."""

from datetime import datetime

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F


def known_tokens(trajectories: DataFrame, visits: DataFrame, as_of: datetime | None) -> DataFrame:
    """Each trajectory's tokens without its outcomes; one that had none by then is left out."""
    spans = visits.select("subject_id", "visit_id", "start", "end")
    events = F.arrays_zip("tokens", "known_at")
    known = F.filter(events, lambda event: _is_feature(event) & _is_known(event, as_of))
    start = F.coalesce("start", "end").alias("start")
    return (
        trajectories.join(spans, ["subject_id", "visit_id"], how="left")
        .select("subject_id", "visit_id", "split", start, known["tokens"].alias("tokens"))
        .where(F.size("tokens") > 0)
    )


def join_visits(known: DataFrame) -> DataFrame:
    """One row per patient, with the visits' tokens end to end, earliest visit first."""
    visits = F.sort_array(F.collect_list(F.struct(*visit_order(F.col("start")), "tokens")))
    return known.groupBy("subject_id", "split").agg(F.flatten(visits["tokens"]).alias("tokens"))


def visit_order(*times: Column) -> list[Column]:
    """Ascending keys. Visits without times come last, by id, so that 9 precedes 10."""
    nulls_last = [key for time in times for key in (time.isNull(), time)]
    return [*nulls_last, F.length("visit_id"), F.col("visit_id")]


def _is_feature(event: Column) -> Column:
    return ~event["tokens"].startswith("LBL_")


def _is_known(event: Column, as_of: datetime | None) -> Column:
    """An event without a time is known when its visit ends, and never if that has none either."""
    if as_of is None:
        return F.lit(True)
    # As text, since Spark would shift a Python datetime by the machine's time zone.
    limit = F.lit(as_of.isoformat()).cast("timestamp_ntz")
    return F.coalesce(event["known_at"], F.col("end")) <= limit
