import os
import subprocess
import sys
from pathlib import Path

import pytest
from deltalake import DeltaTable
from joblib import cpu_count

from medcon.lake import spark_settings
from medcon.lake.own_settings import read_properties
from medcon.lake.spark_home import pyspark_home
from medcon.lake.spark_settings import (
    beside,
    cluster_settings,
    spark_defaults,
)


def run(code, conf_dir, conf, **variables):
    (conf_dir / "spark-defaults.conf").write_text(conf)
    environment = os.environ | {"SPARK_CONF_DIR": str(conf_dir)} | variables
    command = [sys.executable, "-c", f"from medcon.lake.session import *\n{code}"]
    return subprocess.run(command, env=environment, capture_output=True, text=True, cwd=conf_dir)


def test_a_local_session_is_on_loopback_and_fits_the_machine(spark):
    assert spark.conf.get("spark.driver.bindAddress") == "127.0.0.1"
    assert spark.sparkContext.uiWebUrl is None
    assert spark.sparkContext.defaultParallelism == cpu_count()


def test_python_tasks_import_the_installed_pyspark_not_sparks_zip(spark):
    import pyspark

    where = spark.sparkContext.parallelize([0], 1).map(lambda _: sys.modules["pyspark"].__file__)
    assert where.collect() == [pyspark.__file__]


def test_the_defaults_that_setup_writes_do_not_tie_a_cluster_job_to_loopback():
    assert not any("127.0.0.1" in value for value in spark_defaults().values())


def test_the_heap_fits_a_containers_limit(tmp_path, monkeypatch):
    monkeypatch.delenv("MEDCON_SPARK_MEMORY", raising=False)
    monkeypatch.setattr(spark_settings, "CONTAINER_MEMORY", tmp_path / "memory.max")
    (tmp_path / "memory.max").write_text(f"{5 * 2**30}\n")
    assert spark_defaults()["spark.driver.memory"] == "1g"


def test_a_clusters_executors_are_given_the_s3_variables(monkeypatch):
    monkeypatch.setenv("AWS_SESSION_TOKEN", "token")
    monkeypatch.setenv("AWS_ENDPOINT_URL_S3", "http://127.0.0.1:2")
    assert cluster_settings()["spark.executorEnv.AWS_SESSION_TOKEN"] == "token"
    assert cluster_settings()["spark.executorEnv.AWS_ENDPOINT_URL_S3"] == "http://127.0.0.1:2"


def test_no_other_user_can_read_sparks_scratch_files(tmp_path):
    code = """
import os, pathlib
spark_session(input_bytes=1)
for folder in sorted(pathlib.Path(os.environ["SPARK_LOCAL_DIRS"]).iterdir()):
    print(folder.name.partition("-")[0], oct(folder.stat().st_mode & 0o777))
"""
    done = run(code, tmp_path, "", SPARK_LOCAL_DIRS=str(tmp_path / "scratch"))
    assert done.stdout == "blockmgr 0o700\nspark 0o700\n"


def test_the_users_settings_win_but_their_python_path_keeps_medcons_entry():
    path = "spark.executorEnv.PYTHONPATH"
    own = {"spark.ui.enabled": "true", path: "/site"}
    settings = beside(own, spark_defaults() | cluster_settings())
    assert "spark.ui.enabled" not in settings
    assert settings[path] == "/site:medcon-package.zip"


PROPERTIES = r"""
# spark.commented out \
spark.master=spark\://host\:7077
  spark.colon: a b \=c
! spark.also commented
spark.empty
spark.driver.extraJavaOptions -Da=1 \
    -Db=C:\\
spark.twice 1
spark.twice = 2
other.key 3
"""


def test_sparks_defaults_are_read_as_spark_reads_them(spark, tmp_path):
    (tmp_path / "conf").write_text(PROPERTIES)
    read = spark._jvm.org.apache.spark.util.Utils.getPropertiesFromFile(str(tmp_path / "conf"))
    theirs = dict(spark._jvm.scala.jdk.javaapi.CollectionConverters.asJava(read))
    assert read_properties(PROPERTIES) | {"other.key": "3"} == theirs


CLUSTER = "spark://127.0.0.1:7077"


@pytest.mark.parametrize(
    ("conf", "variables", "expected"),
    [
        ("# spark.master yarn\nspark.master = local[2]\n", {"MASTER": CLUSTER}, "False"),
        (f"spark.master local\nspark.master\t{CLUSTER} \n", {}, "True"),
        ("", {"MASTER": CLUSTER}, "True"),
        ("spark.master local", {"PYSPARK_SUBMIT_ARGS": "--master yarn pyspark-shell"}, "True"),
    ],
)
def test_the_master_is_known_without_a_jvm(tmp_path, conf, variables, expected):
    done = run("print(on_cluster())", tmp_path, conf, PATH="", JAVA_HOME="", **variables)
    assert done.stdout.strip() == expected


@pytest.mark.parametrize(
    ("conf", "variables", "message"),
    [
        ("", {"JAVA_HOME": "/nowhere"}, "Spark needs Java"),
        ("", {"SPARK_HOME": "/nowhere"}, "SPARK_HOME (/nowhere) holds no Spark 4.3"),
        ("", {"SPARK_REMOTE": "local"}, "medcon needs a SparkContext"),
        ("spark.api.mode connect", {}, "medcon needs a SparkContext"),
    ],
)
def test_a_spark_that_cannot_work_is_named(tmp_path, conf, variables, message):
    assert f"MedconError: {message}" in run("spark_session()", tmp_path, conf, **variables).stderr


@pytest.mark.slow
def test_a_spark_without_deltas_jars_builds_the_tables(tmp_path, synthetic_input):
    home = tmp_path / "spark"
    (home / "jars").mkdir(parents=True)
    for file in [*pyspark_home().glob("jars/*"), pyspark_home() / "bin", pyspark_home() / "python"]:
        if not file.name.startswith("delta-"):
            (home / file.relative_to(pyspark_home())).symlink_to(file)
    environment = os.environ | {"SPARK_HOME": str(home), "PYSPARK_PYTHON": sys.executable}
    command = [home / "bin/spark-submit", Path(__file__).parents[2] / "jobs/build_trajectories.py"]
    command += ["--input", synthetic_input, "--output", tmp_path, "--set", "build.level=patient"]
    subprocess.run(command, env=environment, check=True)
    assert DeltaTable(tmp_path / "trajectories").to_pyarrow_dataset().count_rows() > 100


@pytest.mark.slow
def test_what_another_sparks_profile_has_exported_does_no_harm(tmp_path):
    code = """
spark = spark_session(input_bytes=1)
print(spark.conf.get("spark.sql.shuffle.partitions"), spark.sparkContext.range(4).sum())
"""
    arguments = "--conf spark.sql.shuffle.partitions=7 pyspark-shell"
    done = run(code, tmp_path, "", PYSPARK_PYTHON="/nowhere", PYSPARK_SUBMIT_ARGS=arguments)
    assert done.stdout == "7 6\n"


@pytest.mark.slow
def test_a_session_is_silent_keeps_the_users_settings_and_ends_its_jvm(tmp_path):
    code = """
import psutil
for _ in range(2):
    spark = spark_session(input_bytes=1)
    (jvm,) = psutil.Process().children()
    print(spark.conf.get("spark.sql.shuffle.partitions"), "hunter2" in str(jvm.cmdline()))
    stop_spark()
    print(jvm.is_running())
"""
    keys = {"AWS_ACCESS_KEY_ID": "key", "AWS_SECRET_ACCESS_KEY": "hunter2"}
    done = run(code, tmp_path, "spark.sql.shuffle.partitions 7\n", **keys)
    assert (done.stdout, done.stderr) == ("7 False\nFalse\n" * 2, "")
    assert [path.name for path in tmp_path.iterdir()] == ["spark-defaults.conf"]
