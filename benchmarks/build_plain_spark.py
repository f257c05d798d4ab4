"""The peer of the build: the same three tables, as one would write them in plain PySpark."""

from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F
from upath import UPath

from medcon.config import Settings
from medcon.lake.commit import TABLE_PROPERTIES
from medcon.lake.session import spark_session
from medcon.stages.code_maps import Terminologies
from medcon.storage import spark_uri
from medcon.terminology.care_units import care_unit_words
from medcon.terminology.demographics import demographic_tokens, race_and_origin
from medcon.terminology.gem import choose_targets
from medcon.tokens import OUTCOMES

KEY = ["subject_id", "visit_id"]
DAYS_30, DAYS_7 = "interval 30 days", "interval 7 days"


class PlainSpark:
    """Spark's CSV reader and joins, in medcon's session. Each large file is read once.

    It does less than medcon: no account of the rows, no checks of the input, no descriptions.
    """

    def __init__(self, root: UPath, output: UPath) -> None:
        self.spark, self.root, self.output = spark_session(), root, output
        self.spark.conf.set("spark.sql.shuffle.partitions", "64")
        self.terminologies = Terminologies.load(Settings().build)

    def build(self) -> int:
        """Writes the three tables, and returns the number of tokens."""
        visits = self.saved(self.visits(), "visits")
        parts = [
            self.icd("DIA", "diagnoses_icd", visits),
            self.icd("PRO", "procedures_icd", visits),
        ]
        events = self.transfers().unionByName(self.labs(visits), True)
        for part in (self.drugs(), *parts):
            events = events.unionByName(part, allowMissingColumns=True)
        events = events.join(F.broadcast(visits.select(*KEY, "end")), KEY, "inner")
        events = self.saved(
            events.withColumn("known_at", F.coalesce("known_at", "end")).drop("end"), "events"
        )
        trajectories = self.saved(self.trajectories(visits, events), "trajectories")
        return trajectories.select(F.sum(F.size("tokens"))).collect()[0][0]

    def read(self, table: str) -> DataFrame:
        path = spark_uri(self.root / "hosp" / f"{table}.csv.gz")
        rows = self.spark.read.csv(path, header=True, multiLine=True, escape='"')
        return rows.withColumnRenamed("hadm_id", "visit_id")

    def saved(self, frame: DataFrame, name: str) -> DataFrame:
        path = spark_uri(self.output / name)
        frame.write.format("delta").options(**TABLE_PROPERTIES).save(path)
        return self.spark.read.format("delta").load(path)

    def lookup(self, rows: list[tuple], schema: str) -> DataFrame:
        return F.broadcast(self.spark.createDataFrame(rows, schema))

    def visits(self) -> DataFrame:
        draw = F.pmod(F.xxhash64("subject_id"), F.lit(10))
        stays = (
            self.read("admissions")
            .join(self.read("patients"), "subject_id", "left")
            .select(
                *KEY,
                F.when(draw == 0, "test")
                .when(draw == 1, "validation")
                .otherwise("train")
                .alias("split"),
                time("admittime").alias("start"),
                time("dischtime").alias("end"),
                F.least(time("edregtime"), time("admittime")).alias("arrival"),
                "gender",
                "race",
                (F.year(time("admittime")) - F.expr("int(anchor_year) - int(anchor_age)")).alias(
                    "age"
                ),
                F.expr(
                    "deathtime is not null or "
                    f"coalesce(to_timestamp_ntz(dod) < end + {DAYS_30}, false)"
                ).alias("dead"),
            )
        )
        starts = F.collect_list("start").over(Window.partitionBy("subject_id"))
        return (
            stays.withColumn("starts", starts)
            .withColumns(
                {
                    "readmitted": F.expr(
                        f"exists(starts, next -> next > end and next < end + {DAYS_30})"
                    ),
                    "long_stay": F.expr(f"end > start + {DAYS_7}"),
                }
            )
            .drop("starts")
        )

    def icd(self, kind: str, table: str, visits: DataFrame) -> DataFrame:
        rows = self.read(table).cache()
        training = visits.where("split = 'train'").select(*KEY)
        native = rows.where("icd_version = '10'").join(training, KEY, "semi")
        counts = dict(native.groupBy("icd_code").count().collect())
        targets = choose_targets(self.terminologies.gems[kind], counts)
        pairs = [("9", source, target) for source in targets for target in targets[source]]
        gem = self.lookup(pairs, "icd_version string, icd_code string, target string")
        unmapped = F.expr("if(icd_version = '9', 'ICD9:' || icd_code, icd_code)")
        return rows.join(gem, ["icd_version", "icd_code"], "left").select(
            *event(kind, F.coalesce("target", unmapped), "icd_code"),
            F.concat(F.lit("ICD"), "icd_version").alias("system"),
            F.col("seq_num").cast("int").alias("rank"),
            (time("chartdate") if kind == "PRO" else F.lit(None).cast("timestamp_ntz")).alias(
                "time"
            ),
        )

    def transfers(self) -> DataFrame:
        rows = self.read("transfers").select(*KEY, "careunit", "intime").dropna().cache()
        units = [unit for (unit,) in rows.select("careunit").distinct().collect()]
        words = [(u, word, n) for u in units for n, word in enumerate(care_unit_words(u))]
        return rows.join(
            self.lookup(words, "careunit string, word string, rank int"), "careunit"
        ).select(*event("LOC", F.col("word"), "careunit"), "rank", *timed("intime", "intime"))

    def drugs(self) -> DataFrame:
        product = ["drug", "route", "gsn", "ndc"]
        rows = self.read("prescriptions").where("drug_type != 'BASE'").fillna("", product)
        rows = rows.select(*KEY, *product, "starttime", "formulary_drug_cd").cache()
        names = rows.select(product).distinct().collect()
        coded = [(*name, atc) for name in names if (atc := self.terminologies.drugs.code(*name))]
        schema = ", ".join(f"{column} string" for column in (*product, "atc"))
        return rows.join(self.lookup(coded, schema), product).select(
            *event("MED", F.col("atc"), "drug"),
            "formulary_drug_cd",
            *timed("starttime", "starttime"),
        )

    def labs(self, visits: DataFrame) -> DataFrame:
        rows = self.read("labevents").where("flag = 'abnormal'")
        rows = rows.select(
            *event("LAB", F.col("itemid"), "itemid"), *timed("charttime", "storetime")
        )
        spans = F.sort_array(F.collect_list(F.struct("arrival", "visit_id", "end")), asc=False)
        stays = visits.groupBy("subject_id").agg(spans.alias("stays"))
        holder = F.expr("get(filter(stays, it -> time between it.arrival and it.end), 0).visit_id")
        rows = rows.join(F.broadcast(stays), "subject_id", "inner")
        return rows.withColumn("visit_id", F.coalesce("visit_id", holder)).drop("stays")

    def trajectories(self, visits: DataFrame, events: DataFrame) -> DataFrame:
        order = F.struct(
            F.expr("if(kind = 'DIA', 0, if(time is null, 2, 1))").alias("section"),
            "time",
            F.expr("find_in_set(kind, 'LOC,PRO,MED,LAB')").alias("kind"),
            F.coalesce("rank", F.hash("token", "time")).alias("tie"),
            "token",
            "known_at",
        )
        ordered = events.groupBy(KEY).agg(F.sort_array(F.collect_list(order)).alias("events"))
        people = visits.select("gender", "race", "age").distinct().collect()
        tokens = [
            (*p, demographic_tokens(p.gender, *race_and_origin(p.race), p.age)) for p in people
        ]
        groups = self.lookup(tokens, "gender string, race string, age int, groups array<string>")
        labels = F.array(
            *(F.when(F.col(n), yes).otherwise(no) for n, (yes, no) in OUTCOMES.items())
        )
        head = F.concat(labels, "groups")
        starts = F.array_repeat("start", F.size(head))
        rows = visits.join(groups, ["gender", "race", "age"], "left").join(ordered, KEY, "left")
        return rows.select(
            *KEY,
            "split",
            *(
                F.concat(first, F.coalesce(f"events.{field}", F.array())).alias(name)
                for name, first, field in (
                    ("tokens", head, "token"),
                    ("times", starts, "time"),
                    ("known_at", starts, "known_at"),
                )
            ),
        )


def event(kind: str, code: Column, source_code: str) -> list[Column | str]:
    token = F.concat(F.lit(f"{kind}_"), code)
    return [*KEY, F.lit(kind).alias("kind"), token.alias("token"), F.col(source_code).alias("code")]


def timed(happened: str, known: str) -> list[Column]:
    return [time(happened).alias("time"), F.coalesce(time(known), time(happened)).alias("known_at")]


def time(column: str) -> Column:
    return F.col(column).cast("timestamp_ntz")
