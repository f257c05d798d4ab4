"""What can be checked without a workspace."""

import os
import re
import sys
import zipfile

import pytest
import yaml
from databricks.bundles.jobs import Job

from medcon.cli import make_parser
from medcon.config.load import load_settings
from tests.deploy.processes import PROJECT, run

FOLDER = PROJECT / "deploy/databricks"
TEXT = (FOLDER / "databricks.yml").read_text()
BUNDLE = yaml.safe_load(TEXT)
JOB = BUNDLE["resources"]["jobs"]["refresh"]


def test_the_job_fits_databricks_own_schema():
    assert len(Job.from_dict(JOB).tasks) == 4
    with pytest.raises(ValueError, match="max_concurent_runs"):
        Job.from_dict(JOB | {"max_concurent_runs": 1})


def test_every_reference_leads_somewhere():
    """The schema checks none of these."""
    assert set(re.findall(r"\$\{var\.(\w+)}", TEXT)) == set(BUNDLE["variables"])
    parameters = {parameter["name"] for parameter in JOB["parameters"]}
    assert set(re.findall(r"\{\{job\.parameters\.(\w+)}}", TEXT)) == parameters
    clusters = {cluster["job_cluster_key"] for cluster in JOB["job_clusters"]}
    assert {task["job_cluster_key"] for task in JOB["tasks"]} == clusters
    before = []
    for task in JOB["tasks"]:
        assert task.get("depends_on", []) == before
        before = [{"task_key": task["task_key"]}]


def test_the_schedule_is_quartz():
    _, _, _, day_of_month, _, day_of_week = JOB["schedule"]["quartz_cron_expression"].split()
    assert (day_of_month == "?") != (day_of_week == "?")


@pytest.mark.parametrize("task", JOB["tasks"], ids=lambda task: task["task_key"])
def test_medcon_accepts_each_tasks_arguments(task):
    values = {
        "input": "/Volumes/a/b/c",
        "output": "/Volumes/a/b/d",
        "source": "omop",
        "workers": "2",
    }
    arguments = [
        re.sub(r"\{\{job\.parameters\.(\w+)}}", lambda match: values[match[1]], argument)
        for argument in task["python_wheel_task"]["parameters"]
    ]
    options = make_parser().parse_args(arguments)
    assert (options.handler.__name__, options.output) == (task["task_key"], values["output"])
    assert load_settings(None, options.set).train.workers == (2 if options.set else 1)


@pytest.mark.slow
def test_the_wheel_leaves_the_runtimes_own_packages_alone(tmp_path):
    run([sys.executable, FOLDER / "build_wheel.py", tmp_path, "--no-build-isolation"], os.environ)
    (wheel,) = tmp_path.glob("*.whl")
    (metadata,) = (p for p in zipfile.Path(wheel).iterdir() if p.name.endswith(".dist-info"))
    lines = (metadata / "METADATA").read_text()
    required = set(re.findall(r"^Requires-Dist: ([\w-]+)[^;\n]*$", lines, re.MULTILINE))
    assert {"petastorm", "deltalake"} <= required
    assert not required & {"pyspark", "delta-spark", "mlflow", "torch", "horovod"}
    assert "Requires-Python: >=3.12" in lines
    assert "medcon = medcon.cli:main" in (metadata / "entry_points.txt").read_text()
