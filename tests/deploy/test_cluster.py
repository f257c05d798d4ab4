import json

import psutil
import pytest

from medcon.lake.manifest import read_manifest
from medcon.lake.spark_settings import SHIPPED_PACKAGE
from medcon.lake.tables import read_arrow
from medcon.storage import locate
from tests.deploy.cluster import Cluster
from tests.deploy.processes import PATIENCE, PROJECT, kill_tree, run, started, wait_until
from tests.training import scenarios

pytestmark = pytest.mark.deploy

SETTINGS = ["models=word2vec,glove", "train.dim=16", "train.epochs=3"]
OPTIONS = [f"--set={setting}" for setting in SETTINGS]


@pytest.fixture(scope="module")
def cluster(make_guard, tmp_path_factory):
    guard = make_guard()
    with Cluster(tmp_path_factory.mktemp("cluster"), guard.environment) as cluster:
        cluster.start()
        yield cluster
    # Horovod's and torch's launchers bind to every interface, but nothing may call out: not to
    # Amazon, nor to the instance-metadata address.
    assert {use for use in guard.outside() if use.call != "bind"} == set()


@pytest.fixture(scope="module")
def bucket(cluster, synthetic_input):
    """A bucket that holds the source tables under `in put`."""
    with pytest.MonkeyPatch.context() as patch:
        for name, value in (cluster.s3 | {"AWS_ALLOW_HTTP": "true"}).items():
            patch.setenv(name, value)
        bucket = locate("s3://hospital")
        bucket.fs.mkdir("hospital")
        bucket.fs.put(str(synthetic_input), "hospital/in put", recursive=True)
        yield bucket


@pytest.fixture(scope="module")
def local_output(spark, make_job, synthetic_input, tmp_path_factory):
    from medcon.stages import build, count

    job = make_job(synthetic_input, tmp_path_factory.mktemp("local"), *SETTINGS)
    build.run(job)
    count.run(job)
    return job.output


def tables_of(output, stage):
    pins = read_manifest(output, stage).tables
    rows = {name: read_arrow(output, name, pin).to_pylist() for name, pin in pins.items()}
    assert all(rows.values())
    return {name: sorted(map(repr, table)) for name, table in rows.items()}


def last_job_events(cluster):
    newest = max((cluster.folder / "events").glob("app-*"))
    return [json.loads(line) for line in newest.read_text().splitlines()]


def task_ends(cluster):
    return [event for event in last_job_events(cluster) if event["Event"] == "SparkListenerTaskEnd"]


@pytest.mark.parametrize("backend", ["horovod", "torch"])
def test_workers_on_the_executors_behave_as_local_ones(cluster, backend):
    names = ["arithmetic", "refusal", "death", "stall"]
    output = run(["spark-submit", scenarios.__file__, backend, "cpu", *names], cluster.environment)
    outcomes = scenarios.outcomes_in(output)
    scenarios.check_arithmetic(outcomes["arithmetic"])
    assert SHIPPED_PACKAGE in outcomes["arithmetic"]["package"]
    assert "progress from rank 0" in output
    assert outcomes["refusal"] == "The counts are stale.\nRun `medcon count`."
    assert "Run the same command again" in outcomes["death"]
    assert outcomes["stall"].startswith("A training worker stalled")


def test_a_run_on_the_cluster_and_s3_gives_the_local_tables(cluster, bucket, local_output):
    from mlflow import MlflowClient

    output = bucket / "whole"
    command = ["medcon", "run", "--input", bucket / "in put", "--output", output, *OPTIONS]
    terminal = run([*command, "--config", PROJECT / "conf/cluster.yaml"], cluster.environment)

    assert "2 horovod workers on the executors" in terminal
    assert len({task["Task Info"]["Executor ID"] for task in task_ends(cluster)}) == 2
    for stage in ("build", "count"):
        assert tables_of(output, stage) == tables_of(local_output, stage)
    assert "word2vec" in (output / "report.html").read_text()
    client = MlflowClient(cluster.mlflow)
    runs = client.search_runs([client.get_experiment_by_name("medcon").experiment_id])
    finished = {run.data.params.get("model") for run in runs if run.info.status == "FINISHED"}
    assert {"word2vec", "glove"} <= finished


def test_killing_a_spark_worker_in_mid_job_changes_nothing(cluster, bucket, local_output):
    output, victim = bucket / "survivor", cluster.workers[0]
    command = ["spark-submit", PROJECT / "jobs/build_trajectories.py", *OPTIONS]
    command += ["--input", bucket / "in put", "--output", output]
    log = cluster.folder / "driver.log"
    with log.open("w") as terminal, started(command, cluster.environment, terminal) as driver:
        wait_until(lambda: runs_a_python_task(victim), driver, log)
        kill_tree(victim)
        assert driver.wait(PATIENCE) == 0, log.read_text()
    cluster.add_worker()

    reasons = {task["Task End Reason"]["Reason"] for task in task_ends(cluster)}
    assert "ExecutorLostFailure" in reasons
    assert tables_of(output, "build") == tables_of(local_output, "build")


def runs_a_python_task(worker):
    """Its executor has started Spark's Python daemon, and that has forked for a task."""
    try:
        children = psutil.Process(worker.pid).children(recursive=True)
        return sum("pyspark.daemon" in child.cmdline() for child in children) >= 2
    except psutil.NoSuchProcess:
        return False
